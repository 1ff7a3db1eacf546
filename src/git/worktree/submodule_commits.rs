//! Keeps the commits that a worker makes inside a submodule.
//!
//! A commit of the repository records only a *pointer* to a commit of each submodule. Every
//! worktree has its own clone of a submodule, so a commit that is made there exists nowhere else.
//! It must be copied to the user's clone before a branch can point to it.

use std::collections::BTreeSet;

use super::submodule::{INITIAL_COMMIT_REFS, submodules_with_folder};
use crate::error::Result;
use crate::git::command::object_id;
use crate::git::{Repo, Uncommitted};
use crate::model::CommitId;

/// The prefix of the refs that keep copied commits reachable in the user's clone of a submodule.
const CARRIED_REFS: &str = "refs/agentflow/carried";
/// The file mode with which git records a pointer.
const POINTER_MODE: &str = "160000";

/// The commit that the submodule at `path` is recorded to be at.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct SubmodulePointer {
    pub path: String,
    pub commit: CommitId,
}

impl Repo {
    /// Returns the uncommitted files inside submodules. A commit of this checkout cannot include
    /// them.
    pub fn edits_in_submodules(&self, uncommitted: &Uncommitted) -> Result<Vec<String>> {
        let changed = uncommitted.files();
        let mut edits = Vec::new();
        for (_, path) in submodules_with_folder(&self.root)? {
            if changed.contains(&path)
                && let Ok(submodule) = self.open_submodule(&path)
            {
                let files = submodule.dirty_files()?;
                edits.extend(files.iter().map(|file| format!("{path}/{file}")));
            }
        }
        Ok(edits)
    }

    /// Calls `action`, and then undoes its changes inside the submodules that had none before,
    /// including nested ones.
    pub fn preserving_submodules<T>(&self, action: impl FnOnce() -> T) -> Result<T> {
        let mut clean = Vec::new();
        let mut parents = vec![self.root.clone()];
        while let Some(parent) = parents.pop() {
            for (_, path) in submodules_with_folder(&parent)? {
                let folder = parent.join(path);
                // In a submodule that is not checked out, git would act on its parent.
                if folder.join(".git").exists()
                    && let Ok(submodule) = self.open_submodule(&folder)
                {
                    parents.push(folder);
                    clean.extend(submodule.dirty_files()?.is_empty().then_some(submodule));
                }
            }
        }
        let result = action();
        for submodule in clean {
            submodule.git(&["reset", "--quiet", "--hard"]).run()?;
            submodule.git(&["clean", "--quiet", "-fd"]).run()?;
        }
        Ok(result)
    }

    /// Copies the submodule commits that `since..tip` points to from this worktree to the checkout
    /// `user`, including those of nested submodules. No branch or file of `user` changes.
    ///
    /// Returns the paths of the submodules whose commits would be lost, because `user` has no clone
    /// of them and no remote has the commits.
    pub fn carry_submodule_commits(
        &self,
        user: &Repo,
        since: &CommitId,
        tip: &CommitId,
    ) -> Result<Vec<String>> {
        if !self.root.join(".gitmodules").is_file() {
            return Ok(Vec::new());
        }
        let mut stranded = Vec::new();
        for SubmodulePointer { path, commit } in self.pointers_in(since, tip)? {
            let Ok(ours) = self.open_submodule(&path) else {
                continue;
            };
            if !ours.has_commit(&commit) {
                continue;
            }
            let Ok(theirs) = user.open_submodule(&path) else {
                stranded.extend((!ours.is_on_a_remote(&commit)?).then_some(path));
                continue;
            };
            if !theirs.has_commit(&commit) {
                let fetch = theirs.git(&["fetch", "--quiet", "--no-tags", "--no-write-fetch-head"]);
                fetch
                    .with_config("protocol.version=2")
                    .args(["--no-recurse-submodules", "--"])
                    .arg(&ours.root)
                    .arg(format!("{commit}:{CARRIED_REFS}/{commit}"))
                    .run()?;
            }
            let old_commit = self.recorded_commit(object_id(since)?, &path)?;
            if let Some(old_commit) = old_commit.map(CommitId::from)
                && ours.has_commit(&old_commit)
            {
                let nested = ours.carry_submodule_commits(&theirs, &old_commit, &commit)?;
                stranded.extend(nested.iter().map(|inner| format!("{path}/{inner}")));
            }
            // The commit is no longer a reason to keep this worktree.
            ours.set_ref(&format!("{INITIAL_COMMIT_REFS}/{commit}"), &commit)?;
        }
        stranded.dedup();
        Ok(stranded)
    }

    /// Returns the pointers that changed between `from` and `to`, and whose commits no remote of
    /// this checkout's submodules is known to have.
    pub fn unpushed_pointers(
        &self,
        from: &CommitId,
        to: &CommitId,
    ) -> Result<Vec<SubmodulePointer>> {
        let diff = self.git(&["diff-tree", "-r", "-z", "--ignore-submodules=none"]);
        let changes = diff.args([object_id(from)?, object_id(to)?]).run()?;
        let mut unpushed = Vec::new();
        for pointer in parse_pointers(&changes.fields()) {
            if let Ok(submodule) = self.open_submodule(&pointer.path)
                && !(submodule.has_commit(&pointer.commit)
                    && submodule.is_on_a_remote(&pointer.commit)?)
            {
                unpushed.push(pointer);
            }
        }
        Ok(unpushed)
    }

    /// Returns every pointer that a commit in `since..tip` sets.
    fn pointers_in(&self, since: &CommitId, tip: &CommitId) -> Result<BTreeSet<SubmodulePointer>> {
        let range = format!("{}..{}", object_id(since)?, object_id(tip)?);
        let commits = self.git(&["rev-list", &range, "--"]).run()?.stdout;
        let diff = self.git(&["diff-tree", "--stdin", "-m", "-r", "-z", "--no-commit-id"]);
        let changes = diff.arg("--ignore-submodules=none").stdin(commits).run()?;
        Ok(parse_pointers(&changes.fields()))
    }

    fn is_on_a_remote(&self, commit: &CommitId) -> Result<bool> {
        let missing = self.git(&["rev-list", "-1", object_id(commit)?, "--not", "--remotes"]);
        Ok(missing.line()?.is_empty())
    }
}

/// Extracts the new pointers from the fields that `git diff-tree -z` prints. Each change is
/// `:OLD_MODE NEW_MODE OLD_ID NEW_ID STATUS`, followed by its path.
fn parse_pointers(fields: &[String]) -> BTreeSet<SubmodulePointer> {
    let pointer = |change: &[String]| match change[0].split(' ').collect::<Vec<_>>()[..] {
        [_, POINTER_MODE, _, commit, _] => Some(SubmodulePointer {
            path: change.get(1)?.clone(),
            commit: commit.into(),
        }),
        _ => None,
    };
    fields.chunks(2).filter_map(pointer).collect()
}
