//! Ids. They are checked when a record is created, not when read: older databases hold ids that today's rule refuses.

use std::borrow::{Borrow, Cow};
use std::fmt;
use std::ops::Deref;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};

use crate::error::{Code, Error, Result};

const MAX_ID_CHARS: usize = 128;

macro_rules! names {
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

/// The ids that tools take as arguments, where callers send an empty one to mean "not given".
macro_rules! argument_ids {
    ($($name:ident),*) => {$(
        names!(#[derive(Default)] $name);

        impl $name {
            pub fn given(&self) -> Option<&Self> {
                (!self.0.is_empty()).then_some(self)
            }
        }
    )*};
}

argument_ids!(NamespaceId, DagId, TaskId, WorkerId);

names!(
    /// One running model.
    AgentId,
    /// A short name, always looked up under `refs/heads/`.
    BranchName,
    CommitId,
    TreeId
);

impl AgentId {
    /// `None` for the blank argument of a caller that names no agent.
    pub fn given(argument: &str) -> Option<Self> {
        Some(argument.trim())
            .filter(|id| !id.is_empty())
            .map(Self::from)
    }
}

/// Refuses an id that a new record may not have. `argument` is the name the caller gave it under.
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
            format!("{argument} {id:?} holds a control character."),
            hint(),
        ))
    } else {
        Ok(())
    }
}

/// `prefix` and twelve random hex digits.
pub fn random_id(prefix: &str) -> Result<String> {
    let mut bytes = [0; 6];
    getrandom::fill(&mut bytes)
        .map_err(|cause| Error::internal(format!("No randomness is available: {cause}.")))?;
    Ok(format!("{prefix}{}", hex::encode(bytes)))
}

/// Up to three of `known` that `wanted` may be a slip for, closest first.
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
            let folded = id.as_ref().to_lowercase();
            let likeness = strsim::normalized_damerau_levenshtein(&wanted, &folded);
            let is_part = wanted.len() >= 3 && folded.contains(&wanted);
            (likeness >= 0.6 || is_part).then(|| (likeness, id.as_ref().to_owned()))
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
    fn near_matches_forgive_case_slips_and_halves() {
        let known = ["cart-total", "cart-items", "checkout"];
        assert_eq!(near_matches("Cart_Total", known)[0], "cart-total");
        assert_eq!(near_matches("check", known), ["checkout"]);
        assert!(near_matches("zebra", known).is_empty());
    }
}
