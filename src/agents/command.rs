//! Any program: what it prints is its last words, and a JSON line may give its cost.

use serde::Deserialize;

use super::{Report, json_lines};

#[derive(Deserialize)]
struct Cost {
    #[serde(alias = "total_cost_usd")]
    cost_usd: f64,
}

pub fn read(stdout: &str) -> Report {
    let cost_usd = json_lines::<Cost>(stdout).next_back().map(|line| line.cost_usd).filter(|cost| *cost >= 0.0);
    Report { last_words: stdout.trim().to_owned(), cost_usd, ..Report::default() }
}
