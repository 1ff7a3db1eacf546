//! Tasks: planning them, reading them, and every move of the state machine except landing.

mod briefing;
mod claim;
mod create;
mod diff;
mod launch;
mod read;
mod release;
mod start;
mod submit;
mod transition;
mod update;
mod view;
mod watch;

use schemars::JsonSchema;
use serde::Deserialize;

pub use claim::{Claim, ClaimArgs, ClaimRole, claim};
pub use create::{create, create_batch, insert};
pub use diff::{ShownDiff, diff, shown_diff, whole_diff};
pub use launch::{PreparedTask, WorkerLaunch, dispatch, prepare_start};
pub use read::{QueriedTask, get, history, list, query};
pub use release::{park, unpark};
pub use start::enter_worktree;
pub use submit::capture_review;
pub use transition::{Move, Moved, TransitionArgs, guard_same_commit, transition};
pub use update::update;
pub use view::{TaskView, plain_number};
pub use watch::{StaleTask, stale_tasks, worker_sync};

use super::Context;
use crate::model::text::some_of;
use crate::model::{Metadata, NamespaceId, TaskId, Work};

#[derive(Clone, Default, Deserialize, JsonSchema)]
pub struct TaskArgs {
    pub namespace_id: NamespaceId,
    pub task_id: TaskId,
}

/// Drops the keys that only the server writes, and says so.
fn drop_server_keys(cx: &Context, metadata: &mut Metadata) {
    let dropped = some_of(metadata.keys().filter(|key| Work::owns_key(key)));
    if !dropped.is_empty() {
        metadata.retain(|key, _| !Work::owns_key(key));
        cx.warn(format!("Ignored in metadata, since only the server records them: {dropped}."));
    }
}
