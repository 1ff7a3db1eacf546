//! Small helpers for truncating, quoting and formatting the text of messages.

use std::borrow::Cow;
use std::fmt::Display;

pub use crate::error::{cli_command, shell_quote};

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

/// Shortens the description of a failed command to about `max_bytes`, on one line.
///
/// It keeps the first line, which says what failed, and then the lines of output that report an
/// error. If there are none, it keeps the last lines.
pub fn failure_excerpt(text: &str, max_bytes: usize) -> String {
    let mut lines = text
        .lines()
        .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "))
        .filter(|line| !line.is_empty());
    let headline = lines.next().unwrap_or_default();
    let output: Vec<String> = lines.collect();
    let room = max_bytes.saturating_sub(headline.len());
    let fits = |lines: &[String]| lines.iter().map(|line| line.len() + 1).sum::<usize>() <= room;
    let errors: Vec<String> = output
        .iter()
        .filter(|line| reports_an_error(line))
        .cloned()
        .collect();
    let shown = if fits(&output) || errors.is_empty() {
        let last = output.len().saturating_sub(1);
        let start = (0..last).find(|&start| fits(&output[start..]));
        &output[start.unwrap_or(last)..]
    } else {
        &errors
    };
    clip(
        format!("{headline} {}", shown.join(" ")).trim_end(),
        max_bytes,
    )
    .into_owned()
}

/// Returns whether a line of a compiler's or a test runner's output reports an error. A line about
/// a test that passed does not, whatever the test is called.
pub fn reports_an_error(line: &str) -> bool {
    let line = line.to_lowercase();
    let words: Vec<&str> = line
        .split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| word.contains(char::is_alphabetic))
        .collect();
    let is_error = |word: &&str| {
        [
            "fail", "failed", "failure", "failing", "fatal", "panicked", "assert", "expected",
        ]
        .contains(word)
            || word.ends_with("error")
            || word.ends_with("exception")
    };
    let is_pass = line.starts_with(['✓', '✔'])
        || matches!(words[..], ["ok" | "pass", ..] | [.., "ok"])
        || (words.last() == Some(&"passed") && !words.contains(&"failed"));
    line.starts_with("not ok")
        || line.starts_with(['✗', '✕'])
        || (!is_pass && words.iter().any(is_error))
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

/// Builds the `agentflow call` command with which a person can call a tool from a shell.
pub fn call_command(tool: &str, arguments: &serde_json::Value) -> String {
    format!(
        "agentflow call {tool} {}",
        shell_quote(&arguments.to_string())
    )
}

/// Shows a command on one line, for a person to read. A script of several lines becomes `…`.
pub fn command_summary(arguments: &[String]) -> String {
    let shown = arguments.iter().map(|word| match word.trim() {
        script if script.contains('\n') => "…".into(),
        words if words.contains(' ') => shell_quote(words),
        word => word.into(),
    });
    Vec::from_iter(shown).join(" ")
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

/// Gives a commit message that has only a subject a body: the start of `account`, wrapped.
pub fn with_short_body(message: &str, account: &str) -> String {
    const MAX_BODY_BYTES: usize = 400;
    const WIDTH: usize = 72;
    let is_prose = |text: &&str| !text.is_empty() && !text.starts_with(['#', '`']);
    let paragraph = account.split("\n\n").map(str::trim).find(is_prose);
    let Some(paragraph) = paragraph.filter(|_| !message.trim().contains('\n')) else {
        return message.to_owned();
    };
    let mut lines: Vec<String> = Vec::new();
    let paragraph = clip(paragraph, MAX_BODY_BYTES).replace(char::is_control, " ");
    for word in paragraph.split_whitespace() {
        match lines.last_mut() {
            // Git may take a line that starts with `#` for a comment.
            Some(line) if line.len() + word.len() < WIDTH || word.starts_with('#') => {
                line.extend([" ", word]);
            }
            _ => lines.push(word.to_owned()),
        }
    }
    format!("{}\n\n{}", message.trim(), lines.join("\n"))
}

/// Formats an amount in US dollars. A positive amount below one cent is shown as "under $0.01".
pub fn dollars(amount: f64) -> String {
    if amount > 0.0 && amount < 0.01 {
        "under $0.01".to_owned()
    } else {
        format!("${amount:.2}")
    }
}

/// Returns a sentence, with a leading space, that lists `commands` after `lead`. It is empty if
/// there are no commands.
pub fn command_list(lead: &str, commands: &[String]) -> String {
    let quoted: Vec<String> = commands.iter().map(|line| format!("`{line}`")).collect();
    if quoted.is_empty() {
        return String::new();
    }
    format!(" {lead} {}.", quoted.join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_excerpt_has_the_lines_that_report_the_failure() {
        let passing = "test handles an error ... ok\ntests/a.py::error PASSED [ 5%]\n".repeat(30);
        for (output, wanted) in [
            (
                format!("{passing}test sum ... FAILED\n{passing}"),
                "It failed: test sum ... FAILED",
            ),
            (
                format!("ValueError: no total\n{passing}1 failed, 60 passed"),
                "It failed: ValueError: no total 1 failed, 60 passed",
            ),
            (
                format!("{}\nlast words", "x".repeat(200)),
                "It failed: last words",
            ),
            ("short\nerror".into(), "It failed: short error"),
            (String::new(), "It failed:"),
        ] {
            assert_eq!(
                failure_excerpt(&format!("It failed:\n{output}"), 80),
                wanted
            );
        }
    }
}
