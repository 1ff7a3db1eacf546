//! Work in flight. The Go release kept tickets, git facts and reviews among a task's free metadata.

use crate::model::journal::Event;
use crate::model::task::{Holder, Ticket, TicketState, go_keys};
use crate::model::{
    AgentId, BranchName, Checkout, Dag, Metadata, Namespace, Review, State, Task, Timestamp, Work,
};
use crate::store::StoredDiff;

/// What other tables say about a task.
pub struct Surroundings<'a> {
    /// The one bound to it, or empty.
    pub agent: &'a str,
    pub namespace: &'a Namespace,
    pub dag: Option<&'a Dag>,
    /// If it holds its DAG's lease: since when, if that is known.
    pub lease: Option<Option<Timestamp>>,
    pub history: &'a [Event],
}

/// Moves the server's keys into `task.work`, and gives the diff. Replies still show every key.
pub fn lift(task: &mut Task, around: Surroundings) -> Option<StoredDiff> {
    let held_since =
        (task.state == State::Executing).then(|| around.lease.flatten().unwrap_or(task.updated_at));
    let holder = go_keys::lift_holder(
        &mut task.metadata,
        around.agent,
        held_since,
        task.updated_at,
    );
    let (metadata, leased) = (
        &task.metadata,
        around.lease.is_some() && task.state.is_active(),
    );
    // The task's own key was overwritten at each resume.
    let first_head = around
        .history
        .iter()
        .find_map(|event| given(&event.metadata, "git.head_sha"));
    task.work = Work {
        began_at: first_head
            .or_else(|| given(metadata, "git.head_sha"))
            .filter(|_| !task.state.is_final()),
        checkout: checkout(metadata, &around),
        ticket: ticket(metadata),
        review: given(metadata, "review.commit").map(|commit| Review {
            commit,
            base: None,
            submitted_by: AgentId::given(around.agent),
            files: String::new(),
            squash: None,
            skipped_review: false,
        }),
        holder: holder.map(|holder| Holder { leased, ..holder }),
        ..Work::default()
    };
    let lifted = go_keys::shown(&Task {
        work: task.work.clone(),
        ..Task::default()
    });
    task.metadata.retain(|key, _| !lifted.contains_key(key));
    task.metadata.remove(go_keys::DIFF).map(|text| StoredDiff {
        is_whole: true,
        text,
        ..StoredDiff::default()
    })
}

fn given<T: From<String>>(metadata: &Metadata, key: &str) -> Option<T> {
    metadata
        .get(key)
        .filter(|value| !value.is_empty())
        .cloned()
        .map(T::from)
}

fn checkout(metadata: &Metadata, around: &Surroundings) -> Option<Checkout> {
    let branch = |key, of_dag: Option<&BranchName>| {
        given(metadata, key)
            .or(of_dag.cloned())
            .unwrap_or("".into())
    };
    let workdir = around.namespace.workdir().map(Into::into);
    Some(Checkout {
        worktree_path: given(metadata, "git.worktree_path")?,
        branch: branch("git.branch", around.dag.map(|dag| &dag.branch)),
        base_branch: branch("git.base_branch", around.dag.map(|dag| &dag.base_branch)),
        // The worktree is the whole DAG's, so it must never pass for one that this task may remove.
        task_branch: None,
        repo_path: given(metadata, "git.repo_path")
            .or(workdir)
            .unwrap_or_default(),
        head_sha: given(metadata, "git.head_sha"),
        status: given(metadata, "git.status").unwrap_or_default(),
    })
}

fn ticket(metadata: &Metadata) -> Option<Ticket> {
    let time = |key| {
        metadata
            .get(key)
            .and_then(|text| Timestamp::parse(text))
            .unwrap_or_default()
    };
    let state = metadata
        .get("launch.ticket_state")
        .and_then(|state| state.parse().ok());
    Some(Ticket {
        value: given(metadata, "launch.ticket")?,
        state: state.unwrap_or(TicketState::Voided),
        issued_at: time("launch.ticket_issued_at"),
        expires_at: time("launch.ticket_expires_at"),
    })
}
