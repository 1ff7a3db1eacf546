//! Ticks the trees for `agentflow run`: the leader's tree, which decides how many agents may start,
//! and the worker's and the reviewer's trees, which order the steps of a job.

use std::time::Duration;

use super::catalog::{LEADER, REVIEWER, Trees, WORKER};
use super::executor::{Executor, TreeJob};
use crate::bt::{Blackboard, Status, TreeState};
use crate::error::Result;
use crate::model::job::{AgentRole, JobFailure, JobResult, Obstacle};
use crate::model::scheduler::{LeaderAnswer, PendingAgents};
use crate::model::{Dag, WorkerId};
use crate::ops::Context;
use crate::ops::job::TaskJob;

/// The pause between two ticks of a tree that returned `running`.
const TICK_INTERVAL: Duration = Duration::from_millis(100);

impl Trees {
    /// Ticks the leader's tree until it has allowed all `pending` agents to start, or allows no
    /// more of them.
    pub fn ask_leader(
        &self,
        cx: &Context,
        memory: &mut TreeState,
        dag: &Dag,
        mut pending: PendingAgents,
    ) -> Result<LeaderAnswer> {
        loop {
            let mut blackboard = Blackboard::default();
            blackboard.set("namespace_id", &*dag.namespace_id);
            blackboard.set("dag_id", &*dag.id);
            let before = pending;
            let executor = Executor::Runner(&mut pending);
            let tick = self.tick_with(cx, LEADER, memory, blackboard, executor)?;
            let has_allowed_all = pending == PendingAgents::default();
            if has_allowed_all || pending == before {
                let has_failed = tick.status == Status::Failure && !has_allowed_all;
                let failure = tick.errors.first().filter(|_| has_failed);
                return Ok(LeaderAnswer {
                    refused: pending,
                    is_running: tick.status == Status::Running,
                    failure: failure.map(|failure| Obstacle::from(&failure.error)),
                });
            }
        }
    }

    /// Performs the steps of a worker's or a reviewer's job, by ticking its tree until that succeeds
    /// or fails. The blackboard is kept from one tick to the next.
    pub fn run_job(
        &self,
        cx: &Context,
        job: TaskJob,
        role: AgentRole,
        worker: &WorkerId,
    ) -> JobResult {
        let tree = if role == AgentRole::Reviewer {
            REVIEWER
        } else {
            WORKER
        };
        let mut blackboard = Blackboard::default();
        blackboard.set("namespace_id", &*job.task.namespace_id);
        blackboard.set("task_id", &*job.task.id);
        blackboard.set("worker_id", &**worker);
        let mut memory = TreeState::default();
        let mut job = TreeJob::new(job);
        loop {
            let executor = Executor::Agent(&mut job);
            let mut tick = self.tick_with(cx, tree, &mut memory, blackboard, executor)?;
            if tick.status == Status::Running && job.step(|_| Ok(())).is_ok() {
                blackboard = tick.blackboard;
                std::thread::sleep(TICK_INTERVAL);
                continue;
            }
            // The result of the job's own steps counts, whatever the tree has made of it.
            return job.into_result().unwrap_or_else(|| {
                Err(match (tick.status, tick.errors.pop()) {
                    (Status::Failure, Some(failure)) => failure.error.into(),
                    (Status::Failure, None) => {
                        JobFailure::failed(format!("A condition in the tree {tree} failed."))
                    }
                    _ => JobFailure::failed(format!(
                        "The tree {tree} ended without a submission or a verdict."
                    )),
                })
            });
        }
    }
}
