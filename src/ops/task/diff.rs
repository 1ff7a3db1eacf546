//! A submission's diff: taken once, shown cut, and paged whole.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::{Code, Error, Result};
use crate::git::{ChangedFile, Patch, Repo};
use crate::model::task::go_keys;
use crate::model::text::{command_on, prefix};
use crate::model::{CommitId, NamespaceId, State, Task, TaskId, Transition};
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
    /// A line for each file, if it is cut.
    pub listing: String,
}

impl From<&StoredDiff> for ShownDiff {
    fn from(diff: &StoredDiff) -> Self {
        let is_cut = diff.text.len() > SHOWN_BYTES || !diff.is_whole;
        Self {
            text: prefix(&diff.text, SHOWN_BYTES).to_owned(),
            is_cut,
            listing: diff.listing.clone(),
        }
    }
}

pub fn shown_diff(db: &Db, task: &Task) -> Result<Option<ShownDiff>> {
    Ok(db
        .diff(&task.namespace_id, &task.id)?
        .as_ref()
        .map(ShownDiff::from))
}

/// What changes from the commit or tree `origin` to `commit`, and in which files.
pub(super) fn take(
    repo: &Repo,
    origin: String,
    commit: &CommitId,
) -> Result<(StoredDiff, Vec<ChangedFile>)> {
    let diff = repo.compare(&origin, commit, &[])?;
    let (files, Patch { mut text, next }) = (diff.files()?, diff.patch(0, STORED_BYTES)?);
    let is_whole = next.is_none();
    let listing = if is_whole && text.len() <= SHOWN_BYTES {
        String::new()
    } else {
        listing(&files)
    };
    if !is_whole {
        text.truncate(prefix(&text, SHOWN_BYTES).len());
    }
    Ok((
        StoredDiff {
            origin,
            is_whole,
            text,
            listing,
            since_review: None,
        },
        files,
    ))
}

/// What has changed since a submission was last sent back, leaving out other work that was merged in meanwhile.
pub(super) fn take_since_review(
    cx: &Context,
    repo: &Repo,
    task: &Task,
    base: &CommitId,
    commit: &CommitId,
) -> Result<Option<StoredDiff>> {
    if task.review_cycle == 0 {
        return Ok(None);
    }
    let (mut submitted, mut judged) = (None, None);
    for event in cx
        .store
        .read(|db| db.history(&task.namespace_id, &task.id))?
    {
        if event.transition == Transition::Submit {
            submitted = event
                .metadata
                .get(go_keys::COMMIT)
                .map(|commit| CommitId::from(commit.as_str()));
        } else if event.to_state == State::ReworkNeeded {
            judged.clone_from(&submitted);
        }
    }
    let Some(judged) = judged.filter(|judged| repo.has_commit(judged)) else {
        return Ok(None);
    };
    // Where that merge conflicts, its tree holds the markers, and so the diff shows how they were resolved.
    let origin = match repo.is_ancestor(base, &judged)? {
        true => judged.to_string(),
        false => repo.merge(&judged, base)?.tree.to_string(),
    };
    Ok(Some(take(repo, origin, commit)?.0))
}

fn listing(files: &[ChangedFile]) -> String {
    files.iter().map(|file| format!("{file}\n")).collect()
}

/// The diff of the latest submission, as far as it is stored. `None` before the first.
pub fn whole_diff(cx: &Context, task: &Task) -> Result<Option<String>> {
    Ok(cx
        .store
        .read(|db| db.diff(&task.namespace_id, &task.id))?
        .map(|stored| stored.text))
}

/// For a diff that the Go release took, which git cannot be asked for again.
fn sections_about(diff: &str, path: &str) -> String {
    let (file, folder) = (
        format!(" b/{path}"),
        format!(" b/{}/", path.trim_end_matches('/')),
    );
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
    /// Only what changed since the last verdict.
    #[serde(default)]
    pub since_review: bool,
    #[serde(default)]
    pub cursor: String,
}

#[derive(Serialize)]
pub struct DiffPage {
    diff: String,
    /// On the first of several pages.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    files: Vec<ChangedFile>,
    next_cursor: Option<String>,
}

pub fn diff(cx: &Context, args: DiffArgs) -> Result<DiffPage> {
    let (ns, id) = (&args.namespace_id, &args.task_id);
    let (namespace, task, stored) = cx
        .store
        .read(|db| Ok((db.namespace(ns)?, db.task(ns, id)?, db.diff(ns, id)?)))?;
    let mut stored = stored.ok_or_else(|| {
        let message = format!(
            "The task {:?} has not been submitted, so it has no diff yet.",
            &**id
        );
        Error::new(
            Code::NotFound,
            message,
            "Read its worktree instead; worktree_get gives the path.",
        )
        .for_person(format!(
            "`{}` names its worktree.",
            command_on("show", id, "")
        ))
    })?;
    match stored.since_review.take() {
        Some(since) if args.since_review => stored = *since,
        None if args.since_review => {
            cx.warn("No earlier submission was sent back, so this is the whole diff.")
        }
        _ => {}
    }
    let path = Some(args.path.trim_start_matches("./")).filter(|path| !matches!(*path, "" | "."));
    let commit = task.work.review.as_ref().map(|review| &review.commit);
    let name = format!(
        "{}{}",
        prefix(commit.map_or("", |id| id), 8),
        if args.since_review { "+" } else { "" }
    );
    let start = match read_cursor::<(String, u64)>(&args.cursor)? {
        Some((of, _)) if of != name => return Err(of_another_diff()),
        cursor => cursor.map_or(0, |(_, start)| start),
    };

    let commit = commit.filter(|_| !stored.origin.is_empty());
    let repo = std::cell::LazyCell::new(|| project::repo(cx, &namespace));
    let compare = |commit| {
        repo.as_ref()
            .map_err(Error::clone)?
            .compare(&stored.origin, commit, path.as_slice())
    };
    let rest = match commit.filter(|_| path.is_some() || !stored.is_whole) {
        Some(commit) => compare(commit)?.bytes(start, SHOWN_BYTES + 1)?,
        None => {
            let text = path.map_or(stored.text.clone(), |path| {
                sections_about(&stored.text, path)
            });
            text.as_bytes()
                .get(start as usize..)
                .ok_or_else(of_another_diff)?
                .to_vec()
        }
    };
    if rest.is_empty() && start == 0 && path.is_some() {
        cx.warn("The submission changes nothing at that path, which is relative to the repository's root.");
    }
    let (mut page, mut files) = (
        first_page(&rest, start, cx.call.max_reply.map(|max| max * 3 / 4)),
        Vec::new(),
    );
    if let Some(commit) = commit.filter(|_| start == 0 && page.next.is_some()) {
        // A stored diff can still be read when its repository is gone.
        files = compare(commit)
            .and_then(|diff| diff.files())
            .unwrap_or_default();
        let listed = serde_json::to_string(&files).map_or(0, |json| json.len());
        page = first_page(
            &rest,
            start,
            cx.call
                .max_reply
                .map(|max| (max * 3 / 4).saturating_sub(listed).max(max / 4)),
        );
    }
    let next_cursor = page
        .next
        .map(|next| write_cursor(&(name, next)))
        .transpose()?;
    Ok(DiffPage {
        diff: page.text,
        files,
        next_cursor,
    })
}

fn of_another_diff() -> Error {
    Error::new(
        Code::Superseded,
        "That cursor belongs to another diff.",
        "Call task_diff again without cursor.",
    )
}

/// As much of `rest` as fits `room` once it is escaped as JSON.
fn first_page(rest: &[u8], start: u64, room: Option<usize>) -> Patch {
    let mut max_bytes = SHOWN_BYTES;
    loop {
        let page = Patch::cut(rest, start, max_bytes);
        if max_bytes <= 8
            || room
                .is_none_or(|room| serde_json::Value::from(&*page.text).to_string().len() <= room)
        {
            return page;
        }
        max_bytes = page.text.len().min(max_bytes) * 3 / 4;
    }
}
