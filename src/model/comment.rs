//! The comments that a person writes during a review, and their conversion into feedback text for
//! an agent.

use serde::{Deserialize, Serialize};

use super::text::clip;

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
    /// The text of the line. It is used to find the line again after later commits move it.
    pub code: String,
}

/// Formats a review as one text. The general `remark` comes first, followed by the comments on diff
/// lines, sorted by file and line. Blank comments and comments without a line are omitted.
pub fn format_review(remark: &str, comments: &[Comment]) -> String {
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
            ..
        } = place;
        let side = if *is_removed { " (a removed line)" } else { "" };
        parts.push(format!(
            "{path}:{line}{side}\n> {}\n\n{text}",
            clip(code.trim(), MAX_QUOTED_BYTES)
        ));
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
            format_review(" Close. ", &comments),
            "Close.\n\na.rs:7\n> go()\n\nWhy?\n\nb.rs:1 (a removed line)\n> go()\n\nKeep it."
        );
        assert_eq!(format_review(" ", &comments[2..]), "");
    }
}
