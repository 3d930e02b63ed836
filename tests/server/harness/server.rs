//! The server's process: starting it, stopping it and reading what it printed.

use std::fs;
use std::ops::Deref;
use std::path::PathBuf;
use std::process::{Command, ExitStatus};

use nix::sys::signal::Signal;
use tempfile::TempDir;

use super::database::Database;
use super::process::Process;
use super::{Client, eventually};

/// How to run a server: by default on a free loopback port, with a database of its own.
pub struct Setup {
    folder: TempDir,
    database: Database,
    flags: Vec<(String, String)>,
    env: Vec<(String, String)>,
    /// An option of `prlimit`, under which the server then starts.
    limit: Option<String>,
}

impl Setup {
    pub fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let database = Database::fresh(folder.path());
        Self::with(folder, database)
    }

    /// One node of those that share `database`. Each has a folder and a config of its own.
    pub fn on(database: &Database) -> Self {
        Self::with(TempDir::new().unwrap(), database.clone())
    }

    fn with(folder: TempDir, database: Database) -> Self {
        let location = database.location().to_owned();
        Self { folder, database, flags: Vec::new(), env: Vec::new(), limit: None }
            .flag("--listen", "127.0.0.1:0")
            .flag("--db", &location)
    }

    /// Uses the SQLite file `disk.db`, whichever store the other tests run on.
    #[cfg(target_os = "linux")]
    pub fn on_sqlite(self) -> Self {
        let database = Database::at(self.path("disk.db").display());
        Self { database, ..self.flag("--db", "disk.db") }
    }

    /// Starts the server under a limit, given as an option of `prlimit`.
    #[cfg(target_os = "linux")]
    pub fn limit(self, option: &str) -> Self {
        Self { limit: Some(option.to_owned()), ..self }
    }

    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Writes the config file that the server finds unasked.
    pub fn config(self, text: &str) -> Self {
        self.file("missions.toml", text)
    }

    /// Adds top-level keys, which come before any table, to the config file.
    pub fn first_config(self, keys: &str) -> Self {
        let so_far = fs::read_to_string(self.folder.path().join("missions.toml")).unwrap_or_default();
        self.config(&format!("{keys}\n{so_far}"))
    }

    /// Adds tables to the end of the config file.
    pub fn more_config(self, tables: &str) -> Self {
        let so_far = fs::read_to_string(self.folder.path().join("missions.toml")).unwrap_or_default();
        self.config(&format!("{so_far}\n{tables}"))
    }

    /// Writes a file below the server's working directory.
    pub fn file(self, name: &str, text: &str) -> Self {
        let path = self.folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
        self
    }

    /// Sets or replaces a flag of `missions serve`.
    pub fn flag(mut self, name: &str, value: &str) -> Self {
        self.set_flag(name, value);
        self
    }

    /// Sets a flag that takes no value.
    pub fn switch(self, name: &str) -> Self {
        self.flag(name, "")
    }

    pub fn without_flag(mut self, name: &str) -> Self {
        self.flags.retain(|(flag, _)| flag != name);
        self
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// Runs the server until it accepts requests.
    pub async fn start(self) -> Server {
        let process = self.spawn();
        self.listening(process).await
    }

    /// [`start`](Self::start), with `obstacle` dropped once the server has logged `words`.
    pub async fn start_past(self, obstacle: impl Sized, words: &str) -> Server {
        let process = self.spawn();
        eventually("the server meets the obstacle", async || process.printed("stderr").contains(words)).await;
        drop(obstacle);
        self.listening(process).await
    }

    async fn listening(self, mut process: Process) -> Server {
        let client = Client::new(&process.listening_address().await);
        Server { process, client, setup: self }
    }

    /// Runs a server that must refuse to start, and returns its stderr.
    pub async fn refusal(self) -> String {
        let mut process = self.spawn();
        let status = process.exit_status().await;
        let stderr = process.printed("stderr");
        assert!(status.code().is_some_and(|code| code != 0), "{status}");
        assert!(!stderr.contains("panicked"));
        assert_eq!(process.printed("stdout"), "");
        stderr
    }

    fn set_flag(&mut self, name: &str, value: &str) {
        self.flags.retain(|(flag, _)| flag != name);
        self.flags.push((name.into(), value.into()));
    }

    pub(super) fn spawn(&self) -> Process {
        let inherited = std::env::vars().filter(|(name, _)| !name.starts_with("MISSIONS_") && name != "RUST_LOG");
        let mut words = self.limit.iter().flat_map(|limit| ["prlimit", limit]).chain([env!("CARGO_BIN_EXE_missions")]);
        let mut command = Command::new(words.next().unwrap());
        command
            .args(words)
            .arg("serve")
            .args(self.flags.iter().flat_map(|(name, value)| [name, value]).filter(|word| !word.is_empty()))
            .env_clear()
            .envs(inherited.chain(self.env.clone()))
            .current_dir(self.folder.path());
        Process::spawn(command)
    }
}

/// A running server, killed when dropped. It dereferences to a [`Client`] of itself.
pub struct Server {
    // First, so that it is gone before its folder is removed.
    process: Process,
    client: Client,
    setup: Setup,
}

impl Server {
    /// A server with the default settings.
    pub async fn start() -> Self {
        Setup::new().start().await
    }

    pub async fn with_config(text: &str) -> Self {
        Setup::new().config(text).start().await
    }

    pub fn signal(&self, signal: Signal) {
        self.process.signal(signal);
    }

    /// Sends `signal` and waits for the exit.
    pub async fn stop(&mut self, signal: Signal) -> ExitStatus {
        self.signal(signal);
        self.process.exit_status().await
    }

    /// Waits for an exit that is under way.
    pub async fn exit_status(&mut self) -> ExitStatus {
        self.process.exit_status().await
    }

    /// Starts a stopped server again, on the same database and port, so clients stay valid.
    pub async fn restart(&mut self) {
        self.setup.set_flag("--listen", self.client.address());
        self.process = self.setup.spawn();
        self.process.listening_address().await;
    }

    /// [`restart`](Self::restart), under a limit as [`Setup::limit`] takes it.
    #[cfg(target_os = "linux")]
    pub async fn restart_with_limit(&mut self, option: &str) {
        self.setup.limit = Some(option.to_owned());
        self.restart().await;
    }

    /// `kill -9`, then [`restart`](Self::restart).
    pub async fn crash_and_restart(&mut self) {
        self.stop(Signal::SIGKILL).await;
        self.restart().await;
    }

    pub fn database(&self) -> &Database {
        &self.setup.database
    }

    /// A path below the server's working directory.
    pub fn path(&self, name: &str) -> PathBuf {
        self.setup.path(name)
    }

    pub fn stdout(&self) -> String {
        self.process.printed("stdout")
    }

    pub fn stderr(&self) -> String {
        self.process.printed("stderr")
    }

    /// The most memory that the process has ever had resident.
    #[cfg(target_os = "linux")]
    pub fn peak_memory_mib(&self) -> u64 {
        self.memory_mib("VmHWM:")
    }

    /// A line of the process's `/proc/PID/status`.
    #[cfg(target_os = "linux")]
    pub fn memory_mib(&self, label: &str) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.process.child.id())).unwrap();
        let size = status.lines().find_map(|line| line.strip_prefix(label)).unwrap();
        size.trim_end_matches("kB").trim().parse::<u64>().unwrap() / 1024
    }

    /// Sets a soft limit of the running process. `resource` and `value` are as `prlimit` takes them.
    #[cfg(target_os = "linux")]
    pub fn limit(&self, resource: &str, value: impl std::fmt::Display) {
        let arguments = [format!("--pid={}", self.process.child.id()), format!("--{resource}={value}:")];
        assert!(Command::new("prlimit").args(arguments).status().expect("prlimit is installed").success());
    }
}

impl Deref for Server {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}
