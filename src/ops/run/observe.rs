//! Takes the snapshots from which the scheduler decides: the next step of each unfinished task, and
//! of the goal or the DAG as a whole.

use std::collections::HashMap;

use serde::Serialize;

use super::record::RunRecord;
use super::team::Runtimes;
use crate::error::{Action, Result};
use crate::model::attempt::{resolves_race, worker_was_interrupted};
use crate::model::cost::{Cost, Spending};
use crate::model::job::{AgentRole, Obstacle, Subject};
use crate::model::plan::{AmendmentCounts, FinalReview};
use crate::model::scheduler::{
    Budget, DueJob, JobKind, NextStep, ScheduledTask, SchedulingState, Snapshot, TaskSnapshot,
};
use crate::model::task::{Blocker, ServerActivity, Situation, WorkInProgress};
use crate::model::text::{cli_command, short_list};
use crate::model::workflow::hash_of;
use crate::model::{
    CommitId, Counts, Dag, DagProblem, DagStatus, NamespaceId, State, Task, TaskId,
};
use crate::ops::base::locks::AmendmentLock;
use crate::ops::base::{project, stop};
use crate::ops::job::History;
use crate::ops::job::final_review::{self, Standing};
use crate::ops::plan::dag::counted_dag;
use crate::ops::plan::task::is_unstarted;
use crate::ops::situation::ProjectFacts;
use crate::ops::workflow::{self, DueAgentStep};
use crate::ops::{Context, attempt, workspace};
use crate::store::{Db, TaskFilter};

/// How far a run has come, and what it has cost.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Progress {
    pub done: usize,
    /// The number of tasks, without the cancelled ones.
    pub total: usize,
    /// The cost of this run's agents.
    #[serde(flatten)]
    pub cost: Cost,
    /// The cost of all the DAG's agents, in any run.
    #[serde(flatten, serialize_with = "serialize_dag_cost")]
    pub dag_cost: Cost,
}

fn serialize_dag_cost<S: serde::Serializer>(cost: &Cost, out: S) -> Result<S::Ok, S::Error> {
    let Cost {
        cost_usd,
        cost_is_partial,
    } = cost;
    serde_json::json!({"dag_cost_usd": cost_usd, "dag_cost_is_partial": cost_is_partial})
        .serialize(out)
}

/// A worker's question that waits for an answer.
#[derive(Clone, PartialEq)]
pub struct Question {
    pub task_id: TaskId,
    pub text: String,
}

/// Takes the snapshot of a goal whose planner looks at `commit`.
pub fn observe_goal(
    cx: &Context,
    ns: &NamespaceId,
    run_id: &str,
    runtimes: &Runtimes,
    commit: &CommitId,
) -> Result<Snapshot> {
    attempt::recover(cx, ns)?;
    cx.store.read(|db| {
        let role = AgentRole::Planner;
        let history = History::of_commit(db, ns, &Subject::Goal, run_id, role, commit)?;
        Ok(Snapshot {
            whole: Some(NextStep::Job(due_job(
                Subject::Goal,
                role,
                &history,
                runtimes,
            ))),
            ..empty_snapshot(db, ns, &db.spending_of_run(ns, run_id)?)?
        })
    })
}

/// Returns what keeps the run from starting any agent: the emergency stop, or its spent budget.
pub fn obstacle_to_any_job(
    cx: &Context,
    ns: &NamespaceId,
    run_id: &str,
    max_cost_usd: Option<f64>,
) -> Result<Option<Obstacle>> {
    let read = |db: &Db| empty_snapshot(db, ns, &db.spending_of_run(ns, run_id)?);
    let snapshot = cx.store.read(read)?;
    let spent = Budget::new(max_cost_usd, &snapshot).exhausted();
    Ok(snapshot.emergency_stop.or(spent))
}

/// Returns whether a run would find nothing to do for a DAG that came from a goal.
pub fn is_built(cx: &Context, dag: &Dag, wants_final_review: Option<bool>) -> Result<bool> {
    let ns = &dag.namespace_id;
    let (namespace, has_work) = cx.store.read(|db| {
        let has_work = counted_dag(db, ns, &dag.id)?.status() != DagStatus::Done
            || db.amendment_counts(ns, &dag.id)?.pending > 0;
        Ok((db.namespace(ns)?, has_work))
    })?;
    if has_work || wants_final_review == Some(false) {
        return Ok(!has_work);
    }
    let is_forced = wants_final_review == Some(true);
    let standing = final_review::standing(cx, &namespace, dag, is_forced)?;
    Ok(matches!(standing, Standing::Settled(_)))
}

/// Returns the parts of a snapshot that do not depend on the goal or the DAG.
fn empty_snapshot(db: &Db, ns: &NamespaceId, spending: &Spending) -> Result<Snapshot> {
    let emergency_stop = db.stopped_since()?.map(stop::refusal);
    Ok(Snapshot {
        reported_usd: spending.cost().cost_usd.unwrap_or(0.0),
        unreported_usd: spending.unreported_usd.unwrap_or(0.0),
        emergency_stop: emergency_stop.as_ref().map(Obstacle::from),
        config_version: hash_of(&db.trust(ns)?),
        ..Snapshot::default()
    })
}

fn due_job(subject: Subject, role: AgentRole, history: &History, runtimes: &Runtimes) -> DueJob {
    let needs_agent = history.finished_work().is_none();
    DueJob {
        subject,
        kind: JobKind::Agent(role),
        runtime: needs_agent.then(|| runtimes.of_role(role).to_owned()),
        attempts_used: history.attempts_used(),
        last_failure: history.last_failure().unwrap_or_default().to_owned(),
    }
}

/// Takes the snapshots of one DAG, and keeps what the latest one found.
pub struct Observer<'a> {
    record: &'a RunRecord,
    run_id: &'a str,
    runtimes: &'a Runtimes,
    /// Whether the user asked for a final review, or for none. By default, only a DAG that came from
    /// a goal or a plan gets one.
    wants_final_review: Option<bool>,
    /// The files that each submitted commit changes.
    changed_files: HashMap<CommitId, Vec<String>>,
    pub progress: Progress,
    /// What this run's agents have used.
    pub spending: Spending,
    pub has_ended: bool,
    pub questions: Vec<Question>,
    /// The DAG's amendments, or `None` before the first snapshot.
    pub amendments: Option<AmendmentCounts>,
    /// The state of the final review, once all tasks are done and if one is wanted.
    pub final_review: Option<Standing>,
}

impl<'a> Observer<'a> {
    pub fn new(
        record: &'a RunRecord,
        run_id: &'a str,
        runtimes: &'a Runtimes,
        wants_final_review: Option<bool>,
    ) -> Self {
        Self {
            record,
            run_id,
            runtimes,
            wants_final_review,
            changed_files: HashMap::new(),
            progress: Progress::default(),
            spending: Spending::default(),
            has_ended: false,
            questions: Vec::new(),
            amendments: None,
            final_review: None,
        }
    }

    /// Does what `--retry` asks for: frees the parked tasks, and gives the findings of a final
    /// review that still rejects the DAG one more task.
    pub fn retry(&mut self, cx: &Context) -> Result<()> {
        self.record.free_parked_tasks(cx)?;
        self.observe(cx)?;
        match self.final_review.take() {
            Some(Standing::Rejected(review)) => final_review::retry(cx, &self.record.dag, review),
            _ => Ok(()),
        }
    }

    /// Cleans up after any dead runner, and then takes a snapshot.
    pub fn observe(&mut self, cx: &Context) -> Result<Snapshot> {
        let RunRecord { namespace, dag, .. } = self.record;
        let ns = &namespace.id;
        attempt::recover(cx, ns)?;
        // This comes first, because it applies deadlines, which can change tasks.
        let due_runs = workflow::due_runs(cx, Some(ns), Some(&dag.id))?;
        let agent_steps: Vec<_> = due_runs
            .iter()
            .filter_map(|run| run.for_runner.as_ref())
            .collect();
        let facts = ProjectFacts::read(cx, namespace)?;
        let (mut snapshot, tasks, dag, counts) = cx.store.read(|db| {
            let dag = db.dag(ns, &dag.id)?;
            let filter = TaskFilter {
                states: vec![
                    State::Assigned,
                    State::Executing,
                    State::ReviewPending,
                    State::ReworkNeeded,
                ],
                ..TaskFilter::dag(&dag.id)
            };
            let tasks = db.tasks(ns, &filter)?;
            let counts = Counts::of(
                db.tallies(ns)?
                    .iter()
                    .filter(|tally| tally.dag_id == dag.id),
            );
            // An amendment and its new tasks are written together, so they must be read together.
            self.amendments = Some(db.amendment_counts(ns, &dag.id)?);
            self.spending = db.spending_of_run(ns, self.run_id)?;
            self.progress = Progress {
                done: counts.done,
                total: counts.done + counts.unfinished(),
                cost: self.spending.cost(),
                dag_cost: db.spending_of_dag(ns, &dag.id)?.cost(),
            };
            let describe = |task| self.task_snapshot(db, &facts, task, &agent_steps);
            let snapshot = Snapshot {
                tasks: tasks.iter().map(describe).collect::<Result<_>>()?,
                has_ended: dag.has_ended(),
                is_recorded_red: workspace::red_record(db, &dag)?.is_some() && !dag.has_ended(),
                has_waiting_workflow: due_runs.is_empty()
                    && facts.holds.any_run_can_progress(db, Some(&dag.id))?,
                has_checks: !facts.holds.config.review.checks.is_empty(),
                reuses_worktrees: facts.holds.config.worktree.reuse,
                ..empty_snapshot(db, ns, &self.spending)?
            };
            Ok((snapshot, tasks, dag, counts))
        })?;
        let to_advance = due_runs.iter().filter(|run| run.can_advance);
        snapshot.due_workflows = to_advance.map(|run| run.args.run_id.clone()).collect();
        let repo = project::repo(cx, namespace)?;
        snapshot.tip = repo.local_or_origin_tip(&dag.branch)?;
        // The changed files matter only while some task has lost a race.
        if snapshot.tasks.iter().any(|task| task.order.has_lost_race) {
            for (stored, task) in tasks.iter().zip(&mut snapshot.tasks) {
                let Some(review) = &stored.work.review else {
                    continue;
                };
                let ask_git = || {
                    repo.differing_paths(review.base.as_ref()?, &review.commit)
                        .ok()
                };
                let files = self.changed_files.entry(review.commit.clone());
                task.order.changed_files = files
                    .or_insert_with(|| ask_git().unwrap_or_default())
                    .clone();
            }
        }
        let question = |task: &Task| {
            Some(Question {
                task_id: task.id.clone(),
                text: task.open_question()?.to_owned(),
            })
        };
        self.questions = tasks.iter().filter_map(question).collect();
        self.has_ended = dag.has_ended();
        snapshot.whole = self.next_step_of_dag(cx, &dag, &counts)?;
        Ok(snapshot)
    }

    fn task_snapshot(
        &self,
        db: &Db,
        facts: &ProjectFacts,
        task: &Task,
        agent_steps: &[&DueAgentStep],
    ) -> Result<TaskSnapshot> {
        let situation = facts.situation(db, task)?;
        let agent_step = agent_steps.iter().find(|step| step.task_id == task.id);
        let next = self.next_step_of_task(db, task, &situation, agent_step.copied())?;
        let attempts = || db.attempts(&task.namespace_id, &task.id);
        let failed_landing = task.work.failed_landing.as_ref();
        let has_lost_race = match task.state {
            State::ReviewPending => resolves_race(&attempts()?, task.submitter()),
            _ => failed_landing.is_some_and(|failure| failure.branch_had_moved),
        };
        let needs_worker = next.job().is_some_and(|job| !job.kind.is_review())
            || matches!(situation, Situation::Blocked(Blocker::Dependencies(_)));
        let state = match situation {
            _ if needs_worker && has_lost_race && worker_was_interrupted(&attempts()?) => {
                SchedulingState::Interrupted
            }
            _ if needs_worker && task.work.review.is_some() => SchedulingState::HasEarlierWork,
            _ if needs_worker => SchedulingState::NotStarted,
            Situation::Reviewable { .. } | Situation::Working(_) => SchedulingState::InProgress,
            _ => SchedulingState::Excluded,
        };
        let order = ScheduledTask {
            priority: task.priority,
            waits_for: if task.state.is_waiting() {
                task.blocked_by.clone()
            } else {
                Vec::new()
            },
            output_files: task.output_files.clone(),
            has_lost_race,
            ..ScheduledTask::new(task.id.clone(), state)
        };
        Ok(TaskSnapshot {
            order,
            next,
            updated_at: task.updated_at,
        })
    }

    fn next_step_of_task(
        &self,
        db: &Db,
        task: &Task,
        situation: &Situation,
        agent_step: Option<&DueAgentStep>,
    ) -> Result<NextStep> {
        let job_for = |role| -> Result<DueJob> {
            let history = History::of_task(db, task, role)?;
            let mut job = due_job(
                Subject::Task(task.id.clone()),
                role,
                &history,
                self.runtimes,
            );
            if job.attempts_used > 0 {
                job.last_failure = history.reason_for_return(db, task)?;
            }
            Ok(job)
        };
        let is_with_workflow = matches!(situation, Situation::Blocked(Blocker::Held(_)))
            || situation.server_activity() == Some(ServerActivity::Workflow);
        if let Some(step) = agent_step.filter(|_| is_with_workflow) {
            let job = job_for(AgentRole::Worker)?;
            return Ok(NextStep::Job(DueJob {
                kind: JobKind::WorkflowAgent(step.run_id.clone()),
                runtime: job.runtime.map(|_| step.runtime.clone()),
                ..job
            }));
        }
        Ok(match situation {
            // The revised plan may change or cancel the task.
            Situation::Startable if self.has_pending_amendment() && is_unstarted(db, task)? => {
                NextStep::Blocked
            }
            Situation::Startable => NextStep::Job(job_for(AgentRole::Worker)?),
            Situation::Reviewable { is_approved: false } => {
                NextStep::Job(job_for(AgentRole::Reviewer)?)
            }
            Situation::Reviewable { is_approved: true } => NextStep::Job(DueJob {
                kind: JobKind::Landing,
                runtime: None,
                ..job_for(AgentRole::Reviewer)?
            }),
            Situation::Blocked(Blocker::Dependencies(ids)) => dependency_step(db, task, ids)?,
            Situation::Working(work) if !is_with_workflow => step_of_foreign_work(task, work),
            _ => NextStep::Blocked,
        })
    }

    fn has_pending_amendment(&self) -> bool {
        self.amendments.is_some_and(|counts| counts.pending > 0)
    }

    fn next_step_of_dag(
        &mut self,
        cx: &Context,
        dag: &Dag,
        counts: &Counts,
    ) -> Result<Option<NextStep>> {
        let ns = &dag.namespace_id;
        self.final_review = None;
        if self.has_pending_amendment() && !dag.has_ended() {
            return amendment_step(cx, dag).map(Some);
        } else if counts.total() == 0 {
            let add = Action::AddTask {
                dag_id: Some(dag.id.to_string()),
            };
            let hint = add.introduced_by("To add one,");
            let obstacle = Obstacle::with_hint("The DAG has no tasks.", hint);
            return Ok(Some(NextStep::Obstructed(obstacle)));
        } else if DagStatus::of(counts) != DagStatus::Done || dag.has_ended() {
            return Ok(None);
        }
        let has_plan = cx.store.read(|db| db.plan_goal(ns, &dag.id))?.is_some();
        if !self.wants_final_review.unwrap_or(has_plan) {
            return Ok(None);
        }
        let is_forced = self.wants_final_review == Some(true);
        let standing = final_review::standing(cx, &self.record.namespace, dag, is_forced)?;
        Ok(match self.final_review.insert(standing) {
            Standing::Settled(_) => None,
            Standing::Rejected(review) => Some(NextStep::Obstructed(rejection(dag, review))),
            Standing::Due(span) => {
                let subject = Subject::Dag(dag.id.clone());
                let role = AgentRole::FinalReview;
                let history = cx.store.read(|db| {
                    History::of_commit(db, ns, &subject, self.run_id, role, &span.tip)
                })?;
                Some(NextStep::Job(due_job(
                    subject,
                    role,
                    &history,
                    self.runtimes,
                )))
            }
        })
    }
}

/// Returns the next step of a DAG that had a pending amendment when its tasks were read.
fn amendment_step(cx: &Context, dag: &Dag) -> Result<NextStep> {
    let is_being_planned = AmendmentLock::is_taken(cx, dag);
    let counts = cx
        .store
        .read(|db| db.amendment_counts(&dag.namespace_id, &dag.id))?;
    if is_being_planned || counts.pending == 0 {
        return Ok(NextStep::Wait);
    }
    let problem = DagProblem::unplanned_amendment(dag);
    let hint = problem.action.introduced_by("To plan it,");
    Ok(NextStep::Obstructed(Obstacle::with_hint(
        problem.detail,
        hint,
    )))
}

/// Returns the next step of a task that waits for `dependencies`. This run cannot finish one that
/// belongs to another DAG.
fn dependency_step(db: &Db, task: &Task, dependencies: &[TaskId]) -> Result<NextStep> {
    let mut foreign = Vec::new();
    for id in dependencies {
        let found = db.task_state_and_dag(&task.namespace_id, id)?;
        foreign.extend(found.filter(|(_, dag)| *dag != task.dag_id).map(|_| id));
    }
    if foreign.is_empty() {
        return Ok(NextStep::Blocked);
    }
    let reason = format!("It waits for {}, of another DAG.", short_list(foreign));
    let edit = Action::EditTask {
        task_id: task.id.to_string(),
    };
    let hint = edit.introduced_by("Finish that first. To remove the dependency instead,");
    Ok(NextStep::Obstructed(Obstacle::with_hint(reason, hint)))
}

/// Returns the next step of a task that someone is working on. The scheduler ignores this for the
/// tasks of its own jobs.
fn step_of_foreign_work(task: &Task, work: &WorkInProgress) -> NextStep {
    if work.server_activity.is_some() {
        return NextStep::Wait;
    }
    let agent = work.agent.as_ref().map(|id| format!("The agent {id}"));
    let reason = format!(
        "{} has claimed it.",
        agent.as_deref().unwrap_or("Another agent")
    );
    let retry = Action::RetryTask {
        task_id: task.id.to_string(),
    };
    let hint = retry.introduced_by("Wait until that agent is done. If it is gone,");
    NextStep::Obstructed(Obstacle::with_hint(reason, hint))
}

fn rejection(dag: &Dag, review: &FinalReview) -> Obstacle {
    let reason = format!("The final review still asks for rework: {}", review.reason);
    let merge = cli_command("dag merge", &dag.id, "");
    let retry = Action::RunDag {
        dag_id: Some(dag.id.to_string()),
        retry: true,
    };
    let hint = retry.introduced_by(format!(
        "You can take the branch as it is with `{merge}`. To give the findings one more task,"
    ));
    Obstacle::with_hint(reason, hint)
}
