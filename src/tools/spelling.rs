//! Names as models spell them.

use heck::ToSnakeCase;

use crate::model::near_matches;

/// Whether two names differ only in letter case and separators, as `taskID` and `task_id` do.
pub fn same_name(a: &str, b: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = char> {
        name.chars()
            .filter(|c| !matches!(c, '_' | '-' | ' '))
            .map(|c| c.to_ascii_lowercase())
    }
    letters(a).eq(letters(b))
}

/// The names that `given` may have meant, best first. `getTask` and `mcp__agentflow__task_get` both find `task_get`.
pub fn near<'a>(given: &str, names: impl Iterator<Item = &'a str> + Clone) -> Vec<String> {
    let given = excerpt(given.rsplit("__").next().unwrap_or(given)).to_snake_case();
    let verb_last = given
        .split_once('_')
        .map(|(verb, subject)| format!("{subject}_{verb}"));
    match verb_last.filter(|turned| names.clone().any(|name| name == turned)) {
        Some(name) => vec![name],
        None => near_matches(&given, names),
    }
}

/// The start of a caller's text, short enough to quote in a message.
pub fn excerpt(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}
