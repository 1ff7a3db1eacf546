//! Every way in which a task can change, and what each leaves in the journal. Whether it may is asked before.

use super::go_keys;
use super::holder::{Holder, HolderReport, ReviewClaim};
use super::record::Task;
use super::work::{Checkout, Exchange, FailedLanding, Review, Ticket, TicketState};
use crate::model::journal::{Action, Author, Entry, StateChange, Subject};
use crate::model::{AgentId, CommitId, Metadata, State, TaskId, Timestamp, Transition, WorkerId};

#[derive(Clone, Debug)]
pub enum Change {
    Start(Box<Opening>),
    Submit(Review),
    /// Its work is on the DAG's branch, from this commit on.
    Land(CommitId),
    /// A verdict of rework.
    SendBack {
        reviewer: Option<AgentId>,
    },
    FailLanding {
        failure: FailedLanding,
        reviewer: Option<AgentId>,
    },
    Reassign {
        worker: Option<WorkerId>,
    },
    /// Its agent has ended without a submit.
    Release,
    Cancel,
    /// For the author's reason.
    Park,
    /// Lets claims take a parked task again, in the state it has.
    Free,
    /// The author's reason is the question, and below the answer.
    Ask,
    Answer,
    Edit(Box<Edit>),
    /// It has a worktree, and perhaps a ticket with which to start there.
    Prepare {
        checkout: Checkout,
        ticket: Option<Ticket>,
    },
    /// Its worktree is not where or as it was.
    Place(Checkout),
    /// Its worker, or in review its reviewer, has called.
    SignOfLife,
    /// Its worker has claimed it again, and so is neither lost nor blocked.
    Reclaim(Checkout),
    /// News of its holder.
    Report(HolderReport),
    /// Replaces the record of the submission, and moves no state.
    NoteReview(Review),
    ClaimReview(AgentId),
    DropReviewClaim,
}

#[derive(Clone, Debug)]
pub struct Opening {
    /// `start` or `resume`.
    pub transition: Transition,
    /// With `None`, whoever had the task goes on.
    pub agent: Option<AgentId>,
    pub report: HolderReport,
    pub checkout: Checkout,
    /// Otherwise a ticket that is out becomes void.
    pub uses_ticket: bool,
}

/// A field that is `None` keeps its value.
#[derive(Clone, Debug, Default)]
pub struct Edit {
    pub title: Option<String>,
    pub description: Option<String>,
    pub acceptance_criteria: Option<Vec<String>>,
    pub output_files: Option<Vec<String>>,
    pub tags: Option<Vec<String>>,
    pub priority: Option<i64>,
    pub assigned_worker: Option<WorkerId>,
    pub depends_on: Option<Vec<TaskId>>,
}

impl Task {
    /// Makes the change, and gives the journal's entries for it.
    pub fn apply(&mut self, change: Change, by: &Author, now: Timestamp) -> Vec<Entry> {
        let mut entries = Vec::new();
        match change {
            Change::Start(opening) => entries.push(self.open(*opening, by, now)),
            Change::Submit(review) => {
                let captured = go_keys::of_review(&review);
                (self.work.review, self.work.failed_landing) = (Some(review), None);
                entries.push(self.enter(Transition::Submit, captured, by, now));
            }
            Change::Land(commit) => {
                let captured = self
                    .work
                    .review
                    .iter()
                    .flat_map(go_keys::of_review)
                    .collect();
                entries.push(self.enter(Transition::Pass, captured, by, now));
                self.work.landed_commit = Some(commit);
            }
            Change::SendBack { reviewer } => {
                entries.push(self.send_back(reviewer, Metadata::new(), by, now))
            }
            Change::FailLanding { failure, reviewer } => {
                entries.push(self.send_back(
                    reviewer,
                    go_keys::of_failed_landing(&failure.cause),
                    by,
                    now,
                ));
                self.work.failed_landing = Some(failure);
            }
            Change::Reassign { worker } => {
                entries.push(self.release(by, now));
                go_keys::take_agent(&mut self.metadata);
                replace(&mut self.assigned_worker, worker);
            }
            Change::Release => entries.push(self.release(by, now)),
            Change::Cancel => {
                entries.push(self.enter(Transition::Cancel, Metadata::new(), by, now))
            }
            Change::Park => {
                entries.extend(self.set_down("It was parked.", by, now));
                entries.push(self.note(Action::Parked, by, now));
                (self.parked, self.work.review_claim) = (Some(by.reason.clone()), None);
            }
            Change::Free => {
                entries.push(self.note(Action::Freed, by, now));
                self.parked = None;
            }
            Change::Ask => {
                entries.extend(self.set_down("Its worker asked a question.", by, now));
                entries.push(self.note(Action::Asked, by, now));
                self.question = Some(by.reason.clone());
            }
            Change::Answer => {
                let question = self.open_question().unwrap_or_default().to_owned();
                self.work.answers.push(Exchange {
                    question,
                    answer: by.reason.clone(),
                });
                self.question = None;
                self.revive_holder(now);
                entries.push(self.note(Action::Answered, by, now));
            }
            Change::Edit(edit) => self.edit(*edit, now),
            Change::Prepare { checkout, ticket } => {
                if self.state.is_waiting() {
                    self.hand_to(None);
                }
                self.work.ticket = ticket.or(self.work.ticket.take());
                (self.work.checkout, self.updated_at) = (Some(checkout), now);
            }
            Change::Place(checkout) => self.work.checkout = Some(checkout),
            Change::SignOfLife => match (&mut self.work.review_claim, &mut self.work.holder) {
                (Some(claim), _) => claim.seen_at = now,
                (None, Some(holder)) => holder.seen_at = now,
                (None, None) => {}
            },
            Change::Reclaim(checkout) => {
                self.work.checkout = Some(checkout);
                self.revive_holder(now);
            }
            Change::Report(report) => self.hear(None, report, now),
            Change::NoteReview(review) => self.work.review = Some(review),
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

    /// What it asked, or what its agent was reported to be blocked on.
    pub fn open_question(&self) -> Option<&str> {
        let at_work = self
            .work
            .holder
            .as_ref()
            .filter(|_| self.state == State::Executing);
        self.question
            .as_deref()
            .or_else(|| at_work?.report.obstacle())
    }

    /// The transition that starts a task in this state.
    pub fn opening_transition(&self) -> Transition {
        if self.state == State::ReworkNeeded {
            Transition::Resume
        } else {
            Transition::Start
        }
    }

    fn open(&mut self, opening: Opening, by: &Author, now: Timestamp) -> Entry {
        let Opening {
            transition,
            agent,
            report,
            checkout,
            uses_ticket,
        } = opening;
        let mut captured = go_keys::of_checkout(&checkout);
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
            captured
                .extend(uses_ticket.then(|| (go_keys::TICKET.to_owned(), ticket.value.clone())));
        }
        captured.extend(
            agent
                .as_ref()
                .map(|agent| (go_keys::AGENT.to_owned(), agent.to_string())),
        );
        let entry = self.enter(transition, captured, by, now);
        if report.get(HolderReport::STATUS).is_some() {
            // As in the Go release, what ran replaces a route that was declared with the same keys.
            go_keys::take_agent(&mut self.metadata);
        }
        let agent = agent.or_else(|| self.agent().cloned());
        self.hand_to(Some(Holder::new(agent, report, now)));
        self.work.checkout = Some(checkout);
        entry
    }

    fn send_back(
        &mut self,
        reviewer: Option<AgentId>,
        captured: Metadata,
        by: &Author,
        now: Timestamp,
    ) -> Entry {
        self.review_cycle += 1;
        self.work
            .claimed_commits
            .retain(|agent, _| Some(agent) != reviewer.as_ref());
        self.enter(Transition::Rework, captured, by, now)
    }

    fn release(&mut self, by: &Author, now: Timestamp) -> Entry {
        self.hand_to(None);
        self.work.ticket = None;
        self.enter(Transition::Reassign, Metadata::new(), by, now)
    }

    /// Takes the task from its worker, if it has one.
    fn set_down(&mut self, why: &str, by: &Author, now: Timestamp) -> Option<Entry> {
        (self.state == State::Executing)
            .then(|| self.release(&Author::new(by.actor.clone(), why), now))
    }

    /// Moves the state. `captured` is what the server adds to the entry's metadata.
    fn enter(
        &mut self,
        transition: Transition,
        captured: Metadata,
        by: &Author,
        now: Timestamp,
    ) -> Entry {
        let change = StateChange {
            transition,
            from_state: self.state,
            to_state: transition.rule().to_state,
        };
        (self.state, self.updated_at) = (change.to_state, now);
        (self.parked, self.question, self.work.review_claim) = (None, None, None);
        if let Some(holder) = self
            .work
            .holder
            .as_mut()
            .filter(|_| change.to_state.is_final())
        {
            holder.leased = false;
        }
        let mut author = by.clone();
        author.metadata.extend(
            (!by.reason.trim().is_empty()).then(|| (go_keys::REASON.into(), by.reason.clone())),
        );
        let mut own_keys = author.metadata.clone();
        let (agent, report) = go_keys::take_agent(&mut own_keys);
        if agent.is_some() || report != HolderReport::default() {
            self.hear(agent, report, now);
        }
        self.metadata.extend(own_keys);
        author.metadata.extend(captured);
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
            ..Entry::of_change(&self.id, change, now, author)
        }
    }

    fn note(&mut self, action: Action, by: &Author, now: Timestamp) -> Entry {
        self.updated_at = now;
        Entry {
            at: now,
            ..Entry::now(Subject::Task(self.id.clone()), action, by.clone())
        }
    }

    /// Fences off whoever had the task before.
    fn hand_to(&mut self, holder: Option<Holder>) {
        let former =
            std::mem::replace(&mut self.work.holder, holder).and_then(|former| former.agent);
        let current = self.agent().cloned();
        let agents = &mut self.work.former_agents;
        if let Some(former) = former.filter(|former| !agents.contains(former)) {
            agents.push(former);
        }
        agents.retain(|agent| Some(agent) != current.as_ref());
    }

    fn revive_holder(&mut self, now: Timestamp) {
        if let Some(holder) = &mut self.work.holder {
            holder.seen_at = now;
            holder.report.forget_trouble();
        }
    }

    /// `agent` names a holder that had no name.
    fn hear(&mut self, agent: Option<AgentId>, report: HolderReport, now: Timestamp) {
        let Some(holder) = &mut self.work.holder else {
            return;
        };
        holder.agent = holder.agent.take().or(agent);
        holder.report.0.extend(report.0);
        holder.leased = !holder.report.has_ended() && !self.state.is_final();
        (holder.seen_at, self.updated_at) = (now, now);
    }

    fn edit(&mut self, edit: Edit, now: Timestamp) {
        replace(&mut self.title, edit.title);
        replace(&mut self.description, edit.description);
        replace(&mut self.acceptance_criteria, edit.acceptance_criteria);
        replace(&mut self.output_files, edit.output_files);
        replace(&mut self.tags, edit.tags);
        replace(&mut self.priority, edit.priority);
        replace(&mut self.assigned_worker, edit.assigned_worker);
        replace(&mut self.depends_on, edit.depends_on);
        self.updated_at = now;
    }
}

fn replace<T>(field: &mut T, given: Option<T>) {
    if let Some(value) = given {
        *field = value;
    }
}
