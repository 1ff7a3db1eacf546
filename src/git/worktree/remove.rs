//! The one judge of whether a worktree may go, and its removal.

use std::fs;
use std::path::Path;

use super::submodule::{first_with_own_commits, has_own_commits};
use super::{NOTES, Probe, add};
use crate::error::Result;
use crate::git::{Repo, disk, safe_name};
use crate::model::text::some_of;

const UNFINISHED: [(&str, &str); 6] = [
    ("MERGE_HEAD", "merge"),
    ("rebase-merge", "rebase"),
    ("rebase-apply", "rebase"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
    ("BISECT_START", "bisection"),
];

impl Repo {
    /// Removes a worktree and its branch, unless they hold anything that the commit `landed_on` does not: then both
    /// stay, and the reason is returned. It can be repeated, and returns before a big folder has been deleted.
    pub fn remove_worktree(&self, path: impl AsRef<Path>, branch: &str, landed_on: &str) -> Result<Option<String>> {
        let path = path.as_ref();
        let _turn = self.lock_worktree(path)?;
        self.discard_pending(path)?;
        let tip = self.branch_tip(branch)?;
        if let Some(reason) = self.reason_to_keep(path, branch, landed_on)? {
            return Ok(Some(reason));
        }
        self.take_out(path)?;
        match tip {
            Some(tip) if !self.delete_branch(branch, &tip)? && self.branch_tip(branch)?.is_some() => {
                Ok(Some(format!("branch {branch} has moved or is checked out elsewhere")))
            }
            _ => Ok(None),
        }
    }

    /// Anything else at `path` is left alone.
    pub fn remove_scratch_worktree(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        if !disk::is_taken(path) && self.entry_for(path).is_none() {
            return Ok(());
        }
        let _turn = self.lock_worktree(path)?;
        self.discard_pending(path)?;
        if self.is_scratch(path) { self.take_out(path) } else { Ok(()) }
    }

    /// Why `remove_worktree` would keep them. Changes nothing.
    pub fn reason_to_keep(&self, path: &Path, branch: &str, landed_on: &str) -> Result<Option<String>> {
        let checkout = match self.probe_worktree(path)? {
            Probe::Foreign => return Ok(Some(format!("{} is not a worktree of this repository", path.display()))),
            Probe::Missing => None,
            Probe::Present(checkout) => Some(checkout),
        };
        if let Some(reason) = checkout.as_ref().map(Self::uncommitted_work).transpose()?.flatten() {
            return Ok(Some(reason));
        }
        // One in an ignored folder does not show in the status.
        let top = disk::resolve(path);
        let mut others = self.entries().filter_map(|entry| super::folder_of(&entry));
        if let Some(inner) = others.find(|other| *other != top && other.starts_with(&top) && other.exists()) {
            return Ok(Some(format!("another worktree lies inside it: {}", inner.display())));
        }
        if let Some(tip) = self.branch_tip(branch)?
            && !self.is_ancestor(&tip, landed_on)?
        {
            return Ok(Some(format!("branch {branch} has commits that have not landed")));
        }
        let entry = checkout.map(|checkout| checkout.git_dir).or_else(|| self.entry_for(path));
        let Some(entry) = entry.filter(|_| !self.is_pending(path)) else { return Ok(None) };
        if entry.join("locked").exists() {
            return Ok(Some("it is locked with `git worktree lock`".into()));
        }
        if let Some(head) = self.head_of(&entry)?
            && !self.is_ancestor(&head, landed_on)?
        {
            return Ok(Some(format!("its HEAD is at {head}, which has not landed")));
        }
        Ok(first_with_own_commits(&entry.join("modules"))?.map(|name| only_here(&name)))
    }

    /// Drops the entry of a worktree whose folder someone deleted, first saving any commits that only it held.
    pub(super) fn forget_deleted(&self, path: &Path) -> Result<()> {
        let Some(entry) = self.entry_for(path) else { return Ok(()) };
        if !entry.join(NOTES).join(add::SCRATCH).exists() {
            if let Some(head) = self.head_of(&entry)?
                && self.git(&["for-each-ref", "--count=1", "--contains", &head]).line()?.is_empty()
            {
                self.set_ref(&format!("refs/agentflow/rescued/{head}"), &head)?;
            }
            let modules = entry.join("modules");
            if first_with_own_commits(&modules)?.is_some() {
                self.rescue(&modules, &entry.file_name().unwrap_or_default().to_string_lossy())?;
            }
        }
        let _turn = self.lock_registry()?;
        self.throw_away(&entry)
    }

    /// Moves a folder that is in the way, and may hold something, to where the user can find it.
    pub(super) fn rescue(&self, folder: &Path, name: &str) -> Result<()> {
        let now = format!("{:?}", std::time::SystemTime::now());
        let shelter = self.state_dir().join("rescued").join(safe_name(name, &[&now]));
        disk::make_parent(&shelter)?;
        fs::rename(folder, &shelter).map_err(disk::cannot("move", folder))
    }

    /// The folder goes first: an entry without one is harmless, while a folder without one looks foreign.
    fn take_out(&self, path: &Path) -> Result<()> {
        let entry = self.entry_for(path);
        self.throw_away(path)?;
        let Some(entry) = entry else { return Ok(()) };
        let _turn = self.lock_registry()?;
        self.throw_away(&entry)
    }

    fn head_of(&self, entry: &Path) -> Result<Option<String>> {
        if self.lib.is_none() {
            let name = format!("worktrees/{}/HEAD", entry.file_name().unwrap_or_default().to_string_lossy());
            return self.git(&["rev-parse", "--quiet", "--verify", &name]).answer();
        }
        let head = disk::read_line(&entry.join("HEAD"));
        match head.strip_prefix("ref: ") {
            Some(branch) => self.ref_tip(branch),
            None => Ok(Some(head).filter(|id| !id.is_empty())),
        }
    }

    fn uncommitted_work(&self) -> Result<Option<String>> {
        let dirty = self.dirty_files()?;
        if !dirty.is_empty() {
            return Ok(Some(format!("it has uncommitted files: {}", some_of(&dirty))));
        }
        if let Some((_, what)) = UNFINISHED.iter().find(|(file, _)| self.git_dir.join(file).exists()) {
            return Ok(Some(format!("a {what} is in progress there")));
        }
        self.hidden_work()
    }

    /// What `git status` does not show: edits to files it was told to skip, and what lies in a submodule's folder.
    fn hidden_work(&self) -> Result<Option<String>> {
        let index = self.git(&["ls-files", "-z", "-v", "--stage"]).run()?.fields();
        let mut skipped = Vec::new();
        for line in index.iter().filter(|line| !line.starts_with("H 1") || line.starts_with("H 160000")) {
            let Some((details, path)) = line.split_once('\t') else { continue };
            let [_, mode, id, ..] = details.split(' ').collect::<Vec<_>>()[..] else { continue };
            let file = self.root.join(path);
            if mode != "160000" {
                skipped.extend((file.is_file() && !file.is_symlink()).then_some((id, path)));
            } else if file.join(".git").is_dir() && has_own_commits(&file.join(".git"))? {
                return Ok(Some(only_here(path)));
            } else if !file.join(".git").exists() && disk::children(&file).next().is_some() {
                return Ok(Some(format!("the folder of the unfilled submodule {path} holds files")));
            }
        }
        for batch in skipped.chunks(200) {
            let hashes = self.git(&["hash-object", "--"]).args(batch.iter().map(|(_, path)| path)).line()?;
            if let Some(((_, path), _)) = batch.iter().zip(hashes.lines()).find(|((id, _), hash)| id != hash) {
                return Ok(Some(format!("it has an edit that git was told to overlook: {path}")));
            }
        }
        Ok(None)
    }
}

fn only_here(submodule: &str) -> String {
    format!("the submodule {submodule} has commits that exist only there")
}
