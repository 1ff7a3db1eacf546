//! Everything agentflow does to a repository. It knows nothing of tasks.
//!
//! libgit2 does the work where it gives git's answer, and the `git` program does the rest; callers cannot tell which.

mod command;
mod commit;
mod config;
mod diff;
mod disk;
mod history;
mod hooks;
mod layout;
mod lines;
mod lock;
mod log;
mod lost;
mod markers;
mod merge_in;
mod move_branch;
mod names;
mod orphan;
mod overrides;
mod refs;
mod repo;
mod stale_lock;
mod status;
mod stray;
mod worktree;

pub use command::version;
pub use commit::{Committed, Uncommitted};
pub use diff::{ChangedFile, FileChange, FileStatus, Patch};
pub use disk::resolve;
pub use history::Merged;
pub use lock::Lock;
pub use lost::{is_about_lost_object, outlasting_gc};
pub use names::{check_branch_name, safe_name};
pub use repo::Repo;
pub use worktree::{
    Disposal, Effects, Files, KeepList, Maker, NewWorktree, Probe, Retired, folder_bytes,
};

#[cfg(all(test, unix))]
mod tests;
