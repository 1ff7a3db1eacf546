//! The API for project-wide data: status, activity, task columns, the graph, the inbox, diffs, and
//! drafts of review comments.

use serde::{Deserialize, Serialize};

use super::endpoint::Done;
use crate::error::Result;
use crate::model::comment::Comment;
use crate::model::task::InboxKind;
use crate::model::{DagId, Namespace, NamespaceId, TaskId};
use crate::ops::base::project;
use crate::ops::views::{
    self, Column, Comparison, FeedArgs, FeedEntry, Graph, InboxItem, ProjectStatus,
};
use crate::ops::{Context, comments};

const MAX_CARDS: usize = 1_000;
const MAX_INBOX_ITEMS_PER_KIND: usize = 1_000;
const MAX_EVENTS: usize = 5_000;

/// The query of the read-only endpoints. Each endpoint uses only the fields that it needs.
#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Args {
    project: NamespaceId,
    dag: DagId,
    /// The task on which the graph is centered.
    around: TaskId,
    /// The older commit of a comparison.
    from: String,
    /// The newer commit of a comparison, or the commit from which to read lines.
    to: String,
    path: String,
    /// The previous path of a renamed file.
    old_path: String,
    line: u64,
    /// The search text.
    q: String,
    /// The maximum number of items to return.
    #[serde(rename = "most")]
    limit: usize,
}

/// All projects in the database.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Projects {
    projects: Vec<Project>,
    /// The project in which the server was started.
    home: Option<NamespaceId>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct Project {
    id: NamespaceId,
    name: String,
    /// The project's folder. Empty if it has none.
    workdir: String,
}

pub fn projects(cx: &Context, _: Args) -> Result<Projects> {
    let describe = |project: Namespace| Project {
        workdir: project
            .workdir()
            .map(|path| path.display().to_string())
            .unwrap_or_default(),
        id: project.id,
        name: project.name,
    };
    Ok(Projects {
        projects: views::projects(cx)?.into_iter().map(describe).collect(),
        home: project::id_at(cx, &cx.settings.current_dir)?,
    })
}

pub fn status(cx: &Context, args: Args) -> Result<ProjectStatus> {
    let mut status = views::status(cx, &args.project)?;
    show_whole_details(&mut status.inbox);
    Ok(status)
}

/// Undoes the shortening of questions, because a long one often asks at its end, and of the reasons
/// why a run has halted, which lose their meaning on one line.
fn show_whole_details(items: &mut [InboxItem]) {
    for item in items {
        if matches!(item.kind, InboxKind::Question | InboxKind::Halted) {
            item.detail.clone_from(&item.full_detail);
        }
    }
}

/// Returns the project's most recent events.
pub fn feed(cx: &Context, args: Args) -> Result<Vec<FeedEntry>> {
    views::feed(
        cx,
        &args.project,
        &FeedArgs {
            limit: args.limit.min(MAX_EVENTS),
            ..FeedArgs::default()
        },
    )
}

/// Returns the task cards of each column, for one DAG or for the whole project.
pub fn columns(cx: &Context, args: Args) -> Result<Vec<Column>> {
    views::columns(
        cx,
        &args.project,
        &args.dag,
        &args.q,
        args.limit.min(MAX_CARDS),
    )
}

/// Returns the dependency graph of a DAG.
pub fn graph(cx: &Context, args: Args) -> Result<Graph> {
    views::graph(cx, &args.project, &args.dag, &args.around)
}

/// Returns the inbox items, which are the things that wait for a person.
pub fn inbox(cx: &Context, args: Args) -> Result<Vec<InboxItem>> {
    let limit = args.limit.min(MAX_INBOX_ITEMS_PER_KIND);
    let mut items = views::inbox_items(cx, &args.project, limit)?;
    show_whole_details(&mut items);
    Ok(items)
}

/// Returns the diff between two commits, limited to one file if `path` is given. Passing `old_path`
/// too lets git recognize a rename.
pub fn compare(cx: &Context, args: Args) -> Result<Comparison> {
    views::compare(
        cx,
        &args.project,
        &args.from,
        &args.to,
        &[&args.path, &args.old_path],
    )
}

/// Consecutive lines of a file.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct FileLines {
    text: String,
}

/// Returns up to `limit` lines of the file `path` at the commit `to`, starting at `line`.
pub fn lines(cx: &Context, args: Args) -> Result<FileLines> {
    let wanted = args.line..args.line.saturating_add(args.limit as u64);
    let text = views::file_lines(cx, &args.project, &args.to, &args.path, wanted)?;
    Ok(FileLines { text })
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct DraftsArgs {
    project: NamespaceId,
}

/// Returns the review comments that a person has typed but not yet sent.
pub fn drafts(cx: &Context, args: DraftsArgs) -> Result<Vec<Comment>> {
    comments::drafts(cx, &args.project)
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct SaveDraftArgs {
    project: NamespaceId,
    #[serde(flatten)]
    draft: Comment,
}

/// Stores a review comment that has not been sent yet.
pub fn save_draft(cx: &Context, args: SaveDraftArgs) -> Result<Done> {
    comments::save_draft(cx, &args.project, &args.draft).map(|()| Done {})
}
