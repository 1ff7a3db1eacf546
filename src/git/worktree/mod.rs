//! Creates, cleans, reuses and removes the worktrees that agentflow manages.
//!
//! A *task worktree* has a branch checked out, and an agent works in it. When its work has landed,
//! it is removed or kept *warm* for another task. A *scratch worktree* has a detached HEAD, and is
//! reset before each use.

mod add;
mod byproducts;
mod clean;
mod copy;
mod host_settings;
mod link;
mod local_settings;
mod metadata;
mod registry;
mod remove;
mod rescue;
mod scratch;
mod setup_files;
mod submodule;
mod submodule_commits;
mod trash;
mod untracked;
mod warm;

pub use add::NewWorktree;
pub use byproducts::{CommandEffects, FileSet, Producer};
pub use clean::KeepList;
pub use registry::WorktreeState;
pub(super) use registry::worktree_path_of;
pub use remove::{RemovalOptions, RemovalOutcome};
pub use trash::folder_bytes;
pub(super) use untracked::FileStamp;
