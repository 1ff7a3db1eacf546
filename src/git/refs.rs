//! Reads and writes refs.

use git2::{ConfigLevel, ErrorCode, Oid, Repository};

use super::command::{self, object_id};
use super::stale_lock::Whose;
use super::{Repo, disk};
use crate::error::{Code, Error, Result};
use crate::model::{BranchName, CommitId};

/// How often a write may lose the race for git's lock.
const ATTEMPTS: usize = 5;

#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Head {
    /// `None` when detached.
    pub branch: Option<BranchName>,
    /// `None` before the first commit.
    pub commit: Option<CommitId>,
}

/// What a ref must hold for a write to go ahead.
#[derive(Clone, Copy)]
pub(super) enum Expect<'a> {
    Anything,
    Absent,
    At(&'a str),
}

pub(super) fn branch_ref(branch: &str) -> String {
    format!("refs/heads/{branch}")
}

impl Repo {
    pub fn head(&self) -> Result<Head> {
        let branch = self.symbolic_target("HEAD", "refs/heads/")?;
        Ok(Head {
            branch,
            commit: self.ref_tip("HEAD")?,
        })
    }

    /// For a checkout that must have one.
    pub fn head_commit(&self) -> Result<CommitId> {
        self.ref_tip("HEAD")?
            .ok_or_else(|| command::failure(format!("{} has no commit.", self.root.display())))
    }

    /// The branch `origin/HEAD` names, else a local `main` or `master`, else the one checked out.
    pub fn default_branch(&self) -> Result<BranchName> {
        if let Some(branch) = self.origin_default()?
            && (self.origin_tip(&branch)?.is_some() || self.branch_tip(&branch)?.is_some())
        {
            return Ok(branch);
        }
        for usual in ["main", "master"].map(BranchName::from) {
            if self.branch_tip(&usual)?.is_some() {
                return Ok(usual);
            }
        }
        Ok(self.head()?.branch.unwrap_or_else(|| "main".into()))
    }

    /// The branch that `origin/HEAD` names.
    pub fn origin_default(&self) -> Result<Option<BranchName>> {
        self.symbolic_target("refs/remotes/origin/HEAD", "refs/remotes/origin/")
    }

    pub fn branch_tip(&self, branch: &BranchName) -> Result<Option<CommitId>> {
        self.ref_tip(&branch_ref(branch))
    }

    pub fn origin_tip(&self, branch: &BranchName) -> Result<Option<CommitId>> {
        self.ref_tip(&format!("refs/remotes/origin/{branch}"))
    }

    /// The local branch, else origin's.
    pub fn known_tip(&self, branch: &BranchName) -> Result<Option<CommitId>> {
        self.branch_tip(branch)?
            .map_or_else(|| self.origin_tip(branch), |tip| Ok(Some(tip)))
    }

    pub fn ref_tip(&self, full_name: &str) -> Result<Option<CommitId>> {
        if full_name.contains('\0') || !git2::Reference::is_valid_name(full_name) {
            return Ok(None);
        }
        match self.lib.as_ref().map(|lib| lib.refname_to_id(full_name)) {
            Some(Ok(id)) => Ok(Some(id.to_string().into())),
            Some(Err(error)) if error.code() == ErrorCode::NotFound => Ok(None),
            _ if full_name == "HEAD" => self
                .git(&["rev-parse", "--quiet", "--verify", "HEAD"])
                .answer()
                .map(|id| id.map(Into::into)),
            _ => Ok(self
                .list_with_git(full_name)?
                .into_iter()
                .find(|(name, _)| name == full_name)
                .map(|(_, id)| id)),
        }
    }

    /// Full names and ids of the refs below `folder`, which ends in a slash.
    pub fn list_refs(&self, folder: &str) -> Result<Vec<(String, CommitId)>> {
        let from_lib = self.lib.as_ref().and_then(|lib| {
            let describe = |found: git2::Reference| {
                Some((
                    found.name().ok()?.to_owned(),
                    found.target()?.to_string().into(),
                ))
            };
            lib.references_glob(&format!("{folder}*"))
                .ok()?
                .map(|found| describe(found.ok()?))
                .collect()
        });
        from_lib.map_or_else(|| self.list_with_git(folder), Ok)
    }

    /// The ref `prefix` and those below it.
    fn list_with_git(&self, prefix: &str) -> Result<Vec<(String, CommitId)>> {
        let lines = self
            .git(&[
                "for-each-ref",
                "--format=%(refname) %(objectname)",
                "--",
                prefix,
            ])
            .line()?;
        Ok(lines
            .lines()
            .filter_map(|line| line.split_once(' '))
            .map(|(name, id)| (name.into(), id.into()))
            .collect())
    }

    /// An existing branch that rules `branch` out: `feat` for `feat/d`, and the reverse.
    pub fn branch_in_the_way(&self, branch: &BranchName) -> Result<Option<String>> {
        for (slash, _) in branch.match_indices('/') {
            if self.branch_tip(&branch[..slash].into())?.is_some() {
                return Ok(Some(branch[..slash].to_owned()));
            }
        }
        let below = self.list_refs(&format!("{}/", branch_ref(branch)))?;
        Ok(below
            .first()
            .and_then(|(name, _)| name.strip_prefix("refs/heads/"))
            .map(str::to_owned))
    }

    /// Leaves an existing branch as it is.
    pub fn create_branch(&self, branch: &BranchName, commit: &CommitId) -> Result<()> {
        super::check_branch_name(branch)?;
        if self.branch_tip(branch)?.is_none()
            && let Some(twin) = self.twin_of(branch)?
        {
            let message = format!(
                "On this disk, which ignores letter case, {branch} would be the branch {twin}."
            );
            return Err(Error::new(
                Code::Git,
                message,
                "Choose another name, with dag_update {branch}.",
            )
            .for_person("Rename the other one with `git branch -m`, then try again."));
        }
        self.write_ref(&branch_ref(branch), Expect::Absent, Some(commit))
            .map(drop)
    }

    /// A packed branch that a new file for `branch` would hide, on a disk that ignores letter case.
    fn twin_of(&self, branch: &str) -> Result<Option<String>> {
        if !self.config()?.is_on("core.ignorecase") {
            return Ok(None);
        }
        let names = self
            .list_refs("refs/heads/")?
            .into_iter()
            .map(|(name, _)| name.replacen("refs/heads/", "", 1));
        Ok(names
            .into_iter()
            .find(|name| name.to_lowercase() == branch.to_lowercase()))
    }

    /// On a disk that ignores letter case, `Feat/d` is `feat/d`.
    pub fn is_same_branch(&self, a: &str, b: &str) -> bool {
        if a == b || a.to_lowercase() != b.to_lowercase() {
            return a == b;
        }
        let file = |branch| dunce::canonicalize(self.common_dir.join(branch_ref(branch))).ok();
        file(a).is_some_and(|a| Some(a) == file(b))
            || self
                .config()
                .is_ok_and(|config| config.is_on("core.ignorecase"))
    }

    pub fn set_ref(&self, full_name: &str, commit: &CommitId) -> Result<()> {
        self.write_ref(full_name, Expect::Anything, Some(commit))
            .map(drop)
    }

    /// As `set_ref`, but a ref that already holds `commit` stays, so the slower of two writers cannot set it back.
    pub fn advance_ref(&self, full_name: &str, commit: &CommitId) -> Result<()> {
        loop {
            let current = self.ref_tip(full_name)?;
            let holds_it = current
                .as_ref()
                .map_or(Ok(false), |current| self.is_ancestor(commit, current))?;
            if holds_it
                || self.write_ref(
                    full_name,
                    current.as_deref().map_or(Expect::Absent, Expect::At),
                    Some(commit),
                )?
            {
                return Ok(());
            }
        }
    }

    pub fn delete_ref(&self, full_name: &str) -> Result<()> {
        self.write_ref(full_name, Expect::Anything, None).map(drop)
    }

    /// `false` if the branch has moved or a checkout is on it.
    pub fn delete_branch(&self, branch: &BranchName, expected_tip: &CommitId) -> Result<bool> {
        Ok(self.users_of(branch)?.is_empty()
            && self.write_ref(&branch_ref(branch), Expect::At(expected_tip), None)?)
    }

    /// Sets or deletes a ref of ours, durably. `false` if it did not hold what was expected.
    pub(super) fn write_ref(&self, name: &str, expect: Expect, new: Option<&str>) -> Result<bool> {
        command::require_installed()?;
        new.map(object_id).transpose()?;
        let mut locks = vec![self.ref_lock(name)];
        if new.is_none() {
            locks.push(self.common_dir.join("packed-refs.lock"));
        }
        let mut attempt = 0;
        loop {
            let current = self.ref_tip(name)?;
            match expect {
                Expect::Absent if current.is_some() => return Ok(false),
                Expect::At(id) if current.as_deref() != Some(id) => return Ok(false),
                _ if current.as_deref() == new => return Ok(true),
                _ => {}
            }
            self.await_locks(&locks, Whose::Ours)?;
            attempt += 1;
            // Git gets the later attempts: it waits for a lock, and explains a failure better.
            if attempt == 1 && self.write_with_lib(name, current.as_deref(), new).is_some() {
                // What libgit2 flushes on macOS may still be in the drive's cache.
                return if cfg!(target_vendor = "apple") {
                    self.sync_ref(name).map(|()| true)
                } else {
                    Ok(true)
                };
            }
            let old = current.as_deref().unwrap_or_default();
            let update = match new {
                Some(new) => self.git(&["update-ref", "-m", "agentflow", name, new, old]),
                None => self.git(&["update-ref", "-d", name, old]),
            };
            match self.with_hooks(update)?.run() {
                Ok(_) => return self.sync_ref(name).map(|()| true),
                Err(error) if attempt == ATTEMPTS || error.code == Code::Stopped => {
                    return Err(error);
                }
                Err(_) => {}
            }
        }
    }

    /// Git flushes a ref's content, but not the rename that puts it in place.
    pub(super) fn sync_ref(&self, name: &str) -> Result<()> {
        disk::sync(self.ref_lock(name).parent().as_slice())
    }

    fn write_with_lib(&self, name: &str, old: Option<&str>, new: Option<&str>) -> Option<()> {
        let lib = self.durable_lib()?;
        let old = old.map(Oid::from_str).transpose().ok()?;
        match (old, new.map(Oid::from_str).transpose().ok()?) {
            // The zero id makes libgit2 check, under its lock, that the ref is still absent.
            (old, Some(new)) => lib
                .reference_matching(name, new, true, old.unwrap_or(Oid::ZERO_SHA1), "agentflow")
                .ok()
                .map(drop),
            (old, None) => lib
                .find_reference(name)
                .ok()
                .filter(|found| found.target() == old)?
                .delete()
                .ok(),
        }
    }

    /// A handle that flushes what it writes, unless git has a hook to tell about ref updates.
    fn durable_lib(&self) -> Option<Repository> {
        if self.lib.is_none() || self.has_hook(&["reference-transaction"]).ok()? {
            return None;
        }
        // libgit2 takes this setting only from a file, and only before it first reads a ref.
        let settings = self.state_dir().join("libgit2.config");
        if disk::read_line(&settings).is_empty() {
            disk::write(&settings, "[core]\n\tfsyncObjectFiles = true\n").ok()?;
        }
        let lib = super::repo::open_lib(&self.root)?;
        lib.config()
            .ok()?
            .add_file(&settings, ConfigLevel::App, true)
            .ok()?;
        Some(lib)
    }

    fn symbolic_target(&self, name: &str, prefix: &str) -> Result<Option<BranchName>> {
        let target = match self.lib.as_ref().map(|lib| lib.find_reference(name)) {
            Some(Ok(found)) => found
                .symbolic_target_bytes()
                .map(|target| String::from_utf8_lossy(target).into_owned()),
            Some(Err(error)) if error.code() == ErrorCode::NotFound => None,
            _ => self.git(&["symbolic-ref", "--quiet", name]).answer()?,
        };
        Ok(target.and_then(|target| target.strip_prefix(prefix).map(Into::into)))
    }
}
