//! Finds the runtime (agent CLI) that a job may launch. Only the trusted configuration can enable
//! one.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::agents::{Adapter, Launch, UserSettings};
use crate::config::{ProjectConfig, RuntimeConfig, agent_settings};
use crate::error::{Code, Error, Fault, Result};
use crate::model::NamespaceId;
use crate::model::runtime::{CostReporting, KNOWN_RUNTIMES};
use crate::model::text::short_list;
use crate::ops::Context;
use crate::ops::base::trust;

/// An enabled runtime, with the project's settings that its agents need.
#[derive(Clone)]
pub struct Runtime {
    pub name: String,
    pub(super) adapter: Adapter,
    /// How long a task may go without a sign of life before it is stale.
    pub(super) stale_after: Duration,
    /// The untracked files that a new checkout needs.
    pub(super) copy: Vec<String>,
    checks: Vec<Vec<String>>,
    /// The longest timeout of any check.
    check_time_limit: Duration,
    main_checkout: Option<PathBuf>,
    config: RuntimeConfig,
}

impl Runtime {
    pub fn cost_reporting(&self) -> CostReporting {
        self.adapter.cost_reporting(&self.name)
    }

    /// Returns what an agent should know about the runtime's restrictions. The text is empty, or
    /// starts with a space.
    pub(super) fn caveat(&self) -> &'static str {
        self.adapter.caveat()
    }

    /// Returns the command lines of the project's checks.
    pub(super) fn check_lines(&self) -> Vec<String> {
        self.checks
            .iter()
            .filter_map(|check| shlex::try_join(check.iter().map(String::as_str)).ok())
            .collect()
    }

    /// Returns the further commands that the configuration allows agents to run.
    pub(super) fn allowed(&self) -> &[String] {
        &self.config.allow
    }

    /// Returns the launch settings that are the same for every job in `dir`.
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
            program: self.config.run.clone(),
            args: self.config.args.clone(),
            dir: dir.to_owned(),
            checks: self.checks.clone(),
            check_time_limit: self.check_time_limit,
            allow: self.config.allow.clone(),
            user_settings,
            ..Launch::default()
        }
    }
}

/// Returns the named runtime, or else the only one that is enabled.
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
        name: name.clone(),
        adapter: Adapter::for_runtime(name, &entry.run, entry.protocol),
        stale_after: config.stale_after(),
        copy: config.worktree.copy.clone(),
        checks: checks.map(|operation| operation.run.clone()).collect(),
        check_time_limit: Duration::from_secs(longest_timeout.unwrap_or(0)),
        main_checkout: namespace.workdir().map(Path::to_owned),
        config: entry.clone(),
    })
}

fn choose<'a>(
    config: &'a ProjectConfig,
    name: Option<&str>,
) -> Result<(&'a String, &'a RuntimeConfig)> {
    let enabled = config.runtimes.iter().filter(|(_, entry)| entry.enabled);
    let enabled_names = short_list(enabled.clone().map(|(name, _)| name));
    let matching: Vec<_> = enabled
        .filter(|(known, _)| name.is_none_or(|name| name == *known))
        .collect();
    let mut disabled = Vec::new();
    if !config.execution.enabled {
        disabled.push("[execution]".to_owned());
    }
    if matching.is_empty() {
        disabled.push(format!("[runtimes.{}]", name.unwrap_or("NAME")));
    }
    let (message, hint) = match matching[..] {
        [only] if disabled.is_empty() => return Ok(only),
        _ if disabled.is_empty() => (
            format!("Several runtimes are enabled: {enabled_names}."),
            "Name one, with --runtime or the agent node's `runtime`.".to_owned(),
        ),
        _ => {
            let others = if matching.is_empty() && !enabled_names.is_empty() {
                format!(" Enabled: {enabled_names}.")
            } else {
                String::new()
            };
            (
                format!(
                    "No agent may be started until agentflow.toml enables {}.{others}",
                    disabled.join(" and ")
                ),
                format!(
                    "A person must set `enabled = true` there and run `agentflow trust`. If there \
                     is no such file yet, `agentflow init` writes one. A runtime is {}, or any \
                     name with a `run` command.",
                    short_list(KNOWN_RUNTIMES.iter().map(|known| known.name))
                ),
            )
        }
    };
    Err(Error::new(Code::ConfigInvalid, message, hint).with_fault(Fault::NeedsPerson))
}
