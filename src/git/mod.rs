//! All operations on git repositories. This layer knows nothing about tasks.
//!
//! The main type is [`Repo`], which represents one checkout. Its methods are spread over the
//! submodules by subject. libgit2 is used where it gives the same result as git, and the `git`
//! program is used for everything else. Callers cannot tell which one ran.
//!
//! Terms used throughout this module:
//!
//! - A *checkout* is any working directory of a repository: the main one or a linked worktree.
//! - *Work* is an uncommitted change that an agent or a person made.
//! - A *copy* is an untracked file that agentflow copied into a worktree, such as `.env`.
//! - A *byproduct* is a file that a setup, check or hook wrote and that nobody has changed since.

mod agent_watch;
mod blobs;
mod command;
mod commit;
mod config;
mod confine;
mod conflict_markers;
mod diff;
mod disk;
mod failure;
mod guard;
mod head;
mod history;
mod hooks;
mod interrupted_update;
mod layout;
mod line_splitter;
mod lock;
mod log;
mod move_branch;
mod names;
mod originals;
mod pruned;
mod recovery;
mod refs;
mod remote;
mod repo;
mod sandbox_state;
mod search;
mod settings;
mod signing;
mod status;
mod worktree;
mod worktree_merge;

pub use agent_watch::AgentWatch;
pub use blobs::FileVersion;
pub use command::version;
pub use commit::{CommitOutcome, Uncommitted};
pub use diff::{
    ChangedFile, Diff, DiffEntry, DiffEvent, DiffLine, FileChange, FileStatus, LineChange, Patch,
};
pub use disk::resolve;
pub use history::MergeResult;
pub use lock::Lock;
pub use names::{check_branch_name, safe_name};
pub use pruned::retry_if_object_pruned;
pub use remote::Remotes;
pub use repo::Repo;
pub use sandbox_state::SandboxSettings;
pub use worktree::{
    CommandEffects, FileSet, KeepList, NewWorktree, Producer, RemovalOptions, RemovalOutcome,
    WorktreeState, folder_bytes,
};

#[cfg(all(test, unix))]
mod tests;
