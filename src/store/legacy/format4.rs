//! Converts the records that release 0.3.0 stored, in databases of format 4 and in exports of
//! format 1. Each record is converted once, when its database is migrated or its export imported.

use rusqlite::params;
use serde_json::{Map, Value, json};

use crate::error::{Error, Result};
use crate::model::task::{FailedLanding, LandingFailure, Owner, go_keys};
use crate::model::{Metadata, Timestamp};
use crate::store::Tx;
use crate::store::column::Json;

/// Converts the fields of one task to the current form. A field that is missing or has the wrong
/// type is left as it is, so that the code that reads the task reports it.
pub fn upgrade_task(task: &mut Map<String, Value>) {
    let agent = task.shift_remove("agent_id").unwrap_or_default();
    let time = |value: Option<&Value>| Timestamp::parse(value?.as_str()?);
    let updated_at = time(task.get("updated_at")).unwrap_or_default();
    let Some(Ok(mut metadata)) = task
        .get("metadata")
        .cloned()
        .map(serde_json::from_value::<Metadata>)
    else {
        return;
    };
    let Some(Value::Object(work)) = task.get_mut("work") else {
        return;
    };

    let [held_since, seen_at, leased, needs_merge] =
        ["held_since", "seen_at", "leased", "needs_merge"]
            .map(|key| work.shift_remove(key).unwrap_or_default());
    let agent = agent.as_str().unwrap_or_default();
    if let Some(holder) =
        go_keys::extract_legacy_owner(&mut metadata, agent, time(Some(&held_since)), updated_at)
    {
        let (seen_at, leased) = (time(Some(&seen_at)).unwrap_or(updated_at), leased == true);
        work.insert(
            "holder".into(),
            json!(Owner {
                seen_at,
                leased,
                ..holder
            }),
        );
    }
    if needs_merge == true {
        let failure = FailedLanding {
            cause: LandingFailure::Conflict(Vec::new()),
            branch_had_moved: true,
        };
        work.insert("failed_landing".into(), json!(failure));
    }
    // An id that was absent was stored as an empty one.
    for (record, keys) in [
        ("checkout", ["task_branch", "head_sha"]),
        ("review", ["base", "submitted_by"]),
    ] {
        if let Some(Value::Object(fields)) = work.get_mut(record) {
            fields.retain(|key, value| !(keys.contains(&key.as_str()) && value == ""));
        }
    }
    task.insert("metadata".into(), json!(metadata));
}

/// Converts the start time of each recorded child process from text to seconds since the Unix
/// epoch. On Linux, the text ends in `/` and the hundredths of a second since the boot. Any other
/// text becomes an unknown start time, so that no unrelated process is mistaken for the child.
pub(in crate::store) fn upgrade_children(tx: &Tx) -> Result<()> {
    let sql = "UPDATE children
               SET process_group = json_set(process_group, '$.started', (
                   SELECT ? + CAST(substr(started, instr(started, '/') + 1) AS INTEGER) / 100
                   FROM (SELECT process_group ->> '$.started' AS started)
                   WHERE started GLOB '*/[0-9]*'))
               WHERE json_type(process_group, '$.started') = 'text'";
    tx.execute(sql, [sysinfo::System::boot_time() as i64])
        .map(drop)
}

/// Converts every task in the database.
pub(in crate::store) fn upgrade_tasks(tx: &Tx) -> Result<()> {
    let sql = "SELECT rowid, agent_id, updated_at, metadata, ifnull(work, '{}') AS work FROM tasks
               WHERE work IS NOT NULL OR agent_id != ''";
    let rows = tx.query_all(sql, [], |row| {
        let fields = json!({
            "agent_id": row.get::<String>("agent_id")?,
            "updated_at": row.get::<Timestamp>("updated_at")?,
            "metadata": row.json::<Value>("metadata")?,
            "work": row.json::<Value>("work")?,
        });
        Ok((row.get::<i64>("rowid")?, fields))
    })?;
    for (rowid, mut task) in rows {
        upgrade_task(
            task.as_object_mut()
                .ok_or_else(|| Error::internal("A task's fields are not an object."))?,
        );
        let values = params![Json(&task["metadata"]), Json(&task["work"]), rowid];
        tx.execute(
            "UPDATE tasks SET metadata = ?, work = ? WHERE rowid = ?",
            values,
        )?;
    }
    Ok(())
}
