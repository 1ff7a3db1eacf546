//! Every use case. Only this layer joins the store, git and agents; front ends translate and nothing more.

pub mod archive;
pub mod attempt;
pub mod checks;
mod context;
pub mod dag;
pub mod goal;
pub mod health;
pub mod landing;
pub mod memory;
pub mod namespace;
pub mod operation;
pub mod overview;
pub mod page;
pub mod project;
pub mod task;
pub mod trust;
pub mod upkeep;
pub mod worker;
pub mod workflow;
pub mod workspace;

pub use context::{Call, Caller, Context, Listener};
