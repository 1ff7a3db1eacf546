//! The project as a whole: adopting a repository, what to do next, and the overviews.

mod blockers;
mod init;
mod inspect;
mod next_steps;
mod report;

pub use blockers::{Blocker, all_blockers, blockers};
pub use init::init;
pub use inspect::inspect;
pub use next_steps::{NextSteps, NextStepsArgs, TaskLists, next_steps, outlook};
pub use report::{next_tasks, report};

/// Phase and tick replies list at most this many tasks of a kind.
pub const MOST_LISTED: u32 = 50;
