//! A process group that can be stored, and recognised again by a later process.

use std::process::Command;

use serde::{Deserialize, Serialize};

use super::table;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Group {
    pub pid: u32,
    /// Tells the leader from a later process that was given the same id.
    started: String,
}

impl Group {
    pub fn current() -> Self {
        Self::led_by(std::process::id())
    }

    pub fn led_by(pid: u32) -> Self {
        Self { pid, started: table::find(pid).map(|leader| leader.started).unwrap_or_default() }
    }

    /// Whether the leader still runs.
    pub fn is_alive(&self) -> bool {
        table::find(self.pid).is_some_and(|leader| leader.started == self.started && !leader.zombie)
    }

    /// Ends what is left of the group, even if its leader has gone. Does nothing once the id is someone else's.
    pub fn end(&self) {
        let ours = match table::find(self.pid) {
            Some(leader) => leader.started == self.started,
            // An id is not given out again while a group bears it, but a restart frees them all.
            None => table::is_of_this_boot(&self.started),
        };
        if ours {
            end(self.pid);
        }
    }
}

#[cfg(unix)]
pub(super) fn detach(command: &mut Command) {
    use std::os::unix::process::CommandExt;
    if std::fs::File::open("/dev/tty").is_err() {
        command.process_group(0);
        return;
    }
    // A background group that prompts on the terminal is suspended for ever. With no terminal the prompt fails instead.
    // SAFETY: `setsid` is async-signal-safe, and the closure neither allocates nor locks.
    unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
}

/// Asks the group to end, then insists.
#[cfg(unix)]
pub(super) fn end(leader: u32) {
    use rustix::process::{Pid, Signal, kill_process_group};
    use std::time::{Duration, Instant};

    const GRACE: Duration = Duration::from_secs(2);
    // Group 1 would mean every process.
    let Some(group) = i32::try_from(leader).ok().filter(|id| *id > 1).and_then(Pid::from_raw) else { return };
    for signal in [Signal::TERM, Signal::KILL] {
        if kill_process_group(group, signal).is_err() {
            return;
        }
        let sent = Instant::now();
        while sent.elapsed() < GRACE && table::all().iter().any(|entry| entry.group == leader && !entry.zombie) {
            std::thread::sleep(Duration::from_millis(20));
        }
    }
}

#[cfg(windows)]
pub(super) fn detach(command: &mut Command) {
    const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;
    std::os::windows::process::CommandExt::creation_flags(command, CREATE_NEW_PROCESS_GROUP);
}

#[cfg(windows)]
pub(super) fn end(leader: u32) {
    Command::new("taskkill").args(["/T", "/F", "/PID", &leader.to_string()]).output().ok();
}
