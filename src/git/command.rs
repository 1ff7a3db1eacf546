//! Runs the `git` program: aimed at one checkout, with no prompts and no network.

use std::cell::Cell;
use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{disk, layout};
use crate::error::{Code, Error, Result};
use crate::process::{self, End};

/// `merge-tree --write-tree` arrived in 2.38.
const OLDEST: (u32, u32) = (2, 38);
const INSTALL: &str =
    "Install git 2.38 or later and put it on agentflow's PATH, then repeat the call.";
/// Only a hook or filter that hangs gets this far.
const TIMEOUT: Duration = Duration::from_secs(3600);
const TAIL_BYTES: usize = 4000;
const USAGE_ERROR: End = End::Exited(129);

/// Set when agentflow is itself started by a hook or an alias; they would aim our git at something else.
const MISLEADING: &[&str] = &[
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

const ENVIRONMENT: [(&str, &str); 5] = [
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_EDITOR", ":"),
    // Our `status` must not take the index lock from under an agent's commit.
    ("GIT_OPTIONAL_LOCKS", "0"),
    // We read git's messages. Unlike LC_ALL, this leaves hooks their character set.
    ("LANGUAGE", "en"),
    ("GIT_ADVICE", "0"),
];

const SETTINGS: [&str; 8] = [
    "core.fsync=objects,reference",
    "core.quotePath=false",
    "gc.auto=0",
    "maintenance.auto=false",
    // A remembered resolution may be one that a reviewer rejected, and an agent's is not for the user to inherit.
    "rerere.enabled=false",
    // With these, git streams a huge file instead of holding it.
    "core.bigFileThreshold=32m",
    "core.packedGitWindowSize=16m",
    "core.packedGitLimit=64m",
];

type Watch = dyn Fn(&str) -> bool + Send + Sync;

/// Is told what takes so long, and says whether it may go on.
#[derive(Clone, Default)]
pub(super) struct Watcher(Option<Arc<Watch>>);

impl Watcher {
    pub fn new(watch: impl Fn(&str) -> bool + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(watch)))
    }

    pub fn allows(&self, what: &str) -> bool {
        self.0.as_ref().is_none_or(|watch| watch(what))
    }
}

pub(super) struct Git {
    command: Command,
    dir: PathBuf,
    args: Vec<OsString>,
    stdin: Vec<u8>,
    offline: bool,
    watcher: Watcher,
}

impl Git {
    pub fn new(dir: &Path, args: &[&str]) -> Self {
        let mut command = Command::new("git");
        for name in MISLEADING {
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
        }
    }

    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.args.push(arg.as_ref().to_owned());
        self
    }

    pub fn args(self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        args.into_iter().fold(self, Self::arg)
    }

    /// A `key=value` of git's configuration, for this call alone.
    pub fn set(mut self, setting: impl AsRef<OsStr>) -> Self {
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

    /// The user's hooks inherit git's environment, and may well need the network that we deny ourselves.
    pub fn for_hooks(self, watcher: Watcher) -> Self {
        Self {
            offline: false,
            watcher,
            ..self
        }
    }

    pub fn watched_by(self, watcher: Watcher) -> Self {
        Self { watcher, ..self }
    }

    /// Fails only if git cannot be run at all.
    pub fn output(self) -> Result<Output> {
        let mut stdout = Vec::new();
        let output = self.finish(|| true, |bytes| stdout.extend_from_slice(bytes))?;
        Ok(Output { stdout, ..output })
    }

    /// Hands stdout over piece by piece. Once `take` has had enough, git is ended.
    pub fn stream(self, mut take: impl FnMut(&[u8]) -> ControlFlow<()>) -> Result<()> {
        let wants_more = Cell::new(true);
        let on_stdout =
            |bytes: &[u8]| wants_more.set(wants_more.get() && take(bytes).is_continue());
        let output = self.finish(|| wants_more.get(), on_stdout)?;
        if output.succeeded() || !wants_more.get() {
            Ok(())
        } else {
            Err(output.error())
        }
    }

    fn finish(mut self, go_on: impl Fn() -> bool, on_stdout: impl FnMut(&[u8])) -> Result<Output> {
        if self.offline {
            self.command.env("GIT_ALLOW_PROTOCOL", "file");
        }
        self.command.args(&self.args);
        let verb = self
            .args
            .first()
            .map(|verb| verb.to_string_lossy().into_owned())
            .unwrap_or_default();
        let go_on = || go_on() && self.watcher.allows(&format!("git {verb} is running"));
        let began = Instant::now();
        let outcome = process::stream(self.command, &self.stdin, TIMEOUT, go_on, on_stdout);
        tracing::debug!("git {verb} took {:.1?}", began.elapsed());
        match outcome {
            Ok(done) => {
                let stderr = process::plain_text(&done.stderr);
                Ok(Output {
                    verb,
                    dir: self.dir,
                    end: done.end,
                    stdout: Vec::new(),
                    stderr,
                })
            }
            Err(_) if !self.dir.is_dir() => Err(layout::not_a_checkout(&self.dir)),
            Err(cause) if cause.kind() == ErrorKind::NotFound => Err(not_installed()),
            Err(cause) => Err(Error::new(
                Code::Git,
                format!("Could not start `git`: {cause}."),
                INSTALL,
            )),
        }
    }

    pub fn run(self) -> Result<Output> {
        let output = self.output()?;
        if output.succeeded() {
            Ok(output)
        } else {
            Err(output.error())
        }
    }

    /// Stdout without its last line end.
    pub fn line(self) -> Result<String> {
        Ok(self.run()?.line())
    }

    /// For commands that answer "no" with status 1.
    pub fn answer(self) -> Result<Option<String>> {
        let output = self.output()?;
        match output.end {
            End::Exited(0) => Ok(Some(output.line())),
            End::Exited(1) => Ok(None),
            _ => Err(output.error()),
        }
    }
}

pub(super) struct Output {
    verb: String,
    dir: PathBuf,
    pub end: End,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Output {
    pub fn succeeded(&self) -> bool {
        self.end == End::Exited(0)
    }

    pub fn line(&self) -> String {
        String::from_utf8_lossy(&self.stdout)
            .trim_end_matches('\n')
            .to_owned()
    }

    /// The fields of `-z` output.
    pub fn fields(&self) -> Vec<String> {
        String::from_utf8_lossy(&self.stdout)
            .split_terminator('\0')
            .map(str::to_owned)
            .collect()
    }

    /// The same as paths, which need not be UTF-8.
    pub fn paths(&self) -> Vec<PathBuf> {
        let fields = self
            .stdout
            .split(|byte| *byte == 0)
            .filter(|field| !field.is_empty());
        fields
            .map(|field| disk::path_from_bytes(field.strip_suffix(b"/").unwrap_or(field)))
            .collect()
    }

    /// The end of what git, or its hook, had to say.
    pub fn complaint(&self) -> String {
        let said = if self.stderr.trim().is_empty() {
            process::plain_text(&self.stdout)
        } else {
            self.stderr.clone()
        };
        process::tail(said.trim(), TAIL_BYTES).to_owned()
    }

    pub fn error(&self) -> Error {
        if self.end == End::Stopped {
            return Error::new(
                Code::Stopped,
                format!("`git {}` was stopped.", self.verb),
                "Repeat the call.",
            );
        }
        if (self.end == USAGE_ERROR
            || self.stderr.contains("is not a git command")
            || self.verb == "merge-tree")
            && let Err(too_old) = version()
        {
            return too_old;
        }
        let message = format!(
            "`git {}` {} in {}: {}",
            self.verb,
            self.end,
            self.dir.display(),
            self.complaint()
        );
        // Git often says only that it could not write.
        let is_full = layout::linked_git_dir(&self.dir)
            .iter()
            .chain([&self.dir])
            .any(|dir| disk::is_full(dir));
        failure(if is_full {
            format!("{message} (No space left on the disk.)")
        } else {
            message
        })
    }
}

/// An error from git or libgit2, with the hint that its words call for.
pub(super) fn failure(message: String) -> Error {
    let says = |words: &[&str]| words.iter().any(|word| message.contains(word));
    let (code, hint) = if says(&["No space left", "Disk quota", "Out of diskspace"]) {
        (Code::Storage, "Free some disk space, then repeat the call.")
    } else if says(&["dubious ownership"]) {
        (
            Code::Git,
            "Ask the user to run the `git config` command above, then repeat the call.",
        )
    } else if says(&[
        "Permission denied",
        "Read-only file system",
        "insufficient permission",
    ]) {
        (
            Code::Git,
            "Give this user write access to the repository and its worktrees, then repeat the call.",
        )
    } else if says(&["not allowed", "promisor remote"]) {
        (
            Code::Git,
            "agentflow uses no network. Fetch the missing objects with git, then repeat the call.",
        )
    } else if says(&["failed to sign", "failed to write commit object"]) {
        (
            Code::Git,
            "Ask the user to unlock the signing key (agentflow cannot prompt), then repeat the call.",
        )
    } else {
        (Code::Git, "Mend what git reports, then repeat the call.")
    };
    Error::new(code, message, hint)
}

/// The version of the installed git, or why it will not do.
pub fn version() -> Result<String> {
    let output = Git::new(&std::env::temp_dir(), &["--version"]).output()?;
    let line = output.line();
    let number = line.strip_prefix("git version ").unwrap_or_default();
    let mut parts = number
        .split('.')
        .map(|part| part.trim().parse::<u32>().ok());
    match parts.next().flatten().zip(parts.next().flatten()) {
        Some(found) if found >= OLDEST => Ok(number.to_owned()),
        Some(_) => Err(Error::new(
            Code::Git,
            format!("git {number} is too old for agentflow."),
            INSTALL,
        )),
        None => Err(Error::new(
            Code::Git,
            format!("`git --version` gave no version: {}", output.complaint()),
            INSTALL,
        )),
    }
}

/// Keeps libgit2 from starting a job that only git could finish.
pub(super) fn require_installed() -> Result<()> {
    which::which("git").map(drop).map_err(|_| not_installed())
}

fn not_installed() -> Error {
    Error::new(Code::Git, "`git` was not found on the PATH.", INSTALL)
}

/// Refuses anything but an object id, so that stored text can never become an option.
pub(super) fn object_id(id: &str) -> Result<&str> {
    if (4..=64).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Ok(id);
    }
    Err(Error::invalid(
        format!("{id:?} is not a commit id."),
        "Give the id as `git rev-parse` prints it.",
    ))
}
