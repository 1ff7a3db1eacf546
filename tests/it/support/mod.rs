//! Helpers that all tests share: a scratch fixture, a client for the built binary, and shortcuts
//! that move a task through its states.

mod client;
mod fixture;
mod project;
#[cfg(unix)]
mod terminal;

use std::time::{Duration, Instant};

pub use client::{Client, Refusal, payload};
pub use fixture::{Fixture, Run};
pub use project::task;
pub use serde_json::{Value, json};
#[cfg(unix)]
pub use terminal::Terminal;

/// The timeout for every wait. It is far longer than anything should take, so that on a busy
/// machine only a hang fails a test.
pub const WAIT_TIMEOUT: Duration = Duration::from_secs(120);

/// Polls until `condition` is true. `what` completes the message "gave up waiting until …".
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + WAIT_TIMEOUT;
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Returns the string under `key` in each object of a list.
#[track_caller]
pub fn column<'a>(list: &'a Value, key: &str) -> Vec<&'a str> {
    let items = list
        .as_array()
        .unwrap_or_else(|| panic!("not a list: {list}"));
    items
        .iter()
        .map(|item| {
            item[key]
                .as_str()
                .unwrap_or_else(|| panic!("no string {key} in {item}"))
        })
        .collect()
}

/// Returns the ids of the tasks that have an inbox item of this kind, in a reply with `needs`.
pub fn tasks_in_inbox(reply: &Value, kind: &str) -> Vec<String> {
    let items = reply["needs"].as_array().unwrap().iter();
    items
        .filter(|item| item["kind"] == kind)
        .map(|item| item["task_id"].as_str().unwrap().to_owned())
        .collect()
}

/// Returns whether `probe` succeeds. If it does not, prints that the test is skipped, or fails in
/// CI.
#[cfg(unix)]
pub fn available(what: &str, probe: &mut std::process::Command) -> bool {
    let works = probe.output().is_ok_and(|output| output.status.success());
    assert!(
        works || std::env::var("CI").as_deref() != Ok("true"),
        "CI needs {what}"
    );
    if !works {
        eprintln!("skipped: this test needs {what}");
    }
    works
}
