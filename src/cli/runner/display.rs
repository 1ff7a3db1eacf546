//! Shows the progress of a run. Each event is printed as one line, and on a terminal a live panel
//! below those lines shows the current jobs and a progress bar.

use std::time::Instant;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::messages::{describe_result, inbox_item_lines, local_time, plan_lines, shorten_failure};
use crate::cli::terminal::{self, Text, bold, cyan, dim, green, plain, red, yellow};
use crate::model::job::{JobFailure, Subject};
use crate::model::live_run::{Activity, Wait};
use crate::model::{TaskId, Timestamp};
use crate::ops::Context;
use crate::ops::plan::markdown::PlanOutcome;
use crate::runner::{Event, Progress};

const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];
/// The width of the column for an event's label, such as `landed`.
const LABEL_COLUMNS: usize = 13;
/// Task ids are padded to the width of the widest id so far, within these two limits.
const MIN_ID_COLUMNS: usize = 8;
const MAX_ID_COLUMNS: usize = 32;

/// Prints the runner's events and keeps the state that the live panel shows. Dropping it erases the
/// panel.
pub struct Display {
    /// The live panel, or `None` if the output is not a terminal or goes to stderr. It is also
    /// `None` while the user types an answer, which redrawing would erase.
    panel: Option<ProgressBar>,
    /// The lines that wait until the user has typed that answer, because they would break it up.
    held_lines: Option<Vec<Text>>,
    /// Whether lines go to stderr, which keeps stdout free for `--json`.
    to_stderr: bool,
    started_at: Instant,
    /// The jobs that have started and not finished.
    jobs: Vec<Row>,
    /// The tasks that must wait until another task has landed. A task whose job is waiting to land
    /// is also in `jobs`.
    queued: Vec<Row>,
    /// The outages and usage limits that the runner is currently waiting for.
    waits: Vec<Wait>,
    progress: Option<Progress>,
    /// The current width of the column of task ids.
    id_columns: usize,
}

/// One row of the live panel.
struct Row {
    subject: Subject,
    title: String,
    activity: Activity,
    /// What the job is doing right now, such as its agent's latest tool call. The panel shows it in
    /// place of the title until the activity changes.
    current_step: Option<String>,
    since: Instant,
}

impl Row {
    fn new(subject: Subject, title: String, activity: Activity) -> Self {
        Self {
            subject,
            title,
            activity,
            current_step: None,
            since: Instant::now(),
        }
    }
}

impl Display {
    pub fn new(to_stderr: bool) -> Self {
        Self {
            panel: new_panel(to_stderr),
            held_lines: None,
            to_stderr,
            started_at: Instant::now(),
            jobs: Vec::new(),
            queued: Vec::new(),
            waits: Vec::new(),
            progress: None,
            id_columns: MIN_ID_COLUMNS,
        }
    }

    /// Prints `event` if it has a line of its own, and updates the panel's state.
    pub fn show(&mut self, event: Event) {
        match event {
            Event::Began {
                dag_id,
                title,
                runtime,
            } => {
                self.print(
                    plain("Running ")
                        + bold(title)
                        + dim(format!(" (DAG {dag_id}, runtime {runtime})")),
                );
            }
            Event::Started {
                subject,
                title,
                attempt,
            } => {
                subject
                    .task_id()
                    .into_iter()
                    .for_each(|id| self.widen_id_column(id));
                let title = match attempt {
                    1 => title,
                    _ => format!("{title} (attempt {attempt})"),
                };
                self.jobs
                    .push(Row::new(subject, title, Activity::Preparing));
            }
            Event::Entered(subject, activity) => self.set_activity(&subject, activity),
            Event::Doing(subject, step) => {
                if let Some(job) = self.jobs.iter_mut().find(|job| job.subject == subject) {
                    job.current_step = Some(step);
                }
            }
            Event::AwaitingTurn(waiting) => self.set_queue(waiting),
            Event::Finished {
                subject,
                result,
                summary,
                log,
            } => {
                let index = self.jobs.iter().position(|job| job.subject == subject);
                let activity = index.map(|index| self.jobs.remove(index).activity);
                let Some((label, detail)) = describe_result(&subject, activity, &result, summary)
                else {
                    return self.draw();
                };
                self.print_event(label, subject.task_id(), &detail);
                let is_agent_failure = result.is_err_and(|failure| {
                    matches!(failure, JobFailure::Failed { .. }) || failure.concerns_runtime()
                });
                if let Some(log) = log.filter(|log| is_agent_failure && log.exists()) {
                    self.print(dim(format!("{:>9}log: {}", "", log.display())));
                }
            }
            Event::Parked(task_id, reason) => {
                self.print_event(red("parked"), Some(&task_id), &shorten_failure(&reason));
            }
            Event::Waiting(wait) => {
                self.print_event(yellow("waiting"), None, &describe_wait(&wait));
                self.waits.push(wait);
            }
            Event::CheckingBranch => {
                self.print_event(
                    cyan("checking"),
                    None,
                    "the DAG's branch, without any task's changes",
                );
            }
            Event::BranchChecked { is_green: true } => {
                self.print_event(green("green"), None, "The branch passes the checks.");
            }
            Event::BranchChecked { is_green: false } => {
                self.print_event(
                    red("red"),
                    None,
                    "The branch fails the checks even without any task's changes.",
                );
            }
            Event::Staying(items) => {
                self.print_event(
                    yellow("waiting"),
                    None,
                    "until a person deals with the following:",
                );
                items
                    .iter()
                    .flat_map(inbox_item_lines)
                    .for_each(|line| self.print(line));
            }
            Event::Questions(_) => {}
            Event::News(sentence) => self.print(plain(sentence)),
            Event::Warning(warning) => self.print(yellow("warning: ") + warning),
            Event::Progress(progress) => self.progress = Some(progress),
            Event::Tick => self.draw(),
        }
    }

    /// Prints the warnings that `cx` has collected.
    pub fn show_warnings(&mut self, cx: &Context) {
        let warnings = cx.take_warnings().into_iter();
        warnings.for_each(|warning| self.show(Event::Warning(warning)));
    }

    /// Prints a question, and then shows nothing else until [`Self::resume`] is called.
    pub fn pause_for_question(&mut self, lines: Vec<Text>) {
        self.resume();
        if let Some(panel) = self.panel.take() {
            panel.finish_and_clear();
        }
        lines.into_iter().for_each(terminal::eprint);
        self.held_lines = Some(Vec::new());
    }

    /// Prints what happened during a question, and brings the panel back.
    pub fn resume(&mut self) {
        if let Some(lines) = self.held_lines.take() {
            lines.into_iter().for_each(|line| self.print(line));
            self.panel = new_panel(self.to_stderr);
        }
    }

    /// Replaces the tasks that wait for their turn, and prints a line for each new one.
    fn set_queue(&mut self, waiting: Vec<(TaskId, TaskId)>) {
        self.queued.retain(|row| {
            waiting
                .iter()
                .any(|(id, _)| row.subject.task_id() == Some(id))
        });
        for (id, ahead) in waiting {
            if self
                .queued
                .iter()
                .all(|row| row.subject.task_id() != Some(&id))
            {
                let detail = format!("until {ahead} has landed");
                self.print_event(yellow("waiting"), Some(&id), &detail);
                self.queued
                    .push(Row::new(Subject::Task(id), detail, Activity::AwaitingTurn));
            }
        }
    }

    /// Prints the plan's tasks, and widens the id column so that it fits all of them from the
    /// start.
    pub fn show_plan(&mut self, planned: &PlanOutcome) {
        planned
            .tasks
            .iter()
            .for_each(|task| self.widen_id_column(&task.id));
        plan_lines(planned)
            .into_iter()
            .for_each(|line| self.print(line));
    }

    fn widen_id_column(&mut self, task_id: &TaskId) {
        self.id_columns = plain(task_id)
            .width()
            .clamp(self.id_columns, MAX_ID_COLUMNS);
    }

    /// Returns the task id padded to the id column, or empty text for an event without a task.
    fn id_cell(&self, task_id: Option<&TaskId>) -> Text {
        task_id
            .map(|id| padded(bold(id), self.id_columns + 1))
            .unwrap_or_default()
    }

    /// Records a job's new activity. If there is no panel, activities that can take a long time are
    /// also printed as a line.
    fn set_activity(&mut self, subject: &Subject, activity: Activity) {
        let Some(job) = self.jobs.iter_mut().find(|job| job.subject == *subject) else {
            return;
        };
        job.activity = activity;
        job.current_step = None;
        let title = job.title.clone();
        let is_long = activity.is_agent_at_work()
            || matches!(activity, Activity::Checking | Activity::Verifying);
        if self.panel.is_none() && is_long {
            self.print_event(cyan(activity.to_string()), subject.task_id(), &title);
        }
    }

    /// Prints one event line: the elapsed time, the label, the task id and the detail.
    fn print_event(&mut self, label: Text, task_id: Option<&TaskId>, detail: &str) {
        let line = dim(format!("{:>7}  ", elapsed_time(self.started_at)))
            + padded(label, LABEL_COLUMNS)
            + self.id_cell(task_id)
            + detail;
        self.print(line.fit(terminal::size().map_or(300, |(columns, _)| columns)));
    }

    /// Prints a line above the panel. Write errors are ignored, because a closed pipe is no reason
    /// to stop the agents.
    pub fn print(&mut self, line: Text) {
        if let Some(held) = &mut self.held_lines {
            return held.push(line);
        }
        match &self.panel {
            Some(panel) => drop(panel.suspend(|| terminal::print(line))),
            None if self.to_stderr => terminal::eprint(line),
            None => drop(terminal::print(line)),
        }
    }

    /// Redraws the panel: one row for each job and each wait, and then the progress bar.
    fn draw(&mut self) {
        self.waits.retain(|wait| wait.until > Timestamp::now());
        let Some(panel) = &self.panel else { return };
        let (columns, rows) = terminal::size().unwrap_or((80, 24));
        let spinner =
            SPINNER[(self.started_at.elapsed().as_millis() / 200) as usize % SPINNER.len()];
        let mut lines = vec![Text::default()];
        let active_jobs = self.jobs.iter().filter(|job| {
            !self
                .queued
                .iter()
                .any(|queued| queued.subject == job.subject)
        });
        let max_job_rows = rows.saturating_sub(4 + self.waits.len());
        for job in active_jobs.chain(&self.queued).take(max_job_rows) {
            let label = padded(cyan(format!("{spinner} {}", job.activity)), LABEL_COLUMNS);
            let detail = job.current_step.as_ref().unwrap_or(&job.title);
            let elapsed = dim(format!("{:>7}  ", elapsed_time(job.since)));
            lines.push(elapsed + label + self.id_cell(job.subject.task_id()) + detail);
        }
        for wait in &self.waits {
            let label = padded(yellow("waiting"), LABEL_COLUMNS);
            lines.push(plain(" ".repeat(9)) + label + describe_wait(wait));
        }
        if let Some(Progress {
            done, total, cost, ..
        }) = self.progress
        {
            let cost = cost
                .to_text()
                .map(|cost| format!(", {cost} so far"))
                .unwrap_or_default();
            let elapsed = dim(format!("{:>7}  ", elapsed_time(self.started_at)));
            let bar = terminal::progress_bar(done, total, 22);
            lines.push(elapsed + bar + format!("  {done} of {total} done{cost}"));
        }

        let coloured = anstream::stdout().current_choice() != anstream::ColorChoice::Never;
        let lines = lines
            .into_iter()
            .map(|line| line.fit(columns.saturating_sub(1)));
        let lines = lines.map(|line| {
            if coloured {
                line.ansi().to_string()
            } else {
                line.to_string()
            }
        });
        panel.set_message(lines.collect::<Vec<_>>().join("\n"));
    }
}

impl Drop for Display {
    fn drop(&mut self) {
        self.resume();
        self.panel.iter().for_each(ProgressBar::finish_and_clear);
    }
}

fn new_panel(to_stderr: bool) -> Option<ProgressBar> {
    let panel = ProgressBar::with_draw_target(None, ProgressDrawTarget::stdout());
    let style = ProgressStyle::with_template("{msg}").ok()?;
    (!to_stderr && !panel.is_hidden()).then(|| panel.with_style(style))
}

fn describe_wait(wait: &Wait) -> String {
    format!(
        "until {}: {}",
        local_time(wait.until),
        shorten_failure(&wait.why)
    )
}

/// Pads `text` to `columns`, and adds one more space as a separator.
fn padded(text: Text, columns: usize) -> Text {
    let gap = columns.saturating_sub(text.width()) + 1;
    text + " ".repeat(gap)
}

/// Formats the time elapsed since `since` as `M:SS` or `H:MM:SS`.
fn elapsed_time(since: Instant) -> String {
    let seconds = since.elapsed().as_secs();
    match seconds / 3600 {
        0 => format!("{}:{:02}", seconds / 60, seconds % 60),
        hours => format!("{hours}:{:02}:{:02}", seconds / 60 % 60, seconds % 60),
    }
}
