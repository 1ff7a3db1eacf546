//! Writes to stdout and stderr, and asks the user questions. Colours are used only on a terminal
//! and when `NO_COLOR` is not set. A closed pipe is not treated as an error.

use std::fmt::{Display, Write as _};
use std::io::{ErrorKind, IsTerminal, Write};

use serde::Serialize;

use super::text::{Text, bold, is_terminal_control};
use crate::error::{Error, Result};

/// Prints `text` and a newline to stdout.
pub fn print(text: impl Into<Text>) -> Result<()> {
    print_lines([text.into()])
}

/// Prints `lines` to stdout. A closed stdout is not an error; use [`write_lines`] to detect one.
pub fn print_lines(lines: impl IntoIterator<Item = Text>) -> Result<()> {
    write_lines(lines).map(drop)
}

/// Prints `value` as indented JSON.
pub fn print_json(value: &impl Serialize) -> Result<()> {
    write(escape_json(serde_json::to_string_pretty(value))?).map(drop)
}

/// Prints `value` as JSON on a single line.
pub fn print_json_line(value: &impl Serialize) -> Result<()> {
    write(escape_json(serde_json::to_string(value))?).map(drop)
}

/// Prints `text` and a newline to stderr. A failure is ignored, because there is nowhere to report
/// it.
pub fn eprint(text: impl Into<Text>) {
    let _ = writeln!(anstream::stderr(), "{}", text.into().ansi());
}

/// Returns whether stdin is a terminal, so that the user can answer questions. Stdout may still be
/// a pipe.
pub fn is_interactive() -> bool {
    std::io::stdin().is_terminal()
}

/// Prints a question and reads one line from stdin. Returns `None` at the end of the input. The
/// question goes to stderr, so that it does not mix with `--json` output.
fn ask(question: impl Into<Text>) -> Result<Option<String>> {
    eprint(question);
    let mut answer = String::new();
    let read = std::io::stdin()
        .read_line(&mut answer)
        .map_err(|cause| Error::io("read the answer", &cause))?;
    Ok((read > 0).then(|| answer.trim().to_owned()))
}

/// Asks a yes-or-no question whose default is no. The answer may come from a pipe; if stdin is not
/// a terminal and gives no answer, this fails.
pub fn confirm(question: impl Display) -> Result<bool> {
    match ask(bold(format_args!("{question} [y/N]")))? {
        None if !is_interactive() => Err(Error::invalid(
            "This command needs your confirmation, but its input is not a terminal.",
            "Run it in a terminal, or add --yes.",
        )),
        answer => Ok(matches!(
            answer.unwrap_or_default().to_lowercase().as_str(),
            "y" | "yes"
        )),
    }
}

/// Returns the terminal's size as `(columns, rows)`, or `None` if stdout is not a terminal.
pub fn size() -> Option<(usize, usize)> {
    let stdout = std::io::stdout();
    let (columns, rows) = stdout
        .is_terminal()
        .then(|| terminal_size::terminal_size_of(&stdout))??;
    Some((columns.0.into(), rows.0.into()))
}

/// Prints `lines` to stdout. Returns `false` if stdout has been closed.
pub fn write_lines(lines: impl IntoIterator<Item = Text>) -> Result<bool> {
    write(
        lines
            .into_iter()
            .map(|line| format!("{}\n", line.ansi()))
            .collect::<String>(),
    )
}

/// Writes text that may contain colour codes to stdout. Returns `false` if stdout has been closed.
pub fn write(ansi: impl Display) -> Result<bool> {
    let mut stdout = anstream::stdout().lock();
    allow_closed_pipe(write!(stdout, "{ansi}").and_then(|()| stdout.flush()))
}

/// Converts the result of a write into `Ok(true)` for success and `Ok(false)` for a closed pipe.
/// Any other failure is an error.
pub fn allow_closed_pipe(written: std::io::Result<()>) -> Result<bool> {
    match written {
        Ok(()) => Ok(true),
        Err(cause) if cause.kind() == ErrorKind::BrokenPipe => Ok(false),
        Err(cause) => Err(Error::io("write the output", &cause)),
    }
}

/// Makes serialized JSON safe to print, and appends a newline. Every character that a terminal
/// would interpret is replaced by its `\u` escape, so the JSON value stays the same.
pub fn escape_json(json: serde_json::Result<String>) -> Result<String> {
    let json =
        json.map_err(|cause| Error::internal(format!("Could not encode the output: {cause}.")))?;
    let mut escaped = String::with_capacity(json.len() + 1);
    for c in json.chars().chain(['\n']) {
        if is_terminal_control(c) {
            let _ = write!(escaped, "\\u{:04x}", u32::from(c));
        } else {
            escaped.push(c);
        }
    }
    Ok(escaped)
}
