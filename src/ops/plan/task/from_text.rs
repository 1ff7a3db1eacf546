//! Makes one task of a text, without a planner.

use std::collections::HashSet;

use super::create::{TaskDraft, add_in};
use crate::error::Result;
use crate::model::text::prefix;
use crate::model::{Dag, Task, TaskId};
use crate::ops::{Context, workspace};
use crate::store::{Db, TaskFilter, Tx};

/// The maximum length of a title, which may become the subject of a commit.
const MAX_TITLE_BYTES: usize = 72;

/// Adds one task whose title is the start of `text`, and whose description is all of it.
pub fn add_from_text(cx: &Context, tx: &Tx, dag: &Dag, text: &str) -> Result<Task> {
    let text = text.trim();
    let title = title_of(text);
    let draft = TaskDraft {
        namespace_id: dag.namespace_id.clone(),
        dag_id: dag.id.clone(),
        description: if title == text {
            String::new()
        } else {
            text.to_owned()
        },
        title,
        depends_on: work_in_progress(tx, dag)?,
        ..TaskDraft::default()
    };
    add_in(cx, tx, draft)
}

/// Returns the first line that has a word, cut at a space if it is long.
fn title_of(text: &str) -> String {
    let line = text
        .lines()
        .find(|line| line.contains(char::is_alphanumeric));
    let line = line.unwrap_or(text).trim_start_matches("# ");
    let words = line.split(|c: char| c.is_whitespace() || c.is_control());
    let line = Vec::from_iter(words.filter(|word| !word.is_empty())).join(" ");
    if line.len() <= MAX_TITLE_BYTES {
        return line;
    }
    let start = prefix(&line, MAX_TITLE_BYTES);
    format!(
        "{}…",
        start.rsplit_once(' ').map_or(start, |(words, _)| words)
    )
}

/// Returns the tasks that the new task waits for: the last ones of the DAG's unfinished work, which
/// the text may well be about.
///
/// If that work is stuck, the new task waits for nothing, because it may be the fix.
fn work_in_progress(db: &Db, dag: &Dag) -> Result<Vec<TaskId>> {
    let ns = &dag.namespace_id;
    let mut tasks = db.tasks(ns, &TaskFilter::dag(&dag.id))?;
    tasks.retain(|task| !task.state.is_final());
    let dependencies: Vec<TaskId> = tasks
        .iter()
        .flat_map(|task| task.depends_on.clone())
        .collect();
    let needs_person = |task: &Task| task.parked.is_some() || task.question.is_some();
    if tasks.iter().any(needs_person)
        || !db.cancelled_or_missing(ns, &dependencies)?.is_empty()
        || workspace::red_record(db, dag)?.is_some()
    {
        return Ok(Vec::new());
    }
    let dependencies: HashSet<TaskId> = dependencies.into_iter().collect();
    let ids = tasks.into_iter().map(|task| task.id);
    Ok(ids.filter(|id| !dependencies.contains(id)).collect())
}
