//! The domain model: agentflow's records, and the rules about them that need no I/O.
//!
//! A `Namespace` is a project. It contains `Worker`s (roles on the team) and `Dag`s (features), and
//! each DAG contains `Task`s. `transition` defines the state machine of a task, and `task` applies
//! it. The `store` layer saves these records, and the `ops` layer changes them.

pub mod approval;
pub mod attempt;
pub mod backoff;
pub mod check;
pub mod comment;
pub mod cost;
mod dag;
pub mod flag;
pub mod flowchart;
pub mod goal;
pub mod graph;
mod id;
pub mod job;
pub mod journal;
pub mod json;
pub mod live_run;
mod markdown;
pub mod memory;
mod namespace;
pub mod phase;
pub mod plan;
pub mod prompt;
pub mod provenance;
pub mod pull_request;
pub mod report;
mod report_markdown;
mod route;
pub mod runtime;
pub mod scheduler;
pub mod task;
pub mod text;
mod time;
mod transition;
mod usage;
pub mod verification;
mod worker;
pub mod workflow;

pub use crate::error::Fault;
pub use approval::Strategy;
pub use dag::{Counts, Dag, DagPriority, DagProblem, DagProblemKind, DagStatus, Tally};
pub use id::{AgentId, BranchName, CommitId, DagId, NamespaceId, TaskId, TreeId, WorkerId};
pub use id::{MAX_GENERATED_CHARS, MAX_PREFIX_CHARS, generate_id, slug};
pub use id::{check_id, near_matches, random_id};
pub use namespace::{Namespace, WORKTREES_DIR};
pub use route::{DeclaredRoute, Route, RouteSource};
pub use task::{Checkout, Review, Stage, Task, TaskLine, Work};
pub use time::Timestamp;
pub use transition::{Role, Rule, State, Transition};
pub use usage::Usage;
pub use worker::{Worker, WorkerProfile};

/// Arbitrary keys and values that callers attach to a record.
pub type Metadata = std::collections::BTreeMap<String, String>;
