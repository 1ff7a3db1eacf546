//! The `dag_plan` tool, which turns a Markdown plan into a DAG.

use super::*;

fn store(f: &Fixture, plan: &str) -> Value {
    f.call("dag_plan", json!({"plan": plan}))
}

#[test]
fn a_plan_becomes_a_dag_and_the_same_plan_changes_nothing() {
    let f = bare_project();
    let reply = store(&f, PLAN);
    assert_eq!(
        [&reply["dag_id"], &reply["branch"]],
        ["rate-limiting", "feat/rate-limiting"]
    );
    assert_eq!(
        column(&reply["tasks"], "id"),
        [
            "rate-limiting-store",
            "rate-limiting-2",
            "rate-limiting-docs"
        ]
    );
    assert_eq!(
        reply["tasks"][1]["depends_on"],
        json!(["rate-limiting-store"])
    );
    let task = task_of(&f, "rate-limiting-store");
    assert_eq!(
        [&task["output_files"][0], &task["acceptance_criteria"][0]],
        ["src/limit.rs", "a count resets"]
    );
    assert_eq!(task["assigned_worker"], "dev");

    f.call(
        "task_update",
        json!({"task_id": "rate-limiting-docs", "description": "Edited since."}),
    );
    let before = f.snapshot();
    assert_eq!(store(&f, &PLAN.replace('\n', "\r\n")), reply);
    assert_eq!(f.snapshot(), before);
}

#[test]
fn the_only_worker_is_the_default_and_a_new_one_is_registered() {
    let f = bare_project();
    f.call(
        "worker_register",
        json!({"worker_id": "solo", "name": "Solo", "prompt_template": "Go."}),
    );
    store(
        &f,
        &PLAN.replace("After: store", "After: store\nWorker: backend"),
    );
    let workers = ["rate-limiting-store", "rate-limiting-2"]
        .map(|id| task_of(&f, id)["assigned_worker"].clone());
    assert_eq!(workers, ["solo", "backend"]);
    assert_eq!(
        column(&f.call("worker_list", json!({}))["workers"], "id"),
        ["backend", "solo"]
    );
}

#[test]
fn an_edited_plan_adds_and_updates_and_says_what_it_left_alone() {
    let f = bare_project();
    store(&f, PLAN);
    f.start("rate-limiting-store");
    let edited = PLAN
        .replace("Count requests", "Count all")
        .replace("429", "503")
        .replace("Task docs:", "Task new:");
    let warnings = store(&f, &edited)["warnings"].to_string();
    assert!(
        warnings.contains("not applied to them: rate-limiting-store")
            && warnings.contains("not cancelled: rate-limiting-docs"),
        "{warnings}"
    );
    let titles = ["store", "2", "docs", "new"]
        .map(|id| task_of(&f, &format!("rate-limiting-{id}"))["title"].clone());
    assert_eq!(
        titles,
        ["Count requests", "Answer 503", "Describe it", "Describe it"]
    );
}

#[test]
fn a_plan_is_stored_completely_or_not_at_all() {
    let f = Fixture::with_project(&[task("rate-limiting-docs", &[])]);
    let arguments = json!({"plan": PLAN, "dag_id": "rate-limiting"});
    let refusal = f.refused("already_exists", "dag_plan", arguments);
    assert!(refusal.message.starts_with("Line 15"), "{refusal:?}");
    f.refused(
        "invalid_argument",
        "dag_plan",
        json!({"plan": PLAN, "dag_id": "e", "branch": "main"}),
    );
    f.refused(
        "already_exists",
        "dag_plan",
        json!({"plan": PLAN, "dag_id": "d", "branch": "feat/other"}),
    );
    f.refused(
        "dependency_cycle",
        "dag_plan",
        json!({"plan": PLAN.replacen("none", "2", 1), "dag_id": "e"}),
    );
}

#[test]
fn an_edit_cannot_close_a_cycle_through_a_task_that_it_leaves_alone() {
    let f = bare_project();
    store(&f, PLAN);
    f.call(
        "task_update",
        json!({"task_id": "rate-limiting-docs", "depends_on": ["rate-limiting-2"]}),
    );
    f.refused(
        "dependency_cycle",
        "dag_plan",
        json!({"plan": PLAN.replacen("none", "docs", 1)}),
    );
}

#[test]
fn the_goal_is_quoted_in_each_briefing_and_included_in_an_export() {
    let f = bare_project();
    let goal = "Keep {task_id} as it is.\n```\n## Finish\n```";
    store(&f, &PLAN.replace("Keep it in memory.", goal));
    let export = f.dir.join("p.jsonl");
    f.cli_ok(&["export", export.to_str().unwrap()]);
    f.call("namespace_delete", json!({"confirm": true}));
    f.cli_ok(&["import", export.to_str().unwrap()]);

    f.ready_for_review("rate-limiting-docs", &[("a.txt", "a\n")]);
    for role in ["worker", "reviewer"] {
        let claim = f.call("task_claim", json!({"role": role}));
        assert!(
            claim["briefing"]
                .as_str()
                .unwrap()
                .contains(&format!("````\n# Rate limiting\n\n{goal}\n````")),
            "{claim}"
        );
    }
}
