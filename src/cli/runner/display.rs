//! A run as it happens: a line for each event and, on a terminal, a live panel below them.

use std::time::Instant;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::cli::terminal::{self, Text, bold, cyan, dim, green, plain, red, yellow};
use crate::model::{Role, TaskId};
use crate::ops::attempt::{Effect, Finished, Outcome};
use crate::runner::{Event, Progress};

const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];
const LABEL_COLUMNS: usize = 13;
/// Task ids are padded to this width, which suits most.
const ID_COLUMNS: usize = 8;

pub struct Display {
    /// `None` where the output is no terminal.
    panel: Option<ProgressBar>,
    to_stderr: bool,
    began: Instant,
    agents: Vec<Agent>,
}

struct Agent {
    task_id: TaskId,
    role: Role,
    doing: String,
    since: Instant,
}

impl Display {
    pub fn new(to_stderr: bool) -> Self {
        let panel = ProgressBar::with_draw_target(None, ProgressDrawTarget::stdout());
        let panel = ProgressStyle::with_template("{msg}").ok().map(|style| panel.with_style(style));
        let panel = panel.filter(|panel| !to_stderr && !panel.is_hidden());
        Self { panel, to_stderr, began: Instant::now(), agents: Vec::new() }
    }

    pub fn show(&mut self, event: Event) {
        match event {
            Event::Began { dag_id, title, runtime } => {
                self.print(plain("Running ") + bold(title) + dim(format!(" (DAG {dag_id}, runtime {runtime})")));
            }
            Event::Started { task_id, title, role, number } => {
                let doing = if number > 1 { format!("{title} (try {number})") } else { title };
                if self.panel.is_none() {
                    self.print_event(cyan(activity(role)), &task_id, &doing);
                }
                self.agents.push(Agent { task_id, role, doing, since: Instant::now() });
            }
            Event::Doing { task_id, what } => {
                if let Some(agent) = self.agents.iter_mut().find(|agent| agent.task_id == task_id) {
                    agent.doing = what;
                }
            }
            Event::Finished { finished, log } => {
                let attempt = &finished.attempt;
                self.agents.retain(|agent| agent.task_id != attempt.task_id);
                let (label, detail) = describe(&finished);
                self.print_event(label, &attempt.task_id, detail);
                if let Some(log) = log
                    .filter(|log| !matches!(attempt.outcome, Outcome::Succeeded | Outcome::Interrupted) && log.exists())
                {
                    self.print(dim(format!("{:>9}log: {}", "", log.display())));
                }
            }
            Event::SetAside { task_id, reason } => {
                self.agents.retain(|agent| agent.task_id != task_id);
                self.print_event(red("set aside"), &task_id, &reason);
            }
            Event::Warning(warning) => self.print(yellow("warning: ") + warning),
            Event::Progress(progress) => self.draw(progress),
        }
    }

    fn print_event(&self, label: Text, task_id: &TaskId, detail: &str) {
        let line = dim(format!("{:>7}  ", clock(self.began))) + padded(label, LABEL_COLUMNS);
        let line = line + padded(bold(task_id), ID_COLUMNS) + detail;
        self.print(line.fit(terminal::size().map_or(300, |(columns, _)| columns)));
    }

    /// A reader that has gone is no reason to stop the agents.
    fn print(&self, line: Text) {
        match &self.panel {
            Some(panel) => drop(panel.suspend(|| terminal::print(line))),
            None if self.to_stderr => terminal::eprint(line),
            None => drop(terminal::print(line)),
        }
    }

    fn draw(&self, progress: Progress) {
        let Some(panel) = &self.panel else { return };
        let (columns, rows) = terminal::size().unwrap_or((80, 24));
        let spinner = SPINNER[(self.began.elapsed().as_millis() / 200) as usize % SPINNER.len()];
        let mut lines = vec![Text::default()];
        lines.extend(self.agents.iter().take(rows.saturating_sub(4)).map(|agent| {
            let line = dim(format!("{:>7} ", clock(agent.since))) + " ";
            let line = line + padded(cyan(format!("{spinner} {}", activity(agent.role))), LABEL_COLUMNS);
            line + padded(bold(&agent.task_id), ID_COLUMNS) + &agent.doing
        }));
        let cost = progress.cost_usd.map(|cost| format!(", {} so far", dollars(cost))).unwrap_or_default();
        let total =
            dim(format!("{:>7}  ", clock(self.began))) + terminal::progress_bar(progress.done, progress.total, 22);
        lines.push(total + format!("  {} of {} done{cost}", progress.done, progress.total));

        let coloured = anstream::stdout().current_choice() != anstream::ColorChoice::Never;
        let lines = lines.into_iter().map(|line| line.fit(columns.saturating_sub(1)));
        let lines = lines.map(|line| if coloured { line.ansi().to_string() } else { line.to_string() });
        panel.set_message(lines.collect::<Vec<_>>().join("\n"));
    }
}

impl Drop for Display {
    fn drop(&mut self) {
        self.panel.iter().for_each(ProgressBar::finish_and_clear);
    }
}

fn describe(finished: &Finished) -> (Text, &str) {
    let summary = finished.attempt.summary.as_str();
    match (&finished.effect, finished.attempt.outcome) {
        (Some(Effect::Submitted), _) | (None, Outcome::Succeeded) => (plain("submitted"), summary),
        (Some(Effect::Landed { reason }), _) => (green("landed"), reason),
        (Some(Effect::SentBack { reason }), _) => (yellow("sent back"), reason),
        (Some(Effect::Conflict { reason }), _) => (yellow("conflict"), reason),
        (None, Outcome::TimedOut) => (red("timed out"), summary),
        (None, Outcome::LaunchFailed) => (red("no launch"), summary),
        (None, Outcome::Interrupted) => (yellow("interrupted"), summary),
        (None, _) if finished.attempt.role == Role::Reviewer => (red("no verdict"), summary),
        (None, _) => (red("failed"), summary),
    }
}

fn activity(role: Role) -> &'static str {
    if role == Role::Reviewer { "reviewing" } else { "working" }
}

fn padded(text: Text, columns: usize) -> Text {
    let gap = columns.saturating_sub(text.width()) + 1;
    text + " ".repeat(gap)
}

fn clock(since: Instant) -> String {
    let seconds = since.elapsed().as_secs();
    match seconds / 3600 {
        0 => format!("{}:{:02}", seconds / 60, seconds % 60),
        hours => format!("{hours}:{:02}:{:02}", seconds / 60 % 60, seconds % 60),
    }
}

pub fn dollars(amount: f64) -> String {
    if amount > 0.0 && amount < 0.01 { "under $0.01".to_owned() } else { format!("${amount:.2}") }
}
