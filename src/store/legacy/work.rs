//! Work in flight. The Go release kept tickets, git facts and reviews among a task's free metadata.

use crate::model::{
    Checkout, Dag, Event, Metadata, Namespace, Review, State, Task, Ticket, TicketState, Timestamp, Work,
};
use crate::store::StoredDiff;

/// What other tables say about a task.
pub struct Surroundings<'a> {
    pub namespace: &'a Namespace,
    pub dag: Option<&'a Dag>,
    /// If it holds its DAG's lease: since when, if that is known.
    pub lease: Option<Option<Timestamp>>,
    pub history: &'a [Event],
}

/// Moves the server's keys into `task.work`, and gives the diff. Replies still show every key.
pub fn lift(task: &mut Task, around: Surroundings) -> Option<StoredDiff> {
    let metadata = &task.metadata;
    let is_executing = task.state == State::Executing;
    // The task's own key was overwritten at each resume.
    let first_head = around.history.iter().find_map(|event| given(&event.metadata, "git.head_sha"));
    task.work = Work {
        began_at: first_head.or_else(|| given(metadata, "git.head_sha")).filter(|_| !task.state.is_final()),
        checkout: checkout(metadata, &around),
        ticket: ticket(metadata),
        review: given(metadata, "review.commit").map(|commit| Review {
            commit,
            submitted_by: task.agent_id.clone(),
            ..Review::default()
        }),
        leased: around.lease.is_some() && task.state.is_active(),
        held_since: is_executing.then(|| around.lease.flatten().unwrap_or(task.updated_at)),
        seen_at: is_executing.then_some(task.updated_at),
        ..Work::default()
    };
    let mut lifted = Metadata::new();
    task.work.render_into(&mut lifted);
    task.metadata.retain(|key, _| !lifted.contains_key(key));
    task.metadata.remove("review.diff").map(|text| StoredDiff { origin: String::new(), is_whole: true, text })
}

fn given(metadata: &Metadata, key: &str) -> Option<String> {
    metadata.get(key).filter(|value| !value.is_empty()).cloned()
}

fn checkout(metadata: &Metadata, around: &Surroundings) -> Option<Checkout> {
    let key = |key| given(metadata, key);
    let workdir = || around.namespace.workdir().map(Into::into);
    Some(Checkout {
        worktree_path: key("git.worktree_path")?.into(),
        branch: key("git.branch").or_else(|| Some(around.dag?.branch.clone())).unwrap_or_default(),
        base_branch: key("git.base_branch").or_else(|| Some(around.dag?.base_branch.clone())).unwrap_or_default(),
        // The worktree is the whole DAG's, so it must never pass for one that this task may remove.
        task_branch: String::new(),
        repo_path: key("git.repo_path").map(Into::into).or_else(workdir).unwrap_or_default(),
        head_sha: key("git.head_sha").unwrap_or_default(),
        status: key("git.status").unwrap_or_default(),
    })
}

fn ticket(metadata: &Metadata) -> Option<Ticket> {
    let time = |key| metadata.get(key).and_then(|text| Timestamp::parse(text)).unwrap_or_default();
    let state = metadata.get("launch.ticket_state").and_then(|state| state.parse().ok());
    Some(Ticket {
        value: given(metadata, "launch.ticket")?,
        state: state.unwrap_or(TicketState::Voided),
        issued_at: time("launch.ticket_issued_at"),
        expires_at: time("launch.ticket_expires_at"),
    })
}
