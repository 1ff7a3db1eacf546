//! An agent outlives a runner that is killed. It must be gone before anyone else gets its worktree.

use super::*;

/// Kills a runner while the agent in `role` hangs. Returns the process id of that orphan.
fn orphan(role: &str) -> (Fixture, String) {
    let (worker, reviewer) = if role == "worker" {
        (HANG, PASS)
    } else {
        (WRITE, HANG)
    };
    let f = project(&[task("a", &[])], worker, reviewer);
    let mut runner = Background::start(&f, &["run"]);
    let pid = hanging_pid(&f);
    runner.signal(Signal::KILL);
    assert!(is_running(&f, &pid));
    (f, pid)
}

#[test]
fn whatever_frees_or_claims_a_task_first_ends_the_orphan() {
    let commands: [(&str, &[&str]); 5] = [
        ("worker", &["task", "retry", "a"]),
        ("worker", &["task", "cancel", "a"]),
        ("worker", &["dag", "close", "d"]),
        ("reviewer", &["task", "pass", "a"]),
        ("reviewer", &["task", "rework", "a", "-m", "Again."]),
    ];
    for (role, command) in commands {
        let (f, pid) = orphan(role);
        f.cli_ok(command);
        assert!(!is_running(&f, &pid), "{command:?}");
    }
    let calls = [
        (
            "worker",
            "task_transition",
            json!({"task_id": "a", "transition": "reassign"}),
        ),
        ("worker", "task_prepare_start", json!({"task_id": "a"})),
        ("reviewer", "task_claim", json!({"role": "reviewer"})),
    ];
    for (role, tool, arguments) in calls {
        let (f, pid) = orphan(role);
        f.call(tool, arguments);
        assert!(!is_running(&f, &pid), "{tool}");
    }
}

#[test]
fn the_orphans_successor_is_not_called_stale() {
    let (f, _) = orphan("worker");
    assert_eq!(inbox_kinds(&f), ["stale"]);
    f.cli_ok(&["task", "retry", "a"]);
    assert_eq!(
        f.call("task_claim", json!({"agent_id": "next"}))["task"]["id"],
        "a"
    );
    assert_eq!(inbox_kinds(&f), [""; 0]);
    assert_eq!(f.call("task_claim", json!({}))["reason"], "wait");
}
