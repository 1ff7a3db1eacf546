//! What a person types on the board: kept as drafts, and then as what a review said.

use crate::error::Result;
use crate::model::NamespaceId;
use crate::model::comment::{Comment, feedback};
use crate::ops::Context;

pub fn drafts(cx: &Context, ns: &NamespaceId) -> Result<Vec<Comment>> {
    cx.store
        .read(|db| db.namespace(ns).and_then(|_| db.drafts(ns)))
}

pub fn save_draft(cx: &Context, ns: &NamespaceId, draft: &Comment) -> Result<()> {
    cx.store
        .write(|tx| tx.namespace(ns).and_then(|_| tx.save_draft(ns, draft)))
}

/// Those that were made on `commit`.
pub fn sent(cx: &Context, ns: &NamespaceId, commit: &str) -> Result<Vec<Comment>> {
    cx.store.read(|db| db.sent_comments(ns, commit))
}

/// Gives `act` a review as one text. Once that has been taken, its comments are drafts no longer.
pub fn send<T>(
    cx: &Context,
    ns: &NamespaceId,
    remark: &str,
    comments: &[Comment],
    act: impl FnOnce(String) -> Result<T>,
) -> Result<T> {
    let outcome = act(feedback(remark, comments))?;
    let kept = cx.store.write(|tx| {
        comments
            .iter()
            .try_for_each(|comment| tx.save_as_sent(ns, comment))
    });
    kept.unwrap_or_else(|failure| cx.warn_of(&failure));
    Ok(outcome)
}
