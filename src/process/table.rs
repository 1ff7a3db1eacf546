//! Reads the operating system's table of running processes, and sends signals to them.

use std::path::{Path, PathBuf};
use std::time::Duration;

use sysinfo::{
    Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind,
};

/// One process, as it was when the table was read.
pub struct ProcessInfo {
    pub pid: u32,
    pub parent: Option<u32>,
    /// The process group id, or the process's own id on a system without process groups.
    pub group: u32,
    /// The session id, or `None` on a system without sessions.
    pub session: Option<u32>,
    /// The name of the program, without `.exe`.
    pub name: String,
    /// Whether the process has exited but is still listed.
    pub zombie: bool,
    /// The start time, in seconds since the Unix epoch.
    pub started: u64,
    /// How long the process has been running, rounded up. `None` if the system does not report it.
    pub age: Option<Duration>,
}

/// Returns all processes that are visible to this user.
pub fn all() -> Vec<ProcessInfo> {
    read(ProcessesToUpdate::All, ProcessRefreshKind::nothing())
        .processes()
        .values()
        .map(ProcessInfo::of)
        .collect()
}

/// Returns the process with this id, if there is one.
pub fn find(pid: u32) -> Option<ProcessInfo> {
    query(pid, ProcessRefreshKind::nothing(), ProcessInfo::of)
}

/// Returns whether any visible process has its working directory in `dir` or below it.
pub fn any_has_cwd_in(dir: &Path) -> bool {
    let dir = dunce::canonicalize(dir).unwrap_or_else(|_| dir.to_owned());
    let system = read(
        ProcessesToUpdate::All,
        ProcessRefreshKind::nothing().with_cwd(UpdateKind::Always),
    );
    system
        .processes()
        .values()
        .filter_map(Process::cwd)
        .any(|found| found.starts_with(&dir))
}

impl ProcessInfo {
    fn of(process: &Process) -> Self {
        let pid = process.pid().as_u32();
        let started = process.start_time();
        Self {
            pid,
            parent: process.parent().map(Pid::as_u32),
            group: group_of(pid).unwrap_or(pid),
            session: process.session_id().filter(|_| cfg!(unix)).map(Pid::as_u32),
            name: process
                .name()
                .to_string_lossy()
                .trim_end_matches(".exe")
                .to_owned(),
            zombie: matches!(
                process.status(),
                ProcessStatus::Zombie | ProcessStatus::Dead
            ),
            started,
            age: (started > 0).then(|| Duration::from_secs(process.run_time() + 1)),
        }
    }

    /// Returns the working directory, or `None` if the system does not reveal it.
    pub fn dir(&self) -> Option<PathBuf> {
        let detail = ProcessRefreshKind::nothing().with_cwd(UpdateKind::Always);
        query(self.pid, detail, |process| {
            process.cwd().map(Path::to_owned)
        })?
    }

    /// Returns the command line, which is empty if the system does not reveal it.
    pub fn args(&self) -> Vec<String> {
        let command_line = |process: &Process| {
            process
                .cmd()
                .iter()
                .map(|arg| arg.to_string_lossy().into_owned())
                .collect()
        };
        query(
            self.pid,
            ProcessRefreshKind::nothing().with_cmd(UpdateKind::Always),
            command_line,
        )
        .unwrap_or_default()
    }

    /// Returns whether the process was started with the environment variable `name`.
    pub(super) fn has_variable(&self, name: &str) -> bool {
        let prefix = format!("{name}=");
        let has = |process: &Process| {
            process
                .environ()
                .iter()
                .any(|variable| variable.to_string_lossy().starts_with(&prefix))
        };
        query(
            self.pid,
            ProcessRefreshKind::nothing().with_environ(UpdateKind::Always),
            has,
        )
        .unwrap_or(false)
    }

    /// Returns whether the process has the file `path` open. Always `false` on systems other than
    /// Linux.
    pub fn has_open(&self, path: &Path) -> bool {
        let mut files = std::fs::read_dir(format!("/proc/{}/fd", self.pid))
            .into_iter()
            .flatten()
            .flatten();
        files.any(|file| std::fs::read_link(file.path()).is_ok_and(|target| target == path))
    }

    /// Sends SIGTERM. On a system without that signal, kills the process immediately.
    pub(super) fn request_termination(&self) {
        self.if_same_process(|process| {
            process
                .kill_with(sysinfo::Signal::Term)
                .unwrap_or_else(|| process.kill())
        });
    }

    pub(super) fn kill(&self) {
        self.if_same_process(Process::kill);
    }

    /// Calls `act` on the process, unless it has exited or its id has been reused.
    fn if_same_process(&self, act: impl FnOnce(&Process) -> bool) {
        query(self.pid, ProcessRefreshKind::nothing(), |process| {
            process.start_time() == self.started && act(process)
        });
    }
}

/// Reads the requested `detail` of one process, and passes the process to `extract`. Returns `None`
/// if the process does not exist.
fn query<T>(
    pid: u32,
    detail: ProcessRefreshKind,
    extract: impl FnOnce(&Process) -> T,
) -> Option<T> {
    let pid = Pid::from_u32(pid);
    read(ProcessesToUpdate::Some(&[pid]), detail)
        .process(pid)
        .map(extract)
}

fn read(which: ProcessesToUpdate, detail: ProcessRefreshKind) -> System {
    let mut system = System::new();
    system.refresh_processes_specifics(which, false, detail.without_tasks());
    system
}

#[cfg(unix)]
fn group_of(pid: u32) -> Option<u32> {
    // SAFETY: `getpgid` accepts any number. The rustix wrapper is not used, because it panics on
    // group 0, which kernel threads have.
    u32::try_from(unsafe { libc::getpgid(i32::try_from(pid).ok()?) }).ok()
}

#[cfg(not(unix))]
fn group_of(_pid: u32) -> Option<u32> {
    None
}
