//! `--go-compat`, which gives clients of the Go release the replies that they expect.

use super::server;
use crate::support::*;

/// Returns the message and agentflow's error code of a refusal, which must be JSON-RPC error
/// -32603.
#[track_caller]
fn refusal(server: &mut Client, tool: &str, arguments: Value) -> (String, String) {
    let response = server.request("tools/call", json!({"name": tool, "arguments": arguments}));
    assert_eq!(response["error"]["code"], -32603, "{response}");
    assert_eq!(
        server.request(tool, arguments)["error"],
        response["error"],
        "with the tool as the method"
    );
    (
        response["error"]["message"].as_str().unwrap().to_owned(),
        payload(&response).unwrap_err().code,
    )
}

#[test]
fn a_wrong_role_and_an_unknown_one_are_told_apart_whatever_the_tasks_state() {
    let f = Fixture::with_project(&[task("a", &[])]);
    let mut server = server(&f, &["--go-compat"]);
    for (role, phrase, code) in [
        (
            json!({"actor_role": "worker"}),
            Some("not allowed"),
            "wrong_role",
        ),
        (
            json!({"metadata": {"actor_role": "leader"}}),
            Some("not allowed"),
            "wrong_role",
        ),
        (
            json!({"actor_role": "boss"}),
            Some("unknown actor_role"),
            "invalid_argument",
        ),
        (
            json!({"metadata": {"actor_role": "boss"}}),
            Some("unknown actor_role"),
            "wrong_role",
        ),
        (
            json!({"actor_role": "reviewer"}),
            None,
            "invalid_transition",
        ),
    ] {
        let mut arguments = role;
        (arguments["task_id"], arguments["transition"]) = (json!("a"), json!("pass"));
        let (message, ours) = refusal(&mut server, "task_transition", arguments);
        let found = ["not allowed", "unknown actor_role"]
            .into_iter()
            .find(|phrase| message.contains(phrase));
        assert_eq!((found, &*ours), (phrase, code), "{message}");
    }
    assert_eq!(
        refusal(&mut server, "task_get", json!({})).1,
        "invalid_argument"
    );
}

#[test]
fn a_finished_task_offers_null_only_with_go_compat() {
    let f = Fixture::with_project(&[task("a", &[]), task("b", &[])]);
    let text = r#""available_transitions":[]"#;
    f.call("task_update", json!({"task_id": "a", "description": text}));
    assert_eq!(f.deliver("a")["available_transitions"], json!([]));
    for (value, offered) in [("1", Value::Null), ("0", json!([]))] {
        let mut command = f.command(&["stdio"]);
        command.env("AGENTFLOW_GO_COMPAT", value);
        let tasks = Client::start(command).call("task_list", json!({}))["tasks"].take();
        assert_eq!(
            (&tasks[0]["available_transitions"], &tasks[0]["description"]),
            (&offered, &json!(text))
        );
        assert_eq!(
            column(&tasks[1]["available_transitions"], "transition"),
            ["start"]
        );
    }
}

#[test]
fn a_repository_with_no_commit_gets_the_go_releases_message_until_it_has_one() {
    let f = Fixture::new();
    std::fs::create_dir(&f.repo).unwrap();
    f.make_project(&[task("a", &[])]);
    let mut server = server(&f, &["--go-compat"]);
    let phase_names = |server: &mut Client| {
        [
            ("project_next_steps", json!({"workdir": f.repo})),
            ("leader_tick", json!({"namespace_id": "p"})),
        ]
        .map(|(tool, arguments)| server.call(tool, arguments)["phase_name"] == "等待首个 commit")
    };
    assert_eq!(phase_names(&mut server), [true; 2]);
    for (tool, arguments) in [
        (
            "task_transition",
            json!({"namespace_id": "p", "task_id": "a", "transition": "start"}),
        ),
        (
            "task_prepare_start",
            json!({"namespace_id": "p", "task_id": "a"}),
        ),
    ] {
        let (message, _) = refusal(&mut server, tool, arguments);
        assert!(message.contains("还没有首个 commit"), "{message}");
    }
    f.commit(&f.repo, &[("README.md", "Hello\n")]);
    assert_eq!(phase_names(&mut server), [false; 2]);
}
