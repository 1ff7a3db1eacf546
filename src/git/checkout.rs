//! Work inside one checkout: its status, commits and merges. libgit2 would skip hooks and filters here.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};

use super::command::object_id;
use super::history::commit_message;
use super::orphan::{ENDABLE, end_orphans};
use super::stale_lock::Whose;
use super::{Repo, disk};
use crate::error::{Code, Error, Result};
use crate::model::text::some_of;

const MARKER_WIDTH: usize = 7;
const MERGE_BEGUN: &str = "merge-begun";

/// One line of `git status`.
struct Change {
    code: String,
    path: String,
}

impl Change {
    fn is_unmerged(&self) -> bool {
        self.code.contains('U') || matches!(&*self.code, "AA" | "DD")
    }
}

impl Repo {
    /// Untracked files count whatever git is configured to show; ignored and copied ones do not.
    pub fn dirty_files(&self) -> Result<Vec<String>> {
        let copied = self.copied_files();
        let mut changes = self.status()?;
        changes.retain(|change| change.code != "??" || !copied.contains(&change.path));
        Ok(changes.into_iter().map(|change| change.path).collect())
    }

    /// Whether a tracked file differs from HEAD.
    pub fn has_edits(&self) -> Result<bool> {
        Ok(self.status()?.iter().any(|change| change.code != "??"))
    }

    /// Where HEAD was before the commits that have just been made here, if there are any.
    pub fn before_own_commits(&self) -> Result<Option<String>> {
        let log =
            self.git(&["log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", "HEAD", "--"]).line()?;
        let mut moves = log.lines().filter_map(|line| line.split_once(' ')).enumerate();
        let other = moves.find(|(_, (_, what))| !what.starts_with("commit"));
        Ok(other.filter(|(commits, _)| *commits > 0).map(|(_, (id, _))| id.to_owned()))
    }

    pub fn merging(&self) -> bool {
        self.git_dir.join("MERGE_HEAD").exists()
    }

    /// Commits all but copied files, with hooks, concluding a merge. A refusal leaves the index as it was.
    pub fn commit_all(&self, message: &str) -> Result<()> {
        let (index, saved) = (self.git_dir.join("index"), self.git_dir.join("index.agentflow"));
        if saved.exists() {
            end_orphans(&self.root);
            disk::remove_file(&saved)?;
        }
        let (copies, changes) = self.copies_and_changes()?;
        if changes.is_empty() && copies.iter().all(|copy| copy.code == "??") && !self.merging() {
            return Ok(());
        }
        let marked: Vec<_> = changes.iter().filter(|change| self.adds_markers(change)).map(|c| &*c.path).collect();
        if !marked.is_empty() {
            let message = format!("Conflict markers remain in {}.", some_of(&marked));
            let hint = "Resolve each conflict and remove its marker lines, then submit again with `commit_message`.";
            return Err(Error::new(Code::MergeConflict, message, hint));
        }
        self.await_own_locks()?;
        // Git replaces the index rather than writing to it, so a link keeps the old one.
        fs::hard_link(&index, &saved).ok();
        let before = self.ref_tip("HEAD")?;
        let done = self.stage_all_but(&copies).and_then(|()| self.commit_staged(message));
        if done.is_err() && self.ref_tip("HEAD")? == before && !self.git_dir.join("index.lock").exists() {
            fs::rename(&saved, &index).ok();
        }
        done.and(disk::remove_file(&saved))
    }

    /// Merges `commit` in. Returns the conflicted files, which are left for someone to resolve; with none, the merge
    /// is committed. Refuses with `worktree_dirty` rather than begin over uncommitted work.
    pub fn start_merge(&self, commit: &str, message: &str) -> Result<Vec<String>> {
        self.undo_interrupted_merge()?;
        let head = self.ref_tip("HEAD")?.unwrap_or_default();
        if !self.merging() && !self.is_ancestor(commit, &head)? {
            let dirty = self.dirty_files()?;
            if !dirty.is_empty() {
                let message = format!("{} has uncommitted work: {}.", self.root.display(), some_of(&dirty));
                let hint = format!("Commit it, then run `git merge {commit}` there.");
                return Err(Error::new(Code::WorktreeDirty, message, hint));
            }
            self.await_own_locks()?;
            let merge = self.git(&["merge", "--quiet", "--ff", "--no-edit", "--no-overwrite-ignore", "--no-autostash"]);
            let merge = merge.args(["--no-verify-signatures", "-m", &commit_message(message), object_id(commit)?]);
            let merge = self.with_local_lfs(self.with_identity(merge)?)?.set(ENDABLE).for_hooks();
            disk::write(&self.note(MERGE_BEGUN), format!("{head} {commit}"))?;
            let output = merge.output()?;
            self.undo_interrupted_merge()?;
            if !output.succeeded() && !self.merging() {
                return Err(output.error());
            }
        }
        if !self.merging() {
            return Ok(Vec::new());
        }
        Ok(self.status()?.into_iter().filter(Change::is_unmerged).map(|change| change.path).collect())
    }

    /// A git killed in mid-merge leaves files that are nobody's work and no `MERGE_HEAD` to show for them.
    fn undo_interrupted_merge(&self) -> Result<()> {
        let note = self.note(MERGE_BEGUN);
        let begun = disk::read_line(&note);
        let Some((before, theirs)) = begun.split_once(' ') else { return Ok(()) };
        end_orphans(&self.root);
        let head = self.head()?;
        let is_whole = !disk::read_line(&self.git_dir.join("MERGE_HEAD")).is_empty();
        if let Some(branch) = head.branch.filter(|_| !is_whole && head.commit.as_deref() == Some(before)) {
            let differing = self.git(&["diff-tree", "-r", "-z", "--name-only", before, theirs]).run()?.fields();
            // Any other file shows that someone has worked here since.
            if BTreeSet::from_iter(self.dirty_files()?).is_subset(&differing.into_iter().collect()) {
                self.set_aside(&branch, before, &format!("refs/agentflow/rescued/{before}-merging"))?;
            }
        }
        disk::remove_file(&note)
    }

    /// Puts this worktree back on `branch` at `commit`, first saving whatever else it holds under the ref `keep_as`.
    /// `false` if there was nothing to do.
    pub fn set_aside(&self, branch: &str, commit: &str, keep_as: &str) -> Result<bool> {
        let (head, (copies, changes)) = (self.head()?, self.copies_and_changes()?);
        if head.branch.as_deref() == Some(branch) && head.commit.as_deref() == Some(commit) && changes.is_empty() {
            return Ok(false);
        }
        self.await_own_locks()?;
        self.stage_all_but(&copies)?;
        let tips = [head.commit, self.branch_tip(branch)?, self.ref_tip(keep_as)?];
        let parents = Vec::from_iter(tips.iter().flatten().map(String::as_str).collect::<BTreeSet<_>>());
        let saved = self.commit_tree(&self.git(&["write-tree"]).line()?, &parents, "Set aside by agentflow")?;
        self.sync_objects(commit, &saved)?;
        self.set_ref(keep_as, &saved)?;
        let back = self.git(&["checkout", "--quiet", "--force", "-B", branch, object_id(commit)?]);
        self.with_local_lfs(back)?.run().map(|_| true)
    }

    fn copies_and_changes(&self) -> Result<(Vec<Change>, Vec<Change>)> {
        let copied = self.copied_files();
        let is_copy = |change: &Change| change.code.starts_with(['?', 'A']) && copied.contains(&change.path);
        Ok(self.status()?.into_iter().partition(is_copy))
    }

    fn status(&self) -> Result<Vec<Change>> {
        let git = self.git(&["status", "--porcelain", "-z", "--no-renames", "--ignore-submodules=none"]);
        // As a setting it reaches submodules too.
        let lines = git.set("status.showUntrackedFiles=all").set("status.branch=false").run()?.fields();
        let changes = lines.iter().filter_map(|line| line.get(..2).zip(line.get(3..)));
        Ok(changes.map(|(code, path)| Change { code: code.into(), path: path.into() }).collect())
    }

    fn await_own_locks(&self) -> Result<()> {
        let mut locks = self.checkout_locks();
        locks.extend(self.head()?.branch.map(|branch| self.ref_lock(&super::refs::branch_ref(&branch))));
        self.await_locks(&locks, self.whose())
    }

    fn stage_all_but(&self, copies: &[Change]) -> Result<()> {
        let staged: String = copies.iter().filter(|copy| copy.code != "??").map(|c| format!("{}\0", c.path)).collect();
        if !staged.is_empty() {
            self.git(&["update-index", "--force-remove", "-z", "--stdin"]).stdin(staged).run()?;
        }
        let add = self.git(&["add", "--all", "--sparse", "--pathspec-from-file=-", "--pathspec-file-nul"]);
        let mut left_out = String::new();
        if !copies.is_empty() {
            // Git refuses to hear of an ignored file, even as one to leave out, so ask which of them show.
            let copies: BTreeSet<&String> = copies.iter().map(|copy| &copy.path).collect();
            let shown = self.status()?.into_iter().filter(|change| copies.contains(&change.path));
            left_out.extend(shown.map(|copy| format!(":(exclude,literal){}\0", copy.path)));
        }
        add.stdin(format!(".\0{left_out}")).run().map(drop)
    }

    fn commit_staged(&self, message: &str) -> Result<()> {
        let unchanged = self.git(&["diff", "--cached", "--quiet", "--no-ext-diff", "--ignore-submodules=none"]);
        if !self.merging() && unchanged.answer()?.is_some() {
            return Ok(());
        }
        let commit = self.git(&["commit", "--quiet", "--cleanup=whitespace", "--file=-"]).set(ENDABLE);
        self.with_identity(commit)?.stdin(commit_message(message)).for_hooks().run().map(drop)
    }

    /// Markers that a parent's version already has are content, as in a page about git.
    fn adds_markers(&self, change: &Change) -> bool {
        let path = self.root.join(&change.path);
        let is_file = path.symlink_metadata().is_ok_and(|file| file.is_file());
        let Some(file) = is_file.then(|| File::open(&path).ok()).flatten() else { return false };
        let found = count_markers(BufReader::new(file), change.is_unmerged());
        let inherited = |parent: &str| {
            let old = self.git(&["cat-file", "blob", &format!("{parent}:{}", change.path)]).run();
            old.map_or(0, |old| count_markers(old.stdout.as_slice(), change.is_unmerged()))
        };
        found > 0 && found > inherited("HEAD") && found > inherited("MERGE_HEAD")
    }

    pub(super) fn whose(&self) -> Whose {
        if self.is_ours() { Whose::Ours } else { Whose::Users }
    }
}

/// A row of `=` alone is too common to count. Attributes can widen the markers of a file that git itself marked.
fn count_markers(mut content: impl BufRead, any_width: bool) -> usize {
    if content.fill_buf().is_ok_and(|start| start.contains(&0)) {
        return 0;
    }
    let is_marker = |line: &Vec<u8>| {
        let Some(sign @ (b'<' | b'>')) = line.first() else { return false };
        let width = line.iter().take_while(|byte| *byte == sign).count();
        (width == MARKER_WIDTH || (any_width && width > MARKER_WIDTH))
            && line.get(width).is_none_or(u8::is_ascii_whitespace)
    };
    content.split(b'\n').map_while(std::io::Result::ok).filter(is_marker).count()
}
