//! Finds the secrets that a change adds.

use super::test_syntax;
use crate::error::Result;
use crate::git::{DiffEntry, FileStatus, FileVersion, Repo};
use crate::model::flag::{Flag, FlagKind, dependency_folder};
use crate::pattern::Pattern;
use crate::secrets::{Found, Scanner, SecretKind, Secrets};

/// The number of secrets that are noted for one file, besides the user's own.
const MAX_PER_FILE: usize = 30;
/// The number of values that are looked up in the repository. Any others count as new.
const MAX_LOOKUPS: usize = 200;
/// The number of bytes by which a value is looked up.
const MAX_VALUE_BYTES: usize = 1024;

pub(super) const PRIVATE_FILE: &str = "a file whose name is usual for credentials";

/// A secret in a file.
pub(super) struct Leak {
    pub path: String,
    pub line: u64,
    /// What the secret is, as a noun phrase.
    pub description: String,
    pub is_own: bool,
    value: String,
}

impl Leak {
    pub fn flag(&self) -> Flag {
        let detail = format!("The file contains {}.", self.description);
        Flag::new(FlagKind::Secret, &self.path, Some(self.line), detail)
    }
}

/// Collects the secrets in the lines that it is given.
pub(super) struct LeakFinder<'a> {
    secrets: &'a Secrets,
    leaks: Vec<Leak>,
    path: String,
    scanner: Scanner,
    /// The index in `leaks` at which the current file's begin.
    first_in_file: usize,
}

impl<'a> LeakFinder<'a> {
    pub fn new(secrets: &'a Secrets) -> Self {
        Self {
            secrets,
            leaks: Vec::new(),
            path: String::new(),
            scanner: Scanner::default(),
            first_in_file: 0,
        }
    }

    pub fn begin_file(&mut self, path: &str) {
        path.clone_into(&mut self.path);
        self.scanner = Scanner::default();
        self.first_in_file = self.leaks.len();
    }

    /// Reads the next line of the current file. A line that is not new only provides context.
    pub fn read(&mut self, number: u64, line: &[u8], is_new: bool) {
        for Found { range, kind } in self.scanner.scan_file(self.secrets, line) {
            let is_own = matches!(kind, SecretKind::Own(_));
            let in_file = &self.leaks[self.first_in_file..];
            if !is_new || (!is_own && in_file.len() >= MAX_PER_FILE) {
                continue;
            }
            let value = &line[range];
            let value = String::from_utf8_lossy(&value[..value.len().min(MAX_VALUE_BYTES)]);
            if in_file.iter().all(|leak| leak.value != value)
                && let Some(description) = describe(kind, &self.path)
            {
                self.leaks.push(Leak {
                    path: self.path.clone(),
                    line: number,
                    description,
                    is_own,
                    value: value.into_owned(),
                });
            }
        }
    }

    /// Reads every line of the given file versions as new.
    pub fn read_whole(&mut self, repo: &Repo, files: &[FileVersion]) -> Result<()> {
        let mut current_id = String::new();
        repo.read_lines_of(files, |file, number, line| {
            if file.id != current_id || file.path != self.path {
                current_id.clone_from(&file.id);
                self.begin_file(&file.path);
            }
            self.read(number, line, true);
        })
    }

    /// Returns the secrets that none of the commits or trees in `versions` contains.
    pub fn new_since(mut self, repo: &Repo, versions: &[&str]) -> Result<Vec<Leak>> {
        self.leaks.sort_by_key(|leak| !leak.is_own);
        for version in versions {
            let mut values = Vec::new();
            for leak in &self.leaks {
                if values.len() < MAX_LOOKUPS && !values.contains(&leak.value.as_str()) {
                    values.push(&leak.value);
                }
            }
            let known = repo.values_in(version, &values)?;
            self.leaks.retain(|leak| !known.contains(&leak.value));
        }
        Ok(self.leaks)
    }
}

/// Describes a secret, or returns `None` if its kind is not worth a flag in the file at `path`.
fn describe(kind: SecretKind, path: &str) -> Option<String> {
    let what = match kind {
        SecretKind::Own(secret) => return Some(secret.origin.clone()),
        // The whole folder is flagged.
        _ if dependency_folder(path).is_some() => return None,
        SecretKind::Token => "an access token",
        SecretKind::PrivateKey => "a private key",
        // Tests are full of made-up passwords.
        _ if test_syntax::belongs_to_tests(path) => return None,
        SecretKind::UrlPassword => "a password in a URL",
        SecretKind::AssignedValue => "a key or a password",
    };
    Some(format!("what looks like {what}"))
}

/// Flags a new file that holds credentials by convention, whatever its content.
pub(super) fn private_file(DiffEntry { file, .. }: &DiffEntry) -> Option<Flag> {
    (file.status == FileStatus::Added && is_private_name(&file.path)).then(|| {
        let detail = format!("The change adds {PRIVATE_FILE}.");
        Flag::new(FlagKind::Secret, &file.path, None, detail)
    })
}

pub(super) fn is_private_name(path: &str) -> bool {
    static PRIVATE_NAME: Pattern = Pattern::new(
        r"(?x)(?:^|/)(?:\.env(?:\.[\w.]*local|\.prod|\.production)?|\.netrc|\.pgpass
            |\.git-credentials|master\.key|[^/]+\.(?:p12|pfx|jks))$",
    );
    PRIVATE_NAME.matches(path) && !test_syntax::belongs_to_tests(path)
}
