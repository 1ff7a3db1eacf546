//! What the pages read.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::library::RenderedPassage;
use crate::error::Result;
use crate::model::{DagId, NamespaceId, TaskId, WorkerId};
use crate::ops::base::args::WholeListArgs;
use crate::ops::base::page::PageArgs;
use crate::ops::base::project;
use crate::ops::views::library::Passage;
use crate::ops::views::{self, Column, Entry, FeedArgs, Graph, Note, Status, Story, Submission};
use crate::ops::workflow::{self, Evidence, RunArgs};
use crate::ops::{Context, attempt};
use crate::serve::board::markdown::{self, Lines};

const MOST_CARDS: usize = 1_000;
const MOST_EVENTS: usize = 5_000;
const MOST_LOG_BYTES: usize = 256 * 1024;

/// The query of any read. Each takes the parts it needs.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Args {
    project: NamespaceId,
    dag: DagId,
    task: TaskId,
    around: TaskId,
    run: String,
    attempt: i64,
    q: String,
    most: usize,
}

/// `home` is the project that the server was started in.
pub fn projects(cx: &Context, _: Args) -> Result<Value> {
    let projects = views::projects(cx)?.into_iter().map(|project| json!({"id": project.id, "name": project.name}));
    Ok(json!({"projects": Value::from_iter(projects), "home": project::at(cx, &cx.settings.current_dir)?}))
}

pub fn status(cx: &Context, args: Args) -> Result<Status> {
    views::status(cx, &args.project)
}

pub fn feed(cx: &Context, args: Args) -> Result<Vec<Entry>> {
    views::feed(cx, &args.project, &FeedArgs { most: args.most.min(MOST_EVENTS), ..FeedArgs::default() })
}

pub fn columns(cx: &Context, args: Args) -> Result<Vec<Column>> {
    views::columns(cx, &args.project, &args.dag, &args.q, args.most.min(MOST_CARDS))
}

pub fn graph(cx: &Context, args: Args) -> Result<Graph> {
    views::graph(cx, &args.project, &args.dag, &args.around)
}

#[derive(Serialize)]
pub struct RenderedStory {
    #[serde(flatten)]
    story: Story,
    description_html: String,
    diary_passages: Vec<RenderedPassage>,
    workers: Vec<WorkerId>,
}

pub fn task(cx: &Context, args: Args) -> Result<RenderedStory> {
    let mut story = views::story(cx, &args.project, &args.task)?;
    let render = |Note { worker, content, at }| {
        let passage = Passage { label: worker.to_string(), markdown: content, at: Some(at), ..Passage::default() };
        RenderedPassage::new(passage, Lines::Break)
    };
    Ok(RenderedStory {
        description_html: markdown::render(&std::mem::take(&mut story.description), Lines::Break),
        diary_passages: story.diary.drain(..).rev().map(render).collect(),
        workers: std::mem::take(&mut story.workers),
        story,
    })
}

pub fn diff(cx: &Context, args: Args) -> Result<Submission> {
    views::submission(cx, &args.project, &args.task)
}

pub fn log(cx: &Context, args: Args) -> Result<Value> {
    let printed = attempt::log(cx, &args.project, args.attempt, MOST_LOG_BYTES)?;
    Ok(json!({"text": anstream::adapter::strip_str(&printed).to_string()}))
}

pub fn runs(cx: &Context, args: Args) -> Result<impl Serialize + use<>> {
    let page = PageArgs { limit: args.most.try_into().ok(), ..PageArgs::default() };
    workflow::list(cx, WholeListArgs { namespace_id: args.project, page })
}

pub fn run(cx: &Context, args: Args) -> Result<Evidence> {
    workflow::evidence(cx, RunArgs { namespace_id: args.project, run_id: args.run })
}
