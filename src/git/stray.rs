//! A worktree whose agent has left its branch.

use super::Repo;
use super::command::object_id;
use crate::error::Result;
use crate::model::BranchName;

impl Repo {
    /// Puts this worktree back on `branch` with all that it holds, if no commit and no edit is lost by that.
    /// The branch that it had strayed to stays.
    pub fn return_to(&self, branch: &BranchName) -> Result<()> {
        let head = self.head()?;
        let (Some(here), Some(tip)) = (head.commit, self.branch_tip(branch)?) else {
            return Ok(());
        };
        let is_mid_way = ["rebase-merge", "rebase-apply", "BISECT_LOG"]
            .iter()
            .any(|it| self.git_dir.join(it).exists());
        if head.branch.as_ref() == Some(branch) || is_mid_way {
            return Ok(());
        }
        let switch = if self.is_ancestor(&tip, &here)? {
            self.git(&["checkout", "--quiet", "-B", branch, object_id(&here)?, "--"])
        } else if self.is_ancestor(&here, &tip)? {
            // Git refuses this if it would overwrite an edit.
            self.git(&["checkout", "--quiet", "--no-overwrite-ignore", branch, "--"])
        } else {
            return Ok(());
        };
        self.with_hooks(self.with_local_lfs(switch)?)?
            .run()
            .map(drop)
    }
}
