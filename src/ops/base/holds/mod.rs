//! Workflow holds, as task and DAG operations see them.
//!
//! A *hold* is a workflow's gate on a task or a DAG: while a workflow run holds one, only that
//! workflow may land it. This module decides who may land what, and lists the decisions that
//! workflow runs are waiting for. It never advances a workflow run; `ops::workflow`, a higher
//! layer, does that.

mod permission;
mod runs;
mod target;

pub use permission::{Holds, guard_delete};
pub use runs::{
    DagTip, PendingDecision, approve_command, current_facts, dag_tip, end_run, outage_waits,
    pending_decisions,
};
pub use target::{HoldTarget, revision_of};
