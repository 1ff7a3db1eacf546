//! From a goal to the text of a plan: planners are consulted until one gives a sound plan or asks a question.

use super::consult::{Consultation, Consulted, consult};
use super::event::{Event, RunNeed};
use super::options::{Interrupt, Options};
use super::purse;
use crate::error::{Code, Error, Result};
use crate::model::DagId;
use crate::model::plan::Request;
use crate::model::text::{clip, pluralize};
use crate::model::workflow::secrets::redact;
use crate::ops::Context;
use crate::ops::attempt::AgentRole;
use crate::ops::attempt::planner::{self, Commission, Flop, Reply};
use crate::ops::plan::markdown;

const TITLE_BYTES: usize = 200;

pub struct Goal {
    pub request: Request,
    /// The file that holds its words, relative to the repository, if it lies there.
    pub document: Option<String>,
    /// Empty for the default, like the id in the run's options.
    pub branch: String,
}

pub enum Drafted {
    Plan(String),
    Question(String),
    Interrupted,
}

pub fn draft(
    cx: &Context,
    options: &Options,
    interrupt: &Interrupt,
    goal: &Goal,
    tell: &mut dyn FnMut(Event),
) -> Result<Drafted> {
    let ns = &options.namespace_id;
    let (namespace, (runtime, _)) = (cx.store.read(|db| db.namespace(ns))?, options.runtimes(cx)?);
    let (base, commit) = markdown::starting_point(
        cx,
        ns,
        &options.dag_id.clone().unwrap_or_default(),
        &goal.branch,
    )?;
    if options.max_cost_usd.is_some() && !runtime.may_report_cost() {
        tell(Event::Warning(purse::cannot_hold(&runtime.name)));
    }
    let title = clip(
        goal.request.text.lines().next().unwrap_or_default(),
        TITLE_BYTES,
    );
    let mut last_try = None;
    for number in 1..=options.attempts {
        let (request, document) = (&goal.request, goal.document.as_deref());
        let commission = Commission {
            namespace: &namespace,
            base: &base,
            request,
            document,
            last_try: last_try.as_ref(),
        };
        let consultation = Consultation {
            dag_id: DagId::default(),
            role: AgentRole::Planner,
            commit: &commit,
            title: &title,
            briefing: &planner::briefing(cx, &commission, &runtime)?,
            allow: Vec::new(),
            number,
        };
        last_try = Some(
            match consult(cx, options, interrupt, &consultation, tell)? {
                Consulted::Answered(_, answer) => match Reply::of(&answer) {
                    Reply::Plan(plan) => return Ok(Drafted::Plan(plan)),
                    Reply::Question(question) => return Ok(Drafted::Question(question)),
                    Reply::Faulty(flop) => {
                        tell(Event::PlanSentBack(redact(&flop.why).to_string()));
                        flop
                    }
                },
                Consulted::Failed(why) => Flop {
                    why,
                    plan: String::new(),
                },
                Consulted::Halted(RunNeed { reason, hint, .. }) => {
                    // With no DAG yet, a bare `agentflow run` would not go on from here.
                    let hint = hint.replace("`agentflow run`", "the same command");
                    return Err(Error::new(
                        Code::Stopped,
                        format!("Nothing is planned. {reason}"),
                        hint,
                    ));
                }
                Consulted::Interrupted => return Ok(Drafted::Interrupted),
            },
        );
    }
    let why = last_try
        .map(|flop| redact(&flop.why).to_string())
        .unwrap_or_default();
    Err(Error::invalid(
        format!(
            "The planner gave no sound plan in {}. {why}",
            pluralize(options.attempts, "attempt")
        ),
        "Repeat the command with a clearer goal, or write the plan yourself and give it with `agentflow run --plan FILE`.",
    ))
}
