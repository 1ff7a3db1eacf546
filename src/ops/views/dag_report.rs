//! The `dag_report` tool: a DAG's task counts and cost, and optionally a Markdown report that can
//! be used as the description of a pull request.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::model::attempt::{since_last_submission, worker_summary};
use crate::model::cost::{Cost, RoleUsage};
use crate::model::flag::Flag;
use crate::model::job::AgentRole;
use crate::model::phase::CountedDag;
use crate::model::plan::FinalReview;
use crate::model::report::{ChangeSize, CheckReport, Report, TaskNote, TaskReport};
use crate::model::verification::Requirement;
use crate::model::{Dag, DagId, Namespace, NamespaceId, State, Task};
use crate::ops::base::project;
use crate::ops::base::trust::{self, TrustedConfig};
use crate::ops::plan::dag::{self, DagReport};
use crate::ops::plan::worker::Workload;
use crate::ops::{Context, flags, landing, workspace};
use crate::sandbox::Status;
use crate::store::{Db, TaskFilter};

#[derive(Default, Deserialize, JsonSchema)]
pub struct DagReportArgs {
    pub namespace_id: NamespaceId,
    pub dag_id: DagId,
    /// Add a pull request description.
    #[serde(default)]
    pub markdown: bool,
}

/// The reply of `dag_report`.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct DagReportReply {
    #[serde(flatten)]
    counts: DagReport,
    /// The total cost of the DAG's agents.
    #[serde(flatten)]
    cost: Cost,
    usage: BTreeMap<AgentRole, RoleUsage>,
    /// It is given together with `markdown`.
    #[serde(flatten)]
    verification: Option<Verification>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub markdown: Option<String>,
    /// The flags that hold for the DAG's whole branch. They are given together with `markdown`.
    #[serde(skip_serializing_if = "Option::is_none")]
    flags: Option<Vec<Flag>>,
}

/// What has and has not been shown about a DAG's branch.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Verification {
    /// What the branch does, if a final review has said so.
    pub summary: Option<String>,
    pub requirements: Vec<Requirement>,
    pub notes: Vec<String>,
    /// What the project's CI runs and the checks do not.
    pub not_checked: Vec<String>,
}

impl Verification {
    fn of(report: &Report) -> Self {
        let review = report.final_review.iter();
        Self {
            summary: report.summary().map(Into::into),
            not_checked: report.not_checked.clone(),
            requirements: Vec::from_iter(review.flat_map(|it| it.assessment.requirements.clone())),
            notes: report.notes.iter().map(|note| note.text.clone()).collect(),
        }
    }
}

/// Implements `dag_report`.
pub fn dag_report(cx: &Context, args: DagReportArgs) -> Result<DagReportReply> {
    let DagReportArgs {
        namespace_id: ns,
        dag_id,
        markdown,
    } = args;
    let (dag, tallies, spending) = cx.store.read(|db| {
        Ok((
            db.dag(&ns, &dag_id)?,
            db.tallies(&ns)?,
            db.spending_of_dag(&ns, &dag_id)?,
        ))
    })?;
    let counts = DagReport::new(
        &CountedDag::one(dag, &tallies),
        &tallies,
        &Workload::of(&tallies),
    );
    let report = markdown
        .then(|| full_report(cx, &ns, &dag_id))
        .transpose()?;
    Ok(DagReportReply {
        counts,
        cost: spending.cost(),
        usage: spending.by_role,
        verification: report.as_ref().map(Verification::of),
        markdown: report.as_ref().map(Report::to_markdown),
        flags: report.map(|report| report.flags),
    })
}

/// Builds the full report of a DAG. If git cannot be read, the report omits the commits and the
/// caller gets a warning.
pub fn full_report(cx: &Context, ns: &NamespaceId, id: &DagId) -> Result<Report> {
    let (namespace, dag) = cx
        .store
        .read(|db| Ok((db.namespace(ns)?, db.dag(ns, id)?)))?;
    let warn_unreadable = |failure: crate::error::Error| {
        cx.warn(format!(
            "The report does not include the commits and their flags, because they could not be \
             read. {failure}"
        ))
    };
    let (change, flags) = read_change(cx, &namespace, &dag)
        .map_err(warn_unreadable)
        .ok()
        .unzip();
    Ok(Report {
        checks: checks(cx, &namespace, change.as_ref())?,
        change,
        flags: flags.unwrap_or_default(),
        ..stored_report(cx, dag)?
    })
}

/// Builds the part of the report that comes from the database, without reading git.
pub(super) fn stored_report(cx: &Context, dag: Dag) -> Result<Report> {
    let ns = &dag.namespace_id.clone();
    let id = &dag.id.clone();
    cx.store.read(|db| {
        let config = trust::stored(db, ns)?;
        let plan = db.plan(ns, id)?.unwrap_or_default();
        let final_review = db.final_reviews(ns, id)?.pop();
        let mut tasks = db.tasks(ns, &TaskFilter::dag(id))?;
        tasks.sort_by_key(|task| {
            (
                task.state != State::Done,
                task.state.is_final().then_some(task.updated_at),
            )
        });
        let spending = db.spending_of_dag(ns, id)?;
        Ok(Report {
            notes: current_notes(db, &dag, final_review.as_ref())?,
            dag,
            request: plan.request.text.clone(),
            amendments: plan.request.amendment_summaries(),
            has_pending_amendment: plan.request.amendments.iter().any(|it| it.is_pending()),
            sandbox_warnings: sandbox_warnings(db, ns, id, &config)?,
            goal: plan.goal,
            tasks: tasks
                .iter()
                .map(|task| task_entry(db, task))
                .collect::<Result<_>>()?,
            change: None,
            flags: Vec::new(),
            checks: Vec::new(),
            not_checked: config.review.not_checked.clone(),
            flakes: db
                .flakes(ns, id)?
                .into_iter()
                .map(|flake| TaskNote {
                    task_id: flake.task_id,
                    text: flake.name,
                })
                .collect(),
            final_review,
            questions: tasks
                .iter()
                .filter_map(|task| Some(remark(task, task.open_question()?.to_owned())))
                .collect(),
            cost: spending.cost(),
            usage: spending.by_role,
        })
    })
}

/// Returns the final review's notes, and what was said about each task's latest submission unless
/// that review has seen it. The review has kept whatever still matters of the rest.
fn current_notes(db: &Db, dag: &Dag, review: Option<&FinalReview>) -> Result<Vec<TaskNote>> {
    let of_review = review.iter().flat_map(|review| &review.assessment.notes);
    let of_review = of_review.map(|text| TaskNote {
        task_id: None,
        text: text.clone(),
    });
    let of_tasks = dag::task_notes(db, dag, |attempts| {
        let latest = since_last_submission(attempts);
        let seen =
            latest.partition_point(|it| review.is_some_and(|review| it.started_at < review.at));
        &latest[seen..]
    })?;
    Ok(of_review.chain(of_tasks).collect())
}

/// Returns the project's checks, with their results on the tip of the DAG's branch.
fn checks(
    cx: &Context,
    namespace: &Namespace,
    change: Option<&ChangeSize>,
) -> Result<Vec<CheckReport>> {
    let tree = change.map(|change| project::repo(cx, namespace)?.tree_of(&change.commit));
    let tree = tree.transpose()?;
    cx.store.read(|db| {
        let config = trust::stored(db, &namespace.id)?;
        let results = workspace::check_results(db, &namespace.id, tree.as_ref())?;
        let report = |result: workspace::CheckResult| {
            let words = &config.operations.get(&result.name)?.run;
            Some(CheckReport {
                // A script of several lines would be unreadable in a list.
                command: match words.iter().any(|word| word.trim().contains('\n')) {
                    true => result.name.to_string(),
                    false => shlex::try_join(words.iter().map(String::as_str)).ok()?,
                },
                passed: result.passed,
            })
        };
        Ok(results.into_iter().filter_map(report).collect())
    })
}

/// Measures and inspects the DAG's diff, and finds the commits that did not come from a reviewed
/// task.
fn read_change(cx: &Context, namespace: &Namespace, dag: &Dag) -> Result<(ChangeSize, Vec<Flag>)> {
    let repo = project::repo(cx, namespace)?;
    let span = landing::span(cx, &repo, dag)?;
    let files = repo.compare(&span.fork, &span.tip, &[])?.files()?;
    let unreviewed = landing::traced_commits(cx, &repo, dag, &span)?
        .into_iter()
        .filter(|commit| commit.is_unreviewed());
    let flags = flags::of_branch(cx, &repo, &namespace.id, &span)?;
    let size = ChangeSize {
        commit: span.tip,
        files: files.len(),
        added: files.iter().map(|file| file.added).sum(),
        removed: files.iter().map(|file| file.removed).sum(),
        unreviewed: unreviewed.map(|traced| traced.commit).collect(),
    };
    Ok((size, flags))
}

/// Returns a task's entry in the report. For a task that is done, the entry includes the worker's
/// summaries from the first and the last diary entry.
fn task_entry(db: &Db, task: &Task) -> Result<TaskReport> {
    let diary = if task.state == State::Done {
        db.task_diary(&task.namespace_id, &task.id)?
    } else {
        Vec::new()
    };
    let mut summaries: Vec<String> = diary
        .first()
        .into_iter()
        .chain(diary.last())
        .filter_map(|entry| worker_summary(&entry.content))
        .map(Into::into)
        .collect();
    summaries.dedup();
    let task_id = task.id.clone();
    let title = task.title.clone();
    let parked = task.parked.clone();
    Ok(TaskReport {
        task_id,
        title,
        state: task.state,
        summaries,
        changed_nothing: task.changed_nothing(),
        parked,
    })
}

fn remark(task: &Task, text: String) -> TaskNote {
    TaskNote {
        task_id: Some(task.id.clone()),
        text,
    }
}

/// Returns what the DAG's attempts have recorded about the sandbox. If there are none, the team was
/// led through the tools, and the sandbox's present state is reported.
fn sandbox_warnings(
    db: &Db,
    ns: &NamespaceId,
    id: &DagId,
    config: &TrustedConfig,
) -> Result<Vec<String>> {
    let attempts = db.attempts_of_dag(ns, id)?;
    if attempts.is_empty() {
        return Ok(Vec::from_iter(Status::of(config.sandbox.mode)?.notice()));
    }
    let mut warnings = Vec::new();
    for warning in attempts
        .into_iter()
        .flat_map(|it| it.remarks.sandbox_warnings)
    {
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }
    Ok(warnings)
}
