//! The lifecycle that every job goes through:
//!
//! 1. Record a new attempt. If an earlier agent has finished the work but it could not be applied,
//!    reopen that attempt instead, so that the work is never paid for twice.
//! 2. Run the job's steps. They claim the task if there is one, ask the agent, and apply its
//!    answer.
//! 3. Decide the true cause of any failure.
//! 4. Close the attempt, and free the task unless it has moved on.
//!
//! The attempt is recorded before the claim, so a crash never leaves a claim that nothing explains.
//! `ops::attempt` does step 4 for a process that has died.

use std::sync::Arc;
use std::time::Duration;

use super::history::History;
use super::runtime::Runtime;
use crate::error::{Error, Result};
use crate::git::Repo;
use crate::model::attempt::{Attempt, FinishedWork, Outcome};
use crate::model::job::{AgentRole, Allowance, JobFailure, JobResult, Obstacle, Resource, Subject};
use crate::model::journal::Actor;
use crate::model::live_run::Activity;
use crate::model::{
    CommitId, DagId, DeclaredRoute, Metadata, Namespace, NamespaceId, Task, WorkerId, random_id,
};
use crate::ops::base::children::ChildSupervisor;
use crate::ops::base::{disk, locks, project};
use crate::ops::{Context, attempt};
use crate::secrets::Secrets;
use crate::store::{Db, FeedArgs};

pub const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(3600);
/// The maximum length of the reason for a failure.
const MAX_REASON_BYTES: usize = 6_000;

/// Describes a job.
pub struct JobSpec {
    pub namespace_id: NamespaceId,
    /// The DAG whose cost includes this job. A planner has none yet.
    pub dag_id: Option<DagId>,
    pub subject: Subject,
    /// The commit that the agent looks at, if the subject is not a task.
    pub commit: Option<CommitId>,
    pub role: AgentRole,
    /// The worker whose prompt and model the agent gets, if it is not the task's own.
    pub persona: Option<WorkerId>,
    pub runtime: Runtime,
    pub time_limit: Duration,
    /// Whether a check that fails on the branch alone counts as the task's own failure.
    pub must_fix_branch: bool,
    pub supervision: Supervision,
}

/// What a runner adds to a job that it starts. The default is for a job that no runner started.
#[derive(Clone)]
pub struct Supervision {
    /// The run whose cost includes the job.
    pub run_id: Option<String>,
    pub allowance: Allowance,
    /// Whether the subject has no attempt left after this one.
    pub is_last_attempt: bool,
    /// Whether the review of a DAG's only task is also its final review.
    pub combines_reviews: bool,
    pub listener: Arc<dyn JobListener>,
}

/// The callbacks through which a job talks to its runner.
pub trait JobListener: Send + Sync {
    fn begins(&self, _activity: Activity) {}

    /// Waits briefly for the permission to land. It is called again until it returns true.
    fn may_land(&self) -> bool {
        true
    }
}

struct NoListener;

impl JobListener for NoListener {}

impl Default for Supervision {
    fn default() -> Self {
        Self {
            run_id: None,
            allowance: Allowance::Unlimited,
            is_last_attempt: false,
            combines_reviews: false,
            listener: Arc::new(NoListener),
        }
    }
}

/// A job's result, and its attempt if one was recorded.
#[derive(Clone)]
pub struct JobReport {
    pub result: JobResult,
    pub attempt: Option<Attempt>,
}

impl From<JobResult> for JobReport {
    fn from(result: JobResult) -> Self {
        Self {
            result,
            attempt: None,
        }
    }
}

/// A job that is running.
pub struct Job {
    pub(super) cx: Context,
    pub(super) spec: JobSpec,
    pub(super) namespace: Namespace,
    pub(super) repo: Repo,
    /// The user's secrets, which are redacted from whatever the agent prints.
    pub(super) secrets: Secrets,
    pub(super) attempt: Attempt,
    /// The model provider that the task or the worker declares.
    pub(super) provider: String,
    /// Why the previous attempt failed, if it did.
    pub(super) last_failure: Option<String>,
    /// Whether this job continues an attempt whose agent has already finished.
    pub(super) is_resumed: bool,
    /// Whether the job has claimed its task.
    pub(super) has_claimed: bool,
    /// Tracks the agent's processes. Its lock shows other processes that the attempt is alive.
    pub(super) children: ChildSupervisor,
}

/// Performs a job, following the steps in this module's description.
pub fn run(cx: &Context, spec: JobSpec, steps: impl FnOnce(&mut Job) -> JobResult) -> JobReport {
    match Job::begin(cx, spec) {
        Ok(mut job) => {
            let result = steps(&mut job).map_err(|failure| job.true_cause(failure));
            job.finish(result)
        }
        Err(failure) => Err(failure).into(),
    }
}

impl Job {
    fn begin(cx: &Context, spec: JobSpec) -> Result<Self, JobFailure> {
        let ns = &spec.namespace_id;
        let run_id = spec.supervision.run_id.as_deref().unwrap_or_default();
        let (namespace, history, route) = cx.store.read(|db| {
            let task = spec
                .subject
                .task_id()
                .map(|id| db.task(ns, id))
                .transpose()?;
            let history = match (&task, &spec.commit) {
                (Some(task), _) => History::of_task(db, task, spec.role)?,
                (None, Some(commit)) => {
                    History::of_commit(db, ns, &spec.subject, run_id, spec.role, commit)?
                }
                (None, None) => return Err(Error::internal("A job has no task and no commit.")),
            };
            Ok((db.namespace(ns)?, history, declared_route(db, &spec, task)?))
        })?;
        let is_resumed = history.finished_work().is_some();
        let mut attempt = match history.finished_work() {
            Some(finished) => Attempt {
                outcome: Outcome::Running,
                ended_at: None,
                ..finished.clone()
            },
            None if spec.supervision.allowance == Allowance::NoAgent => {
                return Err(JobFailure::WorkOutdated);
            }
            None => {
                let agent_id = random_id(&format!("{}-", spec.role.as_seen_by_agent()))?;
                let declared = Some(&*route.model).filter(|model| !model.is_empty());
                let is_last = spec.supervision.is_last_attempt;
                let configured = spec.runtime.model_for(spec.role, is_last);
                Attempt {
                    dag_id: spec.dag_id.clone(),
                    commit: spec.commit.clone(),
                    runtime: spec.runtime.name.clone(),
                    model: declared.or(configured).unwrap_or_default().to_owned(),
                    ..Attempt::new(ns, spec.subject.clone(), spec.role, agent_id.into())
                }
            }
        };
        let repo = project::repo(cx, &namespace)?;
        let children = ChildSupervisor::named(cx, &attempt.agent_id)?;
        cx.store.write(|tx| {
            history.record_race_loss(tx)?;
            if !is_resumed {
                attempt.id = tx.add_attempt(&attempt, run_id)?;
            }
            tx.save_attempt(&attempt)
        })?;
        Ok(Self {
            cx: cx.clone(),
            last_failure: history.last_failure().map(str::to_owned),
            spec,
            namespace,
            secrets: repo.secrets(),
            repo,
            attempt,
            provider: route.provider,
            is_resumed,
            has_claimed: false,
            children,
        })
    }

    pub(super) fn begins(&self, activity: Activity) {
        self.spec.supervision.listener.begins(activity);
    }

    /// Stores the attempt as it is now.
    pub(super) fn save(&self) -> Result<()> {
        disk::using_reserve(&self.cx, || {
            self.cx.store.write(|tx| tx.save_attempt(&self.attempt))
        })
    }

    /// Records that the agent has finished its work at `commit`. From now on, only the work's own
    /// failure leads to another agent.
    pub(super) fn save_finished_work(
        &mut self,
        commit: CommitId,
        work: FinishedWork,
    ) -> Result<()> {
        self.attempt.commit = Some(commit);
        self.attempt.finished_work = Some(work);
        self.save()
    }

    /// Returns whether Ctrl-C, a cancelled call or the emergency stop is ending the job.
    pub fn is_told_to_stop(&self) -> bool {
        let Context { call, store, .. } = &self.cx;
        let is_stopped = || {
            store
                .read(|db| db.stopped_since())
                .is_ok_and(|since| since.is_some())
        };
        call.shutting_down() || call.cancelled() || is_stopped()
    }

    /// Returns the failure for a job whose task someone else has taken or changed. A database that
    /// is busy for a moment is no sign of that.
    pub(super) fn lost_claim(&self) -> Option<JobFailure> {
        let task_id = self.spec.subject.task_id().filter(|_| self.has_claimed)?;
        let task = self
            .cx
            .store
            .read(|db| db.find_task(&self.namespace.id, task_id))
            .ok()?;
        let is_lost = task.is_none_or(|task| !self.attempt.has_claim_on(&task));
        is_lost.then(|| self.superseded())
    }

    /// Builds the failure that says who changed the job's task, from the task's journal.
    pub(super) fn superseded(&self) -> JobFailure {
        let args = FeedArgs {
            task_id: self.spec.subject.task_id().cloned().unwrap_or_default(),
            limit: 1,
            ..FeedArgs::default()
        };
        let latest = self.cx.store.read(|db| db.feed(&self.namespace.id, &args));
        let latest = latest.unwrap_or_default().pop().map(|row| row.entry);
        let change = latest
            .filter(|entry| entry.at >= self.attempt.started_at)
            .map(|entry| {
                let actor = match &entry.author.actor {
                    Actor::Person => "you",
                    Actor::Unnamed => "another client",
                    named => named.name(),
                };
                format!("The task was {} by {actor}", entry.action.label())
            });
        let change = change.unwrap_or_else(|| "Another agent has taken the task".to_owned());
        JobFailure::Superseded(format!("{change}, so this attempt ends."))
    }

    /// Returns the true cause of a failure. A step also fails when the job is stopped, loses its
    /// task or runs out of disk space, and it cannot tell that from its own error.
    fn true_cause(&self, failure: JobFailure) -> JobFailure {
        let mut failure = match failure {
            JobFailure::Asked(_) | JobFailure::Superseded(_) => return failure,
            _ if self.is_told_to_stop() => return JobFailure::Interrupted,
            JobFailure::RedBranch(output) if self.spec.must_fix_branch => {
                JobFailure::failed(output)
            }
            other => other,
        };
        if let Some(lost) = self.lost_claim() {
            return lost;
        }
        if let Some(reason) = failure.reason_mut() {
            *reason = self.storable(reason, MAX_REASON_BYTES);
        }
        let folders = [
            self.namespace.worktree_root(self.repo.root()),
            self.repo.root().to_owned(),
            locks::folder(&self.cx),
            std::env::temp_dir(),
        ];
        let Some(full) = folders.iter().find(|folder| disk::is_full(folder)) else {
            return failure;
        };
        let reason = format!("The disk that contains {} is full.", full.display());
        let obstacle = Obstacle::new(reason, "Free some disk space.");
        JobFailure::NeedsPerson(obstacle, Some(Resource::Machine))
    }

    fn finish(mut self, result: JobResult) -> JobReport {
        self.attempt.record_result(&result);
        let cx = &self.cx;
        let closed = disk::using_reserve(cx, || attempt::close(cx, self.attempt.clone()));
        let attempt = match closed {
            Ok(attempt) => attempt,
            // The attempt remains open, and is recovered like that of a killed runner.
            Err(error) => return result.or(Err(error.into())).into(),
        };
        // An attempt in which nothing happened would only clutter the task's history.
        if !attempt.was_launched && attempt.outcome == Outcome::Interrupted {
            cx.store.write(|tx| tx.delete_attempt(attempt.id)).ok();
        }
        JobReport {
            result,
            attempt: Some(attempt),
        }
    }
}

/// Returns the provider and the model for the agent. A task's declaration applies only to its
/// worker. Any other agent has only its persona's.
fn declared_route(db: &Db, spec: &JobSpec, task: Option<Task>) -> Result<DeclaredRoute> {
    let task = task.filter(|_| spec.role == AgentRole::Worker);
    let worker_id = spec
        .persona
        .as_ref()
        .or(task.as_ref().map(|task| &task.assigned_worker));
    let worker = worker_id
        .map(|id| db.find_worker(&spec.namespace_id, id))
        .transpose()?;
    let of_worker = worker.flatten().map(|worker| worker.profile.metadata);
    let of_task: Metadata = task.map(|task| task.metadata).unwrap_or_default();
    Ok(DeclaredRoute::of_task_or_worker(
        &of_task,
        &of_worker.unwrap_or_default(),
    ))
}
