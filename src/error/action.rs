//! Actions: the next steps that agentflow suggests in a hint or an inbox item.
//!
//! An action is shown to an agent as a tool call and in a terminal as a shell command. The board
//! gets it as JSON, and chooses its buttons from that.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// A step that an agent or a person can take next.
///
/// Actions are stored in the database, so renaming a variant or a field needs a migration.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "NextAction"))]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Action {
    /// Repeat the call or the command that failed.
    Repeat,
    /// Show the project's state and what is left to do.
    ShowStatus,
    /// Approve the commands in `agentflow.toml`.
    Trust,
    /// End the emergency stop that `agentflow stop` began.
    ReleaseStop,

    ShowTask {
        task_id: String,
    },
    /// Make a parked or stale task available again.
    RetryTask {
        task_id: String,
    },
    /// Answer the question that the task's worker asked.
    AnswerTask {
        task_id: String,
    },
    EditTask {
        task_id: String,
    },
    /// Assign another worker to the task.
    AssignTask {
        task_id: String,
    },
    PassTask {
        task_id: String,
    },
    CancelTask {
        task_id: String,
    },
    /// Add a task, to this DAG if one is named.
    AddTask {
        dag_id: Option<String>,
    },

    /// Start a runner, for this DAG if one is named. With `retry`, the runner first frees the
    /// parked tasks, and adds one more task for the findings of the final review.
    RunDag {
        dag_id: Option<String>,
        retry: bool,
    },
    /// Start a runner for a new goal, which the person has to write.
    RunGoal,
    /// Add to the user's words about the DAG.
    AmendDag {
        dag_id: String,
    },
    ShowDagDiff {
        dag_id: String,
    },
    MergeDag {
        dag_id: String,
    },
    /// Merge the base branch into the DAG's branch.
    SyncDag {
        dag_id: String,
    },
    /// Accept that the DAG's branch was rewritten on purpose.
    AcceptRewrite {
        dag_id: String,
    },
    CloseDag {
        dag_id: String,
    },
    /// Run `agentflow pr` with these flags.
    PushDag {
        dag_id: String,
        draft: bool,
        watch: bool,
        yes: bool,
    },

    RunBacklog,
    /// Answer the question that a backlog goal's planner asked.
    AnswerGoal {
        goal_id: String,
    },

    StartWorkflow {
        workflow_id: String,
        on: WorkflowTarget,
    },
    ShowWorkflowRun {
        run_id: String,
    },
    ResumeWorkflowRun {
        run_id: String,
    },
    WakeWorkflowRun {
        run_id: String,
    },
    CancelWorkflowRun {
        run_id: String,
    },
    /// Remove the hold that a finished workflow run has on its task or DAG.
    ReleaseHold {
        run_id: String,
    },
    /// Approve a step of a workflow run, in `role` if the step requires one.
    ApproveStep {
        run_id: String,
        node_id: String,
        role: Option<String>,
    },
}

/// The id of the task or DAG on which a workflow is started.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum WorkflowTarget {
    Task(String),
    Dag(String),
}

impl Action {
    /// Returns the shell command that performs the action. A word in capitals is a placeholder for
    /// the person to replace. Only [`Self::Repeat`] has no command.
    pub fn command(&self) -> Option<String> {
        let plain = |verb: &str, id: &str| cli_command(verb, id, "");
        Some(match self {
            Self::Repeat => return None,
            Self::ShowStatus => "agentflow status".into(),
            Self::Trust => "agentflow trust".into(),
            Self::ReleaseStop => "agentflow stop --release".into(),
            Self::ShowTask { task_id } => plain("show", task_id),
            Self::RetryTask { task_id } => plain("task retry", task_id),
            Self::AnswerTask { task_id } => plain("task answer", task_id) + " ANSWER",
            Self::EditTask { task_id } => plain("task edit", task_id),
            Self::AssignTask { task_id } => cli_command("task edit", task_id, "--worker WORKER"),
            Self::PassTask { task_id } => plain("task pass", task_id),
            Self::CancelTask { task_id } => plain("task cancel", task_id),
            Self::AddTask { dag_id } => format!("agentflow task add{} TITLE", flag("dag", dag_id)),
            Self::RunDag { dag_id, retry } => {
                let retry = if *retry { " --retry" } else { "" };
                format!("agentflow run{retry}{}", flag("dag", dag_id))
            }
            Self::RunGoal => "agentflow run \"GOAL\"".into(),
            Self::AmendDag { dag_id } => {
                format!("agentflow amend{} TEXT", flag("dag", &Some(dag_id.clone())))
            }
            Self::ShowDagDiff { dag_id } => plain("dag diff", dag_id),
            Self::MergeDag { dag_id } => plain("dag merge", dag_id),
            Self::SyncDag { dag_id } => plain("dag sync", dag_id),
            Self::AcceptRewrite { dag_id } => cli_command("dag sync", dag_id, "--accept-rewrite"),
            Self::CloseDag { dag_id } => plain("dag close", dag_id),
            Self::PushDag {
                dag_id,
                draft,
                watch,
                yes,
            } => {
                let flags = [(draft, "--draft"), (watch, "--watch"), (yes, "--yes")];
                let given = flags.iter().filter(|(is_set, _)| **is_set);
                let given = Vec::from_iter(given.map(|(_, flag)| *flag));
                cli_command("pr", dag_id, &given.join(" "))
            }
            Self::RunBacklog => "agentflow run --backlog".into(),
            Self::AnswerGoal { goal_id } => plain("goal answer", goal_id) + " ANSWER",
            Self::StartWorkflow { workflow_id, on } => {
                let target = match on {
                    WorkflowTarget::Task(id) => format!("--task={}", shell_quote(id)),
                    WorkflowTarget::Dag(id) => format!("--dag={}", shell_quote(id)),
                };
                cli_command("workflow start", workflow_id, &target)
            }
            Self::ShowWorkflowRun { run_id } => plain("workflow show", run_id),
            Self::ResumeWorkflowRun { run_id } => plain("workflow resume", run_id),
            Self::WakeWorkflowRun { run_id } => plain("workflow wake", run_id),
            Self::CancelWorkflowRun { run_id } => plain("workflow cancel", run_id),
            Self::ReleaseHold { run_id } => plain("workflow release", run_id),
            Self::ApproveStep {
                run_id,
                node_id,
                role,
            } => {
                let verb = format!("workflow approve {}", shell_quote(run_id));
                cli_command(&verb, node_id, flag("role", role).trim_start())
            }
        })
    }

    /// Returns the tool that performs the action, and its arguments. The text `…` is a placeholder
    /// for the agent to replace. Returns `None` if no tool does this, because only a person may.
    pub(super) fn tool_call(&self) -> Option<(&'static str, Value)> {
        let transition = |task_id: &str, transition: &str| {
            (
                "task_transition",
                json!({"task_id": task_id, "transition": transition}),
            )
        };
        let control = |run_id: &str, action: &str| {
            (
                "workflow_control",
                json!({"run_id": run_id, "action": action}),
            )
        };
        Some(match self {
            Self::Repeat
            | Self::Trust
            | Self::ReleaseStop
            | Self::RunDag { .. }
            | Self::RunGoal
            | Self::PushDag { .. }
            | Self::RunBacklog
            | Self::AnswerGoal { .. }
            | Self::AmendDag { .. }
            | Self::ReleaseHold { .. }
            | Self::ApproveStep { .. } => return None,
            Self::ShowStatus => ("project_next_steps", json!({})),
            Self::ShowTask { task_id } => ("task_get", json!({"task_id": task_id})),
            Self::RetryTask { task_id } => transition(task_id, "reassign"),
            Self::AnswerTask { task_id } => {
                ("task_answer", json!({"task_id": task_id, "answer": "…"}))
            }
            Self::EditTask { task_id } => ("task_update", json!({"task_id": task_id})),
            Self::AssignTask { task_id } => (
                "task_update",
                json!({"task_id": task_id, "assigned_worker": "…"}),
            ),
            Self::PassTask { task_id } => transition(task_id, "pass"),
            Self::CancelTask { task_id } => transition(task_id, "cancel"),
            Self::AddTask { dag_id } => {
                let dag_id = dag_id.as_deref().unwrap_or("…");
                (
                    "task_create",
                    json!({"dag_id": dag_id, "task_id": "…", "title": "…"}),
                )
            }
            Self::ShowDagDiff { dag_id } => ("dag_diff", json!({"dag_id": dag_id})),
            Self::MergeDag { dag_id } => ("dag_merge", json!({"dag_id": dag_id})),
            Self::SyncDag { dag_id } => ("dag_sync", json!({"dag_id": dag_id})),
            Self::AcceptRewrite { dag_id } => (
                "dag_update",
                json!({"dag_id": dag_id, "accept_rewrite": true}),
            ),
            Self::CloseDag { dag_id } => ("dag_close", json!({"dag_id": dag_id})),
            Self::StartWorkflow { workflow_id, on } => {
                let (key, id) = match on {
                    WorkflowTarget::Task(id) => ("task_id", id),
                    WorkflowTarget::Dag(id) => ("dag_id", id),
                };
                (
                    "workflow_start",
                    json!({"workflow_id": workflow_id, key: id}),
                )
            }
            Self::ShowWorkflowRun { run_id } => ("workflow_get", json!({"run_id": run_id})),
            Self::ResumeWorkflowRun { run_id } => control(run_id, "resume"),
            Self::WakeWorkflowRun { run_id } => control(run_id, "wake"),
            Self::CancelWorkflowRun { run_id } => control(run_id, "cancel"),
        })
    }
}

/// Returns ` --NAME VALUE`, or nothing if there is no value. A value that starts with `-` is joined
/// with `=`, so that it is not read as another flag.
fn flag(name: &str, value: &Option<String>) -> String {
    let Some(value) = value else {
        return String::new();
    };
    let separator = if value.starts_with('-') { '=' } else { ' ' };
    format!(" --{name}{separator}{}", shell_quote(value))
}

/// Quotes `word`, if necessary, so that a shell reads it as one argument.
pub fn shell_quote(word: &str) -> Cow<'_, str> {
    shlex::try_quote(word).unwrap_or_default()
}

/// Builds the command `agentflow VERB ID FLAGS` for a person to paste into a shell.
///
/// `id` is quoted, but `flags` is not. An id that starts with `-` is placed last, after `--`, so
/// that it is not read as a flag.
pub fn cli_command(verb: &str, id: &str, flags: &str) -> String {
    let word = shell_quote(id);
    let parts = if id.starts_with('-') {
        [flags, "--", &word]
    } else {
        [&word, flags, ""]
    };
    let parts: Vec<&str> = parts.into_iter().filter(|part| !part.is_empty()).collect();
    format!("agentflow {verb} {}", parts.join(" "))
}
