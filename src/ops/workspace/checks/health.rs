//! Records whether a DAG's branch is *red*, which means that its tip fails the checks by itself.
//!
//! This is the only module that marks a branch red or green. Every check in a check worktree
//! reports its result here, so it does not matter which call finds out.

use super::{CheckLock, Checks};
use crate::error::{self, Code, Fault, Result};
use crate::model::check::{BranchHealth, StepFailure};
use crate::model::journal::{Action, Actor, Entry, Subject};
use crate::model::text::failure_excerpt;
use crate::model::{
    CommitId, Dag, DagId, DagProblem, DagProblemKind, Namespace, NamespaceId, Timestamp,
};
use crate::ops::Context;
use crate::ops::base::project;
use crate::ops::base::trust::{self, Purpose};
use crate::ops::workspace::branch::dag_tip;
use crate::ops::workspace::operation::Site;
use crate::store::Db;

/// The maximum size of the failure that the journal quotes.
const MAX_JOURNAL_BYTES: usize = 400;

/// Which red branches [`recheck_red_branches`] checks.
#[derive(Clone, Copy, PartialEq)]
pub enum Recheck {
    /// Only those that have moved since they were found red.
    Moved,
    All,
}

/// Returns the record that says the DAG's branch is red. The branch may have moved since.
pub fn red_record(db: &Db, dag: &Dag) -> Result<Option<DagProblem>> {
    let mut problems = db.dag_problems(&dag.namespace_id)?.into_iter();
    Ok(problems.find(|problem| problem.dag_id == dag.id && problem.kind == DagProblemKind::Red))
}

/// Returns each open DAG that is recorded as red, with the commit at which that was found.
fn red_dags(db: &Db, ns: &NamespaceId) -> Result<Vec<(Dag, Option<CommitId>)>> {
    let mut dags = Vec::new();
    for problem in db.dag_problems(ns)? {
        if problem.kind == DagProblemKind::Red {
            dags.push((db.dag(ns, &problem.dag_id)?, problem.commit));
        }
    }
    dags.retain(|(dag, _)| !dag.has_ended());
    Ok(dags)
}

/// Runs every setup and check on the tip of the DAG's branch, and records the result. Concurrent
/// calls share one check run.
///
/// Returns an error if the checks could not run at all, because that says nothing about the branch.
pub fn check_branch(cx: &Context, namespace: &Namespace, dag: &Dag) -> Result<BranchHealth> {
    let repo = project::repo(cx, namespace)?;
    let config = trust::config_for(cx, namespace, Purpose::Review)?;
    let checks = Checks::begin(cx, namespace, &repo, &config)?;
    let site = Site::of_checks(namespace, &repo, dag);
    let lock = CheckLock::wait_for(cx, &repo, &site.dir)?;
    let commit = dag_tip(&repo, dag)?;
    let failure = match checks.cached_run(&commit, true)? {
        Some((number, run))
            if number > checks.last_check_at_start && run.fresh_start_after.is_some() =>
        {
            run.failure
        }
        _ => checks
            .run_from_scratch(&lock, &site, &commit)?
            .map(|failure| failure.step),
    };
    match failure {
        Some(failure) if !failure.check_ran_and_failed() => {
            let hint = "Fix the cause, so that `agentflow check` passes.";
            Err(failure
                .explain()
                .into_error(Code::CheckFailed, hint, Fault::Environment))
        }
        _ => Ok(BranchHealth {
            commit,
            is_green: failure.is_none(),
        }),
    }
}

/// Checks red branches again for a caller that wants to start a task, because their cause may have
/// gone. An empty `only` selects every DAG. Returns whether any branch was checked.
///
/// A check that cannot run leaves its branch red, and adds a warning. Nothing is checked for the
/// runner, which decides by itself when to do that.
pub fn recheck_red_branches(
    cx: &Context,
    namespace: &Namespace,
    only: &DagId,
    which: Recheck,
) -> Result<bool> {
    let mut has_checked = false;
    for (dag, red_at) in cx.store.read(|db| red_dags(db, &namespace.id))? {
        if cx.caller.actor == Actor::Runner || only.non_empty().is_some_and(|id| *id != dag.id) {
            continue;
        }
        let tip = project::repo(cx, namespace)?.local_or_origin_tip(&dag.branch)?;
        if which == Recheck::All || tip != red_at {
            has_checked = true;
            if let Err(error) = check_branch(cx, namespace, &dag) {
                cx.warn_about(&error);
            }
        }
    }
    Ok(has_checked)
}

impl Checks<'_> {
    /// Marks as green each red branch whose tip has the content of `commit`, which has passed the
    /// checks. The tasks of its DAG get a new set of attempts.
    pub fn record_green(&self, commit: &CommitId) -> Result<()> {
        let Self { cx, repo, .. } = *self;
        let ns = &self.namespace.id;
        for (dag, _) in cx.store.read(|db| red_dags(db, ns))? {
            let Ok(tip) = dag_tip(repo, &dag) else {
                continue;
            };
            if repo.tree_of(&tip)? != repo.tree_of(commit)? {
                continue;
            }
            cx.store.write(|tx| {
                if red_record(tx, &dag)?.is_none() {
                    return Ok(());
                }
                tx.clear_dag_problem(ns, &dag.id, DagProblemKind::Red)?;
                tx.stop_counting_attempts_of_dag(ns, &dag.id)?;
                let reason = format!("{} passes the checks again.", dag.branch);
                tx.append_to_journal(ns, [self.entry(&dag, Action::WentGreen, reason, &tip)])
            })?;
        }
        Ok(())
    }

    /// Marks as red each open DAG's branch whose tip is `commit`. A failed setup, or a check that
    /// could not start, says nothing about the branch and is ignored.
    pub(super) fn record_red(&self, commit: &CommitId, failure: &StepFailure) -> Result<()> {
        if !failure.check_ran_and_failed() {
            return Ok(());
        }
        let Self { cx, repo, .. } = *self;
        let ns = &self.namespace.id;
        for dag in cx.store.read(|db| db.dags(ns))? {
            if dag.has_ended() || repo.local_or_origin_tip(&dag.branch)?.as_ref() != Some(commit) {
                continue;
            }
            let problem = DagProblem {
                dag_id: dag.id.clone(),
                kind: DagProblemKind::Red,
                detail: format!("{} fails the checks by itself. {failure}", dag.branch),
                action: error::Action::AddTask {
                    dag_id: Some(dag.id.to_string()),
                },
                commit: Some(commit.clone()),
                since: Timestamp::now(),
            };
            cx.store.write(|tx| {
                if red_record(tx, &dag)?.is_none_or(|known| known.commit != problem.commit) {
                    let reason = failure_excerpt(&problem.detail, MAX_JOURNAL_BYTES);
                    tx.append_to_journal(ns, [self.entry(&dag, Action::WentRed, reason, commit)])?;
                }
                tx.save_dag_problem(ns, &problem)
            })?;
        }
        Ok(())
    }

    fn entry(&self, dag: &Dag, action: Action, reason: String, tip: &CommitId) -> Entry {
        Entry::about_commit(
            Subject::Dag(dag.id.clone()),
            action,
            self.cx.author(reason),
            tip,
        )
    }
}
