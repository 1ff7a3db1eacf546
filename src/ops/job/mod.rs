//! Performs jobs. A job is one use of an agent: the planner, a worker, a reviewer, the final
//! review, a workflow's agent step or the setup agent.
//!
//! All jobs share one lifecycle. `lifecycle` records the attempt and classifies its result, `agent`
//! launches the agent, and `claim` owns the task meanwhile. Each role has one file, which supplies
//! only a checkout, a briefing and the reading of the agent's answer; see `role`.
//!
//! Nothing here retries or waits. `model::scheduler` decides what follows from a job's result.

mod agent;
mod claim;
mod evidence;
mod final_briefing;
pub mod final_review;
mod history;
mod instructions;
mod lifecycle;
mod planner;
mod reviewer;
mod role;
mod runtime;
mod sandbox;
mod setup;
mod worker;

pub use claim::TaskJob;
pub use history::History;
pub use lifecycle::{DEFAULT_TIME_LIMIT, JobListener, JobReport, JobSpec, Supervision, run};
pub use planner::{Planner, PlannerInput};
pub use reviewer::land_approved;
pub use runtime::{Runtime, runtime};
pub use setup::SetupAgent;
pub use worker::DiaryEntry;
