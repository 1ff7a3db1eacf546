//! Makes one task of the user's words, for `--quick`.

use super::task::{PlannedTask, write_plan};
use crate::model::text::prefix;

/// The maximum length of a title, which may become the subject of a commit.
const MAX_TITLE_BYTES: usize = 72;

/// Returns a plan whose only task is `text`, whatever that contains.
pub fn quick_plan(text: &str) -> String {
    let task = PlannedTask::of_text(text);
    write_plan(&format!("# {}", task.title), [&task])
}

impl PlannedTask {
    /// Creates a task whose title is the start of `text`. Its description is all of the text, unless
    /// the title already is.
    pub fn of_text(text: &str) -> Self {
        let text = text.trim();
        let title = title_of(text);
        Self {
            id: "1".into(),
            description: if title == text { "" } else { text }.to_owned(),
            title,
            ..Self::default()
        }
    }
}

/// Returns the first line that has a word, cut at a space if it is long.
pub fn title_of(text: &str) -> String {
    let line = text
        .lines()
        .find(|line| line.contains(char::is_alphanumeric));
    let line = line.unwrap_or(text).trim_start_matches("# ");
    let words = line.split(|c: char| c.is_whitespace() || c.is_control());
    let line = Vec::from_iter(words.filter(|word| !word.is_empty())).join(" ");
    if line.len() <= MAX_TITLE_BYTES {
        return line;
    }
    let start = prefix(&line, MAX_TITLE_BYTES);
    format!(
        "{}…",
        start.rsplit_once(' ').map_or(start, |(words, _)| words)
    )
}
