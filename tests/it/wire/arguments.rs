//! How tool arguments are converted, defaulted and refused.

use super::server;
use crate::support::*;

fn with_namespace() -> Fixture {
    let f = Fixture::new();
    f.call("namespace_create", json!({"id": "p", "name": "P"}));
    f
}

fn ignored(reply: &Value) -> Vec<&str> {
    let warnings = reply["warnings"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(Value::as_str);
    warnings
        .filter(|warning| warning.starts_with("Ignored"))
        .collect()
}

#[test]
fn numbers_booleans_lists_and_objects_may_come_as_strings() {
    let f = with_namespace();
    let made = f.call(
        "task_create",
        json!({"task_id": "a", "title": "A", "priority": " 7 ", "estimated_hours": "1.5", "tags": "one",
               "output_files": " [\"x\", \"y\"]", "metadata": "{\"size\": 3, \"urgent\": true, \"gone\": null}"}),
    );
    assert_eq!(
        (&made["priority"], &made["estimated_hours"]),
        (&json!(7), &json!(1.5))
    );
    assert_eq!(
        (&made["tags"], &made["output_files"]),
        (&json!(["one"]), &json!(["x", "y"]))
    );
    assert_eq!(made["metadata"], json!({"size": "3", "urgent": "true"}));
    f.call(
        "task_create",
        json!({"task_id": "b", "title": "B", "depends_on": "a"}),
    );
    assert_eq!(
        column(
            &f.call("task_query", json!({"ready_only": "True"}))["tasks"],
            "id"
        ),
        ["a"]
    );
}

#[test]
fn a_fraction_is_cut_off_an_integer() {
    let f = with_namespace();
    assert_eq!(
        f.call(
            "task_create",
            json!({"task_id": "a", "title": "A", "priority": 2.9})
        )["priority"],
        2
    );
    assert_eq!(
        f.call(
            "task_create",
            json!({"task_id": "b", "title": "B", "priority": "-2.9"})
        )["priority"],
        -2
    );
}

#[test]
fn text_is_never_parsed() {
    let f = with_namespace();
    let made = f.call(
        "task_create",
        json!({"task_id": "3", "title": "null", "description": "{\"a\": 1}", "tags": "[WIP] a, b",
               "acceptance_criteria": ["[\"x\"]"], "metadata": {"camelKey": "[1]"}}),
    );
    assert_eq!(
        (&made["id"], &made["title"], &made["description"]),
        (&json!("3"), &json!("null"), &json!("{\"a\": 1}"))
    );
    assert_eq!(
        (&made["tags"], &made["acceptance_criteria"]),
        (&json!(["[WIP] a, b"]), &json!(["[\"x\"]"]))
    );
    assert_eq!(made["metadata"], json!({"camelKey": "[1]"}));
}

#[test]
fn null_and_an_empty_string_leave_a_list_alone_and_an_empty_list_clears_it() {
    let f = with_namespace();
    f.call(
        "worker_register",
        json!({"worker_id": "w", "name": "W", "prompt_template": "Go", "skills": ["css"]}),
    );
    for (given, kept) in [
        (json!(null), json!(["css"])),
        (json!(""), json!(["css"])),
        (json!("[]"), json!([])),
    ] {
        assert_eq!(
            f.call("worker_update", json!({"worker_id": "w", "skills": given}))["skills"],
            kept
        );
    }
}

#[test]
fn items_of_a_batch_are_coerced_too_and_a_repeated_typo_is_named_once() {
    let f = with_namespace();
    let second =
        json!({"taskID": "b", "Title": "B", "dependsOn": "a", "priority": "4", "tagz": []})
            .to_string();
    let made = f.call(
        "task_create_batch",
        json!({"tasks": [{"taskId": "a", "title": "A", "tagz": []}, second]}),
    );
    assert_eq!(
        (
            &made["tasks"][1]["depends_on"],
            &made["tasks"][1]["priority"]
        ),
        (&json!(["a"]), &json!(4))
    );
    assert_eq!(
        ignored(&made),
        ["Ignored `tasks[0].tagz`: no such argument (did you mean `tags`?)."]
    );
    let alone = f.call(
        "task_create_batch",
        json!({"tasks": {"task_id": "c", "title": "C"}}),
    );
    assert_eq!(column(&alone["tasks"], "id"), ["c"]);
}

#[test]
fn an_enum_takes_any_letter_case() {
    let f = with_namespace();
    f.call("task_create", json!({"task_id": "a", "title": "A"}));
    assert_eq!(
        f.call(
            "task_transition",
            json!({"task_id": "a", "transition": " CANCEL"})
        )["state"],
        "cancelled"
    );
    assert_eq!(
        f.call(
            "task_list",
            json!({"states": ["Cancelled", "reviewPending"]})
        )["total"],
        1
    );
    f.refused("invalid_argument", "task_list", json!({"states": "open"}))
        .mentions(&["states", "review_pending"]);
}

#[test]
fn a_date_may_have_slashes_or_be_a_timestamp() {
    let f = with_namespace();
    for date in ["2026/12/25", "2026-12-25T09:30:00Z"] {
        assert_eq!(
            f.call("leader_diary_write", json!({"date": date, "content": "x"}))["date"],
            "2026-12-25"
        );
    }
}

#[test]
fn the_exact_name_wins_over_another_spelling() {
    let f = with_namespace();
    let made = f.call(
        "task_create",
        json!({"taskId": "camel", "task_id": "snake", "TaskId": "pascal", "title": "A"}),
    );
    assert_eq!((&made["id"], ignored(&made).len()), (&json!("snake"), 2));
}

#[test]
fn all_the_arguments_may_come_as_one_string() {
    let f = with_namespace();
    assert_eq!(
        f.client()
            .call("namespace_get", json!("{\"namespace_id\": \"p\"}"))["name"],
        "P"
    );
    assert_eq!(
        f.client()
            .try_call("namespace_get", json!(["p"]))
            .unwrap_err()
            .code,
        "invalid_argument"
    );
}

#[test]
fn an_unusable_value_is_refused_by_name_with_what_would_be_right() {
    let f = with_namespace();
    for (key, value, wanted) in [
        ("title", json!(" \n"), "blank"),
        ("title", json!(null), "missing"),
        ("title", json!(5), "a string"),
        ("priority", json!("high"), "an integer"),
        ("priority", json!(1e30), "at most"),
        ("estimated_hours", json!("NaN"), "a number"),
        ("tags", json!({"a": 1}), "a list"),
        ("tags", json!([["a"]]), "a string"),
        ("metadata", json!("{\"a\": "), "not valid JSON"),
        ("metadata", json!({"a": {"b": 1}}), "metadata.a"),
        (
            "metadata",
            json!({"shape": {"path": "x"}}),
            "\"shape.path\"",
        ),
    ] {
        let mut arguments = json!({"task_id": "a", "title": "A"});
        arguments[key] = value;
        f.refused("invalid_argument", "task_create", arguments)
            .mentions(&[key, wanted]);
    }
    let batch = json!({"tasks": [{"task_id": "a", "title": "A"}, {"task_id": "b"}]});
    f.refused("invalid_argument", "task_create_batch", batch)
        .mentions(&["tasks[1].title"]);
}

#[test]
fn half_a_character_is_refused_by_its_path() {
    let f = with_namespace();
    let tasks = r#"[{"task_id": "a", "title": "A"}, {"task_id": "b", "title": "B", "tags": ["x", "y\ud800"]}]"#;
    let run = f.cli(&[
        "call",
        "task_create_batch",
        &format!(r#"{{"namespace_id": "p", "tasks": {tasks}}}"#),
    ]);
    assert!(
        run.code == 1
            && run
                .stderr
                .contains("`tasks[1].tags[1]` is invalid: it contains an unpaired surrogate"),
        "{run:?}"
    );
}

#[test]
fn a_refusal_names_the_arguments_that_were_ignored() {
    with_namespace()
        .refused("invalid_argument", "task_get", json!({"id": "a"}))
        .mentions(&["task_id", "Ignored `id`"]);
}

#[test]
fn the_namespace_comes_from_the_directory_except_for_a_deletion() {
    let f = Fixture::with_project(&[task("a", &[])]);
    let mut inside = server(&f, &[]);
    assert_eq!(
        inside.call("task_get", json!({"task_id": "a"}))["namespace_id"],
        "p"
    );
    let refusal = inside
        .try_call("namespace_delete", json!({"confirm": true}))
        .unwrap_err();
    assert_eq!(refusal.mentions(&["namespace_id"]).code, "invalid_argument");
    assert_eq!(
        inside
            .try_call("namespace_get", json!({"namespaceId": "other"}))
            .unwrap_err()
            .code,
        "not_found"
    );

    let refusal = f
        .client()
        .try_call("task_get", json!({"task_id": "a"}))
        .unwrap_err();
    assert_eq!(
        refusal.mentions(&["namespace_id", "namespace_list"]).code,
        "invalid_argument"
    );
}

#[test]
fn a_namespace_given_to_a_tool_that_has_none_is_only_a_warning() {
    let pong = Fixture::new().call("flow_ping", json!({"namespace_id": "p"}));
    assert_eq!(
        pong["warnings"],
        json!(["Ignored `namespace_id`: no such argument."])
    );
}
