//! Backup, export and import of the user's data.
//!
//! A backup is a copy of the whole database. An export is one project as JSON lines: `record`
//! defines the lines, and `read` parses and validates a file of them.

mod read;
mod record;

use std::path::Path;

use serde_json::Value;

pub use read::{MAX_EXPORT_BYTES, too_large};

use self::read::{Export, bad_line, parse_export};
use self::record::{DagSpan, FORMAT, Record, TaskDiff};
use crate::error::{Code, Error, Result};
use crate::model::goal::GoalStatus;
use crate::model::journal::Action;
use crate::model::{Namespace, NamespaceId, check_id};
use crate::ops::plan::namespace::guard_new;
use crate::ops::{Context, workflow};
use crate::store::new_file::NewFile;
use crate::store::{Location, Tx};

/// Copies the whole database to a new file, and returns the number of projects in it.
pub fn backup(cx: &Context, target: &Path) -> Result<usize> {
    if matches!(cx.store.location(), Location::Memory) {
        let hint = "Unset AGENTFLOW_DB_PATH, or set it to the database's file.";
        return Err(Error::invalid(
            "The database is in memory, so there is no file to back up.",
            hint,
        ));
    }
    NewFile::ensure_absent(target)?;
    let projects = cx.store.read(|db| db.namespaces())?.len();
    cx.store.back_up(target).map(|()| projects)
}

/// Exports one snapshot of a project, calling `write` once for each line. The same data always
/// produces the same lines.
///
/// Data that is only valid on this machine is left out: trust, check results, decisions on workflow
/// approvals, and the attempts of agents.
pub fn export(
    cx: &Context,
    ns: &NamespaceId,
    mut write: impl FnMut(&Value) -> Result<()>,
) -> Result<()> {
    let mut write_record = |record: Record| write(&record.to_line()?);
    cx.store.read(|db| {
        let project = db.namespace(ns)?;
        write_record(Record::AgentflowExport(FORMAT))?;
        write_record(Record::Project(project))?;
        for worker in db.workers(ns)? {
            write_record(Record::Worker(worker.into()))?;
        }
        for goal in db.goals(ns, GoalStatus::ALL)? {
            write_record(Record::Goal(goal))?;
        }
        for dag in db.dags(ns)? {
            let dag_id = dag.id.clone();
            let plan = db.plan(ns, &dag_id)?;
            let span = db.dag_span(ns, &dag_id)?;
            write_record(Record::Dag(dag))?;
            if let Some(plan) = plan {
                write_record(Record::Plan(plan))?;
            }
            if let Some(span) = span {
                write_record(Record::Span(DagSpan { dag_id, span }))?;
            }
        }
        for record in db.pull_requests(ns)? {
            write_record(Record::PullRequest(record))?;
        }
        db.visit_tasks(ns, |task| write_record(Record::Task(task.into())))?;
        db.visit_diffs(ns, |(task_id, diff)| {
            write_record(Record::Diff(TaskDiff { task_id, diff }))
        })?;
        db.visit_journal(ns, |entry| match entry.action {
            Action::Approved | Action::Denied | Action::ApprovalVoided => Ok(()),
            _ => write_record(Record::Journal(entry)),
        })?;
        for (comment, is_sent) in db.comments(ns)? {
            write_record(if is_sent {
                Record::Comment(comment)
            } else {
                Record::Draft(comment)
            })?;
        }
        db.each_doc(ns, 0, |doc| write_record(Record::Doc(doc)).map(|()| true))?;
        for handbook in db.handbooks(ns)? {
            write_record(Record::Handbook(handbook))?;
        }
        for entry in db.diary_entries(ns)? {
            write_record(Record::Diary(entry))?;
        }
        for day in db.leader_days(ns)?.into_iter().rev() {
            write_record(Record::LeaderDay(day))?;
        }
        for entry in workflow::archive::export(db, ns)? {
            write_record(Record::Workflow(entry.into()))?;
        }
        write_record(Record::End(true))
    })
}

/// The result of an import.
pub struct Imported {
    pub project: Namespace,
    /// The number of tasks that were imported.
    pub tasks: usize,
}

/// Imports the project from an export file, in one transaction. An existing project is never
/// changed.
///
/// `name` is the file's name for error messages, and `new_id` replaces the project's id. Records
/// that break today's validation rules are accepted, because an export may contain data that the Go
/// release wrote.
pub fn import(cx: &Context, bytes: &[u8], name: &str, new_id: Option<&str>) -> Result<Imported> {
    if let Some(id) = new_id {
        check_id("--as", id)?;
    }
    let Export { project, records } = parse_export(bytes, name, new_id.map(NamespaceId::from))?;
    let tasks = cx.store.write(|tx| {
        // This also refuses a second project on the same repository. Such a copy could land work
        // that a workflow holds in the original project.
        guard_new(cx, tx, &project).map_err(|error| match error.code {
            Code::AlreadyExists => error.with_hint(
                "Delete the existing project with namespace_delete first, or set \
                 AGENTFLOW_DB_PATH to another database. If only the id is the same, import with \
                 --as ID.",
            ),
            _ => error,
        })?;
        tx.save_namespace(&project)?;
        store_records(tx, &project.id, records, name)
    })?;
    if let Some(workdir) = project.workdir().filter(|workdir| !workdir.is_dir()) {
        let workdir = workdir.display();
        cx.warn(format!(
            "The project's repository is not at {workdir}. Run `agentflow relocate` in the folder \
             where the repository is now."
        ));
    }
    Ok(Imported { project, tasks })
}

/// Stores the records of an export, and returns the number of tasks.
fn store_records(
    tx: &Tx,
    ns: &NamespaceId,
    records: Vec<(usize, Record)>,
    name: &str,
) -> Result<usize> {
    // These are stored after the loop, because they refer to records that may come later in the
    // file.
    let mut tasks = Vec::new();
    let mut plans = Vec::new();
    let mut spans = Vec::new();
    let mut pull_requests = Vec::new();
    let mut workflows = Vec::new();
    for (line, record) in records {
        match record {
            Record::Worker(worker) => tx.save_worker(&worker)?,
            Record::Goal(goal) => tx.save_goal(&goal)?,
            Record::Dag(dag) => tx.save_dag(&dag)?,
            Record::Plan(plan) => plans.push((line, plan)),
            Record::Span(span) => spans.push((line, span)),
            Record::PullRequest(record) => pull_requests.push((line, record)),
            Record::Task(task) => tasks.push(*task),
            Record::Diff(TaskDiff { task_id, diff }) => tx.save_diff(ns, &task_id, &diff)?,
            Record::Journal(entry) => tx.append_to_journal(ns, [entry])?,
            Record::Event(event) => tx.append_to_journal(ns, [event.into()])?,
            Record::Draft(comment) => tx.save_comment(ns, &comment, false)?,
            Record::Comment(comment) => tx.save_comment(ns, &comment, true)?,
            Record::Doc(doc) => tx.save_doc(&doc)?,
            Record::Handbook(handbook) => tx.save_handbook(&handbook)?,
            Record::Diary(entry) => tx.add_diary_entry(ns, &entry)?,
            Record::LeaderDay(day) => tx.save_leader_day(&day)?,
            Record::Workflow(entry) => workflows.push((line, *entry)),
            Record::AgentflowExport(_) | Record::Project(_) | Record::End(_) => {}
        }
    }
    tx.insert_tasks(ns, &mut tasks)?;
    for (line, plan) in plans {
        tx.dag(ns, &plan.dag_id)
            .map_err(|error| bad_line(name, line, error))?;
        tx.save_plan(&plan)?;
    }
    for (line, DagSpan { dag_id, span }) in spans {
        tx.dag(ns, &dag_id)
            .map_err(|error| bad_line(name, line, error))?;
        tx.save_dag_span(ns, &dag_id, &span)?;
    }
    for (line, record) in pull_requests {
        tx.dag(ns, &record.dag_id)
            .map_err(|error| bad_line(name, line, error))?;
        tx.save_pull_request(ns, &record)?;
    }
    for (line, entry) in workflows {
        workflow::archive::import(tx, ns, entry).map_err(|error| match error.code {
            Code::Storage | Code::Busy => error,
            _ => bad_line(name, line, error),
        })?;
    }
    Ok(tasks.len())
}
