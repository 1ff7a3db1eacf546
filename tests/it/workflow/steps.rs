//! Workflow steps (commands, waits and retries), and pausing or cancelling a workflow run.

use super::*;

#[test]
fn a_command_runs_in_the_tasks_worktree_or_else_the_repository() {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.configure(&operation(
        &f,
        "where",
        r#"echo "$(pwd -P) $AGENTFLOW_TASK_ID $AGENTFLOW_RUN_ID $AGENTFLOW_COMMIT""#,
    ));
    let worktree = f.ready_for_review("a", &[("a.txt", "a")]);
    let commit = f.git_in(&worktree, &["rev-parse", "HEAD"]);
    let bound = launch(&f, &[op("where")], json!({"task_id": "a"}));
    assert_eq!(
        bound.step("where")["output"]["stdout"],
        format!("{} a {} {commit}\n", worktree.display(), bound.id)
    );
    let free = launch(&f, &[op("where")], json!({}));
    assert_eq!(
        free.step("where")["output"]["stdout"],
        format!("{}  {} \n", f.repo.display(), free.id)
    );
}

#[test]
fn parallel_branches_run_at_once_and_join() {
    let f = Fixture::with_project(&[]);
    f.configure(
        &[
            operation(&f, "left", BLOCK),
            operation(&f, "right", r#"touch "$DIR/door""#),
        ]
        .concat(),
    );
    let edges = [("left", "sign"), ("right", "sign")];
    save(&f, graph(&[op("left"), op("right"), approval()], &edges));
    assert_eq!(
        Flow::of(&f, &f.call("workflow_start", on(json!({})))).summary(),
        "running: succeeded succeeded waiting"
    );
}

#[test]
fn a_failure_ends_the_other_branches_and_skips_the_rest() {
    let f = Fixture::with_project(&[]);
    let fail = r#"until [ -s "$DIR/slow.runs" ]; do sleep 0.05; done; echo broken >&2; exit 3"#;
    f.configure(&[operation(&f, "slow", BLOCK), operation(&f, "bad", fail)].concat());
    save(
        &f,
        graph(
            &[op("slow"), op("bad"), approval(), op("identity")],
            &[("bad", "identity")],
        ),
    );
    let flow = Flow::of(&f, &f.call("workflow_start", on(json!({}))));
    assert_eq!(
        flow.summary(),
        "failed/operation_error: cancelled failed cancelled skipped"
    );
    assert!(
        flow.step("bad")["reason"]
            .as_str()
            .unwrap()
            .contains("broken")
    );
    assert!(!is_alive(&f, &pids(&f, "slow")[0]));
}

#[test]
fn a_retry_gets_past_a_flaky_command() {
    let f = Fixture::with_project(&[]);
    f.configure(&operation(
        &f,
        "flaky",
        r#"[ $(wc -l < "$DIR/flaky.runs") -ge 2 ]"#,
    ));
    let retry = json!({"max_attempts": 5, "backoff": "linear", "delay_seconds": 1});
    let step = launch(&f, &[with(op("flaky"), "retry", retry)], json!({})).step("flaky");
    assert_eq!(
        (&step["state"], &step["attempts"]),
        (&json!("succeeded"), &json!(2))
    );
}

#[test]
fn a_long_back_off_is_left_for_a_later_advance() {
    let f = Fixture::with_project(&[]);
    f.configure(&operation(&f, "bad", "exit 1"));
    let retry = json!({"max_attempts": 2, "backoff": "exponential", "delay_seconds": 3600});
    let flow = launch(&f, &[with(op("bad"), "retry", retry)], json!({}));
    flow.control("advance");
    assert_eq!(
        (flow.summary().as_str(), pids(&f, "bad").len()),
        ("running: waiting", 1)
    );
}

#[test]
fn a_timeout_ends_the_command_and_fails_the_workflow_run() {
    let f = Fixture::with_project(&[]);
    f.configure(&operation(&f, "slow", BLOCK));
    let flow = launch(
        &f,
        &[with(op("slow"), "timeout_seconds", json!(1))],
        json!({}),
    );
    assert_eq!(flow.summary(), "failed/timeout: failed");
    assert!(pids(&f, "slow").iter().all(|pid| !is_alive(&f, pid)));
}

#[test]
fn output_is_redacted_before_it_is_stored_and_rejected_past_its_limit() {
    let f = Fixture::with_project(&[]);
    let leak =
        "t=$(printf 'ghp_%s' abcdefghijklmnopqrstuvwxyz0123456789); echo \"using $t\"; echo $t >&2";
    let flood = "head -c 262145 /dev/zero | tr '\\0' x";
    let scripts = [
        ("leak", leak),
        ("crash", &format!("{leak}; exit 1")),
        ("flood", flood),
    ];
    f.configure(
        &scripts
            .map(|(name, body)| operation(&f, name, body))
            .concat(),
    );
    let flow = launch(&f, &[op("leak"), op("crash")], json!({}));
    assert_eq!(flow.step("leak")["output"]["stdout"], "using [redacted]\n");
    assert!(!f.snapshot().concat().contains("ghp_abc"));
    assert_eq!(
        launch(&f, &[op("flood")], json!({})).summary(),
        "failed/output_rejected: failed"
    );
}

#[test]
fn an_operation_that_has_become_external_no_longer_runs_unapproved() {
    let f = Fixture::with_project(&[]);
    f.configure(&operation(&f, "publish", ""));
    save(&f, line(&[op("publish")]));
    f.configure(&(operation(&f, "publish", "") + "external = true\n"));
    assert_eq!(
        f.call("workflow_start", on(json!({})))["failure_reason"],
        "operation_error"
    );
    let approved = launch(&f, &[approval(), op("publish")], json!({}));
    assert_eq!(pids(&f, "publish").len(), 0);
    approved.approve("sign");
    assert_eq!(pids(&f, "publish").len(), 1);
}

#[test]
fn a_wait_ends_with_a_wake_or_its_timeout_and_a_wake_opens_no_gate() {
    let f = Fixture::with_project(&[]);
    let timed = with(node("timed", "wait"), "timeout_seconds", json!(1));
    let flow = launch(&f, &[node("nap", "wait"), timed, approval()], json!({}));
    assert_eq!(
        flow.control("wake")["steps"][0]["output"],
        json!({"woken": true})
    );
    wait_until("the wait times out", || {
        flow.summary() == "running: succeeded succeeded waiting"
    });
    f.refused(
        "invalid_transition",
        "workflow_control",
        with(flow.action("wake"), "node_id", json!("sign")),
    );
    f.refused(
        "not_found",
        "workflow_control",
        with(flow.action("wake"), "node_id", json!("nop")),
    );
}

#[test]
fn a_task_step_waits_for_the_submit_which_advances_the_run() {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.configure(&operation(&f, "test", "test -f a.txt"));
    let flow = launch(
        &f,
        &[
            with(node("t", "task"), "await", json!("submitted")),
            op("test"),
            op("task_pass"),
        ],
        json!({"task_id": "a"}),
    );
    f.commit(f.start("a"), &[("a.txt", "a")]);
    assert_eq!(flow.summary(), "running: waiting pending pending");
    let reply = f.submit("a");
    assert_eq!(
        (&reply["run_id"], &reply["state"]),
        (&json!(flow.id), &json!("done"))
    );
    assert!(has_landed(&f, "feat/d"));
}

#[test]
fn a_paused_run_takes_a_decision_but_starts_nothing_until_resumed() {
    let f = Fixture::with_project(&[]);
    f.configure(&operation(&f, "work", ""));
    let flow = launch(&f, &[approval(), op("work")], json!({}));
    flow.control("pause");
    flow.approve("sign");
    flow.control("advance");
    assert_eq!(flow.summary(), "paused: succeeded pending");
    assert_eq!(flow.control("resume")["state"], "succeeded");
    for action in ["advance", "pause", "resume", "cancel", "wake"] {
        f.refused(
            "invalid_transition",
            "workflow_control",
            flow.action(action),
        );
    }
}

#[test]
fn a_running_command_blocks_no_other_call_and_a_cancel_ends_it() {
    let f = Fixture::with_project(&[]);
    f.configure(&operation(&f, "slow", BLOCK));
    save(&f, line(&[op("slow"), op("identity")]));
    let mut server = f.client();
    let start = server.send_call("workflow_start", on(json!({})));
    wait_until("the command runs", || pids(&f, "slow").len() == 1);
    let flow = Flow::latest(&f);
    assert_eq!(
        server.call("workflow_control", flow.action("advance"))["steps"][0]["attempts"],
        1
    );
    assert_eq!(flow.control("advance")["steps"][0]["state"], "running");
    flow.control("cancel");
    assert_eq!(server.reply(start).unwrap()["state"], "cancelled");
    assert_eq!(
        pids(&f, "slow")
            .iter()
            .map(|pid| is_alive(&f, pid))
            .collect::<Vec<_>>(),
        [false]
    );
}

#[test]
fn the_emergency_stop_ends_steps_and_blocks_every_workflow_run_until_it_is_released() {
    let f = Fixture::with_project(&[]);
    f.configure(&operation(&f, "slow", BLOCK));
    let gated = launch(&f, &[approval()], json!({}));
    save(&f, line(&[op("slow")]));
    let mut server = f.client();
    let start = server.send_call("workflow_start", on(json!({})));
    wait_until("the command runs", || pids(&f, "slow").len() == 1);
    Run::of(
        f.command(&["stop"])
            .current_dir(&f.home)
            .env("AGENTFLOW_AGENT_ID", "x"),
    )
    .ok();
    assert_eq!(server.reply(start).unwrap_err().code, "stopped");
    assert!(!is_alive(&f, &pids(&f, "slow")[0]));

    let flow = Flow::latest(&f);
    f.refused("stopped", "workflow_control", flow.action("advance"));
    assert!(
        refused_cli(
            &f,
            &mut gated.command("approve", &["sign", "--role", "owner"])
        )
        .contains("stop --release")
    );
    assert!(
        refused_cli(
            &f,
            f.command(&["stop", "--release"])
                .env("AGENTFLOW_AGENT_ID", "x")
        )
        .contains("Ask the user")
    );
    assert!(f.cli_ok(&["stop", "--release"]).contains(&flow.id));
    unblock_scripts(&f);
    assert_eq!(flow.control("advance")["state"], "succeeded");
}
