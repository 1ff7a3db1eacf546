//! The scheduler, which makes every decision of `agentflow run`.
//!
//! It is a pure state machine. [`Scheduler::step`] takes an [`Event`] and the time on a monotonic
//! clock, and returns [`Action`]s. It does no I/O and reads no clock, so `tests` can simulate
//! thousands of nights in seconds. The `runner` module supplies the events and performs the
//! actions.
//!
//! - `state` has the scheduler's state, and `protocol` its events and actions.
//! - `events` updates the state when something has happened.
//! - `starts` decides what to start, and `ending` whether the run is over. Both act only on a new
//!   [`Snapshot`], which the runner must take after it has delivered all earlier events.
//! - The other files each own one rule.

mod branch;
mod budget;
mod ending;
mod events;
mod launch_failures;
mod order;
mod pauses;
mod protocol;
mod snapshot;
mod starts;
mod state;

pub use budget::Budget;
pub use ending::Status;
pub use order::{ScheduledTask, SchedulingState};
pub use pauses::Wait;
pub use protocol::{
    Action, DagAction, Ending, Event, JobOrder, LeaderAnswer, PendingAgents, Settings,
};
pub use snapshot::{DueJob, JobKind, NextStep, Snapshot, TaskSnapshot};
pub use state::Scheduler;

#[cfg(test)]
mod tests;
