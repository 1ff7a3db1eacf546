//! `--max-cost`, shared among the jobs so that their limits never add up to more than is left.

use super::event::Need;

/// What is left counts as nothing below this part of the limit, or shares would only ever get smaller.
const NEGLIGIBLE: f64 = 0.001;

#[derive(Clone, Copy)]
pub struct Purse {
    limit: f64,
    spent: f64,
}

impl Purse {
    pub fn of(limit: Option<f64>, spent: Option<f64>) -> Option<Self> {
        limit.map(|limit| Self { limit, spent: spent.unwrap_or(0.0) })
    }

    /// What each of `takers` gets of what is neither spent nor `promised` to agents at work. `None` if that is nothing.
    pub fn share(self, promised: f64, takers: usize) -> Option<f64> {
        let free = self.limit - self.spent - promised;
        (free > self.limit * NEGLIGIBLE).then(|| free / takers.max(1) as f64)
    }

    pub fn halt(self) -> Option<Need> {
        let reason = format!("The cost limit of ${:.2} (--max-cost) is reached.", self.limit);
        self.share(0.0, 1).is_none().then(|| Need::halted(reason, "To spend more, run again: `agentflow run`."))
    }
}

pub fn cannot_hold(runtime: &str) -> String {
    format!("{runtime} reports no cost, so --max-cost cannot hold for its agents.")
}
