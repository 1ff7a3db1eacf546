//! Reads git's configuration with `git config`.
//!
//! libgit2 is not used for this, because it misses settings from the environment and from some
//! included files.

use std::collections::HashMap;
use std::path::Path;
use std::time::{Duration, SystemTime};

use super::command::Git;
use crate::error::Result;
use crate::pattern::Pattern;

/// Matches the keys that can make one of agentflow's git commands start a program.
static STARTED_PROGRAM: Pattern = Pattern::new(
    r"^(?:core\.hookspath|core\.fsmonitor|(?:hook|filter|includeif)\..*|include\.path|merge\..*\.driver|diff\.(?:.*\.)?(?:external|command|textconv))$",
);
/// How far the time of a file can be behind the clock.
const FILE_TIME_LAG: Duration = Duration::from_millis(20);

/// The configuration of one checkout: all values of each key, in the order that git read them.
pub(super) struct Config {
    values: HashMap<String, Vec<String>>,
    read_at: SystemTime,
}

impl Config {
    /// Reads the configuration with `git`, which is a command without arguments.
    pub fn read(git: Git) -> Result<Self> {
        let read_at = SystemTime::now();
        let entries = git.args(["config", "--list", "-z"]).run()?.fields();
        let mut values: HashMap<String, Vec<String>> = HashMap::new();
        // A key without a value means "true".
        for (key, value) in entries
            .iter()
            .map(|entry| entry.split_once('\n').unwrap_or((entry, "true")))
        {
            values.entry(key.into()).or_default().push(value.into());
        }
        Ok(Self { values, read_at })
    }

    /// Returns whether `file` may have changed since the configuration was read.
    pub fn may_predate(&self, file: &Path) -> bool {
        let modified = file.metadata().and_then(|file| file.modified());
        modified.is_ok_and(|time| time + FILE_TIME_LAG >= self.read_at)
    }

    /// Returns whether a setting names a hook, a filter or another program that git starts.
    pub fn names_a_program(&self) -> bool {
        self.values.keys().any(|key| STARTED_PROGRAM.matches(key))
    }

    /// Returns the names of the hooks that are configured with `hook.NAME.event`.
    pub fn hook_names(&self) -> impl Iterator<Item = &str> {
        let keys = self.values.keys();
        keys.filter_map(|key| key.strip_prefix("hook.")?.strip_suffix(".event"))
    }

    /// Returns the last value of `key`, unless that is empty. The section and the variable name
    /// must be given in lower case.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.values
            .get(key)?
            .last()
            .map(String::as_str)
            .filter(|value| !value.is_empty())
    }

    /// Returns whether `key` is set to a value that does not mean "false".
    pub fn is_enabled(&self, key: &str) -> bool {
        self.get(key)
            .is_some_and(|value| git2::Config::parse_bool(value).unwrap_or(true))
    }

    pub fn has_section(&self, name: &str) -> bool {
        self.values
            .keys()
            .any(|key| key.split('.').next() == Some(name))
    }

    pub fn is_partial_clone(&self) -> bool {
        self.values
            .keys()
            .any(|key| key == "extensions.partialclone" || key.ends_with(".promisor"))
    }

    /// Returns the events for which a hook is configured with `hook.NAME.event`.
    pub fn hook_events(&self) -> impl Iterator<Item = &str> {
        let hooks = self
            .values
            .iter()
            .filter(|(key, _)| key.starts_with("hook.") && key.ends_with(".event"));
        hooks.flat_map(|(_, events)| events).map(String::as_str)
    }

    /// Returns whether any remote URL or `lfs.url` points to a server instead of a local path.
    pub fn has_remote_url(&self) -> bool {
        let is_url =
            |key: &str| key == "lfs.url" || (key.starts_with("remote.") && key.ends_with("url"));
        let mut urls = self
            .values
            .iter()
            .filter(|(key, _)| is_url(key))
            .flat_map(|(_, urls)| urls);
        urls.any(|url| url.contains(':') && !url.starts_with("file:"))
    }
}
