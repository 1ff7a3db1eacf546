//! Makes a signed commit in a checkout whose git commands are confined.
//!
//! One `git commit` cannot do that, because its signing program needs the keys that its hooks must
//! not see. So the steps run separately:
//!
//! 1. The hooks that come before a commit run in the sandbox, through `git hook run`.
//! 2. `git commit` runs outside the sandbox. It has no hooks, and an empty folder in place of the
//!    worktree, so that it starts no filter either.
//! 3. The hook that comes after a commit runs in the sandbox.

use std::path::Path;

use super::command::{Git, Output};
use super::history::commit_message;
use super::recovery::TERMINABLE_MARKER;
use super::{Repo, disk};
use crate::error::{Error, Result};
use crate::process::ExitReason;

/// The hooks that git runs for one kind of commit.
pub(super) struct CommitHooks {
    before: &'static str,
    /// Where the message comes from, as `prepare-commit-msg` is told.
    message_source: &'static str,
    /// The last hook, followed by its arguments.
    after: &'static [&'static str],
}

pub(super) const PLAIN_COMMIT: CommitHooks = CommitHooks {
    before: "pre-commit",
    message_source: "message",
    after: &["post-commit"],
};
pub(super) const MERGE_COMMIT: CommitHooks = CommitHooks {
    before: "pre-merge-commit",
    message_source: "merge",
    after: &["post-merge", "0"],
};

/// The settings that name a file that signing uses.
const SIGNING_FILES: [&str; 5] = [
    "gpg.program",
    "gpg.openpgp.program",
    "gpg.x509.program",
    "gpg.ssh.program",
    "user.signingkey",
];

impl Repo {
    /// Returns whether commits in this checkout must be made with [`Self::commit_signed`].
    pub(super) fn signs_outside_sandbox(&self) -> Result<bool> {
        Ok(self.config()?.is_enabled("commit.gpgsign") && self.confine("commit", None)?.is_some())
    }

    /// Commits the index, or returns a hook's rejection. This also concludes a merge that is in
    /// progress.
    pub(super) fn commit_signed(
        &self,
        message: &str,
        hooks: &CommitHooks,
    ) -> Result<Option<Error>> {
        let file = self.git_dir.join("COMMIT_EDITMSG");
        disk::write(&file, commit_message(message) + "\n")?;
        let file = file.to_string_lossy();
        for hook in [
            &[hooks.before][..],
            &["prepare-commit-msg", &file, hooks.message_source],
            &["commit-msg", &file],
        ] {
            let mut output = self.run_hook(hook)?;
            if !output.succeeded() {
                // `git commit` gives this status for every hook that fails.
                if matches!(output.end, ExitReason::Exited(_)) {
                    output.end = ExitReason::Exited(1);
                }
                return output
                    .hook_rejection()
                    .map(Some)
                    .ok_or_else(|| output.error());
            }
        }

        let empty = self.state_dir().join("empty");
        std::fs::create_dir_all(&empty).map_err(disk::io_error("create", &empty))?;
        let commit = Git::new(
            &empty,
            &["commit", "--quiet", "--cleanup=whitespace", "--file", &file],
        )
        .env("GIT_DIR", &self.git_dir)
        .env("GIT_WORK_TREE", &empty)
        .with_config("core.fsmonitor=false")
        .with_config(format!("core.hooksPath={}", empty.display()))
        .redacting(self.secrets())
        .watched_by(self.watcher.clone());
        let configured_hooks = self.config()?.hook_names();
        let commit = configured_hooks.fold(commit, |git, name| {
            git.with_config(format!("hook.{name}.enabled=false"))
        });
        self.with_identity(commit)?.run()?;

        // As in git, the result of this hook does not matter.
        self.run_hook(hooks.after).map(|_| None)
    }

    /// Runs one hook, which is given as its name followed by its arguments.
    fn run_hook(&self, hook: &[&str]) -> Result<Output> {
        let git = self
            .git(&["hook", "run", "--ignore-missing", hook[0], "--"])
            .args(&hook[1..])
            .env("GIT_INDEX_FILE", self.git_dir.join("index"))
            .with_config(TERMINABLE_MARKER);
        self.with_hooks(self.with_identity(git)?)?.output()
    }

    /// Makes git take a signing program or key with a relative path from the user's checkout. In a
    /// worktree, an agent could have replaced it.
    pub(super) fn with_users_signing_files(&self, mut git: Git) -> Result<Git> {
        let checkout = self.source.as_ref().unwrap_or(&self.root);
        for key in SIGNING_FILES {
            if let Some(value) = self.config()?.get(key)
                && Path::new(value).is_relative()
                && (value.contains('/') || key == "user.signingkey")
                && checkout.join(value).is_file()
            {
                git = git.with_config(format!("{key}={}", checkout.join(value).display()));
            }
        }
        Ok(git)
    }
}
