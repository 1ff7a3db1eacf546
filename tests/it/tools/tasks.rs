//! The tools that create, query, update and diff tasks.

use crate::support::*;

fn batch(tasks: &[Value]) -> Value {
    json!({"dag_id": "d", "tasks": tasks})
}

#[test]
fn a_faulty_batch_stores_nothing_and_names_the_fault() {
    let f = Fixture::with_project(&[task("old", &[])]);
    let fine = task("fine", &[]);
    for (code, faulty, cause) in [
        ("already_exists", task("old", &[]), "old"),
        ("invalid_argument", task("fine", &[]), "more than once"),
        ("not_found", task("x", &["olde"]), "\"old\""),
        ("dependency_cycle", task("x", &["x"]), "x -> x"),
        (
            "invalid_argument",
            json!({"task_id": "x", "title": "X", "model": "m"}),
            "tasks[1]",
        ),
    ] {
        f.refused(code, "task_create_batch", batch(&[fine.clone(), faulty]))
            .mentions(&[cause]);
    }
    f.refused("invalid_argument", "task_create_batch", batch(&[]));
    f.refused(
        "not_found",
        "task_create_batch",
        json!({"dag_id": "other", "tasks": [fine]}),
    );
}

#[test]
fn only_a_batch_may_depend_on_another_dag() {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.call(
        "dag_create",
        json!({"dag_id": "e", "title": "E", "branch": "feat/e"}),
    );
    f.refused(
        "invalid_argument",
        "task_create",
        json!({"dag_id": "e", "task_id": "b", "title": "B", "depends_on": ["a"]}),
    );
    let made = f.call(
        "task_create_batch",
        json!({"dag_id": "e", "tasks": [task("b", &["a", "a"])], "brief": true}),
    );
    assert_eq!(
        made["tasks"],
        json!([{"id": "b", "title": "Task b", "state": "assigned"}])
    );
    assert_eq!(
        f.call("task_query", json!({"dag_id": "e"}))["tasks"][0]["blocked_by"],
        json!(["a"])
    );
    f.deliver("a");
    let started = f.transition("b", "start");
    assert!(
        started["warnings"][0]
            .as_str()
            .unwrap()
            .contains("not on feat/e"),
        "{started}"
    );
}

#[test]
fn the_servers_metadata_keys_cannot_be_set_at_creation() {
    let f = Fixture::with_project(&[]);
    let metadata =
        json!({"git.worktree_path": "/elsewhere", "review.commit": "abc", "note": "kept"});
    let made = f.call(
        "task_create",
        json!({"dag_id": "d", "task_id": "a", "title": "A", "metadata": metadata}),
    );
    assert_eq!(made["metadata"], json!({"note": "kept"}));
    assert!(
        made["warnings"][0]
            .as_str()
            .unwrap()
            .contains("git.worktree_path")
    );
    let history = f.call("task_history", json!({"task_id": "a"}));
    assert_eq!(
        [
            &history["history"][0]["reason"],
            &history["history"][0]["metadata"]["note"]
        ],
        ["task created", "kept"]
    );
}

#[test]
fn a_query_needs_every_tag_and_pages_with_its_total() {
    let tagged = |id: &str, tags: &[&str]| json!({"task_id": id, "title": id, "tags": tags, "priority": tags.len()});
    let f = Fixture::with_project(&[
        tagged("c", &["x", "y"]),
        tagged("b", &["x"]),
        tagged("a", &["y", "x", "z"]),
    ]);
    let first = f.call("task_query", json!({"tags": ["x", "y"], "limit": 1}));
    assert_eq!(
        (column(&first["tasks"], "id"), &first["total"]),
        (vec!["a"], &json!(2))
    );
    let second = f.call(
        "task_query",
        json!({"tags": ["x", "y"], "limit": 1, "cursor": first["next_cursor"]}),
    );
    assert_eq!(
        (column(&second["tasks"], "id"), &second["next_cursor"]),
        (vec!["c"], &Value::Null)
    );
    assert_eq!(
        column(
            &f.call("task_query", json!({"priority_gte": 3}))["tasks"],
            "id"
        ),
        ["a"]
    );
    f.refused("invalid_argument", "task_list", json!({"cursor": "page 2"}));
    f.refused(
        "invalid_argument",
        "task_list",
        json!({"states": ["finished"]}),
    );
}

#[test]
fn a_huge_metadata_value_is_cut_harder_in_lists() {
    let f = Fixture::with_project(&[
        json!({"task_id": "a", "title": "A", "metadata": {"log": "长".repeat(50_000)}}),
    ]);
    let length = |task: &Value| task["metadata"]["log"].as_str().unwrap().len();
    assert!((32_000..=32_768).contains(&length(&f.call("task_list", json!({}))["tasks"][0])));
    assert!((102_000..=102_400).contains(&length(&f.call("task_get", json!({"task_id": "a"})))));
    f.call(
        "task_update",
        json!({"task_id": "a", "assigned_worker": "dev"}),
    );
    f.start("a");
    assert!(length(&f.call("worktree_get", json!({"task_id": "a"}))) <= 102_400);
    let of_status = f.call("git_status", json!({"task_id": "a"}))["task_metadata"].take();
    assert!(length(&json!({"metadata": of_status})) <= 102_400);
}

#[test]
fn an_update_rewires_the_plan_but_closes_no_cycle() {
    let f = Fixture::with_project(&[task("a", &[]), task("b", &["a"]), task("c", &["b"])]);
    let ready = || {
        column(
            &f.call("task_query", json!({"ready_only": true}))["tasks"],
            "id",
        )
        .join(" ")
    };
    f.refused(
        "dependency_cycle",
        "task_update",
        json!({"task_id": "a", "depends_on": ["c"]}),
    )
    .mentions(&["a -> c -> b -> a"]);
    f.refused(
        "not_found",
        "task_update",
        json!({"task_id": "a", "depends_on": ["nobody"]}),
    );
    let edit = json!({"task_id": "b", "depends_on": [], "description": "Now free", "assigned_worker": "dev2"});
    let edited = f.call("task_update", edit);
    assert_eq!(
        [
            &edited["title"],
            &edited["description"],
            &edited["assigned_worker"]
        ],
        ["Task b", "Now free", "dev2"]
    );
    f.call("task_update", json!({"task_id": "a", "depends_on": ["c"]}));
    assert_eq!(ready(), "b");
    f.deliver("b");
    assert_eq!(ready(), "c");
    f.refused(
        "invalid_transition",
        "task_update",
        json!({"task_id": "b", "title": "Too late"}),
    );
}

#[test]
fn the_pages_of_a_diff_join_to_what_git_prints() {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.refused("not_found", "task_diff", json!({"task_id": "a"}));
    let lines = "многа букв\n".repeat(4_000);
    let one_line = "语".repeat(20_000);
    f.ready_for_review(
        "a",
        &[("docs/lines.txt", &lines), ("one-line.txt", &one_line)],
    );
    let whole = |path: &str| {
        let mut text = String::new();
        let mut cursor = json!("");
        while !cursor.is_null() {
            let page = f.call(
                "task_diff",
                json!({"task_id": "a", "path": path, "cursor": cursor}),
            );
            text += page["diff"].as_str().unwrap();
            cursor = page["next_cursor"].clone();
        }
        text.trim().to_owned()
    };
    let shown = &f.call("task_get", json!({"task_id": "a"}))["metadata"];
    let commit = shown["review.commit"].as_str().unwrap();
    assert_eq!(shown["review.diff_truncated"], "true");
    assert_eq!(whole(""), f.git(&["diff", "main", commit]));
    assert_eq!(
        whole("./docs"),
        f.git(&["diff", "main", commit, "--", "docs"])
    );
    for (tool, args) in [
        ("task_history", json!({"task_id": "a"})),
        ("project_inspect", json!({"task_id": "a", "dag_id": "d"})),
    ] {
        assert!(
            !f.call(tool, args).to_string().contains("многа"),
            "{tool} carries the diff"
        );
    }
}

#[test]
fn a_plan_or_batch_with_too_many_dependencies_is_refused() {
    let f = Fixture::with_project(&[]);
    let ids = Vec::from_iter((0..640).map(|number| format!("t{number}")));
    let section = |(at, id)| format!("## Task {id}: T\nAfter: {}\n", ids[..at].join(","));
    let plan: String = ids.iter().enumerate().map(section).collect();
    f.refused("limit_exceeded", "dag_plan", json!({"plan": plan}))
        .mentions(&["200,000"]);
    let item = |(at, id)| json!({"task_id": id, "title": "T", "depends_on": ids[..at]});
    let tasks = Vec::from_iter(ids.iter().enumerate().map(item));
    f.refused(
        "limit_exceeded",
        "task_create_batch",
        json!({"dag_id": "d", "tasks": tasks}),
    )
    .mentions(&["200,000"]);
}
