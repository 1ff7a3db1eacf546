//! `workflow_start`.

use super::drive::advance;
use super::open::{StartArgs, check_fit, checked_input, create, plan, started_before};
use super::tracked::permission;
use super::view::RunView;
use crate::error::Result;
use crate::ops::Context;
use crate::ops::base::holds::Holds;
use crate::ops::base::locks::TaskLock;

pub fn start(cx: &Context, args: StartArgs) -> Result<RunView> {
    let ns = &args.namespace_id;
    permission(cx, ns)?;
    let input = checked_input(&args.input)?;
    let holds = Holds::read(cx, &cx.store.read(|db| db.namespace(ns))?)?;
    // A landing that has asked its last guard goes first, and one that has not will see the hold.
    let lock = args.task_id.given().map(|id| TaskLock::wait_for(cx, ns, id)).transpose()?;
    let run = cx.store.write(|tx| {
        let (header, workflow) = plan(cx, tx, &args, &input, &holds)?;
        if let Some(same) = started_before(tx, &header)? {
            return Ok(same);
        }
        check_fit(tx, &header, &workflow, &holds)?;
        create(tx, header, workflow, input)
    })?;
    drop(lock);
    advance(cx, run)
}
