//! Lets the setup agent adapt `agentflow.toml` to the project's CI, for `agentflow init`. A round has
//! these steps:
//!
//! 1. The agent gets the file and the previous round's failures, and answers with changes.
//! 2. The person sees the changes, and approves them.
//! 3. The commands run on a clean checkout.
//!
//! Nothing here writes or trusts the file, so the rules' version stands unless all goes well.

use super::check::head_to_check;
use super::trial::{Trial, TriedStep, trial};
use crate::config::starter::{Adaptation, ProjectFiles, Proposed, TestEvidence, ci_files};
use crate::error::{Audience, Code, Error, Result};
use crate::model::check::{FailureKind, StepKind};
use crate::model::job::{AgentRole, JobSuccess, Subject};
use crate::model::{Namespace, random_id};
use crate::ops::base::{project, trust};
use crate::ops::job::{self, DEFAULT_TIME_LIMIT, JobSpec, SetupAgent, Supervision};
use crate::ops::{Context, StepEvent};

const MAX_ROUNDS: usize = 3;

/// What the setup agent starts from.
pub struct AdaptRequest<'a> {
    pub namespace: &'a Namespace,
    pub sources: &'a ProjectFiles,
    /// The name of the runtime to start.
    pub runtime: &'a str,
    /// The file before this `init`. It is empty if there was none.
    pub users_file: &'a str,
    /// The trusted file, with what the rules found.
    pub rules_file: &'a str,
}

/// The adapted file, and the result of running its commands.
pub struct Adapted {
    pub text: String,
    pub trial: Trial,
    /// The agent's checks and formatters that kept failing, and were taken out again.
    pub withdrawn: Vec<String>,
}

/// Runs the rounds. `approve` gets the file so far and the proposed one. Returns `None` if it
/// refuses a proposal, and fails if the agent gives no file that works.
pub fn adapt(
    cx: &Context,
    request: &AdaptRequest,
    mut approve: impl FnMut(&str, &Proposed) -> Result<bool>,
) -> Result<Option<Adapted>> {
    let adaptation = Adaptation::new(request.sources, request.users_file, request.rules_file)?;
    let run_id = random_id("setup-")?;
    let mut text = request.rules_file.to_owned();
    let mut latest_trial: Option<Trial> = None;
    let mut failures = String::new();
    for round in 1..=MAX_ROUNDS {
        let message = request.ask_agent(cx, &run_id, round, &text, &failures)?;
        let proposed = match adaptation.apply(&text, &message) {
            Ok(proposed) => proposed,
            Err(error) => {
                let earlier = latest_trial.as_ref().map(describe_failures);
                failures =
                    error.explain_to(Audience::Agent) + "\n\n" + &earlier.unwrap_or_default();
                continue;
            }
        };
        let has_changed = proposed.text != text;
        if has_changed && !approve(&text, &proposed)? {
            return Ok(None);
        }
        text = proposed.text;
        let trial = match latest_trial.take().filter(|_| !has_changed) {
            Some(same) => same,
            None => request.try_out(cx, &text)?,
        };
        failures = describe_failures(&trial);
        // An agent that has seen the failures and changes nothing blames the project for them.
        let is_settled = round > 1 && !has_changed && withdrawable(&adaptation, &trial).is_empty();
        latest_trial = Some(trial);
        if failures.is_empty() || is_settled {
            break;
        }
    }

    let Some(mut trial) = latest_trial else {
        let problem = failures.lines().next().unwrap_or_default();
        return Err(no_result(format!("It gave no valid answer. {problem}")));
    };
    if let Some(failure) = &trial.failed_setup {
        return Err(no_result(failure.to_string()));
    }
    let names = withdrawable(&adaptation, &trial);
    let withdrawn = Vec::from_iter(names.iter().map(ToString::to_string));
    if !names.is_empty() {
        text = adaptation.withdraw(&text, &names)?;
        trial = request.try_out(cx, &text)?;
    }
    Ok(Some(Adapted {
        text,
        trial,
        withdrawn,
    }))
}

impl AdaptRequest<'_> {
    /// Runs one job of the setup agent, and returns its last message. An outage is not waited out,
    /// because a person is waiting.
    fn ask_agent(
        &self,
        cx: &Context,
        run_id: &str,
        round: usize,
        config: &str,
        failures: &str,
    ) -> Result<String> {
        let (_, commit) = head_to_check(&project::repo(cx, self.namespace)?)?;
        let agent = SetupAgent {
            commit: &commit,
            ci_files: &ci_files(self.sources),
            config,
            failures,
            is_last_round: round == MAX_ROUNDS,
        };
        let spec = JobSpec {
            namespace_id: self.namespace.id.clone(),
            dag_id: None,
            subject: Subject::Goal,
            commit: Some(commit.clone()),
            role: AgentRole::Setup,
            persona: None,
            runtime: job::runtime(cx, &self.namespace.id, Some(self.runtime))?,
            time_limit: DEFAULT_TIME_LIMIT,
            must_fix_branch: false,
            supervision: Supervision {
                run_id: Some(run_id.to_owned()),
                ..Supervision::default()
            },
        };
        let label = format!("{}, round {round} of at most {MAX_ROUNDS}", self.runtime);
        cx.call.step(&label, StepEvent::Started);
        let result = job::run(cx, spec, |job| agent.propose(job)).result;
        let passed = result.is_ok();
        cx.call.step(&label, StepEvent::Ended { passed });
        match result {
            Ok(JobSuccess::Proposed(message)) => Ok(message),
            Ok(_) => Err(Error::internal("The setup job gave another role's result.")),
            Err(failure) => Err(no_result(failure.reason())),
        }
    }

    /// Runs the commands of the file `text`, which the person has approved.
    fn try_out(&self, cx: &Context, text: &str) -> Result<Trial> {
        let proposal = trust::propose_text(cx, self.namespace, text.to_owned())?;
        let config = trust::accept_without_storing(cx, proposal)?;
        trial(cx, self.namespace, &config, self.sources)
    }
}

/// Returns the failing checks and formatters that the agent has added. Failing tests are not among
/// them, because the user must learn that the project is red.
fn withdrawable<'t>(adaptation: &Adaptation, trial: &'t Trial) -> Vec<&'t str> {
    let may_withdraw = |step: &&TriedStep| {
        step.failure.as_ref().is_some_and(|failure| {
            let has_failing_tests = step.kind == StepKind::Check
                && step.tests == TestEvidence::Ran
                && failure.kind != FailureKind::CouldNotStart;
            !has_failing_tests && adaptation.is_added(&step.run)
        })
    };
    let steps = trial.steps.iter().filter(may_withdraw);
    steps.map(|step| step.name.as_str()).collect()
}

fn describe_failures(trial: &Trial) -> String {
    Vec::from_iter(trial.failures().map(ToString::to_string)).join("\n\n")
}

fn no_result(reason: impl Into<String>) -> Error {
    let hint = "To try again, run `agentflow init --refresh`.";
    Error::new(Code::Stopped, reason, hint)
}
