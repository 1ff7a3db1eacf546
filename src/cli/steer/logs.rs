//! `agentflow task logs`: what a task's agents said and did, one attempt after another.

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
    /// Go on printing until the task is finished or needs you; with --json, one object a line
    #[arg(long, short)]
    follow: bool,
}

#[derive(Serialize)]
struct Logged<'a> {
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
        logs.push(Logged {
            attempt,
            lines: Tail::default().read(cx, attempt, true)?,
        });
    }
    let mut lines = Vec::new();
    for Logged {
        attempt,
        lines: log,
    } in &logs
    {
        lines.extend(
            [heading(attempt)]
                .into_iter()
                .chain(log.iter().map(render))
                .chain(ending(attempt)),
        );
    }
    if lines.is_empty() {
        lines.push(plain("No agent has been started on this task by `agentflow run` or a workflow, so it has no log."));
    }
    target.common.reply(
        &serde_json::json!({ "task_id": task.id, "attempts": logs }),
        lines,
    )
}

fn follow_logs(cx: &Context, task: &Task, as_json: bool) -> Result<()> {
    let (ns, mut changes) = (&task.namespace_id, cx.store.watch()?);
    let (mut last_ended, mut tail) = (None, None);
    loop {
        let (task, attempts) = cx
            .store
            .read(|db| Ok((db.task(ns, &task.id)?, db.attempts(ns, &task.id)?)))?;
        let unfinished = attempts
            .iter()
            .find(|attempt| Some(attempt.id) > last_ended);
        if let Some(attempt) = unfinished {
            let (is_new, has_ended) = (
                tail.is_none(),
                attempt.outcome != Outcome::Running || task.state.is_final(),
            );
            let log = tail
                .get_or_insert_with(Tail::default)
                .read(cx, attempt, has_ended)?;
            if as_json {
                log.iter().try_for_each(terminal::print_json_line)?;
            } else {
                let lines = is_new
                    .then(|| heading(attempt))
                    .into_iter()
                    .chain(log.iter().map(render));
                terminal::print_lines(lines.chain(ending(attempt)))?;
            }
            if has_ended {
                (last_ended, tail) = (Some(attempt.id), None);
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

/// A log that may still be growing.
#[derive(Default)]
struct Tail {
    file: Option<BufReader<File>>,
    /// The start of a line whose end has not been written yet.
    partial: Vec<u8>,
    reader: LogReader,
}

impl Tail {
    /// What has been added since the last call. A log that does not exist yet, or any more, is empty.
    fn read(&mut self, cx: &Context, attempt: &Attempt, to_the_end: bool) -> Result<Vec<LogLine>> {
        if self.file.is_none() {
            self.file = attempt::log_path(cx, attempt)
                .and_then(|path| File::open(path).ok())
                .map(BufReader::new);
        }
        let (Some(file), mut lines) = (&mut self.file, Vec::new()) else {
            return Ok(Vec::new());
        };
        loop {
            file.read_until(b'\n', &mut self.partial)
                .map_err(|cause| Error::io("read the log", &cause))?;
            if self.partial.is_empty() || !(to_the_end || self.partial.ends_with(b"\n")) {
                break;
            }
            lines.extend(
                self.reader
                    .read(String::from_utf8_lossy(&std::mem::take(&mut self.partial)).trim_end()),
            );
        }
        if to_the_end {
            lines.extend(self.reader.finish());
        }
        Ok(lines)
    }
}

fn heading(attempt: &Attempt) -> Text {
    bold(format!("{} ({})", attempt.role, attempt.runtime))
        + "  "
        + terminal::time(attempt.started_at)
}

fn ending(attempt: &Attempt) -> Option<Text> {
    let words = attempt.outcome.to_string().replace('_', " ");
    match attempt.outcome {
        Outcome::Running => None,
        Outcome::Succeeded => Some(dim(format!("  {words}\n"))),
        _ => Some(red(format!("  {words}: ")) + plain(&attempt.summary).fit(400) + "\n"),
    }
}

fn render(LogLine { kind, text }: &LogLine) -> Text {
    let text = text.trim_end().replace('\n', "\n    ");
    match kind {
        LogKind::Said | LogKind::Printed => plain("  ") + text,
        LogKind::Tool => cyan("  > ") + text,
        LogKind::Result => dim(format!("    {text}")),
        LogKind::Error => red(format!("  {text}")),
    }
}
