//! `task_claim`: which task an agent gets, and what its briefing contains.

use super::*;

#[test]
fn the_best_task_is_rework_then_priority_then_dependents_then_id() {
    let urgent =
        json!({"task_id": "urgent", "title": "U", "assigned_worker": "dev", "priority": 1});
    let f = Fixture::with_project(&[
        task("a", &[]),
        task("b", &[]),
        task("hub", &[]),
        task("z", &[]),
        urgent,
    ]);
    f.call(
        "task_create",
        json!({"dag_id": "d", "task_id": "spoke", "title": "S", "depends_on": ["hub"]}),
    );
    f.ready_for_review("z", &[("z.txt", "z")]);
    f.transition("z", "rework");
    let order: Vec<Value> = (0..5)
        .map(|n| claim(&f, &format!("w{n}"))["task"]["id"].clone())
        .collect();
    assert_eq!(order, ["z", "urgent", "hub", "a", "b"]);
}

#[test]
fn claiming_again_gives_the_same_task_and_brings_a_deleted_worktree_back() {
    let f = Fixture::with_project(&[task("a", &[]), task("b", &[])]);
    let first = f.call("task_claim", json!({}));
    f.commit(worktree(&first), &[("a.txt", "a")]);
    std::fs::remove_dir_all(worktree(&first)).unwrap();
    let again = f.call(
        "task_claim",
        json!({"agent_id": first["agent_id"], "task_id": "b"}),
    );
    assert_eq!(
        (&again["task"]["id"], &again["resumed"]),
        (&json!("a"), &json!(true))
    );
    assert!(worktree(&again).join("a.txt").exists());
    assert_eq!(f.call("task_history", json!({"task_id": "a"}))["total"], 2);
    f.refused("superseded", "task_claim", json!({"task_id": "a"}));
}

#[test]
fn a_claim_voids_an_unused_ticket() {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.call("task_prepare_start", json!({"task_id": "a"}));
    claim(&f, "w");
    assert_eq!(
        f.call("task_get", json!({"task_id": "a"}))["metadata"]["launch.ticket_state"],
        "voided"
    );
}

#[test]
fn an_empty_claim_says_whether_to_wait_stop_or_ask() {
    let other =
        json!({"task_id": "b", "title": "B", "assigned_worker": "dev2", "depends_on": ["a"]});
    let f = Fixture::with_project(&[task("a", &[]), other, task("elsewhere", &[])]);
    let reason = |args: Value| {
        let reply = f.call("task_claim", args);
        assert_eq!(reply["task"], Value::Null);
        reply["reason"].clone()
    };
    assert_eq!(reason(json!({"worker_id": "rev"})), "finished");
    assert_eq!(reason(json!({"worker_id": "dev2"})), "wait");
    assert_eq!(reason(json!({"role": "reviewer"})), "wait");
    f.transition("a", "cancel");
    assert_eq!(
        reason(json!({"worker_id": "dev2", "wait_seconds": 50})),
        "needs_person"
    );
    f.deliver("elsewhere");
    f.transition("b", "cancel");
    assert_eq!(
        reason(json!({"role": "reviewer", "wait_seconds": 50})),
        "finished"
    );
    f.refused("limit_exceeded", "task_claim", json!({"wait_seconds": 51}));
    f.refused("not_found", "task_claim", json!({"worker_id": "nobody"}));
}

#[test]
fn a_waiting_claim_lets_other_calls_by_and_wakes_for_another_process() {
    let f = Fixture::with_project(&[task("a", &[]), task("b", &["a"])]);
    f.ready_for_review("a", &[("a.txt", "a")]);
    let mut agent = f.client();
    let waiting = agent.send_call(
        "task_claim",
        json!({"namespace_id": "p", "wait_seconds": 50}),
    );
    agent.call("flow_ping", json!({}));
    assert!(agent.unclaimed.is_empty(), "the claim did not wait");
    f.transition("a", "pass");
    assert_eq!(agent.reply(waiting).unwrap()["task"]["id"], "b");
}

#[test]
fn racing_processes_never_share_a_task() {
    let f = Fixture::with_project(
        &(0..4)
            .map(|n| task(&format!("t{n}"), &[]))
            .collect::<Vec<_>>(),
    );
    let mut agents: Vec<Client> = (0..8).map(|_| f.client()).collect();
    let calls: Vec<u64> = agents
        .iter_mut()
        .map(|it| it.send_call("task_claim", json!({"namespace_id": "p"})))
        .collect();
    let replies = agents
        .iter_mut()
        .zip(calls)
        .map(|(agent, call)| agent.reply(call).unwrap());
    let mut taken: Vec<String> = replies
        .filter_map(|reply| reply["task"]["id"].as_str().map(String::from))
        .collect();
    taken.sort();
    assert_eq!(taken, ["t0", "t1", "t2", "t3"]);
}

#[test]
fn a_task_with_a_broken_worktree_does_not_block_the_others() {
    let f = Fixture::with_project(&[task("a", &[]), task("b", &[])]);
    f.git_in(f.start("a"), &["switch", "-qc", "astray"]);
    f.transition("a", "reassign");
    let claimed = claim(&f, "w");
    assert_eq!(claimed["task"]["id"], "b");
    assert!(claimed["warnings"][0].as_str().unwrap().contains("astray"));
    f.refused("branch_mismatch", "task_claim", json!({}));
}

#[test]
fn the_briefings_contain_all_that_a_new_agent_needs() {
    let totals = json!({
        "task_id": "totals", "title": "Sum the cart", "description": "Add up the prices.", "assigned_worker": "dev",
        "acceptance_criteria": ["An empty cart is 0"], "output_files": ["totals.txt"], "depends_on": ["prices"],
        "provider": "acme", "model": "m1",
    });
    let f = Fixture::with_project(&[task("prices", &[]), totals]);
    f.call(
        "worker_update",
        json!({"worker_id": "dev", "recovery_policy": ["Read the docs"], "escalation_mode": "leader"}),
    );
    let pitfall =
        json!({"scenario": "Cart prices", "problem": "Floats drift.", "solution": "Count cents."});
    f.call(
        "worker_handbook_write",
        json!({"worker_id": "dev2", "pitfalls": [pitfall], "knowledge": [{"topic": "Fonts"}]}),
    );
    f.write(worktree(&claim(&f, "w")), &[("prices.txt", "3\n")]);
    f.call("task_transition", by("w", "submit", "prices"));
    f.transition("prices", "rework");
    claim(&f, "w");
    f.call(
        "task_transition",
        json!({"task_id": "prices", "transition": "submit", "diary": "Fixed a typo."}),
    );
    f.transition("prices", "pass");
    f.write(worktree(&claim(&f, "w")), &[("totals.txt", "3\n")]);
    let commit =
        f.call("task_transition", by("w", "submit", "totals"))["metadata"]["review.commit"].clone();
    insta::assert_snapshot!(
        "reviewer",
        briefing(&claim_review(&f, "r")).replace(commit.as_str().unwrap(), "COMMIT")
    );
    f.call(
        "task_transition",
        json!({"task_id": "totals", "transition": "rework", "reason": "Handle the empty cart."}),
    );
    insta::assert_snapshot!("worker", briefing(&claim(&f, "w")));
}

#[test]
fn a_small_task_costs_a_worker_under_three_kilobytes() {
    let f = Fixture::with_project(&[
        json!({"task_id": "greet", "title": "Add a greeting", "assigned_worker": "dev", "acceptance_criteria": ["It says hello"]}),
    ]);
    let claimed = f.call("task_claim", json!({}));
    f.write(worktree(&claimed), &[("greet.txt", "hello\n")]);
    let submitted = f.call(
        "task_transition",
        by(claimed["agent_id"].as_str().unwrap(), "submit", "greet"),
    );
    let bytes = claimed.to_string().len() + submitted.to_string().len();
    assert!(bytes < 3_000, "{bytes} bytes: {claimed} {submitted}");
}
