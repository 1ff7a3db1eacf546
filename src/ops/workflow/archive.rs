//! Exports and imports a project's workflow data.
//!
//! An export contains the saved workflows and the holds that are in effect. It does not contain the
//! steps or decisions of workflow runs.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::save::parse_workflow;
use crate::error::{Error, Result};
use crate::model::workflow::{self, RunHeader, WorkflowRun};
use crate::model::{DagId, NamespaceId, TaskId, Timestamp, check_id};
use crate::store::{Db, Tx};

/// One workflow record in an export file.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    /// One saved revision of a workflow.
    Revision {
        revision: u32,
        definition: Value,
    },
    Hold(ArchivedHold),
}

/// A workflow run that holds a task or a DAG, with only the fields needed to restore the hold.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ArchivedHold {
    run_id: String,
    workflow_id: String,
    revision: i64,
    task_id: Option<TaskId>,
    dag_id: Option<DagId>,
    holds_dag: bool,
    created_at: Timestamp,
}

/// Returns every saved workflow revision of the project, followed by its holds.
pub fn export(db: &Db, ns: &NamespaceId) -> Result<Vec<Entry>> {
    let revisions = db.all_revisions(ns)?.into_iter();
    let revisions = revisions.map(|(revision, definition)| Entry::Revision {
        revision,
        definition: json!(definition),
    });
    let holds = db.holding_workflow_runs(ns)?.into_iter().map(|row| {
        let RunHeader {
            run_id,
            workflow_id,
            revision,
            task_id,
            dag_id,
            holds_dag,
            created_at,
            ..
        } = row.header;
        Entry::Hold(ArchivedHold {
            run_id,
            workflow_id,
            revision,
            task_id,
            dag_id,
            holds_dag,
            created_at,
        })
    });
    Ok(revisions.chain(holds).collect())
}

/// Stores one exported record.
///
/// A hold is stored as a cancelled workflow run that still holds its task or DAG, so that exporting
/// and importing a project cannot bypass an approval.
pub fn import(tx: &Tx, ns: &NamespaceId, entry: Entry) -> Result<()> {
    let duplicate_error = |what: String| {
        Error::invalid(
            format!("{what} appears twice in the export."),
            "Export the project again.",
        )
    };
    match entry {
        Entry::Revision {
            revision,
            definition,
        } => {
            let workflow = parse_workflow(definition, &mut Vec::new())?;
            let id = workflow.id();
            let revision = i64::from(revision);
            if tx.workflow(ns, id, revision).is_ok()
                || tx
                    .save_workflow(ns, &workflow.definition, Some(revision))?
                    .revision
                    != revision
            {
                return Err(duplicate_error(format!(
                    "Revision {revision} of the workflow {id:?}"
                )));
            }
        }
        Entry::Hold(ArchivedHold {
            run_id,
            workflow_id,
            revision,
            task_id,
            dag_id,
            holds_dag,
            created_at,
        }) => {
            check_id("run_id", &run_id)?;
            if !run_id
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || c == '-')
            {
                return Err(Error::invalid(
                    format!("{run_id:?} is not a valid workflow run id."),
                    "Export the project again.",
                ));
            }
            if tx.workflow_run_row(ns, &run_id).is_ok() {
                return Err(duplicate_error(format!("Workflow run {run_id}")));
            }
            task_id.as_ref().map(|id| tx.task(ns, id)).transpose()?;
            let workflow = tx.workflow(ns, &workflow_id, revision)?;
            let input = "{}".to_owned();
            let header = RunHeader {
                namespace_id: ns.clone(),
                run_id,
                workflow_id,
                revision,
                task_id,
                dag_id,
                holds_dag,
                input_hash: workflow::hash(&input),
                idempotency_key: None,
                created_at,
            };
            let mut run = WorkflowRun::new(header, workflow, input);
            run.cancel(
                "This workflow run was imported. Its hold was restored, but its steps and \
                 decisions were not.",
            )?;
            tx.save_workflow_run(&run)?;
        }
    }
    Ok(())
}
