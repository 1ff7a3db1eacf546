//! What a person sees before deciding: the task or DAG, the commit, its changes, the checks, and what would follow.

use serde::Serialize;
use serde_json::Value;

use super::aftermath::Aftermath;
use super::args::RunArgs;
use super::send_back::judges_task;
use super::tracked::Tracked;
use super::view::{self, RunView};
use crate::config::ProjectConfig;
use crate::error::Result;
use crate::git::{ChangedFile, Repo};
use crate::model::workflow::{
    Awaiting, Command, Kind, Node, Run, RunState, StepState, Subject, secrets,
};
use crate::model::{BranchName, CommitId, Dag, DagId, State, TaskId, Timestamp, TreeId};
use crate::ops::base::holds::Holds;
use crate::ops::base::{project, trust};
use crate::ops::workspace::{CheckResult, check_results};
use crate::ops::{Context, landing};

#[derive(Clone, Debug, Serialize)]
pub struct Evidence {
    pub run: RunView,
    /// By `pause`, as opposed to by one of its steps.
    pub is_paused: bool,
    /// What its end leaves, or would leave, to do.
    pub aftermath: Aftermath,
    pub input: Value,
    pub task: Option<TaskFacts>,
    pub dag: Option<DagFacts>,
    /// The commit that would land.
    pub commit: Option<CommitId>,
    /// Whether that is the DAG's tip, rather than the task's submission.
    pub is_about_dag: bool,
    /// What `files` is measured against.
    pub base: Option<String>,
    pub files: Vec<ChangedFile>,
    pub checks: Vec<Check>,
    pub questions: Vec<Question>,
}

#[derive(Clone, Debug, Serialize)]
pub struct TaskFacts {
    pub task_id: TaskId,
    pub title: String,
    pub state: State,
}

#[derive(Clone, Debug, Serialize)]
pub struct DagFacts {
    pub dag_id: DagId,
    pub title: String,
    pub branch: BranchName,
    pub base_branch: BranchName,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Check {
    pub name: String,
    /// `None` if it has not run on this commit.
    pub passed: Option<bool>,
    pub detail: String,
}

/// A step that a person can decide now.
#[derive(Clone, Debug, Serialize)]
pub struct Question {
    pub node_id: String,
    pub kind: Awaiting,
    pub required_role: Option<String>,
    pub expires_at: Option<Timestamp>,
    pub reason: String,
    /// What lies ahead if it is approved.
    pub then: Vec<String>,
    /// Whether the DAG's merge follows at once.
    pub merges: bool,
    pub denial_sends_back: bool,
    pub fingerprint: String,
}

pub fn evidence(cx: &Context, args: RunArgs) -> Result<Evidence> {
    let tracked = Tracked::open(cx, &args)?;
    let (run, ns) = (&tracked.run, &args.namespace_id);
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
            db.run_input(&db.run_row(ns, &args.run_id)?)?,
            trust::stored(db, ns)?,
        ))
    })?;

    let holds = Holds::read(cx, &namespace)?;
    let (subject, commit) = commit_in_question(&tracked);
    let mut evidence = Evidence {
        run: view::of(&tracked)?,
        is_paused: run.status.paused,
        aftermath: cx.store.read(|db| Aftermath::of(db, &holds, run))?,
        input: input.into(),
        task: task.as_ref().map(|task| TaskFacts {
            task_id: task.id.clone(),
            title: task.title.clone(),
            state: task.state,
        }),
        dag: dag.clone().map(|dag| DagFacts {
            dag_id: dag.id,
            title: dag.title,
            branch: dag.branch,
            base_branch: dag.base_branch,
        }),
        commit,
        is_about_dag: subject == Subject::Dag,
        base: None,
        files: Vec::new(),
        checks: Vec::new(),
        questions: questions(&tracked, &config),
    };
    let repo = project::repo(cx, &namespace).ok();
    if let (Some(repo), Some(commit)) = (repo, evidence.commit.clone())
        && repo.has_commit(&commit)
    {
        evidence.base = match (subject, &task, &dag) {
            (Subject::Dag, _, Some(dag)) => {
                fork_of(cx, &repo, dag, &commit)?.map(|fork| fork.to_string())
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
        // The checks of a merge ran on its result.
        let is_merged = subject == Subject::Dag && run.status.state == RunState::Succeeded;
        let checked = dag
            .and_then(|dag| dag.merged_commit)
            .filter(|_| is_merged)
            .unwrap_or(commit);
        evidence.checks = project_checks(cx, &args, &repo.tree_of(&checked)?)?;
    }
    for check in step_checks(run, &evidence.run, evidence.commit.as_deref()) {
        // A step often runs one of the project's checks, under the same name.
        if !evidence.checks.contains(&check) {
            evidence.checks.push(check);
        }
    }
    Ok(evidence)
}

/// Where `commit` of the DAG's branch left its base, even if the base has it by now.
fn fork_of(cx: &Context, repo: &Repo, dag: &Dag, commit: &CommitId) -> Result<Option<CommitId>> {
    match landing::span(cx, repo, dag) {
        Ok(span) => repo.merge_base(&span.fork, commit),
        // A run can be read without its DAG's branches.
        Err(_) => Ok(None),
    }
}

/// Of the first open question, else of the furthest step that met a commit.
fn commit_in_question(Tracked { run, facts, .. }: &Tracked) -> (Subject, Option<CommitId>) {
    let subjects = run.subjects();
    if let Some(&at) = run.steps_where(|step| step.question().is_some()).first() {
        return (subjects[at], facts.commit(subjects[at]));
    }
    let met = run
        .workflow
        .order()
        .iter()
        .rev()
        .find(|&&at| run.steps[at].commit.is_some());
    met.map_or((Subject::Unwritten, None), |&at| {
        (subjects[at], run.steps[at].commit.clone())
    })
}

fn project_checks(cx: &Context, run: &RunArgs, tree: &TreeId) -> Result<Vec<Check>> {
    let check = |CheckResult {
                     name,
                     passed,
                     output,
                 }| {
        let detail = match passed {
            Some(true) => "passed on this commit".into(),
            Some(false) => secrets::redact(&output),
            None => "has not run on this commit; it runs before anything lands".into(),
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

/// The registered operations that this run has finished.
fn step_checks(run: &Run, view: &RunView, commit: Option<&str>) -> Vec<Check> {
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

fn questions(Tracked { run, facts, .. }: &Tracked, config: &trust::Trusted) -> Vec<Question> {
    let fingerprints = run.fingerprints(facts);
    let question = |(at, fingerprint): (usize, String)| {
        let (step, nodes) = (&run.steps[at], run.workflow.nodes());
        let kind = step.question()?;
        let mut ahead = run.workflow.after(|earlier, _| earlier == at);
        ahead[at] = matches!(kind, Awaiting::Agent | Awaiting::External);
        let then = run.workflow.order().iter().filter(|&&next| ahead[next]);
        Some(Question {
            node_id: nodes[at].node_id.clone(),
            kind,
            required_role: nodes[at].required_role().map(Into::into),
            expires_at: step.due_at,
            reason: step.reason.clone().unwrap_or_default(),
            then: then
                .filter_map(|&next| describe(&nodes[next], config))
                .collect(),
            merges: run.merges_next_after(at),
            denial_sends_back: kind != Awaiting::External && judges_task(run, at, config),
            fingerprint,
        })
    };
    fingerprints
        .into_iter()
        .enumerate()
        .filter_map(question)
        .collect()
}

/// What a step does, if a person would care.
fn describe(node: &Node, config: &ProjectConfig) -> Option<String> {
    Some(match (&node.kind, node.command()) {
        (_, Some(Command::TaskPass)) => "land the task on its DAG's branch".into(),
        (_, Some(Command::DagMerge)) => "merge the DAG into its base branch".into(),
        (_, Some(Command::Registered(name))) => match config.operations.get(name) {
            Some(operation) => {
                let words =
                    shlex::try_join(operation.run.iter().map(String::as_str)).unwrap_or_default();
                format!(
                    "run {name}{}: {}",
                    if operation.external {
                        " (external)"
                    } else {
                        ""
                    },
                    secrets::redact(&words)
                )
            }
            None => format!("run {name}, which is not registered"),
        },
        (Kind::Agent { agent_id, runtime }, _) => {
            let worker = agent_id.as_deref().unwrap_or("the task's worker");
            format!(
                "spawn {worker} through {}",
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
