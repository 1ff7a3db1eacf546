//! The tools that create, update and describe DAGs.

use crate::support::*;

fn dag(id: &str, branch: &str) -> Value {
    json!({"dag_id": id, "title": id, "branch": branch})
}

#[test]
fn a_branch_must_be_a_feature_branch_that_git_can_have() {
    let f = Fixture::with_project(&[]);
    f.git(&["branch", "hotfix/old"]);
    for (branch, cause) in [
        ("", "required"),
        ("master", "master"),
        ("a..b", "a..b"),
        ("hotfix", "hotfix/old"),
        ("feat", "feat/d"),
    ] {
        f.refused("invalid_argument", "dag_create", dag("e", branch))
            .mentions(&[cause]);
    }
    f.refused("already_exists", "dag_create", dag("d", "other"));
    f.refused(
        "invalid_argument",
        "dag_update",
        json!({"dag_id": "d", "base_branch": "feat/d"}),
    );
    let both = json!({"dag_id": "e", "title": "E", "branch": "loses", "execution_branch": "wins"});
    assert_eq!(f.call("dag_create", both)["branch"], "wins");
    assert_eq!(f.git(&["branch", "--list", "wins"]), "");
}

#[test]
fn branches_are_fixed_once_a_task_has_started() {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.call(
        "dag_update",
        json!({"dag_id": "d", "branch": "feat/renamed"}),
    );
    f.start("a");
    f.refused(
        "invalid_transition",
        "dag_update",
        json!({"dag_id": "d", "title": "New", "branch": "feat/again"}),
    );
    let same = f.call(
        "dag_update",
        json!({"dag_id": "d", "title": "New", "branch": "feat/renamed", "priority": "p1"}),
    );
    assert_eq!([&same["title"], &same["priority"]], ["New", "P1"]);
}

#[test]
fn status_and_percentages_ignore_cancelled_tasks() {
    let f = Fixture::with_project(&[task("a", &[]), task("b", &[]), task("c", &[])]);
    let report = || f.call("dag_report", json!({"dag_id": "d"}));
    f.transition("c", "cancel");
    f.start("a");
    assert_eq!(report()["dag"]["status"], "in_progress");
    f.transition("a", "reassign");
    assert_eq!(report()["dag"]["status"], "planning");
    f.deliver("a");
    let half = report();
    assert_eq!(
        [
            &half["total_tasks"],
            &half["pending_tasks"],
            &half["completion_pct"]
        ],
        [3, 1, 50]
    );
    f.transition("b", "cancel");
    assert_eq!(report()["dag"]["status"], "done");

    f.call("dag_create", dag("e", "feat/e"));
    f.call(
        "task_create",
        json!({"dag_id": "e", "task_id": "x", "title": "X"}),
    );
    f.transition("x", "cancel");
    assert_eq!(
        column(&f.call("dag_list", json!({}))["dags"], "status"),
        ["done", "cancelled"]
    );
    assert_eq!(
        f.call("dag_report", json!({"dag_id": "e"}))["workers"],
        json!([])
    );
}

#[test]
fn the_graph_lists_edges_by_dependent() {
    let f = Fixture::with_project(&[task("z", &["y", "x"]), task("y", &["x"]), task("x", &[])]);
    let graph = f.call("dag_get", json!({"dag_id": "d", "with": "Graph"}));
    assert_eq!(
        (
            column(&graph["edges"], "from"),
            column(&graph["edges"], "to")
        ),
        (vec!["x", "y", "x"], vec!["y", "z", "z"])
    );
    assert_eq!(
        graph["workers"],
        json!([{"worker_id": "dev", "tasks": ["x", "y", "z"]}])
    );
    for tool in [
        "dag_get",
        "dag_update",
        "dag_report",
        "dag_flowchart",
        "dag_merge",
        "dag_sync",
    ] {
        f.refused("not_found", tool, json!({"dag_id": "other"}));
    }
}

#[test]
fn the_flowchart_keeps_hostile_text_as_text() {
    let hostile =
        json!({"task_id": "end", "title": "\"] --> <b>x</b>\n```", "assigned_worker": "dev"});
    let f = Fixture::with_project(&[hostile, task("next-step", &["end"])]);
    insta::assert_snapshot!(
        f.call("dag_flowchart", json!({"dag_id": "d"}))["flowchart"]
            .as_str()
            .unwrap()
    );
}
