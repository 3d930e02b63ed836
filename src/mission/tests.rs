use super::*;
use crate::event::{BatchWriter, Batches, Json, Record, ingest};
use chrono::{DateTime, TimeDelta};
use serde_json::{Value, json};

const LIMITS: SizeLimits = SizeLimits { event_bytes: 1000, mission_bytes: 20_000, user_bytes: u64::MAX };

/// A mission and its whole log, committed one command at a time.
struct Mission {
    fold: Fold,
    answers: Answers,
    log: Batches,
}

impl Mission {
    fn new(spec: MissionSpec) -> Self {
        let mut writer = BatchWriter::after(0, DateTime::UNIX_EPOCH);
        writer.push(&spec.to_event());
        let log = writer.finish();
        Self { fold: Fold::begin(&log[0]).unwrap(), answers: Answers::new(), log }
    }

    fn outside() -> Self {
        Self::new(MissionSpec { heartbeat_seconds: Some(5.into()), ..MissionSpec::blank() })
    }

    fn running() -> Self {
        let mut mission = Self::new(MissionSpec { agent: Some("a".to_owned()), ..MissionSpec::blank() });
        assert_eq!(mission.begin(false), Outcome::Began(1));
        mission
    }

    fn decide(&mut self, command: Command) -> Result<Outcome, Refusal> {
        // Only what the command says that it needs.
        let known = command.input_ids().into_iter().filter_map(|id| Some((id.clone(), *self.answers.get(&id)?)));
        let now = self.fold.updated_at + TimeDelta::seconds(1);
        let mut draft = Draft::new(self.fold.clone(), known.collect(), now, LIMITS);
        let outcome = draft.decide(&command);
        let (fold, answers, batches) = draft.finish();
        self.fold = fold;
        self.answers.extend(answers);
        self.log.extend(batches);
        outcome
    }

    fn emit(&mut self, body: &str) -> Result<Outcome, Refusal> {
        let source = source_of(&self.fold, self.fold.attempt);
        self.decide(Command::Emit { events: ingest::events(body.as_bytes()).unwrap().into(), source })
    }

    fn begin(&mut self, resume_on_restart: bool) -> Outcome {
        let on_restart = if resume_on_restart { OnRestart::Resume } else { OnRestart::Pause };
        self.decide(Command::BeginAttempt { on_restart }).unwrap()
    }

    fn fail(&mut self, attempt: u32, max_attempts: u32) -> Result<Outcome, Refusal> {
        let result = Err(Failure { cause: FailureCause::Timeout, message: "slow".to_owned() });
        self.decide(Command::EndAttempt { source: Source::Attempt(attempt), result, max_attempts })
    }

    fn answer(&mut self, input_id: &str) -> Result<Outcome, Refusal> {
        self.decide(Command::Answer {
            input_id: input_id.to_owned(),
            value: Json::null(),
            by: None,
            checked_through: u64::MAX,
        })
    }

    fn records(&self) -> impl Iterator<Item = Record<'_>> {
        self.log.iter().flat_map(|batch| batch.records())
    }

    fn kinds(&self) -> String {
        self.records().skip(1).map(|record| record.kind()).collect::<Vec<_>>().join(" ")
    }

    fn snapshot(&self) -> Snapshot {
        self.fold.snapshot(0, false)
    }

    fn result(&self) -> Value {
        self.snapshot().result.unwrap().parse().unwrap()
    }
}

fn abort() -> Command {
    Command::Abort { reason: Some("why".to_owned()), by: Some("ops".to_owned()) }
}

fn source_of(fold: &Fold, attempt: u32) -> Source {
    if fold.is_managed() { Source::Attempt(attempt) } else { Source::Outside(None) }
}

fn phase(verb: &str, name: &str) -> String {
    json!({"type": format!("phase-{verb}"), "data": {"phase": name}}).to_string()
}

#[test]
fn progress_follows_the_plan_and_an_abort_keeps_it() {
    let mut mission =
        Mission::new(MissionSpec { phases: Some(["a", "b", "c"].map(String::from).into()), ..MissionSpec::blank() });
    for (verb, name, percent) in [
        ("start", "a", 16.7),
        ("complete", "a", 33.3),
        ("start", "x", 33.3),
        ("start", "b", 50.0),
        ("error", "b", 50.0),
    ] {
        mission.emit(&phase(verb, name)).unwrap();
        assert_eq!(mission.snapshot().progress, Some(percent));
    }
    mission.decide(abort()).unwrap();
    assert_eq!(mission.snapshot().progress, Some(50.0));
}

#[test]
fn without_a_plan_only_the_usual_phases_have_progress() {
    for (first, percent) in [("research", Some(10.0)), ("other", None)] {
        let mut mission = Mission::outside();
        assert_eq!(mission.snapshot().progress, Some(0.0));
        mission.emit(&phase("start", first)).unwrap();
        assert_eq!(mission.snapshot().progress, percent);
    }
}

#[test]
fn an_ending_keeps_the_agents_fields_but_not_its_claims() {
    let mut mission = Mission::outside();
    mission.emit(r#"{"type":"mission-complete","data":{"z":1.50,"success":false,"status":"completed","abortedBy":"x","errorMessage":null}}"#).unwrap();
    assert_eq!(
        mission.snapshot().result.unwrap().as_str(),
        r#"{"z":1.50,"success":false,"durationMs":1000,"status":"failed","cause":"agent_error","errorMessage":"The agent reported a failure"}"#
    );
}

#[test]
fn a_cancelled_run_is_aborted_by_the_agent() {
    let mut mission = Mission::outside();
    mission.emit(r#"{"type":"RUN_FINISHED","outcome":{"type":"cancelled"}}"#).unwrap();
    assert_eq!((mission.fold.status(), &mission.result()["abortedBy"]), (Status::Aborted, &json!("agent")));
}

#[test]
fn a_full_log_still_takes_its_ending() {
    let mut mission = Mission::outside();
    let big = json!({"type": "a", "data": "x".repeat(900)}).to_string();
    assert_eq!((0..100).find_map(|_| mission.emit(&big).err()), Some(Refusal::MissionTooLarge(20_000)));
    mission
        .emit(&json!({"type": "mission-complete", "data": {"success": true, "x": "x".repeat(900)}}).to_string())
        .unwrap();
    assert_eq!(mission.fold.status(), Status::Completed);
}

#[test]
fn the_limit_on_a_log_counts_envelopes_and_answers() {
    let mut mission = Mission::outside();
    assert_eq!(mission.emit(&r#"{"type":"a"}"#.repeat(400)), Err(Refusal::MissionTooLarge(20_000)));
    mission.emit(r#"{"type":"input-requested","data":{"inputId":"q"}}"#).unwrap();
    while mission.emit(r#"{"type":"a"}"#).is_ok() {}
    assert_eq!(mission.answer("q"), Err(Refusal::MissionTooLarge(20_000)));
    assert!(mission.log.iter().map(|batch| batch.lines().len()).sum::<usize>().abs_diff(20_000) < 400);
}

#[test]
fn the_stored_fold_does_not_grow_with_answered_questions() {
    let mut mission = Mission::outside();
    let sizes = [1, 30].map(|questions| {
        for _ in 0..questions {
            let id = format!("question-{}", mission.fold.last_seq);
            mission.emit(&json!({"type": "input-requested", "data": {"inputId": id}}).to_string()).unwrap();
            mission.answer(&id).unwrap();
        }
        StoredFold::encode(&mission.fold).len()
    });
    assert!(sizes[1] < sizes[0] + 20, "{sizes:?}");
}

#[test]
fn a_fold_of_an_unknown_version_is_not_trusted() {
    let stored = StoredFold::encode(&Mission::outside().fold);
    assert!(StoredFold::decode(stored.as_bytes()).is_some());
    assert_eq!(StoredFold::decode(stored.replace(r#""version":2"#, r#""version":3"#).as_bytes()), None);
}

#[test]
fn a_failed_attempt_is_fenced_and_retried_until_attempts_run_out() {
    let mut mission = Mission::running();
    assert_eq!(mission.fail(1, 2), Ok(Outcome::Retry { failures: 1 }));
    assert_eq!(mission.emit(r#"{"type":"late"}"#), Err(Refusal::Superseded));
    assert_eq!(mission.begin(false), Outcome::Began(2));
    assert_eq!(mission.fail(1, 2), Err(Refusal::Superseded));
    mission.fail(2, 2).unwrap();
    let expected = "mission-started error-occurred recovery-attempt mission-started error-occurred recovery-complete mission-complete";
    assert_eq!((mission.kinds().as_str(), &mission.result()["cause"]), (expected, &json!("timeout")));
}

#[test]
fn the_third_restart_without_a_checkpoint_pauses_and_spends_no_attempts() {
    let mut mission = Mission::running();
    assert_eq!(mission.begin(true), Outcome::Began(2));
    mission.emit(r#"{"type":"checkpoint-created"}"#).unwrap();
    assert_eq!(
        [(); 4].map(|()| mission.begin(true)),
        [Outcome::Began(3), Outcome::Began(4), Outcome::Began(5), Outcome::Done]
    );
    assert_eq!(mission.snapshot().paused_reason, Some(PausedReason::ServerRestart));
    mission.decide(Command::Resume).unwrap();
    assert_eq!(mission.begin(false), Outcome::Began(6));
    assert_eq!(mission.fail(6, 2), Ok(Outcome::Retry { failures: 1 }));
}

#[test]
fn a_mission_is_paused_until_its_last_question_is_answered_once() {
    let mut mission = Mission::running();
    let ask = |id| json!({"type": "input-requested", "data": {"inputId": id}}).to_string();
    mission.emit(&(ask("b") + &ask("a"))).unwrap();
    assert_eq!(mission.snapshot().open_inputs, ["b", "a"]);
    mission.answer("a").unwrap();
    assert_eq!(mission.answer("a"), Err(Refusal::AlreadyAnswered("a".to_owned())));
    assert_eq!(mission.snapshot().paused_reason, Some(PausedReason::AwaitingInput));
    mission.answer("b").unwrap();
    mission.emit(&ask("a")).unwrap();
    assert_eq!(mission.fold.status(), Status::Executing);
}

#[test]
fn silence_pauses_an_outside_agent_until_its_next_word() {
    let mut mission = Mission::outside();
    for command in
        [Command::Heartbeat, Command::NoteSilence, Command::NoteSilence, Command::Heartbeat, Command::NoteSilence]
    {
        mission.decide(command).unwrap();
    }
    assert_eq!(mission.emit(r#"{"type":"a"}"#), Ok(Outcome::Logged(Seqs { first_seq: Some(6), last_seq: Some(6) })));
    assert_eq!(mission.kinds(), "mission-paused mission-resumed mission-paused mission-resumed a");
}

fn shared_state(body: &str) -> Value {
    let (mut mission, mut state) = (Mission::outside(), SharedState::default());
    mission.emit(body).unwrap();
    mission.records().for_each(|record| state.apply(record));
    json!(state)
}

#[test]
fn state_takes_deltas_of_both_vocabularies_whole_or_not_at_all() {
    let state = shared_state(
        r#"{"type":"STATE_SNAPSHOT","snapshot":{"a":1}}
           {"type":"state-delta","data":[{"op":"add","path":"/b","value":2},{"op":"remove","path":"/none"}]}
           {"type":"state-delta","data":{"patches":[{"op":"move","from":"/a","path":"/c"}]}}"#,
    );
    assert_eq!(state, json!({"seq": 4, "state": {"c": 1}, "skipped": [3]}));
}

#[test]
fn deltas_that_double_the_state_again_and_again_are_skipped() {
    let doubling = json!({"type": "STATE_DELTA", "delta": vec![json!({"op": "copy", "from": "", "path": "/-"}); 20]});
    let state = shared_state(&format!(r#"{{"type":"state-snapshot","data":["{}"]}} {doubling}"#, "x".repeat(900)));
    assert_eq!(state["skipped"], json!([3]));
}

fn random_command(random: &mut fastrand::Rng, fold: &Fold) -> Command {
    let name = ["discovery", "research", "x"][random.usize(..3)];
    let attempt = fold.attempt.saturating_sub(u32::from(random.u8(..8) == 0));
    let bodies = [
        phase("start", name),
        phase("complete", name),
        json!({"type": "input-requested", "data": {"inputId": name}}).to_string(),
        json!({"type": "checkpoint-created", "data": {"state": name}}).to_string(),
        json!({"type": "recovery-attempt", "data": {"errorId": fold.error_id()}}).to_string(),
        json!([{"type": "state-snapshot"}, {"type": "a", "data": "x".repeat(random.usize(..1100))}]).to_string(),
        json!({"type": "mission-complete", "data": {"success": random.bool()}}).to_string(),
    ];
    let failure = Failure { cause: FailureCause::AgentError, message: name.to_owned() };
    let worker = WorkerId::from_column(random.i64(1..3));
    let on_restart = random.choice([OnRestart::Pause, OnRestart::Resume, OnRestart::Fail]).unwrap();
    match random.u8(..60) {
        0 => abort(),
        1 => Command::EndAttempt { source: Source::Attempt(attempt), result: Ok(()), max_attempts: 3 },
        2..5 => Command::EndAttempt { source: Source::Attempt(attempt), result: Err(failure), max_attempts: 3 },
        5..8 => Command::BeginAttempt { on_restart },
        8..11 => Command::Assign { worker: Assignee { id: worker, name: Some(name.to_owned()) }, on_restart },
        11 => Command::Interrupt { worker, on_restart },
        12..17 => {
            Command::Answer { input_id: name.to_owned(), value: Json::null(), by: None, checked_through: u64::MAX }
        }
        17..21 => Command::Resume,
        21..25 => Command::Heartbeat,
        25..29 => Command::NoteSilence,
        choice => {
            let body = &bodies[if choice == 29 { 6 } else { random.usize(..6) }];
            Command::Emit { events: ingest::events(body.as_bytes()).unwrap().into(), source: source_of(fold, attempt) }
        }
    }
}

#[test]
fn any_sequence_of_commands_keeps_the_rules_and_any_stored_fold_leads_to_the_fold_of_the_log() {
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut mission = if random.bool() { Mission::outside() } else { Mission::running() };
        let mut stored = mission.fold.clone();
        for _ in 0..60 {
            let before = mission.fold.clone();
            let refused = mission.decide(random_command(&mut random, &before)).is_err();
            let after = &mission.fold;
            assert!(
                !(refused || before.is_finished()) || *after == before,
                "seed {seed}: a refusal or an ending did not hold"
            );
            if after.revision != before.revision {
                stored = StoredFold::decode(StoredFold::encode(after).as_bytes()).unwrap().fold;
            }
            let listed =
                Snapshot { last_seq: after.last_seq, updated_at: after.updated_at, ..stored.snapshot(0, false) };
            assert_eq!(listed, mission.snapshot(), "seed {seed}: the status changed and the revision did not");
            assert!(after.open_inputs().is_empty() || after.status() != Status::Executing, "seed {seed}");
            assert!(after.failures < 3, "seed {seed}");
        }
        let [mut replayed, mut caught_up] = [(); 2].map(|()| Fold::begin(&mission.log[0]).unwrap());
        let (mut found, mut indexed) = (Answers::new(), mission.answers.clone());
        for batch in &mission.log {
            replayed.apply_batch(batch, &mut found);
            caught_up.apply_batch(batch, &mut indexed);
            stored.apply_batch(batch, &mut indexed);
        }
        assert_eq!([&replayed, &caught_up, &stored], [&mission.fold; 3], "seed {seed}");
        assert_eq!(found, mission.answers, "seed {seed}");
        assert!(mission.records().map(|record| record.seq).eq(1..=mission.fold.last_seq), "seed {seed}");
        let endings: Vec<_> =
            mission.records().filter(|record| record.kind() == "mission-complete").map(|record| record.seq).collect();
        assert_eq!(endings, Vec::from_iter(mission.fold.is_finished().then_some(mission.fold.last_seq)), "seed {seed}");
    }
}
