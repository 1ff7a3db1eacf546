//! A person's decisions: what each is bound to, and what follows when that changes.

use serde_json::json;

use super::progress::RunFacts;
use super::run::Run;
use super::state::{Awaiting, Decision, Failure, Status, Step, StepState};
use super::{hash, hash_of, secrets};
use crate::error::{Code, Error, Result};

#[derive(Clone, Debug, Default)]
pub struct Answer {
    pub approve: bool,
    pub role: Option<String>,
    pub comment: Option<String>,
    /// Of what the person was shown, if they were.
    pub fingerprint: Option<String>,
}

impl Run {
    /// For each step, the hash of all that a decision on it is bound to.
    pub fn fingerprints(&self, facts: &RunFacts) -> Vec<String> {
        let mut earlier_outputs = vec![String::new(); self.steps.len()];
        for &at in self.workflow.order() {
            let parts = self.workflow.before(at).iter().flat_map(|&earlier| {
                [
                    earlier_outputs[earlier].as_str(),
                    self.steps[earlier].output_hash.as_deref().unwrap_or("-"),
                ]
            });
            earlier_outputs[at] = hash(&parts.collect::<String>());
        }
        let header = &self.header;
        let nodes = self
            .workflow
            .nodes()
            .iter()
            .zip(earlier_outputs)
            .zip(self.subjects());
        nodes
            .map(|((node, outputs), subject)| {
                let place = (&header.run_id, &node.node_id, node.required_role());
                hash_of(&(
                    place,
                    &header.input_hash,
                    outputs,
                    &facts.config,
                    facts.commit(subject),
                ))
            })
            .collect()
    }

    /// Whether the DAG's merge is the first thing to be done after that step, so that no other can prepare for it.
    pub fn merges_next_after(&self, at: usize) -> bool {
        let ahead = self.workflow.after(|earlier, _| earlier == at);
        let mut nodes = self
            .workflow
            .order()
            .iter()
            .filter(|&&next| ahead[next])
            .map(|&it| &self.workflow.nodes()[it]);
        nodes
            .find(|node| node.command().is_some() || node.is_agent())
            .is_some_and(|node| node.merges())
    }

    /// The question open at that step, if `role` may answer it.
    fn question_for(&self, at: usize, role: Option<&str>) -> Result<Awaiting> {
        self.require_open()?;
        let (run_id, node_id, step) = (&self.header.run_id, self.node_id(at), &self.steps[at]);
        let Some(question) = step.question() else {
            let why = if step.decision.is_some() {
                "has been decided"
            } else {
                "does not wait for a person"
            };
            let note = self
                .status
                .note
                .as_ref()
                .map(|note| format!(" {note}"))
                .unwrap_or_default();
            let message = format!("Step {node_id:?} {why} (its state: {}).{note}", step.state);
            let hint = format!("`agentflow workflow show {run_id}` shows what the run waits for.");
            return Err(Error::new(Code::InvalidTransition, message, hint));
        };
        match self.workflow.nodes()[at].required_role() {
            Some(required) if role != Some(required) => {
                let given = role.map_or("no role was named".into(), |role| format!("not {role:?}"));
                let message =
                    format!("Step {node_id:?} is for the role {required:?} to decide; {given}.");
                Err(Error::new(
                    Code::WrongRole,
                    message,
                    "If that role is yours, name it with --role.",
                ))
            }
            _ => Ok(question),
        }
    }

    pub fn decide(&mut self, at: usize, answer: &Answer, facts: &RunFacts) -> Result<()> {
        let fingerprint = self.fingerprints(facts).swap_remove(at);
        let question = self.question_for(at, answer.role.as_deref());
        // A void may have closed the question too, and then the change is the better explanation.
        let is_pending = self.is_open() && self.steps[at].state == StepState::Pending;
        if (question.is_ok() || is_pending)
            && answer
                .fingerprint
                .as_ref()
                .is_some_and(|shown| *shown != fingerprint)
        {
            return Err(Error::new(
                Code::Superseded,
                "What was shown is out of date: the commit, an earlier result or the trusted configuration has changed.",
                format!(
                    "Look again with `agentflow workflow show {}`, then decide.",
                    self.header.run_id
                ),
            ));
        }
        let question = question?;
        let comment = answer
            .comment
            .as_deref()
            .filter(|comment| !comment.trim().is_empty())
            .map(secrets::redact);
        let output = json!({"approved": true, "role": answer.role, "comment": comment});
        let denial = comment
            .as_ref()
            .map_or("A person denied it.".into(), |text| {
                format!("A person denied it: {text}")
            });
        let decision = Decision {
            approved: answer.approve,
            role: answer.role.clone(),
            comment,
            commit: facts.commit(self.subjects()[at]),
            fingerprint,
            decided_at: self.now,
        };
        let step = Step {
            decision: Some(decision),
            ..self.steps[at].clone()
        };
        match (answer.approve, question) {
            (true, Awaiting::Review | Awaiting::Approval) => self.succeed_as(at, step, &output),
            (true, _) => self.set_step(at, step.moved(StepState::Pending, None)),
            (false, Awaiting::Review) => self.fail_as(at, step, Failure::ReviewRejected, &denial),
            (false, _) => self.fail_as(at, step, Failure::ApprovalDenied, &denial),
        }
        self.sum_up();
        Ok(())
    }

    /// Whether the decisions and command results of a finished run are about things as they are now.
    pub fn still_stands(&self, facts: &RunFacts) -> bool {
        let (subjects, fingerprints) = (self.subjects(), self.fingerprints(facts));
        self.steps
            .iter()
            .zip(self.workflow.nodes())
            .enumerate()
            .all(|(at, (step, node))| match &step.decision {
                Some(decision) => decision.fingerprint == fingerprints[at],
                None => node.command().is_none() || step.commit == facts.commit(subjects[at]),
            })
    }

    /// Sends the run back if what a person decided on has changed. So does a new commit under an open question,
    /// since the results shown with the question would be another commit's.
    pub fn void_stale_decisions(&mut self, facts: &RunFacts) {
        let asked = self.steps_where(|step| step.decision.is_some() || step.question().is_some());
        if !self.is_open() || asked.is_empty() {
            return;
        }
        let state = |at: usize| self.steps[at].state;
        // What has landed cannot be taken back, so the decisions that led to it are spent.
        let spent = self.workflow.up_to(|at, node| {
            (node.passes() || node.merges()) && state(at) == StepState::Succeeded
        });
        let (subjects, fingerprints) = (self.subjects(), self.fingerprints(facts));
        let commit_changed = |at: usize| match (&self.steps[at], facts.commit(subjects[at])) {
            (
                Step {
                    decision: Some(decision),
                    ..
                },
                now,
            ) => decision.commit != now,
            (Step { commit, .. }, now) => commit.is_some() && *commit != now,
        };
        let is_void = |at: usize| {
            self.steps[at]
                .decision
                .as_ref()
                .is_some_and(|made| made.fingerprint != fingerprints[at])
        };
        let stale: Vec<usize> = asked
            .into_iter()
            .filter(|&at| !spent[at] && (is_void(at) || commit_changed(at)))
            .collect();
        let Some(&first) = stale.first() else { return };

        // An agent whose own work is the new commit would otherwise be sent back for ever.
        let only_commit = stale.iter().all(|&at| commit_changed(at));
        let anchored = self.workflow.up_to(|at, node| {
            spent[at]
                || node.is_task()
                || (only_commit && node.is_agent() && self.steps[at].attempts > 0)
        });
        let after_stale = self.workflow.after(|at, _| stale.contains(&at));
        let what = if only_commit {
            "The commit that would land"
        } else {
            "The trusted configuration"
        };
        let note = format!(
            "{what} changed, which voided step {:?}; the steps run again.",
            self.node_id(first)
        );
        for at in 0..self.steps.len() {
            if !anchored[at] || after_stale[at] || stale.contains(&at) {
                self.set_step(
                    at,
                    Step {
                        attempts: self.steps[at].attempts,
                        ..Step::default()
                    },
                );
            }
        }
        self.set_status(Status {
            note: Some(note),
            ..self.status.clone()
        });
    }
}
