//! The inputs of `install` and `uninstall`: the options, the directory in which the command runs,
//! and the values to write to each host's files.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::config_editor::ConfigEditor;
use super::entry::EntryLayout;
use crate::config::host::{self, HostEnv, same_file};
use crate::error::{Code, Error, Result};
use crate::ops::{self, Context};
use crate::tools::{self, Effect};

/// The timeout that hosts are told to use for a tool call. Checks and setup commands run inside a
/// call, and hosts would by default give up after a minute.
pub const TOOL_TIMEOUT_SECONDS: u64 = 3600;

/// The command-line options of `install` and `uninstall`.
#[derive(Clone, Copy, Default)]
pub struct Options {
    /// Whether to configure only the current project (`--scope project`).
    pub for_project: bool,
    pub dry_run: bool,
    /// Whether to overwrite skill files that were edited or that we did not write.
    pub replace_skill: bool,
    /// Whether to replace a server entry named agentflow that starts another program.
    pub replace_mcp: bool,
}

/// One invocation of `install` or `uninstall`: its environment, options and directory.
pub struct Invocation<'a> {
    pub(super) env: &'a HostEnv,
    pub(super) options: Options,
    /// The root of the current repository, or the current directory if it is not in a repository.
    pub(super) dir: PathBuf,
}

impl<'a> Invocation<'a> {
    pub fn new(cx: &Context, env: &'a HostEnv, options: Options) -> Result<Self> {
        let invocation = Self {
            env,
            options,
            dir: ops::health::project_root(&cx.settings.current_dir),
        };
        if options.for_project && invocation.is_in_home_dir() {
            let hint = "Run this command in the project's repository, or omit --scope.";
            return Err(Error::invalid(
                "The home directory cannot be used as a project.",
                hint,
            ));
        }
        Ok(invocation)
    }

    /// Returns the project's root for `--scope project`, and `None` for the user's scope.
    pub(super) fn project(&self) -> Option<&Path> {
        self.options.for_project.then_some(&self.dir)
    }

    /// Returns whether the command runs in the user's home directory.
    pub(super) fn is_in_home_dir(&self) -> bool {
        same_file(&self.dir, &self.env.home)
    }
}

/// The values that an install writes to the hosts' config files.
pub struct Setup<'a> {
    pub(super) invocation: &'a Invocation<'a>,
    /// The agentflow binary that hosts will start.
    pub(super) binary: PathBuf,
    /// The database that all hosts share.
    pub database: PathBuf,
    /// The folders that contain task worktrees, to which agents need write access.
    pub(super) worktree_roots: Vec<PathBuf>,
    /// The tools that a host may call without asking the user.
    pub(super) allowed_tools: Vec<&'static str>,
    /// The tools for which a host must ask the user first.
    pub(super) consent_tools: Vec<&'static str>,
}

impl<'a> Setup<'a> {
    /// Gathers the values. `cx` must already use `database`.
    pub(super) fn new(cx: &Context, invocation: &'a Invocation, database: PathBuf) -> Result<Self> {
        let names = |needs_consent| {
            let chosen = tools::list(cx, false)
                .filter(|tool| (tool.effect == Effect::NeedsConsent) == needs_consent);
            chosen.map(|tool| tool.name).collect()
        };
        Ok(Self {
            invocation,
            binary: host::own_binary()?,
            database,
            worktree_roots: ops::health::worktree_roots(
                cx,
                &invocation.dir,
                !invocation.options.for_project,
            ),
            allowed_tools: names(false),
            consent_tools: names(true),
        })
    }

    /// Returns the server entry to write at `keys` of a config file. See [`Self::entry`].
    pub(super) fn entry_at(
        &self,
        editor: &ConfigEditor,
        keys: &[&str],
        layout: EntryLayout,
        defaults: &Value,
    ) -> Result<Value> {
        self.entry(
            editor.get(keys),
            editor.is_set_by_install(keys),
            editor.name(),
            layout,
            defaults,
        )
    }

    /// Returns the server entry to write, given the entry that was `found` in `file`. `defaults`
    /// are the host-specific keys.
    ///
    /// An entry that we wrote (`ours`) or that starts this binary is updated, and keeps the user's
    /// changes. Any other entry is an error, unless `--replace-mcp` was given.
    pub(super) fn entry(
        &self,
        found: Option<&Value>,
        ours: bool,
        file: &str,
        layout: EntryLayout,
        defaults: &Value,
    ) -> Result<Value> {
        let starts_this_binary = |found| {
            layout
                .read(Path::new(file), found)
                .is_some_and(|entry| entry.starts(&self.binary, &self.invocation.dir))
        };
        let mut entry = match found {
            Some(found) if ours || starts_this_binary(found) => found.clone(),
            Some(found) if !self.invocation.options.replace_mcp => {
                let command_note = found
                    .get("command")
                    .map(|command| format!(" (it starts {command})"))
                    .unwrap_or_default();
                let message =
                    format!("{file} already has another server named agentflow{command_note}.");
                let hint = "Add --replace-mcp to replace it. `agentflow uninstall` will restore \
                    the old entry.";
                return Err(Error::new(Code::AlreadyExists, message, hint));
            }
            _ => json!({}),
        };
        layout.write(&mut entry, &self.binary, &self.database);
        apply_defaults(&mut entry, defaults);
        Ok(entry)
    }
}

/// Copies `defaults` into `value` wherever a key is missing or null, at any depth.
fn apply_defaults(value: &mut Value, defaults: &Value) {
    match (value, defaults) {
        (Value::Object(map), Value::Object(defaults)) => {
            defaults.iter().for_each(|(key, default)| {
                apply_defaults(map.entry(key).or_insert(Value::Null), default)
            });
        }
        (value @ Value::Null, _) => *value = defaults.clone(),
        _ => {}
    }
}
