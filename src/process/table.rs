//! What the operating system says about running processes.

use std::path::{Path, PathBuf};
use std::time::Duration;

use sysinfo::{
    Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind,
};

pub struct Entry {
    pub pid: u32,
    pub parent: Option<u32>,
    /// Its own id where the system has no process groups.
    pub group: u32,
    /// `None` where the system has no sessions.
    pub session: Option<u32>,
    pub name: String,
    pub zombie: bool,
    /// In seconds since 1970.
    pub started: u64,
    /// Rounded up. `None` where the system does not say.
    pub age: Option<Duration>,
}

pub fn all() -> Vec<Entry> {
    read(ProcessesToUpdate::All, ProcessRefreshKind::nothing())
        .processes()
        .values()
        .map(Entry::of)
        .collect()
}

pub fn find(pid: u32) -> Option<Entry> {
    ask(pid, ProcessRefreshKind::nothing(), Entry::of)
}

/// Whether the working directory of any process that we may see is in `dir`.
pub fn any_works_in(dir: &Path) -> bool {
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

impl Entry {
    fn of(process: &Process) -> Self {
        let (pid, started) = (process.pid().as_u32(), process.start_time());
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

    /// The working directory, where the system shows it to us.
    pub fn dir(&self) -> Option<PathBuf> {
        let detail = ProcessRefreshKind::nothing().with_cwd(UpdateKind::Always);
        ask(self.pid, detail, |process| {
            process.cwd().map(Path::to_owned)
        })?
    }

    /// The command line; empty where the system does not show it.
    pub fn args(&self) -> Vec<String> {
        let words = |process: &Process| {
            process
                .cmd()
                .iter()
                .map(|word| word.to_string_lossy().into_owned())
                .collect()
        };
        ask(
            self.pid,
            ProcessRefreshKind::nothing().with_cmd(UpdateKind::Always),
            words,
        )
        .unwrap_or_default()
    }

    /// Whether it was started with a variable of that name.
    pub(super) fn has_variable(&self, name: &str) -> bool {
        let start = format!("{name}=");
        let has = |process: &Process| {
            process
                .environ()
                .iter()
                .any(|set| set.to_string_lossy().starts_with(&start))
        };
        ask(
            self.pid,
            ProcessRefreshKind::nothing().with_environ(UpdateKind::Always),
            has,
        )
        .unwrap_or(false)
    }

    /// Only Linux tells.
    pub fn has_open(&self, path: &Path) -> bool {
        let mut files = std::fs::read_dir(format!("/proc/{}/fd", self.pid))
            .into_iter()
            .flatten()
            .flatten();
        files.any(|file| std::fs::read_link(file.path()).is_ok_and(|target| target == path))
    }

    /// Where the system cannot ask a process to end, it insists at once.
    pub(super) fn ask_to_end(&self) {
        self.if_still_there(|process| {
            process
                .kill_with(sysinfo::Signal::Term)
                .unwrap_or_else(|| process.kill())
        });
    }

    pub(super) fn kill(&self) {
        self.if_still_there(Process::kill);
    }

    fn if_still_there(&self, act: impl FnOnce(&Process) -> bool) {
        ask(self.pid, ProcessRefreshKind::nothing(), |process| {
            process.start_time() == self.started && act(process)
        });
    }
}

fn ask<T>(pid: u32, detail: ProcessRefreshKind, answer: impl FnOnce(&Process) -> T) -> Option<T> {
    let pid = Pid::from_u32(pid);
    read(ProcessesToUpdate::Some(&[pid]), detail)
        .process(pid)
        .map(answer)
}

fn read(which: ProcessesToUpdate, detail: ProcessRefreshKind) -> System {
    let mut system = System::new();
    system.refresh_processes_specifics(which, false, detail.without_tasks());
    system
}

#[cfg(unix)]
fn group_of(pid: u32) -> Option<u32> {
    // SAFETY: `getpgid` takes any number. rustix's own panics on the group 0, which kernel threads have.
    u32::try_from(unsafe { libc::getpgid(i32::try_from(pid).ok()?) }).ok()
}

#[cfg(not(unix))]
fn group_of(_pid: u32) -> Option<u32> {
    None
}
