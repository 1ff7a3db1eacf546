//! The worktrees that agentflow makes: recognising, adding, filling and removing them.

mod add;
mod byproducts;
mod clean;
mod copy;
mod installed;
mod notes;
mod probe;
mod registry;
mod remove;
mod repair;
mod rescue;
mod scratch;
mod submodule;
mod trash;
mod untracked;
mod warm;

pub use add::NewWorktree;
pub use byproducts::{Effects, Files, Maker};
pub use clean::KeepList;
pub use probe::Probe;
pub(super) use registry::folder_of;
pub use remove::{Disposal, Retired};
pub use trash::folder_bytes;
