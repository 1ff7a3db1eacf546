//! One spawned agent, on a task, a DAG or a goal, and what a runner needs to know around it.

mod agent;
mod consult;
pub mod final_review;
mod instructions;
mod notify;
mod order;
mod outlook;
pub mod planner;
mod record;
mod recovery;
mod red;
mod reviewer;
mod run;
mod runtime;
mod session;
mod set_aside;
mod setback;
mod tries;
mod worker;

pub use crate::model::attempt::{AgentRole, Attempt, Outcome};
pub use agent::Answer;
pub use consult::{Consulted, consult};
pub use notify::notify;
pub use order::{DEFAULT_TIME_LIMIT, Order, Overseer};
pub use outlook::{Outlook, Prospect, TouchedFiles};
pub use record::{find, log, log_path};
pub use recovery::{end_survivor, recover, rejudge};
pub use red::{branch_tip, is_recorded_red};
pub use reviewer::land_approved;
pub use run::{RunRecord, live_runs, reviewer_persona};
pub use runtime::{Runtime, runtime};
pub use session::{Effect, Session};
pub use setback::Setback;
pub use tries::{NextTry, free_parked, next_try, park};
pub use worker::{WorkerOrder, work};
