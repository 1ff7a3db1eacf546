//! What one run of `install` or `uninstall` knows: where it stands, and what the hosts' files should say.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::draft::Draft;
use super::entry::Spelling;
use crate::config::host::{self, HostEnv, same_file};
use crate::error::{Code, Error, Result};
use crate::ops::{self, Context};
use crate::tools::{self, Access};

/// Checks and set-up commands run inside a call, which hosts would give up on after a minute.
pub const TOOL_TIMEOUT_SECONDS: u64 = 3600;

#[derive(Clone, Copy, Default)]
pub struct Options {
    pub for_project: bool,
    pub dry_run: bool,
    pub replace_skill: bool,
    pub replace_mcp: bool,
}

/// The user's machine, and the place the command was run in.
pub struct Machine<'a> {
    pub(super) env: &'a HostEnv,
    pub(super) options: Options,
    /// The repository's root, or the current directory outside one.
    pub(super) dir: PathBuf,
}

impl<'a> Machine<'a> {
    pub fn new(cx: &Context, env: &'a HostEnv, options: Options) -> Result<Self> {
        let site = Self {
            env,
            options,
            dir: ops::health::project_root(&cx.settings.current_dir),
        };
        if options.for_project && site.is_at_home() {
            let hint = "Run this in the project's repository, or leave out --scope.";
            return Err(Error::invalid("The home directory is no project.", hint));
        }
        Ok(site)
    }

    pub(super) fn project(&self) -> Option<&Path> {
        self.options.for_project.then_some(&self.dir)
    }

    pub(super) fn is_at_home(&self) -> bool {
        same_file(&self.dir, &self.env.home)
    }
}

pub struct Setup<'a> {
    pub(super) site: &'a Machine<'a>,
    pub(super) binary: PathBuf,
    pub database: PathBuf,
    pub(super) worktree_roots: Vec<PathBuf>,
    /// The tools that a host may call unasked.
    pub(super) free_tools: Vec<&'static str>,
    /// The tools for which a host should go on asking the user.
    pub(super) asked_tools: Vec<&'static str>,
}

impl<'a> Setup<'a> {
    /// `cx` is on `database`.
    pub(super) fn new(cx: &Context, site: &'a Machine, database: PathBuf) -> Result<Self> {
        let names = |asked| {
            let chosen = tools::list(cx, false)
                .filter(|tool| (tool.effect == Access::NeedsConsent) == asked);
            chosen.map(|tool| tool.name).collect()
        };
        Ok(Self {
            site,
            binary: host::own_binary()?,
            database,
            worktree_roots: ops::health::worktree_roots(cx, &site.dir, !site.options.for_project),
            free_tools: names(false),
            asked_tools: names(true),
        })
    }

    /// The entry to write at `keys`; `defaults` are the host's own keys.
    pub(super) fn entry_at(
        &self,
        draft: &Draft,
        keys: &[&str],
        spelling: Spelling,
        defaults: &Value,
    ) -> Result<Value> {
        self.entry(
            draft.get(keys),
            draft.is_ours(keys),
            draft.name(),
            spelling,
            defaults,
        )
    }

    /// An entry that is `ours`, or starts this binary, keeps what the user tuned in it.
    pub(super) fn entry(
        &self,
        found: Option<&Value>,
        ours: bool,
        file: &str,
        spelling: Spelling,
        defaults: &Value,
    ) -> Result<Value> {
        let starts_us = |found| {
            spelling
                .read(Path::new(file), found)
                .is_some_and(|entry| entry.starts(&self.binary, &self.site.dir))
        };
        let mut entry = match found {
            Some(found) if ours || starts_us(found) => found.clone(),
            Some(found) if !self.site.options.replace_mcp => {
                let runs = found
                    .get("command")
                    .map(|command| format!(" (it starts {command})"))
                    .unwrap_or_default();
                let message = format!("{file} already has another server named agentflow{runs}.");
                let hint = "Add --replace-mcp to replace it; `agentflow uninstall` brings it back.";
                return Err(Error::new(Code::AlreadyExists, message, hint));
            }
            _ => json!({}),
        };
        spelling.write(&mut entry, &self.binary, &self.database);
        fill_in(&mut entry, defaults);
        Ok(entry)
    }
}

fn fill_in(value: &mut Value, defaults: &Value) {
    match (value, defaults) {
        (Value::Object(map), Value::Object(defaults)) => {
            defaults
                .iter()
                .for_each(|(key, default)| fill_in(map.entry(key).or_insert(Value::Null), default));
        }
        (value @ Value::Null, _) => *value = defaults.clone(),
        _ => {}
    }
}
