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
mod location;
pub mod operation;
mod prepare;
mod python;
mod setup;
mod submission;

pub use branch::{
    Combined, accept_rewrite, advance_landed_ref, base_tip, combine, dag_tip, forget_landed,
    fork_point, landed_tip, tip_containing,
};
pub use catch_up::mark_failed;
pub use checks::{
    Blame, CheckFailure, CheckLock, CheckResult, Checked, Checks, Feedback, Verified, check_results,
};
pub use cleanup::{Leave, clean_up_locked, remove_check_worktree, rescued_name, retire, tidy};
pub use context::{Workspace, step_aside_for_hooks};
pub use location::{
    find_worktree, is_scratch_path, open_worktree, scratch_path, status_word, worktree_path,
};
pub use operation::Site;
pub use prepare::{PrepareMode, Prepared, WorktreeState};
pub use submission::Submission;
