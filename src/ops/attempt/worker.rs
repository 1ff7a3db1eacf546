//! A spawned worker's steps: implement, commit, submit.

use std::time::Duration;

use super::{Attempt, DEFAULT_TIME_LIMIT, Effect, Order, Outcome, Runtime, Session, end_survivor, instructions};
use crate::error::{Code, Error, Result};

use crate::model::text::{clip, some_of};
use crate::model::{NamespaceId, Role, State, TaskId, WorkerId};
use crate::ops::base::project;
use crate::ops::task::{self, Handover};
use crate::ops::{Context, workspace};
use crate::process::tail;

const LAST_WORDS_BYTES: usize = 4_000;

pub struct Work<'a> {
    pub namespace_id: NamespaceId,
    pub task_id: TaskId,
    pub worker_id: WorkerId,
    pub runtime: &'a Runtime,
    pub time_limit: Option<Duration>,
}

/// One attempt from claim to submit, for a workflow's `agent` step. Repeating it after a crash finishes the job.
pub fn work(cx: &Context, work: Work, go_on: &dyn Fn() -> bool) -> Result<Attempt> {
    let Work { namespace_id, task_id, worker_id, runtime, time_limit } = work;
    end_survivor(cx, &namespace_id, &task_id)?;
    let (task, mut earlier) =
        cx.store.read(|db| Ok((db.task(&namespace_id, &task_id)?, db.attempts(&namespace_id, &task_id)?)))?;
    if let Some(review) = task.work.review.filter(|_| task.state == State::ReviewPending)
        && let Some(at) = earlier.iter().position(|attempt| Some(&attempt.agent_id) == review.submitted_by.as_ref())
    {
        return Ok(earlier.swap_remove(at));
    }
    let time_limit = time_limit.unwrap_or(DEFAULT_TIME_LIMIT);
    let order = Order {
        namespace_id,
        task_id,
        role: Role::Worker,
        persona: Some(worker_id),
        runtime,
        time_limit,
        budget_usd: None,
    };
    let mut session = Session::begin(cx, order, go_on)?;
    let steps =
        session.implement().and_then(|diary| session.commit_changes().and_then(|()| session.submit(Some(diary))));
    Ok(session.finish(steps)?.attempt)
}

impl Session<'_> {
    /// Runs the worker, and returns its last words as a diary entry.
    pub fn implement(&mut self) -> Result<String> {
        // The agent may have left it on another branch, which is the commit's to refuse.
        let (_, worktree) = workspace::find_worktree(&project::repo(self.cx, &self.namespace)?, &self.task)?;
        let head = worktree.head()?.commit;
        let is_unchanged = || Ok::<_, Error>(worktree.head()?.commit == head && worktree.dirty_files()?.is_empty());
        self.attempt.summary = match self.unapplied.take().filter(|earlier| earlier.commit == head) {
            Some(earlier) if is_unchanged()? && !worktree.merging() => earlier.summary,
            _ => {
                let closing = instructions::for_worker(&self.order.runtime.checks);
                let report = self.spawn(worktree.root(), &closing, false)?;
                if !report.denied.is_empty() && is_unchanged()? {
                    let denied = some_of(report.denied.iter().map(|call| clip(call, 200)));
                    let why = format!("It changed nothing, and was denied permission for: {denied}.");
                    return Err(self.fail(Outcome::Failed, &why));
                }
                tail(&report.last_words, LAST_WORDS_BYTES).to_owned()
            }
        };
        let said = if self.attempt.summary.is_empty() { "(none)" } else { &self.attempt.summary };
        Ok(format!("Output of runtime {}, unverified:\n{said}", self.attempt.runtime))
    }

    pub fn commit_changes(&mut self) -> Result<()> {
        self.guard_not_failed()?;
        let (task, repo) = (&self.task, project::repo(self.cx, &self.namespace)?);
        let (_, worktree) = workspace::find_worktree(&repo, task)?;
        let title = task.title.split_whitespace().collect::<Vec<_>>().join(" ");
        let subject = match (worktree.merging(), task.review_cycle) {
            (true, _) => "Resolve conflicts",
            (false, 0) => &clip(&title, 200),
            (false, _) => "Address the review",
        };
        let message = format!("task={}: {subject}", task.id);
        let (checkout, _, head) = task::commit_work(&self.request()?, &repo, Some(&message))?;
        // The commit above refuses markers, but an agent may have made its own.
        let base = repo.branch_tip(&checkout.branch)?.map(|tip| repo.merge_base(&tip, &head)).transpose()?.flatten();
        let diff = base.filter(|_| !task.work.merges_base).map(|base| repo.diff(&base, &head, None));
        let diff = diff.unwrap_or_else(|| repo.diff(checkout.head_sha.as_ref().unwrap_or(&head), &head, None))?;
        match &files_with_markers(&diff)[..] {
            [] => self.note_delivery(head),
            files => Err(Error::new(
                Code::MergeConflict,
                format!("Conflict markers remain in {}.", some_of(files)),
                "Resolve them.",
            )),
        }
    }

    /// Without `diary`, the entry must have been written already.
    pub fn submit(&mut self, diary: Option<String>) -> Result<()> {
        self.guard_not_failed()?;
        self.guard_may_go_on()?;
        task::submit(&self.request()?, &Handover { diary: diary.as_deref(), commit_message: None })?;
        self.effect = Some(Effect::Submitted);
        Ok(())
    }

    /// A tree of the project's may go on past a failed step, but not to hand in that agent's work.
    pub(super) fn guard_not_failed(&self) -> Result<()> {
        self.failure
            .as_ref()
            .map_or(Ok(()), |(_, why)| Err(Error::new(Code::CheckFailed, why, "See the attempt's log.")))
    }
}

/// The files to which `diff` adds both ends of a conflict.
fn files_with_markers(diff: &str) -> Vec<&str> {
    let marked =
        diff.split("\ndiff --git ").filter(|file| file.contains("\n+<<<<<<< ") && file.contains("\n+>>>>>>> "));
    marked
        .filter_map(|file| file.lines().find_map(|line| line.strip_prefix("+++ ")))
        .map(|path| path.trim().trim_start_matches("b/"))
        .collect()
}
