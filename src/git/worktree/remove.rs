//! Decides whether a task's worktree can be removed safely, and removes it with its branch.
//!
//! [`Repo::remove_worktree_and_branch`] does the following, with the worktree locked:
//!
//! 1. **Stop processes** that the setup left running in the worktree, so that nothing is written
//!    there after the next step.
//! 2. **Check for work.** If the worktree or the branch has anything that has not landed, keep both
//!    and return the reason. "Landed" means contained in one of the commits that the caller names.
//! 3. **Rescue ignored files** that someone may have written by hand, by moving them out of the
//!    worktree.
//! 4. **Remove the worktree:** first its folder, then git's admin directory for it. If it can be
//!    reused, clean it and keep it as an idle worktree instead.
//! 5. **Delete the branch,** but only if it has not moved since step 2.
//!
//! The branch is deleted last on purpose. After a crash at any step the branch still exists, which
//! tells the next call that the removal has to be repeated.

use std::path::Path;

use super::metadata::{METADATA_DIR, SCRATCH_FILE};
use super::registry::WorktreeState;
use super::rescue::RescuedFiles;
use super::submodule::{first_with_unpushed_commits, has_unpushed_commits};
use super::warm::is_assigned_elsewhere;
use crate::error::{Error, Result};
use crate::git::status::Status;
use crate::git::{Repo, disk};
use crate::model::text::short_list;
use crate::model::{BranchName, CommitId};
use crate::process::table;

/// The files and folders in a git directory that show an unfinished operation, each with the name
/// of that operation.
const UNFINISHED_OPERATIONS: [(&str, &str); 6] = [
    ("MERGE_HEAD", "merge"),
    ("rebase-merge", "rebase"),
    ("rebase-apply", "rebase"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
    ("BISECT_START", "bisection"),
];

/// The options for removing a worktree that has no unlanded work.
#[derive(Clone, Copy)]
pub struct RemovalOptions<'a> {
    /// The folder to which ignored files are moved.
    pub rescue_dir: &'a Path,
    /// The patterns of the caches, whose contents are not rescued.
    pub cache: &'a [String],
    /// Whether the worktree may be kept for reuse by another branch instead of being deleted.
    pub keep_warm: bool,
    /// Whether to keep the branch.
    pub keep_branch: bool,
}

/// The result of [`Repo::remove_worktree_and_branch`].
#[derive(Default)]
pub struct RemovalOutcome {
    /// The reason why the worktree or the branch was kept. It is `None` if the branch is gone, and
    /// the worktree was deleted or released for reuse.
    pub kept: Option<String>,
    /// The files that were moved out of the worktree, even if a later step failed.
    pub rescued: RescuedFiles,
    pub warnings: Vec<String>,
}

/// What exists at the path of the worktree that is to be removed.
enum Occupant {
    /// The branch's own worktree, with its status.
    Own(Box<Repo>, Status),
    /// No worktree, although git may still have one registered at the path.
    Missing,
    /// Something that is not a worktree of this repository.
    Foreign,
    /// A worktree that has since been assigned to another branch, or is idle.
    Reused,
}

impl Repo {
    /// Removes the worktree at `path` and its `branch`, unless they have uncommitted work or
    /// commits that are not in the history of `landed`. The module comment lists the steps.
    ///
    /// `stop_processes` must terminate what the worktree's setup left running. The call is safe to
    /// repeat. A large folder is deleted in the background after the call returns.
    pub fn remove_worktree_and_branch(
        &self,
        path: &Path,
        branch: &BranchName,
        landed: &[&CommitId],
        options: RemovalOptions,
        stop_processes: impl FnOnce() -> Result<()>,
    ) -> Result<RemovalOutcome> {
        let _lock = self.lock_worktree(path)?;
        self.discard_if_incomplete(path)?;
        // Step 1: stop processes, unless another task uses the worktree by now.
        let mut was_in_use = false;
        if !self.was_released_by(path, branch) {
            was_in_use = options.keep_warm && table::any_has_cwd_in(path);
            stop_processes()?;
        }
        // Step 2: check for work.
        let tip = self.branch_tip(branch)?;
        let occupant = self.occupant(path, branch)?;
        let mut outcome = RemovalOutcome {
            kept: self.find_reason_to_keep(&occupant, path, branch, landed)?,
            ..RemovalOutcome::default()
        };
        if outcome.kept.is_some() {
            return Ok(outcome);
        }
        // Step 3: rescue ignored files.
        if let Occupant::Own(checkout, status) = &occupant {
            outcome.rescued = checkout.rescue_ignored(status, options.cache, options.rescue_dir)?;
        }
        // Steps 4 and 5. A failure becomes a reason, so that the caller still learns what was
        // rescued.
        let mut remove = || {
            outcome.warnings = self.vacate(&occupant, path, options, was_in_use)?;
            let Some(tip) = tip.as_ref().filter(|_| !options.keep_branch) else {
                return Ok(None);
            };
            let is_gone = self.delete_branch(branch, tip)? || self.branch_tip(branch)?.is_none();
            Ok(
                (!is_gone)
                    .then(|| format!("branch {branch} has moved or is checked out elsewhere")),
            )
        };
        outcome.kept = remove().unwrap_or_else(|failure: Error| Some(failure.to_string()));
        Ok(outcome)
    }

    /// Deletes the worktree, or keeps it for reuse (step 4). Returns warnings. `was_in_use` says
    /// whether a process was running in it before step 1.
    fn vacate(
        &self,
        occupant: &Occupant,
        path: &Path,
        options: RemovalOptions,
        was_in_use: bool,
    ) -> Result<Vec<String>> {
        match occupant {
            // A worktree is not reused while a process still runs in it.
            Occupant::Own(checkout, _)
                if options.keep_warm
                    && checkout.was_created_by_agentflow()
                    && !(was_in_use && table::any_has_cwd_in(path)) =>
            {
                if was_in_use {
                    // A setup may have started a service that the next task needs too, so the
                    // setups have to run again.
                    checkout.invalidate_setups()?;
                }
                match self.make_idle(checkout, options.cache) {
                    Ok(warnings) => return Ok(warnings),
                    // The failure left the worktree marked as incomplete.
                    Err(_) => self.discard_if_incomplete(path)?,
                }
            }
            Occupant::Own(..) | Occupant::Missing => self.delete_worktree(path)?,
            Occupant::Foreign | Occupant::Reused => {}
        }
        Ok(Vec::new())
    }

    /// Returns the reason why [`Self::remove_worktree_and_branch`] would keep the worktree and the
    /// branch, or `None` if it would remove them. Removes neither.
    pub fn reason_to_keep(
        &self,
        path: &Path,
        branch: &BranchName,
        landed: &[&CommitId],
    ) -> Result<Option<String>> {
        self.find_reason_to_keep(&self.occupant(path, branch)?, path, branch, landed)
    }

    /// Returns whether the worktree at `path` no longer belongs to `branch`, because it is idle or
    /// has been assigned to another branch.
    pub fn was_released_by(&self, path: &Path, branch: &BranchName) -> bool {
        self.admin_dir_for(path)
            .is_some_and(|admin_dir| is_assigned_elsewhere(&admin_dir, branch))
    }

    fn occupant(&self, path: &Path, branch: &BranchName) -> Result<Occupant> {
        if self.was_released_by(path, branch) {
            return Ok(Occupant::Reused);
        }
        Ok(match self.probe_worktree(path)? {
            WorktreeState::Foreign => Occupant::Foreign,
            WorktreeState::Missing => Occupant::Missing,
            WorktreeState::Present(checkout) => {
                let status = checkout.status()?;
                Occupant::Own(Box::new(checkout), status)
            }
        })
    }

    /// Returns whether `commit` is in the history of any of the `landed` commits.
    fn has_landed(&self, commit: &CommitId, landed: &[&CommitId]) -> Result<bool> {
        for tip in landed {
            if self.is_ancestor(commit, tip)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Returns the first reason to keep the worktree and the branch, or `None` if removing them
    /// loses nothing. The reasons are checked in this order:
    ///
    /// 1. The path is not a worktree of this repository.
    /// 2. There is uncommitted work or an unfinished git operation.
    /// 3. The branch has commits that have not landed.
    /// 4. Another worktree is inside this one.
    /// 5. The worktree is locked with `git worktree lock`.
    /// 6. HEAD is at a commit that has not landed.
    /// 7. A submodule has commits that exist nowhere else.
    fn find_reason_to_keep(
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
            Occupant::Missing | Occupant::Reused => None,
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
        let admin_dir = match occupant {
            Occupant::Own(checkout, _) => Some(checkout.git_dir.clone()),
            Occupant::Missing => self.admin_dir_for(path),
            Occupant::Foreign | Occupant::Reused => return Ok(None),
        };
        // A worktree inside an ignored folder does not appear in the status.
        let top = disk::resolve(path);
        let mut others = self
            .admin_dirs()
            .filter_map(|admin_dir| super::worktree_path_of(&admin_dir));
        if let Some(inner) =
            others.find(|other| *other != top && other.starts_with(&top) && other.exists())
        {
            return Ok(Some(format!(
                "another worktree is inside it: {}",
                inner.display()
            )));
        }
        let Some(admin_dir) = admin_dir.filter(|_| !self.is_incomplete(path)) else {
            return Ok(None);
        };
        if admin_dir.join("locked").exists() {
            return Ok(Some("it is locked with `git worktree lock`".into()));
        }
        if let Some(head) = self.head_of(&admin_dir)?
            && !self.has_landed(&head, landed)?
        {
            return Ok(Some(format!("its HEAD is at {head}, which has not landed")));
        }
        Ok(first_with_unpushed_commits(&admin_dir.join("modules"))?
            .map(|name| unpushed_submodule_reason(&name)))
    }

    /// Removes the admin directory of a worktree whose folder someone has deleted.
    ///
    /// Commits that only the admin directory can reach are saved first: a detached HEAD under a
    /// ref, and submodule repositories in the rescued folder. Nothing is saved for a scratch
    /// worktree.
    pub(super) fn unregister_deleted_worktree(&self, path: &Path) -> Result<()> {
        let Some(admin_dir) = self.admin_dir_for(path) else {
            return Ok(());
        };
        if !admin_dir.join(METADATA_DIR).join(SCRATCH_FILE).exists() {
            if let Some(head) = self.head_of(&admin_dir)?
                && self
                    .git(&["for-each-ref", "--count=1", "--contains", &head])
                    .line()?
                    .is_empty()
            {
                self.set_ref(&format!("refs/agentflow/rescued/{head}"), &head)?;
            }
            let modules = admin_dir.join("modules");
            if first_with_unpushed_commits(&modules)?.is_some() {
                self.rescue_folder(
                    &modules,
                    &admin_dir.file_name().unwrap_or_default().to_string_lossy(),
                )?;
            }
        }
        let _lock = self.lock_registry()?;
        self.delete_folder(&admin_dir)
    }

    /// Deletes a worktree's folder and then its admin directory, without any safety check.
    ///
    /// The order matters after a crash. An admin directory without a folder is harmless, but a
    /// folder without an admin directory would look like someone else's files.
    pub(super) fn delete_worktree(&self, path: &Path) -> Result<()> {
        let admin_dir = self.admin_dir_for(path);
        self.delete_folder(path)?;
        let Some(admin_dir) = admin_dir else {
            return Ok(());
        };
        let _lock = self.lock_registry()?;
        self.delete_folder(&admin_dir)
    }

    /// Returns the HEAD commit that an admin directory records. The worktree's folder need not
    /// exist.
    fn head_of(&self, admin_dir: &Path) -> Result<Option<CommitId>> {
        if self.libgit2.is_none() {
            let name = format!(
                "worktrees/{}/HEAD",
                admin_dir.file_name().unwrap_or_default().to_string_lossy()
            );
            return Ok(self
                .git(&["rev-parse", "--quiet", "--verify", &name])
                .optional_line()?
                .map(Into::into));
        }
        let head = disk::read_line(&admin_dir.join("HEAD"));
        match head.strip_prefix("ref: ") {
            Some(branch) => self.ref_tip(branch),
            None => Ok(Some(head).filter(|id| !id.is_empty()).map(Into::into)),
        }
    }

    /// Describes the uncommitted work or the unfinished git operation in this checkout, if there is
    /// any.
    pub(super) fn visible_work(&self, status: &Status) -> Option<String> {
        if !status.work.is_empty() {
            return Some(format!(
                "it has uncommitted files: {}",
                short_list(status.work_paths())
            ));
        }
        let (_, operation) = UNFINISHED_OPERATIONS
            .iter()
            .find(|(file, _)| self.git_dir.join(file).exists())?;
        Some(format!("a {operation} is in progress there"))
    }

    /// Describes work that `git status` does not show, if there is any:
    ///
    /// - unpushed commits in a submodule that has its own `.git` folder;
    /// - files in the folder of a submodule that is not initialized;
    /// - edits to files that are marked `assume-unchanged` or `skip-worktree`.
    fn hidden_work(&self) -> Result<Option<String>> {
        let index = self
            .git(&["ls-files", "-z", "-v", "--stage"])
            .run()?
            .fields();
        let mut skipped = Vec::new();
        // Each line is `TAG MODE ID STAGE<tab>PATH`. The tag `H` means that git checks the file
        // normally, and the mode 160000 is a submodule.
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
            } else if file.join(".git").is_dir() && has_unpushed_commits(&file.join(".git"))? {
                return Ok(Some(unpushed_submodule_reason(path)));
            } else if !file.join(".git").exists() && disk::children(&file).next().is_some() {
                return Ok(Some(format!(
                    "the submodule {path} is not initialized, but its folder contains files"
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
                    "it has an edit hidden by assume-unchanged or skip-worktree: {path}"
                )));
            }
        }
        Ok(None)
    }
}

/// Returns the reason to keep a worktree whose submodule has unpushed commits.
fn unpushed_submodule_reason(submodule: &str) -> String {
    format!("the submodule {submodule} has commits that exist only in this worktree")
}
