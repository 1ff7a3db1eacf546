//! Writing to stdout and stderr. Colour follows the terminal and `NO_COLOR`, and a closed pipe is no error.

use std::fmt::{Display, Write as _};
use std::io::{ErrorKind, IsTerminal, Write};

use serde::Serialize;

use super::text::{Text, bold, steers_the_terminal};
use crate::error::{Error, Result};

/// Prints `text` and a line end.
pub fn print(text: impl Into<Text>) -> Result<()> {
    print_lines([text.into()])
}

pub fn print_lines(lines: impl IntoIterator<Item = Text>) -> Result<()> {
    write_lines(lines).map(drop)
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    write(inert_json(serde_json::to_string_pretty(value))?).map(drop)
}

pub fn print_json_line(value: &impl Serialize) -> Result<()> {
    write(inert_json(serde_json::to_string(value))?).map(drop)
}

/// Prints to stderr. If that fails there is nobody left to tell.
pub fn eprint(text: impl Into<Text>) {
    let _ = writeln!(anstream::stderr(), "{}", text.into().ansi());
}

/// Whether a person is there to be asked. The output may go to a pipe all the same.
pub fn is_interactive() -> bool {
    std::io::stdin().is_terminal()
}

/// Asks on stderr, where it stays out of `--json`, and reads one line. `None` at the end of the input.
pub fn ask(question: impl Into<Text>) -> Result<Option<String>> {
    eprint(question);
    let mut answer = String::new();
    let read = std::io::stdin()
        .read_line(&mut answer)
        .map_err(|cause| Error::io("read the answer", &cause))?;
    Ok((read > 0).then(|| answer.trim().to_owned()))
}

pub fn confirm(question: impl Display) -> Result<bool> {
    match ask(bold(format_args!("{question} [y/N]")))? {
        None if !is_interactive() => Err(Error::invalid(
            "There is no terminal to ask on.",
            "Run it in a terminal, or add --yes.",
        )),
        answer => Ok(matches!(
            answer.unwrap_or_default().to_lowercase().as_str(),
            "y" | "yes"
        )),
    }
}

/// The columns and rows of stdout, if it is a terminal.
pub fn size() -> Option<(usize, usize)> {
    let stdout = std::io::stdout();
    let (columns, rows) = stdout
        .is_terminal()
        .then(|| terminal_size::terminal_size_of(&stdout))??;
    Some((columns.0.into(), rows.0.into()))
}

/// `false` if the reader has gone.
pub fn write_lines(lines: impl IntoIterator<Item = Text>) -> Result<bool> {
    write(
        lines
            .into_iter()
            .map(|line| format!("{}\n", line.ansi()))
            .collect::<String>(),
    )
}

/// `false` if the reader has gone.
pub(super) fn write(ansi: impl Display) -> Result<bool> {
    let mut stdout = anstream::stdout().lock();
    delivered(write!(stdout, "{ansi}").and_then(|()| stdout.flush()))
}

pub fn delivered(written: std::io::Result<()>) -> Result<bool> {
    match written {
        Ok(()) => Ok(true),
        Err(cause) if cause.kind() == ErrorKind::BrokenPipe => Ok(false),
        Err(cause) => Err(Error::io("write the output", &cause)),
    }
}

/// The same JSON, plus a line end, with every character that a terminal would obey written as an escape.
pub fn inert_json(json: serde_json::Result<String>) -> Result<String> {
    let json =
        json.map_err(|cause| Error::internal(format!("Could not encode the output: {cause}.")))?;
    let mut inert = String::with_capacity(json.len() + 1);
    for c in json.chars().chain(['\n']) {
        if steers_the_terminal(c) {
            let _ = write!(inert, "\\u{:04x}", u32::from(c));
        } else {
            inert.push(c);
        }
    }
    Ok(inert)
}
