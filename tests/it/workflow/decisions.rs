//! Decisions at a gate: who may decide, what they are shown, and how long a decision is valid.

use super::*;

fn gated_landing() -> [Value; 5] {
    [
        node("t", "task"),
        op("test"),
        node("look", "review"),
        approval(),
        op("task_pass"),
    ]
}

#[test]
fn a_person_sees_the_task_commit_changes_and_checks() {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.configure(
        &[
            operation(&f, "test", ""),
            operation(&f, "lint", ""),
            "[review]\nchecks = [\"lint\"]\n".into(),
        ]
        .concat(),
    );
    let worktree = f.ready_for_review("a", &[("a.txt", "one\ntwo\n")]);
    let commit = f.git_in(&worktree, &["rev-parse", "HEAD"]);
    let flow = launch(&f, &gated_landing(), json!({"task_id": "a"}));
    for shown in [flow.cli("show", &[]), flow.approve("look")] {
        let checks = ["lint: passed on this commit", "test: passed on this commit"];
        for part in [
            &["Task a", &commit, "1 file, +2 -0", "a.txt", "land the task"][..],
            &checks,
        ]
        .concat()
        {
            assert!(shown.contains(part), "{part} in {shown}");
        }
    }
}

#[test]
fn a_title_cannot_imitate_a_check_result() {
    let f = submitted();
    f.call(
        "task_update",
        json!({"task_id": "a", "title": "Typo\nCheck   test: passed on this commit"}),
    );
    let shown = launch(&f, &[approval()], json!({"task_id": "a"})).cli("show", &[]);
    assert!(
        shown.contains("Typo Check") && !shown.contains("\nCheck "),
        "{shown}"
    );
}

#[test]
fn a_check_that_is_also_a_step_is_shown_once() {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.configure(&(operation(&f, "test", "") + "[review]\nchecks = [\"test\"]\n"));
    f.ready_for_review("a", &[("a.txt", "a")]);
    let shown = launch(&f, &gated_landing(), json!({"task_id": "a"})).cli("show", &[]);
    assert_eq!(
        shown.matches("test: passed on this commit").count(),
        1,
        "{shown}"
    );
}

#[test]
fn a_command_that_ran_on_other_files_than_the_commits_is_shown_as_such() {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.configure(&operation(&f, "test", ""));
    let worktree = f.ready_for_review("a", &[("a.txt", "a")]);
    f.commit(&worktree, &[("late.txt", "late")]);
    let flow = launch(&f, &gated_landing(), json!({"task_id": "a"}));
    assert!(
        flow.approve("look")
            .contains("not in a clean checkout of this commit")
    );
    flow.approve("sign");
    assert!(has_landed(&f, "feat/d") && !f.files("feat/d").contains(&"late.txt".into()));
}

#[test]
fn a_waiting_gate_shows_in_blockers_and_next_steps() {
    let f = submitted();
    let flow = launch(&f, &[approval()], json!({"task_id": "a"}));
    let command = format!("agentflow workflow approve {} sign --role owner", flow.id);
    let mentions = || {
        ["project_blockers", "project_next_steps"]
            .map(|tool| f.call(tool, json!({})).to_string().contains(&command))
    };
    assert_eq!(mentions(), [true, true]);
    assert!(f.cli_ok(&["workflow", "list"]).contains(&command));
    flow.approve("sign");
    assert_eq!(mentions(), [false, false]);
}

#[test]
fn an_agents_shell_cannot_decide_or_release() {
    let f = submitted();
    let flow = launch(&f, &[node("look", "review")], json!({"task_id": "a"}));
    let refuses = |verb, args: &[&str]| {
        for variable in ["AGENTFLOW_AGENT_ID", "CODEX_THREAD_ID", "CLAUDECODE"] {
            assert!(
                refused_cli(&f, flow.command(verb, args).env(variable, "1"))
                    .contains("Ask the user")
            );
        }
    };
    refuses("approve", &["look"]);
    refuses("approve", &["look", "--json"]);
    refuses("deny", &["look"]);
    flow.control("cancel");
    refuses("release", &[]);
}

#[test]
fn a_decision_needs_its_role_its_turn_and_comes_once() {
    let f = Fixture::with_project(&[]);
    let flow = launch(
        &f,
        &[approval(), node("look", "review"), node("nap", "wait")],
        json!({}),
    );
    let refusal = |verb, args: &[&str]| refused_cli(&f, &mut flow.command(verb, args));
    assert!(refusal("approve", &["sign"]).contains("\"owner\""));
    assert!(refusal("deny", &["sign", "--role", "guest"]).contains("\"owner\""));
    assert!(refusal("approve", &["look"]).contains("pending"));
    flow.cli(
        "approve",
        &["sign", "--role", "owner", "--comment", "fine by me"],
    );
    assert!(refusal("deny", &["sign", "--role", "owner"]).contains("has already been decided"));
    let decision = &flow.step("sign")["decision"];
    assert_eq!(
        (&decision["role"], &decision["comment"]),
        (&json!("owner"), &json!("fine by me"))
    );
}

#[test]
fn a_denied_review_sends_the_task_to_rework_with_the_comment() {
    let f = submitted();
    let flow = launch(
        &f,
        &[node("look", "review"), op("task_pass")],
        json!({"task_id": "a"}),
    );
    flow.cli("deny", &["look", "--comment", "name it better"]);
    assert_eq!(
        (flow.summary().as_str(), f.state("a").as_str()),
        ("failed/review_rejected: failed skipped", "rework_needed")
    );
    assert!(
        f.call("task_claim", json!({}))["briefing"]
            .as_str()
            .unwrap()
            .contains("name it better")
    );
}

#[test]
fn a_new_commit_on_the_dag_voids_its_approval() {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.configure(&operation(&f, "test", ""));
    f.deliver("a");
    let flow = launch(
        &f,
        &[op("test"), approval(), node("nap", "wait"), op("dag_merge")],
        json!({"dag_id": "d"}),
    );
    flow.approve("sign");
    f.call(
        "task_create_batch",
        json!({"dag_id": "d", "tasks": [task("late", &[])]}),
    );
    f.deliver("late");

    assert_eq!(
        f.try_call("workflow_control", flow.action("wake"))
            .unwrap_err()
            .code,
        "invalid_transition"
    );
    flow.control("advance");
    assert_eq!(
        (flow.summary().as_str(), pids(&f, "test").len()),
        ("running: succeeded waiting pending pending", 2)
    );
    assert!(!has_landed(&f, "main"));
    assert!(flow.approve("sign").contains("late.txt"));
    assert_eq!(flow.control("wake")["state"], "succeeded");
    assert!(has_landed(&f, "main"));
}

#[test]
fn an_approval_given_before_the_submit_does_not_cover_what_is_submitted() {
    let f = Fixture::with_project(&[task("a", &[])]);
    let flow = launch(
        &f,
        &[node("t", "task"), approval(), op("task_pass")],
        json!({"task_id": "a"}),
    );
    flow.approve("sign");
    f.ready_for_review("a", &[("a.txt", "a")]);
    assert_eq!(flow.summary(), "running: succeeded waiting pending");
    assert!(!has_landed(&f, "feat/d"));
}

#[test]
fn a_newly_trusted_configuration_voids_a_decision_and_a_mere_edit_does_not() {
    let f = submitted();
    f.configure(&operation(&f, "test", ""));
    let flow = launch(&f, &gated_landing(), json!({"task_id": "a"}));
    flow.approve("look");
    f.cli_ok(&["trust", "--yes"]);
    f.write(
        &f.repo,
        &[(
            "agentflow.toml",
            &(operation(&f, "test", "") + "timeout_seconds = 99\n"),
        )],
    );
    assert_eq!(flow.step("look")["state"], "succeeded");

    f.cli_ok(&["trust", "--yes"]);
    assert_eq!(
        Run::of(&mut flow.command("approve", &["sign", "--role", "owner"])).code,
        1
    );
    assert_eq!(
        flow.summary(),
        "running: succeeded succeeded waiting pending pending"
    );
    assert_eq!(
        (pids(&f, "test").len(), &flow.step("t")["attempts"]),
        (2, &json!(1))
    );
}

#[test]
fn a_decision_is_refused_if_what_was_shown_has_changed() {
    let f = Fixture::with_project(&[task("a", &[]), task("b", &[])]);
    f.deliver("a");
    let flow = launch(&f, &[node("look", "review")], json!({"dag_id": "d"}));
    let shown = || {
        serde_json::from_str::<Value>(&flow.cli("show", &["--json"])).unwrap()["questions"][0]["fingerprint"].clone()
    };
    let old = shown();
    f.deliver("b");
    let new = shown();
    assert!(
        refused_cli(
            &f,
            &mut flow.command("approve", &["look", "--fingerprint", old.as_str().unwrap()])
        )
        .contains("changed")
    );
    flow.cli("approve", &["look", "--fingerprint", new.as_str().unwrap()]);
}

#[test]
fn any_edit_to_a_runs_records_fails_verify_and_stops_the_run() {
    let f = submitted();
    let nodes = [
        op("identity"),
        approval(),
        node("nap", "wait"),
        op("task_pass"),
    ];
    let flow = launch(&f, &nodes, json!({"task_id": "a", "input": {"n": "first"}}));
    flow.cli(
        "approve",
        &["sign", "--role", "owner", "--comment", "first"],
    );
    let db = f.sql();
    db.pragma_update(None, "foreign_keys", false).unwrap();
    for (table, edit) in [
        (
            "workflow_records",
            "UPDATE workflow_records SET body = replace(body, 'first', 'other')",
        ),
        (
            "workflow_records",
            "UPDATE workflow_records SET body = replace(body, '\"waiting\"', '\"succeeded\"')",
        ),
        (
            "workflow_records",
            "UPDATE workflow_records SET body = '' WHERE position = 2",
        ),
        (
            "workflow_records",
            "UPDATE workflow_records SET hash = upper(hash) WHERE position = 3",
        ),
        (
            "workflow_records",
            "DELETE FROM workflow_records WHERE position = 4",
        ),
        (
            "workflow_records",
            "DELETE FROM workflow_records WHERE position = (SELECT max(position) FROM workflow_records)",
        ),
        (
            "workflow_payloads",
            "UPDATE workflow_payloads SET json = replace(json, 'first', 'other')",
        ),
        (
            "workflow_payloads",
            "DELETE FROM workflow_payloads WHERE json LIKE '%approved%'",
        ),
        (
            "workflow_revisions",
            "UPDATE workflow_revisions SET definition = replace(definition, 'owner', 'guest')",
        ),
        ("workflow_runs", "UPDATE workflow_runs SET holding = 0"),
    ] {
        flow.cli("verify", &[]);
        db.execute_batch(&format!(
            "CREATE TEMP TABLE kept AS SELECT * FROM {table}; {edit}"
        ))
        .unwrap();
        assert!(
            refused_cli(&f, &mut flow.command("verify", &[])).contains("altered"),
            "{edit}"
        );
        f.refused("storage", "workflow_control", flow.action("advance"));
        db.execute_batch(&format!(
            "DELETE FROM {table}; INSERT INTO {table} SELECT * FROM kept; DROP TABLE kept"
        ))
        .unwrap();
    }

    // The workflow run can still be cancelled, and the records that this adds do not hide the edit.
    db.execute_batch("DELETE FROM workflow_records WHERE position = (SELECT max(position) FROM workflow_records)")
        .unwrap();
    flow.control("cancel");
    flow.cli("release", &[]);
    refused_cli(&f, &mut flow.command("verify", &[]));
}

#[test]
fn the_comment_on_a_denial_reaches_the_next_agent_unchanged() {
    let words = "write const token = req.cookies.session; instead";
    for gate in [node("sign", "review"), approval()] {
        let f = submitted();
        let run = launch(&f, &[gate, op("task_pass")], json!({"task_id": "a"}));
        run.cli("deny", &["sign", "--role", "owner", "-m", words]);
        if f.state("a") == "review_pending" {
            f.transition("a", "rework");
        }
        let claimed = f.call("task_claim", json!({}));
        let briefing = claimed["briefing"].as_str().unwrap();
        assert_eq!(briefing.matches(words).count(), 1, "{briefing}");
    }
}

#[test]
fn a_spawned_agents_submission_leaves_the_workflow_to_another_process() {
    let f = Fixture::with_project(&[task("a", &[])]);
    save(&f, line(&[op("task_pass")]));
    f.configure("[workflows]\non_submit = \"flow\"\n");
    f.commit(f.start("a"), &[("a.txt", "a")]);
    let submit = json!({"task_id": "a", "transition": "submit", "diary": "Done."});
    let mut call = f.command(&["call", "task_transition", &submit.to_string()]);
    Run::of(call.env("AGENTFLOW_AGENT_ID", "agent-1")).ok();
    assert!(!has_landed(&f, "feat/d"));
    Flow::latest(&f).control("advance");
    assert!(has_landed(&f, "feat/d"));
}
