//! The phases and advice that `project_next_steps` reports.

use crate::support::*;

fn steps(f: &Fixture) -> Value {
    f.call("project_next_steps", json!({}))
}

fn add_dag(f: &Fixture, id: &str, more: Value) {
    let mut args = json!({"dag_id": id, "title": id, "branch": format!("feat/{id}")});
    args.as_object_mut()
        .unwrap()
        .extend(more.as_object().unwrap().clone());
    f.call("dag_create", args);
}

#[test]
fn a_project_goes_through_each_phase() {
    let f = Fixture::new();
    f.write(&f.repo, &[("src/lib.rs", "")]);
    let now = || {
        let steps = f.call(
            "project_next_steps",
            json!({"namespace_id": "", "workdir": f.repo.join("src")}),
        );
        format!(
            "{} {}",
            steps["phase"].as_str().unwrap(),
            steps["actions"][0].as_str().unwrap()
        )
    };
    assert_eq!(now(), "setup namespace_create");
    f.call(
        "project_init",
        json!({"project_id": "p", "workdir": f.repo}),
    );
    assert_eq!(now(), "setup project_init");
    f.commit(&f.repo, &[("README.md", "hi")]);
    assert_eq!(now(), "shape shape");
    f.write(&f.repo, &[(".claude/PROJECT_FINAL_SHAPE.md", "")]);
    assert_eq!(now(), "plan worker_register");
    f.call(
        "worker_register",
        json!({"worker_id": "dev", "name": "Dev", "prompt_template": "Go"}),
    );
    assert_eq!(now(), "plan dag_create");
    add_dag(&f, "d", json!({}));
    assert_eq!(now(), "plan task_create_batch");
    f.call(
        "task_create_batch",
        json!({"dag_id": "d", "tasks": [task("a", &[]), task("b", &[]), task("c", &["b"])]}),
    );
    assert_eq!(now(), "execute task_prepare_start");
    f.deliver("a");
    f.transition("b", "cancel");
    assert_eq!(now(), "stuck task_get");
    f.transition("c", "cancel");
    assert_eq!(now(), "done goal");
    assert_eq!(steps(&f)["progress"], "100%");
}

#[test]
fn done_offers_the_merge_until_it_is_made() {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.deliver("a");
    assert_eq!(
        steps(&f)["actions"],
        json!(["goal", "doc_list", "dag_merge"])
    );
    f.call("dag_merge", json!({"dag_id": "d"}));
    assert!(!steps(&f).to_string().contains("dag_merge"));
    add_dag(&f, "next", json!({}));
    assert_eq!(
        [&steps(&f)["phase"], &steps(&f)["focused_dag_id"]],
        ["plan", "next"]
    );
}

#[test]
fn progress_rounds_half_to_even() {
    let f = Fixture::with_project(
        &(0..8)
            .map(|n| task(&format!("t{n}"), &[]))
            .collect::<Vec<_>>(),
    );
    f.deliver("t0");
    assert_eq!(steps(&f)["progress"], "12%");
}

#[test]
fn the_focus_skips_legacy_dags_and_never_guesses_between_two() {
    let f = Fixture::with_project(&[task("a", &[])]);
    add_dag(
        &f,
        "old",
        json!({"priority": "P0", "metadata": {"dag.legacy": "TRUE", "dag.superseded_by": "d"}}),
    );
    let single = steps(&f);
    assert_eq!(
        [
            &single["focus_source"],
            &single["focused_dag_id"],
            &single["recommended_dag_id"]
        ],
        ["single_auto", "d", "d"]
    );
    assert_eq!(
        column(&single["legacy_dags_skipped"], "superseded_by"),
        ["d"]
    );
    add_dag(&f, "urgent", json!({"priority": "P1"}));
    f.refused("invalid_argument", "project_next_steps", json!({}))
        .mentions(&["urgent, d", "dag_id"]);
    assert_eq!(
        f.call("project_inspect", json!({}))["summary"]["phase"],
        "plan"
    );
    for id in ["d", "urgent"] {
        f.call(
            "dag_update",
            json!({"dag_id": id, "metadata": {"dag.resume_priority": "deprioritized"}}),
        );
    }
    assert_eq!(
        [&steps(&f)["focus_source"], &steps(&f)["focused_dag_id"]],
        ["none", "old"]
    );
}

#[test]
fn at_most_fifty_ready_tasks_are_listed_most_urgent_first() {
    let tasks: Vec<Value> = (0..60)
        .map(|n| json!({"task_id": format!("t{n:02}"), "title": "T", "priority": n / 58}))
        .collect();
    let f = Fixture::with_project(&tasks);
    let steps = steps(&f);
    let listed = column(&steps["next_tasks"], "task_id");
    assert_eq!(
        (&listed[..3], listed.len(), &steps["next_tasks_total"]),
        (&["t58", "t59", "t00"][..], 50, &json!(60))
    );
}
