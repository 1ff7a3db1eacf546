//! Converts the Go release's record of a task's work in progress.
//!
//! The Go release stored a task's ticket, git state and review as keys in its free-form metadata.
//! Today they are typed fields of `Task::work`.

use crate::model::journal::TransitionEvent;
use crate::model::task::{Owner, Ticket, TicketState, go_keys};
use crate::model::{
    AgentId, BranchName, Checkout, Dag, Metadata, Namespace, Review, State, Task, Timestamp, Work,
};
use crate::store::StoredDiff;

/// The facts about a task that come from outside its metadata.
pub struct TaskContext<'a> {
    /// The id of the agent that is bound to the task. Empty if there is none.
    pub agent: &'a str,
    pub namespace: &'a Namespace,
    pub dag: Option<&'a Dag>,
    /// `Some` if the task has the lease on its DAG's worktree. The inner value is the time when the
    /// lease began, if that is known.
    pub lease: Option<Option<Timestamp>>,
    pub history: &'a [TransitionEvent],
}

/// Moves the metadata keys that the Go server wrote into `task.work`, and returns the task's review
/// diff if it has one.
///
/// Clients see no change, because replies rebuild those keys from `task.work`.
pub fn extract_from_metadata(task: &mut Task, context: TaskContext) -> Option<StoredDiff> {
    let owned_since = (task.state == State::Executing)
        .then(|| context.lease.flatten().unwrap_or(task.updated_at));
    let owner = go_keys::extract_legacy_owner(
        &mut task.metadata,
        context.agent,
        owned_since,
        task.updated_at,
    );
    let metadata = &task.metadata;
    let leased = context.lease.is_some() && task.state.is_active();
    // The Go release overwrote the task's `git.head_sha` at each resume, so the commit where the
    // work began is taken from the history.
    let first_head = context
        .history
        .iter()
        .find_map(|event| non_empty(&event.metadata, "git.head_sha"));
    task.work = Work {
        start_commit: first_head
            .or_else(|| non_empty(metadata, "git.head_sha"))
            .filter(|_| !task.state.is_final()),
        checkout: checkout(metadata, &context),
        ticket: ticket(metadata),
        review: non_empty(metadata, "review.commit").map(|commit| Review {
            submitted_by: AgentId::from_argument(context.agent),
            ..Review::of(commit)
        }),
        owner: owner.map(|owner| Owner { leased, ..owner }),
        ..Work::default()
    };
    let moved_keys = go_keys::reply_metadata(&Task {
        work: task.work.clone(),
        ..Task::default()
    });
    task.metadata.retain(|key, _| !moved_keys.contains_key(key));
    task.metadata.remove(go_keys::DIFF).map(|text| StoredDiff {
        is_whole: true,
        text,
        ..StoredDiff::default()
    })
}

/// Returns the value of a metadata key, unless it is missing or empty.
fn non_empty<T: From<String>>(metadata: &Metadata, key: &str) -> Option<T> {
    metadata
        .get(key)
        .filter(|value| !value.is_empty())
        .cloned()
        .map(T::from)
}

/// Returns the task's worktree details, or `None` if it never had a worktree.
fn checkout(metadata: &Metadata, context: &TaskContext) -> Option<Checkout> {
    let branch = |key, dag_branch: Option<&BranchName>| {
        non_empty(metadata, key)
            .or(dag_branch.cloned())
            .unwrap_or("".into())
    };
    let workdir = context.namespace.workdir().map(Into::into);
    Some(Checkout {
        worktree_path: non_empty(metadata, "git.worktree_path")?,
        branch: branch("git.branch", context.dag.map(|dag| &dag.branch)),
        base_branch: branch("git.base_branch", context.dag.map(|dag| &dag.base_branch)),
        // In the Go release all of a DAG's tasks share one worktree. Leaving `task_branch` unset
        // ensures that the cleanup of this task never removes it.
        task_branch: None,
        repo_path: non_empty(metadata, "git.repo_path")
            .or(workdir)
            .unwrap_or_default(),
        head_sha: non_empty(metadata, "git.head_sha"),
        status: non_empty(metadata, "git.status").unwrap_or_default(),
    })
}

/// Returns the task's launch ticket, if it has one. An unknown ticket state counts as voided.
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
        value: non_empty(metadata, "launch.ticket")?,
        state: state.unwrap_or(TicketState::Voided),
        issued_at: time("launch.ticket_issued_at"),
        expires_at: time("launch.ticket_expires_at"),
    })
}
