//! `lifecycle_tick`, which takes a task through the leader, worker and reviewer trees in one call.

use super::*;

fn arguments(changes: Value) -> Value {
    let mut all = json!({"task_id": "a", "worker_id": "dev", "reviewer_id": "rev", "review_decision_input": "pass"});
    all.as_object_mut()
        .unwrap()
        .extend(changes.as_object().unwrap().clone());
    all
}

#[test]
fn a_pass_prepares_the_next_task_and_a_repeat_skips_both_trees() {
    let f = Fixture::with_project(&[task("a", &[]), task("b", &["a"])]);
    f.call(
        "dag_create",
        json!({"dag_id": "e", "title": "Another open DAG", "branch": "feat/e"}),
    );
    f.commit(f.start("a"), &[("a.txt", "one\n")]);
    let leader = json!({"initial": {"dispatch": null}, "final": {"dispatch": {"task_id": "b"}}});
    assert_has(
        &f.call("lifecycle_tick", arguments(json!({}))),
        json!({"leader": leader, "task": {"state": "done"}}),
    );
    let again = f.call("lifecycle_tick", arguments(json!({})));
    let skipped = json!({"status": null, "blackboard": {}});
    assert_eq!((&again["worker"], &again["reviewer"]), (&skipped, &skipped));
}

#[test]
fn a_rework_succeeds_and_prepares_the_same_task() {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.ready_for_review("a", &[("a.txt", "one\n")]);
    let reply = f.call(
        "lifecycle_tick",
        arguments(json!({"review_decision_input": "No"})),
    );
    let ticket = &reply["leader"]["final"]["dispatch"]["launch_ticket"];
    assert!(ticket.is_string());
    assert_has(
        &reply,
        json!({"worker": {"status": null}, "reviewer": {"status": "success"},
        "task": {"state": "rework_needed", "metadata": {"launch.ticket": ticket, "review.reviewer_id": "rev"}}}),
    );
}

#[test]
fn every_check_comes_before_the_first_effect() {
    // `b` is ready, so a leader tick that came too early would prepare it.
    let f = Fixture::with_project(&[task("a", &[]), task("b", &[])]);
    f.refused("invalid_transition", "lifecycle_tick", arguments(json!({})));
    f.start("a");
    for (code, change) in [
        ("not_found", json!({"task_id": "x"})),
        ("wrong_role", json!({"worker_id": "dev2"})),
        ("not_found", json!({"reviewer_id": "ghost"})),
        (
            "invalid_argument",
            json!({"review_decision_input": "perhaps"}),
        ),
    ] {
        f.refused(code, "lifecycle_tick", arguments(change));
    }
}

#[test]
fn a_failed_step_refuses_the_call_with_its_reason() {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.write(f.start("a"), &[("stray.txt", "x")]);
    let refusal = f
        .try_call("lifecycle_tick", arguments(json!({})))
        .unwrap_err();
    assert_eq!(
        refusal.mentions(&["git_commit_changes", "stray.txt"]).code,
        "worktree_dirty"
    );
    assert_eq!(f.state("a"), "executing");
}
