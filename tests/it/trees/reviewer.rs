//! The reviewer's behavior tree.

use super::*;

fn review(f: &Fixture, task_id: &str, decision: &str) -> Value {
    tick(
        f,
        "reviewer-default",
        json!({"task_id": task_id, "worker_id": "rev", "review_decision_input": decision}),
    )
}

#[test]
fn only_a_known_word_is_a_decision() {
    let f = Fixture::with_project(&[]);
    for (input, approved) in [
        (
            json!({"review_context_ready": true, "review_decision_input": " Accepted\n"}),
            true,
        ),
        (
            json!({"review_context_ready": true, "review_decision_input": "changes_requested"}),
            false,
        ),
        (
            json!({"review_context_ready": true, "review_decision_input": null, "review_decision": "true"}),
            true,
        ),
    ] {
        let decision = if approved { "pass" } else { "rework" };
        assert_has(
            &act(&f, "review_decide", input),
            json!({"review_approved": approved, "review_decision": decision}),
        );
    }
    for input in [
        json!({"review_decision_input": "yes"}),
        json!({"review_context_ready": true, "review_decision_input": "not approved"}),
        json!({"review_context_ready": true, "review_decision_input": true, "review_decision": "yes"}),
        json!({"review_context_ready": true, "review_decision_input": "", "review_decision": "yes"}),
    ] {
        fails(&f, "invalid_argument", "review_decide", input);
    }
}

#[test]
fn the_reviewer_gets_the_diff_in_its_prompt() {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.call(
        "worker_update",
        json!({"worker_id": "rev", "prompt_template": "{review_commit}: {review.diff}"}),
    );
    fails(
        &f,
        "invalid_transition",
        "fetch_work_diff",
        json!({"task_id": "a", "worker_id": "rev"}),
    );
    f.ready_for_review("a", &[("a.txt", "one\n")]);
    fails(
        &f,
        "not_found",
        "fetch_work_diff",
        json!({"task_id": "a", "worker_id": "ghost"}),
    );
    fails(
        &f,
        "not_found",
        "task_review_pass",
        json!({"task_id": "a", "worker_id": "ghost"}),
    );
    let board = act(
        &f,
        "fetch_work_diff",
        json!({"submitted_task_id": "a", "worker_id": "rev"}),
    );
    let [commit, diff] =
        ["review_fetch_commit", "review_fetch_diff"].map(|key| board[key].as_str().unwrap());
    assert!(diff.contains("+one"));
    assert_eq!(board["review_prompt"], format!("{commit}: {diff}"));
}

#[test]
fn a_pass_that_cannot_land_succeeds_and_says_so() {
    let f = Fixture::with_project(&[task("a", &[]), task("b", &[])]);
    f.ready_for_review("a", &[("same.txt", "a\n")]);
    f.ready_for_review("b", &[("same.txt", "b\n")]);
    for (id, state) in [("a", "done"), ("b", "rework_needed")] {
        let board = json!({"review_decision": "pass", "review_decision_task_id": id, "review_decision_state": state});
        assert_has(
            &review(&f, id, "yes"),
            json!({"status": "success", "blackboard": board}),
        );
    }
    assert_eq!(f.git(&["show", "feat/d:same.txt"]), "a");
}

#[test]
fn a_rework_carries_its_reason_to_the_next_agent() {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.ready_for_review("a", &[("a.txt", "one\n")]);
    act(
        &f,
        "task_review_rework",
        json!({"task_id": "a", "worker_id": "rev", "review_reason": "Count higher."}),
    );
    assert!(
        f.call("task_claim", json!({}))["briefing"]
            .as_str()
            .unwrap()
            .contains("Count higher.")
    );
}

#[test]
fn a_pass_is_for_the_commit_that_was_fetched() {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.ready_for_review("a", &[("a.txt", "one\n")]);
    let fetched = act(
        &f,
        "fetch_work_diff",
        json!({"task_id": "a", "worker_id": "rev"}),
    );
    f.transition("a", "rework");
    f.ready_for_review("a", &[("a.txt", "two\n")]);
    fails(&f, "superseded", "task_review_pass", fetched);
}
