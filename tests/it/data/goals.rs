//! The backlog of goals, and promoting a goal to a DAG.

use super::{assert_contains, namespace};
use crate::support::*;

fn listed(f: &Fixture, filter: Value) -> String {
    column(&f.call("goal_list", filter)["goals"], "id").join(" ")
}

#[test]
fn a_default_id_follows_the_highest_number() {
    let f = namespace();
    for (given, id) in [
        ("", "G-1"),
        ("G-41", "G-41"),
        ("G-9x", "G-9x"),
        ("G-5", "G-5"),
        ("", "G-42"),
    ] {
        assert_eq!(
            f.call("goal_create", json!({"goal_id": given, "title": "T"}))["goal"]["id"],
            id
        );
    }
    f.refused(
        "already_exists",
        "goal_create",
        json!({"goal_id": "G-5", "title": "T"}),
    )
    .mentions(&["goal_update"]);
    f.refused(
        "invalid_argument",
        "goal_create",
        json!({"goal_id": "a\nb", "title": "T"}),
    );
    f.refused("not_found", "goal_get", json!({"goal_id": "g-41"}))
        .mentions(&["\"G-41\""]);
}

#[test]
fn the_backlog_is_by_priority_then_age_and_can_be_filtered() {
    let f = namespace();
    for (id, priority, tag) in [
        ("z", 0, "ui"),
        ("a", 0, "db"),
        ("top", 9, "db"),
        ("low", -3, "x"),
        ("no", 9, "ui"),
    ] {
        f.call(
            "goal_create",
            json!({"goal_id": id, "title": id, "priority": priority, "tags": [tag]}),
        );
    }
    f.call("goal_update", json!({"goal_id": "no", "status": "Dropped"}));
    f.call("goal_update", json!({"goal_id": "a", "status": "deferred"}));
    assert_eq!(listed(&f, json!({})), "top z a low");
    assert_eq!(
        listed(&f, json!({"status": ["dropped", "deferred"]})),
        "no a"
    );
    assert_eq!(listed(&f, json!({"tags": ["x", "ui"]})), "z low");
    assert_eq!(listed(&f, json!({"priority_gte": 0})), "top z a");
    let page = f.call("goal_list", json!({"limit": 1, "brief": true}));
    assert_contains(&page, json!({"namespace_id": "p", "total": 4}));
    assert_eq!(
        page["goals"],
        json!([{"id": "top", "title": "top", "status": "pending"}])
    );
}

#[test]
fn an_update_replaces_what_it_gives_and_merges_metadata() {
    let f = namespace();
    let fields = json!({"title": "Old", "description": "why", "context": "where", "priority": 4, "tags": ["a"],
        "metadata": {"one": "1", "two": "2"}});
    f.call("goal_create", fields);
    let changes = json!({"goal_id": "G-1", "context": "", "priority": 0, "tags": [], "metadata": {"two": "II"}});
    let updated = f.call("goal_update", changes);
    let expected = json!({"title": "Old", "description": "why", "context": "", "priority": 0, "tags": [],
        "metadata": {"one": "1", "two": "II"}});
    assert_contains(&updated["goal"], expected);
    assert_eq!(f.call("goal_get", json!({"goal_id": "G-1"})), updated);
    for wrong in [
        json!({"title": " "}),
        json!({"status": "done"}),
        json!({"status": "promoted"}),
    ] {
        let mut arguments = wrong;
        arguments["goal_id"] = json!("G-1");
        f.refused("invalid_argument", "goal_update", arguments);
    }
}

#[test]
fn promotion_derives_the_dag_from_the_goal_and_finds_it_a_free_id() {
    let f = Fixture::with_project(&[]);
    f.call(
        "dag_create",
        json!({"dag_id": "dag-G-1", "title": "In the way", "branch": "one"}),
    );
    for (n, priority, dag, urgency) in [
        (1, 100, "dag-G-1-2", "P0"),
        (2, 99, "dag-G-2", "P1"),
        (3, 49, "dag-G-3", "P2"),
    ] {
        f.call(
            "goal_create",
            json!({"title": "Wanted", "priority": priority}),
        );
        assert_contains(
            &f.call("goal_promote", json!({"goal_id": format!("G-{n}")})),
            json!({"goal": {"status": "promoted", "dag_id": dag}, "actions": ["task_create", "task_create_batch"],
                "dag": {"id": dag, "title": "Wanted", "branch": format!("feature/{dag}"), "base_branch": "main",
                    "priority": urgency, "status": "planning"}}),
        );
    }
    assert!(
        f.snapshot()
            .iter()
            .any(|row| row.starts_with("dags") && row.contains("source_goal_id"))
    );
    assert_eq!(listed(&f, json!({})), "");
}

#[test]
fn a_default_that_cannot_be_used_is_refused_with_the_argument_that_replaces_it() {
    let f = Fixture::with_project(&[]);
    for (id, code, argument) in [
        ("dark mode", "invalid_argument", "execution_branch"),
        (&"g".repeat(128), "limit_exceeded", "dag_id"),
    ] {
        f.call("goal_create", json!({"goal_id": id, "title": "Wanted"}));
        f.refused(code, "goal_promote", json!({"goal_id": id}))
            .mentions(&[argument]);
        f.call("goal_promote", json!({"goal_id": id, argument: argument}));
    }
}

#[test]
fn a_goal_is_promoted_once_and_a_refusal_leaves_it_open() {
    let f = Fixture::with_project(&[]);
    f.call("goal_create", json!({"title": "Wanted"}));
    f.refused(
        "already_exists",
        "goal_promote",
        json!({"goal_id": "G-1", "dag_id": "d"}),
    );
    f.refused(
        "invalid_argument",
        "goal_promote",
        json!({"goal_id": "G-1", "execution_branch": "two words"}),
    );
    f.call(
        "goal_update",
        json!({"goal_id": "G-1", "status": "dropped"}),
    );
    f.refused(
        "invalid_transition",
        "goal_promote",
        json!({"goal_id": "G-1"}),
    )
    .mentions(&["goal_update"]);
    f.call(
        "goal_update",
        json!({"goal_id": "G-1", "status": "deferred"}),
    );

    let chosen = json!({"goal_id": "G-1", "dag_id": "e", "dag_title": "E", "priority": "p3", "execution_branch": "x"});
    let dag = &f.call("goal_promote", chosen)["dag"];
    assert_contains(
        dag,
        json!({"id": "e", "title": "E", "priority": "P3", "branch": "x"}),
    );
    f.refused(
        "invalid_transition",
        "goal_promote",
        json!({"goal_id": "G-1"}),
    )
    .mentions(&["\"e\""]);
    f.refused(
        "invalid_transition",
        "goal_update",
        json!({"goal_id": "G-1", "status": "pending"}),
    );
    assert_eq!(
        f.call("goal_update", json!({"goal_id": "G-1", "title": "Renamed"}))["goal"]["status"],
        "promoted"
    );
}
