//! Inspects the agentflow server entry in Claude Code's configuration, for the hooks and the status
//! line. A correct entry does not prove that the server runs; only a call to `flow_ping` does.

use std::path::PathBuf;

use serde::Serialize;

use crate::config::host::HostEnv;
use crate::error::Result;
use crate::install::mode::Mode;
use crate::install::{self, Entry, claude};
use crate::ops::Context;
use crate::ops::health::{self, ProjectSummary};

/// The state of the server entry. The `hook` commands print it under the key `mcp`.
#[derive(Serialize)]
pub struct ServerConfig {
    /// Whether the entry exists.
    configured: bool,
    /// Whether the entry exists and its paths are usable.
    paths_ok: bool,
    pub status: ServerStatus,
    /// A sentence that explains `status`.
    reason: String,
    /// The database path that the entry gives to the server, if any.
    #[serde(skip)]
    database: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ServerStatus {
    /// There is no entry, or the configuration cannot be read.
    Missing,
    /// The entry exists, but the server cannot start from it.
    BrokenPath,
    Configured,
}

impl ServerConfig {
    /// Reads the entry that applies to the mode's project.
    pub fn probe(env: &HostEnv, mode: &Mode) -> Self {
        let classify = |entry: Entry| match entry.launch_problem(&mode.project) {
            Some(problem) => (ServerStatus::BrokenPath, problem, entry.database),
            None => (
                ServerStatus::Configured,
                format!("The server is set up in {}.", entry.file.display()),
                entry.database,
            ),
        };
        let (status, reason, database) = match claude::entry(env, &mode.project) {
            Ok(Some(entry)) => classify(entry),
            Ok(None) => (
                ServerStatus::Missing,
                "Claude Code has no server named agentflow.".into(),
                None,
            ),
            Err(error) => (ServerStatus::Missing, error.to_string(), None),
        };
        let configured = status != ServerStatus::Missing;
        let paths_ok = status == ServerStatus::Configured;
        Self {
            configured,
            paths_ok,
            status,
            reason,
            database,
        }
    }

    /// Returns a warning that includes the fix, or `None` if the entry is correct.
    pub fn alert(&self) -> Option<String> {
        (!self.paths_ok).then(|| {
            format!(
                "{} Run `agentflow install claude`, then restart Claude Code.",
                self.reason
            )
        })
    }

    /// Returns a short summary of the mode's project, or `None` if the project does not exist.
    ///
    /// The summary is read from the database that the entry names. The hook inherits the host's
    /// environment, which may point to a different database.
    pub fn glance(&self, cx: &Context, mode: &Mode) -> Result<Option<ProjectSummary>> {
        let database = self.database.clone().filter(|path| path.is_absolute());
        let cx = database.map_or_else(
            || cx.clone(),
            |database| install::with_database(cx, database),
        );
        health::project_summary(&cx, &mode.project, mode.namespace(), mode.dag())
    }
}
