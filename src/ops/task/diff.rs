//! The diff of a submission. It is computed and stored at `submit`. Briefings and replies show its
//! start, and `task_diff` returns all of it in pages.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::{Code, Error, Result};
use crate::git::{ChangedFile, Diff, Patch, Repo};
use crate::model::task::go_keys;
use crate::model::text::{cli_command, prefix};
use crate::model::{CommitId, Dag, NamespaceId, State, Task, TaskId, Transition};
use crate::ops::base::page::{read_cursor, write_cursor};
use crate::ops::base::project;
use crate::ops::{Context, workspace};
use crate::store::{Db, StoredDiff};

/// The maximum size of the diff text in a briefing, a reply or one page.
const MAX_SHOWN_BYTES: usize = 24 * 1024;

/// The maximum size of a diff that is stored in full. For a longer diff only the start is stored,
/// and `task_diff` asks git for the rest.
const MAX_STORED_BYTES: usize = 4 * 1024 * 1024;

/// A diff that is limited to the size that a briefing or a reply can show.
#[derive(Clone, Debug, Default)]
pub struct ShownDiff {
    pub text: String,
    pub is_truncated: bool,
    /// One line for each changed file. It is empty unless the diff is truncated.
    pub listing: String,
}

impl From<&StoredDiff> for ShownDiff {
    fn from(diff: &StoredDiff) -> Self {
        let is_cut = diff.text.len() > MAX_SHOWN_BYTES || !diff.is_whole;
        Self {
            text: prefix(&diff.text, MAX_SHOWN_BYTES).to_owned(),
            is_truncated: is_cut,
            listing: diff.listing.clone(),
        }
    }
}

/// Returns the start of the latest submission's diff, or `None` if nothing has been submitted.
pub fn shown_diff(db: &Db, task: &Task) -> Result<Option<ShownDiff>> {
    Ok(db
        .diff(&task.namespace_id, &task.id)?
        .as_ref()
        .map(ShownDiff::from))
}

/// Returns the form in which `diff` is stored, with its secrets redacted, and the changed files.
pub(super) fn compute(diff: &Diff) -> Result<(StoredDiff, Vec<ChangedFile>)> {
    let files = diff.files()?;
    let Patch { text, next } = diff.patch(0, MAX_STORED_BYTES)?;
    let mut text = diff.repo.secrets().redact_diff(&text);
    let is_whole = next.is_none();
    let listing = if is_whole && text.len() <= MAX_SHOWN_BYTES {
        String::new()
    } else {
        listing(&files)
    };
    if !is_whole {
        text.truncate(prefix(&text, MAX_SHOWN_BYTES).len());
    }
    Ok((
        StoredDiff {
            origin: diff.from.clone(),
            is_whole,
            text,
            listing,
            since_review: None,
        },
        files,
    ))
}

/// Computes what has changed since the submission that was last sent back, leaving out other work
/// that was merged in since. Returns `None` if there is no such submission.
pub(super) fn compute_since_review(
    cx: &Context,
    repo: &Repo,
    task: &Task,
    base: &CommitId,
    commit: &CommitId,
) -> Result<Option<StoredDiff>> {
    if task.review_cycle == 0 {
        return Ok(None);
    }
    let mut submitted = None;
    let mut reviewed = None;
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
            reviewed.clone_from(&submitted);
        }
    }
    let Some(reviewed) = reviewed.filter(|reviewed| repo.has_commit(reviewed)) else {
        return Ok(None);
    };
    // If other work was merged in, compare against the reviewed commit merged with that work. Where
    // that merge conflicts, its tree contains the markers, so the diff shows how they were
    // resolved.
    let origin = match repo.is_ancestor(base, &reviewed)? {
        true => reviewed.to_string(),
        false => repo.merge(&reviewed, base)?.tree.to_string(),
    };
    Ok(Some(compute(&repo.compare(&origin, commit, &[])?)?.0))
}

/// Returns what earlier workers have changed in the task's worktree, whether or not it is committed.
/// A sync task has none, because its changes are those of the base.
pub(super) fn work_so_far(repo: &Repo, dag: &Dag, task: &Task) -> Result<Option<ShownDiff>> {
    let (_, worktree) = workspace::find_worktree(repo, task)?;
    let head = worktree.head_commit()?;
    let Some(fork) = workspace::fork_point(repo, dag, &head)?.filter(|_| !task.work.merges_base)
    else {
        return Ok(None);
    };
    // During a merge, the files contain the work of other tasks too.
    let work = match worktree.is_merging() {
        true => head.to_string(),
        false => worktree.tree_of_work()?.to_string(),
    };
    let (diff, _) = compute(&repo.compare(&fork, &work, &[])?)?;
    Ok(Some(ShownDiff::from(&diff)))
}

fn listing(files: &[ChangedFile]) -> String {
    files.iter().map(|file| format!("{file}\n")).collect()
}

/// Returns the stored text of the latest submission's diff, which is only its start if the diff is
/// huge. Returns `None` if nothing has been submitted.
pub fn stored_diff_text(cx: &Context, task: &Task) -> Result<Option<String>> {
    Ok(cx
        .store
        .read(|db| db.diff(&task.namespace_id, &task.id))?
        .map(|stored| stored.text))
}

/// Returns the parts of `diff` that concern the file or folder `path`. This is for diffs that the
/// Go release stored, which git cannot compute again.
fn sections_about(diff: &str, path: &str) -> String {
    let file = format!(" b/{path}");
    let folder = format!(" b/{}/", path.trim_end_matches('/'));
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
    /// Only changes since the last review.
    #[serde(default)]
    pub since_review: bool,
    #[serde(default)]
    pub cursor: String,
}

/// The reply of `task_diff`.
#[derive(Serialize)]
pub struct DiffPage {
    diff: String,
    /// All changed files. They are listed only on the first page of a diff that has several.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    files: Vec<ChangedFile>,
    next_cursor: Option<String>,
}

/// Implements `task_diff`: returns one page of the latest submission's diff.
pub fn diff(cx: &Context, args: DiffArgs) -> Result<DiffPage> {
    let ns = &args.namespace_id;
    let id = &args.task_id;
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
        .with_person_hint(format!(
            "Run `{}` to see the path of its worktree.",
            cli_command("show", id, "")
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
    // A cursor names its diff, so that it cannot be used after a new submission.
    let diff_id = format!(
        "{}{}",
        prefix(commit.map_or("", |id| id), 8),
        if args.since_review { "+" } else { "" }
    );
    let start = match read_cursor::<(String, u64)>(&args.cursor)? {
        Some((cursor_diff_id, _)) if cursor_diff_id != diff_id => return Err(wrong_cursor_error()),
        cursor => cursor.map_or(0, |(_, start)| start),
    };

    // A diff that the Go release stored has no origin, so git cannot compute it again.
    let commit = commit.filter(|_| !stored.origin.is_empty());
    let repo = std::cell::LazyCell::new(|| project::repo(cx, &namespace));
    let compare = |commit| {
        repo.as_ref()
            .map_err(Error::clone)?
            .compare(&stored.origin, commit, path.as_slice())
    };
    let is_from_git = path.is_some() || !stored.is_whole;
    let rest = match commit.filter(|_| is_from_git) {
        Some(commit) => compare(commit)?.bytes(start, MAX_SHOWN_BYTES + 1)?,
        None => {
            let text = path.map_or(stored.text.clone(), |path| {
                sections_about(&stored.text, path)
            });
            text.as_bytes()
                .get(start as usize..)
                .ok_or_else(wrong_cursor_error)?
                .to_vec()
        }
    };
    if rest.is_empty() && start == 0 && path.is_some() {
        cx.warn(
            "The submission changes nothing at that path, which is relative to the repository's \
             root.",
        );
    }
    let mut page = first_page(&rest, start, cx.call.max_reply.map(|max| max * 3 / 4));
    let mut files = Vec::new();
    if let Some(commit) = commit.filter(|_| start == 0 && page.next.is_some()) {
        // Ignore errors, so that a stored diff can be read even if its repository no longer exists.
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
    if is_from_git {
        page.text = project::secrets(&namespace).redact_diff(&page.text);
    }
    let next_cursor = page
        .next
        .map(|next| write_cursor(&(diff_id, next)))
        .transpose()?;
    Ok(DiffPage {
        diff: page.text,
        files,
        next_cursor,
    })
}

fn wrong_cursor_error() -> Error {
    Error::new(
        Code::Superseded,
        "That cursor belongs to another diff.",
        "Call task_diff again without cursor.",
    )
}

/// Returns as much of `rest` as fits in `room` bytes after JSON escaping. `start` is the offset of
/// `rest` in the whole diff.
fn first_page(rest: &[u8], start: u64, room: Option<usize>) -> Patch {
    let mut max_bytes = MAX_SHOWN_BYTES;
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
