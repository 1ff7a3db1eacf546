//! The tokens and the money that agents have used.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

/// What one agent, or several together, used. A count is zero if the runtime does not report it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Usage {
    /// The input tokens that were not read from the cache, including those written to it.
    pub input_tokens: u64,
    /// The input tokens that were read from the cache.
    pub cached_input_tokens: u64,
    /// The output tokens, including those for reasoning.
    pub output_tokens: u64,
    /// The cost in US dollars, or `None` if none was reported.
    pub cost_usd: Option<f64>,
}

impl Usage {
    pub fn has_tokens(&self) -> bool {
        self.input_tokens > 0 || self.cached_input_tokens > 0 || self.output_tokens > 0
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.cached_input_tokens = self
            .cached_input_tokens
            .saturating_add(other.cached_input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        if let Some(cost) = other.cost_usd {
            *self.cost_usd.get_or_insert(0.0) += cost;
        }
    }
}
