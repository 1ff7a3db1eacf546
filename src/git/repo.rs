//! Defines [`Repo`]: finds, opens and creates repositories, and builds git commands for them.

use std::cell::OnceCell;
use std::ffi::OsStr;
use std::fmt;
use std::path::{Path, PathBuf};

use git2::{Repository, RepositoryOpenFlags};

use super::command::{Git, Watcher};
use super::config::Config;
use super::disk;
use super::layout::{is_git_dir, linked_git_dir, not_a_checkout_error};
use super::originals::Originals;
use super::sandbox_state::CheckoutSandbox;
use super::search::search;
use crate::error::{Error, Result};
use crate::secrets::Secrets;

/// One checkout of a repository: the main one or a linked worktree.
///
/// It caches git's configuration, so use it for one tool call or command and then drop it.
pub struct Repo {
    /// The top folder of the checkout.
    pub(super) root: PathBuf,
    /// The git directory of this checkout, which contains its HEAD and index.
    pub(super) git_dir: PathBuf,
    /// The git directory that all checkouts share, which contains the objects and refs.
    pub(super) common_dir: PathBuf,
    /// The libgit2 handle, or `None` if libgit2 cannot open the repository, as with reftable or
    /// SHA-256.
    pub(super) libgit2: Option<Repository>,
    config: OnceCell<Box<Config>>,
    /// The root of the checkout from which this worktree was opened, if any. That is normally the
    /// project's main checkout.
    pub(super) source: Option<PathBuf>,
    pub(super) watcher: Watcher,
    pub(super) sandbox: CheckoutSandbox,
}

impl Repo {
    /// Opens the checkout that contains `dir`. Returns `None` if there is none, and fails for a
    /// bare repository.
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

    /// Opens the checkout whose top folder is `root`. Parent folders are not searched.
    pub fn open(root: impl AsRef<Path>) -> Result<Self> {
        let root = disk::resolve(root.as_ref());
        if !linked_git_dir(&root).is_some_and(|git_dir| git_dir.join("HEAD").exists()) {
            return Err(not_a_checkout_error(&root));
        }
        let libgit2 = open_libgit2(&root);
        let (git_dir, common_dir) = match &libgit2 {
            Some(libgit2) => (
                disk::resolve(libgit2.path()),
                disk::resolve(libgit2.commondir()),
            ),
            None => {
                let lines =
                    Git::new(&root, &["rev-parse", "--git-dir", "--git-common-dir"]).line()?;
                let (git_dir, common_dir) = lines
                    .split_once('\n')
                    .ok_or_else(|| not_a_checkout_error(&root))?;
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
            libgit2,
            config: OnceCell::new(),
            source: None,
            watcher: Watcher::default(),
            sandbox: CheckoutSandbox::default(),
        })
    }

    /// Returns whether this is a checkout of the same repository as `other`, and not one of
    /// agentflow's worktrees.
    pub fn is_users_checkout_of(&self, other: &Self) -> bool {
        self.common_dir == other.common_dir && !self.was_created_by_agentflow()
    }

    /// Sets a callback that is called several times a second while a hook runs or is waited for. It
    /// receives a description of the activity, and returns `false` to cancel it.
    pub fn watched_by(self, watch: impl Fn(&str) -> bool + Send + Sync + 'static) -> Self {
        Self {
            watcher: Watcher::new(watch),
            ..self
        }
    }

    /// Opens another checkout of this repository, with the same watcher and sandbox. Use this for
    /// every checkout in which an agent may have written.
    pub fn open_worktree(&self, root: &Path) -> Result<Self> {
        self.restore_link(root)?;
        Ok(Self {
            source: Some(self.root.clone()),
            watcher: self.watcher.clone(),
            sandbox: self.sandbox.for_worktree(),
            ..Self::open(root)?
        })
    }

    /// Opens the submodule at `path` in this checkout, with the same sandbox.
    pub(super) fn open_submodule(&self, path: impl AsRef<Path>) -> Result<Self> {
        Ok(Self {
            sandbox: self.sandbox.for_submodule(&self.root),
            ..Self::open(self.root.join(path))?
        })
    }

    /// Creates a repository in `dir`. If `user_name` or `user_email` is empty, the user's own git
    /// configuration applies to it.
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

    /// Returns whether `folder`, which is inside this checkout, contains no tracked file.
    pub fn tracks_nothing_in(&self, folder: &Path) -> Result<bool> {
        Ok(Git::new(folder, &["ls-files", "-z", "--", "."])
            .run()?
            .stdout
            .is_empty())
    }

    /// Returns whether git ignores `folder`.
    pub fn ignores(&self, folder: &Path) -> Result<bool> {
        Ok(self
            .git(&["check-ignore", "--quiet", "--"])
            .arg(folder)
            .optional_line()?
            .is_some())
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Returns the folder for agentflow's own files, which all checkouts share. It may not exist
    /// yet.
    pub fn state_dir(&self) -> PathBuf {
        self.common_dir.join("agentflow")
    }

    /// Returns git's configuration for this checkout. It is read on first use.
    pub(super) fn config(&self) -> Result<&Config> {
        if let Some(config) = self.config.get() {
            return Ok(config);
        }
        let config = Config::read(self.unconfined_git(&[]))?;
        Ok(self.config.get_or_init(|| config.into()))
    }

    /// Prepares a git command that runs in the top folder of this checkout, in the sandbox if it can
    /// start another program.
    pub(super) fn git(&self, args: &[&str]) -> Git {
        let subcommand = args.first().copied().unwrap_or_default();
        self.unconfined_git(args)
            .confined(self.confine(subcommand, None))
    }

    pub(super) fn unconfined_git(&self, args: &[&str]) -> Git {
        let git = Git::new(&self.root, args).redacting(self.secrets());
        // A command may have changed a worktree's `.git` file since it was opened.
        match self.source.is_some() && self.git_dir != self.common_dir {
            true => git.env("GIT_DIR", &self.git_dir),
            false => git,
        }
    }

    /// Returns the user's own secrets in this project.
    pub fn secrets(&self) -> Secrets {
        let originals = self.originals();
        let root = self.root.clone();
        // A worktree's own HEAD would not do, because an agent may have committed the secret there.
        let is_committed =
            move |value: &str| !search(&root, "main-worktree/HEAD", &[value]).is_empty();
        Secrets::new(move || originals.read(), is_committed)
    }

    pub(super) fn originals(&self) -> Originals {
        Originals {
            state_dir: self.state_dir(),
            root: self.source.as_ref().unwrap_or(&self.root).clone(),
        }
    }

    /// Adds a fallback for `user.name` or `user.email` if the user has not configured it. Git could
    /// otherwise refuse to commit.
    pub(super) fn with_identity(&self, mut git: Git) -> Result<Git> {
        for (key, fallback) in [
            ("user.name", "agentflow"),
            ("user.email", "agentflow@localhost"),
        ] {
            let is_in_environment =
                key == "user.email" && std::env::var_os("EMAIL").is_some_and(|own| !own.is_empty());
            if self.config()?.get(key).is_none() && !is_in_environment {
                git = git.with_config(format!("{key}={fallback}"));
            }
        }
        self.with_users_signing_files(git)
    }

    /// Prevents Git LFS from contacting a server during this command.
    ///
    /// Git LFS has no offline mode. Naming this repository as its server limits it to the objects
    /// that are already here.
    pub(super) fn with_local_lfs(&self, git: Git) -> Result<Git> {
        if !self.config()?.has_remote_url() && !self.root.join(".lfsconfig").exists() {
            return Ok(git);
        }
        Ok(git
            .with_config(format!("lfs.url=file://{}", self.common_dir.display()))
            .with_config("lfs.skipDownloadErrors=true"))
    }
}

impl fmt::Debug for Repo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Repo").field(&self.root).finish()
    }
}

/// Opens the checkout at `root` with libgit2, without searching parent folders.
pub(super) fn open_libgit2(root: &Path) -> Option<Repository> {
    Repository::open_ext(root, RepositoryOpenFlags::NO_SEARCH, [] as [&OsStr; 0]).ok()
}
