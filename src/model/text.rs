//! Small rules about text that many records share.

use std::borrow::Cow;
use std::fmt::Display;

/// The longest start of `text` within `max_bytes` that ends between characters.
pub fn prefix(text: &str, max_bytes: usize) -> &str {
    let end = (0..=max_bytes.min(text.len()))
        .rev()
        .find(|&at| text.is_char_boundary(at))
        .unwrap_or(0);
    &text[..end]
}

/// `text`, or its start and an ellipsis if it is longer than `max_bytes`.
pub fn clip(text: &str, max_bytes: usize) -> Cow<'_, str> {
    if text.len() <= max_bytes {
        text.into()
    } else {
        format!("{}…", prefix(text, max_bytes)).into()
    }
}

/// `a, b, c`, or the first twenty and how many more there are.
pub fn some_of<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    let mut items = items.into_iter();
    let named = items
        .by_ref()
        .take(20)
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(", ");
    match items.count() {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}

/// `word` as a person would type it into a shell.
pub fn shell_word(word: &str) -> Cow<'_, str> {
    shlex::try_quote(word).unwrap_or_default()
}

/// `agentflow VERB ID`, for a person to paste. `flags` are typed as they are.
pub fn command_on(verb: &str, id: &str, flags: &str) -> String {
    let word = shell_word(id);
    let parts = if id.starts_with('-') {
        [flags, "--", &word]
    } else {
        [&word, flags, ""]
    };
    let parts: Vec<&str> = parts.into_iter().filter(|part| !part.is_empty()).collect();
    format!("agentflow {verb} {}", parts.join(" "))
}

/// The command with which a person makes a tool call.
pub fn call_command(tool: &str, arguments: &serde_json::Value) -> String {
    format!(
        "agentflow call {tool} {}",
        shell_word(&arguments.to_string())
    )
}

/// In an update, a blank string means "keep the old value".
pub fn replace_if_given(field: &mut String, given: String) {
    if !given.trim().is_empty() {
        *field = given;
    }
}

/// `1 file`, `2 files`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// `text` in a code fence that nothing inside it can close, so that an agent reads it as quoted.
pub fn fenced(text: &str) -> String {
    let fence = "`".repeat(
        text.split(|c| c != '`')
            .map(str::len)
            .max()
            .unwrap_or(0)
            .max(2)
            + 1,
    );
    format!("{fence}\n{}\n{fence}", text.trim_end())
}

pub fn dollars(amount: f64) -> String {
    if amount > 0.0 && amount < 0.01 {
        "under $0.01".to_owned()
    } else {
        format!("${amount:.2}")
    }
}
