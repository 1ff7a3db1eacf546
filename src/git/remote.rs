//! Fetches and pushes one branch. These are the only git commands that contact a remote, and only
//! `agentflow pr` uses them.

use super::Repo;
use super::command::{Git, Output, object_id};
use super::refs::branch_ref;
use crate::error::{Action, Code, Error, Fault, Result, shell_quote};
use crate::model::{BranchName, CommitId};
use crate::process::ExitReason;

/// The phrases with which git, curl and ssh report a remote that is down or slow, in lower case.
const OUTAGE_PHRASES: [&str; 18] = [
    "could not resolve host",
    "failed to connect",
    "connection refused",
    "connection reset",
    "connection closed",
    "timed out",
    "network is unreachable",
    "no route to host",
    "operation too slow",
    "empty reply from server",
    "early eof",
    "returned error: 5",
    "returned error: 429",
    "internal server error",
    "rpc failed; http 5",
    "rpc failed; curl",
    "recv failure",
    "non-properly terminated",
];
/// The phrases that show a refusal, even if the connection was closed after it.
const REFUSAL_PHRASES: [&str; 3] = [
    "permission denied",
    "host key verification",
    "hook declined",
];

/// The names of the remotes that `gh` prefers, in order.
const GH_FAVORITES: [&str; 3] = ["upstream", "github", "origin"];

/// The remotes that a DAG's pull request involves. They differ if the user works in a fork.
pub struct Remotes {
    /// The remote of the repository that gets the pull request.
    pub base: String,
    /// That remote's URL, unless `gh` would choose this remote by itself.
    pub base_url: Option<String>,
    /// The remote that the DAG's branch is pushed to.
    pub push: String,
    /// The account that owns the `push` remote, if that is not the `base` remote.
    pub fork_owner: Option<String>,
}

impl Repo {
    /// Chooses the remotes for a pull request from `branch` into `base`.
    ///
    /// The pull request goes to the remote that `gh repo set-default` chose, or else to the one that
    /// `base` tracks. The branch goes to git's push remote. Both default to `origin`, or to the only
    /// remote.
    pub fn remotes(&self, branch: &BranchName, base: &BranchName) -> Result<Remotes> {
        let config = self.config()?;
        let listed = self.git(&["remote"]).line()?;
        let names = Vec::from_iter(listed.lines());
        let named_by = |key: &str| config.get(key).filter(|name| names.contains(name));
        let setting = |name: &str, key: &str| config.get(&format!("remote.{name}.{key}"));
        let usual = match names[..] {
            [only] => only,
            _ if names.contains(&"origin") => "origin",
            _ => {
                let hint = Action::Repeat.after_person("add one with `git remote add origin URL`");
                let message = "The repository has no remote named origin.";
                return Err(Error::new(Code::Git, message, hint).with_fault(Fault::NeedsPerson));
            }
        };
        let is_chosen = |name: &&str| setting(name, "gh-resolved").is_some();
        let chosen = names.iter().copied().find(is_chosen);
        let tracked = named_by(&format!("branch.{base}.remote"));
        let base = chosen.or(tracked).unwrap_or(usual);
        let push = named_by(&format!("branch.{branch}.pushremote"))
            .or(named_by("remote.pushdefault"))
            .unwrap_or(usual);
        let push_url = setting(push, "url").filter(|_| push != base);
        let owner = push_url.and_then(|url| url.trim_end_matches('/').rsplit(['/', ':']).nth(1));
        // `gh` resolves an SSH alias only in the URL of a remote that it has chosen itself.
        let favorite = GH_FAVORITES.into_iter().find(|name| names.contains(name));
        let choice_of_gh = chosen.or(favorite).unwrap_or(usual);
        let base_url = setting(base, "url").filter(|_| base != choice_of_gh);
        Ok(Remotes {
            base: base.into(),
            base_url: base_url.map(Into::into),
            push: push.into(),
            fork_owner: owner.map(Into::into),
        })
    }

    /// Updates the remote-tracking branch `REMOTE/BRANCH`, and returns its tip. Returns `None` if the
    /// remote has no such branch.
    pub fn fetch(&self, remote: &str, branch: &BranchName) -> Result<Option<CommitId>> {
        let tracking = format!("refs/remotes/{remote}/{branch}");
        let fetch = self.online(&["fetch", "--quiet", "--no-tags", "--no-write-fetch-head"])?;
        let fetch = fetch.args(["--recurse-submodules=no", "--", remote]);
        let fetch = fetch.arg(format!("+{}:{tracking}", branch_ref(branch)));
        let output = fetch.output()?;
        if output.stderr.contains("couldn't find remote ref") {
            return Ok(None);
        } else if !output.succeeded() {
            let message = format!("{branch} could not be fetched from {remote}.");
            return Err(remote_error(message, &output));
        }
        self.ref_tip(&tracking)
    }

    /// Moves the remote's `branch` forward to `commit`. `old` is its tip there, if it exists.
    ///
    /// The push is never forced, so it fails with the class `Race` if the remote has commits that
    /// `commit` lacks.
    pub fn push(
        &self,
        remote: &str,
        branch: &BranchName,
        old: Option<&CommitId>,
        commit: &CommitId,
    ) -> Result<()> {
        let absent = "0".repeat(commit.len());
        let old = old.map_or(&*absent, |old| old);
        let name = branch_ref(branch);
        self.before_push(remote, &format!("{name} {commit} {name} {old}\n"))?;
        let push = self.online(&["push", "--no-follow-tags", "--recurse-submodules=check"])?;
        let refspec = format!("{}:{name}", object_id(commit)?);
        let output = push.args(["--", remote, &refspec]).output()?;
        if output.succeeded() {
            return Ok(());
        }
        let error = remote_error(
            format!("{branch} could not be pushed to {remote}."),
            &output,
        );
        // A refusal by the remote's own rules reads `[remote rejected]`.
        Err(match output.stderr.contains("! [rejected]") {
            true => error.with_fault(Fault::Race),
            false => error,
        })
    }

    /// Runs the `pre-push` hook with `update` as its input, as git would.
    ///
    /// The hook may run code that an agent wrote, so it gets a git command of its own, in the
    /// sandbox. Git LFS needs credentials, so its part of the hook is run separately.
    fn before_push(&self, remote: &str, update: &str) -> Result<()> {
        let hook = self.hooks_folder()?.join("pre-push");
        // Git ignores a hook that is not executable, except on Windows.
        if !hook.is_file() || (cfg!(unix) && which::which(&hook).is_err()) {
            return Ok(());
        }
        let url = self.git(&["remote", "get-url", "--push", "--", remote]);
        let args = [remote, &url.line()?];
        let alias = format!("alias.pre-push=!{}", shell_quote(&hook.to_string_lossy()));
        let hook = self.with_hooks(self.git(&["pre-push"]).with_config(alias))?;
        let hook = hook.env("GIT_LFS_SKIP_PUSH", "1").args(args).stdin(update);
        let output = hook.output()?;
        if !output.succeeded() {
            let hint = Action::Repeat.after_person("fix the problem that the hook reports");
            let error = Error::new(Code::Git, "The pre-push hook refused the push.", hint);
            let error = error.with_output(output.explained_error_text());
            return Err(error.with_fault(Fault::NeedsPerson));
        }
        if !self.common_dir.join("lfs/objects").is_dir() {
            return Ok(());
        }
        let upload = self.online(&["lfs", "pre-push"])?.args(args).stdin(update);
        let output = upload.output()?;
        let message = format!("The Git LFS files could not be uploaded to {remote}.");
        match output.succeeded() {
            true => Ok(()),
            false => Err(remote_error(message, &output)),
        }
    }

    /// Prepares a git command that has the network and the user's credentials. It runs outside the
    /// sandbox, so its hooks are off, and no change to git's settings may be waiting for approval. It
    /// gives up on a transfer that has stalled.
    fn online(&self, args: &[&str]) -> Result<Git> {
        self.require_approved_settings()?;
        let git = self.unconfined_git(args).for_hooks(self.watcher.clone());
        Ok(git
            .with_config("core.hooksPath=/dev/null")
            .with_config("core.fsmonitor=false")
            .with_config("http.lowSpeedLimit=1")
            .with_config("http.lowSpeedTime=120"))
    }
}

fn remote_error(message: String, output: &Output) -> Error {
    let complaint = output.stderr.to_lowercase();
    let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| complaint.contains(phrase));
    let error = match output.end {
        ExitReason::Exited(_) if mentions(&REFUSAL_PHRASES) || !mentions(&OUTAGE_PHRASES) => {
            let hint = Action::Repeat.after_person("fix the problem that git reports");
            Error::new(Code::Git, message, hint).with_fault(Fault::NeedsPerson)
        }
        _ => Error::new(Code::Git, message, Action::Repeat).with_fault(Fault::Environment),
    };
    error.with_output(output.error_text())
}
