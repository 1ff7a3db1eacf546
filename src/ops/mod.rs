//! The operations: one function for each thing that agentflow can do.
//!
//! This is the only layer that combines the store, git and agents. The front ends (the command
//! line, the MCP server and the board) only translate their input into calls to these functions.
//!
//! The modules here import each other in one direction only. docs/architecture.md shows the order,
//! and a test enforces it.

pub mod api;
pub mod archive;
pub mod attempt;
pub mod base;
pub mod comments;
pub mod flags;
pub mod health;
pub mod job;
pub mod landing;
pub mod memory;
pub mod plan;
pub mod pull_request;
pub mod run;
pub mod situation;
pub mod task;
pub mod upkeep;
pub mod views;
pub mod workflow;
pub mod workspace;

pub use base::context::{Call, Caller, Context, Listener, StepEvent};
