//! The end of a spawned agent's briefing. It has none of our tools, so the runner acts on what it leaves and says.

use super::Attempt;
use crate::model::Review;

pub const VERDICT_LINES: &str = r#"{"decision": "pass", "reason": "…"} or {"decision": "rework", "reason": "…"}"#;

pub fn last_failure(failed: &Attempt) -> String {
    format!("\n\n## Why the last try failed\n{}", failed.summary)
}

pub fn for_worker(checks: &[Vec<String>]) -> String {
    format!(
        "\n\n## Finish\nYou are in the task's worktree; edit only here. Nobody can answer a question. Do not commit or \
         switch branches, and call no agentflow tool: when you exit, all that is here is committed and submitted for \
         review.{} End with a few lines on what you did and how you tested it.\n",
        name_checks(" These must pass, and you may run them exactly so:", checks)
    )
}

/// It ends in plain words, so that a program that only echoes its input gives no verdict.
pub fn for_reviewer(review: &Review, checks: &[Vec<String>]) -> String {
    let whole_diff = match &review.base {
        None => String::new(),
        Some(base) => format!(" `git diff {base} HEAD` shows the whole change."),
    };
    format!(
        "\n\n## Decide\nYou are in a checkout of that commit.{whole_diff}{} Call no agentflow tool. Pass it only if it \
         meets every criterion; otherwise say in the reason what to change. The last line of your answer must be \
         {VERDICT_LINES}, with no code fence and nothing after it.\n",
        name_checks(" These have passed, and you may run them exactly so:", checks)
    )
}

fn name_checks(lead: &str, checks: &[Vec<String>]) -> String {
    let lines = checks.iter().filter_map(|check| shlex::try_join(check.iter().map(String::as_str)).ok());
    let lines: Vec<String> = lines.map(|line| format!("`{line}`")).collect();
    if lines.is_empty() { String::new() } else { format!("{lead} {}.", lines.join(", ")) }
}
