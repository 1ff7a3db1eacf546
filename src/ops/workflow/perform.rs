//! The work of one attempt at a step: a registered operation, an agent or a landing.

use serde_json::{Value, json};

use super::job::Job;
use super::{agent, command};
use crate::error::{Code, Error, Result, Voice};
use crate::model::workflow::{Command, Failure, Header, TryEnding};
use crate::model::{State, Strategy};
use crate::ops::Context;
use crate::ops::landing::{self, MergeRequest, PassOutcome};
use crate::ops::task::Move;

pub(super) fn perform(cx: &Context, job: &Job) -> TryEnding {
    let outcome = match job.node.command() {
        Some(Command::Registered(name)) => command::run(cx, job, name),
        Some(Command::TaskPass) => pass(cx, job).map(TryEnding::Succeeded),
        Some(Command::DagMerge) => merge(cx, job).map(TryEnding::Succeeded),
        Some(Command::Identity) => Err(Error::internal("`identity` needs no process.")),
        None => agent::run(cx, job),
    };
    outcome.unwrap_or_else(|error| ending_for(cx, &error))
}

fn pass(cx: &Context, job: &Job) -> Result<Value> {
    let task = job.task(cx)?;
    // So it is if a crash came between the landing and its record here.
    if task.state == State::Done {
        return Ok(json!({"commit": task.work.landed_commit}));
    }
    let request = Move::new(cx, &task.namespace_id, &task.id)?
        .on_commit(job.commit.as_deref().unwrap_or_default());
    match landing::pass(&request)?.outcome {
        PassOutcome::Landed { commit, kept: None } => Ok(json!({"commit": commit})),
        PassOutcome::Landed {
            commit,
            kept: Some(kept),
        } => Ok(json!({"kept": kept, "commit": commit})),
        PassOutcome::SentBack(_) => Err(Error::new(
            Code::MergeConflict,
            "The task did not land.",
            "Its history says why.",
        )),
        PassOutcome::Refused { error, .. } => Err(error),
    }
}

fn merge(cx: &Context, job: &Job) -> Result<Value> {
    let Header {
        namespace_id,
        run_id,
        dag_id,
        ..
    } = &job.run;
    let input = cx
        .store
        .read(|db| db.run_input(&db.run_row(namespace_id, run_id)?))?;
    let squashes = input
        .get("strategy")
        .and_then(Value::as_str)
        .is_some_and(|it| it.eq_ignore_ascii_case("squash"));
    let request = MergeRequest {
        namespace_id: namespace_id.clone(),
        dag_id: dag_id.clone().unwrap_or_default(),
        strategy: if squashes {
            Strategy::Squash
        } else {
            Strategy::Merge
        },
        expected_source: job.commit.clone(),
    };
    Ok(json!({"commit": landing::merge_dag(cx, &request)?}))
}

pub(super) fn ending_for(cx: &Context, error: &Error) -> TryEnding {
    if cx.call.cancelled()
        || cx
            .store
            .read(|db| db.stopped_since())
            .is_ok_and(|since| since.is_some())
    {
        return TryEnding::Interrupted;
    }
    // It is a person who has to get a failed run going again.
    let reason = format!("{} {}", error.message, error.hint_in(Voice::Person));
    TryEnding::Failed {
        failure: Failure::OperationError,
        reason,
        output: None,
        may_retry: true,
    }
}
