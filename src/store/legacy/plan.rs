//! Converts the Go release's workers, goals, DAGs, tasks and task history.

use std::collections::HashMap;

use super::row::{GoRow, GoTables};
use super::work::{self, TaskContext};
use crate::error::Result;
use crate::model::goal::Goal;
use crate::model::journal::TransitionEvent;
use crate::model::{Dag, Namespace, NamespaceId, Task, Transition, Worker, WorkerProfile};

/// Copies one namespace's workers, goals, DAGs, events and tasks into the current tables.
///
/// Tasks are copied last, because converting a task needs its DAG and its history.
pub fn copy_rows(source: &GoTables, namespace: &Namespace) -> Result<()> {
    let GoTables { tx, ns } = *source;
    source.each("workers", |old| tx.save_worker(&worker(ns, old)))?;
    source.each("goals", |old| tx.save_goal(&goal(ns, old)))?;

    let mut dags = HashMap::new();
    // In the Go release, a DAG's tasks shared one worktree, and one task at a time had a lease on
    // it. This maps the id of each such task to the time when its lease began.
    let mut leases = HashMap::new();
    source.each("dags", |old| {
        let dag = dag(namespace, old);
        tx.save_dag(&dag)?;
        leases.insert(
            old.text("lease_holder_task_id"),
            old.time("lease_acquired_at"),
        );
        dags.insert(dag.id.clone(), dag);
        Ok(())
    })?;

    source.each("events", |old| {
        tx.append_to_journal(ns, [event(old).into()])
    })?;

    let mut tasks = Vec::new();
    source.each("tasks", |old| {
        let mut task = task(ns, old);
        let history = &tx.history(ns, &task.id)?;
        let lease = leases.get(&*task.id).copied();
        let context = TaskContext {
            agent: &old.text("worker_agent_id"),
            namespace,
            dag: dags.get(&task.dag_id),
            lease,
            history,
        };
        if let Some(diff) = work::extract_from_metadata(&mut task, context) {
            tx.save_diff(ns, &task.id, &diff)?;
        }
        tasks.push(task);
        Ok(())
    })?;
    tx.insert_tasks(ns, &mut tasks)
}

fn worker(ns: &NamespaceId, old: &GoRow) -> Worker {
    let (created_at, updated_at) = old.times();
    let profile = WorkerProfile {
        name: old.text("name"),
        kind: old.text("kind"),
        scope: old.text("scope"),
        skills: old.list("skills"),
        task_tags: old.list("task_tags"),
        prompt_template: old.text("prompt_template"),
        required_reads: old.list("required_reads"),
        recommended_mcp: old.list("recommended_mcp"),
        launch_mode: old.text("launch_mode"),
        handoff_targets: old.list("handoff_targets"),
        recovery_policy: old.list("recovery_policy"),
        fallback_mcp: old.list("fallback_mcp"),
        stuck_playbook: old.text("stuck_playbook"),
        escalation_mode: old.text("escalation_mode"),
        metadata: old.map("metadata"),
    };
    Worker {
        id: old.id("id"),
        namespace_id: ns.clone(),
        profile,
        created_at,
        updated_at,
    }
}

fn goal(ns: &NamespaceId, old: &GoRow) -> Goal {
    let (created_at, updated_at) = old.times();
    let mut metadata = old.map("metadata");
    Goal {
        id: old.id("id"),
        namespace_id: ns.clone(),
        title: old.text("title"),
        description: old.text("description"),
        status: old.variant("status", &mut metadata).unwrap_or_default(),
        priority: old.integer("priority"),
        tags: old.list("tags"),
        context: old.text("context"),
        dag_id: old.id("dag_id"),
        metadata,
        created_at,
        updated_at,
    }
}

fn dag(namespace: &Namespace, old: &GoRow) -> Dag {
    let (created_at, updated_at) = old.times();
    let mut metadata = old.map("metadata");
    let non_empty = |name| Some(old.text(name)).filter(|text| !text.is_empty());
    Dag {
        id: old.id("id"),
        namespace_id: namespace.id.clone(),
        title: old.text("title"),
        branch: non_empty("execution_branch")
            .unwrap_or_else(|| old.text("branch"))
            .into(),
        base_branch: non_empty("base_branch")
            .unwrap_or_else(|| namespace.main_branch().unwrap_or("main").to_owned())
            .into(),
        priority: old.variant("priority", &mut metadata).unwrap_or_default(),
        metadata,
        merged_commit: None,
        closed_at: None,
        created_at,
        updated_at,
    }
}

fn task(ns: &NamespaceId, old: &GoRow) -> Task {
    let (created_at, updated_at) = old.times();
    let mut metadata = old.map("metadata");
    let state = old.variant("state", &mut metadata);
    let old_state = old.text("state");
    Task {
        id: old.id("id"),
        namespace_id: ns.clone(),
        dag_id: old.id("dag_id"),
        title: old.text("title"),
        description: old.text("description"),
        state: state.unwrap_or_default(),
        // A task in an unknown state is parked. It may already be finished, so a person should look
        // at it before an agent takes it.
        parked: (state.is_none() && !old_state.is_empty()).then(|| {
            format!("The Go release stored this task with the unknown state {old_state:?}.")
        }),
        assigned_worker: old.id("assigned_worker"),
        acceptance_criteria: old.list("acceptance_criteria"),
        output_files: old.list("output_files"),
        depends_on: old.list("depends_on"),
        tags: old.list("tags"),
        priority: old.integer("priority"),
        estimated_hours: old.real("estimated_hours"),

        review_cycle: old.integer("review_cycle").try_into().unwrap_or(0),
        metadata,
        created_at,
        updated_at,
        ..Task::default()
    }
}

fn event(old: &GoRow) -> TransitionEvent {
    let mut metadata = old.map("metadata");
    TransitionEvent {
        task_id: old.id("task_id"),
        transition: old
            .variant("transition", &mut metadata)
            .unwrap_or(Transition::Start),
        from_state: old.variant("from_state", &mut metadata).unwrap_or_default(),
        to_state: old.variant("to_state", &mut metadata).unwrap_or_default(),
        timestamp: old.time("timestamp").unwrap_or_default(),
        actor: old.text("actor"),
        reason: old.text("reason"),
        metadata,
    }
}
