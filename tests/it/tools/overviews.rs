//! The tools that summarize a project: its next tasks, blockers and reports.

use crate::support::*;

/// Returns every item of a list, fetched `limit` at a time.
fn paged(f: &Fixture, tool: &str, key: &str, limit: usize) -> Value {
    let mut items = Vec::new();
    let mut cursor = json!("");
    while !cursor.is_null() {
        let page = f.call(tool, json!({"limit": limit, "cursor": cursor}));
        items.extend(page[key].as_array().unwrap().clone());
        cursor = page["next_cursor"].clone();
        assert_eq!(cursor.is_null(), page["total"] == items.len(), "{page}");
    }
    items.into()
}

fn busy_project() -> Fixture {
    let urgent =
        json!({"task_id": "urgent", "title": "U", "assigned_worker": "dev2", "priority": 5});
    let f = Fixture::with_project(&[
        task("done", &[]),
        task("again", &["done"]),
        task("dropped", &[]),
        task("after", &["urgent", "dropped", "done", "again"]),
        task("last", &["after"]),
        task("plain", &[]),
        urgent,
    ]);
    f.deliver("done");
    f.ready_for_review("again", &[("again.txt", "x")]);
    f.transition("again", "rework");
    f.transition("dropped", "cancel");
    f
}

#[test]
fn waiting_tasks_come_ready_first_then_by_priority_at_any_page_size() {
    let f = busy_project();
    let whole = f.call("project_next_tasks", json!({}))["tasks"].clone();
    assert_eq!(
        column(&whole, "task_id"),
        ["urgent", "again", "plain", "after", "last"]
    );
    assert_eq!(
        [&whole[1]["worker_busy"], &whole[2]["worker_busy"]],
        [false, true]
    );
    assert_eq!(whole[3]["reason"], "blocked by: urgent, dropped, again");
    for limit in 1..=3 {
        assert_eq!(paged(&f, "project_next_tasks", "tasks", limit), whole);
    }
}

#[test]
fn blockers_page_and_point_out_a_cancelled_dependency() {
    let f = busy_project();
    let whole = f.call("project_blockers", json!({}))["blockers"].clone();
    assert_eq!(
        column(&whole, "blocked_by"),
        ["urgent", "dropped", "again", "after"]
    );
    let hinted: Vec<bool> = whole
        .as_array()
        .unwrap()
        .iter()
        .map(|blocker| blocker.get("hint").is_some())
        .collect();
    assert_eq!(hinted, [false, true, false, false]);
    for limit in 1..=3 {
        assert_eq!(paged(&f, "project_blockers", "blockers", limit), whole);
    }
}

#[test]
fn inspect_puts_a_task_in_rework_in_two_buckets() {
    let f = busy_project();
    let seen = f.call(
        "project_inspect",
        json!({"dag_id": "d", "task_id": "again"}),
    );
    let bucket = |name: &str| column(&seen["dags"][0][name], "task_id").join(" ");
    assert_eq!(
        [
            "ready_tasks",
            "blocked_tasks",
            "active_tasks",
            "done_task_items"
        ]
        .map(bucket),
        ["again plain urgent", "after last", "again", "done"]
    );
    assert_eq!(
        [
            &seen["summary"]["ready_count"],
            &seen["summary"]["running_count"],
            &seen["project"]["total_tasks"]
        ],
        [3, 1, 7]
    );
    assert_eq!(
        [
            &seen["task_runtime"]["status"],
            &seen["dag_detail"]["dag"]["id"]
        ],
        ["clean", "d"]
    );
    f.refused("not_found", "project_inspect", json!({"task_id": "nobody"}));
}

#[test]
fn the_report_leaves_out_tasks_without_a_dag() {
    let f = busy_project();
    f.call(
        "task_create",
        json!({"task_id": "loose", "title": "L", "assigned_worker": "rev"}),
    );
    let report = f.call("project_report", json!({}));
    assert_eq!(
        [
            &report["total_tasks"],
            &report["executing_tasks"],
            &report["pending_tasks"]
        ],
        [7, 1, 4]
    );
    assert_eq!(column(&report["workers"], "worker_id"), ["dev", "dev2"]);
    for tool in [
        "project_report",
        "project_inspect",
        "project_blockers",
        "project_next_tasks",
        "dag_list",
        "task_list",
    ] {
        f.refused("not_found", tool, json!({"namespace_id": "other"}));
    }
}
