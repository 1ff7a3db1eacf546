//! What Claude Code's config says of the server. Only a call to `flow_ping` shows that it runs.

use std::path::PathBuf;

use serde::Serialize;

use crate::config::host::HostEnv;
use crate::error::Result;
use crate::install::mode::Mode;
use crate::install::{self, Entry, claude};
use crate::ops::Context;
use crate::ops::health::{self, Glance};

#[derive(Serialize)]
pub struct Server {
    configured: bool,
    paths_ok: bool,
    pub status: ServerStatus,
    reason: String,
    #[serde(skip)]
    database: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ServerStatus {
    Missing,
    BrokenPath,
    Configured,
}

impl Server {
    pub fn probe(env: &HostEnv, mode: &Mode) -> Self {
        let judge = |entry: Entry| match entry.fault(&mode.project) {
            Some(fault) => (ServerStatus::BrokenPath, fault, entry.database),
            None => (
                ServerStatus::Configured,
                format!("It is set up in {}.", entry.file.display()),
                entry.database,
            ),
        };
        let (status, reason, database) = match claude::entry(env, &mode.project) {
            Ok(Some(entry)) => judge(entry),
            Ok(None) => (
                ServerStatus::Missing,
                "Claude Code has no server named agentflow.".into(),
                None,
            ),
            Err(error) => (ServerStatus::Missing, error.message, None),
        };
        let (configured, paths_ok) = (
            status != ServerStatus::Missing,
            status == ServerStatus::Configured,
        );
        Self {
            configured,
            paths_ok,
            status,
            reason,
            database,
        }
    }

    pub fn alert(&self) -> Option<String> {
        (!self.paths_ok).then(|| {
            format!(
                "{} Run `agentflow install claude`, then restart.",
                self.reason
            )
        })
    }

    /// Read from the server's database, which the host's own environment may not name.
    pub fn glance(&self, cx: &Context, mode: &Mode) -> Result<Option<Glance>> {
        let database = self.database.clone().filter(|path| path.is_absolute());
        let cx = database.map_or_else(
            || cx.clone(),
            |database| install::with_database(cx, database),
        );
        health::glance(&cx, &mode.project, mode.namespace(), mode.dag())
    }
}
