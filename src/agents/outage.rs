//! Telling from an agent's error that it could not reach its model, and whether waiting can help.

use std::sync::LazyLock;

use regex_lite::Regex;

use super::reset;
use crate::model::Timestamp;

#[derive(Clone, Debug, PartialEq)]
pub struct Outage {
    pub kind: OutageKind,
    pub words: String,
    /// When the agent says that it will be over.
    pub resets_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutageKind {
    /// A usage limit or a spent quota.
    Limit,
    /// The model service is down or never answers.
    Service,
    Login,
    /// The agent's program is missing, or cannot be started as it is configured.
    Program,
}

impl OutageKind {
    pub fn passes_by_itself(self) -> bool {
        matches!(self, Self::Limit | Self::Service)
    }

    pub(super) fn of_http_status(status: u16) -> Option<Self> {
        match status {
            401 | 403 => Some(Self::Login),
            402 | 429 => Some(Self::Limit),
            408 | 500.. => Some(Self::Service),
            _ => None,
        }
    }
}

/// Phrases, not single words: a task may well be about logins or rate limits.
static PHRASES: LazyLock<[(OutageKind, Regex); 3]> = LazyLock::new(|| {
    let limit = [
        r"(quota|rate.?limit|usage limit|credit balance)\b.{0,20}(exceeded|exhausted|reached|too low|used up)",
        r"(exceeded|exhausted|reached|hit|out of|insufficient|over)[ _].{0,20}(quota|credits|(rate|usage).?limit)",
        r"(hit|reached) your .{0,30}limit|(weekly|daily|monthly|session|hour) limit (reached|exceeded)",
        r"too many requests|rate_limit_error|resource_exhausted|upgrade to (plus|pro)\b|out of (extra )?usage",
        r"(api error|status( code)?|http):? 429\b",
    ];
    let login = [
        r"not (logged|signed) in|not authenticated|please .{0,30}(log|sign).?in\b|run /login",
        r"(log.?in|authentication)[ _](is )?(required|expired|failed|error)|failed to authenticate",
        r"(invalid|missing|expired|incorrect|no) (x-)?api.?key|api.?key.{0,20}(invalid|missing|expired|not set|not valid)",
        r"401 unauthorized|(api error|status( code)?|http):? 401\b|disabled organization|organization has been disabled",
    ];
    let service = [
        r"overloaded_error|(api error|status( code)?|http):? 5\d\d\b|\b529 overloaded",
        r"\b50[0234] (internal server error|bad gateway|service unavailable|gateway time.?out)",
        r"(model|service|api|server)s? (is|are) .{0,20}(at capacity|overloaded|unavailable)|high demand",
        r"api error: (connection|request timed out|unable to connect)|(unable to|cannot|could not) connect to .{0,15}api",
        r"connection failed: error sending request|stream disconnected|exceeded retry limit|waiting for network",
    ];
    let any_of = |phrases: &[&str]| {
        Regex::new(&format!("(?i){}", phrases.join("|"))).expect("the phrases are valid")
    };
    [
        (OutageKind::Limit, any_of(&limit)),
        (OutageKind::Login, any_of(&login)),
        (OutageKind::Service, any_of(&service)),
    ]
});

/// Signs of an outage in words that are known to be an error of the model's API, and not of the task's own tests.
static NETWORK: LazyLock<Regex> = LazyLock::new(|| {
    let signs = r"(?i)connect(ion)? ?(error|failed|refused|reset)|fetch failed|econn|enotfound|eai_again|etimedout|timed out|overloaded";
    Regex::new(signs).expect("the signs are valid")
});

impl Outage {
    pub fn new(kind: OutageKind, words: String) -> Self {
        let resets_at = kind
            .passes_by_itself()
            .then(|| reset::named_in(&words, chrono::Local::now()))
            .flatten();
        Self {
            kind,
            words,
            resets_at,
        }
    }

    pub(super) fn told_in(words: &str) -> Option<Self> {
        let (kind, _) = PHRASES
            .iter()
            .find(|(_, phrases)| phrases.is_match(words))?;
        Some(Self::new(*kind, words.to_owned()))
    }

    pub(super) fn of_api_error(words: &str) -> Option<Self> {
        let unreachable = || {
            NETWORK
                .is_match(words)
                .then(|| Self::new(OutageKind::Service, words.to_owned()))
        };
        Self::told_in(words).or_else(unreachable)
    }
}
