//! Identifies a child process and its descendants, so that they can be terminated together.
//!
//! A [`ProcessGroup`] can be stored, which lets a later agentflow process clean up after a crash. A
//! descendant is recognized by its session or process group id, by its parent, or by a marker
//! variable in its environment.
//!
//! A descendant that has left the session (on Windows: lost its parent) is terminated only if its
//! working directory is inside the child's. A daemon that moved elsewhere, such as the sccache
//! server, may be serving other programs.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::table::{self, ProcessInfo};

/// How long processes get to exit after the termination request, and again after being killed.
const GRACE_PERIOD: Duration = Duration::from_secs(2);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// A set of processes, as the start time of each by its id.
type Family = BTreeMap<u32, u64>;

/// A process, called the leader, and its descendants.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ProcessGroup {
    /// The process id of the leader.
    pub pid: u32,
    /// The leader's start time, in seconds since the Unix epoch. It distinguishes the leader from a
    /// later process with the same id.
    started: Option<u64>,
    origin: Option<Origin>,
    /// Whether the current process started the leader. This is false for a group that was loaded
    /// from storage, whose id may have been reused since.
    #[serde(skip)]
    is_our_child: bool,
    /// The processes that [`Self::remember_descendants`] found. Clones of the group share them.
    #[serde(skip)]
    remembered: Arc<Mutex<Family>>,
    #[cfg(windows)]
    #[serde(skip)]
    job: Option<Arc<win32job::Job>>,
}

/// The facts that identify a child's descendants. They are known before the child starts.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Origin {
    /// The name of an environment variable that only the child and its descendants have.
    mark: String,
    /// The working directory in which the child starts.
    dir: String,
}

impl Origin {
    /// Adds a unique marker variable to `command`. Also sets `PWD`, because some programs trust
    /// that variable instead of asking the system.
    pub fn mark_command(command: &mut Command) -> std::io::Result<Self> {
        let mark = format!(
            "STARTED_BY_AGENTFLOW_{:016X}",
            getrandom::u64().map_err(|_| std::io::ErrorKind::Other)?
        );
        let dir = std::path::absolute(command.get_current_dir().unwrap_or(Path::new(".")))?;
        command.env(&mark, "1").env("PWD", &dir);
        Ok(Self {
            mark,
            dir: dir.to_string_lossy().into_owned(),
        })
    }
}

impl ProcessGroup {
    /// Returns the group of a running process that another program started.
    pub fn led_by(pid: u32) -> Self {
        Self {
            pid,
            ..Self::default()
        }
        .with_start_time()
    }

    /// Returns the group of a child that the current process has just started.
    pub(super) fn of_child(pid: u32, origin: Origin) -> Self {
        Self {
            pid,
            origin: Some(origin),
            is_our_child: true,
            ..Self::default()
        }
    }

    /// Looks up and adds the leader's start time. Only a group that is used after its leader has
    /// exited needs it.
    pub(super) fn with_start_time(self) -> Self {
        Self {
            started: table::find(self.pid).map(|leader| leader.started),
            ..self
        }
    }

    /// Puts the child in a job object, through which Windows can list its descendants even after
    /// their parents have exited.
    #[cfg(windows)]
    pub(super) fn in_job(self, child: &std::process::Child) -> Self {
        let handle = std::os::windows::io::AsRawHandle::as_raw_handle(child) as isize;
        let job = win32job::Job::create().and_then(|job| job.assign_process(handle).map(|()| job));
        Self {
            job: job.ok().map(Into::into),
            ..self
        }
    }

    /// Records the leader's current descendants, so that they are still recognized after their
    /// parents have exited. This is needed on macOS, which hides the marker variable of its own
    /// programs, such as `/bin/bash`.
    pub(super) fn remember_descendants(&self) {
        let all = table::all();
        let mut family = self.remembered();
        let is_known = |process: &&ProcessInfo| {
            family.get(&process.pid) == Some(&process.started)
                || (process.pid == self.pid && self.started == Some(process.started))
        };
        *family = family_of(all.iter().filter(is_known));
        add_descendants(&mut family, &all);
    }

    fn remembered(&self) -> MutexGuard<'_, Family> {
        self.remembered
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns whether the leader is still running.
    pub fn is_alive(&self) -> bool {
        table::find(self.pid).is_some_and(|leader| self.is_leader(&leader) && !leader.zombie)
    }

    /// Returns whether [`Self::terminate`] would find no process to terminate.
    pub fn is_empty(&self) -> bool {
        self.members().is_empty()
    }

    /// Asks the leader and its remaining descendants to exit, and kills those that are still
    /// running after the grace period.
    pub fn terminate(&self) {
        let mut members = self.members();
        members.iter().for_each(ProcessInfo::request_termination);
        let requested_at = Instant::now();
        while !members.is_empty() && requested_at.elapsed() < 2 * GRACE_PERIOD {
            std::thread::sleep(POLL_INTERVAL);
            // Keep the members found so far. One that was recognized only by its parent would not
            // be found again after that parent exits.
            members.retain(|process| {
                table::find(process.pid)
                    .is_some_and(|now| now.started == process.started && !now.zombie)
            });
            let known: BTreeSet<u32> = members.iter().map(|member| member.pid).collect();
            members.extend(
                self.members()
                    .into_iter()
                    .filter(|member| !known.contains(&member.pid)),
            );
            if requested_at.elapsed() >= GRACE_PERIOD {
                members.iter().for_each(ProcessInfo::kill);
            }
        }
    }

    /// Returns the running processes that belong to this group. It never includes the current
    /// process.
    ///
    /// 1. Check that the group's id has not been reused by an unrelated process.
    /// 2. If it has not, take every process with that process group or session id. On Windows, add
    ///    their descendants.
    /// 3. Add the other descendants, recognized by the marker variable or by their parent, whose
    ///    working directory is inside the child's.
    fn members(&self) -> Vec<ProcessInfo> {
        let all = table::all();
        let leader = all.iter().find(|process| process.pid == self.pid);
        let has_group_id =
            |process: &ProcessInfo| process.group == self.pid || process.session == Some(self.pid);
        let id_is_ours = match leader {
            Some(leader) => self.is_leader(leader),
            // The leader is gone. The system does not reuse an id while a group has it, but this
            // group may have been empty for a while.
            None => {
                self.is_our_child
                    || all
                        .iter()
                        .any(|process| has_group_id(process) && self.confirms_group_id(process))
            }
        };
        let is_in_group = |process: &ProcessInfo| id_is_ours && has_group_id(process);
        let (mut members, mut others): (Vec<_>, Vec<_>) = all
            .into_iter()
            .filter(|process| !process.zombie)
            .partition(is_in_group);
        // A process that is older than the leader cannot be its descendant. The 60 seconds allow
        // for an adjustment of the clock.
        others.retain(|process| {
            self.started
                .is_none_or(|started| process.started + 60 >= started)
        });

        let mut family = family_of(&members);
        if cfg!(windows) {
            add_descendants(&mut family, &others);
        }
        let attached = family.clone();
        let in_start_dir: Vec<u32> = others
            .iter()
            .filter(|process| self.has_cwd_in_start_dir(process))
            .map(|process| process.pid)
            .collect();
        let is_descendant =
            |process: &&ProcessInfo| in_start_dir.contains(&process.pid) && self.is_marked(process);
        family.extend(family_of(others.iter().filter(is_descendant)));
        add_descendants(&mut family, &others);
        let must_terminate = |process: &ProcessInfo| {
            attached.contains_key(&process.pid)
                || (family.contains_key(&process.pid) && in_start_dir.contains(&process.pid))
        };
        members.extend(others.into_iter().filter(must_terminate));
        members.retain(|member| member.pid != std::process::id());
        members
    }

    /// Returns whether `process`, which has the leader's id, really is the leader.
    ///
    /// On Linux, adjusting the clock shifts every start time, so the marker variable is accepted as
    /// proof too.
    fn is_leader(&self, process: &ProcessInfo) -> bool {
        self.started
            .map_or(self.is_our_child, |started| started == process.started)
            || self.is_marked(process)
    }

    /// Returns whether `process`, which has the group's id as its process group or session, proves
    /// that the id has not been reused.
    fn confirms_group_id(&self, process: &ProcessInfo) -> bool {
        match self.origin {
            Some(_) => self.is_marked(process) || self.has_cwd_in_start_dir(process),
            None => self
                .started
                .is_some_and(|started| started >= sysinfo::System::boot_time()),
        }
    }

    /// Returns whether `process` is a remembered descendant, has the group's marker variable or, on
    /// Windows, is in its job object.
    fn is_marked(&self, process: &ProcessInfo) -> bool {
        if self.remembered().get(&process.pid) == Some(&process.started) {
            return true;
        }
        #[cfg(windows)]
        if let Some(Ok(ids)) = self.job.as_ref().map(|job| job.query_process_id_list()) {
            return ids.contains(&(process.pid as usize));
        }
        self.origin
            .as_ref()
            .is_some_and(|origin| process.has_variable(&origin.mark))
    }

    /// Returns whether the working directory of `process` is inside the folder in which the child
    /// started.
    fn has_cwd_in_start_dir(&self, process: &ProcessInfo) -> bool {
        let Some(origin) = &self.origin else {
            return false;
        };
        let start_dir =
            || dunce::canonicalize(&origin.dir).unwrap_or_else(|_| PathBuf::from(&origin.dir));
        process
            .dir()
            .is_some_and(|dir| dir.starts_with(start_dir()))
    }
}

fn family_of<'a>(processes: impl IntoIterator<Item = &'a ProcessInfo>) -> Family {
    let entry = |process: &ProcessInfo| (process.pid, process.started);
    processes.into_iter().map(entry).collect()
}

/// Adds to `family` all `processes` that descend from one of its members.
///
/// A child cannot be older than its parent. That must be checked, because on Windows a process
/// keeps the id of its dead parent, and the system reuses that id.
pub(super) fn add_descendants(family: &mut Family, processes: &[ProcessInfo]) {
    let is_new_child = |family: &Family, process: &ProcessInfo| {
        let parent_started = process.parent.and_then(|parent| family.get(&parent));
        !family.contains_key(&process.pid)
            && parent_started.is_some_and(|started| *started <= process.started)
    };
    while let Some(child) = processes
        .iter()
        .find(|process| is_new_child(family, process))
    {
        family.insert(child.pid, child.started);
    }
}

/// How a child is separated from agentflow's own process group. In both cases, Ctrl-C in the
/// terminal does not reach the child directly.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Isolation {
    /// A new session. This also covers descendants that create their own process groups, as the
    /// `timeout` command does.
    Session,
    /// Only a new process group. This starts faster, because it needs no fork.
    ProcessGroup,
}

/// Configures `command` to start in its own session or process group.
#[cfg(unix)]
pub(super) fn detach(command: &mut Command, isolation: Isolation) {
    use std::os::unix::process::CommandExt;
    // If there is a terminal, always start a new session. A background process group that prompts
    // on the terminal is suspended forever, while a prompt in a session without a terminal fails.
    if isolation == Isolation::ProcessGroup && std::fs::File::open("/dev/tty").is_err() {
        command.process_group(0);
        return;
    }
    // SAFETY: `setsid` is async-signal-safe, and the closure neither allocates nor locks.
    unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
}

#[cfg(windows)]
pub(super) fn detach(command: &mut Command, _isolation: Isolation) {
    const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;
    std::os::windows::process::CommandExt::creation_flags(command, CREATE_NEW_PROCESS_GROUP);
}
