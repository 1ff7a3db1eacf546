//! The tool list: its size, schemas, annotations and roles.

use std::collections::BTreeSet;

use super::{handshake, listed_tools, server};
use crate::support::*;

#[test]
fn the_tool_lists_fit_their_budgets() {
    for (flags, budget) in [
        (&[][..], 44_000),
        (&["--role", "worker"], 8_000),
        (&["--role", "reviewer"], 8_000),
    ] {
        let bytes = json!({"tools": listed_tools(flags)}).to_string().len();
        assert!(bytes <= budget, "{flags:?} lists {bytes} bytes");
    }
    assert!((1..=36).contains(&listed_tools(&["--core"]).len()));
}

#[track_caller]
fn assert_plain(schema: &Value, path: &str) {
    for keyword in schema.as_object().unwrap().keys() {
        let plain = [
            "type",
            "description",
            "enum",
            "items",
            "properties",
            "required",
        ];
        assert!(plain.contains(&&**keyword), "{path} uses {keyword}");
    }
    if schema["type"]
        .as_str()
        .unwrap_or_else(|| panic!("{path} has no single type"))
        == "array"
    {
        assert_plain(&schema["items"], path);
    }
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        assert_plain(property, &format!("{path}.{name}"));
    }
}

#[test]
fn every_tool_has_its_own_name_a_description_and_a_plain_schema() {
    let mut names = BTreeSet::new();
    for tool in listed_tools(&[]) {
        let name = tool["name"].as_str().unwrap();
        let schema = &tool["inputSchema"];
        assert!(names.insert(name.to_owned()), "{name} is declared twice");
        assert!(
            tool["description"].as_str().unwrap().ends_with('.'),
            "{name}"
        );
        assert!(
            schema["type"] == "object" && schema["properties"].is_object(),
            "{name}"
        );
        assert_plain(schema, name);
        let needs_namespace = schema["required"]
            .as_array()
            .is_some_and(|all| all.contains(&json!("namespace_id")));
        assert_eq!(needs_namespace, name == "namespace_delete", "{name}");
    }
}

#[test]
fn tools_that_only_read_say_so() {
    for tool in listed_tools(&[]) {
        let name = tool["name"].as_str().unwrap();
        let read_only = tool["annotations"]["readOnlyHint"] == true;
        let ends_in = |verbs: &[&str]| verbs.iter().any(|verb| name.ends_with(verb));
        // Reading a workflow run also applies its deadlines, so the workflow tools are exempt from
        // this rule.
        if ends_in(&["_get", "_list", "_search", "_report"]) && !name.starts_with("workflow_") {
            assert!(read_only, "{name}");
        } else if ends_in(&[
            "_create",
            "_update",
            "_write",
            "_delete",
            "_tick",
            "_claim",
            "_merge",
            "_transition",
        ]) {
            assert!(!read_only, "{name}");
        }
    }
}

#[test]
fn a_tool_that_writes_says_whether_it_loses_anything_or_reaches_outside() {
    for tool in listed_tools(&[])
        .iter()
        .filter(|tool| tool["annotations"]["readOnlyHint"] != true)
    {
        let name = tool["name"].as_str().unwrap();
        let hints = &tool["annotations"];
        let ends_in = |verbs: &[&str]| verbs.iter().any(|verb| name.ends_with(verb));
        assert_eq!(
            hints["openWorldHint"],
            ends_in(&["workflow_start", "workflow_control"]),
            "{name}"
        );
        let loses = ends_in(&[
            "_update",
            "_delete",
            "_merge",
            "_close",
            "doc_write",
            "dag_plan",
        ]);
        assert_eq!(hints["destructiveHint"], loses, "{name}");
    }
}

#[test]
fn only_on_request_are_tools_marked_as_needing_a_person() {
    let marked = |flags| -> Vec<Value> {
        let is_marked = |tool: &Value| tool["_meta"]["anthropic/requiresUserInteraction"] == true;
        listed_tools(flags)
            .into_iter()
            .filter(is_marked)
            .map(|mut tool| tool["name"].take())
            .collect()
    };
    assert_eq!(marked(&[]), [] as [Value; 0]);
    let asked = marked(&["--ask-first"]);
    assert!(
        asked.contains(&json!("dag_merge")) && !asked.contains(&json!("task_transition")),
        "{asked:?}"
    );
}

#[test]
fn the_tool_list_refuses_a_cursor_that_it_never_gave() {
    let mut server = server(&Fixture::new(), &[]);
    for cursor in [json!("junk"), json!(7)] {
        assert_eq!(
            server.request("tools/list", json!({"cursor": cursor}))["error"]["code"],
            -32602,
            "{cursor}"
        );
    }
    assert!(server.request("tools/list", json!({"cursor": null}))["result"]["tools"].is_array());
}

#[test]
fn a_role_may_call_exactly_the_tools_it_is_offered() {
    let f = Fixture::new();
    for role in ["worker", "reviewer"] {
        let offered = Value::from(listed_tools(&["--role", role]));
        let offered = column(&offered, "name");
        let mut server = server(&f, &["--role", role]);
        assert!(offered.contains(&"task_claim") && !offered.contains(&"dag_merge"));
        for name in column(&listed_tools(&[]).into(), "name") {
            let is_barred = server
                .try_call(name, json!({}))
                .is_err_and(|refusal| refusal.code == "wrong_role");
            assert_eq!(is_barred, !offered.contains(&name), "{role}: {name}");
        }
    }
}

#[test]
fn core_shortens_the_list_but_forbids_nothing() {
    let f = Fixture::with_project(&[]);
    assert!(!column(&listed_tools(&["--core"]).into(), "name").contains(&"namespace_get"));
    assert_eq!(
        server(&f, &["--core"]).call("namespace_get", json!({}))["id"],
        "p"
    );
}

#[test]
fn the_instructions_fit_a_host_and_name_only_tools_that_are_offered() {
    let f = Fixture::new();
    let all = Value::from(listed_tools(&[]));
    for flags in [
        &["--core"][..],
        &["--role", "worker"],
        &["--role", "reviewer"],
    ] {
        let hello = handshake(&mut server(&f, flags), "2025-11-25", "test");
        let text = hello["instructions"].as_str().unwrap();
        let offered = Value::from(listed_tools(flags));
        assert!(text.len() <= 2000 && text.contains("task_claim"), "{text}");
        for name in column(&all, "name")
            .into_iter()
            .filter(|name| text.contains(&format!("{name} ")))
        {
            assert!(
                column(&offered, "name").contains(&name),
                "{flags:?} does not offer {name}"
            );
        }
    }
}
