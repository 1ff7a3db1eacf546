//! What `agentflow run` reads and records, apart from its jobs.
//!
//! The `runner` module has the threads and the clock, and `model::scheduler` makes the decisions.
//! Neither touches the database or git except through this module and `ops::job`.

mod notify;
mod observe;
mod planning;
mod record;
mod team;

pub use notify::{has_notify_operation, notify};
pub use observe::{Observer, Progress, Question, is_built, observe_goal, obstacle_to_any_job};
pub use planning::PlanningRecord;
pub use record::{RunRecord, choose_dag, excuse_attempts};
pub use team::{Runtimes, configured_wait_out, reviewer_persona, warn_if_unconfined};
