//! The API for one DAG: reviewing it as a whole, merging, syncing or closing it, and adding a task.

use serde::{Deserialize, Serialize};

use super::endpoint::{Done, ErrorDetails};
use crate::error::Result;
use crate::model::comment::Comment;
use crate::model::flag::Flag;
use crate::model::text::fenced;
use crate::model::{DagId, DagProblemKind, NamespaceId, Strategy, TaskId};
use crate::ops::api::{self, MergeReply};
use crate::ops::base::args::DagArgs;
use crate::ops::landing::{self, CloseArgs, Closed, SyncReply};
use crate::ops::plan::task::TaskDraft;
use crate::ops::views::{self, DagReportArgs, DagReportReply, DagReview, Timeline};
use crate::ops::{Context, comments, plan};
use crate::serve::board::markdown::{self, Newlines};

/// The arguments of all DAG endpoints. Each endpoint uses only the fields that it needs.
#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Args {
    project: NamespaceId,
    dag: DagId,
    /// The commit at the tip of the DAG's branch that the page showed. A merge is refused if the
    /// branch has moved since.
    commit: Option<String>,
    strategy: Option<Strategy>,
    /// The title of a new task.
    #[serde(default)]
    title: String,
    /// The reason for closing the DAG, or the description of a new task.
    #[serde(default)]
    comment: String,
    /// Comments on lines of the diff, which are added to the description of a new task.
    #[serde(default)]
    comments: Vec<Comment>,
    /// Whether a new task also gets the failure that is recorded for the DAG's branch or merge.
    #[serde(default)]
    fixes_failure: bool,
}

/// The data of a DAG's review page, with its Markdown rendered as HTML.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct RenderedReview {
    #[serde(flatten)]
    review: DagReview,
    /// The error with which a merge would be refused now.
    refusal: Option<ErrorDetails>,
    goal_html: String,
    verdict_html: String,
    /// The final review's summary of the branch.
    summary_html: String,
    /// The agents' summaries of their work, with one item for each of `tasks`.
    #[serde(rename = "accounts_html")]
    summaries_html: Vec<String>,
}

pub fn review(cx: &Context, args: Args) -> Result<RenderedReview> {
    let mut review = views::dag_review(cx, &args.project, &args.dag)?;
    let render_note = |text: &str| markdown::render(text, Newlines::Break);
    let summary = review.verdict.as_ref().map(|it| &*it.assessment.summary);
    Ok(RenderedReview {
        refusal: review.proposal.refusal.take().map(Into::into),
        summary_html: markdown::render(summary.unwrap_or_default(), Newlines::Space),
        goal_html: markdown::render(&review.goal, Newlines::Space),
        verdict_html: review
            .verdict
            .as_ref()
            .map(|verdict| render_note(&verdict.reason))
            .unwrap_or_default(),
        summaries_html: review
            .tasks
            .iter()
            .map(|task| render_note(&task.summaries.join("\n\n")))
            .collect(),
        review,
    })
}

pub fn flags(cx: &Context, args: Args) -> Result<Vec<Flag>> {
    views::dag_flags(cx, &args.project, &args.dag)
}

pub fn timeline(cx: &Context, args: Args) -> Result<Timeline> {
    views::timeline(cx, &args.project, &args.dag)
}

/// Returns the DAG's report as Markdown.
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

/// Merges the DAG's branch into its base branch.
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

/// Merges the base branch into the DAG's branch.
pub fn sync(cx: &Context, args: Args) -> Result<SyncReply> {
    landing::sync_dag(
        cx,
        DagArgs {
            namespace_id: args.project,
            dag_id: args.dag,
        },
    )
}

/// Accepts that the DAG's branch was rewritten on purpose.
pub fn accept_rewrite(cx: &Context, args: Args) -> Result<Done> {
    let update = plan::dag::UpdateArgs {
        namespace_id: args.project,
        dag_id: args.dag,
        accept_rewrite: true,
        ..Default::default()
    };
    plan::dag::update(cx, update).map(|_| Done {})
}

/// Closes the DAG without merging it.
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

/// The reply that names a new task.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct AddedTask {
    task_id: TaskId,
}

/// Adds a task to the DAG, with the person's review comments as its description.
pub fn add_task(
    cx: &Context,
    Args {
        project,
        dag,
        title,
        comment,
        comments,
        fixes_failure,
        ..
    }: Args,
) -> Result<AddedTask> {
    let problems = cx.store.read(|db| db.dag_problems(&project))?;
    let failure = problems
        .into_iter()
        .filter(|problem| fixes_failure && problem.dag_id == dag)
        .filter(|problem| problem.kind != DagProblemKind::Halted)
        .max_by_key(|problem| problem.since);
    let remark = match failure {
        Some(failure) => format!("{comment}\n\nWhat failed:\n\n{}", fenced(&failure.detail)),
        None => comment,
    };
    comments::send(cx, &project, &remark, &comments, fenced, |description| {
        let addition = TaskDraft {
            namespace_id: project.clone(),
            dag_id: dag,
            title,
            description,
            ..TaskDraft::default()
        };
        plan::task::add(cx, addition).map(|task| AddedTask { task_id: task.id })
    })
}
