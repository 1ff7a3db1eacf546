//! A submission's diff: taken once, shown cut, and paged whole.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::{Code, Error, Result};
use crate::git::Repo;
use crate::model::text::prefix;
use crate::model::{NamespaceId, Task, TaskId};
use crate::ops::Context;
use crate::ops::base::page::{read_cursor, write_cursor};
use crate::ops::base::project;
use crate::store::{Db, StoredDiff};

const SHOWN_BYTES: usize = 24 * 1024;

/// Of a longer diff only the start is stored, and `task_diff` asks git for it again.
const STORED_BYTES: usize = 4 * 1024 * 1024;

#[derive(Clone, Debug, Default)]
pub struct ShownDiff {
    pub text: String,
    pub is_cut: bool,
}

impl From<&StoredDiff> for ShownDiff {
    fn from(diff: &StoredDiff) -> Self {
        Self { text: prefix(&diff.text, SHOWN_BYTES).to_owned(), is_cut: diff.text.len() > SHOWN_BYTES }
    }
}

pub(super) fn take(repo: &Repo, origin: String, commit: &str) -> Result<StoredDiff> {
    let mut text = repo.diff(&origin, commit, None)?;
    let is_whole = text.len() <= STORED_BYTES;
    text.truncate(prefix(&text, STORED_BYTES).len());
    Ok(StoredDiff { origin, is_whole, text })
}

pub fn shown_diff(db: &Db, task: &Task) -> Result<Option<ShownDiff>> {
    Ok(db.diff(&task.namespace_id, &task.id)?.as_ref().map(ShownDiff::from))
}

/// The diff of the latest submission, or of the file or folder `path` in it. `None` before the first.
pub fn whole_diff(cx: &Context, task: &Task, path: Option<&str>) -> Result<Option<String>> {
    let ns = &task.namespace_id;
    let (namespace, stored) = cx.store.read(|db| Ok((db.namespace(ns)?, db.diff(ns, &task.id)?)))?;
    let Some(stored) = stored else { return Ok(None) };
    let commit = task.work.review.as_ref().map(|review| &review.commit).filter(|_| !stored.origin.is_empty());
    Ok(Some(match (path, commit) {
        (None, _) if stored.is_whole => stored.text,
        (_, Some(commit)) => project::repo(cx, &namespace)?.diff(&stored.origin, commit, path)?,
        (Some(path), None) => sections_about(&stored.text, path),
        (None, None) => stored.text,
    }))
}

/// For a diff that the Go release took, which git cannot be asked for again.
fn sections_about(diff: &str, path: &str) -> String {
    let (file, folder) = (format!(" b/{path}"), format!(" b/{}/", path.trim_end_matches('/')));
    let mut is_wanted = false;
    let keep = |line: &&str| {
        if line.starts_with("diff --git ") {
            is_wanted = line.trim_end().ends_with(&file) || line.contains(&folder);
        }
        is_wanted
    };
    diff.split_inclusive('\n').filter(keep).collect()
}

#[derive(Default, Deserialize, JsonSchema)]
pub struct DiffArgs {
    pub namespace_id: NamespaceId,
    pub task_id: TaskId,
    /// One file or folder.
    #[serde(default)]
    pub path: String,
    #[serde(default)]
    pub cursor: String,
}

#[derive(Serialize)]
pub struct DiffPage {
    diff: String,
    next_cursor: Option<String>,
}

pub fn diff(cx: &Context, args: DiffArgs) -> Result<DiffPage> {
    let task = cx.store.read(|db| db.task(&args.namespace_id, &args.task_id))?;
    let path = Some(args.path.trim_start_matches("./")).filter(|path| !matches!(*path, "" | "."));
    let whole = whole_diff(cx, &task, path)?.ok_or_else(|| {
        let message = format!("The task {:?} has not been submitted, so it has no diff yet.", &*task.id);
        Error::new(Code::NotFound, message, "Read its worktree instead; worktree_get gives the path.")
    })?;
    if whole.is_empty() && path.is_some() {
        cx.warn("The submission changes nothing at that path, which is relative to the repository's root.");
    }
    let commit = task.work.review.as_ref().map_or("", |review| prefix(&review.commit, 8));
    let (cursor_commit, start) = read_cursor::<(String, usize)>(&args.cursor)?.unwrap_or((commit.to_owned(), 0));
    let rest = whole.get(start..).filter(|_| cursor_commit == commit).ok_or_else(|| {
        Error::new(Code::Superseded, "That cursor belongs to another diff.", "Call task_diff again without cursor.")
    })?;
    let page = first_page(rest, cx.call.max_reply);
    let next_cursor = (page.len() < rest.len()).then(|| write_cursor(&(commit, start + page.len()))).transpose()?;
    Ok(DiffPage { diff: page.to_owned(), next_cursor })
}

/// Whole lines where possible, and few enough to fit `max_reply` once they are escaped as JSON.
fn first_page(text: &str, max_reply: Option<usize>) -> &str {
    let fits = |page: &str| max_reply.is_none_or(|max| serde_json::Value::from(page).to_string().len() <= max * 3 / 4);
    let mut page = prefix(text, SHOWN_BYTES);
    while page.len() > 8 && !fits(page) {
        page = prefix(page, page.len() * 3 / 4);
    }
    match page.rfind('\n') {
        Some(end) if page.len() < text.len() => &page[..=end],
        _ => page,
    }
}
