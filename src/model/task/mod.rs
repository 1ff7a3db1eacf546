//! Tasks: the pieces of work that make up a DAG.
//!
//! - `record` defines the stored task, and `owner` the agent that has claimed it.
//! - `actor` checks whether a caller may make a transition.
//! - `change` applies a change, and produces its journal entries. `edit` does so for an edit.
//! - `situation` determines whether a task can make progress, and `blocker` explains why not.
//! - `go_keys` translates to and from the metadata keys of the Go release.

mod actor;
mod blocker;
mod change;
mod edit;
pub mod go_keys;
mod owner;
mod record;
mod situation;

pub use actor::TransitionActor;
pub use blocker::{Blocker, HaltReason, Hold, HoldState, HoldingRun, InboxKind};
pub use change::{Change, StartDetails};
pub use edit::Edit;
pub use owner::{Owner, OwnerReport};
pub use record::{
    AnsweredQuestion, Checkout, FailedLanding, LandingFailure, Review, Stage, Task, TaskLine,
    Ticket, TicketState, Work,
};
pub use situation::{
    ServerActivity, Situation, SituationFacts, WorkInProgress, assignment_blocker, situation,
};
