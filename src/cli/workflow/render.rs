//! A run, and what a person would approve in it, as lines of text.

use crate::cli::terminal::{Table, Text, bold, cyan, dim, duration, green, plain, red, yellow};
use crate::git::{ChangedFile, FileStatus};
use crate::model::workflow::{Failure, RunState, StepState};
use crate::model::{DagId, TaskId, Timestamp, text};
use crate::ops::workflow::{Evidence, Question, RunView, StepView};

const MAX_FILES: usize = 40;
const MAX_INPUT_BYTES: usize = 2000;

pub fn run_state(state: RunState, failure: Option<Failure>) -> Text {
    match (state, failure) {
        (_, Some(failure)) => red(format!("{state}: {failure}")),
        (RunState::Succeeded, _) => green(state),
        (RunState::Cancelled, _) => dim(state),
        _ => yellow(state),
    }
}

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

/// The run's state and steps, then what a person can do next.
pub fn run(run: &RunView) -> Vec<Text> {
    [steps(run), next(run, &[])].concat()
}

pub fn whole(evidence: &Evidence) -> Vec<Text> {
    let facts = facts(evidence);
    let gap = if facts.is_empty() {
        Vec::new()
    } else {
        vec![plain("")]
    };
    [
        steps(&evidence.run),
        gap,
        facts,
        next(&evidence.run, &evidence.questions),
    ]
    .concat()
}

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

fn remarks(step: &StepView) -> String {
    let attempts = (step.attempts > 1).then(|| format!("attempt {}", step.attempts));
    let due = step
        .due_at
        .map(|due_at| format!("{} left", duration(due_at.since(Timestamp::now()))));
    let decision = step
        .decision
        .as_ref()
        .filter(|decision| decision.approved)
        .map(|decision| {
            let role = decision
                .role
                .as_ref()
                .map(|role| format!(" as {role}"))
                .unwrap_or_default();
            format!(
                "approved{role}{}",
                decision
                    .comment
                    .as_ref()
                    .map(|text| format!(": {text}"))
                    .unwrap_or_default()
            )
        });
    [attempts, due, decision]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(", ")
}

fn next(run: &RunView, questions: &[Question]) -> Vec<Text> {
    let mut lines = Vec::new();
    for step in &run.steps {
        let Some(reason) = &step.reason else { continue };
        lines.extend([
            plain(""),
            bold(&step.node_id) + ": " + reason.replace('\n', "\n    | "),
        ]);
        let asked = questions
            .iter()
            .filter(|question| question.node_id == step.node_id);
        lines.extend(asked.flat_map(consequences).map(|line| plain("  ") + line));
        lines.extend(
            step.command
                .iter()
                .map(|command| plain("  ") + cyan(command)),
        );
    }
    lines
}

/// The task or DAG, the commit, its changes and its checks.
pub fn facts(evidence: &Evidence) -> Vec<Text> {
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

pub fn consequences(question: &Question) -> Vec<Text> {
    question
        .then
        .iter()
        .map(|step| field("Then", plain(step)))
        .collect()
}

/// On one line, so that no title or output can pass for a field of its own.
fn field(name: &str, value: Text) -> Text {
    dim(format!("{name:<8}")) + value.fit(usize::MAX)
}
