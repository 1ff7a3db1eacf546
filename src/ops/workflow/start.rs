//! `workflow_start`.

use super::args::RunArgs;
use super::drive::advance;
use super::open::{StartArgs, check_fit, checked_input, create, plan, started_before};
use super::tracked::permission;
use super::view::RunView;
use crate::error::Result;
use crate::ops::Context;
use crate::ops::base::holds::Holds;
use crate::ops::base::locks::TaskLock;

pub fn start(cx: &Context, args: StartArgs) -> Result<RunView> {
    advance(cx, begin(cx, &args)?)
}

/// Records the run, and leaves its steps to [`advance`].
pub fn begin(cx: &Context, args: &StartArgs) -> Result<RunArgs> {
    let ns = &args.namespace_id;
    permission(cx, ns)?;
    let input = checked_input(&args.input)?;
    let holds = Holds::read(cx, &cx.store.read(|db| db.namespace(ns))?)?;
    // A landing that has asked its last guard goes first, and one that has not will see the hold.
    let _lock = args
        .task_id
        .given()
        .map(|id| TaskLock::wait_for(cx, ns, id))
        .transpose()?;
    cx.store.write(|tx| {
        let (header, workflow) = plan(cx, tx, args, &input, &holds)?;
        if let Some(same) = started_before(tx, &header)? {
            return Ok(same);
        }
        check_fit(tx, &header, &workflow, &holds)?;
        create(tx, header, workflow, input)
    })
}

/// What starts a run like that one: the same workflow and input, on the same task or DAG.
pub fn repeat_of(cx: &Context, run: &RunArgs) -> Result<StartArgs> {
    cx.store.read(|db| {
        let row = db.run_row(&run.namespace_id, &run.run_id)?;
        Ok(StartArgs {
            input: db.run_input(&row)?,
            namespace_id: row.header.namespace_id,
            workflow_id: row.header.workflow_id,
            task_id: row.header.task_id.unwrap_or_default(),
            dag_id: row.header.dag_id.unwrap_or_default(),
            idempotency_key: String::new(),
        })
    })
}
