//! What the run knows of whether the DAG's branch passes the checks by itself.

use crate::error::Result;
use crate::model::Timestamp;
use crate::ops::Context;
use crate::ops::attempt::{self, RedBranch, RunRecord};

pub enum Branch {
    /// Nothing says otherwise.
    Green,
    Red(RedBranch),
    /// It was red, but not in this run or not at this commit. No worker starts until that is settled.
    InDoubt,
    /// Since then.
    BeingChecked(Timestamp),
}

impl Branch {
    pub fn at_start(cx: &Context, record: &RunRecord) -> Result<Self> {
        Ok(if RedBranch::is_recorded(cx, &record.dag)? { Self::InDoubt } else { Self::Green })
    }

    pub fn notice_move(&mut self, cx: &Context, record: &RunRecord) {
        if matches!(self, Self::Red(red) if red.commit != attempt::branch_tip(cx, &record.namespace, &record.dag)) {
            *self = Self::InDoubt;
        }
    }

    pub fn is_settled(&self) -> bool {
        matches!(self, Self::Green | Self::Red(_))
    }
}
