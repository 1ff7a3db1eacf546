//! Where each unfinished task of a DAG stands, for its runner.

use std::collections::HashMap;

use crate::error::Result;
use crate::model::attempt::{resolves_race, worker_was_interrupted};
use crate::model::task::Situation;
use crate::model::{CommitId, Counts, DagId, Namespace, State, Task};
use crate::ops::Context;
use crate::ops::base::project;
use crate::ops::situation::ProjectFacts;
use crate::store::TaskFilter;

pub struct Outlook {
    pub prospects: Vec<Prospect>,
    pub counts: Counts,
    pub reuses_worktrees: bool,
    /// Whether a workflow's run on this DAG goes on by itself.
    pub has_moving_workflow: bool,
}

pub struct Prospect {
    pub task: Task,
    pub situation: Situation,
    /// From a landing that failed because other work came first, until the resolution is landed or sent back.
    pub has_lost_race: bool,
    /// An outage or an interruption ended the worker that was resolving that race.
    pub was_cut_off: bool,
}

impl Outlook {
    pub fn take(cx: &Context, namespace: &Namespace, dag: &DagId) -> Result<Self> {
        let (ns, survey) = (&namespace.id, ProjectFacts::read(cx, namespace)?);
        cx.store.read(|db| {
            let states = vec![
                State::Assigned,
                State::Executing,
                State::ReviewPending,
                State::ReworkNeeded,
            ];
            let mut prospects = Vec::new();
            for task in db.tasks(
                ns,
                &TaskFilter {
                    states,
                    ..TaskFilter::dag(dag)
                },
            )? {
                let has_lost_landing = task
                    .work
                    .failed_landing
                    .as_ref()
                    .is_some_and(|it| it.branch_had_moved);
                let (has_lost_race, was_cut_off) = match task.state {
                    State::ReviewPending => (
                        resolves_race(&db.attempts(ns, &task.id)?, task.submitter()),
                        false,
                    ),
                    _ if has_lost_landing => {
                        (true, worker_was_interrupted(&db.attempts(ns, &task.id)?))
                    }
                    _ => (false, false),
                };
                prospects.push(Prospect {
                    situation: survey.situation(db, &task)?,
                    task,
                    has_lost_race,
                    was_cut_off,
                });
            }
            Ok(Self {
                prospects,
                counts: Counts::of(db.tallies(ns)?.iter().filter(|tally| tally.dag_id == *dag)),
                reuses_worktrees: survey.holds.config.worktree.reuse,
                has_moving_workflow: survey.holds.any_run_can_progress(db, Some(dag))?,
            })
        })
    }
}

/// The files that submissions change, each asked of git once.
#[derive(Default)]
pub struct TouchedFiles(HashMap<CommitId, Vec<String>>);

impl TouchedFiles {
    /// Of the task's latest submission. None, if git cannot say.
    pub fn of(&mut self, cx: &Context, namespace: &Namespace, task: &Task) -> Vec<String> {
        let Some(review) = &task.work.review else {
            return Vec::new();
        };
        let ask_git = || {
            project::repo(cx, namespace)
                .ok()?
                .differing_paths(review.base.as_ref()?, &review.commit)
                .ok()
        };
        self.0
            .entry(review.commit.clone())
            .or_insert_with(|| ask_git().unwrap_or_default())
            .clone()
    }
}
