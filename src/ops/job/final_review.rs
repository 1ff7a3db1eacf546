//! The role of the final review, which judges all of a finished DAG's changes together. A rejection
//! becomes a new task that fixes the findings.

use super::lifecycle::Job;
use super::role::{Checkout, NO_TOOLS, Reply, Role, RoleBriefing, VERDICTS, command_list};
use crate::error::Result;
use crate::git::Repo;
use crate::model::attempt::{Decision, Verdict};
use crate::model::job::{JobFailure, JobResult, JobSuccess};
use crate::model::journal::{Action, Entry, Subject};
use crate::model::live_run::Activity;
use crate::model::plan::FinalReview;
use crate::model::prompt::Prompt;
use crate::model::provenance::CommitRange;
use crate::model::text::{clip, fenced, prefix};
use crate::model::{CommitId, Dag, Namespace, State, Task, TaskId, Timestamp};
use crate::ops::base::project;
use crate::ops::plan::{dag, task};
use crate::ops::task::Briefing;
use crate::ops::{Context, flags, landing};
use crate::store::{Db, TaskFilter, Tx};

/// How many rejections in a row become a task. After that, a person has to look.
const MAX_ROUNDS: usize = 2;
/// A larger diff would leave a model no room to read the code around it.
const MAX_DIFF_BYTES: usize = 256 * 1024;
const MAX_LIST_BYTES: usize = 60_000;

/// The state of the final review at the current tip of the DAG's branch.
pub enum Standing {
    /// These commits have not been reviewed together yet.
    Due(CommitRange),
    /// The review passed, or a person cancelled the task for its findings.
    Settled(FinalReview),
    /// The review asked for rework, and no task is left to do it.
    Rejected(FinalReview),
}

/// Returns the state of the final review of a DAG that has no unfinished task.
pub fn standing(cx: &Context, namespace: &Namespace, dag: &Dag) -> Result<Standing> {
    let span = landing::span(cx, &project::repo(cx, namespace)?, dag)?;
    cx.store.read(|db| {
        let mut reviews = db.final_reviews(&namespace.id, &dag.id)?.into_iter();
        let Some(review) = reviews.rfind(|review| review.commit == span.tip) else {
            return Ok(Standing::Due(span));
        };
        let fix = match &review.task_id {
            Some(id) => db.task_state_and_dag(&namespace.id, id)?,
            None => None,
        };
        if review.passed || matches!(fix, Some((State::Cancelled, _))) {
            return Ok(Standing::Settled(review));
        }
        Ok(Standing::Rejected(review))
    })
}

/// Does the final review's job: gets a verdict on `span`, and records it.
pub fn review(job: &mut Job, dag: &Dag, span: &CommitRange) -> JobResult {
    let verdict = match job.saved_verdict(&span.tip) {
        Some(verdict) => verdict,
        None => job.ask(&FinalReviewer { dag, span })?,
    };
    let review = record(&job.cx, dag, &span.tip, job.attempt.started_at, verdict)?;
    review.map(JobSuccess::Reviewed).ok_or_else(|| {
        job.attempt.finished_work = None;
        JobFailure::Superseded("The DAG was amended during its final review.".into())
    })
}

struct FinalReviewer<'a> {
    dag: &'a Dag,
    span: &'a CommitRange,
}

impl Role for FinalReviewer<'_> {
    type Answer = Verdict;

    const ACTIVITY: Activity = Activity::Reviewing;

    fn checkout(&self, _: &Job) -> Result<Checkout> {
        Ok(Checkout::Temporary(self.span.tip.clone()))
    }

    fn briefing(&self, job: &Job) -> Result<RoleBriefing> {
        let Self { dag, span } = *self;
        let Job {
            cx,
            namespace,
            repo,
            spec,
            ..
        } = job;
        let mut text = Briefing(String::new());
        if let Some(id) = &spec.persona {
            let prompt = Prompt {
                namespace,
                worker: &cx.store.read(|db| db.worker(&namespace.id, id))?,
                task: None,
                dag: Some(dag),
                title: &dag.title,
                review_diff: None,
            };
            text.0 = prompt.render() + "\n\n";
        }
        text.0 += &format!(
            "This is the final review of the branch {}, before a person merges it into {}. Each \
             task has passed a review of its own; nobody has yet compared the whole with what the \
             user asked for. Change no files.",
            dag.branch, dag.base_branch
        );
        cx.store.read(|db| describe_dag(&mut text, db, dag))?;
        let commits = landing::traced_commits(cx, repo, dag, span)?;
        let unreviewed = commits.iter().filter(|traced| traced.is_unreviewed());
        let unreviewed = unreviewed.map(|traced| traced.commit.short_description());
        text.section("Commits that nobody has reviewed", &bullet_list(unreviewed));
        text.flags(&flags::of_branch(cx, repo, &namespace.id, span)?);
        append_diff(&mut text, repo, span)?;

        let diff_command = format!("git diff {} HEAD", span.fork);
        let checks = command_list(
            "Every task passed these checks when it landed, so you need not run them:",
            &spec.runtime.check_lines(),
        );
        let instructions = format!(
            "\n\n## Decide\nYou are in a checkout of the branch, in which nothing is installed or \
             built. `{diff_command}` shows the whole change.{checks}{} {NO_TOOLS}\n\n\
             Go through what the user asked for, one requirement at a time, and find each in the \
             code. The plan may have dropped or bent one; the user's words win over it. Then look \
             for what no single task shows: parts that do not fit together, code that nothing \
             calls, the same thing built twice, docs that are now wrong.\n\n\
             Ask for a rework only for what should keep this from being merged, not for taste. \
             The reason then becomes a task for a worker who has not seen this review, so put \
             every finding in it, each with its place and what to change. The reason for a pass \
             goes to the user, with anything that they should know. End your answer with \
             {VERDICTS}, beginning on a line of its own and with nothing after it.\n",
            spec.runtime.caveat()
        );
        Ok(RoleBriefing {
            body: text.0,
            instructions,
            commands: vec![diff_command],
        })
    }

    fn read_reply(&self, job: &mut Job, reply: Reply) -> Result<Verdict, JobFailure> {
        job.read_verdict(&reply, &self.span.tip)
    }
}

/// Appends the user's request, the plan, and what came up while the tasks were done.
fn describe_dag(text: &mut Briefing, db: &Db, dag: &Dag) -> Result<()> {
    let ns = &dag.namespace_id;
    let plan = db.plan(ns, &dag.id)?.unwrap_or_default();
    let tasks = db.tasks(ns, &TaskFilter::dag(&dag.id))?;
    text.users_words(&plan.request, usize::MAX);
    let goal = if plan.goal.is_empty() {
        &dag.title
    } else {
        &plan.goal
    };
    text.quote("The plan's goal", goal);
    text.section("The tasks", &bullet_list(tasks.iter().map(describe_task)));
    let answers = tasks.iter().flat_map(|task| &task.work.answers);
    let answers =
        answers.map(|pair| format!("Asked: {}\nAnswered: {}", pair.question, pair.answer));
    text.section("What the user answered the workers", &bullet_list(answers));
    let concerns = dag::concerns(db, ns, &dag.id)?.into_iter();
    let concerns =
        concerns.map(|note| format!("{}: {}", note.task_id.unwrap_or_default(), note.text));
    text.section("The workers' concerns", &bullet_list(concerns));
    if let Some(earlier) = db
        .final_reviews(ns, &dag.id)?
        .pop()
        .filter(|review| !review.passed)
    {
        text.quote("What the last final review found", &earlier.reason);
    }
    Ok(())
}

fn describe_task(task: &Task) -> String {
    let Task { id, title, .. } = task;
    if task.state == State::Cancelled {
        return format!("{id}: {title} (cancelled, so it is no longer wanted)");
    }
    let criteria = task
        .acceptance_criteria
        .iter()
        .map(|criterion| format!("\n- {criterion}"));
    format!("{id}: {title}{}", String::from_iter(criteria))
}

/// Formats a list of limited size. An item's further lines are indented, so that none of them can
/// be mistaken for one of the briefing's headings.
fn bullet_list(items: impl Iterator<Item = String>) -> String {
    let lines: Vec<String> = items
        .map(|item| format!("- {}", item.replace('\n', "\n    ")))
        .collect();
    clip(&lines.join("\n"), MAX_LIST_BYTES).into_owned()
}

fn append_diff(text: &mut Briefing, repo: &Repo, span: &CommitRange) -> Result<()> {
    let diff = repo.compare(&span.fork, &span.tip, &[])?;
    let patch = diff.patch(0, MAX_DIFF_BYTES)?;
    if patch.text.is_empty() {
        text.section("The whole diff", "The branch changes no files.");
    }
    text.quote("The whole diff", &repo.secrets().redact_diff(&patch.text));
    if patch.next.is_some() {
        text.0 += "\n[The diff is cut here. Read the rest in the checkout.]";
        let files = diff.files()?;
        text.section(
            "All its files",
            &bullet_list(files.iter().map(ToString::to_string)),
        );
    }
    Ok(())
}

/// Stores the verdict, and the task for its findings. They share one transaction, so that a crash
/// can neither lose that task nor create it twice.
///
/// Returns `None`, and stores nothing, if the DAG has been amended since the review started.
fn record(
    cx: &Context,
    dag: &Dag,
    commit: &CommitId,
    started_at: Timestamp,
    verdict: Verdict,
) -> Result<Option<FinalReview>> {
    let ns = &dag.namespace_id;
    let passed = verdict.decision == Decision::Pass;
    let reason = verdict.reason;
    let action = if passed {
        Action::Passed
    } else {
        Action::SentBack
    };
    let author = cx.author(format!(
        "The final review, of {}: {reason}",
        prefix(commit, 10)
    ));
    cx.store.write(|tx| {
        if tx.request(ns, &dag.id)?.is_amended_since(started_at) {
            return Ok(None);
        }
        tx.append_to_journal(
            ns,
            [Entry::now(Subject::Dag(dag.id.clone()), action, author)],
        )?;
        let earlier = tx.final_reviews(ns, &dag.id)?;
        let rejections = earlier.iter().rev().take_while(|review| !review.passed);
        let rounds = rejections.filter(|review| review.task_id.is_some()).count();
        let needs_task = !passed && rounds < MAX_ROUNDS && !tx.dag(ns, &dag.id)?.has_ended();
        let review = FinalReview {
            commit: commit.clone(),
            passed,
            task_id: needs_task
                .then(|| add_task(cx, tx, dag, &reason))
                .transpose()?,
            reason,
            at: Timestamp::now(),
        };
        tx.add_final_review(ns, &dag.id, &review)
            .map(|()| Some(review))
    })
}

/// Adds one more task for the findings of `rejection`, because a person asked for it.
pub fn retry(cx: &Context, dag: &Dag, rejection: FinalReview) -> Result<()> {
    cx.store.write(|tx| {
        let review = FinalReview {
            task_id: Some(add_task(cx, tx, dag, &rejection.reason)?),
            ..rejection
        };
        tx.add_final_review(&dag.namespace_id, &dag.id, &review)
    })
}

fn add_task(cx: &Context, tx: &Tx, dag: &Dag, findings: &str) -> Result<TaskId> {
    let ns = &dag.namespace_id;
    let findings = match findings.trim() {
        "" => "It needs rework. No reason was given.",
        _ => findings,
    };
    let description = format!(
        "All planned tasks have landed. A reviewer compared the whole branch with what the user \
         asked for, and found this:\n{}",
        fenced(findings)
    );
    let draft = task::TaskDraft {
        namespace_id: ns.clone(),
        dag_id: dag.id.clone(),
        task_id: Some(task::free_id(tx, ns, &dag.id, "findings")?),
        title: "Fix what the final review found".into(),
        description,
        acceptance_criteria: vec![
            "Every finding is fixed, with a test where it is about behaviour".into(),
        ],
        ..Default::default()
    };
    Ok(task::add_in(cx, tx, draft)?.id)
}
