//! Snapshots of the terminal views, and how they find the project.

use regex_lite::Regex;

use super::*;

/// Creates a project with tasks in every state, and a second DAG that waits to be merged.
fn busy_project() -> Fixture {
    let titled = |id, title: &str, depends_on| {
        let mut item = task(id, depends_on);
        item["title"] = json!(title);
        item
    };
    let f = Fixture::with_project(&[
        titled("schema", "Add the orders table", &[]),
        titled("api", "订单接口", &["schema"]),
        titled("form", "Order form", &["schema"]),
        titled("mail", "确认邮件 (HTML)", &[]),
        titled("docs", "Describe ordering", &[]),
        titled("e2e", "Test the whole flow", &["api", "form"]),
    ]);
    f.call(
        "dag_create",
        json!({"dag_id": "修复", "title": "A quick fix", "branch": "fix/typo"}),
    );
    f.call(
        "task_create_batch",
        json!({"dag_id": "修复", "tasks": [task("typo", &[])]}),
    );
    f.deliver("typo");
    f.deliver("schema");
    let plan = json!({"task_id": "api", "description": "Two routes.\n\nNo paging yet.",
        "acceptance_criteria": ["POST /orders gives 201", "Errors are JSON,\nwith a code"]});
    f.call("task_update", plan);
    f.ready_for_review("api", &[("README.md", "-- orders\n")]);
    let reason = json!({"actor": "rev", "reason": "Missing the 404 case."});
    f.call(
        "task_transition",
        json!({"task_id": "api", "transition": "rework", "metadata": reason}),
    );
    f.ready_for_review("api", &[("api.txt", "404\n")]);
    for (task_id, agent_id) in [("form", "alice"), ("mail", "小明")] {
        f.call(
            "task_claim",
            json!({"task_id": task_id, "agent_id": agent_id}),
        );
    }
    f.call(
        "task_worker_sync",
        json!({"task_id": "mail", "worker_agent_id": "小明", "event": "lost"}),
    );
    f
}

/// Returns the command's output, with values that vary masked.
fn steady(f: &Fixture, args: &[&str]) -> String {
    let output = f.cli_ok(args);
    let changing = [
        (r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d", "YYYY-MM-DD hh:mm:ss"),
        (r"\b[0-9a-f]{40}\b", "[commit]"),
        (r"\S+\.agentflow-worktrees\S+", "[worktree]"),
        (r"(?m) \d+[sm]$", " [age]"),
    ];
    changing.iter().fold(output, |text, (from, to)| {
        Regex::new(from)
            .unwrap()
            .replace_all(&text, *to)
            .into_owned()
    })
}

#[test]
fn the_views_of_a_busy_project() {
    let f = busy_project();
    insta::assert_snapshot!("status", steady(&f, &["status"]));
    insta::assert_snapshot!("show", steady(&f, &["show", "api"]));
    insta::assert_snapshot!("log", steady(&f, &["log", "-n", "8"]));
}

#[test]
fn the_views_of_a_new_project() {
    let f = Fixture::with_project(&[]);
    insta::assert_snapshot!(
        "new_project",
        steady(&f, &["status"]) + &steady(&f, &["log"])
    );
}

#[test]
fn the_project_is_found_from_a_worktree_or_named() {
    let f = Fixture::with_project(&[task("a", &[])]);
    let worktree = f.start("a");
    let shown = Run::of(f.command(&["show", "a", "--json"]).current_dir(&worktree)).ok();
    assert_eq!(
        serde_json::from_str::<Value>(&shown).unwrap()["worktree_path"],
        json!(worktree)
    );
    let outside = Run::of(f.command(&["status"]).current_dir(&f.home));
    assert!(
        outside.code == 1 && outside.stdout.is_empty() && outside.stderr.contains("--project"),
        "{outside:?}"
    );
    assert!(
        Run::of(
            f.command(&["status", "--project", "p"])
                .current_dir(&f.home)
        )
        .ok()
        .contains("0 of 1 done")
    );
}

#[test]
fn completions_know_the_commands_and_create_no_database() {
    let f = Fixture::new();
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        let script = f.cli_ok(&["completions", shell]);
        assert!(
            script.contains("status") && script.contains("follow"),
            "{shell}"
        );
    }
    assert!(!f.db.exists());
}
