use super::read::{Export, bad_line, read};
use super::record::{DagSpan, Record, TaskDiff};
use crate::error::{Code, Result};
use crate::model::{Namespace, NamespaceId, check_id};
use crate::ops::plan::namespace::guard_new;
use crate::ops::{Context, workflow};
use crate::store::Tx;

pub struct Imported {
    pub project: Namespace,
    pub tasks: usize,
}

/// Adds the project in an export, whole or not at all. It never changes a project that is here already.
///
/// Rows that today's rules would refuse are kept, since an export may hold what the Go release wrote.
pub fn import(cx: &Context, bytes: &[u8], name: &str, new_id: Option<&str>) -> Result<Imported> {
    new_id.map_or(Ok(()), |id| check_id("--as", id))?;
    let Export { project, records } = read(bytes, name, new_id.map(NamespaceId::from))?;
    let tasks = cx.store.write(|tx| {
        // A twin on the same repository could land what a workflow holds in the original.
        guard_new(cx, tx, &project).map_err(|error| match error.code {
            Code::AlreadyExists => error.with_hint(
                "Remove that project with namespace_delete first, or set AGENTFLOW_DB_PATH to another database. \
                 If only the id is the same, import with --as ID.",
            ),
            _ => error,
        })?;
        tx.save_namespace(&project)?;
        store(tx, &project.id, records, name)
    })?;
    if let Some(workdir) = project.workdir().filter(|workdir| !workdir.is_dir()) {
        let workdir = workdir.display();
        cx.warn(format!("The project's repository is not at {workdir}. Run `agentflow relocate` where it is now."));
    }
    Ok(Imported { project, tasks })
}

/// Gives the number of tasks.
fn store(tx: &Tx, ns: &NamespaceId, records: Vec<(usize, Record)>, name: &str) -> Result<usize> {
    let (mut tasks, mut plans, mut spans, mut workflows) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for (line, record) in records {
        match record {
            Record::Worker(worker) => tx.save_worker(&worker)?,
            Record::Goal(goal) => tx.save_goal(&goal)?,
            Record::Dag(dag) => tx.save_dag(&dag)?,
            Record::Plan(plan) => plans.push((line, plan)),
            Record::Span(span) => spans.push((line, span)),
            Record::Task(task) => tasks.push(*task),
            Record::Diff(TaskDiff { task_id, diff }) => tx.save_diff(ns, &task_id, &diff)?,
            Record::Journal(entry) => tx.journal(ns, [entry])?,
            Record::Event(event) => tx.journal(ns, [event.into()])?,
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
    for (line, entry) in workflows {
        workflow::archive::import(tx, ns, entry).map_err(|error| match error.code {
            Code::Storage | Code::Busy => error,
            _ => bad_line(name, line, error),
        })?;
    }
    Ok(tasks.len())
}
