//! The ticket protocol: a leader prepares a task, spawns an agent, then starts the task in that agent's name.

use crate::error::{Code, Error, Result};
use crate::model::task::{HolderReport, Ticket, TicketState};
use crate::model::{AgentId, DeclaredRoute, Task, Timestamp, random_id};
use crate::ops::Context;

pub(super) fn issue(cx: &Context) -> Result<Ticket> {
    let issued_at = Timestamp::now().whole_seconds();
    let expires_at = issued_at.plus(cx.settings.ticket_ttl).whole_seconds();
    Ok(Ticket {
        value: random_id("lt_")?,
        state: TicketState::Issued,
        issued_at,
        expires_at,
    })
}

/// What the metadata of a `start` or `resume` says of the agent that was spawned.
pub(super) struct Presented {
    pub ticket: Option<String>,
    pub agent: Option<AgentId>,
    pub report: HolderReport,
}

impl Presented {
    /// A task that never had a ticket starts without one, unless the call speaks of a spawned agent.
    pub fn guard(&self, task: &Task) -> Result<()> {
        let Self {
            ticket: presented,
            agent,
            report,
        } = self;
        let status = report.get(HolderReport::STATUS);
        if task.work.ticket.is_none() && presented.is_none() && agent.is_none() && status.is_none()
        {
            return Ok(());
        }
        let declared_model = DeclaredRoute::of_task(&task.metadata).model;
        let fault = match (presented, &task.work.ticket) {
            (None, _) => "metadata has no launch.ticket".to_owned(),
            (Some(_), None) => "the task has no ticket".to_owned(),
            (Some(presented), Some(ticket)) if *presented != ticket.value => {
                "launch.ticket is not its latest".to_owned()
            }
            (_, Some(ticket)) if ticket.state != TicketState::Issued => {
                format!("its ticket is {}", ticket.state)
            }
            (_, Some(ticket)) if !ticket.is_good(Timestamp::now()) => {
                format!("its ticket expired at {}", ticket.expires_at)
            }
            _ if agent.is_none() => "metadata has no worker_agent_id".to_owned(),
            _ if report.get("provider").is_none() => "metadata has no runtime.provider".to_owned(),
            _ if status != Some("started") => {
                "runtime.status in metadata is not \"started\"".to_owned()
            }
            _ if !declared_model.is_empty() && report.get("model") != Some(&declared_model) => {
                format!(
                    "it asks for the model {declared_model:?}, and runtime.model in metadata is not that"
                )
            }
            _ => return Ok(()),
        };
        Err(Error::new(
            Code::LaunchTicket,
            format!("The task {:?} cannot start: {fault}.", &*task.id),
            "Give metadata {\"launch.ticket\" (from task_prepare_start), \"worker_agent_id\", \"runtime.provider\", \
             \"runtime.status\": \"started\"}. Or let the agent call task_claim, which needs no ticket.",
        ))
    }
}
