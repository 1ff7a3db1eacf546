//! A run as it happens: a line for each event and, on a terminal, a live panel below them.

use std::time::Instant;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::words::{describe, gist, local_time, need_lines, planned_lines};
use crate::cli::terminal::{self, Text, bold, cyan, dim, green, plain, red, yellow};
use crate::model::live_run::{Activity, Wait};
use crate::model::text::dollars;
use crate::model::{TaskId, Timestamp};
use crate::ops::attempt::{Effect, Setback};
use crate::ops::plan::markdown::PlanOutcome;
use crate::runner::{Event, Progress};

const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];
const LABEL_COLUMNS: usize = 13;
/// Task ids are padded to the widest so far, within these bounds.
const ID_COLUMNS: (usize, usize) = (8, 32);

pub struct Display {
    /// `None` where the output is no terminal.
    panel: Option<ProgressBar>,
    to_stderr: bool,
    began: Instant,
    jobs: Vec<Job>,
    /// The tasks that await a turn. One that waits to land is among `jobs` too.
    queued: Vec<Job>,
    waits: Vec<Wait>,
    progress: Option<Progress>,
    id_columns: usize,
}

struct Job {
    task_id: TaskId,
    title: String,
    activity: Activity,
    /// Says more than the title, for as long as the activity lasts.
    doing: Option<String>,
    since: Instant,
}

impl Job {
    fn new(task_id: TaskId, title: String, activity: Activity) -> Self {
        Self {
            task_id,
            title,
            activity,
            doing: None,
            since: Instant::now(),
        }
    }
}

impl Display {
    pub fn new(to_stderr: bool) -> Self {
        let panel = ProgressBar::with_draw_target(None, ProgressDrawTarget::stdout());
        let panel = ProgressStyle::with_template("{msg}")
            .ok()
            .map(|style| panel.with_style(style));
        let panel = panel.filter(|panel| !to_stderr && !panel.is_hidden());
        Self {
            panel,
            to_stderr,
            began: Instant::now(),
            jobs: Vec::new(),
            queued: Vec::new(),
            waits: Vec::new(),
            progress: None,
            id_columns: ID_COLUMNS.0,
        }
    }

    pub fn show(&mut self, event: Event) {
        let of_run = &TaskId::default();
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
                task_id,
                title,
                number,
            } => {
                self.make_room_for(&task_id);
                let title = if number > 1 {
                    format!("{title} (try {number})")
                } else {
                    title
                };
                self.jobs
                    .push(Job::new(task_id, title, Activity::Preparing));
            }
            Event::Entered { task_id, activity } => self.enter(&task_id, activity),
            Event::Doing { task_id, what } => {
                self.jobs
                    .iter_mut()
                    .filter(|job| job.task_id == task_id)
                    .for_each(|job| job.doing = Some(what.clone()));
            }
            Event::AwaitsTurn {
                task_id,
                title,
                behind,
            } => {
                self.print_event(
                    yellow("waiting"),
                    &task_id,
                    &format!("for its turn, after {behind}"),
                );
                self.queued
                    .push(Job::new(task_id, title, Activity::AwaitingTurn));
            }
            Event::LeftQueue(task_id) => self.queued.retain(|job| job.task_id != task_id),
            Event::Finished {
                task_id,
                role,
                end,
                said,
                log,
            } => {
                self.jobs.retain(|job| job.task_id != task_id);
                // What comes of an answer has an event of its own.
                if matches!(end, Ok(Effect::Answered)) {
                    return self.draw();
                }
                let (label, detail) = describe(role, &end, said);
                self.print_event(label, &task_id, &detail);
                let is_the_agents = matches!(
                    end,
                    Err(Setback::Failed { .. } | Setback::TimedOut(_) | Setback::Outage { .. })
                );
                if let Some(log) = log.filter(|log| is_the_agents && log.exists()) {
                    self.print(dim(format!("{:>9}log: {}", "", log.display())));
                }
            }
            Event::PlanSentBack(why) => {
                self.print_event(yellow("sent back"), of_run, &format!("the plan: {why}"))
            }
            Event::Judged(review) => {
                let label = if review.passed {
                    green("passed")
                } else {
                    yellow("sent back")
                };
                self.print_event(
                    label,
                    of_run,
                    &format!("the whole change: {}", review.reason),
                );
            }
            Event::Parked { task_id, reason } => self.print_event(red("parked"), &task_id, &reason),
            Event::Waiting(wait) => {
                self.print_event(yellow("waiting"), of_run, &until(&wait));
                self.waits.push(wait);
            }
            Event::BranchChecked(None) => {
                self.print_event(cyan("checking"), of_run, "the branch by itself")
            }
            Event::BranchChecked(Some(true)) => {
                self.print_event(green("green"), of_run, "The branch passes the checks.")
            }
            Event::BranchChecked(Some(false)) => {
                self.print_event(red("red"), of_run, "The branch fails by itself.")
            }
            Event::Staying(needs) => {
                self.print_event(yellow("staying"), of_run, "until a person acts on this:");
                needs
                    .iter()
                    .flat_map(need_lines)
                    .for_each(|line| self.print(line));
            }
            Event::Warning(warning) => self.print(yellow("warning: ") + warning),
            Event::Progress(progress) => {
                self.progress = Some(progress);
                self.draw();
            }
            Event::Tick => self.draw(),
        }
    }

    pub fn show_plan(&mut self, planned: &PlanOutcome) {
        planned
            .tasks
            .iter()
            .for_each(|task| self.make_room_for(&task.id));
        planned_lines(planned)
            .into_iter()
            .for_each(|line| self.print(line));
    }

    fn make_room_for(&mut self, task_id: &TaskId) {
        self.id_columns = plain(task_id).width().clamp(self.id_columns, ID_COLUMNS.1);
    }

    fn named(&self, task_id: &TaskId) -> Text {
        if task_id.is_empty() {
            Text::default()
        } else {
            padded(bold(task_id), self.id_columns + 1)
        }
    }

    /// Without a panel, each step that can take long gets a line.
    fn enter(&mut self, task_id: &TaskId, activity: Activity) {
        let Some(job) = self.jobs.iter_mut().find(|job| job.task_id == *task_id) else {
            return;
        };
        (job.activity, job.doing) = (activity, None);
        let title = job.title.clone();
        let is_long = matches!(
            activity,
            Activity::Working | Activity::Checking | Activity::Reviewing | Activity::Planning
        );
        if self.panel.is_none() && is_long {
            self.print_event(cyan(activity.to_string()), task_id, &title);
        }
    }

    fn print_event(&self, label: Text, task_id: &TaskId, detail: &str) {
        let line = dim(format!("{:>7}  ", clock(self.began)))
            + padded(label, LABEL_COLUMNS)
            + self.named(task_id)
            + gist(detail);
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

    fn draw(&mut self) {
        self.waits.retain(|wait| wait.until > Timestamp::now());
        let Some(panel) = &self.panel else { return };
        let (columns, rows) = terminal::size().unwrap_or((80, 24));
        let spinner = SPINNER[(self.began.elapsed().as_millis() / 200) as usize % SPINNER.len()];
        let mut lines = vec![Text::default()];
        let at_work = self
            .jobs
            .iter()
            .filter(|job| !self.queued.iter().any(|it| it.task_id == job.task_id));
        lines.extend(
            at_work
                .chain(&self.queued)
                .take(rows.saturating_sub(4 + self.waits.len()))
                .map(|job| {
                    let label = padded(cyan(format!("{spinner} {}", job.activity)), LABEL_COLUMNS);
                    dim(format!("{:>7}  ", clock(job.since)))
                        + label
                        + self.named(&job.task_id)
                        + job.doing.as_ref().unwrap_or(&job.title)
                }),
        );
        lines.extend(self.waits.iter().map(|wait| {
            plain(" ".repeat(9)) + padded(yellow("waiting"), LABEL_COLUMNS) + until(wait)
        }));
        lines.extend(self.progress.map(
            |Progress {
                 done,
                 total,
                 cost_usd,
                 ..
             }| {
                let cost = cost_usd
                    .map(|cost| format!(", {} so far", dollars(cost)))
                    .unwrap_or_default();
                let bar = dim(format!("{:>7}  ", clock(self.began)))
                    + terminal::progress_bar(done, total, 22);
                bar + format!("  {done} of {total} done{cost}")
            },
        ));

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
        self.panel.iter().for_each(ProgressBar::finish_and_clear);
    }
}

fn until(wait: &Wait) -> String {
    format!("until {}: {}", local_time(wait.until), wait.why)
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
