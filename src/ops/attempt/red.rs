//! A DAG's branch that fails the checks by itself.

use crate::error::Result;
use crate::model::text::cli_command;
use crate::model::{CommitId, Dag, DagProblem, DagProblemKind, Namespace, Timestamp};
use crate::ops::base::project;
use crate::ops::{Context, landing};

/// What a check of the branch by itself has found.
pub struct BranchHealth {
    pub commit: CommitId,
    pub is_green: bool,
}

pub fn branch_tip(cx: &Context, namespace: &Namespace, dag: &Dag) -> Option<CommitId> {
    project::repo(cx, namespace)
        .ok()?
        .local_or_origin_tip(&dag.branch)
        .ok()?
}

/// Whether a run has found it red, and nobody has found it green since.
pub fn is_recorded_red(cx: &Context, dag: &Dag) -> Result<bool> {
    let troubles = cx.store.read(|db| db.dag_problems(&dag.namespace_id))?;
    Ok(troubles
        .iter()
        .any(|it| it.dag_id == dag.id && it.kind == DagProblemKind::Red))
}

pub fn record_red(cx: &Context, dag: &Dag, commit: Option<CommitId>, output: &str) -> Result<()> {
    let trouble = DagProblem {
        dag_id: dag.id.clone(),
        kind: DagProblemKind::Red,
        detail: output.to_owned(),
        command: cli_command("task add --dag", &dag.id, "") + " TITLE",
        commit,
        since: Timestamp::now(),
    };
    cx.store
        .write(|tx| tx.save_dag_problem(&dag.namespace_id, &trouble))
}

/// Checks the branch afresh and records what it finds. Once it is green, its tasks have fresh tries.
pub fn check_branch_again(cx: &Context, namespace: &Namespace, dag: &Dag) -> Result<BranchHealth> {
    let (commit, failure) = landing::check_branch(cx, namespace, dag)?;
    match &failure {
        Some(output) => record_red(cx, dag, Some(commit.clone()), output)?,
        None => cx.store.write(|tx| {
            tx.stop_counting_attempts_of_dag(&namespace.id, &dag.id)?;
            tx.clear_dag_problem(&namespace.id, &dag.id, DagProblemKind::Red)
        })?,
    }
    Ok(BranchHealth {
        commit,
        is_green: failure.is_none(),
    })
}
