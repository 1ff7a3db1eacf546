use serde_json::Value;

use super::record::{DagSpan, FORMAT, Record, TaskDiff};
use crate::error::Result;
use crate::model::NamespaceId;
use crate::model::goal::GoalStatus;
use crate::model::journal::Action;
use crate::ops::{Context, workflow};

/// Hands `write` the lines of one snapshot of the project. The same data always gives the same lines.
///
/// What holds only on this machine stays behind: trust, check results, decisions, and spawned agents' attempts.
pub fn export(
    cx: &Context,
    ns: &NamespaceId,
    mut write: impl FnMut(&Value) -> Result<()>,
) -> Result<()> {
    let mut put = |record: Record| write(&record.to_line()?);
    cx.store.read(|db| {
        let project = db.namespace(ns)?;
        put(Record::AgentflowExport(FORMAT))?;
        put(Record::Project(project))?;
        db.workers(ns)?
            .into_iter()
            .try_for_each(|worker| put(Record::Worker(worker.into())))?;
        db.goals(ns, GoalStatus::ALL)?
            .into_iter()
            .map(Record::Goal)
            .try_for_each(&mut put)?;
        for dag in db.dags(ns)? {
            let plan = db.plan(ns, &dag.id)?.map(Record::Plan);
            let span = db.dag_span(ns, &dag.id)?.map(|span| {
                Record::Span(DagSpan {
                    dag_id: dag.id.clone(),
                    span,
                })
            });
            [Some(Record::Dag(dag)), plan, span]
                .into_iter()
                .flatten()
                .try_for_each(&mut put)?;
        }
        db.visit_tasks(ns, |task| put(Record::Task(task.into())))?;
        db.visit_diffs(ns, |(task_id, diff)| {
            put(Record::Diff(TaskDiff { task_id, diff }))
        })?;
        db.visit_journal(ns, |entry| match entry.action {
            Action::Approved | Action::Denied => Ok(()),
            _ => put(Record::Journal(entry)),
        })?;
        for (comment, is_sent) in db.comments(ns)? {
            put(if is_sent {
                Record::Comment(comment)
            } else {
                Record::Draft(comment)
            })?;
        }
        db.each_doc(ns, 0, |doc| put(Record::Doc(doc)).map(|()| true))?;
        db.handbooks(ns)?
            .into_iter()
            .map(Record::Handbook)
            .try_for_each(&mut put)?;
        db.diary_entries(ns)?
            .into_iter()
            .map(Record::Diary)
            .try_for_each(&mut put)?;
        db.leader_days(ns)?
            .into_iter()
            .rev()
            .map(Record::LeaderDay)
            .try_for_each(&mut put)?;
        workflow::archive::export(db, ns)?
            .into_iter()
            .try_for_each(|entry| put(Record::Workflow(entry.into())))?;
        put(Record::End(true))
    })
}
