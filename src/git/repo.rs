//! Finds, opens and creates repositories.

use std::cell::OnceCell;
use std::ffi::OsStr;
use std::fmt;
use std::path::{Path, PathBuf};

use git2::{Repository, RepositoryOpenFlags};

use super::command::{Git, Watcher};
use super::config::Config;
use super::disk;
use super::layout::{is_git_dir, linked_git_dir, not_a_checkout};
use crate::error::{Error, Result};

/// One checkout, main or linked. It remembers git's configuration, so keep it for one call and no longer.
pub struct Repo {
    pub(super) root: PathBuf,
    pub(super) git_dir: PathBuf,
    /// Shared by all checkouts of the repository.
    pub(super) common_dir: PathBuf,
    /// `None` for a repository that libgit2 cannot open, such as reftable or SHA-256.
    pub(super) lib: Option<Repository>,
    config: OnceCell<Config>,
    /// The root of the checkout through which this worktree was found.
    pub(super) source: Option<PathBuf>,
    pub(super) watcher: Watcher,
}

impl Repo {
    /// The checkout that `dir` lies in, if any.
    pub fn discover(dir: impl AsRef<Path>) -> Result<Option<Self>> {
        let dir = disk::resolve(dir.as_ref());
        for folder in dir.ancestors() {
            let dot_git = folder.join(".git");
            if dot_git.is_file() || dot_git.join("HEAD").exists() {
                return Self::open(folder).map(Some);
            }
            if !folder.ends_with(".git") && is_git_dir(folder) {
                let message = format!(
                    "{} is a bare repository, which has no files to work on.",
                    folder.display()
                );
                return Err(Error::invalid(
                    message,
                    "Use a checkout of it, made by `git clone` or `git worktree add`.",
                ));
            }
        }
        Ok(None)
    }

    /// The checkout whose top folder is `root`; never one further up.
    pub fn open(root: impl AsRef<Path>) -> Result<Self> {
        let root = disk::resolve(root.as_ref());
        if !linked_git_dir(&root).is_some_and(|git_dir| git_dir.join("HEAD").exists()) {
            return Err(not_a_checkout(&root));
        }
        let lib = open_lib(&root);
        let (git_dir, common_dir) = match &lib {
            Some(lib) => (disk::resolve(lib.path()), disk::resolve(lib.commondir())),
            None => {
                let lines =
                    Git::new(&root, &["rev-parse", "--git-dir", "--git-common-dir"]).line()?;
                let (git_dir, common_dir) = lines
                    .split_once('\n')
                    .ok_or_else(|| not_a_checkout(&root))?;
                (
                    disk::resolve(&root.join(git_dir)),
                    disk::resolve(&root.join(common_dir)),
                )
            }
        };
        Ok(Self {
            root,
            git_dir,
            common_dir,
            lib,
            config: OnceCell::new(),
            source: None,
            watcher: Watcher::default(),
        })
    }

    /// `watch` is told several times a second while a hook runs or is waited for, and ends that by answering `false`.
    pub fn watched_by(self, watch: impl Fn(&str) -> bool + Send + Sync + 'static) -> Self {
        Self {
            watcher: Watcher::new(watch),
            ..self
        }
    }

    /// Another checkout of this repository, with the same watcher.
    pub(super) fn open_worktree(&self, root: &Path) -> Result<Self> {
        Ok(Self {
            source: Some(self.root.clone()),
            watcher: self.watcher.clone(),
            ..Self::open(root)?
        })
    }

    /// An empty name or address is left to the user's own configuration.
    pub fn init(
        dir: impl AsRef<Path>,
        branch: &str,
        user_name: &str,
        user_email: &str,
    ) -> Result<Self> {
        super::check_branch_name(branch)?;
        Git::new(
            dir.as_ref(),
            &["init", "--quiet", "--initial-branch", branch],
        )
        .run()?;
        for (key, value) in [("user.name", user_name), ("user.email", user_email)] {
            if !value.is_empty() {
                Git::new(dir.as_ref(), &["config", "--local", "--", key, value]).run()?;
            }
        }
        Self::open(dir)
    }

    /// Whether `folder`, which lies inside this checkout, holds no file of the repository's.
    pub fn tracks_nothing_in(&self, folder: &Path) -> Result<bool> {
        Ok(Git::new(folder, &["ls-files", "-z", "--", "."])
            .run()?
            .stdout
            .is_empty())
    }

    pub fn ignores(&self, folder: &Path) -> Result<bool> {
        Ok(self
            .git(&["check-ignore", "--quiet", "--"])
            .arg(folder)
            .answer()?
            .is_some())
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// For files of our own; shared by all checkouts, and not created here.
    pub fn state_dir(&self) -> PathBuf {
        self.common_dir.join("agentflow")
    }

    pub(super) fn config(&self) -> Result<&Config> {
        if let Some(config) = self.config.get() {
            return Ok(config);
        }
        let config = Config::read(&self.root)?;
        Ok(self.config.get_or_init(|| config))
    }

    pub(super) fn git(&self, args: &[&str]) -> Git {
        Git::new(&self.root, args)
    }
}

impl fmt::Debug for Repo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Repo").field(&self.root).finish()
    }
}

pub(super) fn open_lib(root: &Path) -> Option<Repository> {
    Repository::open_ext(root, RepositoryOpenFlags::NO_SEARCH, [] as [&OsStr; 0]).ok()
}
