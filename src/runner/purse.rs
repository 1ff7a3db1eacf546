//! `--max-cost`, shared among the jobs so that their limits never add up to more than is left.

use super::event::RunNeed;

/// What is left counts as nothing below this part of the limit, or shares would only ever get smaller.
const NEGLIGIBLE: f64 = 0.001;
/// An agent with less than this part of what those at work have would be cut off early. It waits for what they leave.
const SCRAP: f64 = 0.1;

#[derive(Clone, Copy)]
pub struct Purse {
    limit: f64,
    spent: f64,
}

impl Purse {
    pub fn of(limit: Option<f64>, spent: Option<f64>) -> Option<Self> {
        limit.map(|limit| Self {
            limit,
            spent: spent.unwrap_or(0.0),
        })
    }

    /// What each of `takers` gets of what is neither spent nor `promised` to agents at work. `None` if that is too little.
    pub fn share(self, promised: &[f64], takers: usize) -> Option<f64> {
        let free = self.limit - self.spent - promised.iter().sum::<f64>();
        let least = promised.iter().copied().reduce(f64::min).unwrap_or(0.0) * SCRAP;
        (free > least.max(self.limit * NEGLIGIBLE)).then(|| free / takers.max(1) as f64)
    }

    pub fn halt(self) -> Option<RunNeed> {
        let reason = format!(
            "The cost limit of ${:.2} (--max-cost) is reached.",
            self.limit
        );
        self.share(&[], 1)
            .is_none()
            .then(|| RunNeed::halted(reason, "To spend more, run again: `agentflow run`."))
    }
}

pub fn cannot_hold(runtime: &str) -> String {
    format!("{runtime} reports no cost, so --max-cost cannot hold for its agents.")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scrap_is_handed_out_only_when_no_agent_can_leave_more() {
        let purse = |spent| Purse { limit: 8.0, spent };
        assert_eq!(purse(2.0).share(&[4.0], 2), Some(1.0));
        assert_eq!(
            [purse(3.75).share(&[4.0], 1), purse(7.75).share(&[], 1)],
            [None, Some(0.25)]
        );
    }
}
