use rusqlite::params;

use crate::error::Result;
use crate::model::workflow::Header;
use crate::model::{NamespaceId, TaskId};
use crate::process::Group;
use crate::store::column::Json;
use crate::store::{Db, Tx};

/// A step whose child process may still be there.
#[derive(Clone, Debug)]
pub struct StepChild {
    pub namespace_id: NamespaceId,
    pub run_id: String,
    pub node_id: String,
    pub task_id: Option<TaskId>,
    /// `None` for an agent, whose attempt records the group.
    pub group: Option<Group>,
}

impl Db<'_> {
    /// Of every project.
    pub fn step_children(&self) -> Result<Vec<StepChild>> {
        let sql = "SELECT namespace_id, run_id, node_id, task_id, process_group
                   FROM workflow_children CROSS JOIN workflow_runs ON id = run";
        self.all(sql, [], |row| {
            Ok(StepChild {
                namespace_id: row.get("namespace_id")?,
                run_id: row.get("run_id")?,
                node_id: row.get("node_id")?,
                task_id: row.get("task_id")?,
                group: row.get::<Option<Json<Group>>>("process_group")?.map(|Json(group)| group),
            })
        })
    }
}

impl Tx<'_> {
    pub fn save_step_child(&self, run: &Header, node_id: &str, group: Option<&Group>) -> Result<()> {
        let sql = "REPLACE INTO workflow_children
                   SELECT id, ?, ? FROM workflow_runs WHERE namespace_id = ? AND run_id = ?";
        self.run(sql, params![node_id, group.map(Json), run.namespace_id, run.run_id]).map(drop)
    }

    pub fn forget_step_child(&self, ns: &NamespaceId, run_id: &str, node_id: &str) -> Result<()> {
        let sql = "DELETE FROM workflow_children
                   WHERE run = (SELECT id FROM workflow_runs WHERE namespace_id = ? AND run_id = ?) AND node_id = ?";
        self.run(sql, params![ns, run_id, node_id]).map(drop)
    }
}
