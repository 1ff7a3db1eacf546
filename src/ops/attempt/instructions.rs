//! The end of a spawned agent's briefing. It has none of our tools, so the runner acts on what it leaves and says.

use super::agent::Answer;
use super::runtime::Runtime;
use super::setback::Setback;
use crate::model::Review;
use crate::model::attempt::{Attempt, Verdict};
use crate::model::text::clip;
use crate::model::workflow::secrets::redact;
use crate::process::tail;

const VERDICTS: &str =
    r#"{"decision": "pass", "reason": "…"} or {"decision": "rework", "reason": "…"}"#;
const NO_TOOLS: &str = "If you have agentflow's tools, call none.";
const REASON_BYTES: usize = 32_000;
const SUBJECT_BYTES: usize = 200;

pub fn last_failure(failed: &Attempt) -> String {
    format!("\n\n## Why the last try failed\n{}", failed.summary)
}

/// Like the reviewer's, it ends in plain words, so that a program that only echoes its input gives no closing object.
pub fn for_worker(runtime: &Runtime, recent_subjects: &[String]) -> String {
    let checks = name_commands(
        " These must pass, and you may run them exactly so:",
        runtime.check_lines(),
    );
    let allowed = name_commands(" You may also run", runtime.allowed().to_vec());
    let subjects: String = recent_subjects
        .iter()
        .map(|it| format!("\n  - {}", clip(it, SUBJECT_BYTES)))
        .collect();
    format!(
        "\n\n## Finish\nYou are in the task's worktree; edit only here. Do not commit or switch branches, and \
         if you have agentflow's tools, call none: when you exit, all that is here is committed and submitted for \
         review.{checks}{allowed}{}\n\nEnd with a few lines on what you did and how you tested it, and then one JSON \
         object with any of these keys:\n\
         - commit_message: in the style of this repository, whose hooks may refuse any other. Its recent subjects:\
         {subjects}\n\
         - concerns: a list of the doubts that a reviewer should know of.\n\
         - question: only if you cannot go on without a person's answer. Your work is kept and not submitted, and the \
         next worker gets the answer.\n",
        runtime.caveat()
    )
}

pub fn for_reviewer(runtime: &Runtime, review: &Review) -> String {
    let whole_diff = diff_command(review)
        .map(|line| format!(" `{line}` shows the whole change."))
        .unwrap_or_default();
    format!(
        "\n\n## Decide\nYou are in a checkout of that commit.{whole_diff}{}{} {NO_TOOLS} Pass it only if \
         it meets every criterion; otherwise say in the reason what to change. End your answer with {VERDICTS}, \
         beginning on a line of its own and with nothing after it.\n",
        name_commands(
            " These have passed, and you may run them exactly so:",
            runtime.check_lines()
        ),
        runtime.caveat()
    )
}

pub fn for_planner(runtime: &Runtime) -> String {
    format!(
        "\n\n## Finish\n{NO_TOOLS}{} Your last message is the whole plan and nothing else; do not write it \
         to a file. Where the goal leaves a choice, make it and say so in the plan. Only if no sensible plan can be \
         made without the user, end instead with {{\"question\": \"…\"}}, on a line of its own.\n",
        runtime.caveat()
    )
}

pub fn for_final_review(runtime: &Runtime, diff_command: &str) -> String {
    format!(
        "\n\n## Decide\nYou are in a checkout of the branch, in which nothing is installed or built. `{diff_command}` \
         shows the whole change.{}{} {NO_TOOLS}\n\n\
         Go through what the user asked for, one requirement at a time, and find each in the code. The plan may have \
         dropped or bent one; the user's words win over it. Then look for what no single task shows: parts that do not \
         fit together, code that nothing calls, the same thing built twice, docs that are now wrong.\n\n\
         Ask for a rework only for what should keep this from being merged, not for taste. The reason then becomes a \
         task for a worker who has not seen this review, so put every finding in it, each with its place and what to \
         change. The reason for a pass goes to the user, with anything that they should know. End your answer with \
         {VERDICTS}, beginning on a line of its own and with nothing after it.\n",
        name_commands(
            " Every task passed these checks when it landed, so you need not run them:",
            runtime.check_lines()
        ),
        runtime.caveat()
    )
}

pub fn diff_command(review: &Review) -> Option<String> {
    review
        .base
        .as_ref()
        .map(|base| format!("git diff {base} HEAD"))
}

/// The verdict as it may be stored and shown.
pub fn verdict_in(answer: &Answer) -> Result<Verdict, Setback> {
    let Some(Verdict { decision, reason }) = &answer.closing.verdict else {
        let ending = tail(&answer.last_words, 300);
        return Err(Setback::failed(format!(
            "The reviewer ended with {ending:?}, and it must end with {VERDICTS}."
        )));
    };
    Ok(Verdict {
        decision: *decision,
        reason: clip(&redact(reason), REASON_BYTES).into_owned(),
    })
}

fn name_commands(lead: &str, lines: Vec<String>) -> String {
    let lines: Vec<String> = lines.iter().map(|line| format!("`{line}`")).collect();
    if lines.is_empty() {
        String::new()
    } else {
        format!("{lead} {}.", lines.join(", "))
    }
}
