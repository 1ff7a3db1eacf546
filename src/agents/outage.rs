//! Recognizes outages, in which an agent cannot use its model, from the wording of its errors.

use std::sync::LazyLock;

use regex_lite::Regex;

use super::reset_time;
use crate::model::Timestamp;

/// A reason why an agent could not use its model.
#[derive(Clone, Debug, PartialEq)]
pub struct Outage {
    pub kind: OutageKind,
    pub message: String,
    /// When the outage will end, if the agent said so.
    pub resets_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutageKind {
    /// A usage limit has been reached, or a quota is used up.
    Limit,
    /// The model service is down or does not answer.
    Service,
    /// The user is not logged in, or the API key is wrong.
    Login,
    /// The agent's program is missing, or cannot be started as it is configured.
    Program,
}

impl Outage {
    /// Creates an outage, and takes the time at which it ends from `message`.
    pub fn new(kind: OutageKind, message: String) -> Self {
        let resets_at = reset_time::find(&message, chrono::Local::now());
        Self {
            kind,
            message,
            resets_at: resets_at.filter(|_| kind.is_temporary()),
        }
    }
}

impl OutageKind {
    /// Returns whether waiting can end the outage. Otherwise a person must fix it.
    pub fn is_temporary(self) -> bool {
        matches!(self, Self::Limit | Self::Service)
    }

    pub(super) fn from_http_status(status: u64) -> Option<Self> {
        match status {
            401 | 403 => Some(Self::Login),
            402 | 429 => Some(Self::Limit),
            408 | 500.. => Some(Self::Service),
            _ => None,
        }
    }

    /// Classifies a message that is known to be an error of the model's API.
    pub(super) fn from_api_error(message: &str) -> Option<Self> {
        Self::from_phrases(message).or(NETWORK_ERROR.is_match(message).then_some(Self::Service))
    }

    /// Classifies the output of a failed program by its last three lines. The output of tests, and
    /// whatever precedes it, is ignored, because the task itself may be about such errors.
    pub(super) fn from_output(output: &str) -> Option<Self> {
        let last_lines = output.trim_end().lines().rev().take(3);
        last_lines
            .take_while(|line| !TEST_OUTPUT.is_match(line))
            .find_map(Self::from_phrases)
    }

    fn from_phrases(text: &str) -> Option<Self> {
        let (kind, _) = PHRASES.iter().find(|(_, phrases)| phrases.is_match(text))?;
        Some(*kind)
    }
}

/// The phrases that describe each kind of outage. Single words would not be enough, because a task
/// may be about logins or rate limits.
static PHRASES: LazyLock<[(OutageKind, Regex); 4]> = LazyLock::new(|| {
    let limit = [
        r"(quota|rate.?limit|usage limit|credit balance|spend(ing)? (cap|limit))\b.{0,20}(exceeded|exhausted|reached|too low|used up)",
        r"(exceeded|exhausted|reached|hit|out of|insufficient|over)[ _].{0,20}(quota|credits|(rate|usage).?limit|spend(ing)? cap)",
        r"(hit|reached) your .{0,30}limit|(weekly|daily|monthly|session|hour) limit (reached|exceeded)",
        r"too many requests|rate_limit_error|resource_exhausted|upgrade to (plus|pro)\b",
        r"out of (extra )?usage|exhausted your .{0,20}capacity|(api error|status( code)?|http):? 429\b",
    ];
    let login = [
        r"not (logged|signed) in|not authenticated|please .{0,30}(log|sign).?in\b|run /login",
        r"(log.?in|authentication)[ _](is )?(required|expired|failed|error)|failed to authenticate",
        r"(invalid|missing|expired|incorrect|no) (x-)?api.?key",
        r"api.?key.{0,20}(invalid|missing|expired|not set|not valid)",
        r"401 unauthorized|(api error|status( code)?|http):? 401\b",
        r"disabled organization|organization has been disabled",
    ];
    let service = [
        r"overloaded_error|(api error|status( code)?|http):? 5\d\d\b|\b529 overloaded",
        r"\b50[0234] (internal server error|bad gateway|service unavailable|gateway time.?out)",
        r"(model|service|api|server)s? (is|are) .{0,20}(at capacity|overloaded|unavailable)",
        r"high demand|no capacity available|api error: (connection|request timed out|unable to connect)",
        r"(unable to|cannot|could not) connect to .{0,15}api|connection failed: error sending request",
        r"stream disconnected|exceeded retry limit|waiting for network",
    ];
    // A Codex that is too old for the flags that agentflow passes.
    let program = ["^Error: Unknown feature flag"];
    [
        (OutageKind::Limit, any_of(&limit)),
        (OutageKind::Login, any_of(&login)),
        (OutageKind::Service, any_of(&service)),
        (OutageKind::Program, any_of(&program)),
    ]
});

/// Network errors. They mean an outage only in an error of the model's API.
static NETWORK_ERROR: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"connect(ion)? ?(error|failed|refused|reset)|fetch failed|timed out|overloaded",
        r"econn|enotfound|eai_again|etimedout",
    ])
});

/// Signs that a line was printed by a test or a test runner.
static TEST_OUTPUT: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"(^|\s|::)tests?([\s_:/]|$)|[._](test|spec)\.\w+|assert|\bexpected\b|\bgot (an? )?(http|\d)",
        r"(?-i:\bFAIL(ED)?\b)|^not ok\b|^\W*\d+ (failed|failing|passed)\b",
    ])
});

/// Compiles a pattern that matches any of `patterns`, in any letter case.
fn any_of(patterns: &[&str]) -> Regex {
    Regex::new(&format!("(?i){}", patterns.join("|"))).expect("the patterns are valid")
}
