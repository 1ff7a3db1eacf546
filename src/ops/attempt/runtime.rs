//! Which program may be spawned. Only the trusted configuration says so.

use std::time::Duration;

use crate::agents::{Adapter, Launch};
use crate::config::{self, ProjectConfig};
use crate::error::{Code, Error, Result};
use crate::model::NamespaceId;
use crate::model::text::some_of;
use crate::ops::Context;
use crate::ops::base::trust;

/// Proof that execution and this runtime are both enabled.
pub struct Runtime {
    pub name: String,
    pub(super) adapter: Adapter,
    pub(super) stale_after: Duration,
    /// Files that a new checkout needs.
    pub(super) copy: Vec<String>,
    pub(super) checks: Vec<Vec<String>>,
    entry: config::Runtime,
}

impl Runtime {
    pub fn may_report_cost(&self) -> bool {
        self.adapter != Adapter::Codex
    }

    pub(super) fn launch(&self) -> Launch<'_> {
        Launch { program: &self.entry.run, args: &self.entry.args, checks: &self.checks, ..Launch::default() }
    }
}

/// The runtime of that name, or else the only one that is enabled. A refusal says what is missing.
pub fn runtime(cx: &Context, ns: &NamespaceId, name: Option<&str>) -> Result<Runtime> {
    let config = trust::in_force(cx, &cx.store.read(|db| db.namespace(ns))?)?;
    let (name, entry) = choose(&config, name)?;
    let checks = config.review.checks.iter().filter_map(|check| config.operations.get(check));
    Ok(Runtime {
        name: name.clone(),
        adapter: Adapter::for_runtime(name),
        stale_after: Duration::from_secs(config.team.stale_after_seconds),
        copy: config.worktree.copy.clone(),
        checks: checks.map(|operation| operation.run.clone()).collect(),
        entry: entry.clone(),
    })
}

fn choose<'a>(config: &'a ProjectConfig, name: Option<&str>) -> Result<(&'a String, &'a config::Runtime)> {
    let enabled = config.runtimes.iter().filter(|(_, entry)| entry.enabled);
    let names = some_of(enabled.clone().map(|(name, _)| name));
    let fitting: Vec<_> = enabled.filter(|(known, _)| name.is_none_or(|name| name == *known)).collect();
    let mut off = Vec::new();
    if !config.execution.enabled {
        off.push("[execution]".to_owned());
    }
    if fitting.is_empty() {
        off.push(format!("[runtimes.{}]", name.unwrap_or("NAME")));
    }
    let (message, hint) = match fitting[..] {
        [only] if off.is_empty() => return Ok(only),
        _ if off.is_empty() => (
            format!("Several runtimes are enabled: {names}."),
            "Name one, with --runtime or the agent node's `runtime`.".to_owned(),
        ),
        _ => {
            let others =
                if fitting.is_empty() && !names.is_empty() { format!(" Enabled: {names}.") } else { String::new() };
            (
                format!("No agent may be started until agentflow.toml enables {}.{others}", off.join(" and ")),
                "A person sets `enabled = true` there and runs `agentflow trust`. A runtime is claude, codex, or any \
                 name with a `run` command."
                    .to_owned(),
            )
        }
    };
    Err(Error::new(Code::ConfigInvalid, message, hint))
}
