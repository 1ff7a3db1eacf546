//! A person's approval or denial of a workflow step.
//!
//! A decision is valid only for what the person saw: the workflow run's input, the outputs of
//! earlier steps, the trusted configuration and the commits that would land. A hash of all these is
//! called the fingerprint. If the fingerprint changes, the decision is voided and the affected steps
//! run again.

use serde_json::json;

use super::progress::{CommitSource, RunFacts};
use super::run::WorkflowRun;
use super::state::{Awaiting, Decision, Failure, RunStatus, Step, StepState};
use super::{hash, hash_of};
use crate::error::{Action, Code, Error, Result};
use crate::model::CommitId;

/// A person's answer to a step that is waiting for a decision.
#[derive(Clone, Debug, Default)]
pub struct Answer {
    pub approve: bool,
    /// The role in which the person decides. It must match an `approval` node's `required_role`.
    pub role: Option<String>,
    pub comment: Option<String>,
    /// The step's fingerprint at the time when it was shown to the person, if it was shown.
    pub fingerprint: Option<String>,
}

impl WorkflowRun {
    /// Returns the current fingerprint of each step.
    pub fn fingerprints(&self, facts: &RunFacts) -> Vec<String> {
        // For each step, a hash of the outputs of all the steps that lead to it.
        let mut earlier_outputs = vec![String::new(); self.steps.len()];
        for &index in self.workflow.order() {
            let parts = self
                .workflow
                .predecessors(index)
                .iter()
                .flat_map(|&earlier| {
                    [
                        earlier_outputs[earlier].as_str(),
                        self.steps[earlier].output_hash.as_deref().unwrap_or("-"),
                    ]
                });
            earlier_outputs[index] = hash(&parts.collect::<String>());
        }
        let header = &self.header;
        let nodes = self
            .workflow
            .nodes()
            .iter()
            .zip(earlier_outputs)
            .zip(self.commit_sources());
        nodes
            .enumerate()
            .map(|(index, ((node, outputs), source))| {
                let identity = (&header.run_id, &node.node_id, node.required_role());
                let inputs = (
                    identity,
                    &header.input_hash,
                    outputs,
                    &facts.config,
                    facts.commit(source),
                );
                match self.fork(index, source, facts) {
                    Some(fork) => hash_of(&(inputs, fork)),
                    None => hash_of(&inputs),
                }
            })
            .collect()
    }

    /// Returns the fork point that a step's decision depends on. Once the base contains the whole
    /// branch, that is the recorded one. A decision that recorded none depends on none.
    fn fork(&self, index: usize, source: CommitSource, facts: &RunFacts) -> Option<CommitId> {
        let current = facts.dag_fork.clone();
        match &self.steps[index].decision {
            Some(decision) => decision.fork.clone().map(|fork| current.unwrap_or(fork)),
            None => current.filter(|_| source == CommitSource::Dag),
        }
    }

    /// Returns whether the first command or agent after this step is `dag_merge`. If so, no other
    /// step can prepare the DAG for that merge.
    pub fn merges_next_after(&self, index: usize) -> bool {
        let follows = self.workflow.descendants(|earlier, _| earlier == index);
        let mut nodes = self
            .workflow
            .order()
            .iter()
            .filter(|&&next| follows[next])
            .map(|&next| &self.workflow.nodes()[next]);
        nodes
            .find(|node| node.command().is_some() || node.is_agent())
            .is_some_and(|node| node.is_dag_merge())
    }

    /// Returns the kind of decision that the step is waiting for. It is an error if the step is not
    /// waiting for a person, or if `role` may not decide it.
    fn pending_question(&self, index: usize, role: Option<&str>) -> Result<Awaiting> {
        self.require_open()?;
        let run_id = &self.header.run_id;
        let node_id = self.node_id(index);
        let step = &self.steps[index];
        let Some(question) = step.question() else {
            let reason = if step.decision.is_some() {
                "has already been decided"
            } else {
                "is not waiting for a person's decision"
            };
            let note = self
                .status
                .note
                .as_ref()
                .map(|note| format!(" {note}"))
                .unwrap_or_default();
            let message = format!(
                "Step {node_id:?} {reason} (its state: {}).{note}",
                step.state
            );
            let hint = format!(
                "Run `agentflow workflow show {run_id}` to see what the workflow run is waiting \
                 for."
            );
            return Err(Error::new(Code::InvalidTransition, message, hint));
        };
        match self.workflow.nodes()[index].required_role() {
            Some(required) if role != Some(required) => {
                let given = role.map_or("no role was given".into(), |role| {
                    format!("the role {role:?} was given")
                });
                let message = format!(
                    "Step {node_id:?} must be decided by the role {required:?}, but {given}."
                );
                Err(Error::new(
                    Code::WrongRole,
                    message,
                    "If you have the required role, give it with --role.",
                ))
            }
            _ => Ok(question),
        }
    }

    /// Applies a person's answer to a step.
    ///
    /// An approval completes a `review` or `approval` step, and lets any other step start. A denial
    /// fails the step, and with it the workflow run.
    pub fn decide(&mut self, index: usize, answer: &Answer, facts: &RunFacts) -> Result<()> {
        let fingerprint = self.fingerprints(facts).swap_remove(index);
        let question = self.pending_question(index, answer.role.as_deref());
        // If the step was reset after the person saw it, it is no longer waiting for a decision.
        // Report the outdated fingerprint in that case too, because it explains more.
        let is_pending = self.is_open() && self.steps[index].state == StepState::Pending;
        if (question.is_ok() || is_pending)
            && answer
                .fingerprint
                .as_ref()
                .is_some_and(|shown| *shown != fingerprint)
        {
            return Err(Error::new(
                Code::Superseded,
                "The details that you were shown are out of date: the commit, an earlier result \
                 or the trusted configuration has changed.",
                Action::ShowWorkflowRun {
                    run_id: self.header.run_id.clone(),
                }
                .introduced_by("Look at the current details before you decide again. To see them,"),
            ));
        }
        let question = question?;
        let comment = answer
            .comment
            .as_deref()
            .filter(|comment| !comment.trim().is_empty())
            .map(str::to_owned);
        let output = json!({"approved": true, "role": answer.role, "comment": comment});
        let denial = comment
            .as_ref()
            .map_or("A person denied this step.".into(), |text| {
                format!("A person denied this step: {text}")
            });
        let decision = Decision {
            approved: answer.approve,
            role: answer.role.clone(),
            comment,
            commit: facts.commit(self.commit_sources()[index]),
            fork: self.fork(index, self.commit_sources()[index], facts),
            fingerprint,
            decided_at: self.now,
        };
        let step = Step {
            decision: Some(decision),
            ..self.steps[index].clone()
        };
        match (answer.approve, question) {
            (true, Awaiting::Review | Awaiting::Approval) => self.succeed_as(index, step, &output),
            (true, _) => self.set_step(index, step.with_state(StepState::Pending, None)),
            (false, Awaiting::Review) => {
                self.fail_as(index, step, Failure::ReviewRejected, &denial)
            }
            (false, _) => self.fail_as(index, step, Failure::ApprovalDenied, &denial),
        }
        self.update_state();
        Ok(())
    }

    /// Returns whether the results of a finished workflow run still apply. They do if no decision's
    /// fingerprint has changed, and every command ran on the commit that would land now.
    pub fn is_still_valid(&self, facts: &RunFacts) -> bool {
        let subjects = self.commit_sources();
        let fingerprints = self.fingerprints(facts);
        self.steps
            .iter()
            .zip(self.workflow.nodes())
            .enumerate()
            .all(|(index, (step, node))| match &step.decision {
                Some(decision) => decision.fingerprint == fingerprints[index],
                None => node.command().is_none() || step.commit == facts.commit(subjects[index]),
            })
    }

    /// Resets the affected steps if something that a person has decided on has changed.
    ///
    /// The same happens if the commit changes while a step is still waiting for a decision, because
    /// the results that the person sees would belong to the old commit.
    pub fn void_stale_decisions(&mut self, facts: &RunFacts) {
        let asked = self.steps_where(|step| step.decision.is_some() || step.question().is_some());
        if !self.is_open() || asked.is_empty() {
            return;
        }
        let state = |index: usize| self.steps[index].state;
        // 1. Find the steps that led to a landing. A landing cannot be undone, so their decisions
        //    are never voided.
        let led_to_landing = self.workflow.with_ancestors(|index, node| {
            (node.is_task_pass() || node.is_dag_merge()) && state(index) == StepState::Succeeded
        });
        // 2. Find the other steps whose decision or open question is outdated.
        let subjects = self.commit_sources();
        let fingerprints = self.fingerprints(facts);
        let commit_changed = |index: usize| {
            let step = &self.steps[index];
            let current = facts.commit(subjects[index]);
            match &step.decision {
                Some(decision) => {
                    decision.commit != current
                        || decision.fork != self.fork(index, subjects[index], facts)
                }
                None => step.commit.is_some() && step.commit != current,
            }
        };
        let is_void = |index: usize| {
            self.steps[index]
                .decision
                .as_ref()
                .is_some_and(|decision| decision.fingerprint != fingerprints[index])
        };
        let outdated: Vec<usize> = asked
            .into_iter()
            .filter(|&index| !led_to_landing[index] && (is_void(index) || commit_changed(index)))
            .collect();
        let Some(&first) = outdated.first() else {
            return;
        };

        // 3. Choose the steps to keep: those from 1, `task` steps, and the steps that lead to them.
        //    If only the commit changed, also keep the agent steps that have started. The new
        //    commit may be the agent's own work, and resetting its step would repeat it forever.
        let only_commit = outdated.iter().all(|&index| commit_changed(index));
        let kept = self.workflow.with_ancestors(|index, node| {
            led_to_landing[index]
                || node.is_task()
                || (only_commit && node.is_agent() && self.steps[index].attempts > 0)
        });
        let follows_outdated = self
            .workflow
            .descendants(|index, _| outdated.contains(&index));
        let what = if only_commit {
            "The commit that would land"
        } else {
            "The trusted configuration"
        };
        let note = format!(
            "{what} changed, so step {:?} needs a new decision. The affected steps will run again.",
            self.node_id(first)
        );
        // 4. Reset all other steps, the outdated steps, and the steps that follow an outdated one.
        for index in 0..self.steps.len() {
            if !kept[index] || follows_outdated[index] || outdated.contains(&index) {
                self.set_step(
                    index,
                    Step {
                        attempts: self.steps[index].attempts,
                        ..Step::default()
                    },
                );
            }
        }
        self.set_status(RunStatus {
            note: Some(note),
            ..self.status.clone()
        });
    }
}
