//! The text that the `agentflow hook` commands print for Claude Code: the leader's rules and the
//! project summary, which the model reads, and the status line, which the user sees.
//!
//! Claude Code keeps only 10,000 characters of a hook's output, so lists and names are truncated.

use super::server_config::{ServerConfig, ServerStatus};
use crate::cli::terminal::{Text, cyan, dim, green, plain, red, yellow};
use crate::install::mode::Mode;
use crate::model::phase::CountedDag;
use crate::model::text::clip;
use crate::ops::health::ProjectSummary;

/// The longest id, title or branch name that is shown in full.
const MAX_NAME_BYTES: usize = 160;
/// The longest user's note that is shown in full.
const MAX_NOTE_BYTES: usize = 4000;
/// The maximum number of DAGs, and of tasks, in the project summary.
const MAX_LISTED: usize = 8;

/// The instructions that are added to every prompt while sticky mode is on.
const LEADER_RULES: &str = "\
agentflow mode is on, and you are the leader. Plain requests go through the flows of the \
agentflow skill (intake, shape, goal; or resume, inspect), as if they began with /agentflow. \
Load the skill if it is not loaded.
- Check the connection first: call flow_ping from your own tool list. If you cannot, tell the \
user and run only the setup flow. Never use the server through a shell, raw JSON-RPC or SQLite.
- Dispatch: call leader_tick. Then spawn an agentflow-worker for each ready task (it calls \
task_claim and submits), and a separate agentflow-reviewer for each submitted task. To use a \
ticket instead: call task_prepare_start, spawn the agent, then call task_transition start.
- Do not write product code, and stay on the base branch. Name tasks by id and title. Never \
report a failed call as a success. Ask the user before you call dag_merge.";

/// Returns the text for the `UserPromptSubmit` hook: the leader's rules, a warning if the server is
/// not configured correctly, and the project, DAG and note that the user chose.
pub fn leader_rules(mode: &Mode, server: &ServerConfig) -> String {
    let mut lines = vec![LEADER_RULES.to_owned()];
    lines.extend(server.alert().map(|alert| format!("Config alert: {alert}")));
    lines.extend(
        mode.namespace()
            .map(|id| format!("namespace_id: {}", clip(id, 512))),
    );
    lines.extend(mode.dag().map(|id| format!("dag_id: {}", clip(id, 512))));
    lines.extend(
        mode.note()
            .map(|note| format!("The user's note: {}", clip(note, MAX_NOTE_BYTES))),
    );
    lines.join("\n")
}

/// Returns the text for the `SessionStart` hook: the project's phase, open DAGs, running tasks and
/// next steps.
pub fn project_summary(glance: &ProjectSummary, mode: &Mode) -> String {
    let ProjectSummary {
        namespace,
        phase,
        progress,
        ..
    } = glance;
    let mut lines = vec![format!(
        "agentflow: this project is namespace {}, in phase {phase}, {progress} done.",
        quoted(&namespace.id)
    )];
    lines.extend(bullet_list(&glance.open_dags, "open DAGs", dag_line));
    lines.extend(bullet_list(&glance.running, "running tasks", |task| {
        format!(
            "Task {} {} is {}.",
            quoted(&task.id),
            quoted(&task.title),
            task.state
        )
    }));
    if !glance.running.is_empty() {
        lines.push(
            "The agents of these tasks may still be working. Call project_blockers before you \
             spawn another agent."
                .into(),
        );
    }
    lines.extend(
        glance
            .next_steps
            .iter()
            .take(3)
            .map(|step| format!("Next: {}", clip(step, 600).replace(char::is_control, " "))),
    );
    lines.push(match mode.is_on() {
        true => {
            "Sticky mode is on: continue as the leader, using the agentflow skill's resume flow."
                .into()
        }
        false => {
            "If the user wants to continue this work, use the agentflow skill's resume flow.".into()
        }
    });
    lines.join("\n")
}

fn dag_line(CountedDag { dag, counts }: &CountedDag) -> String {
    format!(
        "DAG {} {} on {}: {} of {} done, {} ready, {} blocked.",
        quoted(&dag.id),
        quoted(&dag.title),
        quoted(&dag.branch),
        counts.done,
        counts.total(),
        counts.ready,
        counts.blocked + counts.parked
    )
}

/// Formats up to `MAX_LISTED` items as a bulleted list, followed by a count of the remaining ones.
fn bullet_list<T>(
    items: &[T],
    plural_noun: &str,
    line: impl Fn(&T) -> String,
) -> impl Iterator<Item = String> {
    let more = (items.len() > MAX_LISTED)
        .then(|| format!("… and {} more {plural_noun}.", items.len() - MAX_LISTED));
    items
        .iter()
        .take(MAX_LISTED)
        .map(line)
        .chain(more)
        .map(|line| format!("- {line}"))
}

/// Shortens and quotes a name. Quoting escapes line breaks, so a title cannot imitate a line that
/// agentflow wrote.
fn quoted(name: &impl ToString) -> String {
    format!("{:?}", clip(&name.to_string(), MAX_NAME_BYTES))
}

/// The widest name that the status line shows in full.
const MAX_NAME_COLUMNS: usize = 40;
/// The number of busy workers that the status line names. The others are only counted.
const MAX_BUSY_NAMES: usize = 2;

/// Returns the one or two lines that Claude Code shows under its prompt. `glance` is `None` if the
/// project was not found.
pub fn status_lines(
    mode: &Mode,
    server: &ServerConfig,
    glance: Option<&ProjectSummary>,
) -> Vec<Text> {
    let (health, warning) = match server.status {
        ServerStatus::Configured => (green("MCP:cfg"), None),
        ServerStatus::Missing => (
            red("MCP:missing"),
            Some("no server configured: run agentflow install"),
        ),
        ServerStatus::BrokenPath => (
            red("MCP:broken"),
            Some("the server cannot start: run agentflow doctor"),
        ),
    };
    let mut first_line = vec![green("agentflow:on"), health];
    let mut second_line = Vec::new();
    match glance {
        None => {
            first_line.extend(mode.namespace().map(|id| labelled_name("ns=", id)));
            first_line.extend(mode.dag().map(|id| labelled_name("dag=", id)));
        }
        Some(glance) => {
            let counts = &glance.counts;
            let busy = &glance.busy_workers;
            let first_open = glance.open_dags.first().map(|open| open.dag.title.as_str());
            first_line.extend([
                labelled_name("dag:", mode.dag().or(first_open).unwrap_or("-")),
                task_count("working", counts.active(), yellow),
                task_count("ready", counts.ready, green),
                task_count("blocked", counts.blocked + counts.parked, red),
            ]);
            second_line.push(cyan(format!("{} {}", glance.phase, glance.progress)));
            second_line.push(plain(format!("workers:{}/{}", busy.len(), glance.workers)));
            if !busy.is_empty() {
                let names = busy
                    .iter()
                    .take(MAX_BUSY_NAMES)
                    .map(|id| plain(id).fit(MAX_NAME_COLUMNS));
                let more = (busy.len() > MAX_BUSY_NAMES)
                    .then(|| plain(format!("+{}", busy.len() - MAX_BUSY_NAMES)));
                second_line.extend(
                    names
                        .chain(more)
                        .reduce(|list, name| list + "," + name)
                        .map(|list| plain("busy:") + list),
                );
            }
        }
    }
    second_line.extend(warning.map(red));
    [first_line, second_line]
        .into_iter()
        .filter_map(|parts| {
            parts
                .into_iter()
                .reduce(|line, part| line + dim(" · ") + part)
        })
        .collect()
}

/// Formats a label followed by a name, which is truncated if it is too long.
fn labelled_name(label: &str, name: &str) -> Text {
    plain(format!("{label}{name}")).fit(label.len() + MAX_NAME_COLUMNS)
}

/// Formats a task count as `label:N`. A count of zero is dimmed.
fn task_count(label: &str, tasks: usize, colour: fn(String) -> Text) -> Text {
    let text = format!("{label}:{tasks}");
    if tasks == 0 { dim(text) } else { colour(text) }
}
