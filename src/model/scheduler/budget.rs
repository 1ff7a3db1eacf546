//! Divides `--max-cost` among the jobs, so that their limits never add up to more than is left.

use super::snapshot::Snapshot;
use crate::model::job::{Allowance, Obstacle};
use crate::model::text::dollars;

/// A remainder below this fraction of the limit counts as nothing. Otherwise the shares would keep
/// getting smaller and the run would never end.
const NEGLIGIBLE_RATIO: f64 = 0.001;
/// If less is free than this fraction of a running agent's share, a new agent would be stopped
/// almost at once. It waits for what the running agents leave instead.
const MIN_SHARE_RATIO: f64 = 0.1;

/// A run's cost limit, and how much of it is spent.
#[derive(Clone, Copy)]
pub struct Budget {
    limit: Option<f64>,
    reported: f64,
    unreported: f64,
}

impl Budget {
    pub fn new(limit: Option<f64>, snapshot: &Snapshot) -> Self {
        Self {
            limit,
            reported: snapshot.reported_usd,
            unreported: snapshot.unreported_usd,
        }
    }

    /// Returns what each of `new_jobs` may spend, or `None` if too little is free. `promised` lists
    /// the shares of the running jobs.
    pub fn allowance(self, promised: &[f64], new_jobs: usize) -> Option<Allowance> {
        let Some(limit) = self.limit else {
            return Some(Allowance::Unlimited);
        };
        let free = limit - self.reported - self.unreported - promised.iter().sum::<f64>();
        let smallest_share = promised.iter().copied().reduce(f64::min).unwrap_or(0.0);
        let minimum = f64::max(smallest_share * MIN_SHARE_RATIO, limit * NEGLIGIBLE_RATIO);
        (free > minimum).then(|| Allowance::Share(free / new_jobs.max(1) as f64))
    }

    /// Returns the obstacle that ends the run, if nothing is left.
    pub fn exhausted(self) -> Option<Obstacle> {
        let limit = self.limit.filter(|_| self.allowance(&[], 1).is_none())?;
        let mut reason = format!(
            "The cost limit of {} (--max-cost) is reached.",
            dollars(limit)
        );
        if self.unreported > 0.0 {
            reason += &format!(
                " Agents that ended without reporting their cost were charged their whole share, \
                 {} in all.",
                dollars(self.unreported)
            );
        }
        let hint = "A new run starts with a new budget, which --max-cost sets.";
        Some(Obstacle::new(reason, hint))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_remainder_is_given_out_only_when_no_running_agent_can_leave_more() {
        let spent = |reported| Budget {
            limit: Some(8.0),
            reported,
            unreported: 0.0,
        };
        assert_eq!(spent(2.0).allowance(&[4.0], 2), Some(Allowance::Share(1.0)));
        assert_eq!(spent(3.75).allowance(&[4.0], 1), None);
        assert_eq!(spent(7.75).allowance(&[], 1), Some(Allowance::Share(0.25)));
    }
}
