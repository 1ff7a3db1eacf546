//! Saving workflows and starting workflow runs.

use super::*;

fn workflow(nodes: &[Value]) -> Value {
    json!({"workflow": line(nodes)})
}

#[test]
fn saving_earlier_content_again_makes_its_revision_current() {
    let f = Fixture::with_project(&[]);
    let first = line(&[op("identity")]);
    let second = line(&[approval()]);
    let saved = save(&f, first.clone());
    assert_eq!(
        (&saved["revision"], &save(&f, second)["revision"]),
        (&json!(1), &json!(2))
    );
    let on_second = Flow::of(&f, &f.call("workflow_start", on(json!({}))));
    assert_eq!(save(&f, first), saved);
    assert_eq!(
        f.call("workflow_list", json!({}))["workflows"],
        json!([saved])
    );
    assert_eq!(f.call("workflow_start", on(json!({})))["revision"], 1);
    assert_eq!(on_second.summary(), "running: waiting");
}

#[test]
fn a_faulty_workflow_is_refused_with_its_fault() {
    let f = Fixture::with_project(&[]);
    f.configure(&(operation(&f, "publish", "") + "external = true\n"));
    let pair = [node("x", "wait"), node("y", "wait")];
    let retry = |retry| line(&[with(op("identity"), "retry", retry)]);
    for (faulty, fault) in [
        (graph(&[], &[]), "at least one node"),
        (
            graph(&[node("x", "wait"), node("x", "review")], &[]),
            "two nodes with the id",
        ),
        (graph(&pair, &[("x", "y"), ("x", "y")]), "twice"),
        (graph(&pair, &[("x", "x")]), "itself"),
        (
            graph(&pair, &[("x", "z")]),
            "the node \"z\", which does not exist",
        ),
        (line(&[node("x", "shell")]), "nodes[0].type"),
        (line(&[op("deploy")]), "publish"),
        (line(&[op("a|b")]), "not a command line"),
        (line(&[node("x", "approval")]), "required_role"),
        (
            line(&[with(approval(), "expires_after_seconds", json!(0))]),
            "1 to 604800",
        ),
        (
            line(&[with(approval(), "expires_after_seconds", json!(604_801))]),
            "1 to 604800",
        ),
        (retry(json!({"max_attempts": 0})), "1 to 20"),
        (retry(json!({"max_attempts": 21})), "1 to 20"),
        (
            retry(json!({"max_attempts": 2, "backoff": "random"})),
            "exponential",
        ),
        (line(&[node("x", "review"), op("publish")]), "no approval"),
        (
            with(line(&pair), "workflow_id", json!("safe-default")),
            "built in",
        ),
    ] {
        f.refused(
            "invalid_argument",
            "workflow_save",
            json!({"workflow": faulty}),
        )
        .mentions(&[fault]);
    }
    let cycle = graph(&pair, &[("x", "y"), ("y", "x")]);
    f.refused(
        "dependency_cycle",
        "workflow_save",
        json!({"workflow": cycle}),
    )
    .mentions(&["x, y"]);
}

#[test]
fn a_misspelt_key_is_named_in_a_warning() {
    let f = Fixture::with_project(&[]);
    let saved = save(&f, line(&[with(approval(), "expires_after", json!(5))]));
    assert!(
        saved["warnings"][0]
            .as_str()
            .unwrap()
            .contains("nodes[0].expires_after"),
        "{saved}"
    );
}

#[test]
fn a_thousand_nodes_run_and_one_more_is_refused() {
    let f = Fixture::with_project(&[]);
    let nodes: Vec<Value> = (0..1001)
        .map(|at| with(op("identity"), "node_id", json!(format!("n{at}"))))
        .collect();
    f.refused("limit_exceeded", "workflow_save", workflow(&nodes));
    assert_eq!(
        launch(&f, &nodes[1..], json!({})).get()["state"],
        "succeeded"
    );
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let f = Fixture::with_project(&[]);
    let clean = serde_json::to_string_pretty(&line(&[node("评审", "review"), approval()])).unwrap();
    let windows = format!("\u{feff}\r\n{}\r\n\r\n", clean.replace('\n', "\r\n"));
    let utf16 =
        |bytes: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(bytes).collect::<Vec<u8>>();
    let path = f.dir.join("flow.json");
    let command = ["workflow", "save", path.to_str().unwrap(), "--json"];
    let expected = save(&f, serde_json::from_str(&clean).unwrap());
    for bytes in [
        clean.clone().into_bytes(),
        windows.clone().into_bytes(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ] {
        fs::write(&path, bytes).unwrap();
        assert_eq!(
            serde_json::from_str::<Value>(&f.cli_ok(&command)).unwrap(),
            expected
        );
    }
    fs::write(&path, "{\n\"workflow_id\": \"flow\",\n}").unwrap();
    assert!(refused_cli(&f, &mut f.command(&command)).contains("trailing comma at line 3"));
}

#[test]
fn only_the_same_key_revision_and_input_give_the_same_run() {
    let f = Fixture::with_project(&[]);
    let start = |key: &str, input: Value| {
        f.call(
            "workflow_start",
            on(json!({"idempotency_key": key, "input": input})),
        )["run_id"]
            .clone()
    };
    save(&f, line(&[op("identity")]));
    let first = start("k", json!({"a": 1, "b": 2}));
    assert_eq!(start("k", json!({"b": 2, "a": 1})), first);
    assert_ne!(start("k", json!({"a": 1})), first);
    assert_ne!(start("other", json!({"a": 1, "b": 2})), first);
    assert_ne!(start("", json!({})), start("", json!({})));
    save(&f, line(&[approval()]));
    assert_ne!(start("k", json!({"a": 1, "b": 2})), first);
}

#[test]
fn racing_starts_with_one_key_make_one_run_and_run_its_step_once() {
    let f = Fixture::with_project(&[]);
    f.configure(&operation(&f, "work", ""));
    save(&f, line(&[op("work")]));
    let mut servers: Vec<Client> = (0..6).map(|_| f.client()).collect();
    let start = on(json!({"idempotency_key": "k"}));
    let calls: Vec<u64> = servers
        .iter_mut()
        .map(|server| server.send_call("workflow_start", start.clone()))
        .collect();
    servers
        .iter_mut()
        .zip(calls)
        .for_each(|(server, call)| drop(server.reply(call).unwrap()));
    assert_eq!(f.call("workflow_list", json!({}))["total"], 1);
    assert_eq!(
        (Flow::latest(&f).summary().as_str(), pids(&f, "work").len()),
        ("succeeded: succeeded", 1)
    );
}

#[test]
fn an_input_is_refused_past_its_limit_or_with_a_credential() {
    let f = Fixture::with_project(&[]);
    let input = |size: usize| json!({"input": {"x": "y".repeat(size - r#"{"x":""}"#.len())}});
    assert_eq!(
        launch(&f, &[op("identity")], input(256 << 10)).get()["state"],
        "succeeded"
    );
    f.refused(
        "limit_exceeded",
        "workflow_start",
        on(input((256 << 10) + 1)),
    );
    let token = format!("ghp_{}", "x1".repeat(18));
    let refusal = f.refused(
        "secret_detected",
        "workflow_start",
        on(json!({"input": {"notes": [token]}})),
    );
    assert!(refusal.message.contains("input.notes[0]") && !refusal.message.contains(&token));
}

#[test]
fn a_run_needs_what_its_steps_work_on() {
    let f = Fixture::with_project(&[task("a", &[])]);
    save(&f, line(&[op("task_pass")]));
    f.refused(
        "invalid_argument",
        "workflow_start",
        on(json!({"dag_id": "d"})),
    )
    .mentions(&["task_id"]);
    f.refused("not_found", "workflow_start", on(json!({"task_id": "b"})));
    f.refused("not_found", "workflow_start", json!({"workflow_id": "flo"}))
        .mentions(&["\"flow\""]);
    f.refused("not_found", "workflow_get", json!({"run_id": "run-0"}));
    f.transition("a", "cancel");
    f.refused(
        "invalid_transition",
        "workflow_start",
        on(json!({"task_id": "a"})),
    );
}

#[test]
fn nothing_starts_under_an_untrusted_file_or_with_workflows_off() {
    let f = Fixture::with_project(&[]);
    save(&f, line(&[op("identity")]));
    f.write(&f.repo, &[("agentflow.toml", &operation(&f, "work", ""))]);
    f.refused("config_untrusted", "workflow_save", workflow(&[op("work")]));
    f.refused("config_untrusted", "workflow_start", on(json!({})));
    f.configure("[workflows]\nenabled = false\n");
    f.refused("config_invalid", "workflow_start", on(json!({})))
        .mentions(&["enabled"]);
}

#[test]
fn runs_are_listed_newest_first_in_pages() {
    let f = Fixture::with_project(&[]);
    let ids: Vec<String> = (0..3)
        .map(|_| launch(&f, &[op("identity")], json!({})).id)
        .collect();
    let first = f.call("workflow_list", json!({"limit": 2}));
    let rest = f.call(
        "workflow_list",
        json!({"cursor": first["next_cursor"], "brief": true}),
    );
    assert_eq!(
        [
            column(&first["runs"], "run_id"),
            column(&rest["runs"], "run_id")
        ]
        .concat(),
        [&ids[2], &ids[1], &ids[0]]
    );
    assert_eq!(
        (&rest["total"], &rest["next_cursor"]),
        (&json!(3), &Value::Null)
    );
}

#[test]
fn a_project_without_a_repository_runs_gates() {
    let f = Fixture::new();
    f.call("namespace_create", json!({"id": "p", "name": "p"}));
    let flow = launch(
        &f,
        &[approval(), op("identity")],
        json!({"input": {"n": 1}}),
    );
    flow.approve("sign");
    assert_eq!(flow.step("identity")["output"], json!({"n": 1}));
}
