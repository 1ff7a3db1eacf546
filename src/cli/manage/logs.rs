//! The `agentflow task logs` command, which prints what a task's agents said and did, one attempt
//! after another.

use std::fs::File;
use std::io::{BufRead, BufReader};

use serde::Serialize;

use super::target::TaskTarget;
use crate::agents::{LogKind, LogLine, LogReader};
use crate::cli::terminal::{self, Text, bold, cyan, dim, plain, red};
use crate::error::{Error, Result};
use crate::model::Task;
use crate::model::attempt::{Attempt, Outcome};
use crate::ops::{Context, attempt};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: TaskTarget,
    /// Keep printing until the task is finished or needs you; with --json, print one object per
    /// line
    #[arg(long, short)]
    follow: bool,
}

/// One attempt with its parsed log, as `--json` prints it.
#[derive(Serialize)]
struct AttemptLog<'a> {
    attempt: &'a Attempt,
    lines: Vec<LogLine>,
}

pub fn run(cx: &Context, Args { target, follow }: &Args) -> Result<()> {
    let task = target.find(cx)?;
    if *follow {
        return follow_logs(cx, &task, target.common.json);
    }
    let attempts = cx
        .store
        .read(|db| db.attempts(&task.namespace_id, &task.id))?;
    let mut logs = Vec::new();
    for attempt in &attempts {
        logs.push(AttemptLog {
            attempt,
            lines: LogTail::default().read(cx, attempt, true)?,
        });
    }
    let mut lines = Vec::new();
    for AttemptLog {
        attempt,
        lines: log,
    } in &logs
    {
        lines.extend(
            [heading(attempt)]
                .into_iter()
                .chain(log.iter().map(render_line))
                .chain(outcome_line(attempt)),
        );
    }
    if lines.is_empty() {
        lines.push(plain(
            "This task has no log, because neither `agentflow run` nor a workflow has started an \
             agent for it.",
        ));
    }
    target.common.reply(
        &serde_json::json!({ "task_id": task.id, "attempts": logs }),
        lines,
    )
}

/// Prints the logs of the task's attempts in order, and waits for new lines and new attempts.
/// Returns when all attempts are printed and the task is finished, parked or waiting for an answer,
/// or when stdout is closed.
fn follow_logs(cx: &Context, task: &Task, as_json: bool) -> Result<()> {
    let ns = &task.namespace_id;
    let mut changes = cx.store.watch()?;
    let mut last_printed_id = None;
    let mut tail = None;
    loop {
        let (task, attempts) = cx
            .store
            .read(|db| Ok((db.task(ns, &task.id)?, db.attempts(ns, &task.id)?)))?;
        let next_attempt = attempts
            .iter()
            .find(|attempt| Some(attempt.id) > last_printed_id);
        if let Some(attempt) = next_attempt {
            let is_new = tail.is_none();
            let has_ended = attempt.outcome != Outcome::Running || task.state.is_final();
            let log = tail
                .get_or_insert_with(LogTail::default)
                .read(cx, attempt, has_ended)?;
            if as_json {
                log.iter().try_for_each(terminal::print_json_line)?;
            } else {
                let lines = is_new
                    .then(|| heading(attempt))
                    .into_iter()
                    .chain(log.iter().map(render_line));
                terminal::print_lines(lines.chain(outcome_line(attempt)))?;
            }
            if has_ended {
                (last_printed_id, tail) = (Some(attempt.id), None);
                continue;
            }
        } else if task.state.is_final() || task.parked.is_some() || task.question.is_some() {
            return Ok(());
        }
        if !terminal::wait_for_change(&mut changes)? {
            return Ok(());
        }
    }
}

/// Reads an attempt's log file incrementally, while the agent may still be writing it.
#[derive(Default)]
struct LogTail {
    file: Option<BufReader<File>>,
    /// The start of a line whose end has not been written yet.
    partial: Vec<u8>,
    reader: LogReader,
}

impl LogTail {
    /// Returns the lines that were added since the last call. A log file that does not exist yet,
    /// or was deleted, has no lines.
    ///
    /// An incomplete last line is kept for the next call, unless `is_complete` says that nothing
    /// more will be written.
    fn read(&mut self, cx: &Context, attempt: &Attempt, is_complete: bool) -> Result<Vec<LogLine>> {
        if self.file.is_none() {
            self.file = attempt::log_path(cx, attempt)
                .and_then(|path| File::open(path).ok())
                .map(BufReader::new);
        }
        let Some(file) = &mut self.file else {
            return Ok(Vec::new());
        };
        let mut lines = Vec::new();
        loop {
            file.read_until(b'\n', &mut self.partial)
                .map_err(|cause| Error::io("read the log", &cause))?;
            if self.partial.is_empty() || !(is_complete || self.partial.ends_with(b"\n")) {
                break;
            }
            let line = std::mem::take(&mut self.partial);
            lines.extend(self.reader.read(String::from_utf8_lossy(&line).trim_end()));
        }
        if is_complete {
            lines.extend(self.reader.finish());
        }
        Ok(lines)
    }
}

/// Formats the line above an attempt's log: its role, runtime and start time.
fn heading(attempt: &Attempt) -> Text {
    bold(format!("{} ({})", attempt.role, attempt.runtime))
        + "  "
        + terminal::time(attempt.started_at)
}

/// Formats the line below an attempt's log, which gives its outcome. Returns `None` while the
/// attempt is running.
fn outcome_line(attempt: &Attempt) -> Option<Text> {
    let outcome = attempt.outcome.to_string().replace('_', " ");
    match attempt.outcome {
        Outcome::Running => None,
        Outcome::Succeeded => Some(dim(format!("  {outcome}\n"))),
        _ => Some(red(format!("  {outcome}: ")) + plain(&attempt.summary).fit(400) + "\n"),
    }
}

fn render_line(LogLine { kind, text }: &LogLine) -> Text {
    let text = text.trim_end().replace('\n', "\n    ");
    match kind {
        LogKind::Said | LogKind::Printed => plain("  ") + text,
        LogKind::Tool => cyan("  > ") + text,
        LogKind::Result => dim(format!("    {text}")),
        LogKind::Error => red(format!("  {text}")),
    }
}
