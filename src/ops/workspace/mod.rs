//! A project's side of git: its DAGs' branches, its tasks' worktrees, and the commands that run in them.

mod branch;
mod checks;
mod hand_in;
pub mod operation;
mod place;
mod prepare;
mod tidy;

pub use branch::{
    Combined, accept_rewrite, base_tip, combine, dag_tip, forget_landed, fork_point, landed_tip, remember_landed,
    tip_holding,
};
pub use checks::{Blame, CheckFailure, Checked, Checks, Verified};
pub use hand_in::hand_in;
pub use operation::Site;
pub use place::{is_scratch_path, scratch_path};
pub use prepare::{
    Prepared, Workspace, find_worktree, follow_submodules, open_worktree, status_word, step_aside_for_hooks,
};
pub use tidy::{landed_commit, tidy, tidy_under};
