//! One go of a spawned agent, and what a task's attempts have cost it in tries.

use serde::{Deserialize, Serialize};

use super::{AgentId, CommitId, DagId, NamespaceId, TaskId, Timestamp};

#[derive(Clone, Debug, Serialize)]
pub struct Attempt {
    pub id: i64,
    #[serde(skip)]
    pub namespace_id: NamespaceId,
    /// Empty for a planner, until its plan is stored.
    #[serde(skip)]
    pub dag_id: DagId,
    /// Empty for a planner and for the final review.
    pub task_id: TaskId,
    pub role: AgentRole,
    pub runtime: String,
    /// Empty when the runtime chose.
    pub model: String,
    pub agent_id: AgentId,
    pub started_at: Timestamp,
    pub ended_at: Option<Timestamp>,
    pub outcome: Outcome,
    /// For people: a worker's last words, a reviewer's verdict, or why the attempt failed.
    pub summary: String,
    /// What the worker delivered or the reviewer judged, once the agent has finished well.
    pub commit: Option<CommitId>,
    pub cost_usd: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verdict: Option<Verdict>,
    #[serde(flatten)]
    pub remarks: Remarks,
    /// How its submission lost to work that landed first.
    #[serde(skip)]
    pub lost_race: Option<Race>,
    /// False once its task has been given fresh tries.
    #[serde(skip)]
    pub counts: bool,
}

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
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum AgentRole {
    Worker,
    Reviewer,
    Planner,
}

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
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Outcome {
    Running,
    /// A worker submitted, or a reviewer decided.
    Succeeded,
    Failed,
    TimedOut,
    /// The agent could not reach its model: no program, no login, no quota or no service.
    LaunchFailed,
    /// It was cut short through no fault of the agent's.
    Interrupted,
    /// A worker ended with a question for a person.
    Asked,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Verdict {
    pub decision: Decision,
    #[serde(default)]
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Decision {
    Pass,
    Rework,
}

/// What reviewers and the report should know of a worker's attempt.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Remarks {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub concerns: Vec<String>,
    /// The tool calls that it was refused.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub denied: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Race {
    Conflict,
    FailedCheck,
}

impl Outcome {
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::TimedOut)
    }
}

impl Attempt {
    pub fn note_verdict(&mut self, verdict: Verdict) {
        self.summary = format!("{}: {}", verdict.decision, verdict.reason);
        self.verdict = Some(verdict);
    }

    /// Later agents read the diary, and should know whose words these are.
    pub fn diary_entry(&self) -> String {
        let said = if self.summary.is_empty() {
            SAID_NOTHING
        } else {
            &self.summary
        };
        format!("{DIARY_OPENING}{}, unverified:\n{said}", self.runtime)
    }

    pub fn is_submission(&self) -> bool {
        self.role == AgentRole::Worker && self.outcome == Outcome::Succeeded
    }
}

const DIARY_OPENING: &str = "Output of runtime ";
const SAID_NOTHING: &str = "(none)";

/// A diary entry without what [`Attempt::diary_entry`] puts around the worker's words. `None` if there were none.
pub fn own_words(entry: &str) -> Option<&str> {
    let spawned = entry
        .split_once('\n')
        .filter(|(opening, _)| opening.starts_with(DIARY_OPENING));
    Some(spawned.map_or(entry, |(_, said)| said)).filter(|said| *said != SAID_NOTHING)
}

/// What the workers of these attempts were concerned about or were denied, each thing once.
pub fn concerns<'a>(attempts: impl IntoIterator<Item = &'a Attempt>) -> Vec<String> {
    let mut all = Vec::new();
    for Remarks { concerns, denied } in attempts.into_iter().map(|attempt| &attempt.remarks) {
        let denials = denied
            .iter()
            .map(|call| format!("The worker was denied permission for: {call}"));
        for concern in concerns.iter().cloned().chain(denials) {
            if !all.contains(&concern) {
                all.push(concern);
            }
        }
    }
    all
}

/// How many tries `role` has used, given all of a task's attempts, oldest first. A worker uses one with each
/// submission too, unless that lost a race; every submission gives the reviewers a fresh set.
pub fn tries_used(attempts: &[Attempt], role: AgentRole) -> usize {
    if role == AgentRole::Reviewer {
        let since_submission = attempts
            .iter()
            .rev()
            .take_while(|it| it.role == role && it.outcome != Outcome::Succeeded);
        return since_submission
            .filter(|it| it.counts && it.outcome.is_failure())
            .count();
    }
    // Work that fails its checks on every branch it meets is probably at fault itself.
    let forgiven_check = attempts
        .iter()
        .find(|it| it.lost_race == Some(Race::FailedCheck))
        .map(|it| it.id);
    let is_forgiven =
        |it: &Attempt| it.lost_race == Some(Race::Conflict) || Some(it.id) == forgiven_check;
    let is_try = |it: &&Attempt| {
        it.role == role && it.outcome.is_failure() || it.is_submission() && !is_forgiven(it)
    };
    attempts
        .iter()
        .filter(is_try)
        .filter(|it| it.counts)
        .count()
}

/// The failure that the next agent in `role` should hear of: the latest, unless an attempt has succeeded since.
pub fn last_failure(attempts: &[Attempt], role: AgentRole) -> Option<&Attempt> {
    let latest = attempts
        .iter()
        .rfind(|it| it.outcome.is_failure() || it.outcome == Outcome::Succeeded)?;
    (latest.role == role && latest.outcome.is_failure()).then_some(latest)
}

/// Whether the latest attempt is a worker's that ended through no fault of the work.
pub fn worker_was_cut_off(attempts: &[Attempt]) -> bool {
    let is_blameless =
        |it: &Attempt| matches!(it.outcome, Outcome::Interrupted | Outcome::LaunchFailed);
    attempts
        .last()
        .is_some_and(|latest| latest.role == AgentRole::Worker && is_blameless(latest))
}

/// Whether the submission of `submitter` resolves a lost race. Its attempt ends only a moment after it has submitted.
pub fn resolves_race(attempts: &[Attempt], submitter: Option<&AgentId>) -> bool {
    let mut latest_first = attempts
        .iter()
        .rev()
        .skip_while(|it| Some(&it.agent_id) != submitter)
        .skip(1);
    latest_first
        .find(|it| it.is_submission())
        .is_some_and(|earlier| earlier.lost_race.is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn worker(agent_id: &str, outcome: Outcome, lost_race: Option<Race>) -> Attempt {
        Attempt {
            id: 0,
            namespace_id: NamespaceId::default(),
            dag_id: DagId::default(),
            task_id: TaskId::default(),
            role: AgentRole::Worker,
            runtime: String::new(),
            model: String::new(),
            agent_id: agent_id.into(),
            started_at: Timestamp::now(),
            ended_at: None,
            outcome,
            summary: String::new(),
            commit: None,
            cost_usd: None,
            verdict: None,
            remarks: Remarks::default(),
            lost_race,
            counts: true,
        }
    }

    #[test]
    fn a_resolution_keeps_its_turn_between_the_submit_and_the_end_of_its_attempt() {
        for outcome in [Outcome::Running, Outcome::Succeeded] {
            let attempts = [
                worker("loser", Outcome::Succeeded, Some(Race::Conflict)),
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
