//! What the run knows of whether the DAG's branch passes the checks by itself.

use crate::error::Result;
use crate::model::{CommitId, Timestamp};
use crate::ops::Context;
use crate::ops::attempt::{self, RunRecord};

pub enum Branch {
    /// Nothing says otherwise. With the commit at which this run checked it by itself, if it has.
    Green(Option<CommitId>),
    Red(CommitId),
    /// It was red, but not in this run, not at this commit, or perhaps by chance. No worker starts until that is settled.
    InDoubt,
    /// Since then.
    BeingChecked(Timestamp),
}

impl Branch {
    pub fn at_start(cx: &Context, record: &RunRecord) -> Result<Self> {
        Ok(if attempt::is_recorded_red(cx, &record.dag)? {
            Self::InDoubt
        } else {
            Self::Green(None)
        })
    }

    /// A job has seen it fail. One flake must not end a night's run, so each commit gets a second opinion, once.
    pub fn failed(&mut self, cx: &Context, record: &RunRecord) {
        if let Self::Green(checked) = self {
            let tip = attempt::branch_tip(cx, &record.namespace, &record.dag);
            *self = checked
                .take()
                .filter(|checked| Some(checked) == tip.as_ref())
                .map_or(Self::InDoubt, Self::Red);
        }
    }

    /// It may have moved, or passed somebody's `agentflow check`.
    pub fn notice_mending(&mut self, cx: &Context, record: &RunRecord) -> Result<()> {
        if let Self::Red(commit) = self {
            let has_moved =
                attempt::branch_tip(cx, &record.namespace, &record.dag).as_ref() != Some(commit);
            if has_moved || !attempt::is_recorded_red(cx, &record.dag)? {
                *self = Self::InDoubt;
            }
        }
        Ok(())
    }

    pub fn is_settled(&self) -> bool {
        matches!(self, Self::Green(_) | Self::Red(_))
    }
}
