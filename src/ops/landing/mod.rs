//! Moving a branch: tasks onto their DAG's, a DAG onto its base, or the base into the DAG.
//!
//! All three go the same way. Under the branch's lock the merged commit is built and checked while nothing points at
//! it; the rules are asked again; the ref moves by compare-and-swap; only then is it recorded. A crash between the
//! last two leaves work that has landed unrecorded, which the next call on it finds.

mod batch;
mod branch_check;
mod candidate;
mod close;
mod merge;
mod pass;
mod preview;
mod span;
mod sync;
mod target;

pub use branch_check::check_branch;
pub use close::{CloseArgs, Closed, close_dag};
pub use merge::{MergeRequest, guard_commit, guard_mergeable, merge_dag};
pub use pass::{PassOutcome, Passed, pass, resume};
pub use preview::{MergePreview, preview_merge};
pub use span::{commits, span};
pub use sync::{SyncReply, sync_dag};
