//! `dag_report`: a DAG's counts and cost, and all that a pull request should say of it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::model::attempt::own_words;
use crate::model::phase::CountedDag;
use crate::model::report::{ChangeSize, Delivery, Remark, Report};
use crate::model::{Dag, DagId, Namespace, NamespaceId, State, Task};
use crate::ops::base::{project, trust};
use crate::ops::plan::dag::{self, DagReport};
use crate::ops::plan::worker::Workload;
use crate::ops::{Context, landing};
use crate::store::{Db, TaskFilter};

#[derive(Default, Deserialize, JsonSchema)]
pub struct DagReportArgs {
    pub namespace_id: NamespaceId,
    pub dag_id: DagId,
    /// Add a report fit for a pull request.
    #[serde(default)]
    pub markdown: bool,
}

#[derive(Serialize)]
pub struct DagReportReply {
    #[serde(flatten)]
    counts: DagReport,
    /// `None` if no agent reported one.
    cost_usd: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub markdown: Option<String>,
}

pub fn dag_report(
    cx: &Context,
    DagReportArgs {
        namespace_id: ns,
        dag_id,
        markdown,
    }: DagReportArgs,
) -> Result<DagReportReply> {
    let (dag, tallies, cost_usd) = cx.store.read(|db| {
        Ok((
            db.dag(&ns, &dag_id)?,
            db.tallies(&ns)?,
            db.cost_of_dag(&ns, &dag_id)?,
        ))
    })?;
    let counts = DagReport::new(
        &CountedDag::one(dag, &tallies),
        &tallies,
        &Workload::of(&tallies),
    );
    let markdown = if markdown {
        Some(whole_report(cx, &ns, &dag_id)?.to_markdown())
    } else {
        None
    };
    Ok(DagReportReply {
        counts,
        cost_usd,
        markdown,
    })
}

pub fn whole_report(cx: &Context, ns: &NamespaceId, id: &DagId) -> Result<Report> {
    let (namespace, dag) = cx
        .store
        .read(|db| Ok((db.namespace(ns)?, db.dag(ns, id)?)))?;
    let unreadable = |failure: crate::error::Error| {
        cx.warn(format!("The report lacks the commits. {}", failure.message))
    };
    let change = change(cx, &namespace, &dag).map_err(unreadable).ok();
    Ok(Report {
        change,
        ..stored_report(cx, dag)?
    })
}

/// All that needs no git.
pub(super) fn stored_report(cx: &Context, dag: Dag) -> Result<Report> {
    let (ns, id) = (&dag.namespace_id.clone(), &dag.id.clone());
    cx.store.read(|db| {
        let (config, plan) = (trust::stored(db, ns)?, db.plan(ns, id)?.unwrap_or_default());
        let checks = config
            .review
            .checks
            .iter()
            .filter_map(|name| config.operations.get(name));
        let mut tasks = db.tasks(ns, &TaskFilter::dag(id))?;
        tasks.sort_by_key(|task| {
            (
                task.state != State::Done,
                task.state.is_final().then_some(task.updated_at),
            )
        });
        Ok(Report {
            dag,
            request: plan.request.words,
            goal: plan.goal,
            tasks: tasks
                .iter()
                .map(|task| delivery(db, task))
                .collect::<Result<_>>()?,
            change: None,
            checks: checks
                .filter_map(|check| shlex::try_join(check.run.iter().map(String::as_str)).ok())
                .collect(),
            flakes: db
                .flakes(ns, id)?
                .into_iter()
                .map(|it| Remark {
                    task_id: it.task_id,
                    text: it.name,
                })
                .collect(),
            final_review: db.final_reviews(ns, id)?.pop(),
            concerns: dag::concerns(db, ns, id)?,
            questions: tasks
                .iter()
                .filter_map(|task| Some(remark(task, task.open_question()?.to_owned())))
                .collect(),
            cost_usd: db.cost_of_dag(ns, id)?,
        })
    })
}

fn change(cx: &Context, namespace: &Namespace, dag: &Dag) -> Result<ChangeSize> {
    let repo = project::repo(cx, namespace)?;
    let span = landing::span(cx, &repo, dag)?;
    let files = repo.compare(&span.fork, &span.tip, &[])?.files()?;
    let unreviewed = landing::commits(cx, &repo, dag, &span)?
        .into_iter()
        .filter(|commit| commit.is_unreviewed());
    Ok(ChangeSize {
        commit: span.tip,
        files: files.len(),
        added: files.iter().map(|file| file.added).sum(),
        removed: files.iter().map(|file| file.removed).sum(),
        unreviewed: unreviewed.map(|traced| traced.commit).collect(),
    })
}

fn delivery(db: &Db, task: &Task) -> Result<Delivery> {
    let diary = if task.state == State::Done {
        db.task_diary(&task.namespace_id, &task.id)?
    } else {
        Vec::new()
    };
    let mut accounts: Vec<String> = diary
        .first()
        .into_iter()
        .chain(diary.last())
        .filter_map(|it| own_words(&it.content))
        .map(Into::into)
        .collect();
    accounts.dedup();
    let (task_id, title, parked) = (task.id.clone(), task.title.clone(), task.parked.clone());
    Ok(Delivery {
        task_id,
        title,
        state: task.state,
        accounts,
        parked,
    })
}

fn remark(task: &Task, text: String) -> Remark {
    Remark {
        task_id: Some(task.id.clone()),
        text,
    }
}
