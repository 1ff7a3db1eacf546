//! Finds every kind of secret in a text, one line at a time.

use std::ops::Range;

use super::formats::{self, PrivateKeys};
use super::own::{OwnSecret, Secrets};
use super::variables::is_secret_name;
use crate::pattern::Pattern;

/// A secret in a line.
pub struct Found<'a> {
    pub range: Range<usize>,
    pub kind: SecretKind<'a>,
}

#[derive(Clone, Copy)]
pub enum SecretKind<'a> {
    /// One of the user's own secrets. The repository may contain it already.
    Own(&'a OwnSecret),
    Token,
    PrivateKey,
    UrlPassword,
    /// A random-looking value that a file assigns to a name such as `api_key`.
    AssignedValue,
}

/// Finds secrets in the consecutive lines of one text. It remembers whether a private key has
/// begun, so each text needs its own scanner.
#[derive(Default)]
pub struct Scanner {
    keys: PrivateKeys,
}

impl Scanner {
    /// Returns the secrets in a line of a program's output. They may overlap.
    pub(super) fn scan_output<'a>(&mut self, secrets: &'a Secrets, line: &[u8]) -> Vec<Found<'a>> {
        self.scan(secrets, line, |_| true)
    }

    /// Returns the secrets in a line of a file. They may overlap.
    ///
    /// Unlike output, files are full of example URLs, and hold secrets of no known format.
    pub fn scan_file<'a>(&mut self, secrets: &'a Secrets, line: &[u8]) -> Vec<Found<'a>> {
        /// Rules out most lines quickly.
        static MAY_NAME_SECRET: Pattern = Pattern::new(r"(?i)key|token|secret|pass|credential");
        let is_real = |password: &formats::UrlPassword| {
            !password.is_example && password.range.len() >= MIN_PASSWORD_LENGTH
        };
        let mut found = self.scan(secrets, line, is_real);
        if MAY_NAME_SECRET.is_match(line) {
            let values = formats::assignments(line).filter(|(name, value)| {
                formats::looks_random(&line[value.clone()]) && is_secret_name(name)
            });
            found.extend(values.map(|(_, range)| Found {
                range,
                kind: SecretKind::AssignedValue,
            }));
        }
        found
    }

    fn scan<'a>(
        &mut self,
        secrets: &'a Secrets,
        line: &[u8],
        counts: impl Fn(&formats::UrlPassword) -> bool,
    ) -> Vec<Found<'a>> {
        let own = secrets.find(line).into_iter();
        let passwords = formats::url_passwords(line).filter(counts);
        let keys = self.keys.find(line).into_iter();
        own.map(|(range, secret)| (range, SecretKind::Own(secret)))
            .chain(formats::tokens(line).map(|range| (range, SecretKind::Token)))
            .chain(keys.map(|range| (range, SecretKind::PrivateKey)))
            .chain(passwords.map(|password| (password.range, SecretKind::UrlPassword)))
            .map(|(range, kind)| Found { range, kind })
            .collect()
    }
}

/// The length from which a password in a file's URL is taken seriously.
const MIN_PASSWORD_LENGTH: usize = 8;
