//! Reads and writes refs: HEAD, branches, and agentflow's own refs.
//!
//! Every write is a compare-and-swap and is flushed to disk (see [`Repo::write_ref`]).

use git2::{ConfigLevel, ErrorCode, Oid, Repository};

use super::command::{self, object_id};
use super::recovery::LockScope;
use super::{Repo, disk};
use crate::error::{Code, Error, Fault, Result};
use crate::model::{BranchName, CommitId};

/// How often a write is attempted. An attempt can fail because another git took the ref's lock
/// first.
const MAX_WRITE_ATTEMPTS: usize = 5;

/// The state of a checkout's HEAD.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Head {
    /// The current branch, or `None` if HEAD is detached.
    pub branch: Option<BranchName>,
    /// The current commit, or `None` before the first commit.
    pub commit: Option<CommitId>,
}

/// The value that a ref must have for a write to proceed.
#[derive(Clone, Copy)]
pub(super) enum Expected<'a> {
    Anything,
    Absent,
    /// The ref must point to this object id.
    At(&'a str),
}

/// Returns the full ref name of a local branch.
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

    /// Returns the commit that HEAD points to. Fails if there is no commit yet.
    pub fn head_commit(&self) -> Result<CommitId> {
        self.ref_tip("HEAD")?.ok_or_else(|| {
            super::failure::git_error(format!("{} has no commit.", self.root.display()))
        })
    }

    /// Returns the repository's main branch: the one that `origin/HEAD` names, otherwise a local
    /// `main` or `master`, otherwise the current branch.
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

    /// Returns the branch that `origin/HEAD` names.
    pub fn origin_default(&self) -> Result<Option<BranchName>> {
        self.symbolic_target("refs/remotes/origin/HEAD", "refs/remotes/origin/")
    }

    pub fn branch_tip(&self, branch: &BranchName) -> Result<Option<CommitId>> {
        self.ref_tip(&branch_ref(branch))
    }

    /// Returns the tip of `origin/BRANCH` as it was last fetched.
    pub fn origin_tip(&self, branch: &BranchName) -> Result<Option<CommitId>> {
        self.ref_tip(&format!("refs/remotes/origin/{branch}"))
    }

    /// Returns the tip of the local branch, or of `origin/BRANCH` if there is no local one.
    pub fn local_or_origin_tip(&self, branch: &BranchName) -> Result<Option<CommitId>> {
        self.branch_tip(branch)?
            .map_or_else(|| self.origin_tip(branch), |tip| Ok(Some(tip)))
    }

    /// Returns the id that a ref points to, or `None` if the ref does not exist or its name is
    /// invalid.
    pub fn ref_tip(&self, full_name: &str) -> Result<Option<CommitId>> {
        if full_name.contains('\0') || !git2::Reference::is_valid_name(full_name) {
            return Ok(None);
        }
        match self
            .libgit2
            .as_ref()
            .map(|libgit2| libgit2.refname_to_id(full_name))
        {
            Some(Ok(id)) => Ok(Some(id.to_string().into())),
            Some(Err(error)) if error.code() == ErrorCode::NotFound => Ok(None),
            _ if full_name == "HEAD" => self
                .git(&["rev-parse", "--quiet", "--verify", "HEAD"])
                .optional_line()
                .map(|id| id.map(Into::into)),
            _ => Ok(self
                .list_with_git(full_name)?
                .into_iter()
                .find(|(name, _)| name == full_name)
                .map(|(_, id)| id)),
        }
    }

    /// Returns the full name and id of each ref under `prefix`, which must end in a slash.
    pub fn list_refs(&self, prefix: &str) -> Result<Vec<(String, CommitId)>> {
        let from_libgit2 = self.libgit2.as_ref().and_then(|libgit2| {
            let describe = |found: git2::Reference| {
                Some((
                    found.name().ok()?.to_owned(),
                    found.target()?.to_string().into(),
                ))
            };
            libgit2
                .references_glob(&format!("{prefix}*"))
                .ok()?
                .map(|found| describe(found.ok()?))
                .collect()
        });
        from_libgit2.map_or_else(|| self.list_with_git(prefix), Ok)
    }

    /// Lists the ref `prefix` and the refs under it, using the `git` program.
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

    /// Returns an existing branch that prevents `branch` from being created. For example, `feat`
    /// and `feat/d` cannot both exist.
    pub fn conflicting_branch(&self, branch: &BranchName) -> Result<Option<String>> {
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

    /// Creates `branch` at `commit`. If the branch already exists, it is left unchanged.
    pub fn create_branch(&self, branch: &BranchName, commit: &CommitId) -> Result<()> {
        super::check_branch_name(branch)?;
        if self.branch_tip(branch)?.is_none()
            && let Some(existing) = self.branch_differing_in_case(branch)?
        {
            let message = format!(
                "The branch {branch} cannot be created: this file system ignores letter case, and \
                 the branch {existing} already exists."
            );
            return Err(Error::new(
                Code::Git,
                message,
                "Choose another branch name with dag_update {branch}.",
            )
            .with_person_hint("Rename the existing branch with `git branch -m`, then try again.")
            .with_fault(Fault::NeedsPerson));
        }
        self.write_ref(&branch_ref(branch), Expected::Absent, Some(commit))
            .map(drop)
    }

    /// On a case-insensitive file system, returns an existing branch whose name differs from
    /// `branch` only in case. If that branch is packed, a new ref file for `branch` would hide it.
    fn branch_differing_in_case(&self, branch: &str) -> Result<Option<String>> {
        if !self.config()?.is_enabled("core.ignorecase") {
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

    /// Returns whether two names refer to the same branch. On a case-insensitive file system,
    /// `Feat/d` and `feat/d` do.
    pub fn is_same_branch(&self, a: &str, b: &str) -> bool {
        if a == b || a.to_lowercase() != b.to_lowercase() {
            return a == b;
        }
        let file = |branch| dunce::canonicalize(self.common_dir.join(branch_ref(branch))).ok();
        file(a).is_some_and(|a| Some(a) == file(b))
            || self
                .config()
                .is_ok_and(|config| config.is_enabled("core.ignorecase"))
    }

    /// Points a ref at `commit`, whatever its current value.
    pub fn set_ref(&self, full_name: &str, commit: &CommitId) -> Result<()> {
        self.write_ref(full_name, Expected::Anything, Some(commit))
            .map(drop)
    }

    /// Like [`Self::set_ref`], but leaves the ref unchanged if its history already contains
    /// `commit`. The slower of two concurrent writers therefore cannot move the ref backward.
    pub fn advance_ref(&self, full_name: &str, commit: &CommitId) -> Result<()> {
        loop {
            let current = self.ref_tip(full_name)?;
            let contains_commit = current
                .as_ref()
                .map_or(Ok(false), |current| self.is_ancestor(commit, current))?;
            if contains_commit
                || self.write_ref(
                    full_name,
                    current.as_deref().map_or(Expected::Absent, Expected::At),
                    Some(commit),
                )?
            {
                return Ok(());
            }
        }
    }

    pub fn delete_ref(&self, full_name: &str) -> Result<()> {
        self.write_ref(full_name, Expected::Anything, None)
            .map(drop)
    }

    /// Deletes `branch`. Returns `false` instead if it is not at `expected_tip` or a checkout uses
    /// it.
    pub fn delete_branch(&self, branch: &BranchName, expected_tip: &CommitId) -> Result<bool> {
        Ok(self.checkouts_using(branch)?.is_empty()
            && self.write_ref(&branch_ref(branch), Expected::At(expected_tip), None)?)
    }

    /// Sets the ref `name` to `new`, or deletes it if `new` is `None`, and flushes the change to
    /// disk. Returns `false` if the ref does not have the expected value.
    ///
    /// A stale lock file on the ref is removed, so use this only for refs that agentflow manages.
    pub(super) fn write_ref(
        &self,
        name: &str,
        expect: Expected,
        new: Option<&str>,
    ) -> Result<bool> {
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
                Expected::Absent if current.is_some() => return Ok(false),
                Expected::At(id) if current.as_deref() != Some(id) => return Ok(false),
                _ if current.as_deref() == new => return Ok(true),
                _ => {}
            }
            self.wait_for_locks(&locks, LockScope::Agentflow)?;
            attempt += 1;
            // Only the first attempt uses libgit2. The `git` program waits for a lock, and explains
            // a failure better.
            if attempt == 1
                && self
                    .write_with_libgit2(name, current.as_deref(), new)
                    .is_some()
            {
                // On macOS, data that libgit2 has flushed may still be in the drive's cache.
                return if cfg!(target_vendor = "apple") {
                    self.flush_ref(name).map(|()| true)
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
                Ok(_) => return self.flush_ref(name).map(|()| true),
                Err(error) if attempt == MAX_WRITE_ATTEMPTS || error.code == Code::Stopped => {
                    return Err(error);
                }
                Err(_) => {}
            }
        }
    }

    /// Flushes the folder that contains a ref. Git flushes the ref's content, but not the rename
    /// that puts the file in place.
    pub(super) fn flush_ref(&self, name: &str) -> Result<()> {
        disk::flush(self.ref_lock(name).parent().as_slice())
    }

    /// Changes a ref from `old` to `new` with libgit2. Returns `None` if that fails or is not
    /// possible.
    fn write_with_libgit2(&self, name: &str, old: Option<&str>, new: Option<&str>) -> Option<()> {
        let libgit2 = self.durable_libgit2()?;
        let old = old.map(Oid::from_str).transpose().ok()?;
        match (old, new.map(Oid::from_str).transpose().ok()?) {
            // The zero id makes libgit2 check, under its lock, that the ref is still absent.
            (old, Some(new)) => libgit2
                .reference_matching(name, new, true, old.unwrap_or(Oid::ZERO_SHA1), "agentflow")
                .ok()
                .map(drop),
            (old, None) => libgit2
                .find_reference(name)
                .ok()
                .filter(|found| found.target() == old)?
                .delete()
                .ok(),
        }
    }

    /// Opens a libgit2 handle that flushes what it writes.
    ///
    /// Returns `None` if the repository has a `reference-transaction` hook, which libgit2 would not
    /// run.
    fn durable_libgit2(&self) -> Option<Repository> {
        if self.libgit2.is_none() || self.has_hook(&["reference-transaction"]).ok()? {
            return None;
        }
        // libgit2 reads this setting only from a file, and only before it first reads a ref.
        let settings = self.state_dir().join("libgit2.config");
        if disk::read_line(&settings).is_empty() {
            disk::write(&settings, "[core]\n\tfsyncObjectFiles = true\n").ok()?;
        }
        let libgit2 = super::repo::open_libgit2(&self.root)?;
        libgit2
            .config()
            .ok()?
            .add_file(&settings, ConfigLevel::App, true)
            .ok()?;
        Some(libgit2)
    }

    /// Returns the target of the symbolic ref `name` without `prefix`. Returns `None` if the ref is
    /// not symbolic or its target has another prefix.
    fn symbolic_target(&self, name: &str, prefix: &str) -> Result<Option<BranchName>> {
        let target = match self
            .libgit2
            .as_ref()
            .map(|libgit2| libgit2.find_reference(name))
        {
            Some(Ok(found)) => found
                .symbolic_target_bytes()
                .map(|target| String::from_utf8_lossy(target).into_owned()),
            Some(Err(error)) if error.code() == ErrorCode::NotFound => None,
            _ => self
                .git(&["symbolic-ref", "--quiet", name])
                .optional_line()?,
        };
        Ok(target.and_then(|target| target.strip_prefix(prefix).map(Into::into)))
    }
}
