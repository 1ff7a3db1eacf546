//! The `dag_merge` tool, which merges a finished DAG into its base branch.
//!
//! If `agentflow.toml` names an `on_merge` workflow, the merge goes through that workflow.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::model::{CommitId, DagId, NamespaceId, Strategy};
use crate::ops::base::project;
use crate::ops::base::trust::{self, Purpose};
use crate::ops::landing::{self, MergeRequest};
use crate::ops::{Context, workflow, workspace};

#[derive(Default, Deserialize, JsonSchema)]
pub struct MergeArgs {
    pub namespace_id: NamespaceId,
    pub dag_id: DagId,
    pub strategy: Option<Strategy>,
    /// Commit from dag_diff; refused if the branch has moved.
    #[serde(default)]
    pub commit: String,
}

/// The reply of `dag_merge`.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct MergeReply {
    /// The resulting commit on the base branch. `None` if a workflow has not merged the DAG yet.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<CommitId>,
    /// The `on_merge` workflow run that is responsible for the merge, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_id: Option<String>,
}

/// Implements `dag_merge`: starts or advances the `on_merge` workflow if one is required, and
/// otherwise merges directly.
pub fn merge_dag(cx: &Context, args: MergeArgs) -> Result<MergeReply> {
    cx.guard_not_spawned("merge a DAG")?;
    let MergeArgs {
        namespace_id,
        dag_id,
        strategy,
        commit,
    } = args;
    let ns = &namespace_id;
    let strategy = strategy.unwrap_or_default();
    let expected_source = Some(commit.trim())
        .filter(|commit| !commit.is_empty())
        .map(CommitId::from);
    let (namespace, dag) = cx.store.read(|db| {
        Ok((
            db.namespace(ns)?,
            landing::guard_mergeable(db, ns, &dag_id)?,
        ))
    })?;
    if !dag.has_ended()
        && trust::config_for(cx, &namespace, Purpose::Merge)?
            .workflows
            .on_merge
            .is_some()
    {
        let tip = workspace::dag_tip(&project::repo(cx, &namespace)?, &dag)?;
        landing::guard_commit(&dag, expected_source.as_ref(), &tip)?;
        if let Some(run_id) = workflow::run_merge_workflow(cx, &namespace, &dag, strategy)? {
            let commit = cx.store.read(|db| db.dag(ns, &dag_id))?.merged_commit;
            return Ok(MergeReply {
                commit,
                run_id: Some(run_id),
            });
        }
    }
    let request = MergeRequest {
        namespace_id,
        dag_id,
        strategy,
        expected_source,
    };
    Ok(MergeReply {
        commit: Some(landing::merge_dag(cx, &request)?),
        run_id: None,
    })
}
