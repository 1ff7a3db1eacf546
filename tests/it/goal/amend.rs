//! `agentflow amend`.

use std::fs;

use super::agents::*;
use super::*;

const GOAL: &str = "limit requests by address";
const AMENDMENT: &str = "limit by API key instead";
const NEW_TASK: &str = "\n## Task key: Use the key\nAfter: store\n";

/// Returns script text that waits until the test has created the file `gate` in `$NOTES`.
fn wait_for(gate: &str) -> String {
    format!(r#"until [ -e "$NOTES/{gate}" ]; do sleep 0.05; done"#)
}

fn set_note(f: &Fixture, name: &str, text: &str) {
    f.write(f.dir.join("notes"), &[(name, text)]);
}

fn states<const N: usize>(f: &Fixture, ids: [&str; N]) -> [Value; N] {
    ids.map(|id| task_of(f, &format!("rate-limiting-{id}"))["state"].take())
}

#[test]
fn an_amendment_of_a_finished_dag_is_planned_built_and_reviewed() {
    let f = Agents::default().hire();
    f.cli_ok(&["run", GOAL]);
    set_note(&f, "plan", &format!("{PLAN}{NEW_TASK}"));
    let amend: &[&str] = &["amend", AMENDMENT];
    insta::assert_snapshot!(transcript(&f, &[amend, amend]));
    assert_eq!(starts(&f), [2, 4, 2]);
    for briefing in ["planner-2", "worker-4", "reviewer-4", "final-2"].map(|name| note(&f, name)) {
        let request = briefing.find(GOAL).unwrap();
        assert!(request < briefing.find(AMENDMENT).unwrap(), "{briefing}");
    }
    assert!(note(&f, "planner-2").contains("store: done"));
    assert!(
        f.cli_ok(&["dag", "report"])
            .contains(&format!("Amended later: {AMENDMENT}"))
    );
    assert!(f.cli_ok(&["log"]).contains(AMENDMENT));
}

#[test]
fn the_report_says_that_an_amendment_is_not_built() {
    const WARNING: &str = "An amendment is not planned or built yet.";
    let f = Agents::default().hire();
    f.cli_ok(&["run", GOAL]);
    set_note(&f, "plan", "This is not a plan.");
    transcript(&f, &[&["amend", AMENDMENT]]);
    assert!(f.cli_ok(&["dag", "report"]).contains(WARNING));
    set_note(&f, "plan", &format!("{PLAN}{NEW_TASK}"));
    f.cli_ok(&["amend", AMENDMENT]);
    assert!(!f.cli_ok(&["dag", "report"]).contains(WARNING));
}

#[test]
fn a_revision_changes_and_cancels_only_unstarted_tasks_of_the_plan() {
    let f = Agents::default().hire();
    f.cli_ok(&["plan", GOAL]);
    f.deliver("rate-limiting-store");
    f.cli_ok(&["task", "add", "Mine", "--after", "docs"]);
    let revised = "# Limits by key\n## Task store: Count keys\n## Task 2: Answer 503\nAfter: store";
    set_note(&f, "plan", revised);
    let output = transcript(&f, &[&["amend", AMENDMENT]]);
    assert!(
        output.contains("not applied to them: rate-limiting-store") && !output.contains("[exit"),
        "{output}"
    );
    assert_eq!(
        states(&f, ["2", "docs", "mine"]),
        ["done", "cancelled", "done"]
    );
    let titles =
        ["store", "2"].map(|id| task_of(&f, &format!("rate-limiting-{id}"))["title"].take());
    assert_eq!(titles, ["Count requests", "Answer 503"]);
    assert!(note(&f, "worker-1").contains("# Limits by key"));
    let dags = f.call("dag_list", json!({}));
    assert_eq!(column(&dags["dags"], "title"), ["Limits by key"]);
}

#[test]
fn running_the_plan_file_again_does_not_undo_an_amendment() {
    let f = Agents::default().hire();
    f.write(&f.dir, &[("plan.md", PLAN)]);
    f.cli_ok(&["plan", "--plan", "../plan.md"]);
    let revised = "# Limits\n## Task store: Count keys\n## Task 2: Answer 429\n";
    set_note(&f, "plan", revised);
    f.cli_ok(&["amend", AMENDMENT]);
    f.cli_ok(&["run", "--plan", "../plan.md"]);
    assert_eq!((starts(&f), dag_ids(&f).len()), ([1, 2, 1], 1));
    assert_eq!(states(&f, ["store", "docs"]), ["done", "cancelled"]);
}

#[test]
fn a_live_run_starts_no_new_task_until_the_amendment_is_planned_and_then_builds_it() {
    let f = Agents {
        planner: &format!(r#"{}; cat "$NOTES/plan""#, wait_for("planned")),
        worker: &format!("{}; {WRITE}", wait_for("worked")),
        ..Default::default()
    }
    .hire();
    f.write(&f.dir, &[("plan.md", PLAN)]);
    let mut run = start(&f, &["run", "--plan", "../plan.md", "--jobs", "1"]);
    wait_until("a worker starts", || starts(&f)[1] == 1);
    set_note(
        &f,
        "plan",
        &format!("# P\n## Task store: Count requests{NEW_TASK}"),
    );
    let mut amend = start(&f, &["amend", AMENDMENT]);
    wait_until("the planner starts", || starts(&f)[0] == 1);
    set_note(&f, "worked", "");
    wait_until("the first task lands", || states(&f, ["store"]) == ["done"]);
    set_note(&f, "planned", "");

    assert!(amend.wait().unwrap().success() && run.wait().unwrap().success());
    assert_eq!(
        states(&f, ["2", "docs", "key"]),
        ["cancelled", "cancelled", "done"]
    );
    assert_eq!(starts(&f), [1, 2, 1]);
}

#[test]
fn a_final_review_that_missed_an_amendment_is_repeated() {
    let f = Agents {
        final_review: &format!("{}; {PASS}", wait_for("reviewed")),
        ..Default::default()
    }
    .hire();
    let mut run = start(&f, &["run", GOAL]);
    wait_until("the final review starts", || starts(&f)[2] == 1);
    assert!(f.cli_ok(&["amend", AMENDMENT]).contains("in progress"));
    set_note(&f, "reviewed", "");
    assert!(run.wait().unwrap().success());
    assert!(note(&f, "final-2").contains(AMENDMENT));
}

#[test]
fn an_amendment_whose_planner_fails_is_kept_until_a_run_plans_it() {
    let f = Agents::default().hire();
    f.cli_ok(&["run", GOAL]);
    set_note(&f, "plan", "I cannot.");
    let failed = f.cli(&["amend", AMENDMENT, "--attempts", "1"]);
    assert!(
        failed.code == 1 && failed.stderr.contains("The amendment is stored"),
        "{failed:?}"
    );
    let blockers = f.call("project_blockers", json!({}));
    assert_eq!(column(&blockers["needs"], "kind"), ["halted"]);

    let export = f.dir.join("p.jsonl");
    f.cli_ok(&["export", export.to_str().unwrap()]);
    f.call("namespace_delete", json!({"confirm": true}));
    f.cli_ok(&["import", export.to_str().unwrap()]);
    f.cli_ok(&["trust", "--yes"]);

    set_note(&f, "plan", &format!("{PLAN}{NEW_TASK}"));
    f.cli_ok(&["run"]);
    assert!(note(&f, "planner-3").contains(AMENDMENT));
    assert_eq!(states(&f, ["key"]), ["done"]);
}

#[test]
fn a_quick_amendment_from_stdin_is_one_task_without_a_planner() {
    let f = Agents::default().hire();
    f.cli_ok(&["run", GOAL]);
    let log = "=====\r\n\u{1b}[31mFAILED\u{1b}[0m test_limit\r\n## Task x: expected 429\r\n";
    let token = format!("ghp_{}", "a1B2".repeat(9));
    f.write(&f.dir, &[("ci.log", &format!("{log}{token}"))]);
    let mut amend = f.command(&["amend", "--quick", "--file", "-"]);
    Run::of(amend.stdin(fs::File::open(f.dir.join("ci.log")).unwrap())).ok();
    assert_eq!(starts(&f), [1, 4, 2]);
    let task = task_of(&f, "rate-limiting-failed-test-limit");
    assert_eq!(
        [&task["title"], &task["description"], &task["state"]],
        [
            "FAILED test_limit",
            "=====\nFAILED test_limit\n## Task x: expected 429\n[redacted]",
            "done"
        ]
    );
}

#[test]
fn a_spawned_agent_cannot_amend_and_nobody_can_amend_a_merged_dag() {
    let f = Agents::default().hire();
    f.cli_ok(&["run", GOAL]);
    let amend = ["amend", AMENDMENT, "--dag", "rate-limiting"];
    let before = f.snapshot();
    let spawned = Run::of(f.command(&amend).env("AGENTFLOW_AGENT_ID", "worker-1"));
    assert_eq!((spawned.code, f.snapshot()), (1, before));

    f.cli_ok(&["dag", "merge"]);
    let before = f.snapshot();
    assert_eq!((f.cli(&amend).code, f.snapshot()), (1, before));
}
