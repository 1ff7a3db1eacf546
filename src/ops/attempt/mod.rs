//! One attempt of a spawned worker or reviewer at a task, and the record of it.

mod closing;
mod instructions;
mod needs;
mod queue;
mod record;
mod reviewer;
mod runtime;
mod session;
mod worker;

pub use crate::model::attempt::{Attempt, Outcome};
pub use closing::{end_survivor, recover, rejudge};
pub use needs::Need;
pub use queue::{NextTry, free_parked, next_try, reviewer, standing, take_dag, waiting_for};
pub use record::{log, log_path};
pub use runtime::{Runtime, runtime};
pub use session::{DEFAULT_TIME_LIMIT, Effect, Finished, Order, Session};
pub use worker::{Work, work};
