//! Collects what a person sees before approving or denying a workflow step: the task or DAG, the
//! commit and its changes, the check results, and what an approval would lead to.
//!
//! `agentflow workflow show` and the board both display this.

use serde::Serialize;
use serde_json::Value;

use super::args::RunArgs;
use super::send_back::rejects_task;
use super::tracked::TrackedRun;
use super::view::{self, RunView};
use crate::config::ProjectConfig;
use crate::error::Result;
use crate::git::{ChangedFile, Repo};
use crate::model::workflow::{
    Awaiting, Command, CommitSource, Kind, Node, RunState, StepState, WorkflowRun,
};
use crate::model::{BranchName, CommitId, Dag, DagId, State, TaskId, Timestamp, TreeId};
use crate::ops::base::holds::{HoldTarget, Holds, revision_of};
use crate::ops::base::{project, trust};
use crate::ops::workspace::{CheckResult, check_results};
use crate::ops::{Context, landing};
use crate::secrets::Secrets;
use crate::store::Db;

/// A workflow run, with everything that a person needs to decide on its steps.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Evidence {
    pub run: RunView,
    /// Whether the `pause` action paused the workflow run, rather than one of its own steps.
    pub is_paused: bool,
    /// What the user must do now that the workflow run has ended, or would have to do if it ended.
    pub aftermath: EndState,
    pub input: Value,
    pub task: Option<TaskInfo>,
    pub dag: Option<DagInfo>,
    /// The commit that the workflow run would land.
    pub commit: Option<CommitId>,
    /// Whether `commit` is the tip of the DAG's branch, rather than the task's submission.
    pub is_about_dag: bool,
    /// The commit or tree that `commit` is compared with to produce `files`.
    pub base: Option<String>,
    pub files: Vec<ChangedFile>,
    pub checks: Vec<Check>,
    pub questions: Vec<PendingDecision>,
}

/// The task that a workflow run is about.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct TaskInfo {
    pub task_id: TaskId,
    pub title: String,
    pub state: State,
}

/// The DAG that a workflow run is about, or that its task belongs to.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct DagInfo {
    pub dag_id: DagId,
    pub title: String,
    pub branch: BranchName,
    pub base_branch: BranchName,
}

/// The result of one of the project's checks, or of a step that ran a command.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Check {
    pub name: String,
    /// `None` if the check has not run on this commit.
    pub passed: Option<bool>,
    pub detail: String,
}

/// A step that is waiting for a person's decision.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct PendingDecision {
    pub node_id: String,
    pub kind: Awaiting,
    pub required_role: Option<String>,
    pub expires_at: Option<Timestamp>,
    pub reason: String,
    /// Descriptions of the steps that follow an approval, in order.
    pub then: Vec<String>,
    /// Whether an approval leads directly to the merge of the DAG.
    pub merges: bool,
    /// Whether a denial sends the task back for rework.
    pub denial_sends_back: bool,
    /// A hash of everything that the decision applies to. The client returns it with the decision.
    pub fingerprint: String,
}

/// Collects the evidence for a workflow run. The changed files and the project's checks are left
/// out if the repository or the commit is not available.
pub fn evidence(cx: &Context, args: RunArgs) -> Result<Evidence> {
    let tracked = TrackedRun::open(cx, &args)?;
    let run = &tracked.run;
    let ns = &args.namespace_id;
    let (namespace, task, dag, input, config) = cx.store.read(|db| {
        let task = run
            .header
            .task_id
            .as_ref()
            .map(|id| db.task(ns, id))
            .transpose()?;
        let dag = run
            .header
            .dag_id
            .as_ref()
            .map(|id| db.find_dag(ns, id))
            .transpose()?
            .flatten();
        Ok((
            db.namespace(ns)?,
            task,
            dag,
            db.workflow_run_input(&db.workflow_run_row(ns, &args.run_id)?)?,
            trust::stored(db, ns)?,
        ))
    })?;

    let holds = Holds::read(cx, &namespace)?;
    let (subject, commit) = commit_to_show(&tracked);
    let mut evidence = Evidence {
        run: view::build(&tracked)?,
        is_paused: run.status.paused,
        aftermath: cx.store.read(|db| EndState::of(db, &holds, run))?,
        input: input.into(),
        task: task.as_ref().map(|task| TaskInfo {
            task_id: task.id.clone(),
            title: task.title.clone(),
            state: task.state,
        }),
        dag: dag.clone().map(|dag| DagInfo {
            dag_id: dag.id,
            title: dag.title,
            branch: dag.branch,
            base_branch: dag.base_branch,
        }),
        commit,
        is_about_dag: subject == CommitSource::Dag,
        base: None,
        files: Vec::new(),
        checks: Vec::new(),
        questions: pending_decisions(&tracked, &config),
    };
    let repo = project::repo(cx, &namespace).ok();
    if let (Some(repo), Some(commit)) = (repo, evidence.commit.clone())
        && repo.has_commit(&commit)
    {
        evidence.base = match (subject, &task, &dag) {
            (CommitSource::Dag, _, Some(dag)) => {
                fork_point(cx, &repo, dag, &commit)?.map(|fork| fork.to_string())
            }
            (_, Some(task), _) => {
                let origin = cx
                    .store
                    .read(|db| db.diff(ns, &task.id))?
                    .map(|diff| diff.origin);
                origin.filter(|origin| !origin.is_empty())
            }
            _ => None,
        };
        if let Some(base) = &evidence.base {
            evidence.files = repo.compare(base, &commit, &[])?.files()?;
        }
        // After a merge, show the checks of the merge commit, because that is where they ran.
        let is_merged = subject == CommitSource::Dag && run.status.state == RunState::Succeeded;
        let checked = dag
            .and_then(|dag| dag.merged_commit)
            .filter(|_| is_merged)
            .unwrap_or(commit);
        evidence.checks = project_checks(cx, &args, &repo.tree_of(&checked)?)?;
    }
    for check in step_checks(run, &evidence.run, evidence.commit.as_deref()) {
        // A step often runs one of the project's checks under the same name. List it only once.
        if !evidence.checks.contains(&check) {
            evidence.checks.push(check);
        }
    }
    Ok(evidence)
}

/// Returns the commit at which `commit` diverged from the DAG's base branch, even if the DAG has
/// been merged since.
fn fork_point(cx: &Context, repo: &Repo, dag: &Dag, commit: &CommitId) -> Result<Option<CommitId>> {
    match landing::span(cx, repo, dag) {
        Ok(span) => repo.merge_base(&span.fork, commit),
        // A workflow run must remain readable after its DAG's branches have been deleted.
        Err(_) => Ok(None),
    }
}

/// Returns the commit to show, and whether it is the task's or the DAG's.
///
/// This is the commit of the first step that waits for a decision. If no step waits, it is the
/// commit of the last step that recorded one.
fn commit_to_show(tracked: &TrackedRun) -> (CommitSource, Option<CommitId>) {
    let TrackedRun { run, facts, .. } = tracked;
    let subjects = run.commit_sources();
    if let Some(&index) = run.steps_where(|step| step.question().is_some()).first() {
        return (subjects[index], facts.commit(subjects[index]));
    }
    let last_with_commit = run
        .workflow
        .order()
        .iter()
        .rev()
        .find(|&&index| run.steps[index].commit.is_some());
    last_with_commit.map_or((CommitSource::NotYetCommitted, None), |&index| {
        (subjects[index], run.steps[index].commit.clone())
    })
}

/// Returns the stored results of the project's checks for `tree`.
fn project_checks(cx: &Context, run: &RunArgs, tree: &TreeId) -> Result<Vec<Check>> {
    let check = |result: CheckResult| {
        let CheckResult {
            name,
            passed,
            output,
        } = result;
        let detail = match passed {
            Some(true) => "passed on this commit".into(),
            Some(false) => output,
            None => "has not run on this commit yet; it will run before anything lands".into(),
        };
        Check {
            name,
            passed,
            detail,
        }
    };
    Ok(cx
        .store
        .read(|db| check_results(db, &run.namespace_id, Some(tree)))?
        .into_iter()
        .map(check)
        .collect())
}

/// Returns the results of the finished steps that ran an operation from `agentflow.toml`.
fn step_checks(run: &WorkflowRun, view: &RunView, commit: Option<&str>) -> Vec<Check> {
    let steps = run.workflow.nodes().iter().zip(&view.steps);
    let commands = steps.filter(|(node, _)| matches!(node.command(), Some(Command::Registered(_))));
    let check = |(node, step): (&Node, &view::StepView)| {
        let ran_on = step
            .output
            .as_ref()
            .and_then(|output| output["commit"].as_str());
        let (passed, detail) = match (step.state, commit) {
            (StepState::Failed, _) => (Some(false), step.reason.clone().unwrap_or_default()),
            (StepState::Succeeded, None) => (Some(true), "passed".into()),
            (StepState::Succeeded, _) if ran_on == commit => {
                (Some(true), "passed on this commit".into())
            }
            (StepState::Succeeded, _) => (
                None,
                "passed, but not in a clean checkout of this commit".into(),
            ),
            _ => return None,
        };
        Some(Check {
            name: node.node_id.clone(),
            passed,
            detail,
        })
    };
    commands.filter_map(check).collect()
}

/// Returns the steps that a person can approve or deny now.
fn pending_decisions(tracked: &TrackedRun, config: &trust::TrustedConfig) -> Vec<PendingDecision> {
    let TrackedRun { run, facts, .. } = tracked;
    let fingerprints = run.fingerprints(facts);
    let question = |(index, fingerprint): (usize, String)| {
        let step = &run.steps[index];
        let nodes = run.workflow.nodes();
        let kind = step.question()?;
        let mut follows = run.workflow.descendants(|earlier, _| earlier == index);
        // Approving an agent step or an interrupted `external` step executes that step itself.
        follows[index] = matches!(kind, Awaiting::Agent | Awaiting::External);
        let then = run.workflow.order().iter().filter(|&&next| follows[next]);
        Some(PendingDecision {
            node_id: nodes[index].node_id.clone(),
            kind,
            required_role: nodes[index].required_role().map(Into::into),
            expires_at: step.due_at,
            reason: step.reason.clone().unwrap_or_default(),
            then: then
                .filter_map(|&next| describe(&nodes[next], config))
                .collect(),
            merges: run.merges_next_after(index),
            denial_sends_back: kind != Awaiting::External && rejects_task(run, index, config),
            fingerprint,
        })
    };
    fingerprints
        .into_iter()
        .enumerate()
        .filter_map(question)
        .collect()
}

/// Describes what a step does. Returns `None` for a step that does not matter to a decision.
fn describe(node: &Node, config: &ProjectConfig) -> Option<String> {
    Some(match (&node.kind, node.command()) {
        (_, Some(Command::TaskPass)) => "land the task on its DAG's branch".into(),
        (_, Some(Command::DagMerge)) => "merge the DAG into its base branch".into(),
        (_, Some(Command::Registered(name))) => match config.operations.get(name) {
            Some(operation) => {
                let command_line =
                    shlex::try_join(operation.run.iter().map(String::as_str)).unwrap_or_default();
                let marker = if operation.external {
                    " (external)"
                } else {
                    ""
                };
                format!(
                    "run {name}{marker}: {}",
                    Secrets::default().redact(&command_line)
                )
            }
            None => format!("run {name}, which is not defined in agentflow.toml"),
        },
        (Kind::Agent { agent_id, runtime }, _) => {
            let worker = agent_id.as_deref().unwrap_or("the task's worker");
            format!(
                "spawn {worker} using {}",
                runtime.as_deref().unwrap_or("the enabled runtime")
            )
        }
        (Kind::Review, _) => format!("wait for a person's review, at the step {:?}", node.node_id),
        (Kind::Approval { required_role, .. }, _) => {
            format!(
                "wait for approval as {required_role}, at the step {:?}",
                node.node_id
            )
        }
        _ => return None,
    })
}

/// What the end of a workflow run means for its task or DAG, and so what the user must do next.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum EndState {
    /// The workflow run holds nothing, so no action is needed.
    Free,
    /// The hold remains. The work can land after a new workflow run or a release of the hold.
    Held,
    /// `agentflow.toml` requires this workflow, so the work can land only through a new workflow
    /// run.
    Required,
    /// The task is back with its worker. Its next submission starts a new workflow run.
    SentBack,
    /// A later workflow run has taken over the task or DAG.
    Replaced,
    /// The task or DAG is finished, so there is nothing left to land.
    Finished,
}

impl EndState {
    fn of(db: &Db, holds: &Holds, run: &WorkflowRun) -> Result<Self> {
        let header = &run.header;
        let ns = &run.header.namespace_id;
        let Some(target) = HoldTarget::held_by_run(header).next() else {
            return Ok(Self::Free);
        };
        let is_required = holds
            .required_workflow(target)
            .is_ok_and(|required| required == Some(revision_of(header)));
        let task = header
            .task_id
            .as_ref()
            .map_or(Ok(None), |id| db.find_task(ns, id))?;
        let is_with_worker = task.is_some_and(|task| task.state != State::ReviewPending);
        let is_replaced = || -> Result<bool> {
            let runs = target.runs(db, ns)?;
            Ok(runs
                .first()
                .is_some_and(|latest| latest.header.run_id != header.run_id))
        };
        Ok(if target.is_finished(db, ns)? {
            Self::Finished
        } else if is_replaced()? {
            Self::Replaced
        } else if is_required {
            if is_with_worker {
                Self::SentBack
            } else {
                Self::Required
            }
        } else if run.status.holding {
            Self::Held
        } else {
            Self::Free
        })
    }
}
