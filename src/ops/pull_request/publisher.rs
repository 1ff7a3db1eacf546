//! The state of one command that pushes a DAG, and what that command leaves on record.

use std::time::Duration;

use serde_json::json;

use crate::error::{Action, Audience, Code, Error, Fault, Result};
use crate::forge::Gh;
use crate::git::{Lock, Remotes, Repo};
use crate::model::journal::{self, Entry, Subject};
use crate::model::live_run::Wait;
use crate::model::pull_request::{PullRequest, Stage};
use crate::model::text::{cli_command, shell_quote};
use crate::model::{CommitId, Dag, DagProblem, DagProblemKind, Timestamp};
use crate::ops::base::{project, runners};
use crate::ops::{Context, plan, run, views};
use crate::store::Tx;

/// What the user asked `agentflow pr` for.
#[derive(Clone, Copy, Default)]
pub struct Request {
    /// Whether a new pull request is a draft.
    pub draft: bool,
    pub watch: bool,
}

impl Request {
    /// Returns the action that repeats this request. `yes` adds a person's confirmation.
    pub fn action(self, dag: &Dag, yes: bool) -> Action {
        Action::PushDag {
            dag_id: dag.id.to_string(),
            draft: self.draft,
            watch: self.watch,
            yes,
        }
    }
}

/// The tips of the DAG's branch and of its local base, at which a person agreed to push.
pub(super) struct Confirmed {
    pub tip: CommitId,
    pub base: CommitId,
}

/// The only command that is pushing or watching a DAG.
pub struct Publisher {
    pub(super) cx: Context,
    pub(super) dag: Dag,
    pub(super) request: Request,
    pub(super) repo: Repo,
    pub(super) confirmed: Option<Confirmed>,
    news: Vec<String>,
    gh: Option<Gh>,
    _lock: Lock,
}

/// Fails if `gh` is missing. Call this before paying for work that is meant to be pushed.
pub fn guard_gh_installed() -> Result<()> {
    match Gh::is_installed() {
        true => Ok(()),
        false => Err(missing_gh_error()),
    }
}

fn missing_gh_error() -> Error {
    let message = "Nothing can be pushed, because the GitHub CLI, `gh`, is not on the PATH.";
    let hint = Action::Repeat.after_person("install it from https://cli.github.com");
    Error::new(Code::Forge, message, hint).with_fault(Fault::NeedsPerson)
}

impl Publisher {
    /// Takes the DAG's lock, and removes the inbox item that an earlier command left.
    pub fn begin(cx: &Context, dag: &Dag, request: Request) -> Result<Self> {
        cx.guard_not_spawned("push a branch")?;
        plan::dag::guard_open(dag)?;
        let namespace = cx.store.read(|db| db.namespace(&dag.namespace_id))?;
        let repo = project::repo(cx, &namespace)?;
        let call = cx.call.clone();
        let publisher = Self {
            _lock: runners::lock_pull_request(cx, &dag.namespace_id, &dag.id)?,
            gh: Gh::find(repo.root(), repo.secrets(), move || !call.shutting_down()),
            cx: cx.clone(),
            dag: dag.clone(),
            confirmed: None,
            news: Vec::new(),
            request,
            repo,
        };
        publisher.clear_problem()?;
        publisher.record_outage(None, false)?;
        Ok(publisher)
    }

    /// Returns `gh`, or an error with the commands that do the same by hand.
    pub(super) fn gh(&self) -> Result<&Gh> {
        self.gh.as_ref().ok_or_else(|| {
            let Dag { id, branch, .. } = &self.dag;
            let remote = self.remotes().map_or("origin".into(), |found| found.push);
            missing_gh_error().with_output(format!(
                "To open the pull request by hand, push the branch and paste the report:\n\
                 git push {} {}\n{}",
                shell_quote(&remote),
                shell_quote(branch),
                cli_command("dag report", id, "")
            ))
        })
    }

    /// Returns how long the forge asked to wait after the last failure, if it said so.
    pub fn take_retry_after(&self) -> Option<Duration> {
        self.gh.as_ref()?.take_retry_after()
    }

    pub(super) fn remotes(&self) -> Result<Remotes> {
        self.repo.remotes(&self.dag.branch, &self.dag.base_branch)
    }

    /// Adds a sentence that the user should see.
    pub(super) fn announce(&mut self, sentence: String) {
        self.news.push(sentence);
    }

    /// Returns the sentences about what has happened since the last call.
    pub fn take_news(&mut self) -> Vec<String> {
        std::mem::take(&mut self.news)
    }

    pub fn record(&self) -> Result<PullRequest> {
        self.cx.store.read(|db| db.pull_request(&self.dag))
    }

    /// Changes the record, together with whatever else `change` writes.
    pub(super) fn update<T>(
        &self,
        change: impl FnOnce(&Tx, &mut PullRequest) -> Result<T>,
    ) -> Result<T> {
        self.cx.store.write(|tx| {
            let old = tx.pull_request(&self.dag)?;
            let mut new = old.clone();
            let value = change(tx, &mut new)?;
            if new != old {
                tx.save_pull_request(&self.dag.namespace_id, &new)?;
            }
            Ok(value)
        })
    }

    /// Records what the pull request waits for, and returns whether that has changed.
    pub(super) fn set_stage(&mut self, stage: Stage) -> Result<bool> {
        let earlier = self.update(|_, record| Ok(std::mem::replace(&mut record.stage, stage)))?;
        if earlier != stage {
            self.announce(format!("The pull request {stage}."));
        }
        Ok(earlier != stage)
    }

    pub(super) fn entry(&self, action: journal::Action, reason: String) -> Entry {
        let subject = Subject::Dag(self.dag.id.clone());
        Entry::now(subject, action, self.cx.author(reason))
    }

    /// Records the outage that the command is waiting out, or its end. The journal and `notify` get
    /// it only if it `is_new`.
    pub fn record_outage(&self, wait: Option<&Wait>, is_new: bool) -> Result<()> {
        let news = wait.filter(|_| is_new);
        self.update(|tx, record| {
            record.outage = wait.cloned();
            let entry = news.map(|wait| self.entry(journal::Action::Waited, wait.journal_text()));
            tx.append_to_journal(&self.dag.namespace_id, entry)
        })?;
        news.map_or(Ok(()), |wait| self.notify("waiting", Some(wait)))
    }

    /// Stores `error` as the DAG's inbox item, and returns the action that deals with it.
    pub fn record_problem(&self, error: &Error) -> Result<Action> {
        let suggested = error.hint.action().filter(|it| **it != Action::Repeat);
        let repeat = || self.request.action(&self.dag, false);
        let problem = DagProblem {
            dag_id: self.dag.id.clone(),
            kind: DagProblemKind::PullRequest,
            detail: error.explain_to(Audience::Person),
            action: suggested.cloned().unwrap_or_else(repeat),
            commit: None,
            since: Timestamp::now(),
        };
        let store = &self.cx.store;
        store.write(|tx| tx.save_dag_problem(&self.dag.namespace_id, &problem))?;
        self.notify("needs", None)?;
        Ok(problem.action)
    }

    pub(super) fn clear_problem(&self) -> Result<()> {
        let ns = &self.dag.namespace_id;
        let store = &self.cx.store;
        store.write(|tx| tx.clear_dag_problem(ns, &self.dag.id, DagProblemKind::PullRequest))
    }

    fn notify(&self, event: &str, wait: Option<&Wait>) -> Result<()> {
        let Self { cx, dag, .. } = self;
        if run::has_notify_operation(cx, &dag.namespace_id)? {
            let mut inbox = views::inbox(cx, &dag.namespace_id)?.listed;
            inbox.retain(|item| item.dag_id == dag.id);
            let mut message = json!({"event": event, "dag_id": dag.id, "needs": inbox});
            if let Some(wait) = wait {
                message["waits"] = json!([wait]);
            }
            run::notify(cx, &dag.namespace_id, Some(dag), &message);
        }
        Ok(())
    }
}
