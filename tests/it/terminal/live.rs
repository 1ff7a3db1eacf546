//! Terminal views that keep updating as the project changes.

use super::*;

#[test]
fn a_followed_log_prints_each_event_once() {
    let f = Fixture::with_project(&[task("a", &[]), task("b", &[])]);
    let mut log = Running::start(&f, &["log", "--follow", "--json", "-n", "1"]);
    let mut next = || {
        let entry = log.next_json();
        format!(
            "{} {}",
            entry["action"].as_str().unwrap(),
            entry["task_id"].as_str().unwrap()
        )
    };
    assert_eq!(next(), "created b");
    f.deliver("a");
    assert_eq!(
        [next(), next(), next()],
        ["started a", "submitted a", "passed a"]
    );
}

#[test]
fn a_watched_status_follows_another_process() {
    let f = Fixture::with_project(&[task("a", &[])]);
    let mut status = Running::start(&f, &["status", "--watch", "--json"]);
    assert_eq!(status.next_json()["progress"]["cancelled"], 0);
    f.transition("a", "cancel");
    assert_eq!(status.next_json()["progress"]["cancelled"], 1);
}

#[cfg(unix)]
#[test]
fn following_ends_when_the_reader_leaves() {
    let f = Fixture::with_project(&[task("a", &[])]);
    for args in [
        ["log", "--follow", "--json"],
        ["status", "--watch", "--json"],
    ] {
        let mut running = Running::start(&f, &args);
        running.next_json();
        running.lines = None;
        wait_until("the command exits", || {
            running.child.try_wait().unwrap().is_some()
        });
        assert!(running.child.wait().unwrap().success());
    }
}
