//! Short task ids, and `task edit --done-when`.

use super::agents::*;
use super::*;

#[test]
fn an_id_needs_its_prefix_only_when_it_is_ambiguous() {
    let f = bare_project();
    f.call("dag_plan", json!({"plan": PLAN, "dag_id": "one"}));
    f.cli_ok(&["task", "edit", "docs", "--after", "store,2"]);
    assert_eq!(
        task_of(&f, "one-docs")["depends_on"],
        json!(["one-store", "one-2"])
    );
    assert!(f.cli_ok(&["show", "docs"]).contains("Describe it"));
    assert!(f.cli_ok(&["log", "--task", "docs"]).contains("one-docs"));

    f.call("dag_plan", json!({"plan": PLAN, "dag_id": "two"}));
    let before = f.snapshot();
    let refused = f.cli(&["task", "cancel", "docs"]);
    assert!(refused.stderr.contains("one-docs, two-docs"), "{refused:?}");
    assert_eq!((refused.code, f.snapshot()), (1, before));

    f.cli_ok(&["dag", "close", "one"]);
    f.cli_ok(&["task", "cancel", "docs"]);
    assert_eq!(task_of(&f, "two-docs")["state"], "cancelled");
}

#[test]
fn generated_ids_have_at_most_40_characters() {
    let f = Agents::default().hire();
    let title = "Limit the requests of every key to ten in each second, and say so";
    let long_id = "count-the-requests-of-every-key-in-a-sliding-window";
    let plan = format!("# {title}\n## Task {long_id}: A\n## Task {long_id}-too: B\n");
    f.write(&f.dir, &[("notes/plan", &plan)]);
    f.cli_ok(&["plan", "add limits"]);
    f.cli_ok(&["task", "add", title]);
    f.cli_ok(&["task", "add", title]);
    let ids = task_ids(&f);
    assert_eq!(ids.len(), 4);
    assert!(ids.iter().all(|id| id.len() <= 40), "{ids:?}");
}

#[test]
fn done_when_adds_a_criterion_and_replacing_them_has_its_own_flag() {
    let f = bare_project();
    f.call("dag_plan", json!({"plan": PLAN}));
    let edit = |flags: &[&str]| {
        let code = f.cli(&[&["task", "edit", "store"], flags].concat()).code;
        let mut task = task_of(&f, "rate-limiting-store");
        (code, task["acceptance_criteria"].take())
    };
    let both = json!(["a count resets", "it is fast"]);
    assert_eq!(edit(&["--done-when", "it is fast"]), (0, both.clone()));
    assert_eq!(edit(&["--done-when", "it is fast"]), (0, both.clone()));
    assert_eq!(edit(&["--done-when", "none"]), (1, both));
    assert_eq!(edit(&["--replace-done-when", "new"]), (0, json!(["new"])));
}
