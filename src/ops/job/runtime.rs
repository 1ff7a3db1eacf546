//! Finds the runtime (agent CLI) that a job may launch. Only the trusted configuration can enable
//! one.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::agents::{Adapter, Launch, UserSettings};
use crate::config::{ProjectConfig, RolesConfig, RuntimeConfig, agent_settings};
use crate::error::{Code, Error, Fault, Result};
use crate::model::NamespaceId;
use crate::model::job::AgentRole;
use crate::model::runtime::{CostReporting, KNOWN_RUNTIMES};
use crate::model::text::{command_list, short_list};
use crate::ops::Context;
use crate::ops::base::trust;
use crate::sandbox::Status;

const FULL_SHELL: &str = " You may run any command, such as one test, a script or a server. Leave \
    git's writing commands (add, commit, checkout, stash, mv and the like) to agentflow: use plain \
    `mv` and `rm`, and `git show REV:PATH` for an earlier version of a file.";
const CONFINED: &str = " A sandbox lets you write only this checkout, the temporary folders and \
    the caches of build tools, and it hides the user's credentials.";
/// What Codex is told if it uses its own sandbox, without agentflow's policy.
const CODEX_SANDBOX: &str = " Your commands run in a sandbox, in which mktemp, loopback sockets \
    and ~/.cache may fail. That does not mean that the work is wrong: the checks are run again \
    outside that sandbox.";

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
    formatters: Vec<Vec<String>>,
    pub(super) sandbox_status: Status,
    /// The longest timeout of any check.
    check_time_limit: Duration,
    main_checkout: Option<PathBuf>,
    config: RuntimeConfig,
    roles: RolesConfig,
}

impl Runtime {
    pub fn cost_reporting(&self) -> CostReporting {
        self.adapter.cost_reporting(&self.name)
    }

    /// Returns the model that `[roles]` gives to an agent of this runtime. A model that is meant for
    /// another runtime does not apply, because each has its own names for models.
    pub(super) fn model_for(&self, role: AgentRole, is_last_attempt: bool) -> Option<&str> {
        let role = self.roles.of(role);
        let escalation = role.escalation_model.as_deref().filter(|_| is_last_attempt);
        let is_for_this_runtime = role.runtime.as_ref().is_none_or(|name| *name == self.name);
        escalation
            .or(role.model.as_deref())
            .filter(|_| is_for_this_runtime)
    }

    /// Returns whether the sandbox's policy applies to this runtime's agents. A custom runtime is the
    /// user's own program, so it must ask for that.
    pub(super) fn is_sandboxed(&self) -> bool {
        let is_known = self.adapter.is_built_in_for(&self.name);
        self.sandbox_status != Status::Off && self.config.sandbox.unwrap_or(is_known)
    }

    /// Returns whether agents get a full shell. If not, they get a list of commands.
    pub(super) fn may_run_anything(&self) -> bool {
        let needs_no_policy = match self.adapter {
            Adapter::Command => true,
            Adapter::Acp => self.sandbox_status == Status::External,
            Adapter::Claude | Adapter::Codex => false,
        };
        self.sandbox_status.agents_may_run_anything() && (self.is_sandboxed() || needs_no_policy)
    }

    /// Returns the sentences of a briefing that say what the agent may run, with a leading space.
    pub(super) fn caveat(&self) -> String {
        if self.may_run_anything() {
            let is_confined = self.is_sandboxed() && self.sandbox_status == Status::Confining;
            return [FULL_SHELL, if is_confined { CONFINED } else { "" }].concat();
        } else if self.adapter == Adapter::Codex {
            return CODEX_SANDBOX.to_owned();
        }
        let lines = command_lines(&[&self.checks[..], &self.formatters].concat());
        command_list("You may run these, with any further arguments:", &lines)
            + &command_list("You may also run", &self.config.allow)
    }

    /// Returns the command lines of the project's checks.
    pub(super) fn check_lines(&self) -> Vec<String> {
        command_lines(&self.checks)
    }

    /// Returns the launch settings that are the same for every job in `dir`.
    pub(super) fn launch_in(&self, dir: &Path) -> Launch {
        let user_settings = match self.adapter {
            Adapter::Claude => UserSettings {
                state_folder: agent_settings::claude_folder(),
                claude_layers: agent_settings::read_claude_settings(dir),
                claude_shell: agent_settings::claude_shell(),
                ..UserSettings::default()
            },
            Adapter::Codex => {
                let (codex_user_config, codex_project_config) =
                    agent_settings::read_codex_configs(dir);
                UserSettings {
                    codex_user_config,
                    codex_project_config,
                    state_folder: agent_settings::codex_folder(),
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
            main_checkout: self.main_checkout.clone().unwrap_or_default(),
            checks: [&self.checks[..], &self.formatters].concat(),
            check_time_limit: self.check_time_limit,
            allow: self.config.allow.clone(),
            user_settings,
            ..Launch::default()
        }
    }
}

fn command_lines(commands: &[Vec<String>]) -> Vec<String> {
    let join = |command: &Vec<String>| shlex::try_join(command.iter().map(String::as_str)).ok();
    commands.iter().filter_map(join).collect()
}

/// Returns the named runtime, or else the workers' one, or else the only one that is enabled.
pub fn runtime(cx: &Context, ns: &NamespaceId, name: Option<&str>) -> Result<Runtime> {
    let namespace = cx.store.read(|db| db.namespace(ns))?;
    let config = trust::effective_config(cx, &namespace)?;
    let (name, entry) = choose(&config, name.or(config.roles.worker.runtime.as_deref()))?;
    let checks = config
        .review
        .checks
        .iter()
        .filter_map(|check| config.operations.get(check));
    let formatters = config
        .review
        .format
        .iter()
        .filter_map(|name| config.operations.get(name));
    Ok(Runtime {
        formatters: formatters.map(|operation| operation.run.clone()).collect(),
        sandbox_status: Status::of(config.sandbox.mode)?,
        name: name.clone(),
        adapter: Adapter::for_runtime(name, &entry.run, entry.protocol),
        stale_after: config.stale_after(),
        copy: config.worktree.copy.clone(),
        checks: checks.map(|operation| operation.run.clone()).collect(),
        check_time_limit: config.check_time_limit(),
        main_checkout: namespace.workdir().map(Path::to_owned),
        config: entry.clone(),
        roles: config.roles.clone(),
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
            "Name one, with --runtime, `[roles.worker] runtime` or the agent node's `runtime`."
                .to_owned(),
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
