//! The tools that change tasks and DAGs, in the form that clients call them.
//!
//! Each function decodes the arguments, calls the operation in a lower layer, runs any workflow
//! that the change triggers, and builds the reply. This layer also handles launch tickets and the
//! request metadata of the Go release, the earlier server whose clients must keep working.

mod launch;
mod merge;
mod revert;
mod tasks;
mod transition;

pub use launch::{PreparedTask, WorkerLaunch, dispatch, prepare_start};
pub use merge::{MergeArgs, MergeReply, merge_dag};
pub use revert::{Revert, revert};
pub use tasks::{answer, ask, claim, create_task, create_tasks, update_task, worker_sync};
pub use transition::{LandingResult, TransitionArgs, transition};
