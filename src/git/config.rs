//! Reads git's configuration with `git config`.
//!
//! libgit2 is not used for this, because it misses settings from the environment and from some
//! included files.

use std::collections::HashMap;
use std::path::Path;

use super::command::Git;
use crate::error::Result;

/// The configuration of one checkout: all values of each key, in the order that git read them.
pub(super) struct Config(HashMap<String, Vec<String>>);

impl Config {
    pub fn read(checkout: &Path) -> Result<Self> {
        let entries = Git::new(checkout, &["config", "--list", "-z"])
            .run()?
            .fields();
        let mut values: HashMap<String, Vec<String>> = HashMap::new();
        // A key without a value means "true".
        for (key, value) in entries
            .iter()
            .map(|entry| entry.split_once('\n').unwrap_or((entry, "true")))
        {
            values.entry(key.into()).or_default().push(value.into());
        }
        Ok(Self(values))
    }

    /// Returns the last value of `key`, unless that is empty. The section and the variable name
    /// must be given in lower case.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0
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
        self.0.keys().any(|key| key.split('.').next() == Some(name))
    }

    pub fn is_partial_clone(&self) -> bool {
        self.0
            .keys()
            .any(|key| key == "extensions.partialclone" || key.ends_with(".promisor"))
    }

    /// Returns the events for which a hook is configured with `hook.NAME.event`.
    pub fn hook_events(&self) -> impl Iterator<Item = &str> {
        let hooks = self
            .0
            .iter()
            .filter(|(key, _)| key.starts_with("hook.") && key.ends_with(".event"));
        hooks.flat_map(|(_, events)| events).map(String::as_str)
    }

    /// Returns whether any remote URL or `lfs.url` points to a server instead of a local path.
    pub fn has_remote_url(&self) -> bool {
        let is_url =
            |key: &str| key == "lfs.url" || (key.starts_with("remote.") && key.ends_with("url"));
        let mut urls = self
            .0
            .iter()
            .filter(|(key, _)| is_url(key))
            .flat_map(|(_, urls)| urls);
        urls.any(|url| url.contains(':') && !url.starts_with("file:"))
    }
}
