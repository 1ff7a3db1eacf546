//! Creates worktrees.
//!
//! A worktree is marked as incomplete while it is created. If a crash interrupts that at any point,
//! the next call deletes what exists and starts again.

use std::fs;
use std::path::Path;

use git2::{TreeWalkMode, TreeWalkResult, WorktreeAddOptions};

use super::metadata::{CREATED_BY_AGENTFLOW_FILE, SCRATCH_FILE};
use super::registry::WorktreeState;
use crate::error::{Action, Code, Error, Fault, Result};
use crate::git::command::Git;
use crate::git::recovery::{LockScope, TERMINABLE_MARKER};
use crate::git::refs::branch_ref;
use crate::git::{Repo, disk};
use crate::process::ExitReason;

/// The maximum number of files and folders in a worktree that libgit2 creates.
///
/// libgit2 opens every other worktree and writes every file while the worktree list is locked, so
/// it is used only for small jobs.
const LIBGIT2_MAX_FILES: usize = 300;
/// The maximum number of existing worktrees with which libgit2 is still used.
const LIBGIT2_MAX_WORKTREES: usize = 8;

/// The maximum number of processes with which git writes the files of one checkout.
const MAX_CHECKOUT_WORKERS: usize = 8;

/// The settings that affect a checkout in ways that libgit2 does not reproduce.
const CHECKOUT_SETTINGS: [&str; 7] = [
    "core.attributesfile",
    "core.autocrlf",
    "core.eol",
    "core.sparsecheckout",
    "core.symlinks",
    "extensions.worktreeconfig",
    "worktree.userelativepaths",
];

/// A worktree that is ready for use.
#[derive(Debug)]
pub struct NewWorktree {
    pub checkout: Repo,
    /// Problems that did not prevent its use, such as a file that could not be copied.
    pub warnings: Vec<String>,
}

/// What a new worktree checks out.
#[derive(Clone, Copy)]
pub(super) enum CheckoutTarget<'a> {
    /// The branch with this name.
    Branch(&'a str),
    /// The commit with this id, with a detached HEAD, in a scratch worktree.
    Scratch(&'a str),
}

impl Repo {
    /// Creates a worktree at `path` for an existing branch, and copies in the untracked files that
    /// `.worktreeinclude` and `copy` name.
    ///
    /// If a worktree of this repository already exists at `path`, it is returned unchanged.
    pub fn add_worktree(
        &self,
        path: impl AsRef<Path>,
        branch: &str,
        copy: &[String],
    ) -> Result<NewWorktree> {
        let path = path.as_ref();
        let _lock = self.lock_worktree(path)?;
        match self.probe_worktree(path)? {
            WorktreeState::Present(checkout) => Ok(NewWorktree {
                checkout,
                warnings: Vec::new(),
            }),
            WorktreeState::Missing => {
                self.create_worktree(path, CheckoutTarget::Branch(branch), copy)
            }
            WorktreeState::Foreign => Err(path_occupied_error(path)),
        }
    }

    /// Creates a worktree at `path`. The caller must have the lock for that path.
    ///
    /// 1. Delete incomplete worktrees, and git's record of a deleted worktree at this path.
    /// 2. Check that the path is free and can be created.
    /// 3. Mark the worktree as incomplete.
    /// 4. Register it with git and write its files.
    /// 5. Mark it as complete, or delete it if step 4 failed.
    pub(super) fn create_worktree(
        &self,
        path: &Path,
        target: CheckoutTarget,
        copy: &[String],
    ) -> Result<NewWorktree> {
        self.config()?;
        self.discard_if_incomplete(path)?;
        self.discard_abandoned()?;
        self.unregister_deleted_worktree(path)?;
        create_worktree_folder(path)?;
        // libgit2 refuses to use a folder that exists, even an empty one.
        fs::remove_dir(path).ok();
        if disk::entry_exists(path) {
            return Err(path_occupied_error(path));
        }
        self.mark_incomplete(path)?;
        let created = self
            .populate(&disk::resolve(path), target, copy)
            .and_then(|created| self.mark_complete(path).map(|()| created));
        if created.is_err() {
            // If this fails too, the worktree stays marked as incomplete, and the next call deletes
            // it.
            self.discard_if_incomplete(path).ok();
        }
        created
    }

    /// Registers the worktree, and writes its files, submodules, copies and metadata.
    fn populate(
        &self,
        path: &Path,
        target: CheckoutTarget,
        copy: &[String],
    ) -> Result<NewWorktree> {
        let mut warnings = Vec::new();
        let used_libgit2 = match target {
            CheckoutTarget::Branch(branch) if self.can_add_with_libgit2(branch)? => {
                self.add_with_libgit2(path, branch)?
            }
            _ => false,
        };
        let checkout = if used_libgit2 {
            self.open_worktree(path)?
        } else {
            self.add_with_git(path, target, &mut warnings)?
        };
        warnings.extend(checkout.populate_submodules(&self.root)?);
        warnings.extend(self.copy_into(&checkout, copy, None)?);
        match target {
            CheckoutTarget::Branch(branch) => checkout.assign_to(branch)?,
            CheckoutTarget::Scratch(_) => disk::write(&checkout.metadata_file(SCRATCH_FILE), "")?,
        }
        self.record_settings_of(&checkout)?;
        disk::write(&checkout.metadata_file(CREATED_BY_AGENTFLOW_FILE), "")?;
        // Flush the files that link the worktree and the repository. After a power failure git can
        // check out the other files again, but only if these exist.
        let links = ["HEAD", "gitdir", "commondir"].map(|name| checkout.git_dir.join(name));
        disk::flush(&[&links[..], &[path.join(".git")]].concat())?;
        Ok(NewWorktree { checkout, warnings })
    }

    /// Copies git-crypt's keys to a new worktree. git-crypt looks for them in each worktree's own
    /// git directory.
    fn share_git_crypt_keys(&self, checkout: &Repo) -> Result<()> {
        let keys = self.git_dir.join("git-crypt").join("keys");
        for key in disk::children(&keys) {
            let copy = checkout
                .git_dir
                .join("git-crypt")
                .join("keys")
                .join(key.file_name().unwrap_or_default());
            disk::create_parent(&copy)?;
            fs::copy(&key, &copy).map_err(disk::io_error("copy", &key))?;
        }
        Ok(())
    }

    /// Returns whether libgit2 would check out `branch` quickly and with the same result as git.
    fn can_add_with_libgit2(&self, branch: &str) -> Result<bool> {
        let config = self.config()?;
        let Some(libgit2) = &self.libgit2 else {
            return Ok(false);
        };
        if CHECKOUT_SETTINGS
            .iter()
            .any(|key| config.get(key).is_some())
            || config.has_section("filter")
            || self.common_dir.join("info/attributes").exists()
            || self.admin_dirs().count() > LIBGIT2_MAX_WORKTREES
            || self.has_hook(&["post-checkout", "reference-transaction"])?
        {
            return Ok(false);
        }
        let Ok(tree) = libgit2
            .find_reference(&branch_ref(branch))
            .and_then(|tip| tip.peel_to_tree())
        else {
            return Ok(false);
        };
        let mut files = 0;
        let walked = tree.walk(TreeWalkMode::PreOrder, |_, entry| {
            files += 1;
            let is_special = matches!(entry.name_bytes(), b".gitattributes" | b".gitmodules");
            if is_special || files > LIBGIT2_MAX_FILES {
                TreeWalkResult::Abort
            } else {
                TreeWalkResult::Ok
            }
        });
        Ok(walked.is_ok())
    }

    /// Creates the worktree with libgit2. If that fails, removes the partial result and returns
    /// `false`. It fails, for example, on a blob that is missing from a partial clone.
    fn add_with_libgit2(&self, path: &Path, branch: &str) -> Result<bool> {
        let Some(libgit2) = &self.libgit2 else {
            return Ok(false);
        };
        let Some(name) = path.file_name().and_then(|name| name.to_str()) else {
            return Ok(false);
        };
        let registry_lock = self.lock_registry()?;
        let added = libgit2.find_reference(&branch_ref(branch)).and_then(|tip| {
            libgit2.worktree(
                name,
                path,
                Some(WorktreeAddOptions::new().reference(Some(&tip))),
            )
        });
        drop(registry_lock);
        if added.is_err() {
            self.discard_if_incomplete(path)?;
            return self.mark_incomplete(path).map(|()| false);
        }
        // libgit2 writes an absolute path to `commondir`, which would break if the repository
        // moved.
        let admin_dir = self.common_dir.join("worktrees").join(name);
        disk::write(&admin_dir.join("commondir"), "../..\n")?;
        Ok(true)
    }

    /// Creates the worktree with the `git` program.
    ///
    /// The steps of `git worktree add` are run separately, so that the worktree list is locked only
    /// for the first one:
    ///
    /// 1. Register the worktree, without files.
    /// 2. Write the files.
    /// 3. Run the `post-checkout` hook.
    fn add_with_git(
        &self,
        path: &Path,
        target: CheckoutTarget,
        warnings: &mut Vec<String>,
    ) -> Result<Repo> {
        // The sandbox can grant only a folder that exists.
        create_worktree_folder(path)?;
        let add = self
            .git(&["worktree", "add", "--quiet", "--no-checkout"])
            .confined(self.confine("worktree", Some(path)))
            .with_config(TERMINABLE_MARKER);
        let add = match target {
            CheckoutTarget::Branch(branch) => {
                self.wait_for_locks(&[self.ref_lock(&branch_ref(branch))], LockScope::Agentflow)?;
                add.arg("--").arg(path).arg(branch)
            }
            CheckoutTarget::Scratch(commit) => add.args(["--detach", "--"]).arg(path).arg(commit),
        };
        let registry_lock = self.lock_registry()?;
        add.run()?;
        drop(registry_lock);
        let checkout = self.open_worktree(path)?;
        self.share_git_crypt_keys(&checkout)?;
        let read_tree = checkout.git(&[
            "read-tree",
            "--reset",
            "-u",
            "--no-recurse-submodules",
            "HEAD",
        ]);
        let output = self.with_checkout_settings(read_tree)?.run()?;
        if output.stderr.contains("Error downloading object") {
            let root = path.display();
            warnings.push(format!(
                "Some LFS files are not on this machine. Run `git lfs pull` in {root} to get them."
            ));
        }
        if self.has_hook(&["post-checkout"])? {
            warnings.extend(self.run_post_checkout(&checkout)?);
        }
        Ok(checkout)
    }

    /// Runs the `post-checkout` hook in a new worktree, and returns a warning if it fails. As in
    /// git, a failing hook does not undo the checkout.
    fn run_post_checkout(&self, checkout: &Repo) -> Result<Option<String>> {
        let commit = checkout.head_commit()?;
        let hook = checkout.git(&["hook", "run", "--ignore-missing", "post-checkout", "--"]);
        // `git worktree add` takes the hook from the checkout in which it runs, so do the same.
        let hook = hook
            .with_config(format!("core.hooksPath={}", self.hooks_folder()?.display()))
            .with_config(TERMINABLE_MARKER);
        let output = hook
            .args([&*"0".repeat(commit.len()), &commit, "1"])
            .for_hooks(self.watcher.clone())
            .output()?;
        if output.end == ExitReason::Stopped {
            return Err(output.error());
        }
        Ok((!output.succeeded()).then(|| {
            format!(
                "The post-checkout hook {}: {}",
                output.end,
                output.explained_error_text()
            )
        }))
    }

    /// Adds the settings for a git command that writes a worktree's files: the marker for crash
    /// recovery, offline LFS, and parallel checkout.
    pub(super) fn with_checkout_settings(&self, git: Git) -> Result<Git> {
        let git = self.with_local_lfs(git.with_config(TERMINABLE_MARKER))?;
        if self.config()?.get("checkout.workers").is_some() {
            return Ok(git);
        }
        // Writing the files is most of the cost of starting a task, and by default git uses only
        // one core for it.
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Ok(git.with_config(format!(
            "checkout.workers={}",
            cores.min(MAX_CHECKOUT_WORKERS)
        )))
    }
}

/// Creates `path` and its parents. The error has a specific hint if that location is not writable.
fn create_worktree_folder(path: &Path) -> Result<()> {
    use std::io::ErrorKind::{NotADirectory, PermissionDenied, ReadOnlyFilesystem};
    match fs::create_dir_all(path) {
        Err(cause)
            if matches!(
                cause.kind(),
                PermissionDenied | ReadOnlyFilesystem | NotADirectory
            ) =>
        {
            Err(disk::io_error("create", path)(cause).with_hint(Action::Repeat.after("Choose a writable folder with namespace_update {metadata: {worktree_root: PATH}}"),
            ))
        }
        _ if disk::entry_exists(path) => Ok(()),
        result => result.map_err(disk::io_error("create", path)),
    }
}

/// Builds the error for a worktree path at which something else exists.
pub(super) fn path_occupied_error(path: &Path) -> Error {
    let message = format!(
        "A worktree cannot be created at {}, because something else exists there.",
        path.display()
    );
    Error::new(
        Code::Git,
        message,
        Action::Repeat.after("Move that file or folder elsewhere"),
    )
    .with_fault(Fault::NeedsPerson)
}
