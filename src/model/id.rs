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

use crate::error::{Code, Error, Result};

const MAX_ID_CHARS: usize = 128;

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
    fn near_matches_allow_other_case_typos_and_partial_ids() {
        let known = ["cart-total", "cart-items", "checkout"];
        assert_eq!(near_matches("Cart_Total", known)[0], "cart-total");
        assert_eq!(near_matches("check", known), ["checkout"]);
        assert!(near_matches("zebra", known).is_empty());
    }
}
