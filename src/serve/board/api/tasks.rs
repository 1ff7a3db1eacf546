//! The API for one task: reading its details and diff, reviewing it, answering its question, and
//! retrying or editing it.

use serde::{Deserialize, Serialize};

use super::endpoint::Done;
use super::library::RenderedPassage;
use crate::error::{Error, Result};
use crate::model::comment::Comment;
use crate::model::{NamespaceId, TaskId, Transition, WorkerId};
use crate::ops::api::{self, LandingResult};
use crate::ops::plan::task::UpdateArgs;
use crate::ops::task::{self, TransitionRequest};
use crate::ops::views::library::Passage;
use crate::ops::views::{self, DiaryNote, DiffRange, TaskChanges, TaskDetail};
use crate::ops::{Context, comments};
use crate::serve::board::markdown::{self, Newlines};

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ReadArgs {
    project: NamespaceId,
    task: TaskId,
    /// Which of the task's changes the diff shows.
    #[serde(default)]
    range: DiffRange,
}

/// The data of a task's page, with its Markdown rendered as HTML.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct RenderedTask {
    #[serde(flatten)]
    story: TaskDetail,
    description_html: String,
    /// The diary entries about the task, rendered as HTML.
    diary_passages: Vec<RenderedPassage>,
    workers: Vec<WorkerId>,
    cancelled_ancestors: Vec<TaskId>,
}

/// Returns everything that the page of a task shows, except for its diff.
pub fn details(cx: &Context, args: ReadArgs) -> Result<RenderedTask> {
    let mut story = views::task_detail(cx, &args.project, &args.task)?;
    let render = |note: DiaryNote| {
        let DiaryNote {
            worker,
            content,
            at,
        } = note;
        let passage = Passage {
            label: worker.to_string(),
            markdown: content,
            at: Some(at),
            ..Passage::default()
        };
        RenderedPassage::new(passage, Newlines::Break)
    };
    Ok(RenderedTask {
        description_html: markdown::render(&story.description, Newlines::Break),
        diary_passages: story.diary.drain(..).rev().map(render).collect(),
        workers: std::mem::take(&mut story.workers),
        cancelled_ancestors: std::mem::take(&mut story.cancelled_ancestors),
        story,
    })
}

/// A task's diff, with review comments.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct CommentedChanges {
    #[serde(flatten)]
    changes: TaskChanges,
    /// The comments that were sent with the most recent review.
    sent_comments: Vec<Comment>,
}

pub fn diff(
    cx: &Context,
    ReadArgs {
        project,
        task,
        range,
    }: ReadArgs,
) -> Result<CommentedChanges> {
    let sent_comments =
        match views::last_review(cx, &project, &task)?.and_then(|review| review.commit) {
            Some(commit) => comments::sent(cx, &project, &commit)?,
            None => Vec::new(),
        };
    Ok(CommentedChanges {
        changes: views::task_changes(cx, &project, &task, range)?,
        sent_comments,
    })
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct TransitionArgs {
    project: NamespaceId,
    task: TaskId,
    transition: Transition,
    /// The commit that the page showed. `pass` and `rework` require it, so that a verdict never
    /// applies to work that the person has not seen.
    commit: Option<String>,
    /// The person's overall comment.
    #[serde(default)]
    comment: String,
    /// The person's comments on lines of the diff.
    #[serde(default)]
    comments: Vec<Comment>,
    /// The new worker, for `reassign`.
    #[serde(default)]
    worker: String,
}

/// The result of a transition.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct TransitionReply {
    /// The outcome of landing the task, after `pass`.
    landing: Option<LandingResult>,
    /// Which worktree and branch were not removed, and why.
    kept: Option<String>,
}

/// Passes, sends back, reassigns or cancels a task. The other transitions are only for agents.
pub fn transition(cx: &Context, args: TransitionArgs) -> Result<TransitionReply> {
    let mut request = api::TransitionArgs::new(&args.project, &args.task, args.transition);
    match args.transition {
        Transition::Pass | Transition::Rework => {
            request.commit = args
                .commit
                .filter(|commit| !commit.trim().is_empty())
                .ok_or_else(|| {
                    Error::invalid(
                        "The request does not say which commit you reviewed.",
                        "Reload the board, then try again.",
                    )
                })?;
        }
        Transition::Reassign => request
            .metadata
            .extend([("assigned_worker".into(), args.worker)]),
        Transition::Cancel => {}
        Transition::Start | Transition::Submit | Transition::Resume => {
            let message = format!("Only an agent can {} a task.", args.transition);
            return Err(Error::invalid(
                message,
                "On the board, use pass, rework, reassign or cancel.",
            ));
        }
    }
    let reply = comments::send(
        cx,
        &args.project,
        &args.comment,
        &args.comments,
        str::to_owned,
        |review| {
            if review.is_empty() && args.transition == Transition::Rework {
                return Err(Error::invalid(
                    "The review is blank. A task cannot be sent back without a comment.",
                    "Say what should change, or comment on a line.",
                ));
            }
            request.reason = review;
            api::transition(cx, request)
        },
    )?;
    Ok(TransitionReply {
        landing: reply.landing,
        kept: reply.kept,
    })
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct AnswerArgs {
    project: NamespaceId,
    task: TaskId,
    /// The question as the page showed it. The answer is refused if the task's question has
    /// changed.
    question: String,
    answer: String,
}

/// Answers the question that the task's worker asked.
pub fn answer(cx: &Context, args: AnswerArgs) -> Result<Done> {
    let request = TransitionRequest::new(cx, &args.project, &args.task)?.with_reason(args.answer);
    task::answer_to(&request, &args.question).map(|_| Done {})
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct RetryArgs {
    project: NamespaceId,
    task: TaskId,
    #[serde(default)]
    comment: String,
}

/// Makes a parked, stale or stuck task available again, with a fresh set of attempts.
pub fn retry(cx: &Context, args: RetryArgs) -> Result<Done> {
    task::retry(&TransitionRequest::new(cx, &args.project, &args.task)?.with_reason(args.comment))
        .map(|_| Done {})
}

/// Changes to a task. An omitted field is left unchanged.
#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct EditArgs {
    project: NamespaceId,
    task: TaskId,
    title: Option<String>,
    description: Option<String>,
    acceptance_criteria: Option<Vec<String>>,
    output_files: Option<Vec<String>>,
    worker: Option<WorkerId>,
    /// The tasks to remove from the task's dependencies.
    drop_dependencies: Option<Vec<TaskId>>,
}

pub fn edit(cx: &Context, args: EditArgs) -> Result<Done> {
    let update = UpdateArgs {
        namespace_id: args.project,
        task_id: args.task,
        title: args.title.unwrap_or_default(),
        description: args.description,
        acceptance_criteria: args.acceptance_criteria,
        output_files: args.output_files,
        assigned_worker: args.worker.unwrap_or_default(),
        registers_worker: true,
        drop_dependencies: args.drop_dependencies,
        ..UpdateArgs::default()
    };
    api::update_task(cx, update).map(|_| Done {})
}
