//! What a person has typed and not yet sent.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::error::Result;
use crate::model::NamespaceId;
use crate::model::comment::Comment;
use crate::ops::{Context, comments};

#[derive(Deserialize)]
pub struct ListArgs {
    project: NamespaceId,
}

pub fn list(cx: &Context, args: ListArgs) -> Result<Vec<Comment>> {
    comments::drafts(cx, &args.project)
}

#[derive(Deserialize)]
pub struct SaveArgs {
    project: NamespaceId,
    #[serde(flatten)]
    draft: Comment,
}

pub fn save(cx: &Context, args: SaveArgs) -> Result<Value> {
    comments::save_draft(cx, &args.project, &args.draft).map(|()| json!({}))
}
