//! The worker's behavior tree.

use super::*;

fn as_dev(mut input: Value) -> Value {
    input["task_id"] = json!("a");
    input["worker_id"] = json!("dev");
    input
}

#[test]
fn the_worker_tree_describes_the_work_and_submits_it() {
    let f = Fixture::with_project(&[task("a", &[])]);
    let worktree = f.start("a");
    let commit = f.commit(&worktree, &[("a.txt", "one\n")]);
    let reply = tick(&f, "worker-default", as_dev(json!({})));
    assert_has(&reply, json!({"status": "success", "errors": []}));
    assert_eq!(reply["outputs"], json!({}));
    let board = &reply["blackboard"];
    for step in ["confirmed", "entered", "implementation"] {
        let key = |name: &str| format!("{step}_{name}");
        assert_has(
            board,
            json!({key("branch"): "feat/d", key("base_branch"): "main", key("repo_path"): f.repo,
            key("worktree_path"): worktree, key("head_sha"): commit, key("git_status"): "clean"}),
        );
    }
    assert_has(
        board,
        json!({"confirmed_task": {"id": "a"}, "confirmed_task_state": "executing",
        "entered_dag_title": "Feature", "implementation_worker": {"id": "dev", "name": "dev", "scope": ""},
        "implementation_dag": {"id": "d", "execution_branch": "feat/d", "status": "in_progress"},
        "implementation_prompt": "Work on a (Task a).", "commit_branch": "feat/d", "recorded_doc_tags": [],
        "diary_task_id": "a", "submitted_review_commit": commit, "submitted_review_diff": board["review_diff"]}),
    );
    assert!(board["review_diff"].as_str().unwrap().contains("+one"));
    assert_eq!(f.state("a"), "review_pending");
}

#[test]
fn an_unstarted_task_gets_a_worktree_but_no_ticket_doc_or_diary() {
    let f = Fixture::with_project(&[task("a", &[])]);
    let reply = tick(&f, "worker-default", as_dev(json!({})));
    let board = json!({"confirmed_git_status": "missing", "confirmed_head_sha": "", "entered_git_status": "clean"});
    assert_has(
        &reply,
        json!({"errors": [{"fn": "git_commit_changes", "code": "invalid_transition"}], "blackboard": board}),
    );
    let metadata = json!({"git.worktree_path": reply["blackboard"]["entered_worktree_path"], "launch.ticket": null});
    assert_has(
        &f.call("task_get", json!({"task_id": "a"})),
        json!({"state": "assigned", "metadata": metadata}),
    );
    assert_eq!(f.call("doc_list", json!({}))["docs"], json!([]));
}

#[test]
fn no_worktree_is_made_before_the_dependencies_are_done() {
    let f = Fixture::with_project(&[task("first", &[]), task("a", &["first"])]);
    fails(
        &f,
        "dependencies_open",
        "enter_worktree",
        json!({"task_id": "a"}),
    );
    fails(&f, "not_found", "implement_code", as_dev(json!({})));
}

#[test]
fn no_action_serves_another_worker() {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.start("a");
    let input =
        json!({"task_id": "a", "worker_id": "dev2", "doc_content": "x", "diary_content": "x"});
    let steps = [
        "implement_code",
        "git_commit_changes",
        "doc_write_record",
        "diary_write_entry",
        "task_submit_for_review",
    ];
    for function in steps {
        fails(&f, "wrong_role", function, input.clone());
        fails(
            &f,
            "invalid_argument",
            function,
            json!({"task_id": "a", "doc_content": "x", "diary_content": "x"}),
        );
    }
    for function in ["task_get_confirm", "enter_worktree"] {
        fails(&f, "wrong_role", function, input.clone());
        act(&f, function, json!({"task": {"id": "a"}}));
    }
}

#[test]
fn a_foreign_branch_or_a_task_outside_a_dag_stops_the_git_actions() {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.call("task_create", task("loose", &[]));
    f.git_in(f.start("a"), &["switch", "-qc", "elsewhere"]);
    for function in [
        "task_get_confirm",
        "enter_worktree",
        "implement_code",
        "git_commit_changes",
    ] {
        fails(&f, "branch_mismatch", function, as_dev(json!({})));
        fails(
            &f,
            "invalid_transition",
            function,
            json!({"task_id": "loose", "worker_id": "dev"}),
        );
    }
}

#[test]
fn the_commit_step_records_clean_work_and_keeps_the_callers_texts() {
    let f = Fixture::with_project(&[task("a", &[])]);
    let worktree = f.start("a");
    f.write(&worktree, &[("new.txt", "x\n")]);
    fails(
        &f,
        "worktree_dirty",
        "git_commit_changes",
        as_dev(json!({})),
    );
    let commit = f.commit(&worktree, &[("new.txt", &"a line\n".repeat(9_000))]);
    let board = act(
        &f,
        "git_commit_changes",
        as_dev(json!({"doc_content": "Mine"})),
    );
    assert!(
        board["doc_record_content"].is_null()
            && board["diary_entry_content"]
                .as_str()
                .unwrap()
                .contains(&commit)
    );
    let metadata = json!({"review.commit": commit, "review.diff": board["review_diff"], "review.diff_truncated": "true"});
    assert_has(
        &f.call("task_get", json!({"task_id": "a"})),
        json!({"state": "executing", "metadata": metadata}),
    );
}

#[test]
fn a_doc_is_new_each_time_unless_its_id_is_given() {
    let f = Fixture::with_project(&[task("a", &[])]);
    fails(
        &f,
        "invalid_argument",
        "doc_write_record",
        as_dev(json!({"doc_record_content": " "})),
    );
    let input = as_dev(
        json!({"doc_content": "One", "doc_title": "T", "doc_record_path": "x.md", "doc_tags": ["t"]}),
    );
    let first = act(&f, "doc_write_record", input.clone());
    assert_has(
        &first,
        json!({"recorded_doc_title": "T", "recorded_doc_path": "x.md", "recorded_doc_section": "tasks",
        "recorded_doc_tags": ["t"]}),
    );
    let id = &first["recorded_doc_id"];
    assert_ne!(&act(&f, "doc_write_record", input)["recorded_doc_id"], id);
    act(
        &f,
        "doc_write_record",
        as_dev(json!({"doc_record_content": "Two", "doc_record_id": id})),
    );
    assert_has(
        &f.call("doc_get", json!({"id": id})),
        json!({"content": "Two", "title": "Task a"}),
    );
}

#[test]
fn a_diary_entry_needs_no_open_task() {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.transition("a", "cancel");
    let dated = json!({"worker_id": "dev", "diary_content": "Read up.", "diary_date": "2025-03-04", "diary_tags": ["x"]});
    let written = json!({"diary_written": true, "diary_date": "2025-03-04", "diary_task_id": "", "diary_tags": ["x"]});
    assert_has(&act(&f, "diary_write_entry", dated), written);
    assert_eq!(
        f.call(
            "worker_diary_get",
            json!({"worker_id": "dev", "date": "2025-03-04"})
        )["content"],
        "Read up."
    );
    assert_eq!(
        act(
            &f,
            "diary_write_entry",
            as_dev(json!({"diary_content": "Dropped."}))
        )["diary_task_id"],
        "a"
    );
    fails(
        &f,
        "not_found",
        "diary_write_entry",
        json!({"worker_id": "ghost", "diary_content": "x"}),
    );
    fails(
        &f,
        "invalid_transition",
        "doc_write_record",
        as_dev(json!({"doc_content": "x"})),
    );
}
