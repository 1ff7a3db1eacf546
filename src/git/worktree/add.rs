//! Makes worktrees. One is either finished or, after a crash at any point, made again from nothing.

use std::fs;
use std::path::Path;

use git2::{TreeWalkMode, TreeWalkResult, WorktreeAddOptions};

use super::{NOTES, Probe};
use crate::error::{Code, Error, Result};
use crate::git::command::{Git, object_id};
use crate::git::orphan::{ENDABLE, end_orphans};
use crate::git::refs::branch_ref;
use crate::git::stale_lock::Whose;
use crate::git::{Repo, disk};

/// The note that tells our worktrees from the user's, and the one for those no agent works in.
pub(super) const OURS: &str = "ours";
pub(super) const SCRATCH: &str = "scratch";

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
enum Target<'a> {
    Branch(&'a str),
    Scratch(&'a str),
}

impl Repo {
    /// Checks an existing branch out at `path`, with the files of `.worktreeinclude` and `copy`.
    pub fn add_worktree(&self, path: impl AsRef<Path>, branch: &str, copy: &[String]) -> Result<NewWorktree> {
        let path = path.as_ref();
        let _turn = self.lock_worktree(path)?;
        match self.probe_worktree(path)? {
            Probe::Present(checkout) => Ok(NewWorktree { checkout, warnings: Vec::new() }),
            Probe::Missing => self.make(path, Target::Branch(branch), copy),
            Probe::Foreign => Err(occupied(path)),
        }
    }

    /// A worktree for us alone, detached at `commit`. It is reused: leftovers go, ignored files such as builds stay.
    pub fn scratch_worktree(&self, path: impl AsRef<Path>, commit: &str, copy: &[String]) -> Result<Repo> {
        let path = path.as_ref();
        let _turn = self.lock_worktree(path)?;
        let is_scratch = self.is_scratch(path);
        match self.probe_worktree(path)? {
            Probe::Missing => {}
            _ if !is_scratch => return Err(occupied(path)),
            Probe::Present(checkout) if self.refresh(&checkout, commit, copy).is_ok() => return Ok(checkout),
            // Whatever a command did to it, a new one will do.
            _ => self.begin(path)?,
        }
        Ok(self.make(path, Target::Scratch(object_id(commit)?), copy)?.checkout)
    }

    pub(super) fn is_scratch(&self, path: &Path) -> bool {
        self.entry_for(path).is_some_and(|entry| entry.join(NOTES).join(SCRATCH).exists())
    }

    fn refresh(&self, scratch: &Repo, commit: &str, copy: &[String]) -> Result<()> {
        end_orphans(&scratch.root);
        scratch.await_locks(&scratch.checkout_locks(), Whose::Ours)?;
        let switch = scratch.git(&["checkout", "--quiet", "--force", "--detach", "--no-recurse-submodules"]);
        self.filling(switch)?.arg(object_id(commit)?).run()?;
        scratch.git(&["clean", "--quiet", "-ffd"]).set(ENDABLE).run()?;
        self.furnish(scratch, copy).map(drop)
    }

    fn make(&self, path: &Path, target: Target, copy: &[String]) -> Result<NewWorktree> {
        self.config()?;
        self.discard_pending(path)?;
        self.discard_abandoned()?;
        self.forget_deleted(path)?;
        disk::make_parent(path)?;
        // libgit2 refuses even an empty folder.
        fs::remove_dir(path).ok();
        if disk::is_taken(path) {
            return Err(occupied(path));
        }
        self.begin(path)?;
        let made = self.fill(&disk::resolve(path), target, copy).and_then(|made| self.finish(path).map(|()| made));
        if made.is_err() {
            // The note stays if this fails too, and the next call tries again.
            self.discard_pending(path).ok();
        }
        made
    }

    fn fill(&self, path: &Path, target: Target, copy: &[String]) -> Result<NewWorktree> {
        let mut warnings = Vec::new();
        let by_lib = match target {
            Target::Branch(branch) if self.is_plain(branch)? => self.add_with_lib(path, branch)?,
            _ => false,
        };
        let checkout = if by_lib { Self::open(path)? } else { self.add_with_git(path, target, &mut warnings)? };
        warnings.extend(self.furnish(&checkout, copy)?);
        if matches!(target, Target::Scratch(_)) {
            disk::write(&checkout.note(SCRATCH), "")?;
        }
        disk::write(&checkout.note(OURS), "")?;
        // The files can be checked out again after a power cut; without these, no git would know how.
        let links = ["HEAD", "gitdir", "commondir"].map(|name| checkout.git_dir.join(name));
        links.iter().chain([&path.join(".git")]).try_for_each(|link| disk::sync(link))?;
        Ok(NewWorktree { checkout, warnings })
    }

    fn furnish(&self, checkout: &Repo, copy: &[String]) -> Result<Vec<String>> {
        let mut warnings = checkout.fill_submodules(&self.root)?;
        warnings.extend(self.copy_into(checkout, copy)?);
        Ok(warnings)
    }

    /// Whether libgit2 would write the same files as git, and quickly.
    fn is_plain(&self, branch: &str) -> Result<bool> {
        let (Some(lib), config) = (&self.lib, self.config()?) else { return Ok(false) };
        if CHECKOUT_SETTINGS.iter().any(|key| config.get(key).is_some())
            || config.has_section("filter")
            || self.common_dir.join("info/attributes").exists()
            || self.entries().count() > LIB_MAX_WORKTREES
            || self.has_hook(&["post-checkout", "reference-transaction"])?
        {
            return Ok(false);
        }
        let Ok(tree) = lib.find_reference(&branch_ref(branch)).and_then(|tip| tip.peel_to_tree()) else {
            return Ok(false);
        };
        let mut files = 0;
        let walked = tree.walk(TreeWalkMode::PreOrder, |_, entry| {
            files += 1;
            let is_special = matches!(entry.name_bytes(), b".gitattributes" | b".gitmodules");
            if is_special || files > LIB_MAX_FILES { TreeWalkResult::Abort } else { TreeWalkResult::Ok }
        });
        Ok(walked.is_ok())
    }

    /// `false` if libgit2 gave up, as it does on a blob that a partial clone lacks.
    fn add_with_lib(&self, path: &Path, branch: &str) -> Result<bool> {
        let (Some(lib), Some(name)) = (&self.lib, path.file_name().and_then(|name| name.to_str())) else {
            return Ok(false);
        };
        let turn = self.lock_registry()?;
        let added = lib
            .find_reference(&branch_ref(branch))
            .and_then(|tip| lib.worktree(name, path, Some(WorktreeAddOptions::new().reference(Some(&tip)))));
        drop(turn);
        if added.is_err() {
            self.discard_pending(path)?;
            return self.begin(path).map(|()| false);
        }
        // libgit2 writes an absolute path here, which would not survive a move of the repository.
        disk::write(&self.common_dir.join("worktrees").join(name).join("commondir"), "../..\n").map(|()| true)
    }

    /// The steps of `git worktree add`, taken apart so that the list is locked for the first alone.
    fn add_with_git(&self, path: &Path, target: Target, warnings: &mut Vec<String>) -> Result<Repo> {
        let add = self.git(&["worktree", "add", "--quiet", "--no-checkout"]).set(ENDABLE);
        let add = match target {
            Target::Branch(branch) => {
                self.await_locks(&[self.ref_lock(&branch_ref(branch))], Whose::Ours)?;
                add.arg("--").arg(path).arg(branch)
            }
            Target::Scratch(commit) => add.args(["--detach", "--"]).arg(path).arg(commit),
        };
        let turn = self.lock_registry()?;
        add.run()?;
        drop(turn);
        let checkout = Self::open(path)?;
        let read_tree = checkout.git(&["read-tree", "--reset", "-u", "--no-recurse-submodules", "HEAD"]);
        if self.filling(read_tree)?.run()?.stderr.contains("Error downloading object") {
            let root = path.display();
            warnings.push(format!("Some LFS files are not on this machine. Run `git lfs pull` in {root} to get them."));
        }
        if self.has_hook(&["post-checkout"])? {
            warnings.extend(self.run_post_checkout(&checkout)?);
        }
        Ok(checkout)
    }

    /// As with git, a failing hook does not undo the checkout.
    fn run_post_checkout(&self, checkout: &Repo) -> Result<Option<String>> {
        let commit = checkout.ref_tip("HEAD")?.unwrap_or_default();
        let mut hook = checkout.git(&["hook", "run", "--ignore-missing", "post-checkout", "--"]);
        if self.config()?.get("core.hookspath").is_some() {
            // Git looks for it in the checkout that the worktree is added from.
            let folder = self.root.join(self.git(&["rev-parse", "--git-path", "hooks"]).line()?);
            hook = hook.set(format!("core.hooksPath={}", folder.display()));
        }
        let output = hook.args([&"0".repeat(commit.len()), &commit, "1"]).set(ENDABLE).for_hooks().output()?;
        Ok((!output.succeeded()).then(|| format!("The post-checkout hook {}: {}", output.end, output.complaint())))
    }

    fn filling(&self, git: Git) -> Result<Git> {
        let git = self.with_local_lfs(git.set(ENDABLE))?;
        if self.config()?.get("checkout.workers").is_some() {
            return Ok(git);
        }
        // Creating the files is most of what a task costs, and by default git does that on one core.
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Ok(git.set(format!("checkout.workers={}", cores.min(MOST_WRITERS))))
    }
}

fn occupied(path: &Path) -> Error {
    let message = format!("{} is in the way of a worktree.", path.display());
    Error::new(Code::Git, message, "Move it elsewhere, then repeat the call.")
}
