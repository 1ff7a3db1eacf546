//! The API that starts agents: on a DAG, a goal, an amendment or the whole backlog. Each does the
//! same as `agentflow run --stay` or `agentflow amend --stay`, as a command inside the server.

use serde::Deserialize;

use super::commands::{AgentArgs, Command, CommandKind, CommandStage, CommandStatus, Commands};
use crate::error::{Audience, Code, Error, Result};
use crate::model::comment::Comment;
use crate::model::goal::Goal;
use crate::model::{Dag, DagId};
use crate::ops::base::locks::AmendmentLock;
use crate::ops::base::runners;
use crate::ops::plan::backlog;
use crate::ops::plan::markdown::{self, PlanArgs, amend};
use crate::ops::{Context, comments};
use crate::runner::{self, BacklogOptions, Event, Options, Unplanned};

/// The draft slot of the Amend dialog's text box.
const AMENDMENT_SLOT: &str = "amendment";

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct RunArgs {
    #[serde(flatten)]
    agents: AgentArgs,
    dag: DagId,
    /// Whether to add one more task to fix the findings of the final review.
    #[serde(default)]
    retry: bool,
}

/// Runs a DAG, after planning any amendment that is still pending.
pub fn run_dag(commands: &Commands, cx: &Context, args: RunArgs) -> Result<CommandStatus> {
    let options = Options {
        retry: args.retry,
        final_review: args.retry.then_some(true),
        ..args.agents.to_options(cx)?
    };
    let ns = &options.namespace_id;
    let (dag, amendments) = cx
        .store
        .read(|db| Ok((db.dag(ns, &args.dag)?, db.amendment_counts(ns, &args.dag)?)))?;
    commands.start(cx, options, status_of(&dag), move |command| {
        if amendments.pending > 0 && !dag.has_ended() && !plan_amendments(command, &dag, None)? {
            return Ok(());
        }
        run(command, &dag)
    })
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct AmendArgs {
    #[serde(flatten)]
    agents: AgentArgs,
    dag: DagId,
    text: String,
    #[serde(default)]
    quick: bool,
}

pub fn amend(commands: &Commands, cx: &Context, args: AmendArgs) -> Result<CommandStatus> {
    let options = args.agents.to_options(cx)?;
    let ns = &options.namespace_id;
    let dag = cx.store.read(|db| db.dag(ns, &args.dag))?;
    commands.start(cx, options, status_of(&dag), move |command| {
        let cx = &command.cx;
        if args.quick {
            amend::record_as_task(cx, &dag, &args.text)?;
        } else {
            let lock = amend::record_for_planner(cx, &dag, &args.text)?;
            if !plan_amendments(command, &dag, lock)? {
                return Ok(());
            }
        }
        run_unless_running(command, &dag)
    })
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct GoalArgs {
    #[serde(flatten)]
    agents: AgentArgs,
    goal: GoalSource,
    #[serde(default)]
    quick: bool,
    /// Empty for the default.
    #[serde(default)]
    base: String,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
enum GoalSource {
    /// A goal of the backlog.
    Id(String),
    Text(String),
}

/// Plans a goal with the person, and runs its DAG. A new goal is first put in the backlog, so that
/// its words outlive a planner that fails or a server that stops.
pub fn start_goal(commands: &Commands, cx: &Context, args: GoalArgs) -> Result<CommandStatus> {
    let options = Options {
        quick: args.quick,
        ..args.agents.to_options(cx)?
    };
    let ns = &options.namespace_id;
    let plan_args = PlanArgs {
        namespace_id: ns.clone(),
        base: args.base,
        will_run: true,
        is_quick: args.quick,
        ..PlanArgs::default()
    };
    // A wrong base is refused before anything is stored. The command repeats the warnings.
    markdown::starting_point(&cx.for_call(cx.call.clone()), &plan_args)?;
    let goal = match &args.goal {
        GoalSource::Id(id) => backlog::open_goal(cx, ns, id)?,
        GoalSource::Text(text) => backlog::find_or_defer(cx, ns, text)?,
    };
    let status = CommandStatus {
        title: goal.title.clone(),
        goal_id: goal.id.clone(),
        ..CommandStatus::default()
    };
    commands.start(cx, options, status, move |command| {
        let Some(dag) = plan_goal(command, &goal, plan_args)? else {
            return Ok(());
        };
        command.update(|status| status.dag_id = dag.id.clone());
        run_unless_running(command, &dag)
    })
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct BacklogArgs {
    #[serde(flatten)]
    agents: AgentArgs,
    #[serde(default)]
    quick: bool,
    /// Whether each finished goal gets a pull request.
    #[serde(default)]
    push: bool,
    #[serde(default)]
    base: String,
}

pub fn run_backlog(commands: &Commands, cx: &Context, args: BacklogArgs) -> Result<CommandStatus> {
    let options = Options {
        quick: args.quick,
        ..args.agents.to_options(cx)?
    };
    let backlog = BacklogOptions {
        base: args.base,
        push: args.push,
    };
    let status = CommandStatus {
        kind: CommandKind::Backlog,
        title: "The backlog".into(),
        ..CommandStatus::default()
    };
    commands.start(&cx.pushing(args.push), options, status, move |command| {
        let tell = &mut |event| match event {
            // A goal that has no DAG yet has no inbox item that could say why it stopped.
            Event::Staying(items) => {
                let reasons = items.into_iter().map(|item| item.reason).collect();
                command.update(|status| status.notes = reasons);
                command.enter(CommandStage::Working);
            }
            Event::News(news) => {
                command.update(|status| status.notes = vec![news]);
                command.enter(CommandStage::Working);
            }
            event => command.show(event),
        };
        let (cx, options) = (&command.cx, &command.options);
        let summary = runner::run_backlog(cx, options, &backlog, &command.interrupt, tell)?;
        summary.stopped_because.map_or(Ok(()), |reason| {
            let hint = "Run the backlog again to continue.";
            Err(Error::new(Code::Stopped, reason, hint))
        })
    })
}

fn status_of(dag: &Dag) -> CommandStatus {
    CommandStatus {
        title: dag.title.clone(),
        dag_id: dag.id.clone(),
        ..CommandStatus::default()
    }
}

fn run(command: &Command, dag: &Dag) -> Result<()> {
    let Command { cx, interrupt, .. } = command;
    let options = Options {
        dag_id: Some(dag.id.clone()),
        ..command.options.clone()
    };
    let run_once =
        |options: &Options| runner::run(cx, options, interrupt, &mut |it| command.show(it));
    runner::run_with_late_amendments(cx, dag, &options, run_once).map(drop)
}

/// Like [`run`], but leaves the work to a run that already has the DAG.
fn run_unless_running(command: &Command, dag: &Dag) -> Result<()> {
    let cx = &command.cx;
    if runners::is_active(cx, &dag.namespace_id, &dag.id) {
        return Ok(());
    }
    runner::unless_running(cx, dag, run(command, dag)).map(drop)
}

/// Returns the goal's DAG, or `None` if the person rejected or stopped the planning.
fn plan_goal(command: &Command, goal: &Goal, args: PlanArgs) -> Result<Option<Dag>> {
    let cx = &command.cx;
    let to_plan = runner::Goal {
        request: backlog::request_of(goal),
        document: None,
    };
    let (plan, error) = match command.conversation().plan_goal(to_plan, args) {
        Ok(stored) => {
            return backlog::promote(cx, &goal.namespace_id, &goal.id, &stored.dag_id).map(Some);
        }
        Err(Unplanned::Failed { error, plan }) => (plan, Some(*error)),
        Err(Unplanned::Stopped { plan }) if command.interrupt.is_raised() => (plan, None),
        Err(_) => return Ok(None),
    };
    let subject = format!("goal/{}", goal.id);
    let said = command.said.take().join("\n\n");
    let id = &command.options.run_id;
    keep_as_draft(command, &subject, format!("replies {id}"), said);
    keep_as_draft(
        command,
        &subject,
        format!("plan {id}"),
        plan.unwrap_or_default(),
    );
    error.map_or(Ok(None), Err)
}

/// Returns whether the amendments have been planned.
fn plan_amendments(command: &Command, dag: &Dag, lock: Option<AmendmentLock>) -> Result<bool> {
    match command.conversation().plan_amendments(dag, lock) {
        Ok(()) => return Ok(true),
        Err(Unplanned::Failed { mut error, .. }) => {
            if error.code != Code::InvalidTransition {
                error.message += " The amendment is stored, and the next run plans it.";
            }
            return Err(*error);
        }
        Err(Unplanned::Withdrawn(texts)) => {
            let subject = format!("dag/{}", dag.id);
            let drafts = comments::drafts(&command.cx, &dag.namespace_id)?;
            let is_typed = |it: &Comment| it.subject == subject && it.slot == AMENDMENT_SLOT;
            let typed_since = drafts.into_iter().filter(is_typed).map(|draft| draft.text);
            let text = Vec::from_iter(texts.into_iter().chain(typed_since)).join("\n\n");
            keep_as_draft(command, &subject, AMENDMENT_SLOT.into(), text);
        }
        Err(Unplanned::Stopped { .. } | Unplanned::Unanswered(_)) => {}
    }
    Ok(false)
}

/// Saves text that nothing else has stored, so that the Inbox lists it under the unsent drafts.
fn keep_as_draft(command: &Command, subject: &str, slot: String, text: String) {
    let draft = Comment {
        subject: subject.to_owned(),
        slot,
        text,
        place: None,
    };
    if let Err(error) = comments::save_draft(&command.cx, &command.options.namespace_id, &draft) {
        command.note(error.explain_to(Audience::Person));
    }
}
