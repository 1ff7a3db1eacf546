//! Formats a workflow run for the terminal, together with its evidence: the task, commit, changes
//! and check results that a person looks at before approving a step.

use crate::cli::terminal::{Table, Text, bold, cyan, dim, duration, green, plain, red, yellow};
use crate::git::{ChangedFile, FileStatus};
use crate::model::workflow::{Failure, RunState, StepState};
use crate::model::{DagId, TaskId, Timestamp, text};
use crate::ops::workflow::{Evidence, PendingDecision, RunView, StepView};

/// The maximum number of changed files that are listed.
const MAX_FILES: usize = 40;
/// How much of a workflow run's input is shown.
const MAX_INPUT_BYTES: usize = 2000;

/// Returns a workflow run's state in its colour, with the reason if it failed.
pub fn run_state(state: RunState, failure: Option<Failure>) -> Text {
    match (state, failure) {
        (_, Some(failure)) => red(format!("{state}: {failure}")),
        (RunState::Succeeded, _) => green(state),
        (RunState::Cancelled, _) => dim(state),
        _ => yellow(state),
    }
}

/// Names the task or DAG that a workflow run works on, and says whether it is held.
pub fn subject(task: Option<&TaskId>, dag: Option<&DagId>, holding: bool) -> String {
    let subject = task
        .map(|id| format!("task {id}"))
        .or(dag.map(|id| format!("DAG {id}")))
        .unwrap_or_default();
    if holding {
        format!("{subject} (held)")
    } else {
        subject
    }
}

/// Formats a workflow run's state and steps, followed by what a person can do next.
pub fn run(run: &RunView) -> Vec<Text> {
    [steps(run), next_actions(run, &[])].concat()
}

/// Formats the output of `workflow show`: the steps, the evidence, and what a person can do next.
pub fn run_with_evidence(evidence: &Evidence) -> Vec<Text> {
    let evidence_lines = evidence_lines(evidence);
    let gap = if evidence_lines.is_empty() {
        Vec::new()
    } else {
        vec![plain("")]
    };
    [
        steps(&evidence.run),
        gap,
        evidence_lines,
        next_actions(&evidence.run, &evidence.questions),
    ]
    .concat()
}

/// Formats the headline of a workflow run and the table of its steps.
fn steps(run: &RunView) -> Vec<Text> {
    let subject = subject(run.task_id.as_ref(), run.dag_id.as_ref(), run.holding);
    let title = format!("  {} r{}  ", run.workflow_id, run.revision);
    let mut lines = vec![
        bold(&run.run_id)
            + title
            + run_state(run.state, run.failure_reason)
            + format!("  {subject}").trim_end(),
    ];
    lines.extend(run.note.iter().map(dim).chain(run.halted.iter().map(red)));
    let mut table = Table::default().indented(2);
    for step in &run.steps {
        let state = match step.state {
            StepState::Succeeded => green(step.state),
            StepState::Failed => red(step.state),
            StepState::Pending | StepState::Skipped | StepState::Cancelled => dim(step.state),
            _ => yellow(step.state),
        };
        table.row([
            plain(&step.node_id),
            dim(step.kind),
            state,
            plain(remarks(step)),
        ]);
    }
    [lines, table.lines()].concat()
}

/// Returns the last column of a step's row: its attempt number, its remaining time and its
/// approval, where these apply.
fn remarks(step: &StepView) -> String {
    let attempts = (step.attempts > 1).then(|| format!("attempt {}", step.attempts));
    let due = step
        .due_at
        .map(|due_at| format!("{} left", duration(due_at.since(Timestamp::now()))));
    let approved = step.decision.as_ref().filter(|decision| decision.approved);
    let approval = approved.map(|decision| {
        let role = decision.role.as_ref().map(|role| format!(" as {role}"));
        let comment = decision.comment.as_ref().map(|text| format!(": {text}"));
        format!(
            "approved{}{}",
            role.unwrap_or_default(),
            comment.unwrap_or_default()
        )
    });
    [attempts, due, approval]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(", ")
}

/// Explains each step that is waiting or has failed, with what approving it would cause and the
/// command to run.
fn next_actions(run: &RunView, questions: &[PendingDecision]) -> Vec<Text> {
    let mut lines = Vec::new();
    for step in &run.steps {
        let Some(reason) = &step.reason else { continue };
        lines.extend([
            plain(""),
            bold(&step.node_id) + ": " + reason.replace('\n', "\n    | "),
        ]);
        let step_questions = questions
            .iter()
            .filter(|question| question.node_id == step.node_id);
        lines.extend(
            step_questions
                .flat_map(consequences)
                .map(|line| plain("  ") + line),
        );
        lines.extend(
            step.command
                .iter()
                .map(|command| plain("  ") + cyan(command)),
        );
    }
    lines
}

/// Formats the evidence: the task or DAG, the input, the commit, its changed files and its check
/// results.
pub fn evidence_lines(evidence: &Evidence) -> Vec<Text> {
    let mut lines = Vec::new();
    if let Some(task) = &evidence.task {
        lines.push(field(
            "Task",
            bold(&task.task_id) + format!("  {}  ({})", task.title, task.state),
        ));
    }
    if let Some(dag) = &evidence.dag {
        lines.push(field(
            "DAG",
            bold(&dag.dag_id) + format!("  {}  ({} → {})", dag.title, dag.branch, dag.base_branch),
        ));
    }
    if evidence
        .input
        .as_object()
        .is_some_and(|input| !input.is_empty())
    {
        lines.push(field(
            "Input",
            plain(text::clip(&evidence.input.to_string(), MAX_INPUT_BYTES)),
        ));
    }
    lines.extend(
        evidence
            .commit
            .iter()
            .map(|commit| field("Commit", plain(commit))),
    );
    if let (Some(base), Some(commit)) = (&evidence.base, &evidence.commit) {
        let files = &evidence.files;
        let (added, removed) = files.iter().fold((0, 0), |sum, file| {
            (sum.0 + file.added, sum.1 + file.removed)
        });
        let count = format!(
            "{} file{}, ",
            files.len(),
            if files.len() == 1 { "" } else { "s" }
        );
        let totals = plain(count) + green(format!("+{added}")) + " " + red(format!("-{removed}"));
        lines.push(field(
            "Changes",
            totals + dim(format!("  (git diff {base:.12} {commit:.12})")),
        ));
        let mut table = Table::default().indented(10);
        for file in files.iter().take(MAX_FILES) {
            table.row([
                green(format!("+{}", file.added)),
                red(format!("-{}", file.removed)),
                file_name(file),
            ]);
        }
        lines.extend(table.lines());
        lines.extend(
            (files.len() > MAX_FILES)
                .then(|| dim(format!("{:10}and {} more", "", files.len() - MAX_FILES))),
        );
    }
    for check in &evidence.checks {
        let name = match check.passed {
            Some(true) => green(&check.name),
            Some(false) => red(&check.name),
            None => yellow(&check.name),
        };
        lines.push(field("Check", name + ": " + check.detail.as_str()));
    }
    if evidence.commit.is_some() && evidence.checks.is_empty() {
        lines.push(field("Checks", plain("none")));
    }
    lines
}

fn file_name(file: &ChangedFile) -> Text {
    let name = file
        .names()
        .map(String::as_str)
        .collect::<Vec<_>>()
        .join(" → ");
    let status = if file.status == FileStatus::Deleted {
        " (deleted)"
    } else {
        ""
    };
    plain(name) + dim(status) + dim(if file.binary { " (binary)" } else { "" })
}

/// Formats what will happen if the step is approved, one "Then" line for each action.
pub fn consequences(question: &PendingDecision) -> Vec<Text> {
    question
        .then
        .iter()
        .map(|step| field("Then", plain(step)))
        .collect()
}

/// Formats a labelled value. The value is put on one line, so that a title or a command's output
/// cannot imitate another field.
fn field(name: &str, value: Text) -> Text {
    dim(format!("{name:<8}")) + value.on_one_line()
}
