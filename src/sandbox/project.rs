//! The sandbox of one project, which builds the policy for each of its commands.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::environment::Environment;
use super::policy::{FileRules, Permission, Policy, cover};
use super::status::{Mode, Status};
use super::variables::VariableRules;
use super::{caches, credentials};
use crate::error::Result;
use crate::paths::{children, resolve};

/// The `[sandbox]` table of `agentflow.toml`. A path in it may start with `~`, and a relative path
/// starts in the user's checkout.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a [sandbox] table")]
pub struct SandboxConfig {
    pub mode: Mode,
    /// More files and folders that commands may read and write.
    pub write: Vec<String>,
    /// More files and folders to hide.
    pub hide: Vec<String>,
    /// The variables that commands get although they look secret.
    pub env: Vec<String>,
}

/// Where one project keeps its files.
#[derive(Clone, Debug, Default)]
pub struct Places {
    /// The user's checkout.
    pub checkout: PathBuf,
    /// The git folder that all checkouts share.
    pub git_dir: PathBuf,
    /// The folder in which Git LFS stores files. Even `git status` writes there.
    pub lfs_dir: Option<PathBuf>,
    /// The folder that contains agentflow's worktrees.
    pub worktrees: PathBuf,
    /// The project's own secret files, such as agentflow's database and the signing key.
    pub private: Vec<PathBuf>,
    /// Whether the user's git configuration signs commits or tags.
    pub git_signs: bool,
}

/// What a command may write, in addition to temporary folders and caches.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    /// The folder in which it runs, unless that is the user's checkout.
    Worktree,
    /// That folder and the git folder. This is for setups, and for git itself with its hooks.
    WorktreeAndGit,
}

/// The sandbox of one project. It remembers the `.env` files that it has found, so use it for one
/// tool call or job and then drop it.
pub struct Sandbox {
    status: Status,
    config: SandboxConfig,
    places: Places,
    environment: Environment,
    env_files: OnceLock<Vec<PathBuf>>,
}

impl Sandbox {
    /// Fails if `AGENTFLOW_SANDBOX` is invalid.
    pub fn new(config: &SandboxConfig, places: Places) -> Result<Self> {
        let status = Status::of(config.mode)?;
        Ok(Self::with(status, config, places, Environment::inherited()))
    }

    pub(super) fn with(
        status: Status,
        config: &SandboxConfig,
        places: Places,
        environment: Environment,
    ) -> Self {
        Self {
            status,
            config: config.clone(),
            places: Places {
                checkout: resolve(&places.checkout),
                git_dir: resolve(&places.git_dir),
                worktrees: resolve(&places.worktrees),
                ..places
            },
            environment,
            env_files: OnceLock::new(),
        }
    }

    pub fn status(&self) -> &Status {
        &self.status
    }

    /// Returns the policy for a command that runs in `dir`, and creates the missing folders that it
    /// may write. `variables` are those that the command gets on top of the inherited ones.
    pub fn policy(&self, dir: &Path, access: Access, variables: &[(String, String)]) -> Policy {
        let mut rules = VariableRules {
            withholds_secrets: self.status != Status::Off,
            passed: self.config.env.clone(),
            replaced: variables.iter().map(|(name, _)| name.clone()).collect(),
            ..VariableRules::default()
        };
        let mut files = None;
        if self.status == Status::Confining {
            let dir = resolve(dir);
            let environment = self.environment.with(variables);
            rules.isolate_daemons(&environment, &dir);
            if self.places.git_signs {
                rules.turn_off_signing(&environment);
            }
            files = Some(self.file_rules(&dir, access, &environment));
        }
        Policy {
            files,
            variables: rules,
        }
    }

    /// Builds the rules in steps. A later step overrides an earlier one for the same path.
    ///
    /// 1. Hide the credentials and the project's secret files.
    /// 2. Grant the caches and devices.
    /// 3. Apply `write`, and then `hide`.
    /// 4. Grant the command's own folder and the git folder.
    /// 5. Open the temporary folders, in which nothing is protected or hidden.
    fn file_rules(&self, dir: &Path, access: Access, environment: &Environment) -> FileRules {
        let Places {
            checkout, git_dir, ..
        } = &self.places;
        let temporary = caches::temporary_folders(environment);
        let temporary: Vec<PathBuf> = temporary.iter().map(|path| resolve(path)).collect();
        let is_temporary = |path: &Path| temporary.iter().any(|folder| path.starts_with(folder));
        let user_hidden: Vec<PathBuf> = self
            .configured(&self.config.hide)
            .flat_map(|path| credentials::with_link_targets(&path))
            .collect();

        let mut rules = FileRules::default();
        // Git must update the user's checkout after a merge. If anything there were hidden, it
        // could not read the files that it creates.
        let may_write_dir = access == Access::WorktreeAndGit || !checkout.starts_with(dir);
        let owns_checkout = may_write_dir && checkout.starts_with(dir);
        let env_files = match owns_checkout || is_temporary(checkout) {
            true => &[][..],
            false => self.env_files(),
        };
        let credentials = credentials::credentials(&self.environment);
        let private = self
            .places
            .private
            .iter()
            .map(|it| self.environment.expand_home(it));
        let private: Vec<PathBuf> = private.collect();
        // A variable or a link may name a folder that holds much more than credentials.
        let home = self.environment.paths("~");
        let is_too_wide = |path: &Path| home.iter().any(|home| resolve(home).starts_with(path));
        for path in credentials.iter().chain(&private).chain(env_files) {
            for target in credentials::with_link_targets(path).filter(|it| !is_too_wide(it)) {
                rules.set(&target, Permission::Hidden);
            }
        }

        let mut protected: Vec<&Path> = rules.paths(Permission::Hidden).collect();
        protected.extend(user_hidden.iter().map(PathBuf::as_path));
        protected.extend([checkout, git_dir, &self.places.worktrees].map(PathBuf::as_path));
        let is_wanted = |cache: &Path| {
            let cache = resolve(cache);
            let is_protected = protected.iter().any(|path| cache.starts_with(path));
            !is_protected && !is_too_wide(&cache) && !is_temporary(&cache)
        };
        let caches: Vec<PathBuf> = caches::prepare(environment, dir, is_wanted)
            .iter()
            .flat_map(|cache| cover(&resolve(cache), &protected, &[]))
            .collect();
        let lfs_dir = self.places.lfs_dir.clone();
        for path in caches.into_iter().chain(caches::devices()).chain(lfs_dir) {
            rules.set(&path, Permission::Write);
        }

        for path in self.configured(&self.config.write) {
            // A hidden path that is missing may be meant as a file, such as `~/.netrc`.
            if path.exists() || rules.permission(&path) != Permission::Hidden {
                rules.reveal(&path, Permission::Write);
            }
        }
        for path in &user_hidden {
            rules.set(path, Permission::Hidden);
        }

        // Some tools assemble a git folder from links, for example to a shared `objects` folder.
        let linked = children(git_dir).filter(|path| path.is_symlink() && path.is_dir());
        let linked = linked.filter(|path| !path.ends_with("hooks"));
        let git_folders = linked.chain([git_dir.clone()]);
        let own_folders = git_folders
            .map(|path| (path, access == Access::WorktreeAndGit))
            .chain([(dir.to_owned(), may_write_dir)]);
        for (path, is_writable) in own_folders {
            if is_writable {
                rules.set(&path, Permission::Write);
            } else if rules.permission(&path) == Permission::Hidden {
                rules.set(&path, Permission::Read);
            }
        }
        for folder in &temporary {
            rules.open_entirely(folder);
        }
        rules
    }

    fn env_files(&self) -> &[PathBuf] {
        let find = || credentials::env_files(&self.places.checkout, &self.places.worktrees);
        self.env_files.get_or_init(find)
    }

    /// Returns the absolute paths for a list from the configuration.
    fn configured<'a>(&'a self, paths: &'a [String]) -> impl Iterator<Item = PathBuf> + 'a {
        let expanded = paths
            .iter()
            .map(|path| self.environment.expand_home(Path::new(path)));
        expanded.map(|path| self.places.checkout.join(path))
    }
}
