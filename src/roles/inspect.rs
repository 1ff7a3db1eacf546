//! The tools that inspect behavior trees without running them: `bt_list_trees`, `bt_show_tree` and
//! `bt_validate_tree`.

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

// The project whose trees a tool uses. Unlike other tools, these also work outside any project,
// where only the built-in trees exist.
#[derive(Deserialize, JsonSchema)]
pub struct ProjectScope {
    #[serde(default)]
    namespace_id: NamespaceId,
}

impl ProjectScope {
    /// Loads the trees of the named project, or else of the one that contains the current
    /// directory.
    fn trees(&self, cx: &Context) -> Result<Trees> {
        let id = match self.namespace_id.non_empty() {
            Some(id) => Some(id.clone()),
            None => project::id_at(cx, &cx.settings.current_dir)?,
        };
        let namespace = id.map(|id| lookup::namespace(cx, &id)).transpose()?;
        Trees::on_disk(namespace.as_ref())
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct ListArgs {
    #[serde(flatten)]
    scope: ProjectScope,
    #[serde(flatten)]
    page: PageArgs,
}

/// The reply of `bt_list_trees`.
#[derive(Serialize)]
pub struct TreeList {
    count: usize,
    #[serde(flatten)]
    page: Page,
}

/// One tree in the reply of `bt_list_trees`.
#[derive(Serialize)]
struct ListedTree<'a> {
    name: &'a str,
    /// Always `runtime`, for clients of the Go release.
    source: &'static str,
    /// Either `built-in` or `project`.
    origin: &'static str,
    /// Whether the tree is valid. If it is not, `error` says why.
    loaded: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

/// Implements `bt_list_trees`. An invalid tree is listed with its error.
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
            ListedTree {
                name,
                source: "runtime",
                origin,
                loaded: error.is_none(),
                error,
            }
        })
        .collect();
    let brief = |tree: &ListedTree| json!({"name": tree.name, "loaded": tree.loaded});
    Ok(TreeList {
        count: listed.len(),
        page: Page::of(cx, "trees", &args.page, &listed, brief)?,
    })
}

#[derive(Deserialize, JsonSchema)]
pub struct ShowArgs {
    tree: String,
    #[serde(flatten)]
    scope: ProjectScope,
}

/// The reply of `bt_show_tree`.
#[derive(Serialize)]
pub struct TreeSource {
    tree_name: String,
    tree_json: Value,
    /// The same JSON as `tree_json`, as indented text.
    source_pretty: String,
}

/// Implements `bt_show_tree`.
pub fn show_tree(cx: &Context, args: ShowArgs) -> Result<TreeSource> {
    let tree_json = args.scope.trees(cx)?.get(&args.tree)?.source.clone();
    Ok(TreeSource {
        tree_name: args.tree,
        source_pretty: format!("{tree_json:#}"),
        tree_json,
    })
}

#[derive(Deserialize, JsonSchema)]
pub struct ValidateArgs {
    /// The tree file's text.
    json: String,
    // Accepted like in every other tree tool, although the result does not depend on the project.
    #[serde(flatten)]
    _scope: ProjectScope,
}

/// The reply of `bt_validate_tree`.
#[derive(Serialize)]
pub struct Validation {
    valid: bool,
    errors: Vec<Problem>,
}

/// Implements `bt_validate_tree`. An invalid tree gives a normal reply that lists its errors.
pub fn validate_tree(_: &Context, args: ValidateArgs) -> Result<Validation> {
    let errors = Tree::parse(&args.json, &leaves::vocabulary())
        .err()
        .unwrap_or_default();
    Ok(Validation {
        valid: errors.is_empty(),
        errors,
    })
}
