//! Matches misspelled tool and argument names, and shortens them for error messages.

use heck::ToSnakeCase;

use crate::model::near_matches;

/// Returns whether two names differ only in letter case and separators, as `taskID` and `task_id`
/// do.
pub fn same_name(a: &str, b: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = char> {
        name.chars()
            .filter(|c| !matches!(c, '_' | '-' | ' '))
            .map(|c| c.to_ascii_lowercase())
    }
    letters(a).eq(letters(b))
}

/// Returns the `names` that the caller may have meant by `given`, best match first. For example,
/// both `getTask` and `mcp__agentflow__task_get` find `task_get`.
pub fn similar_names<'a>(given: &str, names: impl Iterator<Item = &'a str> + Clone) -> Vec<String> {
    let given = excerpt(given.rsplit("__").next().unwrap_or(given)).to_snake_case();
    let verb_last = given
        .split_once('_')
        .map(|(verb, subject)| format!("{subject}_{verb}"));
    match verb_last.filter(|swapped| names.clone().any(|name| name == swapped)) {
        Some(name) => vec![name],
        None => near_matches(&given, names),
    }
}

/// Returns the first 60 characters of a caller's text, for quoting in a message.
pub fn excerpt(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}
