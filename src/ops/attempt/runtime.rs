//! Which program may be spawned. Only the trusted configuration says so.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::agents::{Adapter, Launch, UserSettings};
use crate::config::{self, ProjectConfig, agent_settings};
use crate::error::{Code, Error, Fault, Result};
use crate::model::NamespaceId;
use crate::model::runtime::{CostReporting, KNOWN_RUNTIMES};
use crate::model::text::short_list;
use crate::ops::Context;
use crate::ops::base::trust;

/// Proof that execution and this runtime are both enabled.
#[derive(Clone)]
pub struct Runtime {
    pub name: String,
    pub(super) adapter: Adapter,
    pub(super) stale_after: Duration,
    /// Files that a new checkout needs.
    pub(super) copy: Vec<String>,
    checks: Vec<Vec<String>>,
    check_time_limit: Duration,
    main_checkout: Option<PathBuf>,
    entry: config::RuntimeConfig,
}

impl Runtime {
    pub fn may_report_cost(&self) -> bool {
        self.cost_reporting() != CostReporting::Never
    }

    pub fn cost_reporting(&self) -> CostReporting {
        self.adapter.cost_reporting(&self.name)
    }

    /// What its agents should know of the limits that they run under, as sentences that follow others.
    pub fn caveat(&self) -> &'static str {
        self.adapter.caveat()
    }

    pub fn check_lines(&self) -> Vec<String> {
        self.checks
            .iter()
            .filter_map(|check| shlex::try_join(check.iter().map(String::as_str)).ok())
            .collect()
    }

    pub(super) fn allowed(&self) -> &[String] {
        &self.entry.allow
    }

    /// Lets its agents run one more command line.
    pub fn allow(&mut self, line: String) {
        self.entry.allow.push(line);
    }

    pub(super) fn launch_in(&self, dir: &Path) -> Launch {
        let user_settings = match self.adapter {
            Adapter::Codex => {
                let (codex_user_config, codex_project_config) =
                    agent_settings::read_codex_configs(dir);
                UserSettings {
                    codex_user_config,
                    codex_project_config,
                    ..UserSettings::default()
                }
            }
            _ => UserSettings {
                opencode_config: agent_settings::read_opencode_config(),
                gemini_trusts_project: self
                    .main_checkout
                    .as_deref()
                    .is_some_and(agent_settings::gemini_trusts),
                ..UserSettings::default()
            },
        };
        Launch {
            name: self.name.clone(),
            program: self.entry.run.clone(),
            args: self.entry.args.clone(),
            dir: dir.to_owned(),
            checks: self.checks.clone(),
            check_time_limit: self.check_time_limit,
            allow: self.entry.allow.clone(),
            user_settings,
            ..Launch::default()
        }
    }
}

/// The runtime of that name, or else the only one that is enabled. A refusal says what is missing.
pub fn runtime(cx: &Context, ns: &NamespaceId, name: Option<&str>) -> Result<Runtime> {
    let namespace = cx.store.read(|db| db.namespace(ns))?;
    let config = trust::effective_config(cx, &namespace)?;
    let (name, entry) = choose(&config, name)?;
    let checks = config
        .review
        .checks
        .iter()
        .filter_map(|check| config.operations.get(check));
    let longest_timeout = checks.clone().map(|check| check.timeout_seconds).max();
    Ok(Runtime {
        check_time_limit: Duration::from_secs(longest_timeout.unwrap_or(0)),
        main_checkout: namespace.workdir().map(Path::to_owned),
        name: name.clone(),
        adapter: Adapter::for_runtime(name, &entry.run, entry.protocol),
        stale_after: config.stale_after(),
        copy: config.worktree.copy.clone(),
        checks: checks.map(|operation| operation.run.clone()).collect(),
        entry: entry.clone(),
    })
}

fn choose<'a>(
    config: &'a ProjectConfig,
    name: Option<&str>,
) -> Result<(&'a String, &'a config::RuntimeConfig)> {
    let enabled = config.runtimes.iter().filter(|(_, entry)| entry.enabled);
    let names = short_list(enabled.clone().map(|(name, _)| name));
    let fitting: Vec<_> = enabled
        .filter(|(known, _)| name.is_none_or(|name| name == *known))
        .collect();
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
            let others = if fitting.is_empty() && !names.is_empty() {
                format!(" Enabled: {names}.")
            } else {
                String::new()
            };
            (
                format!(
                    "No agent may be started until agentflow.toml enables {}.{others}",
                    off.join(" and ")
                ),
                format!(
                    "A person must set `enabled = true` there and run `agentflow trust`; with no such file yet, \
                     `agentflow init` writes one. A runtime is {}, or any name with a `run` command.",
                    short_list(KNOWN_RUNTIMES.iter().map(|known| known.name))
                ),
            )
        }
    };
    Err(Error::new(Code::ConfigInvalid, message, hint).with_fault(Fault::NeedsPerson))
}
