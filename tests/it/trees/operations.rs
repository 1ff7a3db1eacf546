//! The `run_operation` action, which runs a trusted command from a behavior tree.

use super::*;

fn run_operation(name: &str) -> Value {
    json!({"type": "Action", "properties": {"fn": "run_operation", "operation": name}})
}

#[test]
fn an_operation_runs_in_the_tasks_worktree_or_else_the_repository() {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.configure(&format!(
        "[operations.where]\nrun = {}",
        f.script("where", "echo \"$(pwd -P) [$AGENTFLOW_TASK_ID]\"")
    ));
    let worktree = f.start("a");
    save_tree(&f, "t", run_operation("where"));
    let output = |board: &Value| {
        board["last_operation_output"]
            .as_str()
            .unwrap()
            .trim()
            .to_owned()
    };
    assert_eq!(
        output(&tick(&f, "t", json!({"task_id": "a"}))["blackboard"]),
        format!("{} [a]", worktree.display())
    );
    assert_eq!(
        output(&act(&f, "run_operation", json!({"operation_id": "where"}))),
        format!("{} []", f.repo.display())
    );
}

#[test]
fn a_failing_operation_fails_the_action_and_can_be_retried() {
    let f = Fixture::with_project(&[]);
    let flaky = f.script(
        "flaky",
        "test -e once || { touch once; echo not yet; exit 4; }",
    );
    f.configure(&format!("[operations.flaky]\nrun = {flaky}"));
    save_tree(
        &f,
        "t",
        json!({"type": "Retry", "children": [run_operation("flaky")]}),
    );
    let reply = tick(&f, "t", json!({}));
    assert_has(
        &reply,
        json!({"status": "success", "errors": [{"fn": "run_operation", "code": "check_failed"}]}),
    );
    assert!(
        reply["errors"][0]["message"]
            .as_str()
            .unwrap()
            .contains("not yet")
    );
}

#[test]
fn nothing_untrusted_unregistered_or_external_runs() {
    let f = Fixture::with_project(&[]);
    let config = format!(
        "[operations.mark]\nrun = {}\nexternal = true\n",
        f.script("mark", "touch ran")
    );
    f.write(&f.repo, &[("agentflow.toml", &config)]);
    fails(
        &f,
        "config_untrusted",
        "run_operation",
        json!({"operation_id": "mark"}),
    );
    f.configure(&config);
    fails(
        &f,
        "invalid_argument",
        "run_operation",
        json!({"operation_id": "mark"}),
    );
    fails(
        &f,
        "not_found",
        "run_operation",
        json!({"operation_id": "touch ran"}),
    );
    fails(&f, "invalid_argument", "run_operation", json!({}));
    assert!(!f.repo.join("ran").exists());
}

#[test]
fn the_worker_tree_cannot_bypass_a_check() {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.configure(&format!(
        "[operations.no]\nrun = {}\n[review]\nchecks = [\"no\"]",
        f.script("no", "exit 1")
    ));
    f.commit(f.start("a"), &[("a.txt", "one\n")]);
    let reply = tick(
        &f,
        "worker-default",
        json!({"task_id": "a", "worker_id": "dev"}),
    );
    assert_has(
        &reply,
        json!({"status": "failure", "errors": [{"fn": "task_submit_for_review", "code": "check_failed"}]}),
    );
    assert_eq!(f.state("a"), "executing");
}
