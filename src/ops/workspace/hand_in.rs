//! The commit that a worker hands in.

use crate::error::{Code, Error, Result};
use crate::git::Repo;
use crate::model::task::Chore;
use crate::model::text::some_of;
use crate::model::{CommitId, Task};
use crate::ops::Context;
use crate::ops::base::chore;
use crate::ops::base::locks::CheckoutLock;

/// The worktree's HEAD, once nothing is left outside it. A `message` commits what is.
pub fn hand_in(
    cx: &Context,
    _: &CheckoutLock,
    task: &Task,
    worktree: &Repo,
    message: Option<&str>,
) -> Result<CommitId> {
    if let Some(message) = message {
        let mut _hook = None;
        if worktree.has_commit_hooks() {
            cx.call.step_aside();
            _hook = Some(chore::begin(cx, &task.namespace_id, &task.id, Chore::Hook)?);
        }
        worktree.commit_all(message)?;
    }
    let dirty = worktree.dirty_files()?;
    let hint = "Submit again with commit_message to commit all of it; first delete or ignore what does not belong.";
    if !dirty.is_empty() {
        return Err(Error::new(Code::WorktreeDirty, format!("Not committed: {}.", some_of(&dirty)), hint));
    } else if worktree.merging() {
        return Err(Error::new(Code::WorktreeDirty, "A merge in the worktree is not committed yet.", hint));
    }
    worktree.head()?.commit.ok_or_else(|| Error::new(Code::Git, "The worktree has no commit.", hint))
}
