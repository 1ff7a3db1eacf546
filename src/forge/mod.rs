//! The adapter for the *forge*, the service that hosts pull requests. That is GitHub, and every
//! request goes through the user's own `gh` program, so agentflow never handles a token.
//!
//! `gh` starts that program and classifies its failures. `pulls` has the requests, `survey` reads
//! the state of a pull request, and `job_log` cuts a CI log to the part that failed.

mod gh;
mod job_log;
mod pulls;
mod survey;

pub use gh::{Gh, Repository, TOKEN_VARIABLES};
pub use pulls::NewPullRequest;
