//! `project_next_steps`: the project's phase, and what to do about it.

use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::MOST_LISTED;
use crate::error::{Error, Result};
use crate::model::phase::{self, CountedDag, FocusSource, Phase};
use crate::model::text::some_of;
use crate::model::{Counts, DagId, Namespace, NamespaceId, Stage, State, TaskId, TaskLine, WorkerId};
use crate::ops::dag::DagSummary;
use crate::ops::workflow::gate::{self, Waiting};
use crate::ops::{Context, namespace, workspace};
use crate::store::{Db, TaskFilter};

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
        None => namespace::holding(cx, Path::new(&args.workdir))?.into_iter().next(),
    };
    let Some(namespace) = namespace else {
        let mut steps = NextSteps::blank();
        let advice = "No project is bound to this directory. Call project_init {project_id, workdir}.";
        steps.advise(Phase::Setup, &["namespace_create", "project_init"], advice);
        return Ok(steps);
    };
    survey(cx, &namespace, &args.dag_id, |rivals| {
        let ids = some_of(rivals.iter().map(|rival| &rival.dag.id));
        Err(Error::invalid(format!("Several DAGs are open: {ids}."), "Give dag_id. project_inspect shows them all."))
    })
}

/// As `next_steps`, but among several open DAGs it takes the recommended one.
pub fn outlook(cx: &Context, namespace: &Namespace, dag_id: &DagId) -> Result<NextSteps> {
    survey(cx, namespace, dag_id, |_| Ok(()))
}

fn survey(
    cx: &Context,
    namespace: &Namespace,
    dag_id: &DagId,
    on_rivals: impl Fn(&[&CountedDag]) -> Result<()>,
) -> Result<NextSteps> {
    let ns = &namespace.id;
    let head = workspace::repo(namespace).and_then(|repo| repo.head());
    let has_commit = head.as_ref().is_ok_and(|head| head.commit.is_some());
    let has_shape = namespace.shape_file().is_some_and(|path| path.is_file());
    cx.store.read(|db| {
        let (tallies, workers) = (db.tallies(ns)?, db.worker_ids(ns)?.len());
        let (dags, counts) = (CountedDag::all(db.dags(ns)?, &tallies), Counts::of(&tallies));
        let mut steps =
            NextSteps { progress: counts.progress(), waiting_approvals: gate::waiting(db, ns)?, ..NextSteps::blank() };
        steps.project = Some(Project {
            namespace: ns.clone(),
            namespace_name: namespace.name.clone(),
            workdir: namespace.workdir().map(|path| path.display().to_string()).unwrap_or_default(),
            active_dags: dags.len(),
            workers,
            completed_tasks: counts.done,
            total_tasks: counts.total(),
        });
        if namespace.made_by_project_init() && !has_commit {
            let advice = match head {
                Ok(_) => "The repository has no commit. Make a first one, such as a README.".to_owned(),
                Err(fault) => format!("{} {}", fault.message, fault.hint),
            };
            steps.advise(Phase::Setup, &["project_init", "git_status"], advice);
            return Ok(steps);
        }
        let focused = steps.settle_focus(db, ns, &dags, dag_id, on_rivals)?;
        steps.completed.extend(has_commit.then(|| "The repository has a commit.".to_owned()));
        steps.completed.extend(has_shape.then(|| ".claude/PROJECT_FINAL_SHAPE.md is written.".to_owned()));
        steps.completed.extend((workers > 0).then(|| format!("Workers registered: {workers}.")));
        if let Some(CountedDag { dag, counts }) = focused {
            steps.completed.push(format!("DAG {}: {} of {} tasks done.", dag.id, counts.done, counts.total()));
            steps
                .completed
                .extend(dag.merged_commit.as_ref().map(|_| format!("It is merged into {}.", dag.base_branch)));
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
            Some(focused) => steps.follow(db, focused, &dags)?,
        }
        if !steps.waiting_approvals.is_empty() {
            steps
                .next_steps
                .push("A person must decide on waiting_approvals: give the user each one's command.".into());
        }
        let held = gate::stalled(db, ns)?.into_iter().take(MOST_LISTED as usize);
        steps.next_steps.extend(held.map(|task| format!("{} {}", task.reason, task.hint)));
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
            (Some(id), _) => {
                db.dag(ns, id).map(|_| (dags.iter().find(|it| it.dag.id == *id), FocusSource::Explicit))?
            }
            (None, rivals) if rivals.len() > 1 => on_rivals(&rivals).map(|()| phase::default_focus(dags))?,
            (None, _) => phase::default_focus(dags),
        };
        let skipped = |focused: &CountedDag| {
            let others = dags.iter().map(|it| &it.dag).filter(|dag| dag.id != focused.dag.id && dag.is_sidelined());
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
    fn follow(&mut self, db: &Db, focused: &CountedDag, dags: &[CountedDag]) -> Result<()> {
        let CountedDag { dag, counts } = focused;
        let listed = |stage| -> Result<Vec<ListedTask>> {
            let filter = TaskFilter { stage: Some(stage), ..TaskFilter::dag(&dag.id) };
            let lines = db.task_lines(&dag.namespace_id, &filter, MOST_LISTED as usize)?.into_iter();
            Ok(lines
                .map(|it| ListedTask { task_id: it.id, title: it.title, state: it.state, worker: it.assigned_worker })
                .collect())
        };
        match Phase::of_dag(counts) {
            Phase::Execute => {
                let ready = db.ready_lines(&dag.namespace_id, &dag.id, MOST_LISTED)?.into_iter();
                let describe =
                    |TaskLine { id, title, assigned_worker, .. }| ReadyTask { task_id: id, title, assigned_worker };
                self.tasks.next_tasks = ready.map(describe).collect();
                self.tasks.active_tasks = listed(Stage::Running)?;
                self.tasks.next_tasks_total = Some(counts.ready).filter(|&total| total > 0);
                self.tasks.active_tasks_total = Some(counts.running).filter(|&total| total > 0);
                self.advise_on_execution(counts);
            }
            Phase::Stuck => {
                let mut stuck = listed(Stage::Parked)?;
                stuck.extend(listed(Stage::Blocked)?);
                stuck.sort_by(|a, b| a.task_id.cmp(&b.task_id));
                stuck.truncate(MOST_LISTED as usize);
                (self.tasks.stuck_tasks, self.tasks.stuck_tasks_total) = (stuck, Some(counts.unfinished()));
                let advice = "No task can start; project_blockers says why. Drop a cancelled dependency with \
                              task_update, or free a parked task with task_transition reassign.";
                self.advise(Phase::Stuck, &["task_get", "project_blockers", "task_update"], advice);
            }
            Phase::Done => {
                let unmerged = dags.iter().filter(|it| it.awaits_merge()).take(MOST_LISTED as usize);
                self.next_steps.extend(unmerged.map(|CountedDag { dag, .. }| {
                    format!(
                        "Ask the user, then put {} on {} with dag_merge {{dag_id: {:?}}}.",
                        dag.branch, dag.base_branch, &*dag.id
                    )
                }));
                let merge: &[&str] = if self.next_steps.is_empty() { &[] } else { &["dag_merge"] };
                self.advise(
                    Phase::Done,
                    &["goal", "doc_list"],
                    "Report what was delivered, and ask for the next goal.",
                );
                self.actions.extend(merge);
                self.point_at_backlog(db, &dag.namespace_id)?;
            }
            phase => {
                let advice =
                    format!("Give the DAG its tasks with task_create_batch {{dag_id: {:?}, tasks}}.", &*dag.id);
                self.advise(phase, &["task_create_batch"], advice);
            }
        }
        Ok(())
    }

    fn advise_on_execution(&mut self, counts: &Counts) {
        if counts.ready > 0 {
            let advice =
                format!("Ready: {}. Spawn a worker agent for each; it takes one with task_claim.", counts.ready);
            self.advise(Phase::Execute, &["task_prepare_start"], advice);
        }
        if counts.running > 0 {
            let advice = format!(
                "Executing: {}. In review: {}; a reviewer agent takes one with task_claim {{role: \"reviewer\"}}.",
                counts.executing, counts.review_pending
            );
            self.advise(Phase::Execute, &["task_get"], advice);
        }
        self.actions.push("task_claim");
    }

    fn point_at_backlog(&mut self, db: &Db, ns: &NamespaceId) -> Result<()> {
        if let Some(goal) = db.backlog(ns)?.first() {
            self.actions.splice(..0, ["goal_promote", "goal_list"]);
            self.next_steps
                .push(format!("Next in the backlog is {}: {}. goal_promote makes it a DAG.", goal.id, goal.title));
        }
        Ok(())
    }
}
