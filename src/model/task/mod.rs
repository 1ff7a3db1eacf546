//! Tasks: the pieces of work that make up a DAG.
//!
//! - `record` defines the stored task, and `owner` the agent that has claimed it.
//! - `actor` checks whether a caller may make a transition.
//! - `change` applies a change, and produces its journal entries.
//! - `situation` determines whether a task can make progress, and `blocker` explains why not.
//! - `go_keys` translates to and from the metadata keys of the Go release.

mod actor;
mod blocker;
mod change;
pub mod go_keys;
mod owner;
mod record;
mod situation;

pub use actor::Mover;
pub use blocker::{Blocker, Halt, Hold, HoldState, HoldingRun, NeedKind};
pub use change::{Change, Edit, Opening};
pub use owner::{Holder, HolderReport};
pub use record::{
    Checkout, Exchange, FailedLanding, LandingFailure, Review, Stage, Task, TaskLine, Ticket,
    TicketState, Work,
};
pub use situation::{Chore, Doing, Facts, Situation, situation, staffing};
