//! The work of one attempt at a step: a registered operation, an agent or a landing.

use serde_json::{Value, json};

use super::{agent, command};
use crate::config::ProjectConfig;
use crate::error::{Code, Error, Result};
use crate::model::workflow::{Command, Ending, Facts, Failure, Header, Node, Run};
use crate::model::{State, Task, TaskId, Transition};
use crate::ops::Context;
use crate::ops::landing::{self, MergeArgs, Strategy};
use crate::ops::task::{self, TransitionArgs};

/// All that an attempt needs, fixed at the moment its decisions were found valid.
pub(super) struct Job {
    pub run: Header,
    pub node: Node,
    pub config: ProjectConfig,
    /// The commit that would land.
    pub commit: Option<String>,
    pub is_after_approval: bool,
    /// An earlier attempt was cut off, and may have got as far as its effect.
    pub resumes: bool,
}

impl Job {
    /// Records the start of an attempt.
    pub fn begin(run: &mut Run, at: usize, facts: &Facts, config: &ProjectConfig) -> Self {
        let node = run.workflow.nodes()[at].clone();
        let operation = match node.command() {
            Some(Command::Registered(name)) => config.operations.get(name),
            _ => None,
        };
        let resumes = run.steps[at].interrupted;
        run.begin(at, facts, operation.is_some_and(|operation| operation.external));
        Self {
            run: run.header.clone(),
            node,
            config: config.clone(),
            commit: run.steps[at].commit.clone(),
            is_after_approval: run.workflow.after_approval()[at],
            resumes,
        }
    }

    pub fn perform(&self, cx: &Context) -> Ending {
        let outcome = match self.node.command() {
            Some(Command::Registered(name)) => command::run(cx, self, name),
            Some(Command::TaskPass) => self.pass(cx).map(Ending::Succeeded),
            Some(Command::DagMerge) => self.merge(cx).map(Ending::Succeeded),
            Some(Command::Identity) => Err(Error::internal("`identity` needs no process.")),
            None => agent::run(cx, self),
        };
        outcome.unwrap_or_else(|error| ending_for(cx, &error))
    }

    pub fn task(&self, cx: &Context) -> Result<Task> {
        let id = self.run.task_id.clone().unwrap_or_default();
        cx.store.read(|db| db.task(&self.run.namespace_id, &id))
    }

    fn pass(&self, cx: &Context) -> Result<Value> {
        let mut task = self.task(cx)?;
        let mut output = json!({});
        // Done already, if a crash came between the landing and its record here.
        if task.state != State::Done {
            let args = TransitionArgs {
                commit: self.commit.clone().unwrap_or_default(),
                ..on_behalf(&self.run, &task.id, Transition::Pass)
            };
            if let Some(kept) = task::transition(cx, args)?.kept {
                output["kept"] = json!(kept);
            }
            task = self.task(cx)?;
        }
        if task.state != State::Done {
            return Err(Error::new(Code::MergeConflict, "The task did not land.", "task_history says why."));
        }
        output["commit"] = json!(task.work.landed_commit);
        Ok(output)
    }

    fn merge(&self, cx: &Context) -> Result<Value> {
        let Header { namespace_id, run_id, dag_id, input_hash, .. } = &self.run;
        let payloads = cx.store.read(|db| db.run_payloads(&db.run_row(namespace_id, run_id)?))?;
        let input: Value =
            payloads.get(input_hash).and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
        let squashes = input["strategy"].as_str().is_some_and(|strategy| strategy.eq_ignore_ascii_case("squash"));
        let args = MergeArgs {
            namespace_id: namespace_id.clone(),
            dag_id: dag_id.clone().unwrap_or_default(),
            strategy: squashes.then_some(Strategy::Squash),
            expected_source: self.commit.clone(),
        };
        Ok(json!({"commit": landing::merge_dag(cx, args)?.commit}))
    }
}

pub(super) fn ending_for(cx: &Context, error: &Error) -> Ending {
    if error.code == Code::Stopped || cx.call.cancelled() {
        return Ending::Interrupted;
    }
    let reason = format!("{} {}", error.message, error.hint);
    Ending::Failed { failure: Failure::OperationError, reason, output: None, may_retry: true }
}

/// Sends the run's task back to its worker.
pub(super) fn rework(cx: &Context, run: &Header, task_id: &TaskId, reason: &str) -> Result<()> {
    let args = TransitionArgs { reason: reason.into(), ..on_behalf(run, task_id, Transition::Rework) };
    task::transition(cx, args).map(drop)
}

fn on_behalf(run: &Header, task_id: &TaskId, transition: Transition) -> TransitionArgs {
    let mut args = TransitionArgs::new(&run.namespace_id, task_id, transition);
    args.metadata.insert("actor".into(), run.run_id.clone());
    args
}
