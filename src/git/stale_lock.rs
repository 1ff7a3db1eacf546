//! Git's own `.lock` files. They name no owner, so we look for a process that could be one.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use super::{Repo, disk};
use crate::error::{Code, Error, Result};
use crate::process::table::{self, Entry};

/// Programs other than git close a lock file a moment before they rename it.
const SETTLE: Duration = Duration::from_secs(if cfg!(target_os = "linux") { 1 } else { 4 });
const PATIENCE: Duration = Duration::from_secs(5);
const LOOK_EVERY: Duration = Duration::from_millis(20);
/// Covers the coarse clocks behind file and process times.
const CLOCK_SLACK: Duration = Duration::from_secs(1);

/// Commands that editors and pagers keep running for hours, and that hold no lock.
const READERS: &[&str] = &[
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

/// Whose lock it is, and so what may be done if its git was killed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Whose {
    Ours,
    Users,
}

/// How much speaks for a process being a lock's owner.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Sign {
    /// It is a git, and we cannot tell where it works.
    Weak,
    Strong,
}

impl Repo {
    /// Returns once none of `locks` is there: released by a live git, or removed by us after a killed one.
    pub(super) fn await_locks(&self, locks: &[PathBuf], whose: Whose) -> Result<()> {
        locks
            .iter()
            .try_for_each(|lock| self.await_lock(lock, whose, PATIENCE))
    }

    /// Removes what killed gits left in a worktree of ours, without waiting for one that surely lives.
    pub(super) fn clear_stale_locks(&self) {
        let branch = disk::read_line(&self.git_dir.join("HEAD"));
        let mut locks = self.checkout_locks();
        locks.extend(branch.strip_prefix("ref: ").map(|name| self.ref_lock(name)));
        for lock in locks {
            self.await_lock(&lock, Whose::Ours, Duration::ZERO).ok();
        }
    }

    pub(super) fn checkout_locks(&self) -> Vec<PathBuf> {
        let files =
            disk::children(&self.git_dir).chain(disk::children(&self.git_dir.join("reftable")));
        let is_needed = |file: &PathBuf| {
            let name = file
                .file_name()
                .and_then(|name| name.to_str()?.strip_suffix(".lock"))
                .unwrap_or_default();
            matches!(name, "index" | "tables.list" | "AUTO_MERGE")
                || name.ends_with("HEAD")
                || name.starts_with("MERGE")
        };
        files.filter(is_needed).collect()
    }

    pub(super) fn ref_lock(&self, full_name: &str) -> PathBuf {
        let table = self.common_dir.join("reftable");
        if table.is_dir() {
            table.join("tables.list.lock")
        } else {
            self.common_dir.join(format!("{full_name}.lock"))
        }
    }

    fn await_lock(&self, lock: &Path, whose: Whose, patience: Duration) -> Result<()> {
        let began = Instant::now();
        let mut watched = (SystemTime::UNIX_EPOCH, began);
        while let Some(made) = written(lock) {
            if watched.0 != made {
                watched = (made, Instant::now());
            }
            // A clock that was set back makes the file's own age useless.
            let age = made.elapsed().unwrap_or_else(|_| watched.1.elapsed());
            let out_of_patience = began.elapsed() >= patience;
            if age < SETTLE && !out_of_patience {
                std::thread::sleep(LOOK_EVERY);
                continue;
            }
            match self.possible_owner(lock, age) {
                Some((Sign::Strong, pid)) if out_of_patience => return Err(in_use(lock, pid)),
                // On a busy machine some unrelated git is always starting or ending, so these get time to go.
                Some((Sign::Weak, pid)) if began.elapsed() >= PATIENCE => {
                    return Err(in_use(lock, pid));
                }
                None if age >= SETTLE => self.give_up_on(lock, made, whose)?,
                _ => std::thread::sleep(LOOK_EVERY * 5),
            }
        }
        Ok(())
    }

    fn give_up_on(&self, lock: &Path, made: SystemTime, whose: Whose) -> Result<()> {
        // Without this, the second of two calls could remove the new lock that the first went on to take.
        let _turn = self.lock("stale locks", || true)?;
        if written(lock) != Some(made) {
            return Ok(());
        }
        if whose == Whose::Users {
            let message = format!(
                "A git that no longer runs left the lock {} in the user's checkout.",
                lock.display()
            );
            let hint = "Ask the user to delete that file once no git is running there, then repeat the call.";
            return Err(Error::new(Code::Git, message, hint));
        }
        tracing::warn!("removing {}, left by a killed git", lock.display());
        if lock.ends_with("packed-refs.lock") {
            disk::remove_file(&lock.with_extension("new"))?;
        }
        disk::remove_file(lock)
    }

    /// A process that has `lock` open, or a git old enough to have made it that works where the lock applies.
    fn possible_owner(&self, lock: &Path, lock_age: Duration) -> Option<(Sign, u32)> {
        let of_one_worktree = self.git_dir != self.common_dir && lock.starts_with(&self.git_dir);
        let scope = if of_one_worktree {
            &self.git_dir
        } else {
            &self.common_dir
        };
        let sign = |process: &Entry| {
            let is_suspect = process.name == "git"
                && process.age.is_none_or(|age| age + CLOCK_SLACK >= lock_age);
            let of_git = is_suspect.then(|| may_write_in(process, scope)).flatten();
            of_git.max(process.has_open(lock).then_some(Sign::Strong))
        };
        let living = table::all().into_iter().filter(|process| !process.zombie);
        living
            .filter_map(|process| Some((sign(&process)?, process.pid)))
            .max()
    }
}

fn may_write_in(git: &Entry, git_dir: &Path) -> Option<Sign> {
    let args = git.args();
    let mut words = args.iter().skip(1);
    while let Some(word) = words.next() {
        match word.as_str() {
            "-c" | "-C" => drop(words.next()),
            option if option.starts_with("--git-dir") => return Some(Sign::Weak),
            option if option.starts_with('-') => {}
            verb if READERS.contains(&verb) => return None,
            _ => break,
        }
    }
    let Some(dir) = git.dir() else {
        return Some(Sign::Weak);
    };
    match dir.ancestors().find_map(super::layout::linked_git_dir) {
        _ if dir.starts_with(git_dir) => Some(Sign::Strong),
        Some(found) => disk::resolve(&found)
            .starts_with(git_dir)
            .then_some(Sign::Strong),
        // Outside any checkout, it was aimed by its environment, perhaps at us.
        None => Some(Sign::Weak),
    }
}

fn written(lock: &Path) -> Option<SystemTime> {
    lock.symlink_metadata()
        .and_then(|file| file.modified())
        .ok()
}

fn in_use(lock: &Path, pid: u32) -> Error {
    let message = format!(
        "The lock {} may belong to process {pid}, which is still running.",
        lock.display()
    );
    Error::new(
        Code::Busy,
        message,
        "Repeat the call when that git has finished.",
    )
}
