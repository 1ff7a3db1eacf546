//! The review of a finished DAG as a whole: whether one is due, its briefing, and what follows from its verdict.

use super::instructions;
use super::runtime::Runtime;
use crate::error::Result;
use crate::git::Repo;
use crate::model::attempt::{Decision, Verdict};
use crate::model::journal::{Action, Entry, Subject};
use crate::model::plan::FinalReview;
use crate::model::prompt::Prompt;
use crate::model::provenance::CommitRange;
use crate::model::text::{clip, fenced, prefix};
use crate::model::{CommitId, Dag, Namespace, State, Task, TaskId, Timestamp, WorkerId};
use crate::ops::base::project;
use crate::ops::plan::{dag, task};
use crate::ops::task::Briefing;
use crate::ops::{Context, landing};
use crate::store::{Db, TaskFilter, Tx};

/// How many tasks are made of findings before a person has to look.
const MOST_ROUNDS: usize = 2;
/// More would leave a model no room to read the code around it.
const DIFF_BYTES: usize = 256 * 1024;
const LIST_BYTES: usize = 60_000;
const WORDS_BYTES: usize = 16_000;

pub enum FinalStanding {
    Due(CommitRange),
    /// It passed at the branch's tip, or a person cancelled the task for its findings.
    Settled(FinalReview),
    /// Its findings are true of the branch's tip, and no task is left to mend them.
    Rejected(FinalReview),
}

/// For a DAG with no unfinished task.
pub fn standing(cx: &Context, namespace: &Namespace, dag: &Dag) -> Result<FinalStanding> {
    let span = landing::span(cx, &project::repo(cx, namespace)?, dag)?;
    cx.store.read(|db| {
        let reviews = db.final_reviews(&namespace.id, &dag.id)?;
        let Some(review) = reviews
            .into_iter()
            .rfind(|review| review.commit == span.tip)
        else {
            return Ok(FinalStanding::Due(span));
        };
        let mending = review
            .task_id
            .as_ref()
            .map(|id| db.task_state_and_dag(&namespace.id, id))
            .transpose()?
            .flatten();
        let is_overruled = matches!(mending, Some((State::Cancelled, _)));
        Ok(if review.passed || is_overruled {
            FinalStanding::Settled(review)
        } else {
            FinalStanding::Rejected(review)
        })
    })
}

pub fn diff_command(span: &CommitRange) -> String {
    format!("git diff {} HEAD", span.fork)
}

pub fn briefing(
    cx: &Context,
    namespace: &Namespace,
    dag: &Dag,
    span: &CommitRange,
    persona: Option<&WorkerId>,
    runtime: &Runtime,
) -> Result<String> {
    let (ns, repo) = (&namespace.id, project::repo(cx, namespace)?);
    let mut text = Briefing(String::new());
    cx.store.read(|db| {
        if let Some(worker) = &persona.map(|id| db.worker(ns, id)).transpose()? {
            let prompt = Prompt { namespace, worker, task: None, dag: Some(dag), title: &dag.title, review_diff: None };
            text.0 = prompt.render() + "\n\n";
        }
        text.0 += &format!(
            "This is the final review of the branch {}, before a person merges it into {}. Each task has passed a \
             review of its own; nobody has yet held the whole against what the user asked for. Change no files.",
            dag.branch, dag.base_branch
        );
        describe(&mut text, db, dag)
    })?;
    let commits = landing::traced_commits(cx, &repo, dag, span)?;
    let unreviewed = commits
        .iter()
        .filter(|traced| traced.is_unreviewed())
        .map(|traced| traced.commit.short_description());
    text.section("Commits that nobody has reviewed", &capped_list(unreviewed));
    show_diff(&mut text, &repo, span)?;
    Ok(text.0 + &instructions::for_final_review(runtime, &diff_command(span)))
}

fn describe(text: &mut Briefing, db: &Db, dag: &Dag) -> Result<()> {
    let ns = &dag.namespace_id;
    let (plan, tasks) = (
        db.plan(ns, &dag.id)?.unwrap_or_default(),
        db.tasks(ns, &TaskFilter::dag(&dag.id))?,
    );
    text.quote("The user's own words", &plan.request.text);
    text.quote("What the user answered the planner", &plan.request.answers);
    text.quote(
        "The plan's goal",
        if plan.goal.is_empty() {
            &dag.title
        } else {
            &plan.goal
        },
    );
    text.section("The tasks", &capped_list(tasks.iter().map(task_item)));
    let answers = tasks.iter().flat_map(|task| &task.work.answers);
    let answers = answers.map(|it| format!("Asked: {}\nAnswered: {}", it.question, it.answer));
    text.section("What the user answered the workers", &capped_list(answers));
    let concerns = dag::concerns(db, ns, &dag.id)?.into_iter();
    let concerns = concerns.map(|it| format!("{}: {}", it.task_id.unwrap_or_default(), it.text));
    text.section("The workers' concerns", &capped_list(concerns));
    let earlier = db
        .final_reviews(ns, &dag.id)?
        .pop()
        .filter(|review| !review.passed);
    text.quote(
        "What the last final review found",
        &earlier.map(|review| review.reason).unwrap_or_default(),
    );
    Ok(())
}

fn task_item(task: &Task) -> String {
    if task.state == State::Cancelled {
        return format!(
            "{}: {} (cancelled, so it is no longer wanted)",
            task.id, task.title
        );
    }
    let criteria: String = task
        .acceptance_criteria
        .iter()
        .map(|criterion| format!("\n- {criterion}"))
        .collect();
    format!("{}: {}{criteria}", task.id, task.title)
}

/// An item's further lines are indented, so that none of them can pass for a heading of ours.
fn capped_list(items: impl Iterator<Item = String>) -> String {
    let lines: Vec<String> = items
        .map(|item| format!("- {}", item.replace('\n', "\n    ")))
        .collect();
    clip(&lines.join("\n"), LIST_BYTES).into_owned()
}

fn show_diff(text: &mut Briefing, repo: &Repo, span: &CommitRange) -> Result<()> {
    let diff = repo.compare(&span.fork, &span.tip, &[])?;
    let patch = diff.patch(0, DIFF_BYTES)?;
    if patch.text.is_empty() {
        text.section("The whole diff", "The branch changes no files.");
    }
    text.quote("The whole diff", &patch.text);
    if patch.next.is_some() {
        text.0 += "\n[The diff is cut here. Read the rest in the checkout.]";
        text.section(
            "All its files",
            &capped_list(diff.files()?.iter().map(ToString::to_string)),
        );
    }
    Ok(())
}

/// The verdict and the task for its findings go in together, so that no crash makes that task twice or never.
pub fn record(
    cx: &Context,
    dag: &Dag,
    commit: CommitId,
    Verdict { decision, reason }: Verdict,
) -> Result<FinalReview> {
    let (ns, passed) = (&dag.namespace_id, decision == Decision::Pass);
    cx.store.write(|tx| {
        let words = format!("The final review, of {}: {reason}", prefix(&commit, 10));
        let action = if passed {
            Action::Passed
        } else {
            Action::SentBack
        };
        tx.append_to_journal(
            ns,
            vec![Entry::now(
                Subject::Dag(dag.id.clone()),
                action,
                cx.author(words),
            )],
        )?;
        let earlier = tx.final_reviews(ns, &dag.id)?;
        let rounds = earlier
            .iter()
            .rev()
            .take_while(|it| !it.passed)
            .filter(|it| it.task_id.is_some())
            .count();
        let makes_task = !passed && rounds < MOST_ROUNDS && !tx.dag(ns, &dag.id)?.has_ended();
        let task_id = makes_task
            .then(|| add_task(cx, tx, dag, &reason))
            .transpose()?;
        let review = FinalReview {
            commit,
            passed,
            reason,
            task_id,
            at: Timestamp::now(),
        };
        tx.add_final_review(ns, &dag.id, &review).map(|()| review)
    })
}

/// One more task for findings that still stand, since a person asks for it.
pub fn retry(cx: &Context, dag: &Dag, rejection: FinalReview) -> Result<FinalReview> {
    cx.store.write(|tx| {
        let review = FinalReview {
            task_id: Some(add_task(cx, tx, dag, &rejection.reason)?),
            ..rejection
        };
        tx.add_final_review(&dag.namespace_id, &dag.id, &review)
            .map(|()| review)
    })
}

fn add_task(cx: &Context, tx: &Tx, dag: &Dag, findings: &str) -> Result<TaskId> {
    let mut description = format!(
        "All planned tasks have landed. A reviewer held the whole branch against what the user asked for, and found \
         this:\n{}",
        fenced(if findings.trim().is_empty() {
            "It needs rework. No reason was given."
        } else {
            findings
        })
    );
    if let Some(plan) = tx
        .plan(&dag.namespace_id, &dag.id)?
        .filter(|plan| !plan.request.text.is_empty())
    {
        let words = format!("{}\n\n{}", plan.request.text, plan.request.answers);
        description += "\n\nThe user's own words, which win over the plan's goal:\n";
        description += &fenced(&clip(&words, WORDS_BYTES));
    }
    let addition = task::TaskDraft {
        namespace_id: dag.namespace_id.clone(),
        dag_id: dag.id.clone(),
        task_id: Some(task::free_id(
            tx,
            &dag.namespace_id,
            &format!("{}-findings", dag.id),
        )?),
        title: "Mend what the final review found".into(),
        description,
        acceptance_criteria: vec![
            "Every finding is mended, with a test where it is about behaviour".into(),
        ],
        ..Default::default()
    };
    Ok(task::add_in(cx, tx, addition)?.id)
}
