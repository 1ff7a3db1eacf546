//! A distinct string type for each kind of id, and functions that validate, generate and suggest
//! ids.
//!
//! An id is validated only when a record is created, and not when it is read. Older databases
//! contain ids that `check_id` would reject, and they must still open.

use std::borrow::{Borrow, Cow};
use std::fmt;
use std::ops::Deref;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use crate::error::{Code, Error, Result};

const MAX_ID_CHARS: usize = 128;
/// The maximum length of an id that agentflow generates. People have to type these ids.
pub const MAX_GENERATED_CHARS: usize = 40;
/// The maximum length of the prefix of a generated id, which leaves room for `-findings`.
pub const MAX_PREFIX_CHARS: usize = 31;

/// Defines types that wrap a `String`, and that appear as plain strings in JSON and in schemas.
macro_rules! string_newtypes {
    ($($(#[$attribute:meta])* $name:ident),*) => {$(
        $(#[$attribute])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(String);

        impl Deref for $name {
            type Target = str;
            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl From<String> for $name {
            fn from(id: String) -> Self {
                Self(id)
            }
        }

        impl From<&str> for $name {
            fn from(id: &str) -> Self {
                Self(id.to_owned())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(out)
            }
        }

        impl JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }
            fn schema_name() -> Cow<'static, str> {
                String::schema_name()
            }
            fn json_schema(generator: &mut SchemaGenerator) -> Schema {
                String::json_schema(generator)
            }
        }
    )*};
}

/// Defines the id types that tools take as arguments. Callers send an empty id to mean "not given".
macro_rules! argument_ids {
    ($($name:ident),*) => {$(
        string_newtypes!(#[derive(Default)] $name);

        impl $name {
            /// Returns the id, or `None` if it is empty.
            pub fn non_empty(&self) -> Option<&Self> {
                (!self.0.is_empty()).then_some(self)
            }
        }
    )*};
}

argument_ids!(NamespaceId, DagId, TaskId, WorkerId);

string_newtypes!(
    /// The id of one running agent.
    AgentId,
    /// A short branch name such as `main`. It is always looked up under `refs/heads/`.
    BranchName,
    /// The hash of a git commit.
    CommitId,
    /// The hash of a git tree.
    TreeId
);

impl AgentId {
    /// Converts a tool argument into an agent id. Returns `None` if the argument is blank.
    pub fn from_argument(argument: &str) -> Option<Self> {
        Some(argument.trim())
            .filter(|id| !id.is_empty())
            .map(Self::from)
    }
}

/// Validates the id of a new record. `argument` is the argument name to use in the error message.
pub fn check_id(argument: &str, id: &str) -> Result<()> {
    let hint = || {
        format!(
            "Give {argument} as 1 to {MAX_ID_CHARS} characters on one line, such as \"login-form\"."
        )
    };
    if id.trim().is_empty() {
        Err(Error::invalid(format!("{argument} is blank."), hint()))
    } else if id.chars().nth(MAX_ID_CHARS).is_some() {
        Err(Error::new(
            Code::LimitExceeded,
            format!("{argument} is longer than {MAX_ID_CHARS} characters."),
            hint(),
        ))
    } else if id.chars().any(char::is_control) {
        Err(Error::invalid(
            format!("{argument} {id:?} contains a control character."),
            hint(),
        ))
    } else {
        Ok(())
    }
}

/// Returns `prefix` followed by twelve random hex digits.
pub fn random_id(prefix: &str) -> Result<String> {
    let mut bytes = [0; 6];
    getrandom::fill(&mut bytes)
        .map_err(|cause| Error::internal(format!("Could not generate a random id: {cause}.")))?;
    Ok(format!("{prefix}{}", hex::encode(bytes)))
}

/// Builds a short lower-case id from the words of `title`, in any script, such as `rate-limiting`.
/// Returns `None` if the title has no letters or digits.
pub fn slug(title: &str) -> Option<String> {
    let title: String = title.nfc().flat_map(char::to_lowercase).collect();
    // In Thai, Hindi and many other scripts, combining marks are vowels and tones. A mark at the
    // start of a word belongs to a symbol, such as an emoji.
    let words: Vec<&str> = title
        .split(|c: char| !c.is_alphanumeric() && !is_combining_mark(c))
        .map(|word| word.trim_start_matches(is_combining_mark))
        .filter(|word| !word.is_empty())
        .collect();
    let slug = shorten(&words.join("-"), MAX_GENERATED_CHARS).to_owned();
    Some(slug).filter(|slug| !slug.is_empty())
}

/// Returns the first of `PREFIX-NAME`, `PREFIX-NAME-2` and so on that `is_free` accepts. Each is
/// shortened to `max_chars`. The prefix may be empty.
pub fn generate_id(
    prefix: &str,
    name: &str,
    max_chars: usize,
    mut is_free: impl FnMut(&str) -> Result<bool>,
) -> Result<String> {
    let mut start = shorten(prefix, MAX_PREFIX_CHARS).to_owned();
    start.extend((!prefix.is_empty()).then_some('-'));
    let mut number = 1;
    let mut end = String::new();
    loop {
        let room = max_chars.saturating_sub(start.chars().count() + end.len());
        let id = format!("{start}{}{end}", shorten(name, room));
        if is_free(&id)? {
            return Ok(id);
        }
        number += 1;
        end = format!("-{number}");
    }
}

/// Cuts an id to `max_chars`, at a hyphen if it has one.
fn shorten(id: &str, max_chars: usize) -> &str {
    let Some((end, next)) = id.char_indices().nth(max_chars) else {
        return id;
    };
    match id[..end].rfind('-') {
        Some(hyphen) if hyphen > 0 && next != '-' => &id[..hyphen],
        _ => &id[..end],
    }
}

/// Returns up to three entries of `known` that resemble or contain `wanted`, closest first. They
/// are used for "Did you mean …?" hints.
pub fn near_matches<S: AsRef<str>>(
    wanted: &str,
    known: impl IntoIterator<Item = S>,
) -> Vec<String> {
    let wanted: String = wanted
        .trim()
        .chars()
        .take(MAX_ID_CHARS)
        .flat_map(char::to_lowercase)
        .collect();
    let mut scored: Vec<(f64, String)> = known
        .into_iter()
        .filter_map(|id| {
            let lowercase = id.as_ref().to_lowercase();
            let similarity = strsim::normalized_damerau_levenshtein(&wanted, &lowercase);
            let is_substring = wanted.len() >= 3 && lowercase.contains(&wanted);
            (similarity >= 0.6 || is_substring).then(|| (similarity, id.as_ref().to_owned()))
        })
        .collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0).then_with(|| a.1.cmp(&b.1)));
    scored.into_iter().take(3).map(|(_, id)| id).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_is_measured_in_characters() {
        assert!(check_id("task_id", &"任".repeat(128)).is_ok());
        assert_eq!(
            check_id("task_id", &"任".repeat(129)).unwrap_err().code,
            Code::LimitExceeded
        );
        assert_eq!(
            check_id("task_id", "a\nb").unwrap_err().code,
            Code::InvalidArgument
        );
    }

    #[test]
    fn a_slug_keeps_combining_marks() {
        for (title, expected) in [
            ("ตั้งค่า", "ตั้งค่า"),
            ("हिन्दी खोज", "हिन्दी-खोज"),
            ("Cafe\u{301} ⚠\u{FE0F} menu", "café-menu"),
        ] {
            assert_eq!(slug(title).unwrap(), expected);
        }
    }

    #[test]
    fn a_generated_id_stays_short_with_its_prefix_and_number() {
        let long = "word-".repeat(20);
        for (prefix, name, expected) in [
            ("d", "fix", "d-fix-2"),
            ("", &long, "word-word-word-word-word-word-word-2"),
            (
                &long,
                "documentation",
                "word-word-word-word-word-word-document-2",
            ),
        ] {
            let is_free = |id: &str| Ok(id.ends_with("-2"));
            let id = generate_id(prefix, name, MAX_GENERATED_CHARS, is_free);
            assert_eq!(id.unwrap(), expected);
        }
    }

    #[test]
    fn near_matches_allow_other_case_typos_and_partial_ids() {
        let known = ["cart-total", "cart-items", "checkout"];
        assert_eq!(near_matches("Cart_Total", known)[0], "cart-total");
        assert_eq!(near_matches("check", known), ["checkout"]);
        assert!(near_matches("zebra", known).is_empty());
    }
}
