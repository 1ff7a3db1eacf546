//! No command or tool can bypass a workflow's hold on a task or DAG.

use super::*;

fn gated() -> [Value; 2] {
    [approval(), op("task_pass")]
}

/// Asserts that every way to land task `a` is refused.
#[track_caller]
pub fn assert_held(f: &Fixture) {
    let tip = f.git(&["rev-parse", "feat/d"]);
    f.refused(
        "held_by_workflow",
        "task_transition",
        json!({"task_id": "a", "transition": "pass"}),
    );
    let claim = f.call("task_claim", json!({"role": "reviewer"}));
    assert_eq!(
        (&claim["task"], &claim["reason"]),
        (&Value::Null, &json!("needs_person"))
    );
    let review = json!({"task_id": "a", "worker_id": "dev", "reviewer_id": "rev", "review_decision_input": "pass"});
    let ticks = [
        ("lifecycle_tick", review.clone()),
        (
            "bt_tick",
            json!({"tree": "reviewer-default", "input": review}),
        ),
    ];
    for (tool, arguments) in ticks {
        let reply = format!("{:?}", f.try_call(tool, arguments));
        assert!(reply.contains("held_by_workflow"), "{tool}: {reply}");
    }
    assert_eq!(
        (f.state("a").as_str(), f.git(&["rev-parse", "feat/d"])),
        ("review_pending", tip)
    );
}

#[test]
fn an_open_run_holds_its_task_against_every_route() {
    let f = submitted();
    let flow = launch(&f, &gated(), json!({"task_id": "a"}));
    assert_held(&f);
    f.refused(
        "held_by_workflow",
        "workflow_start",
        on(json!({"task_id": "a"})),
    )
    .mentions(&[&flow.id]);
    f.refused(
        "held_by_workflow",
        "namespace_delete",
        json!({"confirm": true}),
    );
    f.refused("invalid_transition", "dag_merge", json!({"dag_id": "d"}));
    flow.approve("sign");
    assert!(has_landed(&f, "feat/d"));
    f.call("namespace_delete", json!({"confirm": true}));
}

#[test]
fn the_runner_leaves_a_held_task_to_its_gate() {
    let f = submitted();
    let reviewer = recording_script(
        &f,
        "agent",
        r#"echo '{"decision": "pass", "reason": "fine"}'"#,
    );
    f.configure(&format!(
        "[execution]\nenabled = true\n[runtimes.script]\nenabled = true\nrun = {reviewer}\n"
    ));
    let flow = launch(&f, &gated(), json!({"task_id": "a"}));
    let run = f.cli(&["run"]);
    assert_eq!(run.code, 3, "{run:?}");
    assert!(format!("{run:?}").contains(&flow.id), "{run:?}");
    assert!(!has_landed(&f, "feat/d"));
}

#[test]
fn the_hold_outlives_a_cancelled_denied_or_expired_run() {
    let f = submitted();
    let cancelled = launch(&f, &gated(), json!({"task_id": "a"}));
    cancelled.control("cancel");
    assert_held(&f);
    assert_eq!(
        tasks_in_inbox(&f.call("project_blockers", json!({})), "stuck"),
        ["a"]
    );
    f.refused(
        "held_by_workflow",
        "namespace_delete",
        json!({"confirm": true}),
    );

    let denied = launch(&f, &gated(), json!({"task_id": "a"}));
    denied.cli("deny", &["sign", "--role", "owner"]);
    assert_held(&f);
    denied.cli("release", &[]);

    let expired = launch(
        &f,
        &[with(approval(), "expires_after_seconds", json!(1))],
        json!({"task_id": "a"}),
    );
    wait_until("it expires", || {
        f.call("workflow_list", json!({}))["runs"][0]["failure_reason"] == "approval_expired"
    });
    assert_held(&f);
    expired.cli("release", &[]);
    assert_eq!(f.transition("a", "pass")["state"], "done");
}

#[test]
fn a_new_run_of_the_same_revision_lifts_the_hold_by_succeeding() {
    let f = submitted();
    launch(&f, &[approval()], json!({"task_id": "a"})).control("cancel");
    let again = launch(&f, &[approval()], json!({"task_id": "a"}));
    assert!(refused_cli(&f, &mut again.command("release", &[])).contains("has not finished"));
    again.approve("sign");
    assert_eq!(f.transition("a", "pass")["state"], "done");
}

#[test]
fn a_less_strict_workflow_neither_lands_a_held_task_nor_lifts_its_hold() {
    let f = submitted();
    launch(&f, &gated(), json!({"task_id": "a"})).control("cancel");
    let other = |nodes: &[Value]| save(&f, with(line(nodes), "workflow_id", json!("other")));
    let start_other = json!({"workflow_id": "other", "task_id": "a"});
    other(&[op("task_pass")]);
    f.refused("held_by_workflow", "workflow_start", start_other.clone());
    other(&[op("identity")]);
    assert_eq!(f.call("workflow_start", start_other)["state"], "succeeded");
    assert_held(&f);

    let same_name = launch(&f, &[op("task_pass")], json!({"task_id": "a"}));
    assert_eq!(
        (&same_name.get()["revision"], same_name.summary().as_str()),
        (&json!(1), "running: waiting pending")
    );
    assert_held(&f);
}

#[test]
fn rework_reassign_and_cancel_end_the_run_but_not_its_hold() {
    let f = submitted();
    for transition in ["rework", "reassign"] {
        let flow = launch(&f, &gated(), json!({"task_id": "a"}));
        f.transition("a", transition);
        assert_eq!(flow.summary(), "cancelled: cancelled cancelled");
        f.start("a");
        assert!(
            f.submit("a")["warnings"]
                .to_string()
                .contains("workflow_start")
        );
        assert_held(&f);
    }
    let flow = launch(&f, &gated(), json!({"task_id": "a"}));
    f.transition("a", "cancel");
    assert_eq!(flow.get()["state"], "cancelled");
}

#[test]
fn a_held_dag_merges_only_through_its_run() {
    let f = Fixture::with_project(&[task("a", &[])]);
    let flow = launch(&f, &[approval(), op("dag_merge")], json!({"dag_id": "d"}));
    f.deliver("a");
    f.refused("held_by_workflow", "dag_merge", json!({"dag_id": "d"}));
    save(
        &f,
        with(line(&[op("dag_merge")]), "workflow_id", json!("other")),
    );
    flow.control("cancel");
    f.refused(
        "held_by_workflow",
        "dag_merge",
        json!({"dag_id": "d", "strategy": "squash"}),
    );
    for subject in [json!({"dag_id": "d"}), json!({"task_id": "a"})] {
        f.refused(
            "held_by_workflow",
            "workflow_start",
            with(subject, "workflow_id", json!("other")),
        );
    }
    Flow::of(&f, &f.call("workflow_start", on(json!({"dag_id": "d"})))).approve("sign");
    assert!(has_landed(&f, "main"));
}

#[test]
fn a_conflict_at_landing_fails_the_run_and_returns_the_task() {
    let f = Fixture::with_project(&[task("a", &[]), task("b", &[])]);
    f.ready_for_review("a", &[("b.txt", "mine")]);
    let flow = launch(&f, &gated(), json!({"task_id": "a"}));
    f.deliver("b");
    flow.approve("sign");
    assert_eq!(
        (flow.summary().as_str(), f.state("a").as_str()),
        ("failed/operation_error: succeeded failed", "rework_needed")
    );
    assert!(
        flow.step("task_pass")["reason"]
            .as_str()
            .unwrap()
            .contains("b.txt")
    );
}

#[test]
fn a_cancel_during_the_landings_checks_keeps_the_branch_where_it_is() {
    let f = submitted();
    f.configure(&(operation(&f, "slow", BLOCK) + "[review]\nchecks = [\"slow\"]\n"));
    let flow = launch(&f, &gated(), json!({"task_id": "a"}));
    let mut approve = flow.command("approve", &["sign", "--role", "owner"]);
    let approving = std::thread::spawn(move || Run::of(&mut approve));
    wait_until("the check runs", || pids(&f, "slow").len() == 1);
    flow.control("cancel");
    unblock_scripts(&f);
    approving.join().unwrap().ok();
    assert_held(&f);
}

#[test]
fn an_import_brings_the_hold_and_no_decision() {
    let f = submitted();
    let flow = launch(
        &f,
        &[node("look", "review"), approval(), op("task_pass")],
        json!({"task_id": "a"}),
    );
    flow.approve("look");
    let export = f.cli_ok(&["export"]);
    f.write(&f.dir, &[("p.jsonl", &export)]);
    let elsewhere = |args: &[&str]| {
        Run::of(
            f.command(args)
                .env("AGENTFLOW_DB_PATH", f.dir.join("other.db")),
        )
    };
    elsewhere(&["import", f.dir.join("p.jsonl").to_str().unwrap()]).ok();
    assert_eq!(elsewhere(&["export"]).ok(), export);
    let pass = elsewhere(&[
        "call",
        "task_transition",
        r#"{"task_id": "a", "transition": "pass"}"#,
    ]);
    assert!(format!("{pass:?}").contains("held_by_workflow"), "{pass:?}");
    let again: Value = serde_json::from_str(
        &elsewhere(&["workflow", "start", "flow", "--task", "a", "--json"]).ok(),
    )
    .unwrap();
    assert_eq!(
        column(&again["steps"], "state"),
        ["waiting", "pending", "pending"]
    );
}
