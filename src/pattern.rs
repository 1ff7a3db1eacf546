//! Regular expressions for large inputs, such as diffs and logs.
//!
//! They search bytes, and their classes such as `\w` are ASCII. They use the `regex` crate, because
//! `regex-lite` would take minutes for a few hundred megabytes.

use std::ops::Deref;
use std::sync::OnceLock;

use regex::bytes::{Regex, RegexBuilder};

/// A fixed regular expression that is compiled on first use.
pub struct Pattern {
    source: &'static str,
    compiled: OnceLock<Regex>,
}

impl Pattern {
    pub const fn new(source: &'static str) -> Self {
        Self {
            source,
            compiled: OnceLock::new(),
        }
    }

    /// Returns whether the pattern occurs in `text`.
    pub fn matches(&self, text: &str) -> bool {
        self.is_match(text.as_bytes())
    }

    /// Returns, for each match in `text`, the first group that matched, or else the whole match.
    pub fn extract<'a>(&self, text: &'a str) -> impl Iterator<Item = &'a str> {
        self.captures_iter(text.as_bytes()).filter_map(|found| {
            let part = found.iter().skip(1).flatten().next().or(found.get(0))?;
            text.get(part.range())
        })
    }
}

impl Deref for Pattern {
    type Target = Regex;

    fn deref(&self) -> &Regex {
        self.compiled.get_or_init(|| compile(self.source))
    }
}

/// Compiles a regular expression that is part of the program. Never pass it a user's text.
pub fn compile(source: &str) -> Regex {
    RegexBuilder::new(source)
        .unicode(false)
        .build()
        .expect("the patterns are fixed, and the tests compile them")
}
