//! Tracks whether the DAG's branch is green (passes the checks by itself) or red (fails them).
//!
//! Whoever finds the branch red records that in the database. A single flaky check must not end a
//! whole night's run, so the scheduler asks for a second opinion, once for each commit.

use std::time::Duration;

use super::snapshot::Snapshot;
use crate::model::CommitId;
use crate::model::backoff::Moment;
use crate::model::check::BranchHealth;

/// How often a red branch is checked again although nothing has changed. The cause may be outside
/// the repository, such as a database that the tests need.
const RECHECK_INTERVAL: Duration = Duration::from_secs(60);

/// What the scheduler knows about the branch.
#[derive(Clone, Debug, PartialEq)]
pub enum Branch {
    /// Nothing suggests a failure. The commit is the one that this run has checked, if any.
    Green(Option<CommitId>),
    /// The branch may be red. No worker starts until it has been checked.
    InDoubt,
    /// The check that started at this time is running.
    BeingChecked(Moment),
    Red {
        commit: CommitId,
        since: Moment,
    },
}

impl Branch {
    pub fn after_check(health: BranchHealth, now: Moment) -> Self {
        if health.is_green {
            return Self::Green(Some(health.commit));
        }
        Self::Red {
            commit: health.commit,
            since: now,
        }
    }

    /// Records that a job or another process has seen the branch fail at `tip`.
    pub fn record_failure(&mut self, tip: Option<&CommitId>, now: Moment) {
        let Self::Green(checked) = self else { return };
        *self = match checked.take().filter(|checked| Some(checked) == tip) {
            Some(commit) => Self::Red { commit, since: now },
            None => Self::InDoubt,
        };
    }

    /// Updates the state from a new snapshot. `was_recorded_red` comes from the previous one.
    pub fn observe(&mut self, snapshot: &Snapshot, was_recorded_red: bool, now: Moment) {
        if let Self::Red { commit, .. } = self {
            let has_moved = snapshot.tip.as_ref() != Some(commit);
            if has_moved || (was_recorded_red && !snapshot.is_recorded_red) {
                *self = Self::InDoubt;
            }
        } else if snapshot.is_recorded_red {
            self.record_failure(snapshot.tip.as_ref(), now);
        }
    }

    /// Returns when a red branch should be checked again, if the run is still waiting then.
    pub fn recheck_at(&self) -> Option<Moment> {
        match self {
            Self::Red { since, .. } => Some(*since + RECHECK_INTERVAL),
            _ => None,
        }
    }

    pub fn is_green(&self) -> bool {
        matches!(self, Self::Green(_))
    }

    pub fn is_red(&self) -> bool {
        matches!(self, Self::Red { .. })
    }
}
