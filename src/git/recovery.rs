//! Cleans up the git processes and `.lock` files that a crash left behind.
//!
//! A git process can outlive the agentflow process that started it. It must be terminated before
//! another call repeats its job, or both would write to the same worktree.
//!
//! A git process that is killed leaves its `.lock` files, which block later git commands. Those
//! files do not name their owner, so a lock counts as stale only if no running process could own
//! it.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use super::{Repo, disk};
use crate::error::{Action, Code, Error, Fault, Result};
use crate::process::ProcessGroup;
use crate::process::table::{self, ProcessInfo};

/// The age that a lock file must reach before it can count as stale. Programs other than git close
/// a lock file shortly before they rename it, so a new one may have no visible owner.
const MIN_STALE_AGE: Duration = Duration::from_secs(if cfg!(target_os = "linux") { 1 } else { 4 });
/// How long to wait for a lock that may be in use.
const LOCK_TIMEOUT: Duration = Duration::from_secs(5);
const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// The tolerance for comparing file times with process start times, both of which are imprecise.
const CLOCK_SLACK: Duration = Duration::from_secs(1);

/// Git subcommands that take no locks. Editors and pagers keep some of them running for hours.
const READ_ONLY_SUBCOMMANDS: &[&str] = &[
    "blame",
    "cat-file",
    "check-attr",
    "check-ignore",
    "credential-cache--daemon",
    "daemon",
    "diff",
    "fsmonitor--daemon",
    "grep",
    "log",
    "show",
];

/// A configuration value that marks a git process as one that agentflow may terminate.
///
/// It has no effect on git. It only appears on the command line, where it distinguishes the process
/// from the user's own git commands.
pub(super) const TERMINABLE_MARKER: &str = "agentflow.endable=true";

/// Terminates every git process that has [`TERMINABLE_MARKER`] and works on the worktree at `path`.
///
/// The caller must have the lock under which those processes were started. That proves that the
/// calls which started them are no longer running.
pub(super) fn terminate_orphans(path: &Path) {
    let path = disk::resolve(path);
    for git in table::all()
        .into_iter()
        .filter(|process| process.name == "git" && process.pid == process.group)
    {
        let args = git.args();
        let works_there = git.dir().is_some_and(|dir| dir.starts_with(&path))
            || args.iter().any(|arg| path == Path::new(arg));
        if works_there && args.iter().any(|arg| arg == TERMINABLE_MARKER) {
            ProcessGroup::led_by(git.pid).terminate();
        }
    }
}

/// Who manages the thing that a lock file protects. This decides what happens to a stale lock.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum LockScope {
    /// A worktree or ref that agentflow manages. A stale lock is removed.
    Agentflow,
    /// The user's checkout or main branch. A stale lock is reported as an error.
    User,
}

/// The strength of the evidence that a process owns a lock.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Evidence {
    /// The process is a git, but we cannot tell which repository it works on.
    Weak,
    /// The process has the lock file open, or is a git that works where the lock applies.
    Strong,
}

impl Repo {
    /// Waits until each of `locks` has been released by its owner or removed as stale. Fails if one
    /// stays in use, or is stale and belongs to the user.
    pub(super) fn wait_for_locks(&self, locks: &[PathBuf], scope: LockScope) -> Result<()> {
        locks
            .iter()
            .try_for_each(|lock| self.wait_for_lock(lock, scope, LOCK_TIMEOUT))
    }

    /// Removes the stale lock files of this worktree and its branch. Locks that are clearly in use
    /// are skipped without waiting. Use this only for a worktree that agentflow created.
    pub(super) fn clear_stale_locks(&self) {
        let branch = disk::read_line(&self.git_dir.join("HEAD"));
        let mut locks = self.checkout_locks();
        locks.extend(branch.strip_prefix("ref: ").map(|name| self.ref_lock(name)));
        for lock in locks {
            self.wait_for_lock(&lock, LockScope::Agentflow, Duration::ZERO)
                .ok();
        }
    }

    /// Returns the existing lock files that would block a commit, merge or checkout here.
    pub(super) fn checkout_locks(&self) -> Vec<PathBuf> {
        let files =
            disk::children(&self.git_dir).chain(disk::children(&self.git_dir.join("reftable")));
        let is_blocking = |file: &PathBuf| {
            let name = file
                .file_name()
                .and_then(|name| name.to_str()?.strip_suffix(".lock"))
                .unwrap_or_default();
            matches!(name, "index" | "tables.list" | "AUTO_MERGE")
                || name.ends_with("HEAD")
                || name.starts_with("MERGE")
        };
        files.filter(is_blocking).collect()
    }

    /// Returns the path of the lock file that git creates to update a ref.
    pub(super) fn ref_lock(&self, full_name: &str) -> PathBuf {
        let table = self.common_dir.join("reftable");
        if table.is_dir() {
            table.join("tables.list.lock")
        } else {
            self.common_dir.join(format!("{full_name}.lock"))
        }
    }

    /// Waits for one lock file to disappear. While it exists:
    ///
    /// 1. Wait until it is at least `MIN_STALE_AGE` old, or until `timeout` has passed.
    /// 2. Look for a process that could own it.
    /// 3. If there is one, keep waiting. Fail with `busy` after `timeout`, or after `LOCK_TIMEOUT`
    ///    if the evidence is weak.
    /// 4. If there is none and the file is old enough, handle it as stale.
    fn wait_for_lock(&self, lock: &Path, scope: LockScope, timeout: Duration) -> Result<()> {
        let started = Instant::now();
        let mut last_modified = SystemTime::UNIX_EPOCH;
        let mut first_seen = started;
        while let Some(modified) = modified_time(lock) {
            if last_modified != modified {
                last_modified = modified;
                first_seen = Instant::now();
            }
            // If the clock was set back, the file's time is in the future. Use the time since we
            // first saw the file instead.
            let age = modified.elapsed().unwrap_or_else(|_| first_seen.elapsed());
            let timed_out = started.elapsed() >= timeout;
            if age < MIN_STALE_AGE && !timed_out {
                std::thread::sleep(POLL_INTERVAL);
                continue;
            }
            match self.possible_owner(lock, age) {
                Some((Evidence::Strong, pid)) if timed_out => {
                    return Err(lock_in_use_error(lock, pid));
                }
                // On a busy machine, unrelated git processes start and end all the time. Always
                // give them the full timeout to exit.
                Some((Evidence::Weak, pid)) if started.elapsed() >= LOCK_TIMEOUT => {
                    return Err(lock_in_use_error(lock, pid));
                }
                None if age >= MIN_STALE_AGE => self.handle_stale_lock(lock, modified, scope)?,
                owner => {
                    let pid = owner.map(|(_, pid)| pid);
                    tracing::debug!(pid, "waiting for the owner of {}", lock.display());
                    std::thread::sleep(POLL_INTERVAL * 5);
                }
            }
        }
        Ok(())
    }

    /// Removes a stale lock file, or reports it if it belongs to the user. Does nothing if the file
    /// has changed since `modified`.
    fn handle_stale_lock(&self, lock: &Path, modified: SystemTime, scope: LockScope) -> Result<()> {
        // Two calls may find the same stale file. Without this lock, the second call could remove a
        // new lock file that the first call has created in the meantime.
        let _lock = self.lock("stale locks", || true)?;
        if modified_time(lock) != Some(modified) {
            return Ok(());
        }
        if scope == LockScope::User {
            let message = format!(
                "The lock file {} in the user's checkout was left by a git process that is no \
                 longer running.",
                lock.display()
            );
            let hint = Action::Repeat.after_person(
                "make sure that no git command is running there and delete that file",
            );
            return Err(Error::new(Code::Git, message, hint).with_fault(Fault::NeedsPerson));
        }
        tracing::warn!("removing the stale lock file {}", lock.display());
        if lock.ends_with("packed-refs.lock") {
            disk::remove_file(&lock.with_extension("new"))?;
        }
        disk::remove_file(lock)
    }

    /// Returns the evidence and the id of the process that most likely owns `lock`.
    ///
    /// A candidate either has the file open, or is a git that is old enough to have created it and
    /// may work where the lock applies.
    fn possible_owner(&self, lock: &Path, lock_age: Duration) -> Option<(Evidence, u32)> {
        let is_worktree_lock = self.git_dir != self.common_dir && lock.starts_with(&self.git_dir);
        let locked_dir = if is_worktree_lock {
            &self.git_dir
        } else {
            &self.common_dir
        };
        let evidence = |process: &ProcessInfo| {
            let is_old_enough_git = process.name == "git"
                && process.age.is_none_or(|age| age + CLOCK_SLACK >= lock_age);
            let git_evidence = is_old_enough_git
                .then(|| evidence_of_writing(process, locked_dir))
                .flatten();
            git_evidence.max(process.has_open(lock).then_some(Evidence::Strong))
        };
        let running = table::all().into_iter().filter(|process| !process.zombie);
        running
            .filter_map(|process| Some((evidence(&process)?, process.pid)))
            .max()
    }
}

/// Returns the evidence that the process `git` writes to `git_dir`, judging by its arguments and
/// working directory. Returns `None` if it only reads, or works on something else.
fn evidence_of_writing(git: &ProcessInfo, git_dir: &Path) -> Option<Evidence> {
    let args = git.args();
    let mut remaining = args.iter().skip(1);
    while let Some(arg) = remaining.next() {
        match arg.as_str() {
            "-c" | "-C" => drop(remaining.next()),
            option if option.starts_with("--git-dir") => return Some(Evidence::Weak),
            option if option.starts_with('-') => {}
            subcommand if READ_ONLY_SUBCOMMANDS.contains(&subcommand) => return None,
            _ => break,
        }
    }
    let Some(dir) = git.dir() else {
        return Some(Evidence::Weak);
    };
    // Like git, skip a `.git` folder that is not a repository. Codex leaves an empty one in `/tmp`.
    let mut git_dirs = dir.ancestors().filter_map(super::layout::linked_git_dir);
    match git_dirs.find(|found| found.join("HEAD").is_file()) {
        _ if dir.starts_with(git_dir) => Some(Evidence::Strong),
        Some(found) => disk::resolve(&found)
            .starts_with(git_dir)
            .then_some(Evidence::Strong),
        // The process runs outside any checkout, so its environment selects the repository. That
        // could be this one.
        None => Some(Evidence::Weak),
    }
}

/// Returns the modification time of `lock`, or `None` if the file does not exist.
fn modified_time(lock: &Path) -> Option<SystemTime> {
    lock.symlink_metadata()
        .and_then(|file| file.modified())
        .ok()
}

fn lock_in_use_error(lock: &Path, pid: u32) -> Error {
    let message = format!(
        "The lock file {} may belong to process {pid}, which is still running.",
        lock.display()
    );
    Error::new(
        Code::Busy,
        message,
        Action::Repeat.introduced_by("When that process has finished,"),
    )
    .with_fault(Fault::Environment)
}
