//! Flags: changes that the checks cannot judge, and that a reviewer must therefore look at.
//! `ops::flags` finds them.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::pattern::Pattern;

/// What a flag is about. Flags are listed in the order of these variants.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum FlagKind {
    /// Something looks like a secret.
    Secret,
    /// The definition of a CI job has changed.
    CiConfig,
    /// What the checks run has changed: a test script, or the settings of a test or lint tool.
    CheckConfig,
    /// A test file was deleted, and its tests are nowhere else.
    TestFileDeleted,
    TestsRemoved,
    TestsSkipped,
    /// A file that instructs or configures agents has changed.
    AgentInstructions,
    LargeFile,
    /// A folder of installed dependencies was added.
    DependencyFolder,
}

/// One flag. A file has at most one flag of each kind.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Flag {
    pub kind: FlagKind,
    /// The file or folder, relative to the repository's root.
    pub path: String,
    /// The line to look at in the new version of the file, if there is one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<u64>,
    /// A sentence that says what was found. It never contains a secret.
    pub detail: String,
}

impl Flag {
    pub fn new(kind: FlagKind, path: &str, line: Option<u64>, detail: impl Into<String>) -> Self {
        Self {
            kind,
            path: path.to_owned(),
            line,
            detail: detail.into(),
        }
    }

    /// Returns the path and the line, as in `src/lib.rs:12`, without control characters.
    pub fn location(&self) -> String {
        let line = self.line.map(|line| format!(":{line}"));
        self.path.replace(char::is_control, "?") + &line.unwrap_or_default()
    }
}

impl fmt::Display for Flag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.location(), self.detail)
    }
}

/// Returns the folder of installed dependencies that contains `path`, if there is one.
pub fn dependency_folder(path: &str) -> Option<&str> {
    static FOLDER: Pattern = Pattern::new(
        r"(?x)^((?:[^/]+/)*?
            (?:node_modules|bower_components|\.pnpm-store|\.?venv|\.tox|\.nox|__pypackages__
              |site-packages|Pods|vendor/bundle))/",
    );
    FOLDER.extract(path).next()
}
