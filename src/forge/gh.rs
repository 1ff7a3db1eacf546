//! Runs the `gh` program, and turns its failures into errors with a class.
//!
//! Nearly everything uses `gh api`. Unlike `gh pr`, it shows the HTTP status and headers, which tell
//! an outage from a refusal, and it sends the same requests in every version of `gh`.

use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::error::{Action, Code, Error, Fault, Result};
use crate::model::Timestamp;
use crate::model::text::clip;
use crate::process::{self, ExitReason};
use crate::secrets::Secrets;

/// The variables from which `gh` takes a token.
pub const TOKEN_VARIABLES: [&str; 4] = [
    "GH_TOKEN",
    "GITHUB_TOKEN",
    "GH_ENTERPRISE_TOKEN",
    "GITHUB_ENTERPRISE_TOKEN",
];
/// The time limit for one request. `gh` has none of its own.
const TIMEOUT: Duration = Duration::from_secs(120);
/// How much is kept of the start and of the end of a response. Only a CI log is ever longer.
const KEPT_BYTES: usize = 8 << 20;
const MAX_ERROR_BYTES: usize = 1_000;
/// The exit status with which `gh` says that nobody is logged in.
const NO_LOGIN: ExitReason = ExitReason::Exited(4);
/// The phrases with which `gh` reports that a request got no answer, or that the server failed. Go
/// starts a network error with the method and the quoted URL.
const OUTAGE_PHRASES: [&str; 8] = [
    "error connecting to",
    "get \"http",
    "post \"http",
    "patch \"http",
    "unexpected eof",
    "connection reset",
    "http 5",
    "something went wrong while executing your query",
];
const RATE_LIMIT_PHRASES: [&str; 3] = ["rate limit", "http 429", "submitted too quickly"];
/// A certificate that is not trusted reads like a network error, but waiting does not fix it.
const BAD_CERTIFICATE: &str = "x509:";

/// A repository on the forge.
#[derive(Clone, Debug, PartialEq)]
pub struct Repository {
    pub host: String,
    pub owner: String,
    pub name: String,
}

impl Repository {
    /// Reads the web address of a repository, or of one of its pull requests.
    pub fn from_url(url: &str) -> Result<Self> {
        let path = url.split_once("://").map_or("", |(_, path)| path);
        match Vec::from_iter(path.split('/'))[..] {
            [host, owner, name, ..] => Ok(Self {
                host: host.into(),
                owner: owner.into(),
                name: name.into(),
            }),
            _ => Err(unexpected_reply(format!("{url:?} is not a repository"))),
        }
    }

    /// Returns the REST path of something in this repository.
    pub(super) fn path(&self, rest: &str) -> String {
        format!("repos/{}/{}/{rest}", self.owner, self.name)
    }
}

/// The user's `gh`, run in the project's repository.
pub struct Gh {
    program: PathBuf,
    dir: PathBuf,
    pub(super) secrets: Secrets,
    should_continue: Box<dyn Fn() -> bool>,
    retry_after: Cell<Option<Duration>>,
}

impl Gh {
    pub fn is_installed() -> bool {
        which::which("gh").is_ok()
    }

    /// Returns `None` if `gh` is not on the PATH.
    pub fn find(
        dir: &Path,
        secrets: Secrets,
        should_continue: impl Fn() -> bool + 'static,
    ) -> Option<Self> {
        Some(Self {
            program: which::which("gh").ok()?,
            dir: dir.to_owned(),
            secrets,
            should_continue: Box::new(should_continue),
            retry_after: Cell::new(None),
        })
    }

    /// Returns how long the forge asked to wait after the last failure, if it said so.
    pub fn take_retry_after(&self) -> Option<Duration> {
        self.retry_after.take()
    }

    /// Sends a request to the API, and decodes its JSON reply.
    pub(super) fn api<T: DeserializeOwned>(
        &self,
        repository: &Repository,
        method: &str,
        path: &str,
        body: Option<Value>,
    ) -> Result<T> {
        let mut flags = vec!["--method", method];
        flags.extend(body.iter().flat_map(|_| ["--input", "-"]));
        let input = body.map(|body| body.to_string()).unwrap_or_default();
        decode(&self.request(repository, path, &flags, input.as_bytes())?)
    }

    /// Runs `gh api`, and returns the body of the response.
    pub(super) fn request(
        &self,
        repository: &Repository,
        path: &str,
        flags: &[&str],
        input: &[u8],
    ) -> Result<Vec<u8>> {
        let args = ["api", path, "--include", "--hostname", &repository.host];
        let output = self.run(&[&args, flags].concat(), input)?;
        Ok(split_response(&output).1.to_vec())
    }

    /// Runs `gh ARGS`, and returns its stdout.
    pub(super) fn run(&self, args: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        let mut command = Command::new(&self.program);
        command.args(args).current_dir(&self.dir);
        // These would add colours or a trace to the output.
        for name in ["CLICOLOR_FORCE", "GH_FORCE_TTY", "GH_DEBUG", "DEBUG"] {
            command.env_remove(name);
        }
        let mut stdout = Vec::new();
        let keep = |bytes: &[u8]| {
            stdout.extend_from_slice(bytes);
            if stdout.len() > 3 * KEPT_BYTES {
                stdout.drain(KEPT_BYTES..stdout.len() - KEPT_BYTES);
            }
        };
        let outcome = process::stream(command, input, TIMEOUT, &self.should_continue, keep)
            .map_err(|cause| Error::io("start `gh`", &cause))?;
        if outcome.end == ExitReason::Exited(0) {
            return Ok(stdout);
        }
        let (headers, body) = split_response(&stdout);
        let headers = String::from_utf8_lossy(headers);
        self.retry_after
            .set(retry_after(&headers, Timestamp::now()));
        let complaint = complaint(&process::plain_text(&outcome.stderr), &headers, body);
        Err(diagnose(outcome.end, &self.secrets.redact(&complaint)))
    }
}

pub(super) fn decode<T: DeserializeOwned>(json: &[u8]) -> Result<T> {
    serde_json::from_slice(json).map_err(|cause| unexpected_reply(cause.to_string()))
}

pub(super) fn unexpected_reply(detail: String) -> Error {
    let message = format!("`gh` gave a reply that agentflow does not understand: {detail}.");
    let hint = Action::Repeat.after("Make sure that `gh` is the GitHub CLI and is up to date");
    Error::new(Code::Forge, message, hint).with_fault(Fault::NeedsPerson)
}

/// Splits the output of `gh api --include` into the headers and the body.
fn split_response(output: &[u8]) -> (&[u8], &[u8]) {
    match memchr::memmem::find(output, b"\r\n\r\n") {
        Some(end) => (&output[..end], &output[end + 4..]),
        None => (output, &[]),
    }
}

/// Returns what `gh` said about a failure, and what it left out. It does not print the reasons
/// behind "Validation Failed", nor the status of every failed response.
fn complaint(stderr: &str, headers: &str, body: &[u8]) -> String {
    let code = headers.split_whitespace().nth(1);
    let status = code.filter(|code| code.starts_with(['4', '5']));
    let status = status.map(|code| format!("HTTP {code}"));
    let body: Value = serde_json::from_slice(body).unwrap_or_default();
    let errors = body["errors"].as_array().into_iter().flatten();
    let reasons = errors.map(|error| match error["message"].as_str() {
        Some(message) => message.to_owned(),
        None => error.to_string(),
    });
    let left_out = reasons.chain(status).filter(|it| !stderr.contains(it));
    Vec::from_iter([stderr.trim().to_owned()].into_iter().chain(left_out)).join("\n")
}

/// Returns the wait that the headers of a failed request ask for.
fn retry_after(headers: &str, now: Timestamp) -> Option<Duration> {
    let number = |wanted: &str| {
        let mut fields = headers.lines().filter_map(|line| line.split_once(':'));
        let (_, value) = fields.find(|(name, _)| name.eq_ignore_ascii_case(wanted))?;
        value.trim().parse::<u32>().ok()
    };
    if let Some(seconds) = number("retry-after") {
        return Some(Duration::from_secs(seconds.into()));
    }
    let reset = number("x-ratelimit-reset").filter(|_| number("x-ratelimit-remaining") == Some(0));
    Some(Timestamp::from_seconds(reset?.into()).since(now))
}

/// Builds the error for a failed `gh`. The code is `not_found` if the forge refuses to show
/// something, since it does not say whether that thing is missing or only hidden.
fn diagnose(end: ExitReason, complaint: &str) -> Error {
    let lowercase = complaint.to_lowercase();
    let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| lowercase.contains(phrase));
    let outage = |message: &str| {
        Error::new(Code::Forge, message, Action::Repeat).with_fault(Fault::Environment)
    };
    let refusal = |code, message: &str, step: &str| {
        Error::new(code, message, Action::Repeat.after_person(step)).with_fault(Fault::NeedsPerson)
    };
    let error = if !matches!(end, ExitReason::Exited(_)) {
        outage(&format!("`gh` {end}."))
    } else if mentions(&RATE_LIMIT_PHRASES) {
        outage("GitHub's rate limit is reached.")
    } else if mentions(&OUTAGE_PHRASES) && !mentions(&[BAD_CERTIFICATE]) {
        outage("GitHub is not available.")
    } else if end == NO_LOGIN || mentions(&["http 401"]) {
        let step = "run `gh auth login` or set GH_TOKEN";
        refusal(Code::Forge, "`gh` is not logged in to GitHub.", step)
    } else if mentions(&["http 403", "http 404", "http 410"]) {
        let step = "give the login that `gh auth status` shows access to the repository";
        refusal(Code::NotFound, "GitHub refused a request.", step)
    } else {
        let step = "fix the problem that `gh` reports";
        refusal(Code::Forge, &format!("`gh` {end}."), step)
    };
    error.with_output(clip(complaint.trim(), MAX_ERROR_BYTES))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outage_is_told_from_a_refusal() {
        use Fault::{Environment, NeedsPerson};
        for (status, stderr, fault) in [
            (1, "gh: HTTP 502", Environment),
            (1, "error connecting to api.github.com", Environment),
            (1, "Get \"https://api.github.com/x\": EOF", Environment),
            (1, "Get \"https://a.example\": x509: expired", NeedsPerson),
            (1, "gh: API rate limit exceeded (HTTP 403)", Environment),
            (1, "gh: Resource not accessible (HTTP 403)", NeedsPerson),
            (1, "gh: Validation Failed (HTTP 422)", NeedsPerson),
            (4, "please run:  gh auth login", NeedsPerson),
        ] {
            let error = diagnose(ExitReason::Exited(status), stderr);
            assert_eq!(error.fault, Some(fault), "{stderr}");
        }
        assert_eq!(diagnose(ExitReason::TimedOut, "").fault, Some(Environment));
    }

    #[test]
    fn a_complaint_has_what_gh_leaves_out_and_nothing_twice() {
        let invalid = "gh: Validation Failed (HTTP 422)";
        let reasons = br#"{"errors": [{"message": "No commits"}, {"field": "base"}]}"#;
        assert_eq!(
            complaint(invalid, "HTTP/2.0 422 Unprocessable", reasons),
            format!("{invalid}\nNo commits\n{{\"field\":\"base\"}}")
        );
        let cut_off = complaint("bad JSON\n", "HTTP/2.0 502 Bad Gateway", b"{");
        assert_eq!(cut_off, "bad JSON\nHTTP 502");
    }

    #[test]
    fn the_reset_time_counts_only_when_no_request_is_left() {
        let wait = |headers| retry_after(headers, Timestamp::from_seconds(1_000));
        let seconds = |count| Some(Duration::from_secs(count));
        assert_eq!(wait("HTTP/2.0 403\nRetry-After: 7\r\n"), seconds(7));
        let spent = "X-Ratelimit-Remaining: 0\r\nX-Ratelimit-Reset: 1060";
        assert_eq!(wait(spent), seconds(60));
        let unspent = "X-Ratelimit-Remaining: 9\r\nX-Ratelimit-Reset: 1060";
        assert_eq!(wait(unspent), None);
    }
}
