//! Why a DAG that the run cannot take further is not done, and what a person can do about it.

use super::event::RunNeed;
use super::jobs::{Aside, Jobs};
use crate::error::{Action, Audience, Error, Result};
use crate::model::task::{Blocker, InboxKind, Situation};
use crate::model::text::{cli_command, short_list};
use crate::model::{Dag, TaskId};
use crate::ops::attempt::{Outlook, Prospect};
use crate::ops::{Context, views};

/// What `status` lists for the DAG, without the reviews that are the runner's to start and the merge that follows it.
pub fn listed(cx: &Context, dag: &Dag) -> Result<Vec<views::InboxItem>> {
    let mut needs = views::inbox(cx, &dag.namespace_id)?.listed;
    needs.retain(|need| {
        need.dag_id == dag.id && !matches!(need.kind, InboxKind::Review | InboxKind::Merge)
    });
    Ok(needs)
}

impl From<views::InboxItem> for RunNeed {
    fn from(
        views::InboxItem {
            kind,
            task_id,
            full_detail: why,
            command,
            action,
            ..
        }: views::InboxItem,
    ) -> Self {
        let (reason, hint) = match kind {
            InboxKind::Parked => (
                format!("Parked. {why}"),
                format!("Mend the cause, then run `{command}`, or run again with --retry."),
            ),
            InboxKind::Question => (
                format!("Its worker asks: {why}"),
                format!("Answer with `{command}`."),
            ),
            InboxKind::Red => (
                why,
                format!(
                    "Mend the branch, or add a task that does with `{command}`, and run again."
                ),
            ),
            _ => (why, format!("Run `{command}`.")),
        };
        Self {
            kind,
            task_id: task_id.non_empty().cloned(),
            reason,
            hint,
            action,
        }
    }
}

impl From<&Error> for RunNeed {
    fn from(error: &Error) -> Self {
        Self::halted(error.to_string(), error.hint_for(Audience::Person))
    }
}

/// What only this run knows of single tasks. `status` would call them ready, at work or waiting.
pub fn of_tasks(outlook: &Outlook, jobs: &Jobs) -> Vec<RunNeed> {
    let is_ours = |id: &&TaskId| {
        outlook
            .prospects
            .iter()
            .any(|prospect| prospect.task.id == **id)
    };
    let need = |Prospect {
                    task, situation, ..
                }: &Prospect| {
        let need = match (jobs.aside.get(&task.id), situation) {
            (_, Situation::Blocked(Blocker::Dependencies(ids))) => {
                let elsewhere: Vec<_> = ids.iter().filter(|id| !is_ours(id)).collect();
                let reason = format!(
                    "It waits for {}, of another DAG.",
                    short_list(Some(elsewhere).filter(|it| !it.is_empty())?)
                );
                let command = cli_command("task edit", &task.id, "");
                RunNeed {
                    action: Action::EditTask {
                        task_id: task.id.to_string(),
                    },
                    ..RunNeed::halted(
                        reason,
                        format!("Finish that first, or drop it with `{command}`."),
                    )
                }
            }
            (_, Situation::Blocked(_)) => return None,
            (Some(Aside::Refused(error)), _) => error.into(),
            (_, Situation::Working(doing)) => {
                let agent = doing
                    .agent
                    .as_ref()
                    .map_or("Another agent".to_owned(), |id| format!("The agent {id}"));
                let command = cli_command("task retry", &task.id, "");
                let hint = format!(
                    "Run again when it is done. If that agent is gone, run `{command}` first."
                );
                RunNeed {
                    action: Action::RetryTask {
                        task_id: task.id.to_string(),
                    },
                    ..RunNeed::halted(format!("{agent} has it."), hint)
                }
            }
            _ => return None,
        };
        Some(RunNeed {
            task_id: Some(task.id.clone()),
            ..need
        })
    };
    outlook.prospects.iter().filter_map(need).collect()
}

/// Several causes as the one detail that a `halted` need has.
pub fn as_detail(needs: &[RunNeed]) -> String {
    let line = |need: &RunNeed| match &need.task_id {
        Some(id) => format!("{id}: {}", need.reason),
        None => need.reason.clone(),
    };
    needs.iter().map(line).collect::<Vec<_>>().join("\n")
}
