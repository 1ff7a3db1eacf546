//! Workflows: saving them and running them. What the rest of agentflow needs to know of them is in `base::holds`.

mod aftermath;
mod agent;
pub mod archive;
mod args;
mod catalog;
mod command;
mod control;
mod decide;
mod drive;
mod evidence;
mod job;
mod journal;
mod liveness;
mod open;
mod perform;
mod required;
mod send_back;
mod start;
mod tracked;
mod trigger;
mod view;

pub use args::RunArgs;

pub use catalog::{SaveArgs, save};
pub use control::{Action, ControlArgs, control, release, set_stopped};
pub use decide::{DecideArgs, decide};
pub use drive::{advance, due};
pub use evidence::{Evidence, Question, evidence};
pub use open::StartArgs;
pub use start::{begin, repeat_of, start};
pub use trigger::{after_submit, merge_run, resume_submit};
pub use view::{RunView, StepView, get, list, overview, project_of, titled_runs, verify};
