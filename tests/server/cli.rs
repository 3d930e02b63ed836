//! The commands that start, show and steer missions.

use std::process::Stdio;

use serde_json::{Value, json};
use tokio::process::{Child, Command};

use crate::harness::{PATIENCE, Server, Setup, UNKNOWN_ID, assert_fields, assert_mentions, event, ticks};

/// What a command printed, once it has exited.
pub struct Exit {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Exit {
    pub async fn of(child: Child) -> Self {
        let output = tokio::time::timeout(PATIENCE, child.wait_with_output()).await.unwrap().unwrap();
        let (stdout, stderr) = (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap());
        Self { code: output.status.code().unwrap(), stdout, stderr }
    }

    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, 0, "{}", self.stderr);
        self.stdout
    }

    #[track_caller]
    pub fn json(self) -> Vec<Value> {
        self.ok().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    #[track_caller]
    pub fn refused(self, words: &[&str]) {
        assert_eq!((self.code, self.stdout.as_str()), (2, ""), "{}", self.stderr);
        assert_mentions(&self.stderr, words);
    }
}

pub fn command(server: &Server, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_missions"));
    command.args(arguments).env("MISSIONS_URL", format!("http://{}", server.address())).env_remove("MISSIONS_TOKEN");
    command.current_dir(server.path("")).kill_on_drop(true);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

pub fn spawn(server: &Server, arguments: &[&str]) -> Child {
    command(server, arguments).spawn().unwrap()
}

pub async fn missions(server: &Server, arguments: &[&str]) -> Exit {
    Exit::of(spawn(server, arguments)).await
}

#[tokio::test]
async fn start_prints_the_id_of_a_mission_with_the_given_details() {
    let server = Server::start().await;
    let id = missions(&server, &["start", "--title", "T", "--params", r#"{"a": 1}"#, "--phases", "x, y"]).await.ok();
    let created = server.mission(id.trim_end()).wait_for("mission-created").await;
    assert_fields(&created, json!({"title": "T", "params": {"a": 1}, "phases": ["x", "y"]}));
    missions(&server, &["start", "--params", "[1]"]).await.refused(&["--params", "object"]);
    missions(&server, &["start", "nobody"]).await.refused(&["nobody", "evolve"]);
}

#[tokio::test]
async fn a_unique_prefix_serves_as_an_id() {
    let server = Server::start().await;
    let mut ids = Vec::<String>::new();
    let shared = loop {
        let id = server.record().await.id;
        if ids.iter().any(|other| other[..1] == id[..1]) {
            break id;
        }
        ids.push(id);
    };
    let status = missions(&server, &["status", &shared[..13].to_uppercase(), "--json"]).await.json();
    assert_eq!(status, [server.mission(&shared).snapshot().await]);
    missions(&server, &["abort", &shared[..1]]).await.refused(&["more than one", &shared]);
    missions(&server, &["abort", &UNKNOWN_ID[..20]]).await.refused(&["no mission"]);
    missions(&server, &["abort", ""]).await.refused(&["<ID>"]);
}

#[tokio::test]
async fn list_filters_and_says_when_it_leaves_some_out() {
    let server = Server::start().await;
    let (older, newer) = (server.record().await, server.start_mission(json!({"title": "Newer"})).await);
    older.complete().await;
    let first = missions(&server, &["list", "--limit", "1"]).await;
    assert_mentions(&first.stderr, &["--all"]);
    assert_mentions(first.ok().lines().last().unwrap(), &[&newer.id[..8], "planning", "Newer"]);
    let completed = missions(&server, &["--json", "list", "--status", "completed,failed"]).await.json();
    assert_eq!(completed, [older.snapshot().await]);
    assert_eq!(missions(&server, &["agents", "--json"]).await.json()[0]["name"], "evolve");
}

#[tokio::test]
async fn an_answer_is_json_if_it_reads_as_json_and_else_a_string() {
    let server = Server::start().await;
    let mission = server.record().await;
    let answers = [("-1.5", json!(-1.5)), ("eu west", json!("eu west")), (r#"{"a": true}"#, json!({"a": true}))];
    for (number, (typed, value)) in (1..).zip(answers) {
        mission.emit(event("input-requested", json!({"inputId": format!("q{number}")}))).await;
        missions(&server, &["answer", &mission.id, &format!("q{number}"), typed]).await.ok();
        assert_eq!(mission.wait_for_nth(number, "input-received").await["value"], value);
    }
}

#[tokio::test]
async fn resume_runs_a_mission_that_a_restart_paused() {
    let mut server = Server::with_job(r#"emit ready; [ "$attempt" = 2 ] || await_file never"#, "").await;
    let mission = server.start_job().await;
    mission.wait_for("ready").await;
    server.crash_and_restart().await;
    mission.reaches(json!({"status": "paused"})).await;
    assert_mentions(&missions(&server, &["status", &mission.id]).await.ok(), &["server_restart", "missions resume"]);
    missions(&server, &["resume", &mission.id]).await.ok();
    assert_eq!(mission.ending().await["status"], "completed");
}

#[tokio::test]
async fn a_mission_can_be_deleted_once_it_is_aborted() {
    let server = Server::start().await;
    let mission = server.record().await;
    assert_eq!(missions(&server, &["delete", &mission.id]).await.code, 2);
    missions(&server, &["abort", &mission.id, "--reason", "wrong data"]).await.ok();
    assert_eq!(mission.ending().await["errorMessage"], "wrong data");
    missions(&server, &["delete", &mission.id]).await.ok();
    assert_eq!(mission.get("status").await.status, 404);
}

#[tokio::test]
async fn the_token_comes_from_the_environment() {
    const TOKEN: &str = "a-token-that-is-long-enough-for-a-test";
    let config = "[[tokens]]\nname = \"ops\"\nrole = \"operator\"\ntoken_env = \"OPS_TOKEN\"";
    let server = Setup::new().config(config).env("OPS_TOKEN", TOKEN).start().await;
    missions(&server, &["list"]).await.refused(&["MISSIONS_TOKEN"]);
    let listed = Exit::of(command(&server, &["list"]).env("MISSIONS_TOKEN", TOKEN).spawn().unwrap()).await;
    assert_mentions(&listed.ok(), &["STATUS"]);
}

#[tokio::test]
async fn no_command_prints_a_control_character_that_came_from_the_server() {
    let server = Server::start().await;
    let text = "a\u{1b}[2J\u{7}\r\u{9b}\u{202e}\u{2066}z";
    let mission = server.start_mission(json!({"title": text})).await;
    mission.emit(json!([event("phase-start", json!({"phase": text})), event("own", json!({text: text}))])).await;
    mission.emit(event("mission-complete", json!({"success": true, "errorMessage": text}))).await;
    for arguments in [&["list"][..], &["status", &mission.id], &["watch", &mission.id]] {
        for format in [&[][..], &["--json"]] {
            let printed = missions(&server, &[arguments, format].concat()).await.ok();
            assert!(printed.contains("[2J"), "{printed:?}");
            assert!(printed.chars().all(|c| c == '\n' || c == ' ' || c.is_ascii_graphic()), "{printed:?}");
        }
    }
    assert_eq!(missions(&server, &["list", "--json"]).await.json()[0]["title"], text);
}

#[tokio::test]
async fn a_closed_stdout_ends_a_command_quietly() {
    let server = Server::start().await;
    let id = server.record().await.id;
    server.mission(&id).emit(ticks(0..10)).await;
    for (arguments, code) in [(["export", &id], 0), (["completions", "zsh"], 0), (["watch", &id], 141)] {
        let (_, closed) = std::io::pipe().unwrap();
        let exit = Exit::of(command(&server, &arguments).stdout(closed).spawn().unwrap()).await;
        assert_eq!((exit.code, exit.stderr.as_str()), (code, ""));
    }
}

#[tokio::test]
async fn without_a_server_a_command_says_how_to_start_one() {
    let mut server = Server::start().await;
    server.stop(nix::sys::signal::Signal::SIGTERM).await;
    for arguments in [&["list"][..], &["watch", UNKNOWN_ID]] {
        missions(&server, arguments).await.refused(&["no server at this address", server.address(), "missions serve"]);
    }
    assert_mentions(&missions(&server, &["completions", "bash"]).await.ok(), &["abort", "--reason"]);
}
