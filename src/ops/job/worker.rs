//! The worker's role, and the steps of its job: implement, commit and submit.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use super::claim::TaskJob;
use super::lifecycle::Job;
use super::role::{Checkout, Reply, Role, RoleBriefing, command_list};
use crate::error::{Fault, Result};
use crate::git::Repo;
use crate::model::attempt::FinishedWork;
use crate::model::job::{JobFailure, JobResult, JobSuccess};
use crate::model::live_run::Activity;
use crate::model::text::{clip, short_list, with_short_body};
use crate::model::{BranchName, CommitId, Strategy};
use crate::ops::base::{project, trust};
use crate::ops::task::{self, SubmitOptions};
use crate::ops::{Context, workspace};
use crate::process::{Stopwatch, tail};

const MAX_SUMMARY_BYTES: usize = 4_000;
/// The maximum length of a commit message or a question.
const MAX_MESSAGE_BYTES: usize = 16_000;
const MAX_SUBJECT_BYTES: usize = 200;
/// How many recent commit subjects the briefing shows as examples.
const RECENT_SUBJECTS: usize = 5;

/// The diary entry that a submission writes. It is written only if the submission succeeds, because
/// dependent tasks are told that its work was delivered.
#[derive(Default)]
pub struct DiaryEntry {
    pub text: String,
    pub tags: Vec<String>,
}

impl DiaryEntry {
    pub fn append(&mut self, text: &str, tags: Vec<String>) {
        self.text = format!("{}\n\n{text}", self.text).trim_start().to_owned();
        self.tags.extend(tags);
    }
}

struct Worker<'a> {
    briefing: &'a str,
    worktree: &'a Repo,
    branch: BranchName,
    /// The worktree's HEAD before the agent started.
    start: CommitId,
}

impl Role for Worker<'_> {
    /// The worker's question, if it has one.
    type Answer = Option<String>;

    const ACTIVITY: Activity = Activity::Working;

    fn checkout(&self, job: &Job) -> Result<Checkout> {
        Ok(Checkout::Editable(
            job.repo.open_worktree(self.worktree.root())?,
            self.branch.clone(),
        ))
    }

    fn briefing(&self, job: &Job) -> Result<RoleBriefing> {
        let runtime = &job.spec.runtime;
        let checks = command_list("These checks must pass:", &runtime.check_lines());
        let dependencies = match runtime.may_run_anything() {
            true => " You may add dependencies with the project's package manager.",
            false => "",
        };
        let subjects = self
            .worktree
            .recent_subjects(RECENT_SUBJECTS)
            .unwrap_or_default();
        let subjects: String = subjects
            .iter()
            .map(|subject| format!("\n  - {}", clip(subject, MAX_SUBJECT_BYTES)))
            .collect();
        let instructions = format!(
            "\n\n## Finish\nYou are in the task's worktree; edit only here. Do not commit or \
             switch branches, and if you have agentflow's tools, call none: when you exit, all \
             that is here is committed and submitted for review.{checks}{}{dependencies}\n\n\
             End with a few lines on what the task's whole change does and how you tested it, and \
             then one JSON object with any of these keys:\n\
             - commit_message: in the style of this repository, whose hooks may refuse any other. \
             Its recent subjects:{subjects}\n\
             - concerns: a list of the doubts that a reviewer should know of.\n\
             - question: only if you cannot go on without a person's answer. Your work is kept \
             and not submitted, and the next worker gets the answer.\n",
            runtime.caveat()
        );
        Ok(RoleBriefing {
            body: self.briefing.to_owned(),
            instructions,
            commands: Vec::new(),
        })
    }

    fn read_reply(&self, job: &mut Job, reply: Reply) -> Result<Option<String>, JobFailure> {
        let Reply {
            closing, denied, ..
        } = reply;
        job.attempt.remarks.concerns = job.storable_remarks(&closing.concerns);
        job.attempt.remarks.denied = job.storable_remarks(&denied);
        let account = job.secrets.redact(&closing.prose);
        job.attempt.summary = tail(&account, MAX_SUMMARY_BYTES).to_owned();
        if let Some(question) = closing.question {
            return Ok(Some(job.storable(&question, MAX_MESSAGE_BYTES)));
        }
        let head = self.worktree.head_commit()?;
        // Even if git fails here, the work is recorded as finished, so it is not paid for again.
        let dirty_files = self.worktree.dirty_files();
        let has_uncommitted_changes = !dirty_files.as_ref().is_ok_and(|files| files.is_empty());
        if !denied.is_empty() && head == self.start && !has_uncommitted_changes {
            return Err(JobFailure::failed(format!(
                "The agent changed nothing, and was denied permission for: {}.",
                short_list(&job.attempt.remarks.denied)
            )));
        }
        let message = closing.commit_message;
        let work = FinishedWork {
            commit_message: message
                .map(|text| job.storable(&text, MAX_MESSAGE_BYTES).replace('\0', "")),
            has_uncommitted_changes,
            is_merging: self.worktree.is_merging(),
        };
        job.save_finished_work(head, work)?;
        dirty_files?;
        Ok(None)
    }
}

impl TaskJob<'_> {
    /// Does a worker's whole job without a behavior tree.
    pub fn work(&mut self) -> JobResult {
        let diary = DiaryEntry {
            text: self.implement()?,
            tags: Vec::new(),
        };
        self.commit()?;
        self.submit(Some(&diary))
    }

    /// Has the worker do the task, unless it already has. Returns its summary as a diary entry.
    pub fn implement(&mut self) -> Result<String, JobFailure> {
        let (checkout, worktree) = workspace::find_worktree(&self.job.repo, &self.task)?;
        if self.job.is_resumed && self.contains_finished_work(&worktree)? {
            return Ok(self.job.attempt.diary_entry());
        }
        let worker = Worker {
            briefing: &self.briefing,
            branch: checkout.working_branch().clone(),
            start: worktree.head_commit()?,
            worktree: &worktree,
        };
        if let Some(question) = self.job.ask(&worker)? {
            task::ask(&self.request(&self.job.cx)?.with_reason(&question))?;
            return Err(JobFailure::Asked(question));
        }
        Ok(self.job.attempt.diary_entry())
    }

    /// Returns whether the worktree still contains what the attempt's agent left there. The claim
    /// may have merged the DAG's branch in, which is harmless unless it caused a conflict.
    fn contains_finished_work(&self, worktree: &Repo) -> Result<bool> {
        let attempt = &self.job.attempt;
        let (Some(commit), Some(work)) = (&attempt.commit, &attempt.finished_work) else {
            return Ok(false);
        };
        let head = worktree.head_commit()?;
        let has_lost_changes =
            work.has_uncommitted_changes && head == *commit && worktree.dirty_files()?.is_empty();
        let has_new_conflict = worktree.is_merging() && !work.is_merging;
        Ok(worktree.is_ancestor(commit, &head).unwrap_or(false)
            && !has_lost_changes
            && !has_new_conflict)
    }

    /// Commits the changes in the worktree. The commit's hooks get the same time limit as the agent.
    pub fn commit(&mut self) -> Result<(), JobFailure> {
        self.job.begins(Activity::Committing);
        let limit = self.job.spec.time_limit;
        let stopwatch = Arc::new(Mutex::new(Stopwatch::start(Instant::now())));
        let is_out_of_time = move || {
            stopwatch
                .lock()
                .is_ok_and(|mut watch| watch.read(Instant::now()) >= limit)
        };
        let cx = self.job.cx.with_stop_condition(is_out_of_time.clone());
        match self.commit_with_best_message(&cx) {
            Ok(head) => Ok(self.job.save_finished_work(head, FinishedWork::default())?),
            Err(_) if is_out_of_time() => Err(self.job.timed_out("A commit hook")),
            Err(error) => Err(error.into()),
        }
    }

    /// Uses the worker's own message if it gave one. Otherwise it uses `task=ID: title`, and then
    /// the bare title if a hook refuses that.
    fn commit_with_best_message(&self, cx: &Context) -> Result<CommitId> {
        let request = self.request(cx)?;
        let repo = &project::repo(cx, &self.job.namespace)?;
        let config = trust::effective_config(cx, &self.job.namespace)?;
        // A task's first commit gives its message to the squashed commit.
        let account = match config.review.strategy {
            Strategy::Squash => &self.job.attempt.summary,
            Strategy::Merge => "",
        };
        let commit = |message: &str| {
            let message = with_short_body(message, account);
            Ok(task::commit_work(&request, repo, Some(&message))?.2)
        };
        let work = self.job.attempt.finished_work.as_ref();
        if let Some(message) = work.and_then(|work| work.commit_message.as_ref()) {
            return commit(message);
        }
        let title = Vec::from_iter(self.task.title.split_whitespace()).join(" ");
        let title = clip(&title, MAX_SUBJECT_BYTES);
        let usual: Result<CommitId> = commit(&format!("task={}: {title}", self.task.id));
        let is_refused = usual
            .as_ref()
            .is_err_and(|error| error.fault == Some(Fault::Task));
        if is_refused
            && workspace::find_worktree(repo, &self.task)?
                .1
                .has_message_hook()
        {
            return commit(&title);
        }
        usual
    }

    /// Runs the checks and submits the task. Without `diary`, the worker must already have an entry.
    pub fn submit(&mut self, diary: Option<&DiaryEntry>) -> JobResult {
        if !self.job.spec.runtime.check_lines().is_empty() {
            self.job.begins(Activity::Checking);
        }
        let options = SubmitOptions {
            diary: diary.map(|entry| &*entry.text),
            diary_tags: diary.map_or(&[], |entry| &entry.tags),
            commit_message: None,
        };
        task::submit(&self.request(&self.job.cx)?, &options)?;
        Ok(JobSuccess::Submitted)
    }
}
