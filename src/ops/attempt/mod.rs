//! One attempt of a spawned worker or reviewer at a task, and the record of it.

mod record;

pub use crate::model::attempt::{Attempt, Outcome};
pub use record::{abandoned, list, log};
