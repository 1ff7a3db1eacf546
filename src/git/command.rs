//! Runs the `git` program in one checkout, without prompts and without network access.
//!
//! Every git command of agentflow is built with [`Git`], so all of them get the same environment,
//! configuration and error handling.

use std::cell::Cell;
use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::guard::ConfinedGit;
use super::{disk, failure, layout};
use crate::error::{Action, Code, Error, Fault, Result};
use crate::process::{self, ExitReason};
use crate::sandbox::Confinement;
use crate::secrets::Secrets;

/// The oldest supported git version. `merge-tree --write-tree` was added in 2.38.
const MIN_VERSION: (u32, u32) = (2, 38);
/// The time limit for one git command. Only a hook or filter that hangs should ever reach it.
const TIMEOUT: Duration = Duration::from_secs(3600);
/// The maximum number of bytes of git's output that an error message quotes.
const MAX_ERROR_TEXT_BYTES: usize = 4000;
/// The exit status with which git reports a fatal error of its own.
const FATAL_ERROR: ExitReason = ExitReason::Exited(128);
/// The exit status with which git rejects its arguments, for example an unknown option.
const USAGE_ERROR: ExitReason = ExitReason::Exited(129);

/// The environment variables that are removed before git starts.
///
/// They may be set when agentflow itself is started by a git hook or alias. They would point git at
/// another repository or index, or change how it reads its arguments.
const REMOVED_VARIABLES: &[&str] = &[
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_COMMON_DIR",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_QUARANTINE_PATH",
    "GIT_NAMESPACE",
    "GIT_PREFIX",
    "GIT_CONFIG",
    "GIT_SHALLOW_FILE",
    "GIT_GRAFT_FILE",
    "GIT_ATTR_SOURCE",
    "GIT_DIFF_OPTS",
    "GIT_LITERAL_PATHSPECS",
    "GIT_GLOB_PATHSPECS",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
];

/// The environment variables that are set for every git command.
const ENVIRONMENT: [(&str, &str); 5] = [
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_EDITOR", ":"),
    // Our `git status` must not take the index lock, which would make an agent's commit fail.
    ("GIT_OPTIONAL_LOCKS", "0"),
    // We match on git's English messages. Unlike LC_ALL, this variable does not change the
    // character set that hooks use.
    ("LANGUAGE", "en"),
    ("GIT_ADVICE", "0"),
];

/// The configuration values that are passed to every git command with `-c`.
const SETTINGS: [&str; 8] = [
    "core.fsync=objects,reference",
    "core.quotePath=false",
    "gc.auto=0",
    "maintenance.auto=false",
    // A recorded conflict resolution may be one that a reviewer rejected. An agent's resolutions
    // should also not be reused in the user's own merges.
    "rerere.enabled=false",
    // These limits make git stream a huge file instead of loading it into memory.
    "core.bigFileThreshold=32m",
    "core.packedGitWindowSize=16m",
    "core.packedGitLimit=64m",
];

type WatchFn = dyn Fn(&str) -> bool + Send + Sync;

/// An optional callback that reports the progress of a slow operation and can cancel it.
///
/// The callback receives a description such as "git commit is running", and returns `false` to
/// cancel.
#[derive(Clone, Default)]
pub(super) struct Watcher(Option<Arc<WatchFn>>);

impl Watcher {
    pub fn new(watch: impl Fn(&str) -> bool + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(watch)))
    }

    /// Reports `activity` to the callback, and returns whether the operation may continue.
    pub fn allows(&self, activity: &str) -> bool {
        self.0.as_ref().is_none_or(|watch| watch(activity))
    }
}

/// A builder for one git command.
pub(super) struct Git {
    command: Command,
    dir: PathBuf,
    /// The subcommand and its arguments. They are added last, because `-c` options must come first.
    args: Vec<OsString>,
    stdin: Vec<u8>,
    /// Whether git is limited to the `file` protocol.
    offline: bool,
    watcher: Watcher,
    secrets: Secrets,
    /// How git is confined, if it is. An error is returned when the command would start.
    confined: Result<Option<ConfinedGit>>,
}

impl Git {
    /// Prepares `git ARGS` to run in `dir`.
    pub fn new(dir: &Path, args: &[&str]) -> Self {
        let mut command = Command::new("git");
        for name in REMOVED_VARIABLES {
            command.env_remove(name);
        }
        command
            .current_dir(dir)
            .envs(ENVIRONMENT)
            .args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
        let args = args.iter().map(OsString::from).collect();
        Self {
            command,
            dir: dir.to_owned(),
            args,
            stdin: Vec::new(),
            offline: true,
            watcher: Watcher::default(),
            secrets: Secrets::default(),
            confined: Ok(None),
        }
    }

    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.args.push(arg.as_ref().to_owned());
        self
    }

    pub fn args(self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        args.into_iter().fold(self, Self::arg)
    }

    /// Sets one configuration value, written as `key=value`, for this command only.
    pub fn with_config(mut self, setting: impl AsRef<OsStr>) -> Self {
        self.command.arg("-c").arg(setting);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn stdin(self, input: impl Into<Vec<u8>>) -> Self {
        Self {
            stdin: input.into(),
            ..self
        }
    }

    /// Prepares the command to run the user's hooks: allows network access, and sets the watcher.
    ///
    /// Hooks inherit git's environment and may need the network. agentflow itself uses it only in
    /// `remote`.
    pub fn for_hooks(self, watcher: Watcher) -> Self {
        Self {
            offline: false,
            watcher,
            ..self
        }
    }

    /// Sets the secrets to redact from the messages of git and its hooks.
    pub fn redacting(self, secrets: Secrets) -> Self {
        Self { secrets, ..self }
    }

    /// Sets the command's confinement, which [`super::Repo::confine`] chooses.
    pub fn confined(self, confined: Result<Option<ConfinedGit>>) -> Self {
        Self { confined, ..self }
    }

    /// Sets the watcher that can cancel this command.
    pub fn watched_by(self, watcher: Watcher) -> Self {
        Self { watcher, ..self }
    }

    /// Runs the command and returns its output, whatever its exit status. Fails only if git cannot
    /// be started.
    pub fn output(self) -> Result<Output> {
        let mut stdout = Vec::new();
        let output = self.execute(|| true, |bytes| stdout.extend_from_slice(bytes))?;
        Ok(Output { stdout, ..output })
    }

    /// Runs the command and passes its stdout to `consume` in chunks.
    ///
    /// If `consume` returns `Break`, git is terminated and the call succeeds.
    pub fn stream(self, mut consume: impl FnMut(&[u8]) -> ControlFlow<()>) -> Result<()> {
        let wants_more = Cell::new(true);
        let on_stdout =
            |bytes: &[u8]| wants_more.set(wants_more.get() && consume(bytes).is_continue());
        let output = self.execute(|| wants_more.get(), on_stdout)?;
        if output.succeeded() || !wants_more.get() {
            Ok(())
        } else {
            Err(output.error())
        }
    }

    /// Runs the command to its end. Stdout is passed to `on_stdout` and is not stored in the
    /// result.
    fn execute(
        mut self,
        should_continue: impl Fn() -> bool,
        on_stdout: impl FnMut(&[u8]),
    ) -> Result<Output> {
        if self.offline {
            self.command.env("GIT_ALLOW_PROTOCOL", "file");
        }
        self.command.args(&self.args);
        let subcommand = self
            .args
            .first()
            .map(|subcommand| subcommand.to_string_lossy().into_owned())
            .unwrap_or_default();
        let should_continue =
            || should_continue() && self.watcher.allows(&format!("git {subcommand} is running"));
        let started = Instant::now();
        let (confinement, guard) = match self.confined? {
            Some(ConfinedGit { confinement, guard }) => (confinement, Some(guard)),
            None => (Confinement::Helper, None),
        };
        let run = || {
            let command = confinement.apply(self.command)?;
            process::stream(command, &self.stdin, TIMEOUT, should_continue, on_stdout)
        };
        let outcome = match guard {
            Some(guard) => guard.run(
                &format!("`git {subcommand}` and its hooks"),
                confinement.confines_files(),
                run,
            )?,
            None => run(),
        };
        tracing::debug!("git {subcommand} took {:.1?}", started.elapsed());
        match outcome {
            Ok(done) => {
                let stderr = process::plain_text(&done.stderr);
                Ok(Output {
                    subcommand,
                    dir: self.dir,
                    may_include_hooks: !self.offline,
                    end: done.end,
                    stdout: Vec::new(),
                    stderr,
                    secrets: self.secrets,
                    confinement,
                })
            }
            Err(_) if !self.dir.is_dir() => Err(layout::not_a_checkout_error(&self.dir)),
            Err(cause) if cause.kind() == ErrorKind::NotFound => Err(not_installed_error()),
            Err(cause) => Err(
                unusable_git_error(format!("Could not start `git`: {cause}."))
                    .with_fault(Fault::of_io(&cause)),
            ),
        }
    }

    /// Runs the command and returns its output. Fails unless git exits with status 0.
    pub fn run(self) -> Result<Output> {
        let output = self.output()?;
        if output.succeeded() {
            Ok(output)
        } else {
            Err(output.error())
        }
    }

    /// Runs the command like [`Self::run`], and returns its stdout without trailing newlines.
    pub fn line(self) -> Result<String> {
        Ok(self.run()?.line())
    }

    /// Like [`Self::line`], but returns `None` for exit status 1, which some git commands use to
    /// mean "no" or "not found".
    pub fn optional_line(self) -> Result<Option<String>> {
        let output = self.output()?;
        match output.end {
            ExitReason::Exited(0) => Ok(Some(output.line())),
            ExitReason::Exited(1) => Ok(None),
            _ => Err(output.error()),
        }
    }
}

/// The result of a git command that has ended.
pub(super) struct Output {
    /// The name of the git subcommand, such as `commit`.
    subcommand: String,
    dir: PathBuf,
    /// Whether the user's hooks may have written to `stderr` too.
    may_include_hooks: bool,
    pub end: ExitReason,
    pub stdout: Vec<u8>,
    /// Git's messages, for recognizing them. To show them, use [`Self::error_text`].
    pub stderr: String,
    secrets: Secrets,
    confinement: Confinement,
}

impl Output {
    pub fn succeeded(&self) -> bool {
        self.end == ExitReason::Exited(0)
    }

    /// Returns stdout as text, without trailing newlines.
    pub fn line(&self) -> String {
        String::from_utf8_lossy(&self.stdout)
            .trim_end_matches('\n')
            .to_owned()
    }

    /// Splits stdout at NUL bytes, for commands that were run with `-z`.
    pub fn fields(&self) -> Vec<String> {
        String::from_utf8_lossy(&self.stdout)
            .split_terminator('\0')
            .map(str::to_owned)
            .collect()
    }

    /// Like [`Self::fields`], but returns paths, which need not be UTF-8. Trailing slashes are
    /// removed.
    pub fn paths(&self) -> Vec<PathBuf> {
        let fields = self
            .stdout
            .split(|byte| *byte == 0)
            .filter(|field| !field.is_empty());
        fields
            .map(|field| disk::path_from_bytes(field.strip_suffix(b"/").unwrap_or(field)))
            .collect()
    }

    /// Returns the last part of what git or its hook printed, redacted. That is stderr, or stdout
    /// if stderr is empty.
    pub fn error_text(&self) -> String {
        let text = if self.stderr.trim().is_empty() {
            process::plain_text(&self.stdout)
        } else {
            self.stderr.clone()
        };
        process::tail(self.secrets.redact(&text).trim(), MAX_ERROR_TEXT_BYTES).to_owned()
    }

    /// Like [`Self::error_text`], followed by how the sandbox may have caused the failure.
    pub fn explained_error_text(&self) -> String {
        let text = self.error_text();
        match self.confinement.explain_failure(&text) {
            Some(explanation) => format!("{text}\n{explanation}"),
            None => text,
        }
    }

    /// Returns whether `git commit` or `git merge` failed because it could not sign. A hook that
    /// rejects a commit gives another exit status, whatever it prints.
    fn could_not_sign(&self) -> bool {
        self.end == FATAL_ERROR && self.stderr.contains("failed to write commit object")
    }

    /// Builds the error for a commit that could not be signed.
    pub fn signing_error(&self) -> Error {
        let hint = Action::Repeat
            .after_person("unlock the signing key (agentflow cannot prompt for a passphrase)");
        Error::new(Code::Git, "Git could not sign the commit:", hint)
            .with_output(self.error_text())
            .with_fault(Fault::NeedsPerson)
    }

    /// Builds the error that describes the failure of this command.
    pub fn error(&self) -> Error {
        if self.could_not_sign() {
            return self.signing_error();
        }
        if self.end == ExitReason::Stopped {
            return Error::new(
                Code::Stopped,
                format!("`git {}` was stopped.", self.subcommand),
                Action::Repeat,
            )
            .with_fault(Fault::Environment);
        }
        // These failures may mean that git is too old, which is the more useful thing to report.
        if (self.end == USAGE_ERROR
            || self.stderr.contains("is not a git command")
            || self.subcommand == "merge-tree")
            && let Err(too_old) = version()
        {
            return too_old;
        }
        let error = if self.is_disk_full() {
            // Git often reports only that it could not write.
            failure::disk_full_error(format!("No space left on the disk. {}", self.summary()))
        } else if !matches!(self.end, ExitReason::Exited(_)) {
            // Git was killed or timed out, so it has not complained about anything.
            Error::new(Code::Git, self.summary(), Action::Repeat).with_fault(Fault::Environment)
        } else if self.may_include_hooks {
            let complaint = failure::complaint_after_hooks(&self.subcommand, &self.stderr);
            failure::diagnose(self.summary(), &complaint)
        } else {
            failure::diagnose(self.summary(), &self.error_text())
        };
        error.with_output(self.explained_error_text())
    }

    /// Returns the error for a `git commit` that a hook rejected, or `None` if git itself failed.
    /// Git exits with status 1 after a hook has failed, and with 128 after an error of its own.
    pub fn hook_rejection(&self) -> Option<Error> {
        let is_rejected = matches!(self.end, ExitReason::Exited(1) | ExitReason::TimedOut);
        let hint = Action::Repeat.after("Fix the problem that the commit hook reports");
        (is_rejected && !self.is_disk_full()).then(|| {
            Error::new(Code::Git, self.summary(), hint)
                .with_output(self.explained_error_text())
                .with_fault(Fault::Task)
        })
    }

    /// Says which command ended, how and where.
    fn summary(&self) -> String {
        format!(
            "`git {}` {} in {}:",
            self.subcommand,
            self.end,
            self.dir.display()
        )
    }

    fn is_disk_full(&self) -> bool {
        layout::linked_git_dir(&self.dir)
            .iter()
            .chain([&self.dir])
            .any(|dir| disk::is_full(dir))
    }
}

/// Returns the version of the installed git. Fails if git is missing or too old.
pub fn version() -> Result<String> {
    let output = Git::new(&std::env::temp_dir(), &["--version"]).output()?;
    let line = output.line();
    let number = line.strip_prefix("git version ").unwrap_or_default();
    let mut parts = number
        .split('.')
        .map(|part| part.trim().parse::<u32>().ok());
    match parts.next().flatten().zip(parts.next().flatten()) {
        Some(found) if found >= MIN_VERSION => Ok(number.to_owned()),
        Some(_) => Err(unusable_git_error(format!(
            "git {number} is too old for agentflow."
        ))),
        None => Err(
            unusable_git_error("`git --version` did not print a version number.".into())
                .with_output(output.error_text()),
        ),
    }
}

/// Fails if `git` is not on the PATH.
///
/// Callers use this before they change anything with libgit2, so that they do not start a job that
/// only the `git` program could finish.
pub(super) fn require_installed() -> Result<()> {
    which::which("git")
        .map(drop)
        .map_err(|_| not_installed_error())
}

fn not_installed_error() -> Error {
    unusable_git_error("`git` was not found on the PATH.".into())
}

/// Builds the error for a git program that is missing, too old or cannot be started.
fn unusable_git_error(message: String) -> Error {
    let hint = Action::Repeat.after("Install git 2.38 or later and put it on agentflow's PATH");
    Error::new(Code::Git, message, hint).with_fault(Fault::NeedsPerson)
}

/// Returns `id` if it is a hexadecimal object id, and fails otherwise.
///
/// Ids pass through this check before they become arguments, so that git can never read stored text
/// as an option.
pub(super) fn object_id(id: &str) -> Result<&str> {
    if (4..=64).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Ok(id);
    }
    Err(Error::invalid(
        format!("{id:?} is not a commit id."),
        "Give the id as `git rev-parse` prints it.",
    ))
}
