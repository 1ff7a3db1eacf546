//! Small helpers for truncating, quoting and formatting the text of messages.

use std::borrow::Cow;
use std::fmt::Display;

/// Returns the longest prefix of `text` that fits in `max_bytes` without splitting a character.
pub fn prefix(text: &str, max_bytes: usize) -> &str {
    let end = (0..=max_bytes.min(text.len()))
        .rev()
        .find(|&offset| text.is_char_boundary(offset))
        .unwrap_or(0);
    &text[..end]
}

/// Truncates `text` to `max_bytes`, and appends an ellipsis if anything was removed.
pub fn clip(text: &str, max_bytes: usize) -> Cow<'_, str> {
    if text.len() <= max_bytes {
        text.into()
    } else {
        format!("{}…", prefix(text, max_bytes)).into()
    }
}

/// Joins items with commas. After 20 items, the rest is summarized as "and N more".
pub fn short_list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    let mut items = items.into_iter();
    let listed = items
        .by_ref()
        .take(20)
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(", ");
    match items.count() {
        0 => listed,
        more => format!("{listed} and {more} more"),
    }
}

/// Quotes `word`, if necessary, so that a shell reads it as one argument.
pub fn shell_quote(word: &str) -> Cow<'_, str> {
    shlex::try_quote(word).unwrap_or_default()
}

/// Builds the command `agentflow VERB ID FLAGS` for a person to paste into a shell.
///
/// `id` is quoted, but `flags` is not. An id that starts with `-` is placed last, after `--`, so
/// that it is not read as a flag.
pub fn cli_command(verb: &str, id: &str, flags: &str) -> String {
    let word = shell_quote(id);
    let parts = if id.starts_with('-') {
        [flags, "--", &word]
    } else {
        [&word, flags, ""]
    };
    let parts: Vec<&str> = parts.into_iter().filter(|part| !part.is_empty()).collect();
    format!("agentflow {verb} {}", parts.join(" "))
}

/// Builds the `agentflow call` command with which a person can call a tool from a shell.
pub fn call_command(tool: &str, arguments: &serde_json::Value) -> String {
    format!(
        "agentflow call {tool} {}",
        shell_quote(&arguments.to_string())
    )
}

/// Replaces `field` unless `given` is blank. In an update, a blank string means "keep the old
/// value".
pub fn replace_if_given(field: &mut String, given: String) {
    if !given.trim().is_empty() {
        *field = given;
    }
}

/// Formats a count with a noun, as in `1 file` or `2 files`.
pub fn pluralize(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Wraps `text` in a Markdown code block, so that an agent reads it as a quotation. The fence is
/// longer than any sequence of backticks in the text, so the text cannot close the block.
pub fn fenced(text: &str) -> String {
    let most_backticks = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(most_backticks.max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim_end())
}

/// Formats an amount in US dollars. A positive amount below one cent is shown as "under $0.01".
pub fn dollars(amount: f64) -> String {
    if amount > 0.0 && amount < 0.01 {
        "under $0.01".to_owned()
    } else {
        format!("${amount:.2}")
    }
}
