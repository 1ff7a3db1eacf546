//! What a person writes while reviewing, and how an agent is told of it.

use serde::{Deserialize, Serialize};

use super::text::clip;

/// Enough of a line to recognise it by.
const QUOTED_BYTES: usize = 200;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Comment {
    /// The task, DAG or run that it is about.
    pub subject: String,
    /// Its field or line there. A comment replaces the one in the same slot.
    pub slot: String,
    pub text: String,
    pub place: Option<Place>,
}

/// A line of a diff.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Place {
    /// The commit that the diff led to.
    pub commit: String,
    pub path: String,
    /// Its number in that commit or, if it was removed, before.
    pub line: u32,
    pub is_removed: bool,
    /// The line itself, by which it is known again once it has moved.
    pub code: String,
}

/// A whole review as one text: the remark on all of it, then each comment under its file and line.
pub fn feedback(remark: &str, comments: &[Comment]) -> String {
    let mut placed: Vec<(&Place, &str)> = comments
        .iter()
        .filter_map(|comment| Some((comment.place.as_ref()?, comment.text.trim())))
        .collect();
    placed.retain(|(_, text)| !text.is_empty());
    placed.sort_by_key(|(place, _)| (&place.path, place.line));
    let mut parts =
        Vec::from_iter(Some(remark.trim().to_owned()).filter(|remark| !remark.is_empty()));
    for (
        Place {
            path,
            line,
            is_removed,
            code,
            ..
        },
        text,
    ) in placed
    {
        let side = if *is_removed { " (a removed line)" } else { "" };
        parts.push(format!(
            "{path}:{line}{side}\n> {}\n\n{text}",
            clip(code.trim(), QUOTED_BYTES)
        ));
    }
    parts.join("\n\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn on(path: &str, line: u32, is_removed: bool, text: &str) -> Comment {
        let place = Place {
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
            on("b.rs", 1, true, "Keep it."),
            on("a.rs", 7, false, "Why?"),
            on("a.rs", 9, false, " "),
        ];
        assert_eq!(
            feedback(" Close. ", &comments),
            "Close.\n\na.rs:7\n> go()\n\nWhy?\n\nb.rs:1 (a removed line)\n> go()\n\nKeep it."
        );
        assert_eq!(feedback(" ", &comments[2..]), "");
    }
}
