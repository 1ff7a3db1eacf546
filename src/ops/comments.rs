//! The review comments that a person writes on the board. They are saved as drafts while the person
//! types, and are stored as sent once the review has been delivered.

use crate::error::Result;
use crate::model::NamespaceId;
use crate::model::comment::{Comment, format_review};
use crate::ops::Context;

/// Returns the project's comments that have not been sent yet.
pub fn drafts(cx: &Context, ns: &NamespaceId) -> Result<Vec<Comment>> {
    cx.store
        .read(|db| db.namespace(ns).and_then(|_| db.drafts(ns)))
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
/// If that succeeds, the comments are marked as sent.
///
/// A failure to mark them is only a warning, because the review has already been delivered.
pub fn send<T>(
    cx: &Context,
    ns: &NamespaceId,
    remark: &str,
    comments: &[Comment],
    deliver: impl FnOnce(String) -> Result<T>,
) -> Result<T> {
    let outcome = deliver(format_review(remark, comments))?;
    let saved = cx.store.write(|tx| {
        comments
            .iter()
            .try_for_each(|comment| tx.save_as_sent(ns, comment))
    });
    saved.unwrap_or_else(|failure| cx.warn_about(&failure));
    Ok(outcome)
}
