//! A project's side of git: its DAGs' branches, its tasks' worktrees, and the commands that run in them.

mod around;
mod branch;
mod catch_up;
mod checks;
mod hand_in;
pub mod operation;
mod place;
mod prepare;
mod python;
mod set_up;
mod tidy;

pub use around::{Workspace, step_aside_for_hooks};
pub use branch::{
    Combined, accept_rewrite, base_tip, combine, dag_tip, forget_landed, fork_point, landed_tip,
    remember_landed, tip_holding,
};
pub use catch_up::note_failure;
pub use checks::{
    Blame, CheckFailure, CheckLock, CheckResult, Checked, Checks, Feedback, Verified, check_results,
};
pub use hand_in::HandIn;
pub use operation::Site;
pub use place::{
    find_worktree, is_scratch_path, open_worktree, scratch_path, status_word, worktree_path,
};
pub use prepare::{Arrival, Occasion, Prepared};
pub use tidy::{Leave, remove_check_worktree, rescued_name, retire, tidy, tidy_under};
