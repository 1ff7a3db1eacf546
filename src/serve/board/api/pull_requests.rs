//! The API for a DAG's pull request, which does the same as `agentflow pr`.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::commands::{AgentArgs, CommandKind, CommandStage, CommandStatus, Commands};
use crate::error::{Action, Code, Error, Result};
use crate::model::DagId;
use crate::model::pull_request::Link;
use crate::ops::Context;
use crate::runner::{self, Interrupt, Options, PushOptions, PushSummary, WatchOptions};

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct PushArgs {
    /// The options apply to the rounds of a watch.
    #[serde(flatten)]
    agents: AgentArgs,
    dag: DagId,
    #[serde(default)]
    draft: bool,
    #[serde(default)]
    watch: bool,
    /// The reasons for caution that the person has read, exactly as an earlier refusal gave them.
    #[serde(default)]
    confirmed: String,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Pushed {
    link: Option<Link>,
}

/// Pushes the DAG and opens or updates its pull request. A watch then continues in the background.
pub fn push(commands: &Commands, cx: &Context, args: PushArgs) -> Result<Pushed> {
    let PushArgs {
        agents,
        dag,
        draft,
        watch,
        confirmed,
    } = args;
    let cx = &cx.pushing(true);
    let dag = cx.store.read(|db| db.dag(&agents.project, &dag))?;
    let options = Options {
        dag_id: Some(dag.id.clone()),
        ..match watch {
            true => agents.to_options(cx)?,
            false => Options::new(agents.project)?,
        }
    };
    let confirm = |reasons: &str| {
        if reasons == confirmed {
            return Ok(true);
        }
        let action = Action::PushDag {
            dag_id: dag.id.to_string(),
            draft,
            watch,
            yes: true,
        };
        let hint = action.introduced_by("If it is all right,");
        let message = "Nothing was pushed. Look at this first:";
        Err(Error::new(Code::Stopped, message, hint).with_output(reasons))
    };
    let once = PushOptions {
        draft,
        confirm: Some(&confirm),
        // The person is waiting for the reply, so an outage is reported at once.
        wait_out: Some(Duration::ZERO),
        watch: None,
    };
    let tell = &mut |event| {
        if let runner::Event::Warning(warning) = event {
            cx.warn(warning);
        }
    };
    let pushed = runner::push(cx, &dag, &options, once, &Interrupt::default(), tell)?;
    let link = link_or_refusal(pushed)?;
    if watch {
        let status = CommandStatus {
            kind: CommandKind::Watch,
            title: dag.title.clone(),
            dag_id: dag.id.clone(),
            ..CommandStatus::default()
        };
        commands.start(cx, options, status, move |command| {
            let confirm = |reasons: &str| Ok(reasons == confirmed);
            let watching = PushOptions {
                draft,
                confirm: Some(&confirm),
                wait_out: None,
                watch: Some(WatchOptions::DEFAULT),
            };
            command.enter(CommandStage::Working);
            let (cx, options) = (&command.cx, &command.options);
            let tell = &mut |event| command.show(event);
            // Whatever needs a person later becomes an inbox item.
            runner::push(cx, &dag, options, watching, &command.interrupt, tell).map(drop)
        })?;
    }
    Ok(Pushed { link })
}

fn link_or_refusal(pushed: PushSummary) -> Result<Option<Link>> {
    match pushed.inbox.into_iter().next() {
        Some(item) => Err(Error::new(Code::Forge, item.reason, item.hint)),
        None => Ok(pushed.link),
    }
}
