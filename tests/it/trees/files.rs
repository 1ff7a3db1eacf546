//! Loading and validating behavior tree files.

use std::fs;
use std::process::Stdio;

use super::*;

#[test]
fn the_defaults_need_no_project_and_are_valid() {
    let f = Fixture::new();
    let mut client = f.client();
    let listed = client.call("bt_list_trees", json!({}));
    assert_eq!(
        column(&listed["trees"], "name"),
        ["leader-default", "reviewer-default", "worker-default"]
    );
    for name in column(&listed["trees"], "name") {
        let shown = client.call("bt_show_tree", json!({"tree": name}));
        assert_eq!(shown["tree_json"]["name"], name);
        let verdict = client.call("bt_validate_tree", json!({"json": shown["source_pretty"]}));
        assert_eq!(verdict, json!({"valid": true, "errors": []}));
    }
}

#[test]
fn project_files_add_and_replace_trees_as_they_are_now() {
    let f = Fixture::with_project(&[task("a", &[])]);
    save_tree(&f, "leader-default", wait(2));
    save_tree(&f, "extra", wait(1));
    f.write(
        &f.repo,
        &[
            (".agentflow/trees/notes.txt", "x"),
            (".agentflow/trees/deep/x.json", "{}"),
        ],
    );
    let listed = f.call("bt_list_trees", json!({}));
    assert_eq!(
        column(&listed["trees"], "name"),
        [
            "extra",
            "leader-default",
            "reviewer-default",
            "worker-default"
        ]
    );
    assert_has(
        &listed["trees"][1],
        json!({"source": "runtime", "loaded": true, "origin": "project"}),
    );
    assert_has(
        &f.call("leader_tick", json!({})),
        json!({"tree_status": "running", "phase": "execute", "dispatch": null}),
    );
    fs::remove_file(f.repo.join(".agentflow/trees/leader-default.json")).unwrap();
    assert_has(
        &f.call("leader_tick", json!({})),
        json!({"tree_status": "success", "dispatch": {"task_id": "a"}}),
    );
}

#[test]
fn an_invalid_file_is_explained_and_affects_no_other() {
    let f = Fixture::with_project(&[]);
    save_tree(&f, "good", wait(1));
    save_tree(&f, "leader-default", action("refresh_fase"));
    fs::write(
        f.repo.join(".agentflow/trees/latin.json"),
        b"{\"desc\": \"caf\xE9\"}",
    )
    .unwrap();
    let listed = f.call("bt_list_trees", json!({}));
    assert_has(
        &listed,
        json!({"count": 5, "trees": [{"loaded": true}, {"loaded": false}, {"loaded": false}, {}, {}]}),
    );
    assert!(
        listed["trees"][1]["error"]
            .as_str()
            .unwrap()
            .contains("not UTF-8")
    );
    assert_eq!(tick(&f, "good", json!({}))["status"], "success");
    f.refused("config_invalid", "leader_tick", json!({}))
        .mentions(&["leader-default.json", "refresh_phase"]);
    f.refused("not_found", "bt_tick", json!({"tree": "god"}))
        .mentions(&["\"good\""]);
    f.refused("not_found", "bt_show_tree", json!({"tree": "../../README"}));
    f.refused("not_found", "bt_list_trees", json!({"namespace_id": "q"}));
}

#[test]
fn a_file_saved_on_windows_loads() {
    let f = Fixture::with_project(&[]);
    save_tree(&f, "w", wait(1));
    let text = "\u{FEFF}\r\n{\"desc\": \"等待\",\r\n\r\n\"tree\": {\"type\": \"Wait\"}}\r\n";
    for bytes in [
        text.as_bytes().to_vec(),
        text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ] {
        fs::write(f.repo.join(".agentflow/trees/w.json"), bytes).unwrap();
        assert_eq!(
            f.call("bt_show_tree", json!({"tree": "w"}))["tree_json"]["desc"],
            "等待"
        );
    }
}

#[test]
fn the_namespace_comes_from_the_argument_then_the_input_then_the_directory() {
    let f = Fixture::with_project(&[]);
    f.call("namespace_create", json!({"id": "q", "name": "Q"}));
    let mut inside = Client::start(f.command(&["stdio"]));
    for (arguments, phase) in [
        (json!({}), "plan"),
        (json!({"input": {"namespace_id": "q"}}), "shape"),
        (json!({"input": {"nsID": "q"}}), "shape"),
        (
            json!({"input": {"namespace_id": "q"}, "namespace_id": "p"}),
            "plan",
        ),
    ] {
        let mut arguments = arguments;
        arguments["tree"] = json!("leader-default");
        assert_eq!(inside.call("bt_tick", arguments)["outputs"]["phase"], phase);
    }
    let unknown = inside.call(
        "bt_tick",
        json!({"tree": "leader-default", "namespace_id": "nobody"}),
    );
    assert_has(
        &unknown,
        json!({"status": "failure", "errors": [{"fn": "refresh_phase", "code": "not_found"}]}),
    );
}

#[test]
fn each_task_and_each_process_has_its_own_memory() {
    let f = Fixture::with_project(&[]);
    save_tree(&f, "pause", wait(2));
    let status = |task_id: &str| tick(&f, "pause", json!({"task_id": task_id}))["status"].clone();
    assert_eq!(
        ["a", "b", "a"].map(status),
        ["running", "running", "success"]
    );
    f.restart();
    assert_eq!(status("b"), "running");
}

#[test]
fn a_tree_that_includes_itself_fails_and_the_server_keeps_running() {
    let f = Fixture::with_project(&[]);
    save_tree(
        &f,
        "again",
        json!({"type": "SubTree", "properties": {"tree": "again"}}),
    );
    assert_has(
        &tick(&f, "again", json!({})),
        json!({"status": "failure", "errors": [{"code": "limit_exceeded"}]}),
    );
    assert_eq!(f.call("flow_ping", json!({}))["ok"], true);
}

#[test]
fn a_log_node_writes_to_stderr_only() {
    let f = Fixture::with_project(&[]);
    save_tree(
        &f,
        "noisy",
        json!({"type": "Log", "properties": {"message": "it's \u{1b}[2J"}, "children": [wait(1)]}),
    );
    let run = Run::of(
        f.command(&["call", "bt_tick", r#"{"tree": "noisy"}"#])
            .stdin(Stdio::null()),
    );
    assert!(
        run.stderr.contains("it's ")
            && run.stderr.contains(": success")
            && !run.stderr.contains('\u{1b}'),
        "{run:?}"
    );
    assert_eq!(
        serde_json::from_str::<Value>(&run.ok()).unwrap()["status"],
        "success"
    );
}

#[test]
fn the_example_in_the_manual_is_valid() {
    let (_, example) = include_str!("../../../docs/trees.md")
        .split_once("```json")
        .unwrap();
    let verdict = Fixture::new().client().call(
        "bt_validate_tree",
        json!({"json": example.split("```").next()}),
    );
    assert_eq!(verdict, json!({"valid": true, "errors": []}));
}
