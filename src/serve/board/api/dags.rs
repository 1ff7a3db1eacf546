//! One DAG: its review, and what a person does to it.

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::model::comment::Comment;
use crate::model::{DagId, NamespaceId, Strategy};
use crate::ops::api::{self, MergeReply};
use crate::ops::base::args::DagArgs;
use crate::ops::landing::{self, CloseArgs, Closed, SyncReply};
use crate::ops::plan::task::Addition;
use crate::ops::views::{self, DagReportArgs, DagReportReply, DagReview, TaskView};
use crate::ops::{Context, comments, plan};
use crate::serve::board::markdown::{self, Lines};

/// The arguments of any call on a DAG. Each takes the parts it needs.
#[derive(Deserialize)]
pub struct Args {
    project: NamespaceId,
    dag: DagId,
    /// The tip that the page showed.
    commit: Option<String>,
    strategy: Option<Strategy>,
    #[serde(default)]
    title: String,
    #[serde(default)]
    comment: String,
    #[serde(default)]
    comments: Vec<Comment>,
}

#[derive(Serialize)]
pub struct RenderedReview {
    #[serde(flatten)]
    review: DagReview,
    goal_html: String,
    verdict_html: String,
    /// One for each of `tasks`.
    accounts_html: Vec<String>,
}

pub fn review(cx: &Context, args: Args) -> Result<RenderedReview> {
    let review = views::dag_review(cx, &args.project, &args.dag)?;
    let note = |text: &str| markdown::render(text, Lines::Break);
    Ok(RenderedReview {
        goal_html: markdown::render(&review.goal, Lines::Flow),
        verdict_html: review
            .verdict
            .as_ref()
            .map(|verdict| note(&verdict.reason))
            .unwrap_or_default(),
        accounts_html: review
            .tasks
            .iter()
            .map(|task| note(&task.accounts.join("\n\n")))
            .collect(),
        review,
    })
}

pub fn report(cx: &Context, args: Args) -> Result<DagReportReply> {
    views::dag_report(
        cx,
        DagReportArgs {
            namespace_id: args.project,
            dag_id: args.dag,
            markdown: true,
        },
    )
}

pub fn merge(
    cx: &Context,
    Args {
        project,
        dag,
        commit,
        strategy,
        ..
    }: Args,
) -> Result<MergeReply> {
    let args = api::MergeArgs {
        namespace_id: project,
        dag_id: dag,
        strategy,
        commit: commit.unwrap_or_default(),
    };
    api::merge_dag(cx, args)
}

pub fn sync(cx: &Context, args: Args) -> Result<SyncReply> {
    landing::sync_dag(
        cx,
        DagArgs {
            namespace_id: args.project,
            dag_id: args.dag,
        },
    )
}

pub fn close(cx: &Context, args: Args) -> Result<Closed> {
    landing::close_dag(
        cx,
        CloseArgs {
            namespace_id: args.project,
            dag_id: args.dag,
            reason: args.comment,
        },
    )
}

pub fn add_task(
    cx: &Context,
    Args {
        project,
        dag,
        title,
        comment,
        comments,
        ..
    }: Args,
) -> Result<TaskView> {
    comments::send(cx, &project, &comment, &comments, |description| {
        let addition = Addition {
            namespace_id: project.clone(),
            dag_id: dag,
            title,
            description,
            ..Addition::default()
        };
        plan::task::add(cx, addition).map(TaskView::from)
    })
}
