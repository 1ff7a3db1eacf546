//! `project_next_steps`: the project's phase, and what to do about it.

use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::MOST_LISTED;
use super::blockers::{ByKind, StaleTask};
use super::needs::{Need, Needs};
use crate::error::{Error, Result};
use crate::model::phase::{self, CountedDag, FocusSource, Phase};
use crate::model::task::Situation;
use crate::model::text::some_of;
use crate::model::{
    Counts, DagId, Namespace, NamespaceId, Stage, State, TaskId, TaskLine, WorkerId,
};
use crate::ops::Context;
use crate::ops::base::holds::{self, Waiting};
use crate::ops::base::project;
use crate::ops::plan::dag::DagSummary;
use crate::ops::situation::Census;
use crate::store::{Db, TaskFilter};

/// Of what holds work up, so many causes are spelled out.
const MOST_CAUSES: usize = 10;

#[derive(Default, Deserialize, JsonSchema)]
pub struct NextStepsArgs {
    #[serde(default)]
    pub namespace_id: NamespaceId,
    /// Finds the project by its folder.
    #[serde(default)]
    pub workdir: String,
    /// Needed while several DAGs are open.
    #[serde(default)]
    pub dag_id: DagId,
}

#[derive(Serialize)]
pub struct NextSteps {
    pub phase: Phase,
    pub phase_name: &'static str,
    pub progress: String,
    pub completed: Vec<String>,
    pub next_steps: Vec<String>,
    pub actions: Vec<&'static str>,
    #[serde(flatten)]
    pub project: Option<Project>,
    #[serde(flatten)]
    pub focus: Option<Focus>,
    #[serde(flatten)]
    pub tasks: TaskLists,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub waiting_approvals: Vec<Waiting>,
    /// For `leader_tick`.
    #[serde(skip)]
    pub stale_tasks: Vec<StaleTask>,
}

#[derive(Serialize)]
pub struct Project {
    pub namespace: NamespaceId,
    pub namespace_name: String,
    pub workdir: String,
    pub active_dags: usize,
    pub workers: usize,
    pub completed_tasks: usize,
    pub total_tasks: usize,
}

#[derive(Serialize)]
pub struct Focus {
    pub resume_targeted: bool,
    pub focus_source: FocusSource,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub focused_dag_id: Option<DagId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dag: Option<DagSummary>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub legacy_dags_skipped: Option<Vec<SkippedDag>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recommended_dag_id: Option<DagId>,
}

#[derive(Serialize)]
pub struct SkippedDag {
    dag_id: DagId,
    title: String,
    legacy: bool,
    resume_priority: &'static str,
    superseded_by: String,
}

/// The focused DAG's tasks. A list and its total appear only if it has any.
#[derive(Default, Serialize)]
pub struct TaskLists {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub next_tasks: Vec<ReadyTask>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_tasks_total: Option<usize>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub active_tasks: Vec<ListedTask>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub active_tasks_total: Option<usize>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stuck_tasks: Vec<ListedTask>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stuck_tasks_total: Option<usize>,
}

#[derive(Clone, Serialize)]
pub struct ReadyTask {
    pub task_id: TaskId,
    pub title: String,
    pub assigned_worker: WorkerId,
}

#[derive(Clone, Serialize)]
pub struct ListedTask {
    pub task_id: TaskId,
    pub title: String,
    pub state: State,
    pub worker: WorkerId,
}

pub fn next_steps(cx: &Context, args: NextStepsArgs) -> Result<NextSteps> {
    let namespace = match args.namespace_id.given() {
        Some(id) => Some(cx.store.read(|db| db.namespace(id))?),
        None => project::holding(cx, Path::new(&args.workdir))?
            .into_iter()
            .next(),
    };
    let Some(namespace) = namespace else {
        let mut steps = NextSteps::blank();
        let advice =
            "No project is bound to this directory. Call project_init {project_id, workdir}.";
        steps.advise(Phase::Setup, &["namespace_create", "project_init"], advice);
        return Ok(steps);
    };
    look_out(cx, &namespace, &args.dag_id, |rivals| {
        let ids = some_of(rivals.iter().map(|rival| &rival.dag.id));
        Err(Error::invalid(
            format!("Several DAGs are open: {ids}."),
            "Give dag_id. project_inspect shows them all.",
        ))
    })
}

/// As `next_steps`, but among several open DAGs it takes the recommended one.
pub fn outlook(cx: &Context, namespace: &Namespace, dag_id: &DagId) -> Result<NextSteps> {
    look_out(cx, namespace, dag_id, |_| Ok(()))
}

fn look_out(
    cx: &Context,
    namespace: &Namespace,
    dag_id: &DagId,
    on_rivals: impl Fn(&[&CountedDag]) -> Result<()>,
) -> Result<NextSteps> {
    let ns = &namespace.id;
    let head = project::repo(cx, namespace).and_then(|repo| repo.head());
    let has_commit = head.as_ref().is_ok_and(|head| head.commit.is_some());
    let has_shape = namespace.shape_file().is_some_and(|path| path.is_file());
    Census::with(cx, namespace, |db, census| {
        let (dags, counts, workers) = (
            &census.dags,
            Counts::of(&census.tallies),
            census.workers.len(),
        );
        let mut steps = NextSteps {
            progress: counts.progress(),
            waiting_approvals: holds::waiting(db, ns)?,
            stale_tasks: ByKind::of(&census).stale_tasks,
            ..NextSteps::blank()
        };
        steps.project = Some(Project {
            namespace: ns.clone(),
            namespace_name: namespace.name.clone(),
            workdir: namespace
                .workdir()
                .map(|path| path.display().to_string())
                .unwrap_or_default(),
            active_dags: dags.len(),
            workers,
            completed_tasks: counts.done,
            total_tasks: counts.total(),
        });
        if namespace.made_by_project_init() && !has_commit {
            let advice = match head {
                Ok(_) => {
                    "The repository has no commit. Make a first one, such as a README.".to_owned()
                }
                Err(fault) => format!("{} {}", fault.message, fault.hint),
            };
            steps.advise(Phase::Setup, &["project_init", "git_status"], advice);
            return Ok(steps);
        }
        let focused = steps.settle_focus(db, ns, dags, dag_id, on_rivals)?;
        steps
            .completed
            .extend(has_commit.then(|| "The repository has a commit.".to_owned()));
        steps
            .completed
            .extend(has_shape.then(|| ".claude/PROJECT_FINAL_SHAPE.md is written.".to_owned()));
        steps
            .completed
            .extend((workers > 0).then(|| format!("Workers registered: {workers}.")));
        if let Some(CountedDag { dag, counts }) = focused {
            steps.completed.push(format!(
                "DAG {}: {} of {} tasks done.",
                dag.id,
                counts.done,
                counts.total()
            ));
            steps.completed.extend(
                dag.merged_commit
                    .as_ref()
                    .map(|_| format!("It is merged into {}.", dag.base_branch)),
            );
        }
        match focused {
            _ if workers == 0 && !has_shape => steps.advise(
                Phase::Shape,
                &["shape", "worker_register"],
                "Agree on goal and scope with the user, write .claude/PROJECT_FINAL_SHAPE.md, then worker_register.",
            ),
            _ if workers == 0 => steps.advise(
                Phase::Plan,
                &["worker_register", "dag_create", "task_create_batch"],
                "Register a worker for each kind of work, then dag_create and task_create_batch.",
            ),
            None => {
                let advice = "Make the feature's DAG with dag_create, then its tasks with task_create_batch.";
                steps.advise(Phase::Plan, &["dag_create", "task_create_batch"], advice);
                steps.point_at_backlog(db, ns)?;
            }
            Some(focused) => steps.follow(db, focused, &census)?,
        }
        if !steps.waiting_approvals.is_empty() {
            steps.next_steps.push(
                "A person must decide on waiting_approvals: give the user each one's command."
                    .into(),
            );
        }
        steps.name_causes(&Needs::of(db, ns, &census)?.listed);
        Ok(steps)
    })
}

impl NextSteps {
    fn blank() -> Self {
        Self {
            phase: Phase::Setup,
            phase_name: Phase::Setup.name(),
            progress: Counts::default().progress(),
            completed: Vec::new(),
            next_steps: Vec::new(),
            actions: Vec::new(),
            project: None,
            focus: None,
            tasks: TaskLists::default(),
            waiting_approvals: Vec::new(),
            stale_tasks: Vec::new(),
        }
    }

    fn advise(&mut self, phase: Phase, actions: &[&'static str], advice: impl Into<String>) {
        (self.phase, self.phase_name) = (phase, phase.name());
        self.actions.extend(actions);
        self.next_steps.push(advice.into());
    }

    fn settle_focus<'d>(
        &mut self,
        db: &Db,
        ns: &NamespaceId,
        dags: &'d [CountedDag],
        named: &DagId,
        on_rivals: impl Fn(&[&CountedDag]) -> Result<()>,
    ) -> Result<Option<&'d CountedDag>> {
        let (focused, focus_source) = match (named.given(), phase::primary(dags)) {
            (Some(id), _) => db.dag(ns, id).map(|_| {
                (
                    dags.iter().find(|it| it.dag.id == *id),
                    FocusSource::Explicit,
                )
            })?,
            (None, rivals) if rivals.len() > 1 => {
                on_rivals(&rivals).map(|()| phase::default_focus(dags))?
            }
            (None, _) => phase::default_focus(dags),
        };
        let skipped = |focused: &CountedDag| {
            let others = dags
                .iter()
                .map(|it| &it.dag)
                .filter(|dag| dag.id != focused.dag.id && dag.is_sidelined());
            let describe = |dag: &crate::model::Dag| SkippedDag {
                dag_id: dag.id.clone(),
                title: dag.title.clone(),
                legacy: dag.is_legacy(),
                resume_priority: dag.resume_priority(),
                superseded_by: dag.superseded_by().to_owned(),
            };
            others.map(describe).collect()
        };
        self.focus = Some(Focus {
            resume_targeted: !named.is_empty(),
            focus_source,
            focused_dag_id: focused.map(|it| it.dag.id.clone()),
            dag: focused.map(DagSummary::from),
            legacy_dags_skipped: focused.map(skipped),
            recommended_dag_id: phase::recommended(dags).map(|it| it.dag.id.clone()),
        });
        Ok(focused)
    }

    /// The advice for a project that has workers and a DAG.
    fn follow(&mut self, db: &Db, focused: &CountedDag, census: &Census) -> Result<()> {
        let CountedDag { dag, counts } = focused;
        let listed = |stage| -> Result<Vec<ListedTask>> {
            let filter = TaskFilter {
                stage: Some(stage),
                ..TaskFilter::dag(&dag.id)
            };
            let lines = db
                .task_lines(&dag.namespace_id, &filter, MOST_LISTED)?
                .into_iter();
            Ok(lines
                .map(|it| ListedTask {
                    task_id: it.id,
                    title: it.title,
                    state: it.state,
                    worker: it.assigned_worker,
                })
                .collect())
        };
        match Phase::of_dag(counts) {
            Phase::Execute => {
                let ready = db
                    .ready_lines(&dag.namespace_id, &dag.id, MOST_LISTED as u32)?
                    .into_iter();
                let describe = |TaskLine {
                                    id,
                                    title,
                                    assigned_worker,
                                    ..
                                }| ReadyTask {
                    task_id: id,
                    title,
                    assigned_worker,
                };
                self.tasks.next_tasks = ready.map(describe).collect();
                self.tasks.active_tasks = listed(Stage::Running)?;
                self.tasks.next_tasks_total = Some(counts.ready).filter(|&total| total > 0);
                self.tasks.active_tasks_total = Some(counts.running).filter(|&total| total > 0);
                self.advise_on_execution(census, &dag.id);
            }
            Phase::Stuck => {
                let mut stuck = listed(Stage::Parked)?;
                stuck.extend(listed(Stage::Blocked)?);
                stuck.sort_by(|a, b| a.task_id.cmp(&b.task_id));
                stuck.truncate(MOST_LISTED);
                (self.tasks.stuck_tasks, self.tasks.stuck_tasks_total) =
                    (stuck, Some(counts.unfinished()));
                let advice = "No task can start; project_blockers says why.";
                self.advise(
                    Phase::Stuck,
                    &["task_get", "project_blockers", "task_update"],
                    advice,
                );
            }
            Phase::Done => {
                let unmerged = census
                    .dags
                    .iter()
                    .filter(|it| it.awaits_merge())
                    .take(MOST_LISTED);
                self.next_steps
                    .extend(unmerged.map(|CountedDag { dag, .. }| {
                        format!(
                            "Ask the user, then put {} on {} with dag_merge {{dag_id: {:?}}}.",
                            dag.branch, dag.base_branch, &*dag.id
                        )
                    }));
                let merge: &[&str] = if self.next_steps.is_empty() {
                    &[]
                } else {
                    &["dag_merge"]
                };
                self.advise(
                    Phase::Done,
                    &["goal", "doc_list"],
                    "Report what was delivered, and ask for the next goal.",
                );
                self.actions.extend(merge);
                self.point_at_backlog(db, &dag.namespace_id)?;
            }
            phase => {
                let advice = format!(
                    "Give the DAG its tasks with task_create_batch {{dag_id: {:?}, tasks}}.",
                    &*dag.id
                );
                self.advise(phase, &["task_create_batch"], advice);
            }
        }
        Ok(())
    }

    /// An agent is advised only where its claim would be given a task.
    fn advise_on_execution(&mut self, census: &Census, dag: &DagId) {
        let tallies = || census.tallies.iter().filter(|tally| tally.dag_id == *dag);
        let ready: usize = tallies().map(|tally| census.startable(tally)).sum();
        let count = |is: fn(&Situation) -> bool| {
            let running = tallies().filter(|tally| tally.stage == Stage::Running);
            running
                .flat_map(|tally| census.judged_in(tally))
                .filter(|situation| is(situation))
                .count()
        };
        let working = count(|situation| matches!(situation, Situation::Working(_)));
        let reviewable = count(|situation| matches!(situation, Situation::Reviewable { .. }));
        (self.phase, self.phase_name) = (Phase::Execute, Phase::Execute.name());
        if ready > 0 {
            self.next_steps.push(format!(
                "Ready: {ready}. Spawn a worker agent for each; it takes one with task_claim."
            ));
        }
        if reviewable > 0 {
            let how = "A reviewer agent takes one with task_claim {role: \"reviewer\"}.";
            self.next_steps
                .push(format!("Waiting for review: {reviewable}. {how}"));
        }
        if working > 0 {
            self.next_steps
                .push(format!("Under way: {working}. Wait for their agents."));
        }
        self.actions
            .extend((ready > 0).then_some("task_prepare_start"));
        self.actions
            .extend(self.tasks.active_tasks_total.map(|_| "task_get"));
        let can_move = ready + reviewable + working > 0;
        self.actions.extend(if can_move {
            &["task_claim"][..]
        } else {
            &["project_blockers", "task_update"]
        });
    }

    /// Reviews, approvals and merges have advice of their own, and no hint.
    fn name_causes(&mut self, needs: &[Need]) {
        let mut causes = needs.iter().filter_map(|need| {
            let subject = match need.task_id.given() {
                Some(task) => format!("Task {:?}", &**task),
                None => format!("DAG {:?}", &*need.dag_id),
            };
            Some(format!(
                "{subject} ({}): {} {}",
                need.kind,
                need.detail,
                need.hint.as_ref()?
            ))
        });
        self.next_steps.extend(causes.by_ref().take(MOST_CAUSES));
        self.next_steps.extend(
            causes
                .next()
                .map(|_| "project_blockers lists more needs.".to_owned()),
        );
    }

    fn point_at_backlog(&mut self, db: &Db, ns: &NamespaceId) -> Result<()> {
        if let Some(goal) = db.backlog(ns)?.first() {
            self.actions.splice(..0, ["goal_promote", "goal_list"]);
            self.next_steps.push(format!(
                "Next in the backlog is {}: {}. goal_promote makes it a DAG.",
                goal.id, goal.title
            ));
        }
        Ok(())
    }
}
