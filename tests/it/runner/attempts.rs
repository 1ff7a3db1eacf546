//! Attempts: what makes one fail, and what the next one is told.

use serde_json::json;

use super::*;

#[test]
fn a_task_is_parked_after_its_last_attempt_and_other_tasks_continue() {
    let worker = format!(
        r#"if [ $TASK = bad ] && [ $ATTEMPT -le 4 ]; then echo "snag $ATTEMPT" >&2; exit 1; fi; {WRITE}"#
    );
    let f = project(
        &[task("bad", &[]), task("after", &["bad"]), task("free", &[])],
        &worker,
        PASS,
    );
    let output = needs_person(&f, &[]);
    assert!(
        output.contains("snag 3") && output.contains("--retry"),
        "{output}"
    );
    assert_eq!(
        (starts(&f, "worker bad"), parked(&f)),
        (3, vec!["bad".to_owned()])
    );
    assert_eq!([f.state("after"), f.state("free")], ["assigned", "done"]);
    assert!(
        note(&f, "worker-bad-2").contains("snag 1") && note(&f, "worker-bad-3").contains("snag 2")
    );

    needs_person(&f, &[]);
    assert_eq!(starts(&f, "worker bad"), 3);
    f.cli_ok(&["run", "--retry"]);
    assert!(note(&f, "worker-bad-4").contains("snag 3"));
    assert_eq!(f.state("after"), "done");
}

#[test]
fn reassign_frees_a_parked_task_with_its_work() {
    let f = project(
        &[task("a", &[])],
        "if [ $ATTEMPT = 1 ]; then echo half > half.txt; exit 1; fi",
        PASS,
    );
    needs_person(&f, &["--attempts", "1"]);
    f.transition("a", "reassign");
    f.cli_ok(&["run", "--attempts", "1"]);
    assert_eq!(f.git(&["show", "feat/d:half.txt"]), "half");
}

#[test]
fn a_failed_check_goes_back_to_the_worker_with_its_output() {
    let check = r#"[operations.test]
run = ["sh", "-c", "! grep -qs 1 a.txt || { echo expected-two; exit 1; }"]
[review]
checks = ["test"]
"#;
    let f = project_with(check, &[task("a", &[])], "echo $ATTEMPT > a.txt", PASS);
    f.cli_ok(&["run"]);
    assert!(
        note(&f, "worker-a-2")
            .lines()
            .any(|line| line.ends_with("expected-two"))
    );
    assert_eq!(
        (f.git(&["show", "feat/d:a.txt"]), starts(&f, "reviewer")),
        ("2".into(), 1)
    );
}

/// Creates a project where two tasks write the same file from the same commit. The one that lands
/// second then runs `on_conflict`.
fn conflicting(on_conflict: &str) -> Fixture {
    let worker = format!(
        r#"if [ $ATTEMPT = 1 ]; then
until [ "$(grep -c ^worker "$NOTES/starts")" -ge 2 ]; do sleep 0.02; done; echo $TASK > same.txt
else {on_conflict}
fi"#
    );
    project(&[task("a", &[]), task("b", &[])], &worker, PASS)
}

#[test]
fn a_conflict_is_resolved_by_the_next_attempt() {
    let f = conflicting("grep -q '<<<<<<<' same.txt && echo both > same.txt");
    assert!(f.cli_ok(&["run"]).contains("conflict"));
    assert_eq!(f.git(&["show", "feat/d:same.txt"]), "both");
}

#[test]
fn conflict_markers_fail_the_attempt_even_if_the_agent_commits_them() {
    for leaves_them in ["true", "git commit -qam careless || true"] {
        let f = conflicting(leaves_them);
        assert!(needs_person(&f, &[]).contains("same.txt"));
        assert_eq!((parked(&f).len(), starts(&f, "reviewer")), (1, 2));
        assert!(!f.git(&["show", "feat/d:same.txt"]).contains("<<<<<<<"));
    }
}

#[test]
fn denied_permissions_fail_only_an_attempt_that_changed_nothing() {
    let denied = json!({
        "type": "result",
        "result": "ok",
        "permission_denials": [{"tool_name": "Bash", "tool_input": {"command": "make it"}}],
    });
    let worker =
        format!("if [ $TASK = busy ]; then touch made; fi; [ $TASK = idle ] || echo '{denied}'");
    let f = project(
        &[task("busy", &[]), task("denied", &[]), task("idle", &[])],
        &worker,
        PASS,
    );
    assert!(needs_person(&f, &["--attempts", "1"]).contains("Bash(make it)"));
    assert_eq!([f.state("busy"), f.state("idle")], ["done", "done"]);
    assert_eq!(parked(&f), ["denied"]);
}

#[test]
fn a_worker_that_left_its_branch_is_put_back_with_its_work() {
    let worker =
        format!("git switch -qc astray; touch first; git add .; git commit -qm first; {WRITE}");
    let f = project(&[task("a", &[])], &worker, PASS);
    f.cli_ok(&["run", "--attempts", "1"]);
    assert!(
        ["first", "a.txt"]
            .iter()
            .all(|file| f.files("feat/d").contains(&(*file).to_owned()))
    );
}

#[test]
fn work_on_a_branch_that_diverged_from_the_task_branch_is_not_submitted() {
    let worker = "git commit -qm one --allow-empty; git switch -qc astray HEAD~; git commit -qm two --allow-empty";
    let f = project(&[task("a", &[])], worker, PASS);
    assert!(needs_person(&f, &[]).contains("astray"));
    assert_eq!(
        (
            f.git(&["log", "-1", "--format=%s", "astray"]),
            starts(&f, "reviewer")
        ),
        ("two".into(), 0)
    );
}

#[test]
fn dependents_are_told_only_of_the_attempt_that_was_submitted() {
    let worker = r#"echo $ATTEMPT > $TASK.txt; echo "Summary of attempt $ATTEMPT.""#;
    let tasks = [task("a", &[]), task("b", &["a"])];
    let f = project_with(&check("! grep -qs 1 a.txt"), &tasks, worker, PASS);
    f.cli_ok(&["run"]);
    let briefing = note(&f, "worker-b-1");
    assert!(briefing.contains("Summary of attempt 2."), "{briefing}");
    assert!(!briefing.contains("Summary of attempt 1."), "{briefing}");
}

#[test]
fn the_line_for_a_failed_check_shows_the_error_and_not_the_last_line() {
    let failing = "seq 100; echo 'test sum ... FAILED'; seq 100; echo 'Finished in 2s'; exit 1";
    let f = project_with(
        &check(&format!("[ ! -e a.txt ] || {{ {failing}; }}")),
        &[task("a", &[])],
        WRITE,
        PASS,
    );
    let printed = needs_person(&f, &["--attempts", "1"]);
    let line = printed
        .lines()
        .find(|line| line.contains("  failed  "))
        .unwrap();
    assert!(line.contains("test sum ... FAILED"), "{printed}");
}
