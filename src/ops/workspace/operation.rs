//! Runs *operations*: the named commands that a person registered in `agentflow.toml`. Setups,
//! checks, workflow steps and behavior trees all use them.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::environment::{Recipient, WorktreeEnvironment};
use super::location::{check_worktree_path, worktree_path};
use super::python;
use crate::config::Operation;
use crate::error::{Action, Code, Error, Fault, Result};
use crate::git::Repo;
use crate::model::check::{FailureKind, StepFailure, StepKind, TimedCheck};
use crate::model::text::short_list;
use crate::model::{BranchName, Dag, DagId, Namespace, NamespaceId, Task, TaskId, Timestamp};
use crate::ops::Context;
use crate::ops::base::children::{self, ChildSupervisor};
use crate::ops::base::context::StepEvent;
use crate::ops::base::project;
use crate::ops::base::trust::{self, TrustedConfig};
use crate::process::{self, Child, ExitReason, ProcessOutcome};
use crate::sandbox::{Access, Confinement};

/// The maximum size of a command's output in a failure message. Agent hosts truncate error text at
/// about 11,000 characters.
const MAX_OUTPUT_BYTES: usize = 4_000;

/// The directory in which an operation runs, and the project, DAG, task and branch that it runs
/// for. The operation receives the latter as `AGENTFLOW_*` environment variables.
#[derive(Clone, Debug, Default)]
pub struct Site {
    pub namespace_id: NamespaceId,
    pub dag_id: DagId,
    pub task_id: TaskId,
    /// The branch that the work will land on.
    pub branch: Option<BranchName>,
    pub dir: PathBuf,
}

impl Site {
    /// Returns the site of the check worktree for the DAG's branch.
    pub fn of_checks(namespace: &Namespace, repo: &Repo, dag: &Dag) -> Self {
        Self {
            namespace_id: namespace.id.clone(),
            dag_id: dag.id.clone(),
            task_id: TaskId::default(),
            branch: Some(dag.branch.clone()),
            dir: check_worktree_path(namespace, repo, &dag.branch),
        }
    }

    pub fn of_task(task: &Task, branch: &BranchName, dir: &Path) -> Self {
        Self {
            namespace_id: task.namespace_id.clone(),
            dag_id: task.dag_id.clone(),
            task_id: task.id.clone(),
            branch: Some(branch.clone()),
            dir: dir.to_owned(),
        }
    }
}

/// Returns the operation with this name from the trusted configuration.
pub fn registered<'a>(config: &'a TrustedConfig, name: &str) -> Result<&'a Operation> {
    config.operations.get(name).ok_or_else(|| {
        Error::new(
            Code::NotFound,
            format!(
                "No operation named {name:?} is registered. The registered operations are: {}.",
                short_list(config.operations.keys())
            ),
            Action::Trust.after_person("add it to agentflow.toml"),
        )
        .with_fault(Fault::NeedsPerson)
    })
}

/// Builds the command for an operation, with its directory, environment and timeout.
pub fn command(
    cx: &Context,
    config: &TrustedConfig,
    name: &str,
    site: &Site,
) -> Result<process::Command> {
    let operation = registered(config, name)?;
    command_and_environment(cx, config, operation, site, Access::Worktree)
        .map(|(command, _)| command)
}

/// Builds the command that runs `line` with `sh -c` in the sandbox, in the same way as a check.
pub fn shell_command(
    cx: &Context,
    config: &TrustedConfig,
    line: &str,
    timeout: Duration,
    site: &Site,
) -> Result<process::Command> {
    let operation = Operation {
        run: ["sh", "-c", line].map(String::from).into(),
        timeout_seconds: timeout.as_secs(),
        external: false,
        inputs: Vec::new(),
        sandbox: Some(true),
    };
    command_and_environment(cx, config, &operation, site, Access::Worktree)
        .map(|(command, _)| command)
}

fn command_and_environment(
    cx: &Context,
    config: &TrustedConfig,
    operation: &Operation,
    site: &Site,
    access: Access,
) -> Result<(process::Command, WorktreeEnvironment)> {
    let namespace = cx.store.read(|db| db.namespace(&site.namespace_id))?;
    let environment = WorktreeEnvironment::for_program(
        cx,
        &site.namespace_id,
        &config.worktree,
        &site.dir,
        operation.run.first().map_or("", String::as_str),
    )?;
    let recipient = match operation.external {
        true => Recipient::UserProgram,
        false => Recipient::Command,
    };
    let env = [
        ("AGENTFLOW_NAMESPACE_ID", site.namespace_id.to_string()),
        ("AGENTFLOW_DAG_ID", site.dag_id.to_string()),
        ("AGENTFLOW_TASK_ID", site.task_id.to_string()),
        (
            "AGENTFLOW_BRANCH",
            site.branch.as_deref().unwrap_or_default().to_owned(),
        ),
        ("AGENTFLOW_SLOT", slot(cx, &site.dir)?.to_string()),
    ];
    let env = env.map(|(name, value)| (name.to_owned(), value));
    let env = [&env[..], &environment.variables(recipient)?].concat();
    let repo = project::repo(cx, &namespace)?;
    let confinement = match operation.is_confined() {
        true => Confinement::Policy(repo.sandbox()?.policy(&site.dir, access, &env)),
        false => Confinement::UserProgram,
    };
    let command = process::Command {
        argv: operation.run.clone(),
        dir: site.dir.clone(),
        env,
        confinement,
        stdin: Vec::new(),
        timeout: Duration::from_secs(operation.timeout_seconds),
        log: None,
        secrets: repo.secrets(),
    };
    Ok((command, environment))
}

/// Returns the directory's `AGENTFLOW_SLOT`, a small number that no other existing directory has.
/// Commands that run in parallel can use it to choose a port or a database name.
///
/// A directory keeps its slot. A new directory gets the lowest free one.
pub fn slot(cx: &Context, dir: &Path) -> Result<u32> {
    let dir = dir.to_string_lossy();
    cx.store.write(|tx| {
        let slots = tx.slots()?;
        if let Some((slot, _)) = slots.iter().find(|(_, path)| *path == dir) {
            return Ok(*slot);
        }
        let is_taken = |number: &u32| {
            slots
                .iter()
                .any(|(slot, path)| slot == number && Path::new(path).exists())
        };
        let slot = (1..u32::MAX)
            .find(|number| !is_taken(number))
            .unwrap_or_default();
        tx.save_slot(slot, &dir)?;
        Ok(slot)
    })
}

/// Runs a trusted operation in the task's worktree if there is one, and otherwise in the
/// repository's root.
pub fn run_named(
    cx: &Context,
    ns: &NamespaceId,
    task_id: Option<&TaskId>,
    name: &str,
) -> Result<ProcessOutcome> {
    let (namespace, task) = cx.store.read(|db| {
        Ok((
            db.namespace(ns)?,
            task_id.map(|id| db.task(ns, id)).transpose()?,
        ))
    })?;
    let config = trust::effective_config(cx, &namespace)?;
    if registered(&config, name)?.external {
        let message = format!(
            "The operation {name:?} is external: it runs only in a workflow, after an approval."
        );
        return Err(Error::invalid(
            message,
            "Find the workflow in agentflow.toml that has this operation as a step, and start it \
             with workflow_start.",
        )
        .with_person_hint(
            "Find the workflow in agentflow.toml that has this operation as a step, and start it \
             with `agentflow workflow start`.",
        ));
    }
    let repo = project::repo(cx, &namespace)?;
    let in_repository = Site {
        namespace_id: ns.clone(),
        dir: repo.root().to_owned(),
        ..Site::default()
    };
    let site = match &task {
        None => in_repository,
        Some(task) => match task.work.checkout.as_ref().zip(worktree_path(&repo, task)) {
            Some((checkout, dir)) => Site::of_task(task, &checkout.branch, dir),
            None => Site {
                dag_id: task.dag_id.clone(),
                task_id: task.id.clone(),
                ..in_repository
            },
        },
    };
    children::end_orphans_in(cx, &site.dir)?;
    let supervisor = ChildSupervisor::new(cx)?;
    let outcome = run_and_explain(cx, &supervisor, name, &command(cx, &config, name, &site)?)?;
    // Leave background processes running: a behavior tree may start a service for its later steps.
    supervisor.detach();
    outcome
}

/// The result of one setup, check or formatter.
pub struct StepRun {
    pub kind: StepKind,
    pub name: String,
    pub failure: Option<StepFailure>,
    /// The end of the command's stdout, followed by the end of its stderr.
    pub output: String,
}

/// Runs one setup, check or formatter. Returns `None` if it succeeds.
pub(super) fn run_step(
    cx: &Context,
    supervisor: &ChildSupervisor,
    config: &TrustedConfig,
    step: StepKind,
    name: &str,
    site: &Site,
) -> Result<Option<StepFailure>> {
    Ok(run_step_with_output(cx, supervisor, config, step, name, site)?.failure)
}

/// Like [`run_step`], but also returns what a successful command printed.
pub(super) fn run_step_with_output(
    cx: &Context,
    supervisor: &ChildSupervisor,
    config: &TrustedConfig,
    step: StepKind,
    name: &str,
    site: &Site,
) -> Result<StepRun> {
    let label = format!("{step} {name}");
    cx.call.step(&label, StepEvent::Started);
    let started_at = Timestamp::now();
    let outcome = start_and_wait(cx, supervisor, config, step, name, site);
    let passed = matches!(&outcome, Ok(Ok(outcome)) if outcome.succeeded());
    cx.call.step(&label, StepEvent::Ended { passed });
    if step == StepKind::Check && outcome.is_ok() && !site.dag_id.is_empty() {
        let check = TimedCheck {
            task_id: site.task_id.clone(),
            name: name.to_owned(),
            passed,
            started_at,
            ended_at: Timestamp::now(),
        };
        // A gap in the timeline is no reason to lose the check's result.
        cx.store
            .write(|tx| tx.add_timed_check(&site.namespace_id, &site.dag_id, &check))
            .ok();
    }
    let (failure, output) = match outcome? {
        Ok(outcome) => (
            describe_failure(&outcome),
            format!("{}\n{}", outcome.stdout, outcome.stderr),
        ),
        Err(reason) => (
            Some((FailureKind::CouldNotStart, reason, String::new())),
            String::new(),
        ),
    };
    Ok(StepRun {
        kind: step,
        name: name.to_owned(),
        failure: failure.map(|(kind, description, output)| StepFailure {
            step,
            name: name.to_owned(),
            kind,
            summary: format!("{name} {description}"),
            output,
        }),
        output,
    })
}

/// Runs a step's command. The inner error says why it could not be started.
fn start_and_wait(
    cx: &Context,
    supervisor: &ChildSupervisor,
    config: &TrustedConfig,
    step: StepKind,
    name: &str,
    site: &Site,
) -> Result<Result<ProcessOutcome, String>> {
    let access = match step {
        StepKind::Setup => Access::WorktreeAndGit,
        _ => Access::Worktree,
    };
    let operation = registered(config, name)?;
    let (command, environment) = command_and_environment(cx, config, operation, site, access)?;
    if let Some(packages) = environment
        .conflicting_install
        .filter(|_| step == StepKind::Check)
    {
        let conflict = python::conflict_message(&packages);
        return Ok(Err(format!("was not run: {conflict}")));
    }
    match run_and_explain(cx, supervisor, name, &command) {
        Ok(outcome) => outcome.map(Ok),
        // The program that could not be started may be a file in the worktree, so this can be the
        // task's fault. Report it as a failed step.
        Err(error) if error.code == Code::ConfigInvalid => Ok(Err(format!("failed: {error}"))),
        Err(error) => Err(error),
    }
}

/// Returns how a command failed, words about it that follow its name, and an excerpt of its output.
/// Returns `None` if it succeeded.
fn describe_failure(outcome: &ProcessOutcome) -> Option<(FailureKind, String, String)> {
    let reason = outcome.exit_reason;
    let kind = match reason {
        ExitReason::Exited(0) => return None,
        ExitReason::TimedOut => FailureKind::TimedOut,
        _ => FailureKind::Failed,
    };
    let output = outcome.head_and_tail(MAX_OUTPUT_BYTES);
    if output.trim().is_empty() {
        let description = format!("failed ({reason}), and printed nothing.");
        return Some((kind, description, String::new()));
    }
    Some((kind, format!("failed ({reason}):"), output))
}

/// Runs `command`, and says in its output how the sandbox may have made it fail. The outer error
/// means that it could not be started.
fn run_and_explain(
    cx: &Context,
    supervisor: &ChildSupervisor,
    name: &str,
    command: &process::Command,
) -> Result<Result<ProcessOutcome>> {
    let outcome = wait_for(cx, name, supervisor.spawn(command)?);
    Ok(outcome.map(|outcome| outcome.explained(&command.confinement)))
}

/// Waits for the command and reports progress. Only a shutdown ends the command early. It keeps
/// running if the call is cancelled, so that a repeated call can use its result.
fn wait_for(cx: &Context, name: &str, child: Child) -> Result<ProcessOutcome> {
    cx.call.allow_later_calls();
    let started_at = Instant::now();
    let outcome = child.wait(|| {
        cx.call.progress(&format!(
            "{name} has run for {} s",
            started_at.elapsed().as_secs()
        ));
        !cx.call.shutting_down()
    });
    if outcome.exit_reason == ExitReason::Stopped {
        return Err(Error::new(
            Code::Stopped,
            format!(
                "{name} was stopped, because agentflow is shutting down or no longer needs its \
                 result."
            ),
            Action::Repeat,
        )
        .with_fault(Fault::Environment));
    }
    Ok(outcome)
}
