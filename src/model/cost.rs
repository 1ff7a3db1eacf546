//! Totals of what agents have cost and how many tokens they have used.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::job::AgentRole;
use super::text::dollars;
use super::usage::Usage;

/// The total cost of some agents.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Cost {
    /// The sum of the reported costs in US dollars, or `None` if nothing is known.
    pub cost_usd: Option<f64>,
    /// Whether the true total may be higher, because an agent was killed or crashed before it
    /// reported its cost.
    #[serde(default)]
    pub cost_is_partial: bool,
}

impl Cost {
    /// Returns the total as text, such as "$1.20" or "at least $1.20".
    pub fn to_text(self) -> Option<String> {
        let prefix = if self.cost_is_partial {
            "at least "
        } else {
            ""
        };
        Some(format!("{prefix}{}", dollars(self.cost_usd?)))
    }
}

/// What some agents have used in total.
#[derive(Clone, Debug, Default)]
pub struct Spending {
    pub by_role: BTreeMap<AgentRole, RoleUsage>,
    /// The sum of the shares of `--max-cost` that were charged in place of an unreported cost, or
    /// `None` if no agent's cost is missing.
    pub unreported_usd: Option<f64>,
}

/// What the agents of one role have used.
#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct RoleUsage {
    /// How many agents were launched.
    pub agents: u64,
    #[serde(flatten)]
    pub usage: Usage,
}

impl Spending {
    pub fn cost(&self) -> Cost {
        let reported = self.by_role.values().filter_map(|role| role.usage.cost_usd);
        let unreported = self.unreported_usd.map(|_| 0.0);
        Cost {
            cost_usd: reported.chain(unreported).reduce(|sum, cost| sum + cost),
            cost_is_partial: unreported.is_some(),
        }
    }
}
