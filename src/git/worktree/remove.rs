//! The one judge of whether a worktree may go, and its removal.
//!
//! It is judged first, then its ignored work is rescued, then it goes, and its branch goes last. So a crash at any
//! point leaves the branch, by which the next call finds that something is still to be done.

use std::path::Path;

use super::notes::{NOTES, SCRATCH};
use super::probe::Probe;
use super::rescue::Rescued;
use super::submodule::{first_with_own_commits, has_own_commits};
use super::warm::has_passed_from;
use crate::error::Result;
use crate::git::status::Status;
use crate::git::{Repo, disk};
use crate::model::text::some_of;
use crate::model::{BranchName, CommitId};
use crate::process::table;

const UNFINISHED: [(&str, &str); 6] = [
    ("MERGE_HEAD", "merge"),
    ("rebase-merge", "rebase"),
    ("rebase-apply", "rebase"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
    ("BISECT_START", "bisection"),
];

/// What becomes of a worktree that holds no work.
#[derive(Clone, Copy)]
pub struct Disposal<'a> {
    /// Where its ignored work goes.
    pub shelter: &'a Path,
    pub cache: &'a [String],
    /// Whether it may wait for another branch.
    pub keep_warm: bool,
    pub keep_branch: bool,
}

pub enum Retired {
    /// With the reason.
    Kept(String),
    Gone {
        rescued: Rescued,
        warnings: Vec<String>,
    },
}

/// What is at a task's path.
enum Occupant {
    Own(Box<Repo>, Status),
    Missing,
    Foreign,
    /// The worktree has gone to another branch, or waits for one.
    Successor,
}

impl Repo {
    /// Takes a worktree and its branch away, unless they hold anything that none of the commits `landed` does: then
    /// both stay. `vacate` ends what its set-up left running. It can be repeated, and returns before a big folder has
    /// been deleted.
    pub fn retire_worktree(
        &self,
        path: &Path,
        branch: &BranchName,
        landed: &[&CommitId],
        disposal: Disposal,
        vacate: impl FnOnce() -> Result<()>,
    ) -> Result<Retired> {
        let _turn = self.lock_worktree(path)?;
        self.discard_pending(path)?;
        let (tip, occupant) = (self.branch_tip(branch)?, self.occupant(path, branch)?);
        if let Some(reason) = self.judge(&occupant, path, branch, landed)? {
            return Ok(Retired::Kept(reason));
        }
        let (mut rescued, mut warnings) = (Rescued::default(), Vec::new());
        match &occupant {
            Occupant::Own(checkout, status) => {
                let was_in_use = disposal.keep_warm && table::any_works_in(path);
                vacate()?;
                if was_in_use {
                    // The next task will need that service too.
                    checkout.forget_set_ups()?;
                }
                rescued = checkout.rescue_ignored(status, disposal.cache, disposal.shelter)?;
                let stays_warm = disposal.keep_warm
                    && checkout.is_ours()
                    && !(was_in_use && table::any_works_in(path));
                match stays_warm.then(|| self.make_idle(checkout, disposal.cache)) {
                    Some(Ok(said)) => warnings = said,
                    Some(Err(_)) => self.discard_pending(path)?,
                    None => self.take_out(path)?,
                }
            }
            Occupant::Missing => self.take_out(path)?,
            Occupant::Foreign | Occupant::Successor => {}
        }
        match tip.filter(|_| !disposal.keep_branch) {
            Some(tip)
                if !self.delete_branch(branch, &tip)? && self.branch_tip(branch)?.is_some() =>
            {
                Ok(Retired::Kept(format!(
                    "branch {branch} has moved or is checked out elsewhere"
                )))
            }
            _ => Ok(Retired::Gone { rescued, warnings }),
        }
    }

    /// Why `retire_worktree` would keep them. Changes nothing.
    pub fn reason_to_keep(
        &self,
        path: &Path,
        branch: &BranchName,
        landed: &[&CommitId],
    ) -> Result<Option<String>> {
        self.judge(&self.occupant(path, branch)?, path, branch, landed)
    }

    /// Whether the worktree at `path` has been handed on since `branch` had it.
    pub fn has_passed_on(&self, path: &Path, branch: &BranchName) -> bool {
        self.entry_for(path)
            .is_some_and(|entry| has_passed_from(&entry, branch))
    }

    fn occupant(&self, path: &Path, branch: &BranchName) -> Result<Occupant> {
        if self.has_passed_on(path, branch) {
            return Ok(Occupant::Successor);
        }
        Ok(match self.probe_worktree(path)? {
            Probe::Foreign => Occupant::Foreign,
            Probe::Missing => Occupant::Missing,
            Probe::Present(checkout) => {
                let status = checkout.status()?;
                Occupant::Own(Box::new(checkout), status)
            }
        })
    }

    fn has_landed(&self, commit: &CommitId, landed: &[&CommitId]) -> Result<bool> {
        for tip in landed {
            if self.is_ancestor(commit, tip)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn judge(
        &self,
        occupant: &Occupant,
        path: &Path,
        branch: &BranchName,
        landed: &[&CommitId],
    ) -> Result<Option<String>> {
        let uncommitted = match occupant {
            Occupant::Foreign => Some(format!(
                "{} is not a worktree of this repository",
                path.display()
            )),
            Occupant::Own(checkout, status) => match checkout.visible_work(status) {
                None => checkout.hidden_work()?,
                found => found,
            },
            Occupant::Missing | Occupant::Successor => None,
        };
        if uncommitted.is_some() {
            return Ok(uncommitted);
        }
        if let Some(tip) = self.branch_tip(branch)?
            && !self.has_landed(&tip, landed)?
        {
            return Ok(Some(format!(
                "branch {branch} has commits that have not landed"
            )));
        }
        let entry = match occupant {
            Occupant::Own(checkout, _) => Some(checkout.git_dir.clone()),
            Occupant::Missing => self.entry_for(path),
            Occupant::Foreign | Occupant::Successor => return Ok(None),
        };
        // One in an ignored folder does not show in the status.
        let top = disk::resolve(path);
        let mut others = self.entries().filter_map(|entry| super::folder_of(&entry));
        if let Some(inner) =
            others.find(|other| *other != top && other.starts_with(&top) && other.exists())
        {
            return Ok(Some(format!(
                "another worktree lies inside it: {}",
                inner.display()
            )));
        }
        let Some(entry) = entry.filter(|_| !self.is_pending(path)) else {
            return Ok(None);
        };
        if entry.join("locked").exists() {
            return Ok(Some("it is locked with `git worktree lock`".into()));
        }
        if let Some(head) = self.head_of(&entry)?
            && !self.has_landed(&head, landed)?
        {
            return Ok(Some(format!("its HEAD is at {head}, which has not landed")));
        }
        Ok(first_with_own_commits(&entry.join("modules"))?.map(|name| only_here(&name)))
    }

    /// Drops the entry of a worktree whose folder someone deleted, first saving any commits that only it held.
    pub(super) fn forget_deleted(&self, path: &Path) -> Result<()> {
        let Some(entry) = self.entry_for(path) else {
            return Ok(());
        };
        if !entry.join(NOTES).join(SCRATCH).exists() {
            if let Some(head) = self.head_of(&entry)?
                && self
                    .git(&["for-each-ref", "--count=1", "--contains", &head])
                    .line()?
                    .is_empty()
            {
                self.set_ref(&format!("refs/agentflow/rescued/{head}"), &head)?;
            }
            let modules = entry.join("modules");
            if first_with_own_commits(&modules)?.is_some() {
                self.rescue(
                    &modules,
                    &entry.file_name().unwrap_or_default().to_string_lossy(),
                )?;
            }
        }
        let _turn = self.lock_registry()?;
        self.throw_away(&entry)
    }

    /// The folder goes first: an entry without one is harmless, while a folder without one looks foreign.
    pub(super) fn take_out(&self, path: &Path) -> Result<()> {
        let entry = self.entry_for(path);
        self.throw_away(path)?;
        let Some(entry) = entry else { return Ok(()) };
        let _turn = self.lock_registry()?;
        self.throw_away(&entry)
    }

    fn head_of(&self, entry: &Path) -> Result<Option<CommitId>> {
        if self.lib.is_none() {
            let name = format!(
                "worktrees/{}/HEAD",
                entry.file_name().unwrap_or_default().to_string_lossy()
            );
            return Ok(self
                .git(&["rev-parse", "--quiet", "--verify", &name])
                .answer()?
                .map(Into::into));
        }
        let head = disk::read_line(&entry.join("HEAD"));
        match head.strip_prefix("ref: ") {
            Some(branch) => self.ref_tip(branch),
            None => Ok(Some(head).filter(|id| !id.is_empty()).map(Into::into)),
        }
    }

    pub(super) fn visible_work(&self, status: &Status) -> Option<String> {
        if !status.work.is_empty() {
            return Some(format!(
                "it has uncommitted files: {}",
                some_of(status.work_paths())
            ));
        }
        let (_, what) = UNFINISHED
            .iter()
            .find(|(file, _)| self.git_dir.join(file).exists())?;
        Some(format!("a {what} is in progress there"))
    }

    /// What `git status` does not show: edits to files it was told to skip, and what lies in a submodule's folder.
    fn hidden_work(&self) -> Result<Option<String>> {
        let index = self
            .git(&["ls-files", "-z", "-v", "--stage"])
            .run()?
            .fields();
        let mut skipped = Vec::new();
        for line in index
            .iter()
            .filter(|line| !line.starts_with("H 1") || line.starts_with("H 160000"))
        {
            let Some((details, path)) = line.split_once('\t') else {
                continue;
            };
            let [_, mode, id, ..] = details.split(' ').collect::<Vec<_>>()[..] else {
                continue;
            };
            let file = self.root.join(path);
            if mode != "160000" {
                skipped.extend((file.is_file() && !file.is_symlink()).then_some((id, path)));
            } else if file.join(".git").is_dir() && has_own_commits(&file.join(".git"))? {
                return Ok(Some(only_here(path)));
            } else if !file.join(".git").exists() && disk::children(&file).next().is_some() {
                return Ok(Some(format!(
                    "the folder of the unfilled submodule {path} holds files"
                )));
            }
        }
        for batch in skipped.chunks(200) {
            let hashes = self
                .git(&["hash-object", "--"])
                .args(batch.iter().map(|(_, path)| path))
                .line()?;
            if let Some(((_, path), _)) = batch
                .iter()
                .zip(hashes.lines())
                .find(|((id, _), hash)| id != hash)
            {
                return Ok(Some(format!(
                    "it has an edit that git was told to overlook: {path}"
                )));
            }
        }
        Ok(None)
    }
}

fn only_here(submodule: &str) -> String {
    format!("the submodule {submodule} has commits that exist only there")
}
