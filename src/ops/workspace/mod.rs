//! The git side of a project: the branches of its DAGs, the worktrees of its tasks, and the setups
//! and checks that run in those worktrees.
//!
//! This layer changes no task's state. `ops::task` and `ops::landing` call it, and record the
//! results.

mod branch;
mod catch_up;
mod checks;
mod cleanup;
mod context;
mod environment;
mod format;
mod location;
pub mod operation;
mod prepare;
mod python;
mod setup;
mod submission;

pub use branch::{
    Combined, accept_rewrite, advance_landed_ref, base_tip, combine, current_tip, dag_tip,
    delete_landed_ref, fork_point, guard_base_is_merged, landed_tip, sync_ref, tip_containing,
};
pub use catch_up::mark_failed;
pub use checks::{
    Blame, CheckFailure, CheckLock, CheckResult, Checked, Checks, EvidenceRun, Feedback, Recheck,
    Verified, check_branch, check_results, recheck_red_branches, red_record,
};
pub use cleanup::{
    Removal, clean_up, clean_up_locked, remove_check_worktree, remove_worktree, rescue_folder_name,
};
pub use context::{Workspace, allow_later_calls_during_hooks};
pub use environment::{Recipient, WorktreeEnvironment};
pub use location::{
    check_worktree_path, clean_or_dirty, find_worktree, is_check_worktree_path, open_worktree,
    worktree_path,
};
pub use operation::Site;
pub use prepare::{PrepareMode, Prepared, WorktreeNotes};
pub use submission::Submission;
