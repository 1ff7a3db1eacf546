//! Tests of what the scheduler does around a landing, where the timing matters.

use std::time::Duration;

use crate::model::Timestamp;
use crate::model::job::{AgentRole, JobSuccess, Subject};
use crate::model::scheduler::state::LANDING_WAIT;
use crate::model::scheduler::{
    Action, DueJob, Event, JobKind, NextStep, ScheduledTask, Scheduler, SchedulingState, Settings,
    Snapshot, TaskSnapshot,
};

/// Returns the snapshot of a project that reuses worktrees, with one task that is due for `kind`.
fn only_task(id: &str, state: SchedulingState, kind: JobKind) -> Event {
    let task = TaskSnapshot {
        order: ScheduledTask::new(id.into(), state),
        next: NextStep::Job(DueJob {
            subject: Subject::Task(id.into()),
            kind,
            runtime: None,
            attempts_used: 0,
            last_failure: String::new(),
        }),
        updated_at: Timestamp::default(),
    };
    Event::Observed(Snapshot {
        tasks: vec![task],
        reuses_worktrees: true,
        ..Snapshot::default()
    })
}

#[test]
fn the_next_task_waits_for_a_warm_worktree_even_after_a_slow_landing() {
    let mut scheduler = Scheduler::new(Settings {
        jobs: 2,
        attempts: 1,
        max_cost_usd: None,
        wait_out: Duration::ZERO,
        stay: false,
        asks_leader: false,
    });
    let mut starts_a_job =
        |event, now| matches!(scheduler.step(event, now)[..], [Action::Start(_)]);
    let landing = only_task("a", SchedulingState::InProgress, JobKind::Landing);
    assert!(starts_a_job(landing, Duration::ZERO));

    // The task has landed, and its job is still releasing the worktree.
    let landed_at = LANDING_WAIT * 10;
    let worker = JobKind::Agent(AgentRole::Worker);
    let next = || only_task("b", SchedulingState::NotStarted, worker.clone());
    assert!(!starts_a_job(next(), landed_at));

    let released = Event::JobEnded {
        subject: Subject::Task("a".into()),
        result: Ok(JobSuccess::Landed),
        attempt_id: None,
        has_finished_work: false,
    };
    assert!(!starts_a_job(released, landed_at));
    assert!(starts_a_job(next(), landed_at));
}
