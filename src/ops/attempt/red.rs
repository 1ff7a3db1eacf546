//! A DAG's branch that fails the checks by itself.

use crate::error::Result;
use crate::model::text::command_on;
use crate::model::{CommitId, Dag, Namespace, Timestamp, Trouble, TroubleKind};
use crate::ops::base::project;
use crate::ops::{Context, landing};

pub struct RedBranch {
    /// The tip that was found red, if that is known.
    pub commit: Option<CommitId>,
}

pub fn branch_tip(cx: &Context, namespace: &Namespace, dag: &Dag) -> Option<CommitId> {
    project::repo(cx, namespace).ok()?.known_tip(&dag.branch).ok()?
}

impl RedBranch {
    /// Whether a run has found it red, and none has found it green since.
    pub fn is_recorded(cx: &Context, dag: &Dag) -> Result<bool> {
        let troubles = cx.store.read(|db| db.troubles(&dag.namespace_id))?;
        Ok(troubles.iter().any(|it| it.dag_id == dag.id && it.kind == TroubleKind::Red))
    }

    pub fn record(cx: &Context, dag: &Dag, commit: Option<CommitId>, output: &str) -> Result<Self> {
        let trouble = Trouble {
            dag_id: dag.id.clone(),
            kind: TroubleKind::Red,
            detail: output.to_owned(),
            command: command_on("task add --dag", &dag.id, "") + " TITLE",
            commit: commit.clone(),
            since: Timestamp::now(),
        };
        cx.store.write(|tx| tx.save_trouble(&dag.namespace_id, &trouble))?;
        Ok(Self { commit })
    }

    /// Checks the branch afresh and records what it finds. Once it is green, its tasks have fresh tries.
    pub fn check_again(cx: &Context, namespace: &Namespace, dag: &Dag) -> Result<Option<Self>> {
        let (commit, failure) = landing::check_branch(cx, namespace, dag)?;
        if let Some(output) = failure {
            return Self::record(cx, dag, Some(commit), &output).map(Some);
        }
        cx.store.write(|tx| {
            tx.stop_counting_attempts_of_dag(&namespace.id, &dag.id)?;
            tx.clear_trouble(&namespace.id, &dag.id, TroubleKind::Red)
        })?;
        Ok(None)
    }
}
