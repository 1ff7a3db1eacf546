//! Saves and executes workflows.
//!
//! A workflow is a graph of steps (commands, agents, approvals) between finished work and its
//! branch. A workflow run is one execution of that graph. It can hold a task or a DAG, which means
//! that nothing else may land that work.
//!
//! Nothing executes in the background: a workflow run advances only during a call to this module.
//! The rules for states and decisions are in `model::workflow`, and lower layers ask about holds
//! through `base::holds`.

mod agent_step;
pub mod archive;
mod args;
mod control;
mod create;
mod decide;
mod drive;
mod evidence;
mod liveness;
mod save;
mod send_back;
mod start;
mod step;
mod tracked;
mod view;

pub use args::RunArgs;

pub use control::{Action, ControlArgs, control, release, set_stopped};
pub use create::StartArgs;
pub use decide::{DecideArgs, decide};
pub use drive::{DueAgentStep, advance, due_runs, run_agent_step};
pub use evidence::{Evidence, PendingDecision, evidence};
pub use save::{SaveArgs, save};
pub use start::{after_submit, create_run, rerun_args, resume_submit, run_merge_workflow, start};
pub use view::{
    RunView, StepView, TitledRuns, get, list, overview, project_of, titled_runs, verify,
};
