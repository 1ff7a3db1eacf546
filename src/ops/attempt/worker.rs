//! A spawned worker's steps: implement, commit, submit.

use std::time::{Duration, Instant};

use super::agent::Answer;
use super::instructions;
use super::order::{DEFAULT_TIME_LIMIT, Order, Unwatched};
use super::recovery::end_survivor;
use super::runtime::Runtime;
use super::session::{Effect, Session};
use super::setback::Setback;
use crate::error::Result;
use crate::git::Repo;
use crate::model::attempt::{AgentRole, Attempt, Remarks};
use crate::model::live_run::Activity;
use crate::model::text::{clip, short_list};
use crate::model::workflow::secrets::redact;
use crate::model::{CommitId, Fault, NamespaceId, State, TaskId, WorkerId};
use crate::ops::base::project;
use crate::ops::task::{self, SubmitOptions};
use crate::ops::{Context, workspace};
use crate::process::tail;

const LAST_WORDS_BYTES: usize = 4_000;
const MESSAGE_BYTES: usize = 16_000;
const TITLE_BYTES: usize = 200;
const REMARK_BYTES: usize = 1_000;
const MOST_REMARKS: usize = 20;
const RECENT_SUBJECTS: usize = 8;

pub struct WorkerOrder {
    pub namespace_id: NamespaceId,
    pub task_id: TaskId,
    pub worker_id: WorkerId,
    pub runtime: Runtime,
    pub time_limit: Option<Duration>,
}

/// One attempt from claim to submit, for a workflow's `agent` step. Repeating it after a crash finishes the job.
pub fn work(cx: &Context, work: WorkerOrder) -> Result<Attempt> {
    let WorkerOrder {
        namespace_id,
        task_id,
        worker_id,
        runtime,
        time_limit,
    } = work;
    end_survivor(cx, &namespace_id, &task_id)?;
    let (task, earlier) = cx.store.read(|db| {
        Ok((
            db.task(&namespace_id, &task_id)?,
            db.attempts(&namespace_id, &task_id)?,
        ))
    })?;
    let submitter = task
        .submitter()
        .filter(|_| task.state == State::ReviewPending);
    if let Some(submitted) = earlier
        .into_iter()
        .find(|attempt| Some(&attempt.agent_id) == submitter)
    {
        return Ok(submitted);
    }
    let order = Order {
        namespace_id,
        dag_id: task.dag_id,
        task_id,
        role: AgentRole::Worker,
        persona: Some(worker_id),
        runtime,
        time_limit: time_limit.unwrap_or(DEFAULT_TIME_LIMIT),
        budget_usd: None,
        run_id: String::new(),
        // A workflow has its own rules for trying again.
        must_mend_branch: true,
        overseer: Box::new(Unwatched),
    };
    let finished = Session::conduct(cx, order, |session| {
        let diary = session.implement()?;
        session.commit_changes()?;
        session.submit(Some(&diary))
    })?;
    match finished.end {
        Err(Setback::Obstacle(error) | Setback::Surroundings(error)) => Err(error),
        _ => Ok(finished.attempt),
    }
}

impl Session {
    /// Runs the worker, and returns its last words as a diary entry.
    pub fn implement(&mut self) -> Result<String> {
        self.step(|session| {
            let worktree = session.worktree().map_err(|error| session.judge(error))?;
            match session
                .unapplied
                .take()
                .filter(|earlier| still_stands(earlier, &worktree).unwrap_or(false))
            {
                Some(Attempt {
                    summary, remarks, ..
                }) => {
                    (session.agent.attempt.summary, session.agent.attempt.remarks) =
                        (summary, remarks);
                }
                None => session.run_worker(&worktree)?,
            }
            Ok(session.agent.attempt.diary_entry())
        })
    }

    fn worktree(&self) -> Result<Repo> {
        Ok(
            workspace::find_worktree(&project::repo(&self.agent.cx, &self.namespace)?, &self.task)?
                .1,
        )
    }

    fn run_worker(&mut self, worktree: &Repo) -> Result<(), Setback> {
        let head = worktree.head().map_err(|error| self.judge(error))?.commit;
        let subjects = worktree
            .recent_subjects(RECENT_SUBJECTS)
            .unwrap_or_default();
        let answer = self.spawn(
            worktree.root(),
            &instructions::for_worker(&self.agent.order.runtime, &subjects),
        );
        // Also after a failure, or the next try would find the worktree astray.
        if let Some(checkout) = self
            .task
            .work
            .checkout
            .as_ref()
            .filter(|_| !matches!(answer, Err(Setback::Overtaken)))
        {
            worktree
                .return_to_branch(checkout.working_branch())
                .unwrap_or_else(|error| self.agent.cx.warn_about(&error));
        }
        let Answer {
            closing, denied, ..
        } = answer?;
        let remarks = Remarks {
            concerns: storable(&closing.concerns),
            denied: storable(&denied),
        };
        let denied = short_list(&remarks.denied);
        self.agent.attempt.remarks = remarks;
        self.agent.attempt.summary = tail(&redact(&closing.prose), LAST_WORDS_BYTES).to_owned();
        self.commit_message = closing
            .commit_message
            .map(|it| clip(&redact(&it), MESSAGE_BYTES).replace('\0', ""));
        if let Some(question) = closing.question {
            let question = clip(&redact(&question), MESSAGE_BYTES).into_owned();
            let asked = self
                .request(&self.agent.cx)
                .and_then(|request| task::ask(&request.with_reason(&question)));
            return Err(asked.map_or_else(|error| self.judge(error), |_| Setback::Asked(question)));
        }
        if !denied.is_empty()
            && is_clean_at(worktree, head.as_ref()).map_err(|error| self.judge(error))?
        {
            return Err(Setback::failed(format!(
                "It changed nothing, and was denied permission for: {denied}."
            )));
        }
        Ok(())
    }

    pub fn commit_changes(&mut self) -> Result<()> {
        self.step(|session| {
            session.agent.order.overseer.enters(Activity::Committing);
            let (began, limit) = (Instant::now(), session.agent.order.time_limit);
            // A hook gets as long as the agent did.
            let cx = session
                .agent
                .cx
                .with_stop_condition(move || began.elapsed() >= limit);
            match session.commit(&cx) {
                Ok(head) => session.note_delivery(head),
                Err(_) if began.elapsed() >= limit => Err(Setback::TimedOut(limit)),
                Err(error) => Err(session.judge(error)),
            }
        })
    }

    /// With no message of the worker's own, a hook that refuses our usual one gets the bare title.
    fn commit(&self, cx: &Context) -> Result<CommitId> {
        let (request, repo) = (self.request(cx)?, project::repo(cx, &self.namespace)?);
        let commit = |message: &str| Ok(task::commit_work(&request, &repo, Some(message))?.2);
        if let Some(own) = &self.commit_message {
            return commit(own);
        }
        let title = self
            .task
            .title
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ");
        let title = clip(&title, TITLE_BYTES);
        let usual: Result<CommitId> = commit(&format!("task={}: {title}", self.task.id));
        match usual {
            Err(refusal)
                if refusal.fault == Some(Fault::Task) && self.worktree()?.has_message_hook() =>
            {
                commit(&title)
            }
            committed => committed,
        }
    }

    /// Without `diary`, the entry must have been written already.
    pub fn submit(&mut self, diary: Option<&str>) -> Result<()> {
        self.step(|session| {
            if !session.agent.order.runtime.check_lines().is_empty() {
                session.agent.order.overseer.enters(Activity::Checking);
            }
            let handover = SubmitOptions {
                diary,
                commit_message: None,
            };
            let submitted = session
                .request(&session.agent.cx)
                .and_then(|request| task::submit(&request, &handover));
            submitted.map_err(|error| session.judge(error))?;
            session.end = Some(Ok(Effect::Submitted));
            Ok(())
        })
    }
}

/// Whether the worktree holds what an earlier worker delivered, with at most the DAG's branch cleanly merged in.
fn still_stands(earlier: &Attempt, worktree: &Repo) -> Result<bool> {
    let (Some(delivered), Some(head)) = (&earlier.commit, worktree.head()?.commit) else {
        return Ok(false);
    };
    Ok(worktree.is_ancestor(delivered, &head)?
        && is_clean_at(worktree, Some(&head))?
        && !worktree.is_merging())
}

fn is_clean_at(worktree: &Repo, commit: Option<&CommitId>) -> Result<bool> {
    Ok(worktree.head()?.commit.as_ref() == commit && worktree.dirty_files()?.is_empty())
}

fn storable(remarks: &[String]) -> Vec<String> {
    remarks
        .iter()
        .take(MOST_REMARKS)
        .map(|remark| clip(&redact(remark), REMARK_BYTES).into_owned())
        .collect()
}
