//! Takes a DAG through a pull request. This is the only part of agentflow that pushes.
//!
//! - `publisher` has the lock and the records of one command.
//! - `push` takes in the commits of others, pushes, and opens or updates the pull request.
//! - `confirmation` decides whether a push needs a person's consent.
//! - `watch` decides what to do next about an open pull request.
//! - `feedback` turns failed checks and comments into a task.
//!
//! Every step reads the current state from git, the forge and the database, and can be repeated. A
//! command that was killed therefore continues by starting again. Nothing here waits or runs agents;
//! `runner::pull_request` does that.

mod confirmation;
mod feedback;
mod publisher;
mod push;
mod watch;

pub use publisher::{Publisher, Request, guard_gh_installed};
pub use push::is_due;
pub use watch::{Step, Watch};
