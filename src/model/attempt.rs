//! Attempts. An attempt is the stored record of one job; see `job`. This module defines the record,
//! and the rules for which attempts count toward the attempt limit.

use serde::{Deserialize, Serialize};

use super::job::{AgentRole, FailureKind, JobFailure, JobResult, Subject};
use super::verification::Assessment;
use super::{AgentId, CommitId, DagId, NamespaceId, State, Task, Timestamp, Usage};

/// The record of one execution of a spawned agent.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Attempt {
    pub id: i64,
    #[serde(skip)]
    pub namespace_id: NamespaceId,
    /// The DAG whose cost includes the attempt. A planner has none until its plan is stored.
    #[serde(skip)]
    pub dag_id: Option<DagId>,
    #[serde(rename = "task_id", serialize_with = "Subject::serialize_task_id")]
    #[cfg_attr(test, schemars(with = "String"))]
    pub subject: Subject,
    pub role: AgentRole,
    /// The name of the agent CLI, such as `claude`.
    pub runtime: String,
    /// The requested model, or empty if the runtime chose the model.
    pub model: String,
    pub agent_id: AgentId,
    pub started_at: Timestamp,
    pub ended_at: Option<Timestamp>,
    pub outcome: Outcome,
    /// Text for people: the worker's final message, the reviewer's verdict, or the reason why the
    /// attempt failed.
    pub summary: String,
    /// The commit that the worker produced, or that any other agent looked at.
    pub commit: Option<CommitId>,
    #[serde(flatten)]
    pub usage: Usage,
    /// Whether an agent was started. An attempt can fail before that, for example in a setup.
    #[serde(skip)]
    pub was_launched: bool,
    /// The share of `--max-cost` that is charged because the agent has not reported its cost. It is
    /// zero in a run without a limit, and `None` if no cost is missing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unreported_usd: Option<f64>,
    /// Set from the moment the agent has finished until its work has been applied or has failed.
    #[serde(skip)]
    pub finished_work: Option<FinishedWork>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verdict: Option<Verdict>,
    #[serde(flatten)]
    pub remarks: Remarks,
    /// Set if this attempt's submission could not land because other work landed first.
    #[serde(skip)]
    pub lost_race: Option<RaceLoss>,
    /// Whether the attempt can count toward the attempt limit. It becomes false when the task's
    /// attempts are reset.
    #[serde(skip)]
    pub counts_toward_limit: bool,
}

/// How an attempt ended, or `Running` if it has not ended.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Outcome {
    Running,
    /// The worker submitted its work, the reviewer gave a verdict, or the planner gave a plan.
    Succeeded,
    Failed,
    TimedOut,
    /// The agent could not reach its model. The program or the login is missing, the quota is used
    /// up, or the service is down.
    LaunchFailed,
    /// The attempt was stopped early for a reason outside the agent's control.
    Interrupted,
    /// The agent stopped to ask a person a question.
    Asked,
}

/// What is needed to apply a finished agent's work later, without another agent. A reviewer's work
/// is only its verdict, so it needs none of these fields.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct FinishedWork {
    /// The commit message that the worker wrote.
    pub commit_message: Option<String>,
    pub has_uncommitted_changes: bool,
    /// Whether the worker left a merge that is still to be committed.
    pub is_merging: bool,
}

/// A reviewer's decision and the reason for it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Verdict {
    pub decision: Decision,
    #[serde(default)]
    pub reason: String,
    #[serde(flatten)]
    pub assessment: Assessment,
}

impl Verdict {
    /// Returns whether this is a pass whose own evidence has failed.
    pub fn is_disproved(&self) -> bool {
        self.decision == Decision::Pass && self.assessment.failures().next().is_some()
    }

    /// Keeps the failed evidence of the review that this one repeats from being lost. Calling this
    /// twice changes nothing more.
    pub fn account_for(&mut self, disproved: &Assessment) {
        if self.decision == Decision::Pass {
            self.assessment.note_withdrawn_evidence(disproved);
        } else if self.assessment.requirements.is_empty()
            && let Some(finding) = disproved.finding()
            && !self.reason.contains(&finding)
        {
            self.reason = format!("{}\n\n{finding}", self.reason);
        }
    }
}

/// Whether a reviewer accepts the work or sends it back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Decision {
    Pass,
    Rework,
}

/// Details of a worker's attempt that are passed on to later agents.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Remarks {
    /// The doubts that the worker reported.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub concerns: Vec<String>,
    /// The tool calls for which the worker was denied permission.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub denied: Vec<String>,
    /// That the agent ran without the sandbox, and what it changed outside its task.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sandbox_warnings: Vec<String>,
    /// The worker's own summary, if a failure or a question has replaced it as the attempt's.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub account: String,
}

/// How a submission lost a race. A task loses a race when other work lands on the DAG's branch
/// first, and the task's own work can no longer land as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum RaceLoss {
    /// The submission has a merge conflict with the newer work.
    Conflict,
    /// The submission merges cleanly with the newer work, but the result fails a check.
    FailedCheck,
}

impl Outcome {
    pub fn of(result: &JobResult) -> Self {
        match result {
            Ok(_) | Err(JobFailure::EvidenceFailed(_)) => Self::Succeeded,
            Err(JobFailure::Failed {
                kind: FailureKind::TimedOut,
                ..
            }) => Self::TimedOut,
            Err(JobFailure::Failed { .. }) => Self::Failed,
            Err(JobFailure::Asked(_)) => Self::Asked,
            Err(failure) if failure.concerns_runtime() => Self::LaunchFailed,
            Err(_) => Self::Interrupted,
        }
    }

    /// Returns whether the agent is to blame for this outcome.
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::TimedOut)
    }
}

impl Attempt {
    /// Creates an attempt that starts now.
    pub fn new(ns: &NamespaceId, subject: Subject, role: AgentRole, agent_id: AgentId) -> Self {
        Self {
            id: 0,
            namespace_id: ns.clone(),
            dag_id: None,
            subject,
            role,
            runtime: String::new(),
            model: String::new(),
            agent_id,
            started_at: Timestamp::now(),
            ended_at: None,
            outcome: Outcome::Running,
            summary: String::new(),
            commit: None,
            usage: Usage::default(),
            was_launched: false,
            unreported_usd: None,
            finished_work: None,
            verdict: None,
            remarks: Remarks::default(),
            lost_race: None,
            counts_toward_limit: true,
        }
    }

    /// Returns whether the attempt's agent owns the task, or has claimed its review.
    pub fn has_claim_on(&self, task: &Task) -> bool {
        let claimant = match (self.role, task.state) {
            (AgentRole::Worker, State::Executing) => task.agent(),
            (AgentRole::Reviewer, State::ReviewPending) => {
                task.work.review_claim.as_ref().map(|claim| &claim.agent_id)
            }
            _ => None,
        };
        claimant == Some(&self.agent_id)
    }

    /// Sets the outcome from the job's result. Finished work is kept, with the agent's summary,
    /// unless the work itself was the problem.
    pub fn record_result(&mut self, result: &JobResult) {
        self.outcome = Outcome::of(result);
        let is_work_still_good = self.outcome == Outcome::Interrupted
            && !matches!(result, Err(JobFailure::WorkOutdated));
        self.finished_work.take_if(|_| !is_work_still_good);
        if let Err(failure) = result
            && self.finished_work.is_none()
        {
            let own_summary = std::mem::replace(&mut self.summary, failure.reason().to_owned());
            if self.role == AgentRole::Worker {
                self.remarks.account = own_summary;
            }
        }
    }

    /// Returns the worker's summary, or the reason for the reviewer's verdict.
    pub fn own_text(&self) -> &str {
        self.verdict
            .as_ref()
            .map_or(&self.summary, |verdict| &verdict.reason)
    }

    /// Stores a reviewer's verdict, and uses it as the summary.
    pub fn record_verdict(&mut self, verdict: Verdict) {
        self.summary = format!("{}: {}", verdict.decision, verdict.reason);
        self.verdict = Some(verdict);
    }

    /// Returns the summary as a diary entry. The first line marks the text as unverified agent
    /// output, because later agents read the diary.
    pub fn diary_entry(&self) -> String {
        let summary = if self.summary.is_empty() {
            EMPTY_SUMMARY
        } else {
            &self.summary
        };
        format!("{DIARY_PREFIX}{}, unverified:\n{summary}", self.runtime)
    }

    /// Returns whether this is a worker's attempt that ended with a submission.
    pub fn is_submission(&self) -> bool {
        self.role == AgentRole::Worker && self.outcome == Outcome::Succeeded
    }
}

/// The start of a diary entry for a spawned agent. `worker_summary` recognizes stored entries by
/// this text, so it must not change.
const DIARY_PREFIX: &str = "Output of runtime ";
/// The placeholder for an empty summary in a diary entry. It must not change either.
const EMPTY_SUMMARY: &str = "(none)";

/// Returns the worker's own text from a diary entry, without the first line that
/// [`Attempt::diary_entry`] adds. Returns `None` if the worker's summary was empty.
pub fn worker_summary(entry: &str) -> Option<&str> {
    let spawned = entry
        .split_once('\n')
        .filter(|(first_line, _)| first_line.starts_with(DIARY_PREFIX));
    Some(spawned.map_or(entry, |(_, summary)| summary)).filter(|summary| *summary != EMPTY_SUMMARY)
}

/// Lists the concerns and the denied tool calls of these attempts, without duplicates.
pub fn concerns<'a>(attempts: impl IntoIterator<Item = &'a Attempt>) -> Vec<String> {
    let mut all = Vec::new();
    for remarks in attempts.into_iter().map(|attempt| &attempt.remarks) {
        let denials = remarks
            .denied
            .iter()
            .map(|call| format!("The worker was denied permission for: {call}"));
        for concern in remarks.concerns.iter().cloned().chain(denials) {
            if !all.contains(&concern) {
                all.push(concern);
            }
        }
    }
    all
}

/// Returns the attempts from a task's latest submission on. What earlier ones said may be outdated.
pub fn since_last_submission(attempts: &[Attempt]) -> &[Attempt] {
    let last = attempts.iter().rposition(Attempt::is_submission);
    &attempts[last.unwrap_or(attempts.len())..]
}

/// Returns how many attempts of `role` count toward the attempt limit. `attempts` must be all of
/// the subject's attempts, oldest first.
///
/// - For a worker, every failure and every submission counts, except for a submission that lost a
///   race. A conflict is always excused, but a failed check only once per task.
/// - For any other role, only the failures since the latest submission or success count.
pub fn attempts_used(attempts: &[Attempt], role: AgentRole) -> usize {
    if role != AgentRole::Worker {
        let since_submission = attempts
            .iter()
            .rev()
            .take_while(|attempt| attempt.role == role && attempt.outcome != Outcome::Succeeded);
        return since_submission
            .filter(|attempt| attempt.counts_toward_limit && attempt.outcome.is_failure())
            .count();
    }
    // Only the first failed check is excused. If the work keeps failing after each merge, the work
    // itself is probably wrong.
    let excused_check = attempts
        .iter()
        .find(|attempt| attempt.lost_race == Some(RaceLoss::FailedCheck))
        .map(|attempt| attempt.id);
    let is_excused = |attempt: &Attempt| {
        attempt.lost_race == Some(RaceLoss::Conflict) || Some(attempt.id) == excused_check
    };
    let uses_an_attempt = |attempt: &&Attempt| {
        let has_failed = attempt.role == role && attempt.outcome.is_failure();
        has_failed || (attempt.is_submission() && !is_excused(attempt))
    };
    attempts
        .iter()
        .filter(uses_an_attempt)
        .filter(|attempt| attempt.counts_toward_limit)
        .count()
}

/// Returns the failure to report to the next agent in `role`. That is the task's latest failure,
/// provided that it happened in this role and no attempt has succeeded since.
pub fn last_failure(attempts: &[Attempt], role: AgentRole) -> Option<&Attempt> {
    let latest = attempts
        .iter()
        .rfind(|attempt| attempt.outcome.is_failure() || attempt.outcome == Outcome::Succeeded)?;
    (latest.role == role && latest.outcome.is_failure()).then_some(latest)
}

/// Returns whether the latest attempt is a worker's that was interrupted or could not be launched.
pub fn worker_was_interrupted(attempts: &[Attempt]) -> bool {
    let is_blameless = |attempt: &Attempt| {
        matches!(
            attempt.outcome,
            Outcome::Interrupted | Outcome::LaunchFailed
        )
    };
    attempts
        .last()
        .is_some_and(|latest| latest.role == AgentRole::Worker && is_blameless(latest))
}

/// Returns whether the submission by `submitter` fixes an earlier submission that lost a race.
///
/// The submitter's attempt is found by its agent id and not by its outcome, because that attempt is
/// still `Running` for a moment after the agent has submitted.
pub fn resolves_race(attempts: &[Attempt], submitter: Option<&AgentId>) -> bool {
    let mut latest_first = attempts
        .iter()
        .rev()
        .skip_while(|attempt| Some(&attempt.agent_id) != submitter)
        .skip(1);
    latest_first
        .find(|attempt| attempt.is_submission())
        .is_some_and(|earlier| earlier.lost_race.is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn worker(agent_id: &str, outcome: Outcome, lost_race: Option<RaceLoss>) -> Attempt {
        let subject = Subject::Task("task".into());
        Attempt {
            outcome,
            lost_race,
            ..Attempt::new(
                &"project".into(),
                subject,
                AgentRole::Worker,
                agent_id.into(),
            )
        }
    }

    #[test]
    fn a_submission_resolves_a_race_even_before_its_attempt_has_ended() {
        for outcome in [Outcome::Running, Outcome::Succeeded] {
            let attempts = [
                worker("loser", Outcome::Succeeded, Some(RaceLoss::Conflict)),
                worker("crashed", Outcome::Failed, None),
                worker("resolver", outcome, None),
            ];
            let resolves = |submitter: &str| resolves_race(&attempts, Some(&submitter.into()));
            assert_eq!(
                ["resolver", "loser", "a person"].map(resolves),
                [true, false, false]
            );
        }
    }
}
