//! The tools that register workers and fill in their prompts.

use crate::support::*;

#[test]
fn an_update_keeps_what_it_leaves_out_and_an_empty_list_clears() {
    let f = Fixture::with_project(&[]);
    f.call(
        "worker_update",
        json!({"worker_id": "dev", "kind": "api", "skills": ["sql"], "task_tags": ["db"]}),
    );
    f.call(
        "worker_update",
        json!({"worker_id": "dev", "kind": "", "skills": [], "provider": " acme ", "model": "m1"}),
    );
    let worker = f.call("worker_get", json!({"worker_id": "dev"}));
    assert_eq!(
        [&worker["kind"], &worker["skills"], &worker["task_tags"]],
        [&json!("api"), &json!([]), &json!(["db"])]
    );
    assert_eq!(
        worker["metadata"],
        json!({"route.provider": "acme", "route.model": "m1"})
    );
}

#[test]
fn invalid_worker_calls_are_refused() {
    let f = Fixture::with_project(&[]);
    f.refused(
        "already_exists",
        "worker_register",
        json!({"worker_id": "dev", "name": "x", "prompt_template": "x"}),
    );
    f.refused(
        "invalid_argument",
        "worker_register",
        json!({"worker_id": "new", "name": "x", "prompt_template": " "}),
    );
    f.refused(
        "invalid_argument",
        "worker_update",
        json!({"worker_id": "dev", "name": "x", "model": "m1"}),
    );
    for tool in [
        "worker_get",
        "worker_update",
        "worker_status",
        "worker_prompt_get",
    ] {
        f.refused("not_found", tool, json!({"worker_id": "deb"}))
            .mentions(&["\"dev\""]);
    }
    f.refused(
        "not_found",
        "worker_prompt_get",
        json!({"worker_id": "dev", "task_id": "none"}),
    );
    f.refused("not_found", "worker_list", json!({"namespace_id": "none"}));
}

#[test]
fn a_worker_is_busy_while_any_of_its_tasks_is_active() {
    let f = Fixture::with_project(&[task("a", &[])]);
    let status = || f.call("worker_status", json!({"worker_id": "dev"}))["status"].clone();
    assert_eq!(status(), "idle");
    f.ready_for_review("a", &[("a.txt", "a")]);
    f.transition("a", "rework");
    assert_eq!(
        column(
            &f.call("worker_list", json!({"brief": true}))["workers"],
            "status"
        ),
        ["busy", "idle", "idle"]
    );
    f.transition("a", "cancel");
    assert_eq!(status(), "idle");
}

#[test]
fn a_prompt_is_filled_in_one_pass() {
    let f = Fixture::with_project(&[
        json!({"task_id": "a", "title": "Use {worker_id}", "assigned_worker": "dev"}),
    ]);
    let template = "{{title}} {branch}<{base_branch}> [{worktree_path}] {json: 1} {task_id";
    f.call(
        "worker_update",
        json!({"worker_id": "dev", "prompt_template": template}),
    );
    let prompt = f.call(
        "worker_prompt_get",
        json!({"worker_id": "dev", "task_id": "a"}),
    );
    assert_eq!(
        prompt["prompt"],
        "{Use {worker_id}} feat/d<main> [] {json: 1} {task_id"
    );
}
