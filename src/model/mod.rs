//! Records and the rules that need no I/O.

pub mod attempt;
mod counts;
mod dag;
pub mod flowchart;
pub mod goal;
pub mod graph;
mod id;
pub mod memory;
mod namespace;
pub mod phase;
pub mod prompt;
mod route;
#[allow(dead_code)]
pub mod runtime;
#[allow(dead_code)]
pub mod schedule;
mod strategy;
mod task;
pub mod text;
mod time;
mod transition;
mod work;
mod worker;
pub mod workflow;

pub use counts::{Counts, Tally};
pub use dag::{Dag, DagPriority, DagStatus};
pub use id::{DagId, NamespaceId, TaskId, WorkerId, check_id, near_matches, random_id};
pub use namespace::{Namespace, WORKTREES};
pub use route::{DeclaredRoute, Route, RouteSource};
pub use strategy::Strategy;
pub use task::{Event, Stage, Task, TaskLine};
pub use time::Timestamp;
pub use transition::{Role, Rule, State, Transition};
pub use work::{Checkout, Review, ReviewClaim, Ticket, TicketState, Work};
pub use worker::{Worker, WorkerProfile};

/// Free keys and values that callers attach to a record.
pub type Metadata = std::collections::BTreeMap<String, String>;
