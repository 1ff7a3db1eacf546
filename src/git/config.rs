//! Git's configuration as git itself reads it; libgit2 misses the environment and some includes.

use std::collections::HashMap;
use std::path::Path;

use super::command::Git;
use crate::error::Result;

/// Each key's values, in the order read.
pub(super) struct Config(HashMap<String, Vec<String>>);

impl Config {
    pub fn read(checkout: &Path) -> Result<Self> {
        let entries = Git::new(checkout, &["config", "--list", "-z"])
            .run()?
            .fields();
        let mut values: HashMap<String, Vec<String>> = HashMap::new();
        for (key, value) in entries
            .iter()
            .map(|entry| entry.split_once('\n').unwrap_or((entry, "true")))
        {
            values.entry(key.into()).or_default().push(value.into());
        }
        Ok(Self(values))
    }

    /// Section and key must be in lower case.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0
            .get(key)?
            .last()
            .map(String::as_str)
            .filter(|value| !value.is_empty())
    }

    pub fn is_on(&self, key: &str) -> bool {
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

    /// The events that have a `hook.NAME.event`.
    pub fn hook_events(&self) -> impl Iterator<Item = &str> {
        let hooks = self
            .0
            .iter()
            .filter(|(key, _)| key.starts_with("hook.") && key.ends_with(".event"));
        hooks.flat_map(|(_, events)| events).map(String::as_str)
    }

    pub fn names_a_server(&self) -> bool {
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
