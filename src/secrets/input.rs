//! Finds credentials in the input of a workflow run, which is refused if it holds one.
//!
//! A false alarm here only asks the caller to reword the input, so this is stricter than redaction:
//! any value under a name such as `password` counts.

use heck::ToSnakeCase;
use serde_json::Value;

use super::formats;
use crate::pattern::Pattern;

/// The endings of names whose value is a credential. For example, `db_password` has one, but
/// `password_policy` does not.
macro_rules! name_endings {
    () => {
        "(?:password|passwd|passphrase|secret|token|credentials?|authorization\
         |(?:api|access|secret|private|signing)[_-]?key)"
    };
}

static SECRET_KEY: Pattern = Pattern::new(concat!("(?:^|_)", name_endings!(), "$"));

/// Matches an assignment such as `password=…`, an authorization header, or the start of a token. An
/// unquoted value after a colon must contain a digit, because "token: expired" is prose.
static ASSIGNMENT: Pattern = Pattern::new(concat!(
    "(?i)",
    name_endings!(),
    r#"(?:["']?(?: *= *["']?| *: *["'])[^\s"'=$<\[{][^\s"']{3}|: *[^\s"']{3,}\d)"#,
    r"|\b(?:bearer|authorization: *basic) +[\w.~+/=-]{16}|\bsk-[\w-]{20}|\beyJ[\w-]{8,}\.eyJ",
));

/// Returns the path of the first credential in `value`, such as `input.a[1]`. `path` is the path of
/// `value` itself. The result never contains the credential, even if it is used as a key.
pub fn find_in_input(value: &Value, path: &str) -> Option<String> {
    let contains_secret = |text: &str| formats::contains_secret(text) || ASSIGNMENT.matches(text);
    match value {
        Value::String(text) => contains_secret(text).then(|| path.to_owned()),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .find_map(|(index, item)| find_in_input(item, &format!("{path}[{index}]"))),
        Value::Object(fields) => fields.iter().find_map(|(key, value)| {
            if contains_secret(key) {
                return Some(format!("a key of {path}"));
            }
            let path = format!("{path}.{key:.60}");
            let has_secret_key = value.as_str().is_some_and(|text| !text.trim().is_empty())
                && SECRET_KEY.matches(&key.to_snake_case());
            if has_secret_key {
                Some(path)
            } else {
                find_in_input(value, &path)
            }
        }),
        _ => None,
    }
}
