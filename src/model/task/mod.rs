//! A task: its record, who may move it, how it changes, and why it stands where it does.

mod blocker;
mod change;
pub mod go_keys;
mod holder;
mod mover;
mod record;
mod situation;
mod work;

pub use blocker::{Blocker, Halt, Hold, HoldState, HoldingRun, NeedKind};
pub use change::{Change, Edit, Opening};
pub use holder::{Holder, HolderReport};
pub use mover::Mover;
pub use record::{Stage, Task, TaskLine};
pub use situation::{Chore, Doing, Facts, Situation, situation, staffing};
pub use work::{
    Checkout, Exchange, FailedLanding, LandingFailure, Review, Ticket, TicketState, Work,
};
