//! The API for the agents that are working, and for their logs.

use serde::{Deserialize, Serialize};

use super::commands::{CommandStatus, Commands};
use crate::agents::{self, LogLine};
use crate::error::Result;
use crate::model::attempt::Attempt;
use crate::model::{DagId, NamespaceId, Timestamp};
use crate::ops::views::{self, Team};
use crate::ops::{Context, attempt};

const MAX_LOG_BYTES: usize = 256 * 1024;

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct TeamArgs {
    project: NamespaceId,
}

/// The data of the Team page.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct TeamReply {
    #[serde(flatten)]
    team: Team,
    /// The commands that were started from this board, and so can be stopped from it.
    commands: Vec<CommandStatus>,
}

pub fn team(commands: &Commands, cx: &Context, args: TeamArgs) -> Result<TeamReply> {
    Ok(TeamReply {
        commands: commands.list(&args.project),
        team: views::team(cx, &args.project)?,
    })
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct LogArgs {
    project: NamespaceId,
    attempt: i64,
}

/// The end of an attempt's log.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Log {
    lines: Vec<LogLine>,
    /// What the agent printed, without terminal escape codes.
    text: String,
    /// Whether the start of the log is left out.
    is_cut: bool,
    /// When the agent last printed something. `None` if the log does not exist.
    printed_at: Option<Timestamp>,
    dag_id: DagId,
    attempt: Attempt,
}

/// Returns the end of an attempt's log, both as raw text and as readable lines.
pub fn log(
    cx: &Context,
    LogArgs {
        project,
        attempt: id,
    }: LogArgs,
) -> Result<Log> {
    let attempt = attempt::find(cx, &project, id)?;
    let printed = attempt::log(cx, &attempt, MAX_LOG_BYTES)?;
    let text = anstream::adapter::strip_str(&printed).to_string();
    let status = attempt::log_status(cx, &attempt);
    Ok(Log {
        is_cut: status
            .as_ref()
            .is_some_and(|log| log.bytes > MAX_LOG_BYTES as u64),
        printed_at: status.map(|log| log.printed_at),
        lines: agents::parse_log(&text),
        text,
        dag_id: attempt.dag_id.clone().unwrap_or_default(),
        attempt,
    })
}
