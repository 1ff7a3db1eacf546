//! Tests of the `git` module on real repositories, and the helpers that they share.

mod branches;
mod cleaning;
mod commits;
mod diffs;
mod worktrees;

use std::fs;
use std::path::{Path, PathBuf};

use super::command::Git;
use super::*;
use crate::error::Code;
use crate::model::CommitId;

/// A temporary repository with one commit, and room for worktrees next to it.
struct Sandbox {
    dir: tempfile::TempDir,
    repo: Repo,
    /// The initial commit.
    first: CommitId,
}

/// Runs `test` twice: on a SHA-1 repository, where libgit2 is used, and on a SHA-256 repository,
/// which only the `git` program can open.
fn with_both_backends(test: impl Fn(&Sandbox)) {
    for format in ["sha1", "sha256"] {
        let dir = tempfile::tempdir().unwrap();
        let root = dir.path().join("repo");
        git(
            dir.path(),
            &["init", "-b", "main", "--object-format", format, "repo"],
        );
        for (key, value) in [
            ("user.name", "Dev"),
            ("user.email", "dev@example.com"),
            ("commit.gpgsign", "false"),
        ] {
            git(&root, &["config", key, value]);
        }
        let first = commit(&root, "README.md", "hello\n");
        let repo = Repo::open(&root).unwrap();
        assert_eq!(repo.libgit2.is_some(), format == "sha1");
        test(&Sandbox { dir, repo, first });
    }
}

impl Sandbox {
    /// Returns the path for the worktree `name`.
    fn path(&self, name: &str) -> PathBuf {
        resolve(&self.dir.path().join("trees").join(name))
    }

    /// Creates a branch and a worktree called `name`, at the initial commit.
    fn worktree(&self, name: &str) -> Repo {
        self.worktree_at(name, &self.first)
    }

    fn worktree_at(&self, name: &str, commit: &CommitId) -> Repo {
        self.repo.create_branch(&name.into(), commit).unwrap();
        self.repo
            .add_worktree(self.path(name), name, &[])
            .unwrap()
            .checkout
    }

    /// Attempts to remove the worktree and branch `name`. Returns the reason if they were kept.
    fn remove(&self, name: &str) -> Option<String> {
        let options = RemovalOptions {
            rescue_dir: &self.path("rescued"),
            cache: &[],
            keep_warm: false,
            keep_branch: false,
        };
        self.repo
            .remove_worktree_and_branch(
                &self.path(name),
                &name.into(),
                &[&self.first],
                options,
                || Ok(()),
            )
            .unwrap()
            .kept
    }

    /// Counts the linked worktrees that git lists.
    fn worktree_count(&self) -> usize {
        git(&self.repo.root, &["worktree", "list"]).lines().count() - 1
    }
}

fn git(dir: &Path, args: &[&str]) -> String {
    Git::new(dir, args).line().unwrap()
}

fn write(dir: &Path, name: &str, text: &str) {
    disk::write(&dir.join(name), text).unwrap();
}

/// Writes one file and commits it with plain git commands.
fn commit(dir: &Path, name: &str, text: &str) -> CommitId {
    write(dir, name, text);
    git(dir, &["add", "--", name]);
    git(dir, &["commit", "-m", name]);
    git(dir, &["rev-parse", "HEAD"]).into()
}

fn commit_all(checkout: &Repo, message: &str) {
    assert!(matches!(
        checkout
            .commit_work(&checkout.uncommitted().unwrap(), message)
            .unwrap(),
        CommitOutcome::Done
    ));
}

/// Writes files and records them as byproducts, as a setup or a check would.
fn write_byproducts(checkout: &Repo, producer: Producer, files: &[(&str, &str)]) {
    let before = checkout.snapshot(&[]).unwrap();
    files
        .iter()
        .for_each(|(name, text)| write(&checkout.root, name, text));
    let effects = checkout.snapshot(&[]).unwrap().since(&before);
    checkout
        .record_byproducts(producer, &effects.created)
        .unwrap();
    checkout
        .record_setup_rewrites("deps", &effects.rewritten)
        .unwrap();
}

/// Creates a lock file like one that a git killed a minute ago would have left.
fn create_stale_lock(lock: &Path) {
    let long_ago = std::time::SystemTime::now() - std::time::Duration::from_secs(60);
    fs::File::create(lock)
        .unwrap()
        .set_modified(long_ago)
        .unwrap();
}

#[test]
fn a_checkout_is_discovered_from_below_but_opened_only_at_its_top() {
    with_both_backends(|sandbox| {
        write(&sandbox.repo.root, "deep/er/file", "");
        let below = sandbox.repo.root.join("deep/er");
        assert_eq!(
            Repo::discover(&below).unwrap().unwrap().root,
            sandbox.repo.root
        );
        assert!(
            Repo::open(&below)
                .unwrap_err()
                .hint_for(crate::error::Audience::Agent)
                .contains("agentflow relocate")
        );
        assert!(Repo::discover(sandbox.dir.path()).unwrap().is_none());
    });
}

#[test]
fn a_lock_has_one_owner_at_a_time_and_leaves_no_file() {
    with_both_backends(|sandbox| {
        let lock = sandbox.repo.lock("any/../text", || true).unwrap();
        assert!(sandbox.repo.try_lock("any/../text").unwrap().is_none());
        assert_eq!(
            sandbox.repo.lock("any/../text", || false).unwrap_err().code,
            Code::Busy
        );
        drop(lock);
        let root = sandbox.repo.root();
        let counter = sandbox.dir.path().join("counter");
        let count = || {
            let repo = Repo::open(root).unwrap();
            for _ in 0..50 {
                let _lock = repo.lock("counter", || true).unwrap();
                fs::write(&counter, disk::read_line(&counter) + "x").unwrap();
            }
        };
        std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(count))));
        assert_eq!(disk::read_line(&counter).len(), 200);
        assert!(
            !sandbox
                .repo
                .state_dir()
                .join("locks")
                .join(safe_name("counter", &[]))
                .exists()
        );
    });
}
