//! `bt_list_trees`, `bt_show_tree` and `bt_validate_tree`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Trees, leaves};
use crate::bt::{Problem, Tree};
use crate::error::Result;
use crate::model::NamespaceId;
use crate::ops::Context;
use crate::ops::base::page::{Page, PageArgs};
use crate::ops::base::project;
use crate::ops::views::lookup;

/// Unlike other tools, these also work outside any project.
#[derive(Deserialize, JsonSchema)]
pub struct Scope {
    #[serde(default)]
    namespace_id: NamespaceId,
}

impl Scope {
    fn trees(&self, cx: &Context) -> Result<Trees> {
        let id = match self.namespace_id.given() {
            Some(id) => Some(id.clone()),
            None => project::at(cx, &cx.settings.current_dir)?,
        };
        Trees::on_disk(
            id.map(|id| lookup::namespace(cx, &id))
                .transpose()?
                .as_ref(),
        )
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct ListArgs {
    #[serde(flatten)]
    scope: Scope,
    #[serde(flatten)]
    page: PageArgs,
}

#[derive(Serialize)]
pub struct TreeList {
    count: usize,
    #[serde(flatten)]
    page: Page,
}

#[derive(Serialize)]
struct Listed<'a> {
    name: &'a str,
    source: &'static str,
    origin: &'static str,
    loaded: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

pub fn list_trees(cx: &Context, args: ListArgs) -> Result<TreeList> {
    let trees = args.scope.trees(cx)?;
    let listed: Vec<_> = trees
        .entries()
        .map(|(name, entry)| {
            let origin = if entry.is_built_in() {
                "built-in"
            } else {
                "project"
            };
            let error = entry.tree(name).err().map(|error| error.message);
            Listed {
                name,
                source: "runtime",
                origin,
                loaded: error.is_none(),
                error,
            }
        })
        .collect();
    let brief = |tree: &Listed| json!({"name": tree.name, "loaded": tree.loaded});
    Ok(TreeList {
        count: listed.len(),
        page: Page::of(cx, "trees", &args.page, &listed, brief)?,
    })
}

#[derive(Deserialize, JsonSchema)]
pub struct ShowArgs {
    tree: String,
    #[serde(flatten)]
    scope: Scope,
}

#[derive(Serialize)]
pub struct Shown {
    tree_name: String,
    tree_json: Value,
    source_pretty: String,
}

pub fn show_tree(cx: &Context, args: ShowArgs) -> Result<Shown> {
    let tree_json = args.scope.trees(cx)?.get(&args.tree)?.source.clone();
    Ok(Shown {
        tree_name: args.tree,
        source_pretty: format!("{tree_json:#}"),
        tree_json,
    })
}

#[derive(Deserialize, JsonSchema)]
pub struct ValidateArgs {
    /// The file's text.
    json: String,
    // Taken, as by every tree tool, though the verdict is the same in any project.
    #[serde(flatten)]
    _scope: Scope,
}

#[derive(Serialize)]
pub struct Validation {
    valid: bool,
    errors: Vec<Problem>,
}

pub fn validate_tree(_: &Context, args: ValidateArgs) -> Result<Validation> {
    let errors = Tree::parse(&args.json, &leaves::vocabulary())
        .err()
        .unwrap_or_default();
    Ok(Validation {
        valid: errors.is_empty(),
        errors,
    })
}
