//! These run on real repositories, once as libgit2 serves them and once as git alone must.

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

struct Sandbox {
    dir: tempfile::TempDir,
    repo: Repo,
    first: CommitId,
}

fn on_both(test: impl Fn(&Sandbox)) {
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
        assert_eq!(repo.lib.is_some(), format == "sha1");
        test(&Sandbox { dir, repo, first });
    }
}

impl Sandbox {
    fn path(&self, name: &str) -> PathBuf {
        resolve(&self.dir.path().join("trees").join(name))
    }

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

    fn remove(&self, name: &str) -> Option<String> {
        let disposal = Disposal {
            shelter: &self.path("shelter"),
            cache: &[],
            keep_warm: false,
            keep_branch: false,
        };
        match self
            .repo
            .retire_worktree(
                &self.path(name),
                &name.into(),
                &[&self.first],
                disposal,
                || Ok(()),
            )
            .unwrap()
        {
            Retired::Kept(reason) => Some(reason),
            Retired::Gone { .. } => None,
        }
    }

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
        Committed::Done
    ));
}

/// Writes files as a set-up or a check would.
fn leave(checkout: &Repo, maker: Maker, files: &[(&str, &str)]) {
    let before = checkout.snapshot(&[]).unwrap();
    files
        .iter()
        .for_each(|(name, text)| write(&checkout.root, name, text));
    let effects = checkout.snapshot(&[]).unwrap().since(&before);
    checkout.record_byproducts(maker, &effects.made).unwrap();
    checkout
        .keep_set_up_rewrites("deps", &effects.rewritten)
        .unwrap();
}

/// A lock file as a git killed a minute ago would have left it.
fn abandon(lock: &Path) {
    let long_ago = std::time::SystemTime::now() - std::time::Duration::from_secs(60);
    fs::File::create(lock)
        .unwrap()
        .set_modified(long_ago)
        .unwrap();
}

#[test]
fn a_checkout_is_discovered_from_below_but_opened_only_at_its_top() {
    on_both(|s| {
        write(&s.repo.root, "deep/er/file", "");
        let below = s.repo.root.join("deep/er");
        assert_eq!(Repo::discover(&below).unwrap().unwrap().root, s.repo.root);
        assert!(
            Repo::open(&below)
                .unwrap_err()
                .hint
                .contains("agentflow relocate")
        );
        assert!(Repo::discover(s.dir.path()).unwrap().is_none());
    });
}

#[test]
fn a_lock_admits_one_holder_and_leaves_no_file() {
    on_both(|s| {
        let held = s.repo.lock("any/../text", || true).unwrap();
        assert!(s.repo.try_lock("any/../text").unwrap().is_none());
        assert_eq!(
            s.repo.lock("any/../text", || false).unwrap_err().code,
            Code::Busy
        );
        drop(held);
        let (root, counter) = (s.repo.root(), s.dir.path().join("counter"));
        let count = || {
            let repo = Repo::open(root).unwrap();
            for _ in 0..50 {
                let _turn = repo.lock("counter", || true).unwrap();
                fs::write(&counter, disk::read_line(&counter) + "x").unwrap();
            }
        };
        std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(count))));
        assert_eq!(disk::read_line(&counter).len(), 200);
        assert!(
            !s.repo
                .state_dir()
                .join("locks")
                .join(safe_name("counter", &[]))
                .exists()
        );
    });
}
