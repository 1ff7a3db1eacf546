//! Git's configuration as git itself reads it; libgit2 misses the environment and some includes.

use std::collections::HashMap;

use super::Repo;
use super::command::Git;
use crate::error::Result;

/// Each key's values, in the order read.
pub(super) struct Config(HashMap<String, Vec<String>>);

impl Config {
    /// Section and key must be in lower case.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key)?.last().map(String::as_str).filter(|value| !value.is_empty())
    }

    pub fn is_on(&self, key: &str) -> bool {
        self.get(key).is_some_and(|value| git2::Config::parse_bool(value).unwrap_or(true))
    }

    pub fn has_section(&self, name: &str) -> bool {
        self.0.keys().any(|key| key.split('.').next() == Some(name))
    }

    pub fn is_partial_clone(&self) -> bool {
        self.0.keys().any(|key| key == "extensions.partialclone" || key.ends_with(".promisor"))
    }

    /// The events that have a `hook.NAME.event`.
    pub fn hook_events(&self) -> impl Iterator<Item = &str> {
        let hooks = self.0.iter().filter(|(key, _)| key.starts_with("hook.") && key.ends_with(".event"));
        hooks.flat_map(|(_, events)| events).map(String::as_str)
    }

    fn names_a_server(&self) -> bool {
        let is_url = |key: &str| key == "lfs.url" || (key.starts_with("remote.") && key.ends_with("url"));
        let mut urls = self.0.iter().filter(|(key, _)| is_url(key)).flat_map(|(_, urls)| urls);
        urls.any(|url| url.contains(':') && !url.starts_with("file:"))
    }
}

impl Repo {
    pub(super) fn config(&self) -> Result<&Config> {
        if let Some(config) = self.config.get() {
            return Ok(config);
        }
        let entries = self.git(&["config", "--list", "-z"]).run()?.fields();
        let mut values: HashMap<String, Vec<String>> = HashMap::new();
        for (key, value) in entries.iter().map(|entry| entry.split_once('\n').unwrap_or((entry, "true"))) {
            values.entry(key.into()).or_default().push(value.into());
        }
        Ok(self.config.get_or_init(|| Config(values)))
    }

    /// Stands in for whichever half of the user's identity is not configured.
    pub(super) fn with_identity(&self, mut git: Git) -> Result<Git> {
        for (key, fallback) in [("user.name", "agentflow"), ("user.email", "agentflow@localhost")] {
            let is_in_environment = key == "user.email" && std::env::var_os("EMAIL").is_some_and(|own| !own.is_empty());
            if self.config()?.get(key).is_none() && !is_in_environment {
                git = git.set(format!("{key}={fallback}"));
            }
        }
        Ok(git)
    }

    /// git-lfs has no offline switch. Naming this repository as its server leaves it the objects that are here.
    pub(super) fn with_local_lfs(&self, git: Git) -> Result<Git> {
        if !self.config()?.names_a_server() && !self.root.join(".lfsconfig").exists() {
            return Ok(git);
        }
        Ok(git.set(format!("lfs.url=file://{}", self.common_dir.display())).set("lfs.skipDownloadErrors=true"))
    }
}
