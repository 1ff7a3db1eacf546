//! Makes worktrees. One is either finished or, after a crash at any point, made again from nothing.

use std::fs;
use std::path::Path;

use git2::{TreeWalkMode, TreeWalkResult, WorktreeAddOptions};

use super::notes::{OURS, SCRATCH};
use super::probe::Probe;
use crate::error::{Code, Error, Result};
use crate::git::command::Git;
use crate::git::orphan::ENDABLE;
use crate::git::refs::branch_ref;
use crate::git::stale_lock::Whose;
use crate::git::{Repo, disk};
use crate::process::End;

/// libgit2 opens every other worktree and writes every file while the list is locked, so it gets small jobs only.
const LIB_MAX_FILES: usize = 300;
const LIB_MAX_WORKTREES: usize = 8;

/// Processes that write one checkout.
const MOST_WRITERS: usize = 8;

/// Settings that change what a checkout writes, in ways libgit2 does not follow.
const CHECKOUT_SETTINGS: [&str; 7] = [
    "core.attributesfile",
    "core.autocrlf",
    "core.eol",
    "core.sparsecheckout",
    "core.symlinks",
    "extensions.worktreeconfig",
    "worktree.userelativepaths",
];

#[derive(Debug)]
pub struct NewWorktree {
    pub checkout: Repo,
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy)]
pub(super) enum Onto<'a> {
    Branch(&'a str),
    Scratch(&'a str),
}

impl Repo {
    /// Checks an existing branch out at `path`, with the files of `.worktreeinclude` and `copy`.
    pub fn add_worktree(
        &self,
        path: impl AsRef<Path>,
        branch: &str,
        copy: &[String],
    ) -> Result<NewWorktree> {
        let path = path.as_ref();
        let _turn = self.lock_worktree(path)?;
        match self.probe_worktree(path)? {
            Probe::Present(checkout) => Ok(NewWorktree {
                checkout,
                warnings: Vec::new(),
            }),
            Probe::Missing => self.make(path, Onto::Branch(branch), copy),
            Probe::Foreign => Err(occupied(path)),
        }
    }

    pub(super) fn make(&self, path: &Path, target: Onto, copy: &[String]) -> Result<NewWorktree> {
        self.config()?;
        self.discard_pending(path)?;
        self.discard_abandoned()?;
        self.forget_deleted(path)?;
        make_room(path)?;
        // libgit2 refuses even an empty folder.
        fs::remove_dir(path).ok();
        if disk::is_taken(path) {
            return Err(occupied(path));
        }
        self.begin(path)?;
        let made = self
            .fill(&disk::resolve(path), target, copy)
            .and_then(|made| self.finish(path).map(|()| made));
        if made.is_err() {
            // The note stays if this fails too, and the next call tries again.
            self.discard_pending(path).ok();
        }
        made
    }

    fn fill(&self, path: &Path, target: Onto, copy: &[String]) -> Result<NewWorktree> {
        let mut warnings = Vec::new();
        let by_lib = match target {
            Onto::Branch(branch) if self.is_plain(branch)? => self.add_with_lib(path, branch)?,
            _ => false,
        };
        let checkout = if by_lib {
            self.open_worktree(path)?
        } else {
            self.add_with_git(path, target, &mut warnings)?
        };
        warnings.extend(checkout.fill_submodules(&self.root)?);
        warnings.extend(self.copy_into(&checkout, copy, None)?);
        match target {
            Onto::Branch(branch) => checkout.give_to(branch)?,
            Onto::Scratch(_) => disk::write(&checkout.note(SCRATCH), "")?,
        }
        disk::write(&checkout.note(OURS), "")?;
        // The files can be checked out again after a power cut; without these, no git would know how.
        let links = ["HEAD", "gitdir", "commondir"].map(|name| checkout.git_dir.join(name));
        disk::sync(&[&links[..], &[path.join(".git")]].concat())?;
        Ok(NewWorktree { checkout, warnings })
    }

    /// git-crypt looks for its keys in each worktree's own part of the repository.
    fn share_git_crypt_keys(&self, checkout: &Repo) -> Result<()> {
        let keys = self.git_dir.join("git-crypt").join("keys");
        for key in disk::children(&keys) {
            let copy = checkout
                .git_dir
                .join("git-crypt")
                .join("keys")
                .join(key.file_name().unwrap_or_default());
            disk::make_parent(&copy)?;
            fs::copy(&key, &copy).map_err(disk::cannot("copy", &key))?;
        }
        Ok(())
    }

    /// Whether libgit2 would write the same files as git, and quickly.
    fn is_plain(&self, branch: &str) -> Result<bool> {
        let (Some(lib), config) = (&self.lib, self.config()?) else {
            return Ok(false);
        };
        if CHECKOUT_SETTINGS
            .iter()
            .any(|key| config.get(key).is_some())
            || config.has_section("filter")
            || self.common_dir.join("info/attributes").exists()
            || self.entries().count() > LIB_MAX_WORKTREES
            || self.has_hook(&["post-checkout", "reference-transaction"])?
        {
            return Ok(false);
        }
        let Ok(tree) = lib
            .find_reference(&branch_ref(branch))
            .and_then(|tip| tip.peel_to_tree())
        else {
            return Ok(false);
        };
        let mut files = 0;
        let walked = tree.walk(TreeWalkMode::PreOrder, |_, entry| {
            files += 1;
            let is_special = matches!(entry.name_bytes(), b".gitattributes" | b".gitmodules");
            if is_special || files > LIB_MAX_FILES {
                TreeWalkResult::Abort
            } else {
                TreeWalkResult::Ok
            }
        });
        Ok(walked.is_ok())
    }

    /// `false` if libgit2 gave up, as it does on a blob that a partial clone lacks.
    fn add_with_lib(&self, path: &Path, branch: &str) -> Result<bool> {
        let (Some(lib), Some(name)) = (&self.lib, path.file_name().and_then(|name| name.to_str()))
        else {
            return Ok(false);
        };
        let turn = self.lock_registry()?;
        let added = lib.find_reference(&branch_ref(branch)).and_then(|tip| {
            lib.worktree(
                name,
                path,
                Some(WorktreeAddOptions::new().reference(Some(&tip))),
            )
        });
        drop(turn);
        if added.is_err() {
            self.discard_pending(path)?;
            return self.begin(path).map(|()| false);
        }
        // libgit2 writes an absolute path here, which would not survive a move of the repository.
        disk::write(
            &self
                .common_dir
                .join("worktrees")
                .join(name)
                .join("commondir"),
            "../..\n",
        )
        .map(|()| true)
    }

    /// The steps of `git worktree add`, taken apart so that the list is locked for the first alone.
    fn add_with_git(&self, path: &Path, target: Onto, warnings: &mut Vec<String>) -> Result<Repo> {
        let add = self
            .git(&["worktree", "add", "--quiet", "--no-checkout"])
            .set(ENDABLE);
        let add = match target {
            Onto::Branch(branch) => {
                self.await_locks(&[self.ref_lock(&branch_ref(branch))], Whose::Ours)?;
                add.arg("--").arg(path).arg(branch)
            }
            Onto::Scratch(commit) => add.args(["--detach", "--"]).arg(path).arg(commit),
        };
        let turn = self.lock_registry()?;
        add.run()?;
        drop(turn);
        let checkout = self.open_worktree(path)?;
        self.share_git_crypt_keys(&checkout)?;
        let read_tree = checkout.git(&[
            "read-tree",
            "--reset",
            "-u",
            "--no-recurse-submodules",
            "HEAD",
        ]);
        if self
            .filling(read_tree)?
            .run()?
            .stderr
            .contains("Error downloading object")
        {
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

    /// As with git, a failing hook does not undo the checkout.
    fn run_post_checkout(&self, checkout: &Repo) -> Result<Option<String>> {
        let commit = checkout.head_commit()?;
        let hook = checkout.git(&["hook", "run", "--ignore-missing", "post-checkout", "--"]);
        // Git looks for it in the checkout that the worktree is added from.
        let hook = hook
            .set(format!("core.hooksPath={}", self.hooks_folder()?.display()))
            .set(ENDABLE);
        let output = hook
            .args([&*"0".repeat(commit.len()), &commit, "1"])
            .for_hooks(self.watcher.clone())
            .output()?;
        if output.end == End::Stopped {
            return Err(output.error());
        }
        Ok((!output.succeeded()).then(|| {
            format!(
                "The post-checkout hook {}: {}",
                output.end,
                output.complaint()
            )
        }))
    }

    pub(super) fn filling(&self, git: Git) -> Result<Git> {
        let git = self.with_local_lfs(git.set(ENDABLE))?;
        if self.config()?.get("checkout.workers").is_some() {
            return Ok(git);
        }
        // Creating the files is most of what a task costs, and by default git does that on one core.
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Ok(git.set(format!("checkout.workers={}", cores.min(MOST_WRITERS))))
    }
}

/// Sees that the folder for worktrees exists and can be written.
fn make_room(path: &Path) -> Result<()> {
    use std::io::ErrorKind::{NotADirectory, PermissionDenied, ReadOnlyFilesystem};
    match fs::create_dir_all(path) {
        Err(cause) if matches!(cause.kind(), PermissionDenied | ReadOnlyFilesystem | NotADirectory) => {
            Err(disk::cannot("create", path)(cause).with_hint(
                "Choose a folder that can be written, with namespace_update {metadata: {worktree_root: PATH}}, then \
                 repeat the call.",
            ))
        }
        _ if disk::is_taken(path) => Ok(()),
        done => done.map_err(disk::cannot("create", path)),
    }
}

pub(super) fn occupied(path: &Path) -> Error {
    let message = format!("{} is in the way of a worktree.", path.display());
    Error::new(
        Code::Git,
        message,
        "Move it elsewhere, then repeat the call.",
    )
}
