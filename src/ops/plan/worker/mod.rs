//! Workers: their profiles, and whether they are busy.

mod default;
mod profile;
mod view;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

pub use default::{DEV, default_id, enlist};
pub use profile::{register, update};
pub use view::{Status, WorkerView, Workload, views};

use crate::error::Result;
use crate::model::{NamespaceId, Timestamp, WorkerId};
use crate::ops::Context;
use crate::ops::base::args::WholeListArgs;
use crate::ops::base::page::Page;

#[derive(Default, Deserialize, JsonSchema)]
pub struct GetArgs {
    pub namespace_id: NamespaceId,
    pub worker_id: WorkerId,
}

pub fn get(
    cx: &Context,
    GetArgs {
        namespace_id,
        worker_id,
    }: GetArgs,
) -> Result<WorkerView> {
    cx.store.read(|db| {
        Ok(Workload::read(db, &namespace_id)?.view(db.worker(&namespace_id, &worker_id)?))
    })
}

pub fn list(cx: &Context, args: WholeListArgs) -> Result<Page> {
    let workers = cx.store.read(|db| views(db, &args.namespace_id))?;
    let brief = |view: &WorkerView| json!({"id": view.worker.id, "name": view.worker.profile.name, "status": view.status});
    Page::of(cx, "workers", &args.page, &workers, brief)
}

#[derive(Serialize)]
pub struct StatusReply {
    namespace_id: NamespaceId,
    worker_id: WorkerId,
    status: Status,
    checked_at: Timestamp,
}

pub fn status(cx: &Context, args: GetArgs) -> Result<StatusReply> {
    let WorkerView { worker, status } = get(cx, args)?;
    Ok(StatusReply {
        namespace_id: worker.namespace_id,
        worker_id: worker.id,
        status,
        checked_at: Timestamp::now(),
    })
}
