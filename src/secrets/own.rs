//! The user's own secrets.
//!
//! An own secret is a value from the environment or from a copied file that has a secret-looking
//! name or format and is long enough not to occur by chance. A value that the repository already
//! contains, such as a default password for development, is no secret.

use std::fmt;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, LazyLock, OnceLock};

use aho_corasick::{AhoCorasick, MatchKind};

use super::formats::{self, PrivateKeys};
use super::is_secret_variable;
use super::variables::is_secret_name;

/// One of the user's own secrets.
pub struct OwnSecret {
    /// Where the value comes from, for a message that must not show the value.
    pub origin: String,
    value: String,
    is_in_repository: OnceLock<bool>,
}

impl OwnSecret {
    /// The length from which a value can be an own secret.
    pub const MIN_LENGTH: usize = 12;
}

/// The user's own secrets in one project. They are read on first use, and clones share them.
#[derive(Clone)]
pub struct Secrets {
    list: Arc<LazyLock<List, Box<dyn FnOnce() -> List + Send>>>,
    is_in_repository: Arc<dyn Fn(&str) -> bool + Send + Sync>,
}

struct List {
    secrets: Vec<OwnSecret>,
    /// Finds the values of `secrets`. It is `None` if there are none.
    searcher: Option<AhoCorasick>,
}

impl Secrets {
    /// Collects the secrets of this process's environment and of the copied files.
    ///
    /// `read_files` returns the name and content of each copied file. `is_in_repository` may be
    /// slow, so it is asked only about a value that is about to be redacted, and only once.
    pub fn new(
        read_files: impl FnOnce() -> Vec<(String, String)> + Send + 'static,
        is_in_repository: impl Fn(&str) -> bool + Send + Sync + 'static,
    ) -> Self {
        let read = || {
            let mut secrets = Vec::new();
            for (name, value) in std::env::vars_os() {
                let name = name.to_string_lossy();
                let origin = || format!("the value of the variable {name}");
                let value = value.to_string_lossy();
                add(&mut secrets, in_variable(&name, &value), origin);
            }
            for (name, content) in read_files() {
                let origin = || format!("a secret from the user's file {name}");
                add(&mut secrets, in_file(&name, &content), origin);
            }
            List::of(secrets)
        };
        Self {
            list: Arc::new(LazyLock::new(Box::new(read))),
            is_in_repository: Arc::new(is_in_repository),
        }
    }

    /// Finds the own secrets in `text`, including those that the repository contains.
    pub(super) fn find(&self, text: &[u8]) -> Vec<(Range<usize>, &OwnSecret)> {
        let List { secrets, searcher } = &**self.list;
        searcher
            .iter()
            .flat_map(|searcher| searcher.find_iter(text))
            .map(|found| (found.range(), &secrets[found.pattern().as_usize()]))
            .collect()
    }

    pub(super) fn is_in_repository(&self, secret: &OwnSecret) -> bool {
        *secret
            .is_in_repository
            .get_or_init(|| (self.is_in_repository)(&secret.value))
    }
}

/// The secrets of the environment alone, for output that belongs to no project.
impl Default for Secrets {
    fn default() -> Self {
        Self::new(Vec::new, |_| false)
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secrets")
    }
}

impl List {
    fn of(secrets: Vec<OwnSecret>) -> Self {
        let build = || {
            AhoCorasick::builder()
                .match_kind(MatchKind::LeftmostLongest)
                .build(secrets.iter().map(|secret| &secret.value))
                .ok()
        };
        let searcher = if secrets.is_empty() { None } else { build() };
        Self { secrets, searcher }
    }
}

fn add(secrets: &mut Vec<OwnSecret>, values: Vec<&str>, origin: impl Fn() -> String) {
    let is_long = |value: &&str| value.chars().count() >= OwnSecret::MIN_LENGTH;
    secrets.extend(values.into_iter().filter(is_long).map(|value| OwnSecret {
        origin: origin(),
        value: value.to_owned(),
        is_in_repository: OnceLock::new(),
    }));
}

/// Returns the secrets in the value of a variable.
fn in_variable<'a>(name: &str, value: &'a str) -> Vec<&'a str> {
    if !is_secret_variable(name, value) {
        return Vec::new();
    }
    let value = value.trim();
    let mut found = by_format(value);
    if is_secret_name(name) && !value.contains('\n') && !refers_elsewhere(value) {
        found.push(value);
    }
    found
}

/// Returns the secrets in a file: in its settings, or its whole content if it is like `master.key`.
fn in_file<'a>(name: &str, content: &'a str) -> Vec<&'a str> {
    let mut found = by_format(content);
    for line in content.lines() {
        let bytes = line.as_bytes();
        for (name, value) in formats::assignments(bytes).chain(formats::env_setting(bytes)) {
            found.extend(in_variable(name, line.get(value).unwrap_or_default()));
        }
    }
    if content.split_whitespace().count() == 1 {
        let file_name = name.rsplit('/').next().unwrap_or(name);
        found.extend(in_variable(file_name, content));
    }
    found
}

/// Returns whether a value only says where the secret is: in a file, or in another variable.
fn refers_elsewhere(value: &str) -> bool {
    let is_absolute_path = Path::new(value).is_absolute()
        && (value.contains('.') || Path::new(value).parent().is_some_and(Path::exists));
    is_absolute_path
        || ["./", "../", "~/", "${"]
            .iter()
            .any(|start| value.starts_with(start))
}

fn by_format(text: &str) -> Vec<&str> {
    let mut keys = PrivateKeys::default();
    let mut found = Vec::new();
    for line in text.lines() {
        let bytes = line.as_bytes();
        let passwords = formats::url_passwords(bytes).filter(|password| !password.is_example);
        // A short password could occur by chance, so it counts only as part of its URL.
        let passwords = passwords.map(|password| match password.range {
            range if range.len() >= OwnSecret::MIN_LENGTH => range,
            range => surrounding_word(line, range),
        });
        let ranges = formats::tokens(bytes)
            .chain(passwords)
            .chain(keys.find(bytes));
        found.extend(ranges.filter_map(|range| line.get(range)));
    }
    found
}

fn surrounding_word(line: &str, range: Range<usize>) -> Range<usize> {
    const SEPARATORS: [char; 5] = [' ', '\t', '"', '\'', '='];
    let start = line[..range.start].rfind(SEPARATORS).map_or(0, |at| at + 1);
    let end = line[range.end..].find(SEPARATORS);
    start..end.map_or(line.len(), |at| range.end + at)
}
