//! Works out the *situation* of tasks: whether each one can start, is being worked on, or is
//! blocked, and why.
//!
//! The rules are a pure function in `model::task::situation`. This module collects the facts that
//! the function needs, for one task ([`ProjectFacts`]) or for a whole project
//! ([`ProjectSnapshot`]).

mod facts;
mod snapshot;

pub use facts::ProjectFacts;
pub use snapshot::{IdleReason, ProjectSnapshot};
