//! The planner's role: it turns the user's goal into a Markdown plan.

use std::sync::{Mutex, MutexGuard, PoisonError};

use super::lifecycle::Job;
use super::role::{Checkout, NO_TOOLS, Reply, Role, RoleBriefing};
use crate::error::{Audience, Result};
use crate::model::job::{JobFailure, JobResult, JobSuccess};
use crate::model::live_run::Activity;
use crate::model::plan::{Plan, Request, extract_plan};
use crate::model::text::{clip, fenced, short_list};
use crate::model::{BranchName, CommitId, Namespace, Worker};
use crate::ops::plan::markdown::Revision;
use crate::ops::task::Briefing;
use crate::store::Db;

const MAX_DOC_BYTES: usize = 12_000;
const MAX_ALL_DOCS_BYTES: usize = 60_000;
const MAX_SCOPE_BYTES: usize = 300;
const MAX_QUESTION_BYTES: usize = 4_000;
/// Only the end of a longer reply is captured, and that end could be mistaken for a whole plan.
const MAX_REPLY_BYTES: usize = 1_000_000;

/// How a planner must treat the tasks that a DAG already has.
const HOW_TO_REVISE: &str = "Give the whole revised plan, with its title and its goal brought up to \
    date. Change no more than the user's words require, and keep each task's id.\n\
    - A task that has not started may be changed. To keep it as it is, repeat it exactly. If you \
    leave it out, it is cancelled.\n\
    - A task that has started cannot be changed, so repeat only its heading. If its work is no \
    longer what the user wants, add a task that comes after it and changes or removes that work.\n\
    - Give each new task an id that the plan does not have yet, and an `After` label.";

/// What a planner is asked to plan.
#[derive(Clone)]
pub struct PlannerInput {
    pub request: Request,
    /// The file that contains the request, relative to the repository, if it is inside it.
    pub document: Option<String>,
    /// The branch to which the work will be added, and its tip.
    pub branch: BranchName,
    pub commit: CommitId,
    /// The DAG's current plan, if it is to be revised for an amendment.
    pub revision: Option<Revision>,
    /// The previous planner's plan, if the user asked for a change to it.
    pub commented_plan: Option<String>,
}

/// The planner of one goal, through all of its attempts.
pub struct Planner {
    pub input: PlannerInput,
    /// The previous attempt's invalid plan, which the next agent is asked to fix.
    rejected_plan: Mutex<String>,
}

impl Planner {
    pub fn new(input: PlannerInput) -> Self {
        Self {
            input,
            rejected_plan: Mutex::default(),
        }
    }

    /// Does the planner's job.
    pub fn plan(&self, job: &mut Job) -> JobResult {
        job.ask(self).map(JobSuccess::Planned)
    }

    fn rejected_plan(&self) -> MutexGuard<'_, String> {
        self.rejected_plan
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

impl Role for Planner {
    /// The text of a valid plan.
    type Answer = String;

    const ACTIVITY: Activity = Activity::Planning;

    fn checkout(&self, _: &Job) -> Result<Checkout> {
        Ok(Checkout::Temporary(self.input.commit.clone()))
    }

    fn briefing(&self, job: &Job) -> Result<RoleBriefing> {
        let PlannerInput {
            request,
            document,
            branch,
            revision,
            commented_plan,
            ..
        } = &self.input;
        let Job {
            cx,
            namespace,
            spec,
            ..
        } = job;
        let mut text = Briefing(format!(
            "You are the planner. Turn the user's goal into a plan of tasks for coding agents, \
             each of which works alone and is reviewed. You are in a checkout of {branch}: read \
             what you need, change no files, and build nothing."
        ));
        text.users_words(request, usize::MAX);
        if let Some(path) = document {
            text.0 += &format!("\nThe first request is from the file {path}.");
        }
        if let Some(revision) = revision {
            describe_revision(&mut text, request, revision);
        }
        text.quote(
            "The plan that the user's last amendment is about, to change and give again whole",
            commented_plan.as_deref().unwrap_or_default(),
        );
        let (docs, workers) = cx
            .store
            .read(|db| Ok((docs(db, namespace)?, workers(db, namespace)?)))?;
        text.section("The project's docs", &docs);
        text.list(
            "Workers, one of which a task may name with `Worker: ID`",
            workers,
        );
        let shape_file = namespace.shape_file().filter(|path| path.is_file());
        text.list(
            "Read first",
            shape_file.map(|path| path.display().to_string()),
        );
        let checks = spec
            .runtime
            .check_lines()
            .into_iter()
            .map(|line| format!("`{line}`"));
        text.list("The checks that every task must pass", checks);
        text.0
            .extend(["\n\n", include_str!("planner.md").trim_end()]);
        text.quote(
            "The last attempt's plan, to fix and give again whole",
            &self.rejected_plan(),
        );
        let instructions = format!(
            "\n\n## Finish\n{NO_TOOLS}{} Your last message is the whole plan and nothing else; do \
             not write it to a file. Where the goal leaves a choice, make it and say so in the \
             plan. Only if no sensible plan can be made without the user, end instead with \
             {{\"question\": \"…\"}}, on a line of its own.\n",
            spec.runtime.caveat()
        );
        Ok(RoleBriefing {
            body: text.0,
            instructions,
            commands: Vec::new(),
        })
    }

    fn read_reply(&self, job: &mut Job, reply: Reply) -> Result<String, JobFailure> {
        let Reply {
            final_message,
            closing,
            ..
        } = reply;
        self.rejected_plan().clear();
        if final_message.len() > MAX_REPLY_BYTES {
            return Err(JobFailure::failed(
                "The answer was longer than 1 MB. Write a shorter plan.",
            ));
        }
        let plan_in = |message: &str| job.secrets.redact_own(&extract_plan(message));
        // A plan may end with an example in JSON that happens to have one of our keys.
        let whole_message = closing.may_be_example.then(|| plan_in(&final_message));
        if let Some(plan) = whole_message.filter(|plan| Plan::parse(plan).is_ok()) {
            return Ok(plan);
        } else if let Some(question) = &closing.question {
            return Err(JobFailure::Asked(
                job.storable(question, MAX_QUESTION_BYTES),
            ));
        }
        let plan = plan_in(&closing.prose);
        let Err(error) = Plan::parse(&plan) else {
            return Ok(plan);
        };
        *self.rejected_plan() = plan;
        Err(JobFailure::failed(error.explain_to(Audience::Agent)))
    }
}

/// Appends the DAG's current plan, the state of its tasks, and how to revise it.
fn describe_revision(text: &mut Briefing, request: &Request, revision: &Revision) {
    let numbered = request.amendments.iter().zip(1..);
    let pending = numbered.filter(|(amendment, _)| amendment.is_pending());
    text.quote("The current plan", &revision.to_markdown());
    text.list("The state of its tasks", revision.states());
    text.list("Tasks that were cancelled", &revision.cancelled);
    text.section(
        "Revise the plan",
        &format!(
            "The plan does not yet follow amendment {}. {HOW_TO_REVISE}",
            short_list(pending.map(|(_, number)| number))
        ),
    );
}

/// Returns the project's docs, as many as fit.
fn docs(db: &Db, namespace: &Namespace) -> Result<String> {
    let mut text = String::new();
    let mut omitted = db.doc_count(&namespace.id)?;
    db.each_doc(&namespace.id, 0, |doc| {
        let page = format!("# {}\n\n{}", doc.title, doc.content);
        text.extend([&fenced(&clip(&page, MAX_DOC_BYTES)), "\n"]);
        omitted -= 1;
        Ok(text.len() < MAX_ALL_DOCS_BYTES)
    })?;
    if omitted > 0 {
        text += &format!("[{omitted} more are left out.]");
    }
    Ok(text.trim_end().to_owned())
}

/// Describes the workers to which a task can be assigned. With only one, there is no choice and the
/// list is empty.
fn workers(db: &Db, namespace: &Namespace) -> Result<Vec<String>> {
    let mut workers = db.workers(&namespace.id)?;
    if workers.len() < 2 {
        return Ok(Vec::new());
    }
    workers.retain(|worker| !worker.profile.kind.eq_ignore_ascii_case("reviewer"));
    let describe = |worker: &Worker| {
        let about = format!("{} {}", worker.profile.name, worker.profile.scope);
        format!("{}: {}", worker.id, clip(about.trim(), MAX_SCOPE_BYTES))
    };
    Ok(workers.iter().map(describe).collect())
}
