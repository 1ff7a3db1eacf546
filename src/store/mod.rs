//! The SQLite database. All of agentflow's SQL is in this module.
//!
//! [`Store`] owns the connections. `Store::read` passes a [`Db`] to a closure, and `Store::write`
//! passes a [`Tx`]. Each closure runs in one transaction. Most files here add the queries for one
//! kind of record to those two types.
//!
//! Where a record has two lookups, `find_x` returns `None` for an unknown id, and `x` returns a
//! `not_found` error with a hint.

mod approval;

pub mod attempt;
mod check;

mod column;
mod comment;
mod dag;
mod db;
mod diff;
mod export;
pub mod goal;
mod journal;
mod legacy;
pub mod memory;
mod namespace;
pub mod new_file;
mod open;
pub mod overview;
mod plan;
mod pool;
mod pull_request;
mod running;
mod task;
mod trust;
mod worker;
pub mod workflow;

pub use check::CheckKey;

pub use db::{Db, Tx};
pub use diff::StoredDiff;
pub use journal::{FeedArgs, JournalRow};
pub use legacy::format4::upgrade_task;
pub use open::Location;
pub use pool::{Store, Watch};
pub use running::{ChildRow, ChoreRow};
pub use task::{ClaimScope, QueuePosition, TaskFilter};
pub use trust::TrustRecord;
