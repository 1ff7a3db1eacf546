//! Records and the rules that need no I/O.

pub mod approval;
pub mod attempt;
pub mod backoff;
pub mod check;
pub mod comment;
mod counts;
mod dag;
pub mod flowchart;
pub mod goal;
pub mod graph;
mod id;
pub mod journal;
pub mod json;
pub mod live_run;
pub mod memory;
mod namespace;
pub mod phase;
pub mod plan;
pub mod prompt;
pub mod provenance;
pub mod report;
mod route;
pub mod runtime;
pub mod schedule;
mod strategy;
pub mod task;
pub mod text;
mod time;
mod transition;
mod trouble;
mod worker;
pub mod workflow;

pub use crate::error::Fault;
pub use counts::{Counts, Tally};
pub use dag::{Dag, DagPriority, DagStatus};
pub use id::{AgentId, BranchName, CommitId, DagId, NamespaceId, TaskId, TreeId, WorkerId};
pub use id::{check_id, near_matches, random_id};
pub use namespace::{Namespace, WORKTREES};
pub use route::{DeclaredRoute, Route, RouteSource};
pub use strategy::Strategy;
pub use task::{Checkout, Review, Stage, Task, TaskLine, Work};
pub use time::Timestamp;
pub use transition::{Role, Rule, State, Transition};
pub use trouble::{Trouble, TroubleKind};
pub use worker::{Worker, WorkerProfile};

/// Free keys and values that callers attach to a record.
pub type Metadata = std::collections::BTreeMap<String, String>;
