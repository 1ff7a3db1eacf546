//! The tools that change tasks and DAGs, as their callers see them: decode the arguments, act, run the workflow that
//! this sets off, and build the reply. Tickets and the metadata keys of the Go release end here.

mod claim;
mod launch;
mod merge;
mod revert;
mod tasks;
mod ticket;
mod transition;

pub use claim::claim;
pub use launch::{PreparedTask, WorkerLaunch, dispatch, prepare_start};
pub use merge::{MergeArgs, MergeReply, merge_dag};
pub use revert::revert;
pub use tasks::{answer, ask, create_task, create_tasks, update_task, worker_sync};
pub use transition::{Landing, TransitionArgs, transition};
