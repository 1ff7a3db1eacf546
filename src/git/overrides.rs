//! Settings that we add to a git command where the user's own would stop it, or send it to a server.

use super::Repo;
use super::command::Git;
use crate::error::Result;

impl Repo {
    /// Stands in for whichever half of the user's identity is not configured.
    pub(super) fn with_identity(&self, mut git: Git) -> Result<Git> {
        for (key, fallback) in [
            ("user.name", "agentflow"),
            ("user.email", "agentflow@localhost"),
        ] {
            let is_in_environment =
                key == "user.email" && std::env::var_os("EMAIL").is_some_and(|own| !own.is_empty());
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
        Ok(git
            .set(format!("lfs.url=file://{}", self.common_dir.display()))
            .set("lfs.skipDownloadErrors=true"))
    }
}
