//! The reply of `task_claim`.

use std::path::PathBuf;

use serde::Serialize;

use crate::error::Result;
use crate::model::AgentId;
use crate::ops::Context;
use crate::ops::situation::Idle;
use crate::ops::task::{self, Claim, ClaimArgs, Claimed};
use crate::ops::views::TaskView;

#[derive(Serialize)]
#[serde(untagged)]
pub enum ClaimReply {
    Taken {
        task: Box<TaskView>,
        agent_id: AgentId,
        worktree_path: PathBuf,
        briefing: String,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        resumed: bool,
    },
    Nothing {
        task: (),
        reason: Idle,
        hint: String,
    },
}

pub fn claim(cx: &Context, args: ClaimArgs) -> Result<ClaimReply> {
    Ok(match task::claim(cx, args)? {
        Claim::Nothing { reason, hint } => ClaimReply::Nothing {
            task: (),
            reason,
            hint,
        },
        Claim::Taken(claimed) => {
            let Claimed {
                task,
                agent: agent_id,
                briefing,
                resumed,
            } = *claimed;
            let worktree_path = task
                .work
                .checkout
                .as_ref()
                .map(|it| it.worktree_path.clone())
                .unwrap_or_default();
            let task = Box::new(TaskView::from(task).brief(true));
            ClaimReply::Taken {
                task,
                agent_id,
                worktree_path,
                briefing,
                resumed,
            }
        }
    })
}
