//! Git's configuration as git itself reads it; libgit2 misses the environment and some includes.

use std::collections::HashMap;

use super::Repo;
use super::command::Git;
use crate::error::Result;

pub(super) struct Config(HashMap<String, String>);

impl Config {
    /// Section and key must be in lower case.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub fn is_on(&self, key: &str) -> bool {
        self.get(key).is_some_and(|value| git2::Config::parse_bool(value).unwrap_or(true))
    }

    pub fn has_section(&self, name: &str) -> bool {
        self.0.keys().any(|key| key.split('.').next() == Some(name))
    }

    fn names_a_server(&self) -> bool {
        let is_url = |key: &str| key == "lfs.url" || (key.starts_with("remote.") && key.ends_with("url"));
        self.0.iter().any(|(key, url)| is_url(key) && url.contains(':') && !url.starts_with("file:"))
    }
}

impl Repo {
    pub(super) fn config(&self) -> Result<&Config> {
        if let Some(config) = self.config.get() {
            return Ok(config);
        }
        let entries = self.git(&["config", "--list", "-z"]).run()?.fields();
        let pairs = entries.iter().map(|entry| entry.split_once('\n').unwrap_or((entry, "true")));
        Ok(self.config.get_or_init(|| Config(pairs.map(|(key, value)| (key.into(), value.into())).collect())))
    }

    pub(super) fn has_hook(&self, names: &[&str]) -> Result<bool> {
        let config = self.config()?;
        let folder = match config.get("core.hookspath") {
            Some(_) => self.root.join(self.git(&["rev-parse", "--git-path", "hooks"]).line()?),
            None => self.common_dir.join("hooks"),
        };
        // Recent versions of git also take hooks from the configuration.
        let configured = config.has_section("hook");
        Ok(configured || names.iter().map(|name| folder.join(name)).any(|hook| hook.is_file()))
    }

    /// Whether a commit here runs programs of the user's, which may take long.
    pub fn has_commit_hooks(&self) -> bool {
        self.has_hook(&["pre-commit", "prepare-commit-msg", "commit-msg", "post-commit"]).unwrap_or(true)
    }

    /// The same for making a worktree, merging in one, or moving a branch that is checked out.
    pub fn has_checkout_hooks(&self) -> bool {
        self.has_hook(&["post-checkout", "post-merge", "pre-merge-commit"]).unwrap_or(true)
    }

    /// Stands in for whichever half of the user's identity is not configured.
    pub(super) fn with_identity(&self, mut git: Git) -> Result<Git> {
        for (key, fallback) in [("user.name", "agentflow"), ("user.email", "agentflow@localhost")] {
            if self.config()?.get(key).is_none() {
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
