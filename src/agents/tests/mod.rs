//! Tests of the adapters on recorded or made-up output. `tests/hosts` runs the real programs.

mod closing;
mod launching;
mod output;
mod permissions;

use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::conversation::Progress;
use super::*;
use crate::model::Usage;
use crate::process::{ExitReason, ProcessOutcome};

fn seeded() -> ProptestConfig {
    ProptestConfig {
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Default::default()
    }
}

fn words(line: &str) -> Vec<String> {
    line.split(' ').map(String::from).collect()
}

fn argv(adapter: Adapter, launch: &Launch) -> Vec<String> {
    adapter.invocation(launch).unwrap().argv
}

/// Returns the report on an agent that printed `stdout` and `stderr`, and ended for `exit_reason`.
fn report_on(
    adapter: Adapter,
    launch: &Launch,
    exit_reason: ExitReason,
    stdout: &str,
    stderr: &str,
) -> AgentReport {
    let mut conversation = adapter.conversation(launch);
    let mut progress = Progress::new(launch);
    for line in stdout.lines() {
        progress.read(conversation.as_mut(), line, Duration::ZERO);
    }
    let outcome = ProcessOutcome {
        exit_reason,
        stdout: stdout.into(),
        stderr: stderr.into(),
        unredacted_stdout: stdout.into(),
    };
    conversation.finish(progress, &outcome)
}

fn read(adapter: Adapter, status: i32, stdout: &str, stderr: &str) -> AgentReport {
    report_on(
        adapter,
        &Launch::default(),
        ExitReason::Exited(status),
        stdout,
        stderr,
    )
}
