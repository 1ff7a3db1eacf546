//! Pushes a DAG's branch, and opens or updates its pull request.

use super::publisher::Publisher;
use crate::error::{Action, Code, Error, Fault, Result};
use crate::forge::{NewPullRequest, Repository};
use crate::model::journal::{self, Entry};
use crate::model::pull_request::{Link, Stage, description};
use crate::model::text::{pluralize, prefix, shell_quote};
use crate::model::{CommitId, Dag};
use crate::ops::base::{project, stop};
use crate::ops::landing::{self, RemoteCommit, SyncReply};
use crate::ops::{Context, plan, views, workspace};

/// Returns whether the DAG has commits that no pull request shows yet.
pub fn is_due(cx: &Context, dag: &Dag) -> Result<bool> {
    let (namespace, record) = cx
        .store
        .read(|db| Ok((db.namespace(&dag.namespace_id)?, db.pull_request(dag)?)))?;
    let span = landing::span(cx, &project::repo(cx, &namespace)?, dag)?;
    let is_shown = record.link.is_some() && record.pushed.as_ref() == Some(&span.tip);
    Ok(span.fork != span.tip && !is_shown)
}

impl Publisher {
    /// Brings the pull request up to date with the DAG:
    ///
    /// 1. Make sure that the forge answers, and that an earlier pull request has not been merged.
    /// 2. Take in the commits that others have pushed.
    /// 3. Push, if a person has confirmed whatever needs it.
    /// 4. Open the pull request, or update its description.
    pub fn publish(&mut self) -> Result<()> {
        self.gh()?;
        self.guard_not_merged()?;
        let repository = match self.record()?.open_link() {
            Some(link) => Repository::from_url(&link.url)?,
            None => self.gh()?.repository(self.remotes()?.base_url.as_deref())?,
        };
        let remote_base = self.fetch_base()?;
        let remote_tip = match self.take_in()? {
            (_, Some(SyncReply::NeedsWork { task_id, .. })) => {
                return Err(needs_sync_error(&self.dag, &task_id));
            }
            (remote_tip, _) => remote_tip,
        };
        let tip = workspace::dag_tip(&self.repo, &self.dag)?;
        if self.repo.is_ancestor(&tip, &remote_base)? {
            let Dag { id, branch, .. } = &self.dag;
            let message = format!("{branch} has no commits that its base lacks.");
            let run = Action::RunDag {
                dag_id: Some(id.to_string()),
                retry: false,
            };
            let hint = run.introduced_by("If the DAG has not been built yet,");
            return Err(Error::new(Code::InvalidTransition, message, hint));
        }
        if remote_tip.as_ref() != Some(&tip) {
            self.guard_confirmed(&tip, &remote_base)?;
            self.push(remote_tip.as_ref(), &tip)?;
        }
        self.update(|_, record| Ok(record.pushed.replace(tip)))?;
        let link = match self.record()?.open_link() {
            Some(link) => link.clone(),
            None => self.find_or_open(&repository)?,
        };
        self.describe(&link)?;
        let unfinished = self.unfinished_tasks()?;
        if unfinished > 0 {
            let tasks = pluralize(unfinished, "unfinished task");
            let warning = format!("The pull request lacks the work of {tasks}.");
            self.cx.warn(warning);
        }
        Ok(())
    }

    /// Fails if the DAG's pull request is merged. One that was only closed is recorded as such, so
    /// that a new one is opened.
    fn guard_not_merged(&mut self) -> Result<()> {
        let Some(link) = self.record()?.link else {
            return Ok(());
        };
        let Some(stage) = self.gh()?.ending(&link)? else {
            return Ok(());
        };
        self.set_stage(stage)?;
        if stage != Stage::Merged {
            return Ok(());
        }
        let message = format!("{} is already merged, so nothing was pushed.", link.url);
        let dag_id = self.dag.id.to_string();
        let hint = Action::CloseDag { dag_id };
        Err(Error::new(Code::InvalidTransition, message, hint).with_fault(Fault::NeedsPerson))
    }

    pub(super) fn unfinished_tasks(&self) -> Result<usize> {
        let Self { cx, dag, .. } = self;
        let counted = cx
            .store
            .read(|db| plan::dag::counted_dag(db, &dag.namespace_id, &dag.id))?;
        Ok(counted.counts.unfinished())
    }

    /// Fetches the DAG's branch and merges what others have pushed to it. Returns the remote's tip,
    /// and the result of the merge if one was needed.
    pub(super) fn take_in(&mut self) -> Result<(Option<CommitId>, Option<SyncReply>)> {
        let remote = self.remotes()?.push;
        let tip = workspace::dag_tip(&self.repo, &self.dag)?;
        let Some(remote_tip) = self.repo.fetch(&remote, &self.dag.branch)? else {
            return Ok((None, None));
        };
        self.guard_same_history(&remote, &tip, &remote_tip)?;
        if self.repo.is_ancestor(&remote_tip, &tip)? {
            return Ok((Some(remote_tip), None));
        }
        let incoming = RemoteCommit {
            branch: format!("{remote}/{}", self.dag.branch),
            commit: remote_tip.clone(),
            is_base: false,
        };
        let reply = landing::sync_with_remote(&self.cx, &self.dag, &incoming)?;
        let commits = pluralize(self.repo.commits(&tip, &remote_tip)?.len(), "commit");
        self.announce(format!("Taking in {commits} from {}.", incoming.branch));
        Ok((Some(remote_tip), Some(reply)))
    }

    /// Fails if either side was rewritten, or if the remote's branch is other work with the same
    /// name. Merging the two would bring back commits that somebody removed on purpose.
    fn guard_same_history(&self, remote: &str, tip: &CommitId, theirs: &CommitId) -> Result<()> {
        let Self { cx, repo, dag, .. } = self;
        let pushed = self.record()?.pushed.filter(|id| repo.has_commit(id));
        let keeps_pushed = |tip| match &pushed {
            Some(pushed) => repo.is_ancestor(pushed, tip),
            None => Ok(false),
        };
        let is_same = match (keeps_pushed(tip)?, keeps_pushed(theirs)?) {
            (true, true) => true,
            (true, false) | (false, true) => false,
            (false, false) => match repo.merge_base(tip, theirs)? {
                Some(shared) if shared == *theirs || shared == *tip => true,
                Some(shared) => !repo.is_ancestor(&shared, &landing::span(cx, repo, dag)?.fork)?,
                None => false,
            },
        };
        if is_same {
            return Ok(());
        }
        let message = format!(
            "{0} and {remote}/{0} have different histories, and agentflow never forces a push.",
            dag.branch
        );
        let accept = Action::AcceptRewrite {
            dag_id: dag.id.to_string(),
        };
        let hint = accept.introduced_by(format!(
            "To keep the local history, force the push yourself. To keep the remote's, run \
             `git branch --force {} {theirs}`, then",
            shell_quote(&dag.branch)
        ));
        Err(Error::new(Code::BranchRewritten, message, hint).with_fault(Fault::NeedsPerson))
    }

    fn push(&mut self, remote_tip: Option<&CommitId>, tip: &CommitId) -> Result<()> {
        self.cx.store.read(stop::guard_not_stopped)?;
        let remote = self.remotes()?.push;
        self.repo.push(&remote, &self.dag.branch, remote_tip, tip)?;
        let what = format!("{} to {remote}", self.dag.branch);
        self.update(|tx, record| {
            record.pushed = Some(tip.clone());
            if record.open_link().is_some() {
                record.stage = Stage::Pushed;
            }
            let entry = Entry {
                commit: Some(tip.clone()),
                ..self.entry(journal::Action::Pushed, what.clone())
            };
            tx.append_to_journal(&self.dag.namespace_id, [entry])
        })?;
        self.announce(format!("Pushed {what}, at {}.", prefix(tip, 10)));
        Ok(())
    }

    /// Records the branch's open pull request, after opening one if there is none. There may be one
    /// that a person opened, or that a killed command did not record.
    fn find_or_open(&mut self, repository: &Repository) -> Result<Link> {
        let gh = self.gh()?;
        let remotes = self.remotes()?;
        let owner = remotes.fork_owner.as_ref().unwrap_or(&repository.owner);
        let head = format!("{owner}:{}", self.dag.branch);
        let link = match gh.find_open(repository, &head)? {
            Some(link) => link,
            None => {
                let new = NewPullRequest {
                    title: &landing::subject(&self.repo.secrets().redact(&self.dag.title)),
                    body: &description("", &self.report()?),
                    head: &head,
                    base: &self.dag.base_branch,
                    draft: self.request.draft,
                };
                gh.open(repository, &new)?
            }
        };
        self.update(|_, record| {
            record.link = Some(link.clone());
            record.stage = Stage::Pushed;
            Ok(())
        })?;
        self.announce(format!("The pull request is {}", link.url));
        Ok(link)
    }

    pub(super) fn describe(&self, link: &Link) -> Result<()> {
        let report = self.report()?;
        self.gh()?
            .edit_description(link, |old| description(old, &report))
    }

    /// Returns the report without secrets. It quotes what the user typed, which is stored unredacted.
    fn report(&self) -> Result<String> {
        let report = views::full_report(&self.cx, &self.dag.namespace_id, &self.dag.id)?;
        Ok(self.repo.secrets().redact(&report.to_markdown()))
    }
}

fn needs_sync_error(dag: &Dag, task_id: &str) -> Error {
    let message = format!(
        "Others have pushed commits to {} that conflict or fail the checks, so nothing was pushed. \
         The task {task_id} will merge them.",
        dag.branch
    );
    let run = Action::RunDag {
        dag_id: Some(dag.id.to_string()),
        retry: false,
    };
    let hint = run.introduced_by("Before you push again,");
    Error::new(Code::MergeConflict, message, hint).with_fault(Fault::NeedsPerson)
}
