//! The worker's actions that write a doc and a diary entry.

use serde_json::{Value, json};

use super::leaf::{DIARY_TEXT_KEYS, DOC_TEXT_KEYS, Leaf};
use super::worker::{TASK_KEYS, named_task, open_task, own_task};
use crate::error::Result;
use crate::model::Timestamp;
use crate::model::memory::parse_date;
use crate::ops::memory::diary::{self, Date, WorkerWriteArgs};
use crate::ops::memory::doc::{self, WriteArgs};
use crate::ops::views::lookup;
use crate::roles::hands::Hands;

pub fn write_doc(mut leaf: Leaf) -> Result<()> {
    // A spawned agent's words never become a doc. Only a tree that brings its own text writes one.
    if matches!(leaf.hands, Hands::Agent(_)) && leaf.board.first_text(&DOC_TEXT_KEYS).is_none() {
        return Ok(());
    }
    let (worker_id, task) = (leaf.worker_id()?, open_task(&leaf, &TASK_KEYS)?);
    lookup::worker(leaf.cx, &task.namespace_id, &worker_id)?;
    let text = |keys: [&str; 2], default: &str| {
        Some(leaf.board.first_text(&keys).unwrap_or(default).to_owned())
    };
    let record = WriteArgs {
        id: leaf
            .board
            .get("doc_record_id")
            .and_then(whole_number)
            .unwrap_or(0),
        expected_version: 0,
        title: text(["doc_record_title", "doc_title"], &task.title),
        content: Some(leaf.need(&DOC_TEXT_KEYS)?.to_owned()),
        section: text(["doc_record_section", "doc_section"], "tasks"),
        path: text(
            ["doc_record_path", "doc_path"],
            &format!("tasks/{}.md", task.id),
        ),
        tags: Some(tags(&leaf, ["doc_record_tags", "doc_tags"])),
        namespace_id: task.namespace_id,
    };
    let doc = doc::write(leaf.cx, record)?;
    leaf.board.set("doc_recorded", true);
    let recorded = json!({"id": doc.id, "title": doc.title, "path": doc.path, "section": doc.section, "tags": doc.tags});
    leaf.put("recorded_doc_", recorded);
    Ok(())
}

pub fn write_diary(mut leaf: Leaf) -> Result<()> {
    let worker_id = leaf.worker_id()?;
    let task = named_task(&leaf, &TASK_KEYS)
        .map(|_| own_task(&leaf, &TASK_KEYS))
        .transpose()?;
    let (task_id, tags) = (
        task.map(|task| task.id).unwrap_or_default(),
        tags(&leaf, ["diary_entry_tags", "diary_tags"]),
    );
    let date = leaf
        .board
        .first_text(&["diary_date"])
        .map_or_else(|| Timestamp::now().date(), Into::into);
    let written = json!({"written": true, "date": parse_date(&date), "worker_id": worker_id, "task_id": task_id, "tags": tags});
    let entry = WorkerWriteArgs {
        namespace_id: leaf.namespace_id()?,
        date: Date(date),
        content: leaf.need(&DIARY_TEXT_KEYS)?.to_owned(),
        worker_id,
        task_id,
        tags,
        brief: true,
    };
    diary::write_worker(leaf.cx, entry)?;
    leaf.put("diary_", written);
    Ok(())
}

/// The first of `keys` that holds a list with strings in it.
fn tags(leaf: &Leaf, keys: [&str; 2]) -> Vec<String> {
    let strings = |list: &Vec<Value>| {
        list.iter()
            .filter_map(Value::as_str)
            .map(String::from)
            .collect::<Vec<_>>()
    };
    let lists = keys
        .iter()
        .filter_map(|key| leaf.board.get(key)?.as_array());
    lists
        .map(strings)
        .find(|tags| !tags.is_empty())
        .unwrap_or_default()
}

/// Some clients write every number with a fraction.
fn whole_number(value: &Value) -> Option<i64> {
    value.as_i64().or_else(|| {
        value
            .as_f64()
            .filter(|number| number.fract() == 0.0)
            .map(|number| number as i64)
    })
}
