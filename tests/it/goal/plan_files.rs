//! Which DAG a plan file is for, and `plan --output`.

use std::fs;

use super::agents::*;
use super::*;

const SIGN_IN: &str = "# Work plan\n\n## Task 1: Sign in\n- [ ] add the form\n";
const INVOICES: &str = "# Work plan\n\n## Task 1: Invoices\n";

/// Saves `text` as the file `name`, and runs `agentflow ARGS --plan FILE`.
fn with_plan(f: &Fixture, args: &[&str], name: &str, text: &str) -> Run {
    f.write(&f.dir, &[(name, text)]);
    f.cli(&[args, &["--plan", &format!("../{name}")]].concat())
}

#[test]
fn another_file_with_the_same_heading_is_built_in_its_own_dag() {
    let f = Agents::default().hire();
    with_plan(&f, &["run"], "first.md", SIGN_IN).ok();
    with_plan(&f, &["run"], "second.md", INVOICES).ok();
    let task = task_of(&f, "work-plan-2-1");
    assert_eq!([&task["title"], &task["state"]], ["Invoices", "done"]);
}

#[test]
fn the_same_file_or_text_or_a_named_dag_is_edited_while_it_is_open() {
    let f = Agents::default().hire();
    let longer = format!("{SIGN_IN}## Task 2: Sign out\n");
    let longest = format!("{longer}## Task 3: Reset\n");
    with_plan(&f, &["plan"], "a.md", SIGN_IN).ok();
    with_plan(&f, &["plan"], "copy.md", &SIGN_IN.replace('\n', "\r\n")).ok();
    with_plan(
        &f,
        &["plan"],
        "coloured.md",
        &format!("\u{1b}[1m{SIGN_IN}\u{1b}[0m"),
    )
    .ok();
    with_plan(&f, &["plan"], "a.md", &longer).ok();
    with_plan(&f, &["plan", "--dag", "work-plan"], "b.md", &longest).ok();
    assert_eq!(task_ids(&f), ["work-plan-1", "work-plan-2", "work-plan-3"]);

    f.cli_ok(&["dag", "close"]);
    with_plan(&f, &["plan"], "b.md", &longest).ok();
    assert_eq!(dag_ids(&f), ["work-plan", "work-plan-2"]);
}

#[test]
fn a_run_refuses_other_work_under_the_id_of_a_started_task() {
    let f = Agents::default().hire();
    with_plan(&f, &["run"], "plan.md", SIGN_IN).ok();
    with_plan(&f, &["run"], "plan.md", &SIGN_IN.replace("[ ]", "[x]")).ok();
    let before = f.snapshot();
    let refused = with_plan(&f, &["run"], "plan.md", INVOICES);
    assert_eq!((refused.code, f.snapshot()), (1, before));
    for part in ["work-plan-1", "agentflow amend", "--dag"] {
        assert!(refused.stderr.contains(part), "{refused:?}");
    }
    with_plan(&f, &["run", "--dag", "bills"], "plan.md", INVOICES).ok();
    assert_eq!(task_of(&f, "bills-1")["state"], "done");
}

#[test]
fn the_tool_gives_an_unrelated_plan_its_own_dag() {
    let f = bare_project();
    let ids =
        [SIGN_IN, INVOICES].map(|plan| f.call("dag_plan", json!({"plan": plan}))["dag_id"].take());
    assert_eq!(ids, ["work-plan", "work-plan-2"]);
}

#[test]
fn output_replaces_only_a_plan_and_keeps_a_copy_of_it() {
    let f = Agents::default().hire();
    let read = |name: &str| fs::read_to_string(f.dir.join(name)).unwrap();
    f.write(&f.dir, &[("notes.md", "My notes.\n"), ("plan.md", SIGN_IN)]);
    let refused = f.cli(&["plan", "add limits", "--output", "../notes.md"]);
    assert_eq!((refused.code, starts(&f)), (1, [0, 0, 0]));
    assert_eq!(read("notes.md"), "My notes.\n");

    let replaced = f.cli(&["plan", "add limits", "--output", "../plan.md"]);
    assert_eq!(
        [read("plan.md"), saved_plan(&replaced.stderr)],
        [PLAN, SIGN_IN]
    );
}
