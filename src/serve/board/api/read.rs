//! What the pages read of a whole project.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::error::Result;
use crate::model::{DagId, Namespace, NamespaceId, TaskId};
use crate::ops::Context;
use crate::ops::base::project;
use crate::ops::views::{self, Column, Comparison, Entry, FeedArgs, Graph, Need, Status};

const MOST_CARDS: usize = 1_000;
const MOST_NEEDS_OF_A_KIND: usize = 1_000;
const MOST_EVENTS: usize = 5_000;

/// The query of any read. Each takes the parts it needs.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Args {
    project: NamespaceId,
    dag: DagId,
    around: TaskId,
    from: String,
    to: String,
    path: String,
    old_path: String,
    line: u64,
    q: String,
    most: usize,
}

/// `home` is the project that the server was started in.
pub fn projects(cx: &Context, _: Args) -> Result<Value> {
    let describe = |project: Namespace| {
        let workdir = project
            .workdir()
            .map(|path| path.display().to_string())
            .unwrap_or_default();
        json!({"id": project.id, "name": project.name, "workdir": workdir})
    };
    let projects = views::projects(cx)?.into_iter().map(describe);
    Ok(
        json!({"projects": Value::from_iter(projects), "home": project::at(cx, &cx.settings.current_dir)?}),
    )
}

pub fn status(cx: &Context, args: Args) -> Result<Status> {
    views::status(cx, &args.project)
}

pub fn feed(cx: &Context, args: Args) -> Result<Vec<Entry>> {
    views::feed(
        cx,
        &args.project,
        &FeedArgs {
            most: args.most.min(MOST_EVENTS),
            ..FeedArgs::default()
        },
    )
}

pub fn columns(cx: &Context, args: Args) -> Result<Vec<Column>> {
    views::columns(
        cx,
        &args.project,
        &args.dag,
        &args.q,
        args.most.min(MOST_CARDS),
    )
}

pub fn graph(cx: &Context, args: Args) -> Result<Graph> {
    views::graph(cx, &args.project, &args.dag, &args.around)
}

pub fn needs(cx: &Context, args: Args) -> Result<Vec<Need>> {
    views::more_needs(cx, &args.project, args.most.min(MOST_NEEDS_OF_A_KIND))
}

/// Of one file, if `path` names it. With both its names, a rename is seen as one.
pub fn compare(cx: &Context, args: Args) -> Result<Comparison> {
    views::compare(
        cx,
        &args.project,
        &args.from,
        &args.to,
        &[&args.path, &args.old_path],
    )
}

/// `most` lines of `path` as `to` has it, from `line` on.
pub fn lines(cx: &Context, args: Args) -> Result<Value> {
    let wanted = args.line..args.line.saturating_add(args.most as u64);
    Ok(json!({"text": views::lines(cx, &args.project, &args.to, &args.path, wanted)?}))
}
