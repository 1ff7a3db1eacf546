//! The review comments that a person writes on the board. They are saved as drafts while the person
//! types, and are stored as sent once the review has been delivered.

use crate::error::Result;
use crate::git::Repo;
use crate::model::comment::{Comment, format_review, line_after};
use crate::model::{CommitId, NamespaceId};
use crate::ops::base::project;
use crate::ops::{Context, workspace};

/// The size up to which the changes to one file are read in order to follow a line.
const MAX_PATCH_BYTES: usize = 4 << 20;

/// Returns the project's comments that have not been sent yet.
pub fn drafts(cx: &Context, ns: &NamespaceId) -> Result<Vec<Comment>> {
    let drafts = cx
        .store
        .read(|db| db.namespace(ns).and_then(|_| db.drafts(ns)))?;
    Ok(at_current_lines(cx, ns, &drafts))
}

/// Returns whether each of `comments` is a stored draft with the same text.
pub fn are_still_drafts(cx: &Context, ns: &NamespaceId, comments: &[Comment]) -> Result<bool> {
    if comments.is_empty() {
        return Ok(true);
    }
    let drafts = cx.store.read(|db| db.drafts(ns))?;
    Ok(comments.iter().all(|comment| {
        drafts.iter().any(|draft| {
            draft.subject == comment.subject
                && draft.slot == comment.slot
                && draft.text == comment.text
        })
    }))
}

/// Moves each line comment to the number that its line has in the current commit of its task or
/// DAG. A comment stays as it is if git cannot be read, so that it can still be sent.
fn at_current_lines(cx: &Context, ns: &NamespaceId, comments: &[Comment]) -> Vec<Comment> {
    comments
        .iter()
        .map(|comment| at_current_line(cx, ns, comment).unwrap_or_else(|_| comment.clone()))
        .collect()
}

fn at_current_line(cx: &Context, ns: &NamespaceId, comment: &Comment) -> Result<Comment> {
    let mut moved = comment.clone();
    let Some(place) = moved.place.as_mut().filter(|place| !place.is_removed) else {
        return Ok(moved);
    };
    let repo = project::repo(cx, &cx.store.read(|db| db.namespace(ns))?)?;
    if let Some(current) = current_commit(cx, ns, &repo, &comment.subject)?
        && *current != *place.commit
    {
        let patch = repo
            .compare(&place.commit, &current, &[&place.path])?
            .patch(0, MAX_PATCH_BYTES)?;
        let line = line_after(&patch.text, place.line).filter(|_| patch.next.is_none());
        place.is_outdated = line.is_none();
        if let Some(line) = line {
            place.line = line;
            place.commit = current.to_string();
        }
    }
    Ok(moved)
}

/// Returns the commit under review for a subject, which is `task/ID` or `dag/ID`.
fn current_commit(
    cx: &Context,
    ns: &NamespaceId,
    repo: &Repo,
    subject: &str,
) -> Result<Option<CommitId>> {
    Ok(match subject.split_once('/') {
        Some(("task", id)) => {
            let task = cx.store.read(|db| db.task(ns, &id.into()))?;
            task.work.review.map(|review| review.commit)
        }
        Some(("dag", id)) => {
            let dag = cx.store.read(|db| db.dag(ns, &id.into()))?;
            Some(workspace::current_tip(repo, &dag)?)
        }
        _ => None,
    })
}

/// Saves a draft, or deletes it if its text is empty.
pub fn save_draft(cx: &Context, ns: &NamespaceId, draft: &Comment) -> Result<()> {
    cx.store
        .write(|tx| tx.namespace(ns).and_then(|_| tx.save_draft(ns, draft)))
}

/// Returns the sent comments on the diff of `commit`.
pub fn sent(cx: &Context, ns: &NamespaceId, commit: &str) -> Result<Vec<Comment>> {
    cx.store.read(|db| db.sent_comments(ns, commit))
}

/// Combines the overall `remark` and the line `comments` into one text, and passes it to `deliver`.
/// If that succeeds, the comments are marked as sent. See [`format_review`] for `quote`.
///
/// A failure to mark them is only a warning, because the review has already been delivered.
pub fn send<T>(
    cx: &Context,
    ns: &NamespaceId,
    remark: &str,
    comments: &[Comment],
    quote: fn(&str) -> String,
    deliver: impl FnOnce(String) -> Result<T>,
) -> Result<T> {
    let comments = at_current_lines(cx, ns, comments);
    let outcome = deliver(format_review(remark, &comments, quote))?;
    let saved = cx.store.write(|tx| {
        comments
            .iter()
            .try_for_each(|comment| tx.save_as_sent(ns, comment))
    });
    saved.unwrap_or_else(|failure| cx.warn_about(&failure));
    Ok(outcome)
}
