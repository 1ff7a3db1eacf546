//! Decides what `agentflow pr --watch` does next, and does whatever needs no agent.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::publisher::Publisher;
use crate::error::{Code, Error, Fault, Result};
use crate::model::CommitId;
use crate::model::pull_request::{CiResult, Link, Stage, Survey};
use crate::model::text::{pluralize, short_list};
use crate::ops::base::{runners, stop};
use crate::ops::landing::{self, CloseArgs, RemoteCommit, SyncReply};
use crate::ops::workspace;

/// How long new feedback waits for the checks that are still running, so that one round gets all the
/// failures. There is a limit because some checks stay pending until a person approves.
const MAX_WAIT_FOR_CHECKS: Duration = Duration::from_secs(15 * 60);

/// What the caller of [`Watch::step`] must do before the next step.
pub enum Step {
    /// Run the DAG, and call [`Watch::note_built`] if it ends as done.
    Run,
    Wait,
    /// The DAG has ended, so there is no next step.
    Stop,
}

/// What a watch remembers between its steps. All of it can be lost in a crash.
#[derive(Default)]
pub struct Watch {
    max_rounds: usize,
    /// How many rounds have begun. A round is one task or sync, and the push that follows it.
    pub rounds: usize,
    /// The tip at which the last run ended. A branch that is anywhere else may lack its final review.
    built: Option<CommitId>,
    /// The tip that the pull request's description is about.
    described: Option<CommitId>,
    feedback_since: Option<Instant>,
    strangers: HashSet<String>,
}

impl Watch {
    pub fn new(max_rounds: usize) -> Self {
        Self {
            max_rounds,
            ..Self::default()
        }
    }

    pub fn note_built(&mut self, publisher: &Publisher) -> Result<()> {
        self.built = Some(workspace::dag_tip(&publisher.repo, &publisher.dag)?);
        // Even a run that lands no commit changes the report.
        self.described = None;
        Ok(())
    }

    /// Reads the pull request, and takes the first of these steps that applies:
    ///
    /// 1. Close the DAG if the pull request is merged or closed.
    /// 2. Finish the DAG's tasks.
    /// 3. Make the local and the remote branch equal.
    /// 4. Begin a round for a conflict with the base, or else for new feedback.
    pub fn step(&mut self, publisher: &mut Publisher, link: &Link) -> Result<Step> {
        let cx = &publisher.cx.clone();
        let ns = &publisher.dag.namespace_id.clone();
        cx.store.read(stop::guard_not_stopped)?;
        publisher.dag = cx.store.read(|db| db.dag(ns, &publisher.dag.id))?;
        let survey = publisher.gh()?.survey(link)?;
        if survey.stage.has_ended() {
            return close(publisher, link, &survey).map(|()| Step::Stop);
        } else if publisher.dag.has_ended() {
            return Ok(Step::Stop);
        } else if runners::is_active(cx, ns, &publisher.dag.id) {
            return publisher.set_stage(Stage::Work).map(|_| Step::Wait);
        } else if publisher.unfinished_tasks()? > 0 {
            return run(publisher);
        }
        let tip = workspace::dag_tip(&publisher.repo, &publisher.dag)?;
        if survey.head != tip {
            return self.exchange_commits(publisher);
        }
        if self.described.as_ref() != Some(&tip) {
            publisher.fetch_base()?;
            publisher.describe(link)?;
            publisher.update(|_, record| Ok(record.pushed.replace(tip.clone())))?;
            self.described = Some(tip.clone());
        }
        if survey.has_conflict && self.sync_base(publisher, &tip)? {
            return run(publisher);
        }
        self.handle_feedback(publisher, link, &survey)
    }

    /// Takes in the commits of others, and pushes the DAG's own once it has been run to its end.
    fn exchange_commits(&mut self, publisher: &mut Publisher) -> Result<Step> {
        // Somebody may have merged the base into the branch on the forge.
        publisher.fetch_base()?;
        let (remote_tip, merge) = publisher.take_in()?;
        if let Some(SyncReply::NeedsWork { .. }) = merge {
            self.guard_round_left(publisher, "commits of others that do not merge cleanly")?;
            self.rounds += 1;
            return run(publisher);
        }
        let tip = Some(workspace::dag_tip(&publisher.repo, &publisher.dag)?);
        if tip != remote_tip {
            if tip != self.built {
                return run(publisher);
            }
            publisher.publish()?;
            self.described = tip;
        }
        Ok(Step::Wait)
    }

    /// Begins a round that merges the remote's base. Returns false if the branch already has it, and
    /// the forge has only not noticed yet.
    fn sync_base(&mut self, publisher: &mut Publisher, tip: &CommitId) -> Result<bool> {
        let base = RemoteCommit {
            branch: format!(
                "{}/{}",
                publisher.remotes()?.base,
                publisher.dag.base_branch
            ),
            commit: publisher.fetch_base()?,
            is_base: true,
        };
        if publisher.repo.is_ancestor(&base.commit, tip)? {
            return Ok(false);
        }
        self.guard_round_left(publisher, "a conflict with its base")?;
        landing::sync_with_remote(&publisher.cx, &publisher.dag, &base)?;
        self.rounds += 1;
        publisher.announce(format!(
            "Syncing, because of a conflict with {}.",
            base.branch
        ));
        Ok(true)
    }

    fn handle_feedback(
        &mut self,
        publisher: &mut Publisher,
        link: &Link,
        survey: &Survey,
    ) -> Result<Step> {
        let items = publisher.new_feedback(link, survey, &mut self.strangers)?;
        let has = |result| survey.checks_that(result).next().is_some();
        let failed = short_list(survey.checks_that(CiResult::Failed).map(|it| &it.name));
        let failed = format!("failed checks: {failed}");
        let since = self.feedback_since.unwrap_or_else(Instant::now);
        self.feedback_since = (!items.is_empty()).then_some(since);
        let waits_for_checks = has(CiResult::Running) && since.elapsed() < MAX_WAIT_FOR_CHECKS;
        if !items.is_empty() && !waits_for_checks {
            let open = if has(CiResult::Failed) {
                &failed
            } else {
                "new comments"
            };
            self.guard_round_left(publisher, open)?;
            publisher.add_feedback_task(link, &items)?;
            self.rounds += 1;
            self.feedback_since = None;
            return run(publisher);
        }
        if has(CiResult::Failed) && !has(CiResult::Running) {
            // A round has already had these failures, and pushed nothing. A person may run them again.
            self.guard_round_left(publisher, &failed)?;
            if publisher.set_stage(Stage::Help)? {
                let message = format!("The last round changed nothing about these {failed}.");
                let hint = "Run them again on GitHub, or say what to do with `agentflow amend`.";
                publisher.record_problem(&Error::new(Code::CheckFailed, message, hint))?;
            }
        } else if has(CiResult::Running) || has(CiResult::Inconclusive) {
            move_on(publisher, Stage::Checks)?;
        } else {
            move_on(publisher, survey.stage)?;
        }
        Ok(Step::Wait)
    }

    /// Fails if no round is left. `open` says what the round would be for.
    fn guard_round_left(&self, publisher: &mut Publisher, open: &str) -> Result<()> {
        if self.rounds < self.max_rounds {
            return Ok(());
        }
        publisher.set_stage(Stage::Help)?;
        let rounds = pluralize(self.rounds, "round");
        let message = format!("After {rounds} (--rounds), the pull request still has {open}.");
        let again = publisher.request.action(&publisher.dag, false);
        let hint = again.introduced_by("For more rounds,");
        Err(Error::new(Code::LimitExceeded, message, hint).with_fault(Fault::NeedsPerson))
    }
}

/// Records a stage in which no person is needed.
fn move_on(publisher: &mut Publisher, stage: Stage) -> Result<()> {
    if publisher.set_stage(stage)? {
        publisher.clear_problem()?;
    }
    Ok(())
}

fn run(publisher: &mut Publisher) -> Result<Step> {
    move_on(publisher, Stage::Work).map(|()| Step::Run)
}

/// Closes the DAG of a pull request that has ended. Its branch is kept.
fn close(publisher: &mut Publisher, link: &Link, survey: &Survey) -> Result<()> {
    publisher.set_stage(survey.stage)?;
    let Publisher { cx, dag, .. } = &*publisher;
    let args = CloseArgs {
        namespace_id: dag.namespace_id.clone(),
        dag_id: dag.id.clone(),
        reason: format!("The pull request {} {}.", link.url, survey.stage),
    };
    let closed = landing::close_dag(cx, args)?;
    if !closed.cancelled.is_empty() {
        let tasks = short_list(&closed.cancelled);
        cx.warn(format!("These unfinished tasks were cancelled: {tasks}."));
    }
    closed.kept.into_iter().for_each(|kept| cx.warn(kept));
    let tip = publisher.repo.branch_tip(&dag.branch)?;
    if tip != publisher.record()?.pushed && tip.is_some_and(|tip| tip != survey.head) {
        let branch = &dag.branch;
        cx.warn(format!("{branch} has commits that were never pushed."));
    }
    Ok(())
}
