//! Tests a final review's verdict against its own evidence.
//!
//! 1. Run the requirements' commands on the branch.
//! 2. If one fails although the reviewer passed the change, the command itself may be wrong. End the
//!    job, so that the review is repeated with the output. This happens once.
//! 3. Run the commands on the base, to show what the change made a difference to.
//! 4. If a command has failed, the verdict becomes a rework, with that failure as a finding.

use std::path::Path;

use super::agent::Watch;
use super::lifecycle::Job;
use crate::agents::{self, Closing, Evidence};
use crate::error::{Action, Code, Fault, Result};
use crate::git::Repo;
use crate::model::attempt::{Attempt, Decision, Verdict};
use crate::model::check::StepFailure;
use crate::model::job::JobFailure;
use crate::model::live_run::Activity;
use crate::model::provenance::CommitRange;
use crate::model::verification::{MAX_COMMANDS, Requirement, RequirementStatus, Untested};
use crate::model::{CommitId, Dag};
use crate::ops::base::trust::{self, Purpose};
use crate::ops::workspace::{self, Checks, EvidenceRun, Site};

const MAX_REQUIREMENTS: usize = 100;
const MAX_REQUIREMENT_BYTES: usize = 1_000;
const MAX_COMMAND_BYTES: usize = 16_000;
const MAX_OUTPUT_BYTES: usize = 4_000;

impl Job {
    /// Returns whether a command that an agent wrote may be run on this machine.
    pub(super) fn may_run_evidence(&self) -> bool {
        self.spec.runtime.sandbox_status.agents_may_run_anything()
    }

    /// Runs the project's setups in a reviewer's temporary checkout, so that it can try the change.
    pub(super) fn run_setups(&self, worktree: &Repo, dir: &Path) -> Result<(), JobFailure> {
        let Self {
            cx,
            namespace,
            repo,
            spec,
            ..
        } = self;
        let dag_id = spec.dag_id.clone().unwrap_or_default();
        let dag = cx.store.read(|db| db.dag(&namespace.id, &dag_id))?;
        let site = Site {
            dir: dir.to_owned(),
            ..Site::of_checks(namespace, repo, &dag)
        };
        let config = trust::config_for(cx, namespace, Purpose::Review)?;
        let failure = Checks::begin(cx, namespace, repo, &config)?.run_setups(&site, worktree)?;
        failure.map(setup_outage).map_or(Ok(()), Err)
    }

    /// Reads the requirements in a reviewer's closing object. Those whose command is to be run are
    /// pending.
    pub(super) fn read_requirements(&self, closing: &Closing) -> Vec<Requirement> {
        let mut pending = 0;
        let read = |given: &agents::Requirement| {
            let (command, reason) = match &given.evidence {
                Evidence::Missing => (None, Untested::NoCommand),
                Evidence::Ambiguous(line) => (Some(line), Untested::InvalidCommand),
                Evidence::Command(line)
                    if line.len() > MAX_COMMAND_BYTES || line.contains('\0') =>
                {
                    (Some(line), Untested::InvalidCommand)
                }
                Evidence::Command(line) if pending == MAX_COMMANDS => {
                    (Some(line), Untested::TooManyCommands)
                }
                Evidence::Command(line) => {
                    pending += 1;
                    (Some(line), Untested::Pending)
                }
            };
            Requirement {
                requirement: self.storable(&given.requirement, MAX_REQUIREMENT_BYTES),
                location: given
                    .location
                    .as_ref()
                    .map(|text| self.storable(text, MAX_REQUIREMENT_BYTES)),
                command: command.map(|line| self.storable(line, MAX_COMMAND_BYTES)),
                unredacted_command: command.cloned(),
                untested_because: Some(reason),
                ..Requirement::default()
            }
        };
        let given = closing.requirements.iter().take(MAX_REQUIREMENTS);
        given.map(read).collect()
    }

    /// Returns the previous verdict on `commit` if it was a pass whose evidence failed, which makes
    /// this job the repeated review.
    pub(super) fn disproved_pass(&self, dag: &Dag, commit: &CommitId) -> Result<Option<Verdict>> {
        let ns = &dag.namespace_id;
        let attempts = self.cx.store.read(|db| db.attempts_of_dag(ns, &dag.id))?;
        let is_earlier_review = |attempt: &Attempt| {
            attempt.subject == self.attempt.subject
                && attempt.id != self.attempt.id
                && attempt.verdict.is_some()
        };
        let previous = attempts.into_iter().rfind(is_earlier_review);
        let previous = previous.filter(|attempt| attempt.commit.as_ref() == Some(commit));
        Ok(previous
            .and_then(|attempt| attempt.verdict)
            .filter(Verdict::is_disproved))
    }

    /// Follows the steps in this module's description, and returns the verdict that counts.
    pub(super) fn verify(
        &mut self,
        dag: &Dag,
        span: &CommitRange,
        mut verdict: Verdict,
    ) -> Result<Verdict, JobFailure> {
        let requirements = &mut verdict.assessment.requirements;
        // This is decided only now, because an earlier run may have stored the verdict.
        if !self.may_run_evidence() {
            for requirement in requirements.iter_mut().filter(|it| it.is_pending()) {
                requirement.untested_because = Some(Untested::NoSandbox);
            }
        }
        let pending = (0..requirements.len()).filter(|index| requirements[*index].is_pending());
        let pending: Vec<usize> = pending.collect();
        let command = |index: &usize| {
            let it = &requirements[*index];
            it.unredacted_command.clone().or(it.command.clone())
        };
        let commands: Vec<String> = pending.iter().filter_map(command).collect();

        // 1. Run the commands on the branch.
        if !commands.is_empty() {
            self.begins(Activity::Verifying);
        }
        let site = Site::of_checks(&self.namespace, &self.repo, dag);
        let runs = self.run_evidence(&site, &span.tip, &commands)?;
        for (index, run) in pending.iter().zip(runs.map_err(setup_outage)?) {
            let requirement = &mut requirements[*index];
            requirement.status = match run.has_passed {
                true => RequirementStatus::Passed,
                false => RequirementStatus::Failed,
            };
            requirement.untested_because = None;
            let cause = run.sandbox_cause.map(|cause| format!("\n{cause}"));
            let output = run.output + &cause.unwrap_or_default();
            requirement.output = self.storable(&output, MAX_OUTPUT_BYTES);
        }

        // 2. Let the reviewer see a failure once.
        let earlier = self.disproved_pass(dag, &span.tip)?;
        if verdict.is_disproved() && earlier.is_none() {
            let finding = verdict.assessment.finding().unwrap_or_default();
            self.attempt.record_verdict(verdict);
            return Err(JobFailure::EvidenceFailed(finding));
        }

        // 3. Run them on the base. Its own worktree keeps the branch's build output away from them.
        let site = Site {
            branch: Some(dag.base_branch.clone()),
            dir: workspace::check_worktree_path(&self.namespace, &self.repo, &dag.base_branch),
            ..site
        };
        let runs = self.run_evidence(&site, &span.fork, &commands)?;
        for (position, index) in pending.iter().enumerate() {
            let requirement = &mut verdict.assessment.requirements[*index];
            let output = match &runs {
                Ok(runs) => {
                    requirement.fails_on_base = Some(!runs[position].has_passed);
                    runs[position].output.clone()
                }
                Err(setup) => setup.to_string(),
            };
            requirement.base_output = self.storable(&output, MAX_OUTPUT_BYTES);
        }

        // 4. Turn failures into a finding. A resumed job that ran nothing has done so already.
        if let Some(finding) = verdict.assessment.finding().filter(|_| !pending.is_empty()) {
            verdict.reason = match verdict.decision {
                Decision::Pass => finding,
                Decision::Rework => format!("{}\n\n{finding}", verdict.reason),
            };
            verdict.decision = Decision::Rework;
        }
        if let Some(earlier) = earlier {
            verdict.account_for(&earlier.assessment);
        }
        self.attempt.record_verdict(verdict.clone());
        self.save()?;
        Ok(verdict)
    }

    /// Runs `commands` on `commit`, and stops early if the job must end. The inner error is a setup
    /// that failed.
    fn run_evidence(
        &self,
        site: &Site,
        commit: &CommitId,
        commands: &[String],
    ) -> Result<Result<Vec<EvidenceRun>, StepFailure>, JobFailure> {
        if commands.is_empty() {
            return Ok(Ok(Vec::new()));
        }
        let config = trust::config_for(&self.cx, &self.namespace, Purpose::Review)?;
        let checks = Checks::begin(&self.cx, &self.namespace, &self.repo, &config)?;
        let mut watch = Watch::new(self);
        let mut keep_going = || watch.poll().is_ok();
        Ok(checks.run_evidence(site, commit, commands, &mut keep_going)?)
    }
}

/// Classifies a setup that fails on a commit on which it has succeeded before.
fn setup_outage(failure: StepFailure) -> JobFailure {
    let explanation = failure.explain();
    let error = explanation.into_error(Code::CheckFailed, Action::Repeat, Fault::Environment);
    error.into()
}
