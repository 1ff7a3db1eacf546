//! Landing: every operation that moves a DAG's branch or its base branch.
//!
//! To *land* work is to put it on a branch. There are three kinds of landing:
//!
//! - [`pass()`] lands a reviewed task on its DAG's branch.
//! - [`merge_dag`] lands a finished DAG on its base branch.
//! - [`sync_dag`] merges the base branch into a DAG's branch.
//!
//! # Steps
//!
//! All three follow the same steps:
//!
//! 1. Take the lock of the branch that will move.
//! 2. Build the merged commit. No ref points at it yet.
//! 3. Run the project's checks on that commit in a clean worktree.
//! 4. Validate the request again, because the checks may have taken minutes.
//! 5. Move the branch with a compare-and-swap. If the branch has moved in the meantime, start again
//!    at step 2.
//! 6. Record the landing in the database.
//!
//! # Crash recovery
//!
//! - After a crash before step 5, the branch has not moved. Repeating the call starts over.
//! - After a crash between steps 5 and 6, the work is on the branch but is not recorded. Repeating
//!   the call finds the work there and completes it without a second commit. For a task, other
//!   transitions also detect this; see `ops/task/recovery.rs`.

mod ahead;
mod batch;
mod candidate;
mod close;
mod in_base;
mod merge;
mod pass;
mod preview;
mod readiness;
mod span;
mod sync;
mod target;

pub use ahead::{check_ahead, prepare_checks};
pub use close::{CloseArgs, Closed, close_dag};
pub use merge::{MergeRequest, guard_commit, guard_mergeable, merge_dag};
pub use pass::{PassOutcome, PassResult, approve, pass, resume};
pub use preview::{MergePreview, preview_merge};
pub use readiness::{guard_can_merge, rehearse_merge};
pub use span::{span, traced_commits};
pub use sync::{RemoteCommit, SyncReply, sync_dag, sync_with_remote};
pub use target::subject;
