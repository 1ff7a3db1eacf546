//! One task: reading it, and what a person does to it.

use serde::{Deserialize, Serialize};

use super::library::RenderedPassage;
use crate::error::{Error, Result};
use crate::model::comment::Comment;
use crate::model::{NamespaceId, TaskId, Transition, WorkerId};
use crate::ops::api::{self, Landing};
use crate::ops::plan::task::UpdateArgs;
use crate::ops::task::{self, Move};
use crate::ops::views::library::Passage;
use crate::ops::views::{self, Note, Range, Story, TaskChanges, TaskView};
use crate::ops::{Context, comments};
use crate::serve::board::markdown::{self, Lines};

#[derive(Deserialize)]
pub struct ReadArgs {
    project: NamespaceId,
    task: TaskId,
    #[serde(default)]
    range: Range,
}

#[derive(Serialize)]
pub struct RenderedStory {
    #[serde(flatten)]
    story: Story,
    description_html: String,
    diary_passages: Vec<RenderedPassage>,
    workers: Vec<WorkerId>,
}

pub fn story(cx: &Context, args: ReadArgs) -> Result<RenderedStory> {
    let mut story = views::story(cx, &args.project, &args.task)?;
    let render = |Note {
                      worker,
                      content,
                      at,
                  }| {
        let passage = Passage {
            label: worker.to_string(),
            markdown: content,
            at: Some(at),
            ..Passage::default()
        };
        RenderedPassage::new(passage, Lines::Break)
    };
    Ok(RenderedStory {
        description_html: markdown::render(&story.description, Lines::Break),
        diary_passages: story.diary.drain(..).rev().map(render).collect(),
        workers: std::mem::take(&mut story.workers),
        story,
    })
}

#[derive(Serialize)]
pub struct CommentedChanges {
    #[serde(flatten)]
    changes: TaskChanges,
    /// Of the last review.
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
pub struct TransitionArgs {
    project: NamespaceId,
    task: TaskId,
    transition: Transition,
    /// The commit that the page showed.
    commit: Option<String>,
    #[serde(default)]
    comment: String,
    #[serde(default)]
    comments: Vec<Comment>,
    /// For `reassign`.
    #[serde(default)]
    worker: String,
}

#[derive(Serialize)]
pub struct Moved {
    landing: Option<Landing>,
    kept: Option<String>,
}

pub fn transition(cx: &Context, args: TransitionArgs) -> Result<Moved> {
    let mut request = api::TransitionArgs::new(&args.project, &args.task, args.transition);
    match args.transition {
        Transition::Pass | Transition::Rework => {
            request.commit = args
                .commit
                .filter(|commit| !commit.trim().is_empty())
                .ok_or_else(|| {
                    Error::invalid(
                        "A verdict must name the commit that was shown.",
                        "Reload the board, then try again.",
                    )
                })?;
        }
        Transition::Reassign => request
            .metadata
            .extend([("assigned_worker".into(), args.worker)]),
        Transition::Cancel => {}
        Transition::Start | Transition::Submit | Transition::Resume => {
            let message = format!("{} is an agent's move.", args.transition);
            return Err(Error::invalid(
                message,
                "The board can pass, rework, reassign and cancel.",
            ));
        }
    }
    let moved = comments::send(cx, &args.project, &args.comment, &args.comments, |review| {
        if review.is_empty() && args.transition == Transition::Rework {
            return Err(Error::invalid(
                "The review is blank.",
                "Say what should change, or comment on a line.",
            ));
        }
        request.reason = review;
        api::transition(cx, request)
    })?;
    Ok(Moved {
        landing: moved.landing,
        kept: moved.kept,
    })
}

#[derive(Deserialize)]
pub struct AnswerArgs {
    project: NamespaceId,
    task: TaskId,
    /// As the page showed it.
    question: String,
    answer: String,
}

pub fn answer(cx: &Context, args: AnswerArgs) -> Result<TaskView> {
    let request = Move::new(cx, &args.project, &args.task)?.because(args.answer);
    task::answer_to(&request, &args.question).map(TaskView::from)
}

#[derive(Deserialize)]
pub struct RetryArgs {
    project: NamespaceId,
    task: TaskId,
    #[serde(default)]
    comment: String,
}

pub fn retry(cx: &Context, args: RetryArgs) -> Result<TaskView> {
    task::retry(&Move::new(cx, &args.project, &args.task)?.because(args.comment))
        .map(TaskView::from)
}

/// What is left out stays as it is.
#[derive(Deserialize)]
pub struct EditArgs {
    project: NamespaceId,
    task: TaskId,
    title: Option<String>,
    description: Option<String>,
    acceptance_criteria: Option<Vec<String>>,
    output_files: Option<Vec<String>>,
    worker: Option<WorkerId>,
    drop_dependencies: Option<Vec<TaskId>>,
}

pub fn edit(cx: &Context, args: EditArgs) -> Result<TaskView> {
    let update = UpdateArgs {
        namespace_id: args.project,
        task_id: args.task,
        title: args.title.unwrap_or_default(),
        description: args.description,
        acceptance_criteria: args.acceptance_criteria,
        output_files: args.output_files,
        assigned_worker: args.worker.unwrap_or_default(),
        enlists_worker: true,
        drop_dependencies: args.drop_dependencies,
        ..UpdateArgs::default()
    };
    api::update_task(cx, update)
}
