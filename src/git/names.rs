//! Derives safe folder and ref names from any text, and validates branch names.

use sha2::{Digest, Sha256};

use crate::error::{Error, Result};

/// The maximum length of the readable part of a safe name.
const SLUG_CHARS: usize = 32;
/// The number of hash bytes in a safe name. Each becomes two hexadecimal digits.
const HASH_BYTES: usize = 6;
/// The maximum length of one slash-separated part of a branch name. A ref is stored as a file, and
/// its name must leave room for the suffix `.lock`.
const MAX_PART_BYTES: usize = 250;
const MAX_BRANCH_BYTES: usize = 1000;

/// Turns any text into a name that is valid both as a file name and as one part of a ref name.
///
/// The name consists of a readable slug of `text` and a hash of `salt` and `text`. The hash keeps
/// texts with the same slug distinct.
pub fn safe_name(text: &str, salt: &[&str]) -> String {
    let mut hash = Sha256::new();
    for part in salt.iter().chain([&text]) {
        hash.update((part.len() as u64).to_le_bytes());
        hash.update(part);
    }
    let hash = hex::encode(&hash.finalize()[..HASH_BYTES]);
    let words: Vec<&str> = text
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    let mut slug = words.join("-").to_ascii_lowercase();
    slug.truncate(SLUG_CHARS);
    if slug.is_empty() {
        hash
    } else {
        format!("{}-{hash}", slug.trim_end_matches('-'))
    }
}

/// Fails with an explanation if git does not allow `name` as a branch name.
pub fn check_branch_name(name: &str) -> Result<()> {
    let Some(cause) = why_invalid(name) else {
        return Ok(());
    };
    let shown: String = name.chars().take(200).collect();
    Err(Error::invalid(
        format!("Git does not allow a branch named {shown:?}: {cause}."),
        "Use a branch name such as `feat/login`.",
    ))
}

/// Returns the reason why `name` is not a valid branch name, or `None` if it is valid.
fn why_invalid(name: &str) -> Option<String> {
    if let Some(bad) = name
        .chars()
        .find(|c| c.is_ascii_control() || " ~^:?*[\\".contains(*c))
    {
        return Some(if bad == ' ' {
            "it contains a space".into()
        } else {
            format!("it contains {bad:?}")
        });
    }
    if let Some(bad) = ["..", "@{", "//"]
        .into_iter()
        .find(|bad| name.contains(bad))
    {
        return Some(format!("it contains `{bad}`"));
    }
    let any_part = |test: fn(&str) -> bool| name.split('/').any(test);
    let rules = [
        (name.is_empty(), "it is empty"),
        (matches!(name, "HEAD" | "@"), "git reserves that name"),
        (name.starts_with(['-', '/']), "it starts with `-` or `/`"),
        (name.ends_with(['.', '/']), "it ends with `.` or `/`"),
        (
            any_part(|part| part.starts_with('.')),
            "a part of it starts with `.`",
        ),
        (
            any_part(|part| part.ends_with(".lock")),
            "a part of it ends with `.lock`",
        ),
        (
            name.len() > MAX_BRANCH_BYTES || any_part(|part| part.len() > MAX_PART_BYTES),
            "it is too long",
        ),
    ];
    rules
        .into_iter()
        .find(|(found, _)| *found)
        .map(|(_, cause)| cause.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn random_name(random: &mut fastrand::Rng) -> String {
        let pieces = [
            "a", "B", "/", ".", ".lock", "-", "@", "{", " ", "数", "~", "HEAD", "x", "y",
        ];
        (0..random.usize(..5))
            .map(|_| pieces[random.usize(..pieces.len())])
            .collect()
    }

    #[test]
    fn branch_name_validation_agrees_with_git() {
        let mut random = fastrand::Rng::with_seed(1);
        let dir = tempfile::tempdir().unwrap();
        for name in (0..200)
            .map(|_| random_name(&mut random))
            .filter(|name| name != "@")
        {
            let git =
                crate::git::command::Git::new(dir.path(), &["check-ref-format", "--branch", &name]);
            assert_eq!(
                check_branch_name(&name).is_ok(),
                git.run().is_ok(),
                "{name:?}"
            );
        }
    }

    #[test]
    fn safe_names_are_valid_and_distinct_whatever_the_letter_case() {
        let mut random = fastrand::Rng::with_seed(2);
        let mut seen = std::collections::HashMap::new();
        for _ in 0..3000 {
            let input = (random_name(&mut random), random_name(&mut random));
            let name = safe_name(&input.0, &[&input.1]);
            assert!(
                check_branch_name(&name).is_ok() && !name.contains(['/', '.']),
                "{name}"
            );
            assert_eq!(
                *seen
                    .entry(name.to_lowercase())
                    .or_insert_with(|| input.clone()),
                input
            );
        }
    }
}
