//! Why a claim found nothing, and so whether its agent should wait, stop or call for help.

use std::collections::{BTreeSet, HashSet};

use serde::Serialize;

use super::census::Census;
use crate::error::Result;
use crate::model::task::{Blocker, Situation};
use crate::model::text::some_of;
use crate::model::{NamespaceId, Stage, TaskId};
use crate::store::{ClaimScope, Db, TaskFilter};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Idle {
    Wait,
    Finished,
    NeedsPerson,
}

impl Census {
    /// The reason, and what the agent should do.
    pub fn idle(&self, db: &Db, ns: &NamespaceId, scope: &ClaimScope) -> Result<(Idle, String)> {
        let in_scope = self
            .tallies
            .iter()
            .filter(|tally| scope.covers(&tally.dag_id, &tally.worker_id));
        if in_scope.clone().all(|tally| tally.state.is_final()) {
            return Ok((
                Idle::Finished,
                "No task is left for you. Stop and report.".to_owned(),
            ));
        }
        // Work outside the scope counts only if a task inside waits for it.
        if self.moves(scope)
            || (self.moves(&ClaimScope::default()) && self.awaits_moving_work(db, ns, scope)?)
        {
            return Ok((
                Idle::Wait,
                "Others are at work. Claim again, with wait_seconds: 50.".to_owned(),
            ));
        }
        let causes: BTreeSet<_> = self
            .blocked()
            .filter_map(|(_, blocker)| blocker.need())
            .collect();
        let hint = format!(
            "No task can move ({}). Stop and report; project_blockers has the needs.",
            some_of(causes)
        );
        Ok((Idle::NeedsPerson, hint))
    }

    /// Whether anything in the scope is under way or can be taken, by anybody.
    pub fn moves(&self, scope: &ClaimScope) -> bool {
        let mut tallies = self
            .tallies
            .iter()
            .filter(|tally| scope.covers(&tally.dag_id, &tally.worker_id));
        tallies.any(|tally| {
            self.startable(tally) > 0 || self.judged_in(tally).any(Situation::can_move)
        })
    }

    fn awaits_moving_work(&self, db: &Db, ns: &NamespaceId, scope: &ClaimScope) -> Result<bool> {
        let ClaimScope { dag_id, worker_id } = scope.clone();
        let blocked = TaskFilter {
            dag_id,
            worker_id,
            stage: Some(Stage::Blocked),
            ..TaskFilter::default()
        };
        let mut unread: Vec<TaskId> = db
            .task_lines(ns, &blocked, usize::MAX)?
            .into_iter()
            .map(|it| it.id)
            .collect();
        let mut seen: HashSet<TaskId> = unread.iter().cloned().collect();
        while let Some(id) = unread.pop() {
            let Some(task) = db.find_task(ns, &id)? else {
                continue;
            };
            match self.survey.situation(db, &task)? {
                Situation::Blocked(Blocker::Dependencies(ids)) => {
                    unread.extend(ids.into_iter().filter(|id| seen.insert(id.clone())));
                }
                situation if situation.can_move() => return Ok(true),
                _ => {}
            }
        }
        Ok(false)
    }
}
