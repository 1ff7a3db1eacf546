//! A DAG's pull request: what agentflow remembers about it, what the forge says about it, and the
//! text of its description.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::live_run::Wait;
use super::text::prefix;
use super::{CommitId, DagId};

/// GitHub accepts a description of this many characters. Bytes are counted, which is never fewer.
const MAX_DESCRIPTION_BYTES: usize = 65_536;
const REPORT_START: &str = "<!-- agentflow rewrites the text from here to its end marker. -->";
const REPORT_END: &str = "<!-- The end of agentflow's text. -->";
const CUT_NOTICE: &str = "\n\nThis is too long for GitHub. `agentflow dag report` prints the rest.";

/// What agentflow remembers about the pushing of one DAG.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PullRequest {
    pub dag_id: DagId,
    /// `None` until the pull request is opened.
    pub link: Option<Link>,
    pub stage: Stage,
    /// The tip of the DAG's branch when the remote was last known to be at it.
    pub pushed: Option<CommitId>,
    /// The tip of the base branch on the remote, when it was last fetched.
    pub remote_base: Option<CommitId>,
    /// The keys of the failed checks and of the comments that have become tasks.
    pub handled: BTreeSet<String>,
    /// The outage that `agentflow pr` is waiting out.
    pub outage: Option<Wait>,
}

impl PullRequest {
    /// Returns the link, unless the pull request was merged or closed when it was last read.
    pub fn open_link(&self) -> Option<&Link> {
        self.link.as_ref().filter(|_| !self.stage.has_ended())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Link {
    pub number: u64,
    pub url: String,
}

/// What a pull request waits for, or how it ended. As text, it completes "The pull request …".
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, strum::Display)]
#[cfg_attr(
    test,
    derive(schemars::JsonSchema),
    schemars(rename = "PullRequestStage")
)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// It has not been read since the last push.
    #[default]
    #[strum(to_string = "waits for CI and reviewers")]
    Pushed,
    #[strum(to_string = "waits for its checks")]
    Checks,
    /// Its DAG has unfinished tasks.
    #[strum(to_string = "waits for agents' work")]
    Work,
    /// It has a failed check, a comment or a conflict that no further round will deal with.
    #[strum(to_string = "waits for a person's help")]
    Help,
    #[strum(to_string = "waits to be marked as ready")]
    Draft,
    #[strum(to_string = "waits for a review")]
    Review,
    #[strum(to_string = "waits to be merged")]
    Merge,
    #[strum(to_string = "was merged")]
    Merged,
    #[strum(to_string = "was closed without a merge")]
    Closed,
}

impl Stage {
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Merged | Self::Closed)
    }
}

/// What the forge says about a pull request at one moment.
pub struct Survey {
    /// The stage that it is in if its checks pass.
    pub stage: Stage,
    pub head: CommitId,
    pub has_conflict: bool,
    /// The checks of `head`. A repository without CI has none.
    pub checks: Vec<CiCheck>,
    pub threads: Vec<Thread>,
}

impl Survey {
    pub fn checks_that(&self, result: CiResult) -> impl Iterator<Item = &CiCheck> {
        let checks = self.checks.iter();
        checks.filter(move |check| check.result == result)
    }
}

pub struct CiCheck {
    pub name: String,
    pub result: CiResult,
    pub summary: String,
    pub url: String,
    /// The job whose log can be downloaded, if GitHub Actions ran the check.
    pub job_id: Option<u64>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum CiResult {
    Running,
    Passed,
    Failed,
    /// It was cancelled or needs an approval, so there is nothing to fix.
    Inconclusive,
}

/// Comments that belong together, and that nobody has resolved.
pub struct Thread {
    /// The file and line that the thread is about, if any.
    pub place: Option<String>,
    pub comments: Vec<Comment>,
}

pub struct Comment {
    pub id: String,
    pub author: String,
    /// Whether the author has write access. The forge says so only for a comment in a review.
    pub has_write_access: Option<bool>,
    pub url: String,
    pub body: String,
}

/// Returns the description `old` with `report` in it. The report stands between two markers, and
/// whatever people wrote outside them is kept.
pub fn description(old: &str, report: &str) -> String {
    let marked = old
        .split_once(REPORT_START)
        .and_then(|(before, rest)| Some((before, rest.split_once(REPORT_END)?.1)));
    let (before, after) = match marked {
        Some((before, after)) => (before.to_owned(), after),
        None if old.is_empty() => (String::new(), ""),
        // A start marker that has lost its end must not claim the text after it the next time.
        None => (old.replace(REPORT_START, "") + "\n\n", ""),
    };
    let with = |report: &str| format!("{before}{REPORT_START}\n\n{report}\n\n{REPORT_END}{after}");
    let report = report.trim().replace(REPORT_END, "");
    let room = MAX_DESCRIPTION_BYTES.saturating_sub(with("").len());
    if report.len() <= room {
        return with(&report);
    }
    let start = prefix(&report, room.saturating_sub(CUT_NOTICE.len()));
    with(&format!("{start}{CUT_NOTICE}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_report_replaces_only_the_old_report() {
        let first = description("Closes #7", &format!("one {REPORT_END} two"));
        let second = description(&format!("{first}\r\nThanks"), "three");
        assert_eq!(
            second,
            format!("Closes #7\n\n{REPORT_START}\n\nthree\n\n{REPORT_END}\r\nThanks")
        );
        assert_eq!(description(&second, "three"), second);
        let without_end = format!("{REPORT_START} mine");
        assert!(description(&description(&without_end, "a"), "b").contains("mine"));
    }

    #[test]
    fn a_long_report_is_cut_to_what_the_forge_accepts() {
        let text = description("mine", &"数据".repeat(20_000));
        assert!(text.len() <= MAX_DESCRIPTION_BYTES && text.len() > 65_000);
        assert!(text.starts_with("mine") && text.contains(CUT_NOTICE));
    }
}
