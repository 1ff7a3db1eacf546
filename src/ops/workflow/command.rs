//! A step that runs a registered operation.

use std::time::Duration;

use serde_json::json;

use super::job::Job;
use super::liveness;
use crate::error::{Error, Result};
use crate::git::Repo;
use crate::model::CommitId;
use crate::model::workflow::{Failure, MAX_PAYLOAD_BYTES, TryEnding, secrets};
use crate::ops::Context;
use crate::ops::base::project;
use crate::ops::workspace::{self, Site, operation};
use crate::process::{self, End, ProcessOutcome};

const KEPT_STDERR_BYTES: usize = 8 << 10;
const REASON_BYTES: usize = 2_000;

pub(super) fn run(cx: &Context, job: &Job, name: &str) -> Result<TryEnding> {
    if operation::registered(&job.config, name)?.external && !job.is_after_approval {
        let message = format!(
            "The operation {name:?} is `external`, and no approval comes before this step."
        );
        return Err(Error::invalid(
            message,
            "Add an `approval` node before it, with workflow_save.",
        )
        .for_person("Add an `approval` node before it, then run `agentflow workflow save FILE`."));
    }
    let site = site(cx, job)?;
    let ran_on = clean_head(&site).filter(|head| Some(head) == job.commit.as_ref());
    let mut command = operation::command(cx, &job.config, name, &site)?;
    command
        .env
        .push(("AGENTFLOW_RUN_ID".into(), job.run.run_id.clone()));
    command.env.push((
        "AGENTFLOW_COMMIT".into(),
        job.commit.as_deref().unwrap_or_default().to_owned(),
    ));
    command.timeout = command.timeout.min(
        job.node
            .timeout_seconds
            .map_or(Duration::MAX, Duration::from_secs),
    );

    let keeper = liveness::keeper(cx, &(&job.run).into(), &job.node.node_id)?;
    let outcome = keeper.spawn(&command)?.wait(|| !cx.call.cancelled());
    // A step may well mean to leave something running, such as what it has deployed.
    keeper.let_go();
    Ok(if outcome.end == End::Stopped {
        TryEnding::Interrupted
    } else {
        ending(name, outcome, ran_on)
    })
}

/// The task's worktree, else the main checkout.
fn site(cx: &Context, job: &Job) -> Result<Site> {
    let (ns, dag_id) = (
        &job.run.namespace_id,
        job.run.dag_id.clone().unwrap_or_default(),
    );
    let (namespace, dag) = cx
        .store
        .read(|db| Ok((db.namespace(ns)?, db.find_dag(ns, &dag_id)?)))?;
    let task = job.run.task_id.as_ref().map(|_| job.task(cx)).transpose()?;
    let repo = project::repo(cx, &namespace)?;
    let worktree = task
        .as_ref()
        .and_then(|task| workspace::worktree_path(&repo, task));
    Ok(Site {
        namespace_id: ns.clone(),
        dag_id,
        task_id: job.run.task_id.clone().unwrap_or_default(),
        branch: dag.map(|dag| dag.branch),
        dir: worktree.unwrap_or(repo.root()).to_owned(),
    })
}

/// The commit that the folder's files are exactly, if any.
fn clean_head(site: &Site) -> Option<CommitId> {
    let checkout = Repo::open(&site.dir).ok()?;
    checkout
        .head()
        .ok()?
        .commit
        .filter(|_| checkout.dirty_files().is_ok_and(|files| files.is_empty()))
}

fn ending(name: &str, outcome: ProcessOutcome, ran_on: Option<CommitId>) -> TryEnding {
    // Each is redacted before it is cut, so that no cut leaves half a credential unrecognised.
    let redacted_tail = |text: &str, bytes| {
        process::tail(&secrets::redact(process::tail(text, 4 * bytes)), bytes).to_owned()
    };
    let stderr = redacted_tail(&outcome.stderr, KEPT_STDERR_BYTES);
    if outcome.succeeded() {
        // Too long an output is rejected whole, so it needs no redacting.
        let is_kept = outcome.stdout.len() <= MAX_PAYLOAD_BYTES;
        let stdout = if is_kept {
            secrets::redact(&outcome.stdout)
        } else {
            outcome.stdout
        };
        return TryEnding::Succeeded(json!({"stdout": stdout, "stderr": stderr, "commit": ran_on}));
    }
    let kept = ProcessOutcome {
        stdout: redacted_tail(&outcome.stdout, KEPT_STDERR_BYTES),
        stderr,
        ..outcome
    };
    TryEnding::Failed {
        failure: if kept.end == End::TimedOut {
            Failure::Timeout
        } else {
            Failure::OperationError
        },
        reason: format!("{name} {}.\n{}", kept.end, kept.tail(REASON_BYTES))
            .trim_end()
            .into(),
        output: Some(json!({"stdout": kept.stdout, "stderr": kept.stderr})),
        may_retry: true,
    }
}
