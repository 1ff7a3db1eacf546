//! Reads and parses `agentflow.toml`, the file in which a project registers its commands and says
//! when they run. `keys` defines the file's types and `rules` validates the values. This module
//! turns their errors into messages with line numbers.

pub mod duration;
mod keys;
mod rules;
#[cfg(test)]
mod tests;

use std::path::Path;

pub use keys::{Operation, ProjectConfig, RoleConfig, RolesConfig, RuntimeConfig, WorktreeConfig};

use super::text;
use crate::error::{Action, Code, Error, Fault, Result};

impl ProjectConfig {
    pub const FILE_NAME: &str = "agentflow.toml";
    const MAX_BYTES: u64 = 1 << 20;

    /// Returns the text of `agentflow.toml` in the checkout at `root`, or `None` if there is no
    /// such file.
    pub fn read_text(root: &Path) -> Result<Option<String>> {
        match text::read_file(&root.join(Self::FILE_NAME), Self::MAX_BYTES) {
            Ok(text) => Ok(Some(text)),
            Err(error) if error.code == Code::NotFound => Ok(None),
            // An I/O error, such as too many open files, does not mean that the file is invalid.
            Err(error) if error.code == Code::Storage && root.join(Self::FILE_NAME).is_file() => {
                Err(error)
            }
            Err(error) => Err(Error {
                code: Code::ConfigInvalid,
                fault: Some(Fault::NeedsPerson),
                ..error
            }),
        }
    }

    /// Parses and validates the file's text. Every error has the code `config_invalid` and names
    /// the line.
    pub fn parse(text: &str) -> Result<Self> {
        let config: Self = toml::from_str(text).map_err(|cause| {
            let offset = cause.span().map_or(0, |span| span.start);
            invalid_config(
                text,
                offset,
                &simplify_message(cause.message(), line_of(text, offset)),
            )
        })?;
        rules::check(&config).map_err(|broken_rule| {
            invalid_config(text, broken_rule.offset_in(text), &broken_rule.message)
        })?;
        Ok(config)
    }
}

/// Returns the text of the line that contains the byte at `offset`.
fn line_of(text: &str, offset: usize) -> &str {
    text.lines()
        .nth(text::line_at(text.as_bytes(), offset) - 1)
        .unwrap_or_default()
}

/// Rewrites the TOML parser's message without serde's and Rust's terms. If `line` looks as if it
/// was pasted from a web page, the message also names that as the likely cause.
fn simplify_message(message: &str, line: &str) -> String {
    let replacements = [
        ("unknown field", "unknown key"),
        ("missing field", "missing key"),
        ("unknown variant", "unknown value"),
        ("u64", "a whole number"),
        ("usize", "a whole number"),
    ];
    let message = replacements
        .iter()
        .fold(message.trim_end().to_owned(), |text, (from, to)| {
            text.replace(from, to)
        });
    if line.starts_with("```") {
        "remove this Markdown code fence".to_owned()
    } else if line.contains(['\u{A0}', '\u{3000}']) {
        format!("{message} (the line contains a non-breaking or wide space; retype it)")
    } else if line.contains(['“', '”', '‘', '’']) {
        format!("{message} (the line contains curly quotes; retype them)")
    } else {
        message
    }
}

/// Builds the `config_invalid` error for a problem at byte `offset` of `text`.
fn invalid_config(text: &str, offset: usize, message: &str) -> Error {
    let file = ProjectConfig::FILE_NAME;
    let line = text::line_at(text.as_bytes(), offset);
    Error::new(
        Code::ConfigInvalid,
        format!("{file}, line {line}: {}.", message.replace('\n', ", ")),
        Action::Trust.after(format!("Correct that line of {file}")),
    )
    .with_fault(Fault::NeedsPerson)
}
