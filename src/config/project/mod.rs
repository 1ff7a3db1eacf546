//! `agentflow.toml`: the commands a project registers, and where they run.

mod keys;
mod rules;
pub mod span;
#[cfg(test)]
mod tests;

use std::path::Path;

pub use keys::{Operation, ProjectConfig, RuntimeConfig};

use super::text;
use crate::error::{Code, Error, Result};

impl ProjectConfig {
    pub const FILE_NAME: &str = "agentflow.toml";
    const MAX_BYTES: u64 = 1 << 20;

    /// The text of the file in the checkout at `root`, if it has one.
    pub fn read_text(root: &Path) -> Result<Option<String>> {
        match text::read_file(&root.join(Self::FILE_NAME), Self::MAX_BYTES) {
            Ok(text) => Ok(Some(text)),
            Err(error) if error.code == Code::NotFound => Ok(None),
            // Not being able to open it, say for want of descriptors, is no fault of the file's.
            Err(error) if error.code == Code::Storage && root.join(Self::FILE_NAME).is_file() => {
                Err(error)
            }
            Err(error) => Err(Error {
                code: Code::ConfigInvalid,
                ..error
            }),
        }
    }

    /// Every fault is `config_invalid`, with its line.
    pub fn parse(text: &str) -> Result<Self> {
        let config: Self = toml::from_str(text).map_err(|cause| {
            let offset = cause.span().map_or(0, |span| span.start);
            invalid(
                text,
                offset,
                &plainly(cause.message(), line_of(text, offset)),
            )
        })?;
        rules::check(&config)
            .map_err(|fault| invalid(text, fault.offset_in(text), &fault.message))?;
        Ok(config)
    }
}

fn line_of(text: &str, offset: usize) -> &str {
    text.lines()
        .nth(text::line_at(text.as_bytes(), offset) - 1)
        .unwrap_or_default()
}

/// The parser's complaint in a user's words, with the likelier cause where `line` was pasted from a web page.
fn plainly(message: &str, line: &str) -> String {
    let words = [
        ("unknown field", "unknown key"),
        ("missing field", "missing key"),
        ("unknown variant", "unknown value"),
        ("u64", "a whole number"),
        ("usize", "a whole number"),
    ];
    let message = words
        .iter()
        .fold(message.trim_end().to_owned(), |text, (from, to)| {
            text.replace(from, to)
        });
    if line.starts_with("```") {
        "remove this Markdown code fence".to_owned()
    } else if line.contains(['\u{A0}', '\u{3000}']) {
        format!("{message} (the line holds a non-breaking or wide space; retype it)")
    } else if line.contains(['“', '”', '‘', '’']) {
        format!("{message} (the line holds curly quotes; retype them)")
    } else {
        message
    }
}

fn invalid(text: &str, offset: usize, message: &str) -> Error {
    let (file, line) = (
        ProjectConfig::FILE_NAME,
        text::line_at(text.as_bytes(), offset),
    );
    Error::new(
        Code::ConfigInvalid,
        format!("{file}, line {line}: {}.", message.replace('\n', ", ")),
        format!("Correct that line of {file}; a person then runs `agentflow trust`."),
    )
}
