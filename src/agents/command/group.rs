//! A process group that dies with the server, even under `kill -9`.
//!
//! `PR_SET_PDEATHSIG` would miss grandchildren. Instead the group's leader is a watchdog that reads a pipe from the
//! server, and kills the group when the pipe closes. While it lives, the group's id cannot pass to another process.

use nix::{
    sys::signal::{Signal, killpg},
    unistd::Pid,
};
use std::{fs, io, process::Stdio, time::Duration};
use tokio::process::{Child, Command};

const WATCHDOG: &str = "trap '' HUP INT QUIT TERM; read -r _; kill -s KILL 0";
/// The time between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(50);

/// Dropping it kills every process in it.
pub struct ProcessGroup {
    id: Pid,
    _watchdog: Child,
}

impl ProcessGroup {
    pub fn start() -> io::Result<Self> {
        let watchdog = Command::new("/bin/sh")
            .args(["-c", WATCHDOG, "missions-watchdog"])
            .env_clear()
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        let id = watchdog.id().ok_or_else(|| io::Error::other("the watchdog has exited"))?;
        Ok(Self { id: Pid::from_raw(id.cast_signed()), _watchdog: watchdog })
    }

    pub fn id(&self) -> i32 {
        self.id.as_raw()
    }

    /// Asks the processes to stop, and kills those that are left after [`GRACE`].
    pub async fn stop(self, command: &mut Child) {
        let id = self.id;
        let _ = killpg(id, Signal::SIGTERM);
        let all_exit = async {
            let _ = command.wait().await;
            while tokio::task::spawn_blocking(move || has_members(id)).await.unwrap_or(false) {
                tokio::time::sleep(POLL).await;
            }
        };
        let _ = tokio::time::timeout(GRACE, all_exit).await;
        drop(self);
        // The command itself may have left the group.
        let _ = command.kill().await;
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        let _ = killpg(self.id, Signal::SIGKILL);
    }
}

/// Whether any process but the watchdog still runs in the group. Signal 0 would count the watchdog and zombies.
/// A system without `/proc` shows none, so there a command's children are killed as soon as it has exited.
fn has_members(group: Pid) -> bool {
    let group = group.to_string();
    let is_member = |process: &fs::DirEntry| {
        let stat = fs::read(process.path().join("stat")).unwrap_or_default();
        let after_name = stat.rsplit(|byte| *byte == b')').next().unwrap_or_default();
        let fields: Vec<_> = after_name.trim_ascii().split(|byte| *byte == b' ').take(3).collect();
        matches!(fields[..], [state, _parent, its_group] if state != b"Z" && its_group == group.as_bytes())
    };
    let processes = fs::read_dir("/proc").into_iter().flatten().flatten();
    processes.filter(|process| process.file_name() != *group).any(|process| is_member(&process))
}
