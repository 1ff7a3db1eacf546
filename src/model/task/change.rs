//! Every way in which a task can change, and the journal entries that each change produces.
//!
//! Nothing here checks whether a change is allowed; the caller must do that first.
//! `ops::base::change` calls `Task::apply` and stores the result.

use super::edit::{Edit, set_if_given};
use super::go_keys;
use super::owner::{Owner, OwnerReport, ReviewClaim};
use super::record::{
    AnsweredQuestion, Checkout, FailedLanding, LandingFailure, Message, Review, Task, Ticket,
    TicketState,
};
use crate::model::journal::{Action, Author, Entry, StateChange, Subject};
use crate::model::{AgentId, CommitId, Metadata, State, Timestamp, Transition, WorkerId};

/// A change to a task. Some changes are transitions of the state machine, and the others only
/// update the record.
#[derive(Clone, Debug)]
pub enum Change {
    /// Starts or resumes the task.
    Start(Box<StartDetails>),
    /// Submits the work for review.
    Submit(Review),
    /// Records that a submission was refused because a check failed with this message.
    FailCheck(String),
    /// Marks the task as done. The DAG's branch contains the work as of this commit.
    Land(CommitId),
    /// Sends the task back because a reviewer asked for rework.
    SendBack {
        reviewer: Option<AgentId>,
    },
    /// Sends the task back because it passed its review but could not land.
    FailLanding {
        failure: FailedLanding,
        reviewer: Option<AgentId>,
    },
    /// Puts a submission that a reviewer sent back into review again, because a person is passing
    /// it. An agent that is doing the rework loses the task.
    Overrule,
    /// Releases the task from its owner, and optionally assigns it to another worker. The author's
    /// `reason` becomes a message for the next agent.
    Reassign {
        worker: Option<WorkerId>,
    },
    /// Releases the task because its agent ended without submitting.
    Release,
    Cancel,
    /// Sets the task aside, so that claims skip it. The author's `reason` says why.
    Park,
    /// Makes a task available to claims again if it is parked, without changing its state. The
    /// author's `reason` becomes a message for the next agent.
    Retry,
    /// Adds the author's `reason` as a message for the next agent.
    AddMessage,
    /// Records a question for a person, and releases the task. The author's `reason` is the
    /// question.
    Ask,
    /// Answers the open question. The author's `reason` is the answer.
    Answer,
    /// Changes the planning fields, such as the title and the dependencies.
    Edit(Box<Edit>),
    /// Records the worktree that was prepared for the task, and optionally a new launch ticket.
    Prepare {
        checkout: Checkout,
        ticket: Option<Ticket>,
    },
    /// Updates the record of the task's worktree, for example after the worktree was moved.
    UpdateCheckout(Checkout),
    /// Records activity by the reviewer that has claimed the task or, if there is none, by the
    /// owner.
    Heartbeat,
    /// Records that the owner claimed the task again. This clears a `lost`, `failed` or `blocked`
    /// status.
    Reclaim(Checkout),
    /// Records a status report about the owner.
    Report(OwnerReport),
    /// Replaces the record of the submission, without changing the task's state.
    UpdateReview(Review),
    /// Reserves the submission for this reviewer.
    ClaimReview(AgentId),
    /// Removes the reviewer's reservation.
    DropReviewClaim,
}

/// The details of a `Change::Start`.
#[derive(Clone, Debug)]
pub struct StartDetails {
    /// Either `start` or `resume`.
    pub transition: Transition,
    /// The new owner. If this is `None`, the task keeps its previous agent.
    pub agent: Option<AgentId>,
    pub report: OwnerReport,
    pub checkout: Checkout,
    /// Whether the start consumes the task's launch ticket. If not, an unused ticket is voided.
    pub uses_ticket: bool,
}

impl Task {
    /// Applies the change to the task, and returns the journal entries that record it.
    pub fn apply(&mut self, change: Change, author: &Author, now: Timestamp) -> Vec<Entry> {
        let mut entries = Vec::new();
        match change {
            Change::Start(details) => entries.push(self.start(*details, author, now)),
            Change::Submit(review) => {
                let server_keys = go_keys::of_review(&review);
                self.work.review = Some(review);
                self.work.failed_landing = None;
                // A message that arrived while the worker was busy has not reached an agent yet.
                let started_at = self.work.owner.as_ref().map_or(now, |owner| owner.since);
                self.work.messages.retain(|message| message.at > started_at);
                entries.push(self.make_transition(Transition::Submit, server_keys, author, now));
            }
            Change::Land(commit) => {
                let server_keys = self
                    .work
                    .review
                    .iter()
                    .flat_map(go_keys::of_review)
                    .collect();
                entries.push(self.make_transition(Transition::Pass, server_keys, author, now));
                self.work.landed_commit = Some(commit);
            }
            Change::SendBack { reviewer } => {
                entries.push(self.send_back(reviewer, Metadata::new(), author, now));
                if let Some(review) = &mut self.work.review {
                    review.was_sent_back = true;
                }
            }
            Change::Overrule => entries.push(self.overrule(author, now)),
            Change::FailLanding { failure, reviewer } => {
                entries.push(self.send_back(
                    reviewer,
                    go_keys::of_failed_landing(&failure.cause),
                    author,
                    now,
                ));
                if let LandingFailure::CheckFailed(message) = &failure.cause {
                    self.work.add_failed_check(message);
                }
                self.work.failed_landing = Some(failure);
            }
            Change::FailCheck(message) => self.work.add_failed_check(&message),
            Change::Reassign { worker } => {
                // What an agent was blocked on goes to its successor. It does not hold the task up,
                // because clients of the Go release cannot answer it.
                if let Some(reason) = self.open_question().filter(|_| self.question.is_none()) {
                    self.add_message(&format!("The previous agent was blocked: {reason}"), now);
                }
                self.add_message(&author.reason, now);
                entries.push(self.release(author, now));
                go_keys::take_agent(&mut self.metadata);
                set_if_given(&mut self.assigned_worker, worker);
            }
            Change::Release => entries.push(self.release(author, now)),
            Change::Cancel => {
                entries.push(self.make_transition(Transition::Cancel, Metadata::new(), author, now))
            }
            Change::Park => {
                entries.extend(self.release_if_executing("The task was parked.", author, now));
                entries.push(self.record_action(Action::Parked, author, now));
                self.parked = Some(author.reason.clone());
                self.work.review_claim = None;
            }
            Change::Retry => {
                let action = match self.parked.take() {
                    Some(_) => Action::Freed,
                    None => Action::Retried,
                };
                self.add_message(&author.reason, now);
                entries.push(self.record_action(action, author, now));
            }
            Change::AddMessage => self.add_message(&author.reason, now),
            Change::Ask => {
                entries.extend(self.release_if_executing(
                    "The task's worker asked a question.",
                    author,
                    now,
                ));
                entries.push(self.record_action(Action::Asked, author, now));
                self.question = Some(author.reason.clone());
            }
            Change::Answer => {
                let question = self.open_question().unwrap_or_default().to_owned();
                self.work.answers.push(AnsweredQuestion {
                    question,
                    answer: author.reason.clone(),
                });
                self.question = None;
                self.mark_owner_active(now);
                entries.push(self.record_action(Action::Answered, author, now));
            }
            Change::Edit(edit) => entries.extend(self.edit(*edit, author, now)),
            Change::Prepare { checkout, ticket } => {
                if self.state.is_waiting() {
                    self.replace_owner(None);
                }
                self.work.ticket = ticket.or(self.work.ticket.take());
                self.work.checkout = Some(checkout);
                self.updated_at = now;
            }
            Change::UpdateCheckout(checkout) => self.work.checkout = Some(checkout),
            Change::Heartbeat => match (&mut self.work.review_claim, &mut self.work.owner) {
                (Some(claim), _) => claim.seen_at = now,
                (None, Some(owner)) => owner.seen_at = now,
                (None, None) => {}
            },
            Change::Reclaim(checkout) => {
                self.work.checkout = Some(checkout);
                self.mark_owner_active(now);
            }
            Change::Report(report) => self.record_report(None, report, now),
            Change::UpdateReview(review) => self.work.review = Some(review),
            Change::ClaimReview(agent_id) => {
                let commit = self
                    .work
                    .review
                    .as_ref()
                    .map(|review| (agent_id.clone(), review.commit.clone()));
                self.work.claimed_commits.extend(commit);
                self.work.review_claim = Some(ReviewClaim {
                    agent_id,
                    seen_at: now,
                });
            }
            Change::DropReviewClaim => self.work.review_claim = None,
        }
        entries
    }

    /// Returns the question that is waiting for an answer. If the executing agent was reported as
    /// `blocked`, the reported reason counts as a question too.
    pub fn open_question(&self) -> Option<&str> {
        let executing_owner = self
            .work
            .owner
            .as_ref()
            .filter(|_| self.state == State::Executing);
        self.question
            .as_deref()
            .or_else(|| executing_owner?.report.blocked_reason())
    }

    /// Returns the transition that starts this task: `resume` after rework, and otherwise `start`.
    pub fn start_transition(&self) -> Transition {
        if self.state == State::ReworkNeeded {
            Transition::Resume
        } else {
            Transition::Start
        }
    }

    /// Starts the task: consumes or voids its ticket, changes its state, and replaces its owner.
    fn start(&mut self, details: StartDetails, author: &Author, now: Timestamp) -> Entry {
        let StartDetails {
            transition,
            agent,
            report,
            checkout,
            uses_ticket,
        } = details;
        let mut server_keys = go_keys::of_checkout(&checkout);
        if let Some(ticket) = self
            .work
            .ticket
            .as_mut()
            .filter(|ticket| ticket.state == TicketState::Issued)
        {
            ticket.state = if uses_ticket {
                TicketState::Consumed
            } else {
                TicketState::Voided
            };
            if uses_ticket {
                server_keys.insert(go_keys::TICKET.to_owned(), ticket.value.clone());
            }
        }
        if let Some(agent) = &agent {
            server_keys.insert(go_keys::AGENT.to_owned(), agent.to_string());
        }
        let entry = self.make_transition(transition, server_keys, author, now);
        if report.get(OwnerReport::STATUS).is_some() {
            // As in the Go release, the agent's report replaces a route that an old client declared
            // with the same `runtime.*` keys.
            go_keys::take_agent(&mut self.metadata);
        }
        let agent = agent.or_else(|| self.agent().cloned());
        self.replace_owner(Some(Owner::new(agent, report, now)));
        self.work.checkout = Some(checkout);
        entry
    }

    /// Moves the task to `rework_needed`, and forgets the commit that this reviewer had claimed.
    fn send_back(
        &mut self,
        reviewer: Option<AgentId>,
        server_keys: Metadata,
        author: &Author,
        now: Timestamp,
    ) -> Entry {
        self.review_cycle += 1;
        self.work
            .claimed_commits
            .retain(|agent, _| Some(agent) != reviewer.as_ref());
        self.make_transition(Transition::Rework, server_keys, author, now)
    }

    /// Returns the latest submission to review. In the task's history this is a `submit`.
    fn overrule(&mut self, author: &Author, now: Timestamp) -> Entry {
        if self.state == State::Executing {
            self.replace_owner(None);
        }
        let mut server_keys = Metadata::new();
        if let Some(review) = &mut self.work.review {
            review.was_sent_back = false;
            server_keys = go_keys::of_review(review);
        }
        // The person's reason belongs to the `pass` that follows.
        let author = Author::new(author.actor.clone(), "");
        Entry {
            action: Action::Overruled,
            ..self.make_transition(Transition::Submit, server_keys, &author, now)
        }
    }

    /// Removes the owner and the ticket, and moves the task to `assigned`. An open question stays
    /// open.
    fn release(&mut self, author: &Author, now: Timestamp) -> Entry {
        self.replace_owner(None);
        self.work.ticket = None;
        let question = self.question.take();
        let entry = self.make_transition(Transition::Reassign, Metadata::new(), author, now);
        self.question = question;
        entry
    }

    /// Adds a message for the next agent, unless it is blank. A repeated message replaces the
    /// earlier one.
    fn add_message(&mut self, text: &str, at: Timestamp) {
        if !text.trim().is_empty() {
            self.work.messages.retain(|message| message.text != text);
            let text = text.to_owned();
            self.work.messages.push(Message { text, at });
        }
    }

    /// Releases the task if it is executing. `reason` is recorded in the journal entry.
    fn release_if_executing(
        &mut self,
        reason: &str,
        author: &Author,
        now: Timestamp,
    ) -> Option<Entry> {
        (self.state == State::Executing)
            .then(|| self.release(&Author::new(author.actor.clone(), reason), now))
    }

    /// Makes a transition, and returns its journal entry. Every transition also unparks the task,
    /// and clears its question and its review claim.
    ///
    /// `server_keys` are added to the entry's metadata, but not to the task's metadata.
    fn make_transition(
        &mut self,
        transition: Transition,
        server_keys: Metadata,
        author: &Author,
        now: Timestamp,
    ) -> Entry {
        let change = StateChange {
            transition,
            from_state: self.state,
            to_state: transition.rule().to_state,
        };
        self.state = change.to_state;
        self.updated_at = now;
        self.parked = None;
        self.question = None;
        self.work.review_claim = None;
        if let Some(owner) = self
            .work
            .owner
            .as_mut()
            .filter(|_| change.to_state.is_final())
        {
            owner.leased = false;
        }
        let mut entry_author = author.clone();
        if !author.reason.trim().is_empty() {
            entry_author
                .metadata
                .insert(go_keys::REASON.into(), author.reason.clone());
        }
        // Keys that describe the agent update the owner. The caller's other keys are kept on the
        // task.
        let mut caller_keys = entry_author.metadata.clone();
        let (agent, report) = go_keys::take_agent(&mut caller_keys);
        if agent.is_some() || report != OwnerReport::default() {
            self.record_report(agent, report, now);
        }
        self.metadata.extend(caller_keys);
        entry_author.metadata.extend(server_keys);
        let is_about_commit = matches!(
            transition,
            Transition::Submit | Transition::Pass | Transition::Rework
        );
        let commit = self
            .work
            .review
            .as_ref()
            .filter(|_| is_about_commit)
            .map(|review| review.commit.clone());
        Entry {
            commit,
            ..Entry::of_change(&self.id, change, now, entry_author)
        }
    }

    /// Returns the journal entry for an action that is not a transition.
    pub(super) fn record_action(
        &mut self,
        action: Action,
        author: &Author,
        now: Timestamp,
    ) -> Entry {
        self.updated_at = now;
        Entry {
            at: now,
            ..Entry::now(Subject::Task(self.id.clone()), action, author.clone())
        }
    }

    /// Replaces the owner. The previous agent is added to `former_agents`, so that its later calls
    /// are refused.
    fn replace_owner(&mut self, owner: Option<Owner>) {
        let former = std::mem::replace(&mut self.work.owner, owner).and_then(|former| former.agent);
        let current = self.agent().cloned();
        let agents = &mut self.work.former_agents;
        if let Some(former) = former.filter(|former| !agents.contains(former)) {
            agents.push(former);
        }
        agents.retain(|agent| Some(agent) != current.as_ref());
    }

    /// Marks the owner as active now, and clears a status that says it cannot continue.
    fn mark_owner_active(&mut self, now: Timestamp) {
        if let Some(owner) = &mut self.work.owner {
            owner.seen_at = now;
            owner.report.clear_problem_status();
        }
    }

    /// Merges a status report into the owner's record. `agent` is used only if the owner has no id
    /// yet.
    fn record_report(&mut self, agent: Option<AgentId>, report: OwnerReport, now: Timestamp) {
        let Some(owner) = &mut self.work.owner else {
            return;
        };
        owner.agent = owner.agent.take().or(agent);
        owner.report.0.extend(report.0);
        owner.leased = !owner.report.has_ended() && !self.state.is_final();
        owner.seen_at = now;
        self.updated_at = now;
    }
}
