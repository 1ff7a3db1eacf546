//! The flags of every command that starts agents.

use std::num::NonZeroUsize;
use std::time::Duration;

use crate::config::span;
use crate::error::Result;
use crate::model::NamespaceId;
use crate::runner::Options;

#[derive(clap::Args)]
pub struct AgentFlags {
    /// A runtime of agentflow.toml [default: the one that is enabled]
    #[arg(long, value_name = "NAME")]
    runtime: Option<String>,
    /// How many tries a task gets before it is parked; likewise the planner and the final review
    #[arg(long, value_name = "N", default_value = "3")]
    attempts: NonZeroUsize,
    /// The time limit of one attempt, such as 90s or 2h
    #[arg(long, value_name = "TIME", default_value = "1h", value_parser = time_limit)]
    timeout: Duration,
    /// The most US dollars that the agents of this run may cost together
    #[arg(long, value_name = "USD", value_parser = cost_limit)]
    max_cost: Option<f64>,
    /// How long to keep trying through a usage limit or an outage [default: wait_out in agentflow.toml, else 15s]
    #[arg(long, value_name = "TIME", value_parser = span::parse)]
    wait_out: Option<Duration>,
}

impl AgentFlags {
    pub fn options(self, namespace_id: NamespaceId) -> Result<Options> {
        Ok(Options {
            runtime: self.runtime,
            attempts: self.attempts.get(),
            time_limit: self.timeout,
            max_cost_usd: self.max_cost,
            wait_out: self.wait_out,
            ..Options::new(namespace_id)?
        })
    }
}

fn time_limit(text: &str) -> Result<Duration, &'static str> {
    let limit = span::parse(text);
    limit
        .ok()
        .filter(|limit| !limit.is_zero())
        .ok_or("give a time above zero, such as 90s, 20m or 2h")
}

fn cost_limit(text: &str) -> Result<f64, &'static str> {
    let limit = text.trim_start_matches('$').parse::<f64>();
    limit
        .ok()
        .filter(|limit| limit.is_finite() && *limit >= 0.0)
        .ok_or("give an amount such as 5 or 0.50")
}
