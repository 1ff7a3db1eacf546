//! Every use case. Only this layer joins the store, git and agents; front ends translate and nothing more.
//!
//! Its modules import each other in one direction only, which docs/architecture.md shows and a test holds.

pub mod api;
pub mod archive;
pub mod attempt;
pub mod base;
pub mod comments;
pub mod health;
pub mod landing;
pub mod memory;
pub mod plan;
pub mod situation;
pub mod task;
pub mod upkeep;
pub mod views;
pub mod workflow;
pub mod workspace;

pub use base::context::{Call, Caller, Context, Listener};
