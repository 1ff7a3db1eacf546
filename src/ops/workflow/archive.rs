//! What an export carries: saved workflows and standing holds. Steps and decisions stay behind.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::catalog;
use crate::error::{Error, Result};
use crate::model::workflow::{self, Header, Run};
use crate::model::{DagId, NamespaceId, TaskId, Timestamp, check_id};
use crate::store::{Db, Tx};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    Revision { revision: u32, definition: Value },
    Hold(ArchivedHold),
}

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

pub fn export(db: &Db, ns: &NamespaceId) -> Result<Vec<Entry>> {
    let revisions = db.all_revisions(ns)?.into_iter();
    let revisions = revisions.map(|(revision, definition)| Entry::Revision {
        revision,
        definition: json!(definition),
    });
    let holds = db.holding_runs(ns)?.into_iter().map(|row| {
        let Header {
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

/// A hold arrives as a cancelled run, so that moving a project lifts no gate.
pub fn import(tx: &Tx, ns: &NamespaceId, entry: Entry) -> Result<()> {
    let twice = |what: String| {
        Error::invalid(
            format!("{what} is there twice."),
            "Export the project again.",
        )
    };
    match entry {
        Entry::Revision {
            revision,
            definition,
        } => {
            let workflow = catalog::checked(definition, &mut Vec::new())?;
            let (id, revision) = (workflow.id(), i64::from(revision));
            if tx.workflow(ns, id, revision).is_ok()
                || tx
                    .save_workflow(ns, &workflow.definition, Some(revision))?
                    .revision
                    != revision
            {
                return Err(twice(format!("Revision {revision} of the workflow {id:?}")));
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
                    format!("{run_id:?} is not a run id."),
                    "Export the project again.",
                ));
            }
            if tx.run_row(ns, &run_id).is_ok() {
                return Err(twice(format!("Run {run_id}")));
            }
            task_id.as_ref().map(|id| tx.task(ns, id)).transpose()?;
            let (workflow, input) = (tx.workflow(ns, &workflow_id, revision)?, "{}".to_owned());
            let header = Header {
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
            let mut run = Run::new(header, workflow, input);
            run.cancel("An import brought its hold, but none of its steps or decisions.")?;
            tx.save_run(&run)?;
        }
    }
    Ok(())
}
