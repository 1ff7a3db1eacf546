//! The comments that a person writes during a review, and their conversion into feedback text for
//! an agent.

use serde::{Deserialize, Serialize};

use super::text::{clip, prefix};

/// The most bytes of a code line that are quoted above a comment.
const MAX_QUOTED_BYTES: usize = 200;

/// A draft comment in a person's review.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Comment {
    /// The task, DAG or workflow run that the comment is about.
    pub subject: String,
    /// The field or diff line of the subject that the comment belongs to. A new comment replaces
    /// the existing comment with the same slot.
    pub slot: String,
    pub text: String,
    /// The diff line, if the comment is about one.
    pub place: Option<DiffLine>,
}

/// One line of a diff.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct DiffLine {
    /// The commit on the new side of the diff.
    pub commit: String,
    pub path: String,
    /// The line number on the new side of the diff, or on the old side if the line was removed.
    pub line: u32,
    pub is_removed: bool,
    /// The start of the line's text.
    pub code: String,
    /// Whether a later commit has changed the line, so that its number is true only for `commit`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_outdated: bool,
}

/// Returns the number that `line` of a file has after `patch`, which is a unified diff of that
/// file. Returns `None` if the patch changes or removes the line.
pub fn line_after(patch: &str, line: u32) -> Option<u32> {
    let mut old = 0;
    let mut moved = line;
    for row in patch.lines().skip_while(|row| !row.starts_with("@@ -")) {
        if let Some(range) = row.strip_prefix("@@ -") {
            old = range.split([',', ' ']).next()?.parse().ok()?;
        }
        match row.chars().next() {
            _ if old > line => break,
            Some('+') => moved = moved.saturating_add(1),
            Some('-') if old == line => return None,
            Some('-') => {
                old += 1;
                moved = moved.saturating_sub(1);
            }
            Some(' ') => old += 1,
            _ => {}
        }
    }
    Some(moved)
}

/// Formats a review as one text. The general `remark` comes first, followed by the comments on diff
/// lines, sorted by file and line. Blank comments and comments without a line are omitted.
///
/// `quote` formats each line's location and code, for example as a Markdown code block.
pub fn format_review(remark: &str, comments: &[Comment], quote: fn(&str) -> String) -> String {
    let mut line_comments: Vec<(&DiffLine, &str)> = comments
        .iter()
        .filter_map(|comment| Some((comment.place.as_ref()?, comment.text.trim())))
        .collect();
    line_comments.retain(|(_, text)| !text.is_empty());
    line_comments.sort_by_key(|(place, _)| (&place.path, place.line));
    let mut parts = Vec::new();
    if !remark.trim().is_empty() {
        parts.push(remark.trim().to_owned());
    }
    for (place, text) in line_comments {
        let DiffLine {
            path,
            line,
            is_removed,
            code,
            commit,
            is_outdated,
        } = place;
        let note = match (is_removed, is_outdated) {
            (true, _) => " (a removed line)".to_owned(),
            (_, true) => format!(" (in {}; it has changed since)", prefix(commit, 10)),
            _ => String::new(),
        };
        let code = clip(code.trim(), MAX_QUOTED_BYTES);
        let quoted = quote(&format!("{path}:{line}{note}\n> {code}"));
        parts.push(format!("{quoted}\n\n{text}"));
    }
    parts.join("\n\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn comment_on(path: &str, line: u32, is_removed: bool, text: &str) -> Comment {
        let place = DiffLine {
            commit: "c".into(),
            path: path.into(),
            line,
            is_removed,
            code: "  go()".into(),
            is_outdated: false,
        };
        Comment {
            subject: "task/a".into(),
            slot: line.to_string(),
            text: text.into(),
            place: Some(place),
        }
    }

    #[test]
    fn comments_follow_the_remark_in_the_order_of_the_code() {
        let comments = [
            comment_on("b.rs", 1, true, "Keep it."),
            comment_on("a.rs", 7, false, "Why?"),
            comment_on("a.rs", 9, false, " "),
        ];
        assert_eq!(
            format_review(" Close. ", &comments, str::to_owned),
            "Close.\n\na.rs:7\n> go()\n\nWhy?\n\nb.rs:1 (a removed line)\n> go()\n\nKeep it."
        );
        assert_eq!(format_review(" ", &comments[2..], str::to_owned), "");
    }

    #[test]
    fn a_line_moves_by_the_changes_above_it() {
        let patch = "--- a/f\n+++ b/f\n@@ -2,3 +2,4 @@\n two\n-three\n+3\n+3.5\n four\n\
                     @@ -9,2 +10,1 @@\n-nine\n ten\n";
        let moved = [1, 2, 3, 4, 8, 9, 10, 50].map(|line| line_after(patch, line));
        let expected = [1, 2, 0, 5, 9, 0, 10, 50].map(|line| (line > 0).then_some(line));
        assert_eq!(moved, expected);
    }
}
