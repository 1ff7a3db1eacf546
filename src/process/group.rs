//! A child and its descendants, in a form that can be stored and ended by a later process.
//!
//! A descendant is known by its session or process group, by its parent, or by a variable that it inherited. One that
//! has left the session (on Windows: lost its parent) is ended only if it works in the child's folder, because a
//! daemon that went elsewhere, such as sccache's, may be serving others.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use serde::{Deserialize, Deserializer, Serialize};

use super::table::{self, Entry};

/// How long processes have to end, first when asked and then when killed.
const GRACE: Duration = Duration::from_secs(2);
const LOOK_EVERY: Duration = Duration::from_millis(20);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Group {
    pub pid: u32,
    /// Tells the leader from a later process that was given the same id.
    #[serde(deserialize_with = "start_time")]
    started: Option<u64>,
    #[serde(default)]
    origin: Option<Origin>,
    /// This process started it. The id in a stored record may have been given out again since.
    #[serde(skip)]
    is_our_child: bool,
    #[cfg(windows)]
    #[serde(skip)]
    job: Option<std::sync::Arc<win32job::Job>>,
}

/// What is known of a child before it starts.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Origin {
    /// The name of a variable that only it and its descendants have.
    mark: String,
    dir: String,
}

impl Origin {
    /// Marks `command`, and tells it where it is: some programs trust `PWD` over the system.
    pub fn stamp(command: &mut Command) -> std::io::Result<Self> {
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

impl Group {
    pub fn led_by(pid: u32) -> Self {
        Self {
            pid,
            ..Self::default()
        }
        .dated()
    }

    pub(super) fn of_child(pid: u32, origin: Origin) -> Self {
        Self {
            pid,
            origin: Some(origin),
            is_our_child: true,
            ..Self::default()
        }
    }

    /// With the leader's start time, which only a group that outlasts its leader needs.
    pub(super) fn dated(self) -> Self {
        Self {
            started: table::find(self.pid).map(|leader| leader.started),
            ..self
        }
    }

    /// A job object lists the descendants that Windows would otherwise lose sight of.
    #[cfg(windows)]
    pub(super) fn in_job(self, child: &std::process::Child) -> Self {
        let handle = std::os::windows::io::AsRawHandle::as_raw_handle(child) as isize;
        let job = win32job::Job::create().and_then(|job| job.assign_process(handle).map(|()| job));
        Self {
            job: job.ok().map(Into::into),
            ..self
        }
    }

    /// Whether the leader still runs.
    pub fn is_alive(&self) -> bool {
        table::find(self.pid).is_some_and(|leader| self.is_leader(&leader) && !leader.zombie)
    }

    /// Whether [`Self::end`] would find nothing to end.
    pub fn is_empty(&self) -> bool {
        self.members().is_empty()
    }

    /// Asks the leader and what is left of its descendants to end, then insists.
    pub fn end(&self) {
        let mut members = self.members();
        members.iter().for_each(Entry::ask_to_end);
        let asked = Instant::now();
        while !members.is_empty() && asked.elapsed() < 2 * GRACE {
            std::thread::sleep(LOOK_EVERY);
            // One that was known only by its parent must not be forgotten when the parent goes.
            members.retain(|it| {
                table::find(it.pid).is_some_and(|now| now.started == it.started && !now.zombie)
            });
            let known: BTreeSet<u32> = members.iter().map(|member| member.pid).collect();
            members.extend(
                self.members()
                    .into_iter()
                    .filter(|member| !known.contains(&member.pid)),
            );
            if asked.elapsed() >= GRACE {
                members.iter().for_each(Entry::kill);
            }
        }
    }

    fn members(&self) -> Vec<Entry> {
        let all = table::all();
        let leader = all.iter().find(|process| process.pid == self.pid);
        let bears_id =
            |process: &Entry| process.group == self.pid || process.session == Some(self.pid);
        let id_is_ours = match leader {
            Some(leader) => self.is_leader(leader),
            // No id is given out again while a group bears it, but this group may have been empty for a time.
            None => self.is_our_child || all.iter().any(|it| bears_id(it) && self.vouches_for(it)),
        };
        let stayed = |process: &Entry| id_is_ours && bears_id(process);
        let (mut members, mut others): (Vec<_>, Vec<_>) =
            all.into_iter().filter(|it| !it.zombie).partition(stayed);
        // What is older than the leader cannot descend from it. The minute allows for a step of the clock.
        others.retain(|process| {
            self.started
                .is_none_or(|started| process.started + 60 >= started)
        });

        let mut family: BTreeSet<u32> = members.iter().map(|member| member.pid).collect();
        if cfg!(windows) {
            add_children(&mut family, &others);
        }
        let attached = family.clone();
        let at_home: Vec<u32> = others
            .iter()
            .filter(|it| self.works_at_home(it))
            .map(|it| it.pid)
            .collect();
        let is_descendant = |it: &&Entry| at_home.contains(&it.pid) && self.is_marked(it);
        family.extend(others.iter().filter(is_descendant).map(|it| it.pid));
        add_children(&mut family, &others);
        let must_end = |it: &Entry| {
            attached.contains(&it.pid) || family.contains(&it.pid) && at_home.contains(&it.pid)
        };
        members.extend(others.into_iter().filter(must_end));
        members.retain(|member| member.pid != std::process::id());
        members
    }

    /// A step of the clock shifts every start time on Linux, so the mark counts too.
    fn is_leader(&self, process: &Entry) -> bool {
        self.started
            .map_or(self.is_our_child, |started| started == process.started)
            || self.is_marked(process)
    }

    /// Whether a process that bears the group's id shows that the id is still ours.
    fn vouches_for(&self, process: &Entry) -> bool {
        match self.origin {
            Some(_) => self.is_marked(process) || self.works_at_home(process),
            None => self
                .started
                .is_some_and(|started| started >= sysinfo::System::boot_time()),
        }
    }

    fn is_marked(&self, process: &Entry) -> bool {
        #[cfg(windows)]
        if let Some(Ok(ids)) = self.job.as_ref().map(|job| job.query_process_id_list()) {
            return ids.contains(&(process.pid as usize));
        }
        self.origin
            .as_ref()
            .is_some_and(|origin| process.has_variable(&origin.mark))
    }

    fn works_at_home(&self, process: &Entry) -> bool {
        let Some(origin) = &self.origin else {
            return false;
        };
        let home =
            || dunce::canonicalize(&origin.dir).unwrap_or_else(|_| PathBuf::from(&origin.dir));
        process.dir().is_some_and(|dir| dir.starts_with(home()))
    }
}

fn add_children(family: &mut BTreeSet<u32>, processes: &[Entry]) {
    let is_new_child = |family: &BTreeSet<u32>, process: &Entry| {
        !family.contains(&process.pid)
            && process
                .parent
                .is_some_and(|parent| family.contains(&parent))
    };
    while let Some(child) = processes
        .iter()
        .find(|process| is_new_child(family, process))
    {
        family.insert(child.pid);
    }
}

/// Release 0.3.0 stored text, which on Linux ends in hundredths of a second since the boot.
fn start_time<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u64>, D::Error> {
    let stored = serde_json::Value::deserialize(deserializer)?;
    let ticks = stored
        .as_str()
        .and_then(|text| text.rsplit_once('/')?.1.parse::<u64>().ok());
    Ok(ticks
        .map(|ticks| sysinfo::System::boot_time() + ticks / 100)
        .or(stored.as_u64()))
}

/// How far a child is set apart from us. Either way, Ctrl-C reaches it only through us.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Apart {
    /// Keeps together descendants that make process groups of their own, as `timeout` does.
    Session,
    /// Starts sooner, since it needs no fork.
    ProcessGroup,
}

#[cfg(unix)]
pub(super) fn detach(command: &mut Command, apart: Apart) {
    use std::os::unix::process::CommandExt;
    // A background group that prompts on the terminal is suspended for ever. With no terminal the prompt fails instead.
    if apart == Apart::ProcessGroup && std::fs::File::open("/dev/tty").is_err() {
        command.process_group(0);
        return;
    }
    // SAFETY: `setsid` is async-signal-safe, and the closure neither allocates nor locks.
    unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
}

#[cfg(windows)]
pub(super) fn detach(command: &mut Command, _apart: Apart) {
    const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;
    std::os::windows::process::CommandExt::creation_flags(command, CREATE_NEW_PROCESS_GROUP);
}
