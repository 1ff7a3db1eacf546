//! The `agentflow task logs` command, which prints what a task's agents said and did, one attempt
//! after another. A log can be very large, so it is read and printed in batches.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};

use super::target::TaskTarget;
use crate::agents::{LogKind, LogLine, LogReader};
use crate::cli::terminal::{self, Text, bold, cyan, dim, plain, red};
use crate::error::{Error, Result};
use crate::model::Task;
use crate::model::attempt::{Attempt, Outcome};
use crate::ops::{Context, attempt};
use crate::process::MAX_LINE_BYTES;

/// The number of bytes of a log that are read before they are printed.
const BATCH_BYTES: usize = 64 << 10;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: TaskTarget,
    /// Keep printing until the task is finished or needs you; with --json, print one object per
    /// line
    #[arg(long, short)]
    follow: bool,
}

pub fn run(cx: &Context, Args { target, follow }: &Args) -> Result<()> {
    let task = target.find(cx)?;
    if *follow {
        return follow_logs(cx, &task, target.common.json);
    }
    let attempts = cx
        .store
        .read(|db| db.attempts(&task.namespace_id, &task.id))?;
    if target.common.json {
        return print_as_json(cx, &task, &attempts);
    }
    if attempts.is_empty() {
        return terminal::print(
            "This task has no log, because neither `agentflow run` nor a workflow has started an \
             agent for it.",
        );
    }
    for attempt in &attempts {
        terminal::print(heading(attempt))?;
        LogTail::default().read(cx, attempt, true, &mut print_as_text)?;
        terminal::print_lines(outcome_line(attempt))?;
    }
    Ok(())
}

fn print_as_text(lines: &[LogLine]) -> Result<bool> {
    terminal::write_lines(lines.iter().map(render_line))
}

fn print_as_json_lines(lines: &[LogLine]) -> Result<bool> {
    lines.iter().try_for_each(terminal::print_json_line)?;
    Ok(true)
}

/// Prints `{"task_id": …, "attempts": [{"attempt": …, "lines": […]}, …]}` piece by piece.
fn print_as_json(cx: &Context, task: &Task, attempts: &[Attempt]) -> Result<()> {
    let task_id = json_line(&task.id)?;
    terminal::write(format!(
        "{{\"task_id\": {}, \"attempts\": [\n",
        task_id.trim_end()
    ))?;
    for (index, attempt) in attempts.iter().enumerate() {
        let comma = if index == 0 { "" } else { "," };
        terminal::write(format!(
            "{comma}{{\"attempt\": {},\"lines\": [\n",
            json_line(attempt)?
        ))?;
        let mut comma = "";
        LogTail::default().read(cx, attempt, true, &mut |lines| {
            let mut encoded = String::new();
            for line in lines {
                encoded += std::mem::replace(&mut comma, ",");
                encoded += &json_line(line)?;
            }
            terminal::write(encoded)
        })?;
        terminal::write("]}\n")?;
    }
    terminal::write("]}\n").map(drop)
}

fn json_line(value: &impl serde::Serialize) -> Result<String> {
    terminal::escape_json(serde_json::to_string(value))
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
            let has_ended = attempt.outcome != Outcome::Running || task.state.is_final();
            if tail.is_none() && !as_json {
                terminal::print(heading(attempt))?;
            }
            let log = tail.get_or_insert_with(LogTail::default);
            if as_json {
                log.read(cx, attempt, has_ended, &mut print_as_json_lines)?;
            } else {
                log.read(cx, attempt, has_ended, &mut print_as_text)?;
                terminal::print_lines(outcome_line(attempt))?;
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
    /// Passes the lines that were added since the last call to `print`, until it returns `false`. A
    /// log file that does not exist yet, or was deleted, has no lines.
    /// or was deleted, has no lines.
    ///
    /// An incomplete last line is kept for the next call, unless `is_complete` says that nothing
    /// more will be written.
    fn read(
        &mut self,
        cx: &Context,
        attempt: &Attempt,
        is_complete: bool,
        print: &mut dyn FnMut(&[LogLine]) -> Result<bool>,
    ) -> Result<()> {
        if self.file.is_none() {
            self.file = attempt::log_path(cx, attempt)
                .and_then(|path| File::open(path).ok())
                .map(BufReader::new);
        }
        let Some(file) = &mut self.file else {
            return Ok(());
        };
        let mut batch = Vec::new();
        let mut batch_bytes = 0;
        loop {
            // A longer line cannot be an event, so it can be printed in pieces.
            let room = MAX_LINE_BYTES - self.partial.len();
            Read::take(&mut *file, room as u64)
                .read_until(b'\n', &mut self.partial)
                .map_err(|cause| Error::io("read the log", &cause))?;
            let has_line = self.partial.ends_with(b"\n") || self.partial.len() == MAX_LINE_BYTES;
            if self.partial.is_empty() || !(has_line || is_complete) {
                break;
            }
            let line = std::mem::take(&mut self.partial);
            batch.extend(self.reader.read(String::from_utf8_lossy(&line).trim_end()));
            batch_bytes += line.len();
            if batch_bytes >= BATCH_BYTES {
                batch_bytes = 0;
                if !print(&std::mem::take(&mut batch))? {
                    return Ok(());
                }
            }
        }
        if is_complete {
            batch.extend(self.reader.finish());
        }
        print(&batch).map(drop)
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
