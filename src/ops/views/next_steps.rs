//! The `project_next_steps` tool, which tells a leader what phase the project is in and what to do
//! next.
//!
//! The advice is about one DAG, called the focused DAG. SPEC.md lists the phases and the rules that
//! choose the focused DAG.

use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::MAX_LISTED_TASKS;
use super::inbox::{Inbox, InboxItem};
use crate::error::{Audience, Error, Result};
use crate::model::phase::{self, CountedDag, FocusSource, Phase};
use crate::model::task::Situation;
use crate::model::text::short_list;
use crate::model::{
    Counts, DagId, Namespace, NamespaceId, Stage, State, TaskId, TaskLine, WorkerId,
};
use crate::ops::Context;
use crate::ops::base::holds::{self, PendingDecision};
use crate::ops::base::project;
use crate::ops::plan::dag::DagSummary;
use crate::ops::situation::ProjectSnapshot;
use crate::store::{Db, TaskFilter};

/// The maximum number of inbox items that the advice describes.
const MAX_CAUSES: usize = 10;

#[derive(Default, Deserialize, JsonSchema)]
pub struct NextStepsArgs {
    #[serde(default)]
    pub namespace_id: NamespaceId,
    /// Finds the project by its folder.
    #[serde(default)]
    pub workdir: String,
    /// Required if several DAGs are open.
    #[serde(default)]
    pub dag_id: DagId,
}

/// The reply of `project_next_steps`.
#[derive(Serialize)]
pub struct NextSteps {
    pub phase: Phase,
    pub phase_name: &'static str,
    /// The share of the project's tasks that are done, such as "33%".
    pub progress: String,
    /// What has been achieved so far, in sentences.
    pub completed: Vec<String>,
    /// What to do next, in sentences.
    pub next_steps: Vec<String>,
    /// The names of the tools and skills that are useful next.
    pub actions: Vec<&'static str>,
    /// `None` if no project is bound to the directory.
    #[serde(flatten)]
    pub project: Option<Project>,
    /// `None` in the setup phase.
    #[serde(flatten)]
    pub focus: Option<Focus>,
    #[serde(flatten)]
    pub tasks: TaskLists,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub waiting_approvals: Vec<PendingDecision>,
    /// Only `leader_tick` reports the items. This reply describes them in `next_steps`.
    #[serde(skip)]
    pub inbox: Inbox,
}

/// The project's identity and totals.
#[derive(Serialize)]
pub struct Project {
    pub namespace: NamespaceId,
    pub namespace_name: String,
    pub workdir: String,
    /// The number of all DAGs, including finished ones, as in the Go release.
    pub active_dags: usize,
    pub workers: usize,
    pub completed_tasks: usize,
    pub total_tasks: usize,
}

/// Which DAG the advice is about, and how it was chosen.
#[derive(Serialize)]
pub struct Focus {
    /// Whether the caller named the DAG.
    pub resume_targeted: bool,
    pub focus_source: FocusSource,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub focused_dag_id: Option<DagId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dag: Option<DagSummary>,
    /// The other DAGs that are marked as legacy or deprioritized.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub legacy_dags_skipped: Option<Vec<SkippedDag>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recommended_dag_id: Option<DagId>,
}

/// A legacy or deprioritized DAG that was not chosen as the focus.
#[derive(Serialize)]
pub struct SkippedDag {
    dag_id: DagId,
    title: String,
    legacy: bool,
    resume_priority: &'static str,
    superseded_by: String,
}

/// The tasks of the focused DAG. An empty list is omitted from the reply, together with its total.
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

/// A waiting task whose dependencies are all done.
#[derive(Clone, Serialize)]
pub struct ReadyTask {
    pub task_id: TaskId,
    pub title: String,
    pub assigned_worker: WorkerId,
}

/// An active or stuck task.
#[derive(Clone, Serialize)]
pub struct ListedTask {
    pub task_id: TaskId,
    pub title: String,
    pub state: State,
    pub worker: WorkerId,
}

/// Implements `project_next_steps`. Refuses if several DAGs could be the focus and none is named.
pub fn next_steps(cx: &Context, args: NextStepsArgs) -> Result<NextSteps> {
    let namespace = match args.namespace_id.non_empty() {
        Some(id) => Some(cx.store.read(|db| db.namespace(id))?),
        None => project::containing(cx, Path::new(&args.workdir))?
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
    build_next_steps(cx, &namespace, &args.dag_id, |candidates| {
        let ids = short_list(candidates.iter().map(|candidate| &candidate.dag.id));
        Err(Error::invalid(
            format!("Several DAGs are open: {ids}."),
            "Repeat the call with dag_id. project_inspect lists all DAGs.",
        ))
    })
}

/// Like [`next_steps`], but if several DAGs could be the focus, uses the recommended one.
pub fn next_steps_with_default_focus(
    cx: &Context,
    namespace: &Namespace,
    dag_id: &DagId,
) -> Result<NextSteps> {
    build_next_steps(cx, namespace, dag_id, |_| Ok(()))
}

/// Computes the phase and the advice. `on_ambiguous` is called if several DAGs could be the focus,
/// and may refuse the call by returning an error.
fn build_next_steps(
    cx: &Context,
    namespace: &Namespace,
    dag_id: &DagId,
    on_ambiguous: impl Fn(&[&CountedDag]) -> Result<()>,
) -> Result<NextSteps> {
    let ns = &namespace.id;
    let head = project::repo(cx, namespace).and_then(|repo| repo.head());
    let has_commit = head.as_ref().is_ok_and(|head| head.commit.is_some());
    let has_shape = namespace.shape_file().is_some_and(|path| path.is_file());
    ProjectSnapshot::with(cx, namespace, |db, snapshot| {
        let dags = &snapshot.dags;
        let counts = Counts::of(&snapshot.tallies);
        let workers = snapshot.workers.len();
        let mut steps = NextSteps {
            progress: counts.progress(),
            waiting_approvals: holds::pending_decisions(db, ns)?,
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
                    "The repository has no commit. Make a first commit, for example with a README."
                        .to_owned()
                }
                Err(error) => error.explain_to(Audience::Agent),
            };
            steps.advise(Phase::Setup, &["project_init", "git_status"], advice);
            return Ok(steps);
        }
        let focused = steps.choose_focus(db, ns, dags, dag_id, on_ambiguous)?;
        if has_commit {
            steps
                .completed
                .push("The repository has a commit.".to_owned());
        }
        if has_shape {
            steps
                .completed
                .push(".claude/PROJECT_FINAL_SHAPE.md exists.".to_owned());
        }
        if workers > 0 {
            steps
                .completed
                .push(format!("Workers registered: {workers}."));
        }
        if let Some(CountedDag { dag, counts }) = focused {
            steps.completed.push(format!(
                "DAG {}: {} of {} tasks done.",
                dag.id,
                counts.done,
                counts.total()
            ));
            if dag.merged_commit.is_some() {
                steps
                    .completed
                    .push(format!("The DAG is merged into {}.", dag.base_branch));
            }
        }
        match focused {
            _ if workers == 0 && !has_shape => steps.advise(
                Phase::Shape,
                &["shape", "worker_register"],
                "Agree on the goal and scope with the user, write .claude/PROJECT_FINAL_SHAPE.md, \
                 then call worker_register.",
            ),
            _ if workers == 0 => steps.advise(
                Phase::Plan,
                &["worker_register", "dag_create", "task_create_batch"],
                "Register a worker for each kind of work, then call dag_create and \
                 task_create_batch.",
            ),
            None => {
                let advice = "Create the feature's DAG with dag_create, then its tasks with \
                              task_create_batch.";
                steps.advise(Phase::Plan, &["dag_create", "task_create_batch"], advice);
                steps.advise_on_backlog(db, ns)?;
            }
            Some(focused) => steps.advise_on_dag(db, focused, &snapshot)?,
        }
        if !steps.waiting_approvals.is_empty() {
            steps.next_steps.push(
                "A person must approve or deny each entry in waiting_approvals. Give the user the \
                 command of each entry."
                    .into(),
            );
        }
        let inbox = Inbox::of(db, ns, &snapshot)?;
        steps.advise_on_inbox(&inbox.listed);
        Ok(NextSteps { inbox, ..steps })
    })
}

impl NextSteps {
    /// Returns a reply in the setup phase with no advice.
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
            inbox: Inbox::default(),
        }
    }

    /// Sets the phase, and adds one piece of advice with the tools that it needs.
    fn advise(&mut self, phase: Phase, actions: &[&'static str], advice: impl Into<String>) {
        self.phase = phase;
        self.phase_name = phase.name();
        self.actions.extend(actions);
        self.next_steps.push(advice.into());
    }

    /// Chooses the focused DAG, records the choice in the reply, and returns the DAG.
    fn choose_focus<'d>(
        &mut self,
        db: &Db,
        ns: &NamespaceId,
        dags: &'d [CountedDag],
        named: &DagId,
        on_ambiguous: impl Fn(&[&CountedDag]) -> Result<()>,
    ) -> Result<Option<&'d CountedDag>> {
        let (focused, focus_source) = match (named.non_empty(), phase::focus_candidates(dags)) {
            (Some(id), _) => db.dag(ns, id).map(|_| {
                (
                    dags.iter().find(|counted| counted.dag.id == *id),
                    FocusSource::Explicit,
                )
            })?,
            (None, candidates) if candidates.len() > 1 => {
                on_ambiguous(&candidates).map(|()| phase::default_focus(dags))?
            }
            (None, _) => phase::default_focus(dags),
        };
        let skipped = |focused: &CountedDag| {
            let others = dags
                .iter()
                .map(|counted| &counted.dag)
                .filter(|dag| dag.id != focused.dag.id && dag.is_legacy_or_deprioritized());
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
            focused_dag_id: focused.map(|counted| counted.dag.id.clone()),
            dag: focused.map(DagSummary::from),
            legacy_dags_skipped: focused.map(skipped),
            recommended_dag_id: phase::recommended(dags).map(|counted| counted.dag.id.clone()),
        });
        Ok(focused)
    }

    /// Adds the advice and the task lists for a project that has workers and a focused DAG.
    fn advise_on_dag(
        &mut self,
        db: &Db,
        focused: &CountedDag,
        snapshot: &ProjectSnapshot,
    ) -> Result<()> {
        let CountedDag { dag, counts } = focused;
        let listed = |stage| -> Result<Vec<ListedTask>> {
            let filter = TaskFilter {
                stage: Some(stage),
                ..TaskFilter::dag(&dag.id)
            };
            let lines = db
                .task_lines(&dag.namespace_id, &filter, MAX_LISTED_TASKS)?
                .into_iter();
            Ok(lines
                .map(|line| ListedTask {
                    task_id: line.id,
                    title: line.title,
                    state: line.state,
                    worker: line.assigned_worker,
                })
                .collect())
        };
        match Phase::of_dag(counts) {
            Phase::Execute => {
                let ready = db
                    .ready_lines(&dag.namespace_id, &dag.id, MAX_LISTED_TASKS as u32)?
                    .into_iter();
                let describe = |line: TaskLine| ReadyTask {
                    task_id: line.id,
                    title: line.title,
                    assigned_worker: line.assigned_worker,
                };
                self.tasks.next_tasks = ready.map(describe).collect();
                self.tasks.active_tasks = listed(Stage::Running)?;
                self.tasks.next_tasks_total = Some(counts.ready).filter(|&total| total > 0);
                self.tasks.active_tasks_total = Some(counts.running).filter(|&total| total > 0);
                self.advise_on_execution(snapshot, &dag.id);
            }
            Phase::Stuck => {
                let mut stuck = listed(Stage::Parked)?;
                stuck.extend(listed(Stage::Blocked)?);
                stuck.sort_by(|a, b| a.task_id.cmp(&b.task_id));
                stuck.truncate(MAX_LISTED_TASKS);
                self.tasks.stuck_tasks = stuck;
                self.tasks.stuck_tasks_total = Some(counts.unfinished());
                let advice = "No task can start. Call project_blockers to see why.";
                self.advise(
                    Phase::Stuck,
                    &["task_get", "project_blockers", "task_update"],
                    advice,
                );
            }
            Phase::Done => {
                let unmerged = snapshot
                    .dags
                    .iter()
                    .filter(|counted| counted.awaits_merge())
                    .take(MAX_LISTED_TASKS);
                self.next_steps
                    .extend(unmerged.map(|CountedDag { dag, .. }| {
                        format!(
                            "Ask the user for approval, then merge {} into {} with dag_merge \
                             {{dag_id: {:?}}}.",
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
                self.advise_on_backlog(db, &dag.namespace_id)?;
            }
            phase => {
                let advice = format!(
                    "Add tasks to the DAG with task_create_batch {{dag_id: {:?}, tasks}}.",
                    &*dag.id
                );
                self.advise(phase, &["task_create_batch"], advice);
            }
        }
        Ok(())
    }

    /// Adds the advice for the execute phase. It suggests spawning an agent only if that agent's
    /// claim would get a task.
    fn advise_on_execution(&mut self, snapshot: &ProjectSnapshot, dag: &DagId) {
        let tallies = || snapshot.tallies.iter().filter(|tally| tally.dag_id == *dag);
        let ready: usize = tallies().map(|tally| snapshot.startable_count(tally)).sum();
        let count = |predicate: fn(&Situation) -> bool| {
            let running = tallies().filter(|tally| tally.stage == Stage::Running);
            running
                .flat_map(|tally| snapshot.examined_in(tally))
                .filter(|situation| predicate(situation))
                .count()
        };
        let working = count(|situation| matches!(situation, Situation::Working(_)));
        let reviewable = count(|situation| matches!(situation, Situation::Reviewable { .. }));
        self.phase = Phase::Execute;
        self.phase_name = Phase::Execute.name();
        if ready > 0 {
            self.next_steps.push(format!(
                "Tasks ready: {ready}. Spawn a worker agent for each. Each agent gets its task \
                 with task_claim."
            ));
        }
        if reviewable > 0 {
            let how = "A reviewer agent claims one with task_claim {role: \"reviewer\"}.";
            self.next_steps
                .push(format!("Tasks waiting for review: {reviewable}. {how}"));
        }
        if working > 0 {
            self.next_steps.push(format!(
                "Tasks in progress: {working}. Wait for their agents to finish."
            ));
        }
        if ready > 0 {
            self.actions.push("task_prepare_start");
        }
        if self.tasks.active_tasks_total.is_some() {
            self.actions.push("task_get");
        }
        if ready + reviewable + working > 0 {
            self.actions.push("task_claim");
        } else {
            self.actions.extend(["project_blockers", "task_update"]);
        }
    }

    /// Adds a line of advice for each inbox item that has a hint. Reviews, approvals and pending
    /// merges have no hint, because they get their own advice.
    fn advise_on_inbox(&mut self, items: &[InboxItem]) {
        let mut causes = items.iter().filter_map(|item| {
            let subject = match item.task_id.non_empty() {
                Some(task) => format!("Task {:?}", &**task),
                None => format!("DAG {:?}", &*item.dag_id),
            };
            Some(format!(
                "{subject} ({}): {} {}",
                item.kind,
                item.detail,
                item.hint.as_ref()?.render(Audience::Agent)
            ))
        });
        self.next_steps.extend(causes.by_ref().take(MAX_CAUSES));
        if causes.next().is_some() {
            self.next_steps.push(
                "More items need attention. Call project_blockers to see them all.".to_owned(),
            );
        }
    }

    /// Suggests the first goal in the backlog, if there is one.
    fn advise_on_backlog(&mut self, db: &Db, ns: &NamespaceId) -> Result<()> {
        if let Some(goal) = db.backlog(ns)?.first() {
            self.actions.splice(..0, ["goal_promote", "goal_list"]);
            self.next_steps.push(format!(
                "The next goal in the backlog is {}: {}. Call goal_promote to turn it into a DAG.",
                goal.id, goal.title
            ));
        }
        Ok(())
    }
}
