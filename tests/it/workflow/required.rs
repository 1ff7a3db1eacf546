//! Workflows that the configuration requires through `on_submit` and `on_merge`.

use super::holds::assert_held;
use super::*;

fn requiring(key: &str, nodes: &[Value]) -> Fixture {
    let f = Fixture::with_project(&[task("a", &[])]);
    save(&f, line(nodes));
    f.configure(&format!("[workflows]\n{key} = \"flow\"\n"));
    f
}

fn submit_work(f: &Fixture, text: &str) -> Value {
    f.commit(f.start("a"), &[("a.txt", text)]);
    f.submit("a")
}

#[test]
fn every_submit_starts_the_workflow_and_even_a_release_opens_no_other_way() {
    let f = requiring("on_submit", &[node("look", "review"), op("task_pass")]);
    let first = Flow::of(&f, &submit_work(&f, "rough"));
    assert_held(&f);
    first.cli("deny", &["look"]);
    let second = Flow::of(&f, &submit_work(&f, "polished"));
    second.control("cancel");
    second.cli("release", &[]);
    assert_held(&f);
    Flow::of(&f, &f.call("workflow_start", on(json!({"task_id": "a"})))).approve("look");
    assert_eq!(f.git(&["show", "feat/d:a.txt"]), "polished");
}

#[test]
fn a_less_strict_revision_counts_only_once_a_person_trusts_it() {
    let f = requiring("on_submit", &[approval(), op("task_pass")]);
    assert!(
        save(&f, line(&[op("task_pass")]))["warnings"]
            .to_string()
            .contains("agentflow trust")
    );
    save(
        &f,
        with(line(&[op("task_pass")]), "workflow_id", json!("other")),
    );
    f.refused(
        "held_by_workflow",
        "workflow_start",
        json!({"workflow_id": "other", "task_id": "a"}),
    );
    f.write(&f.repo, &[("agentflow.toml", "")]);
    let flow = Flow::of(&f, &submit_work(&f, "a"));
    assert_eq!(flow.summary(), "running: waiting pending");
    flow.control("cancel");
    flow.cli("release", &[]);
    let again = Flow::of(&f, &f.call("workflow_start", on(json!({"task_id": "a"}))));
    assert_eq!(again.summary(), "running: waiting pending");

    again.control("cancel");
    f.git(&["checkout", "agentflow.toml"]);
    f.cli_ok(&["trust", "--yes"]);
    let refusal = f.refused(
        "held_by_workflow",
        "workflow_start",
        on(json!({"task_id": "a"})),
    );
    assert!(
        refusal
            .hint
            .starts_with("Ask the user to run `agentflow workflow release"),
        "{refusal:?}"
    );
    again.cli("release", &[]);
    assert_eq!(
        f.call("workflow_start", on(json!({"task_id": "a"})))["state"],
        "succeeded"
    );
}

#[test]
fn a_file_and_the_workflow_it_names_can_be_set_up_together() {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.commit(
        &f.repo,
        &[(
            "agentflow.toml",
            &(operation(&f, "test", "") + "[workflows]\non_submit = \"flow\"\n"),
        )],
    );
    assert!(refused_cli(&f, &mut f.command(&["trust", "--yes"])).contains("workflow save"));
    save(&f, line(&[op("test"), op("task_pass")]));
    f.cli_ok(&["trust", "--yes"]);
    assert_eq!(submit_work(&f, "a")["state"], "done");
}

#[test]
fn a_workflow_with_no_landing_step_clears_only_the_commit_it_saw() {
    let f = requiring("on_submit", &[approval()]);
    Flow::of(&f, &submit_work(&f, "first")).approve("sign");
    f.transition("a", "rework");
    let second = Flow::of(&f, &submit_work(&f, "second"));
    assert_held(&f);
    second.approve("sign");
    assert_eq!(f.transition("a", "pass")["state"], "done");
}

#[test]
fn the_required_run_follows_one_that_was_open_at_the_submit() {
    let f = requiring("on_submit", &[approval(), op("task_pass")]);
    save(
        &f,
        with(
            line(&[with(node("t", "task"), "await", json!("submitted"))]),
            "workflow_id",
            json!("other"),
        ),
    );
    f.call(
        "workflow_start",
        json!({"workflow_id": "other", "task_id": "a"}),
    );
    submit_work(&f, "a");
    assert_eq!(Flow::latest(&f).summary(), "running: waiting pending");
}

#[test]
fn a_submit_during_the_emergency_stop_succeeds_and_its_workflow_run_waits() {
    let f = requiring("on_submit", &[op("task_pass")]);
    f.cli_ok(&["stop"]);
    let flow = Flow::of(&f, &submit_work(&f, "a"));
    assert_eq!(
        (flow.summary().as_str(), f.state("a").as_str()),
        ("planned: pending", "review_pending")
    );
    f.cli_ok(&["stop", "--release"]);
    assert_eq!(flow.control("advance")["state"], "succeeded");
}

#[test]
fn dag_merge_starts_the_workflow_once_and_its_strategy_survives_the_gate() {
    let f = requiring("on_merge", &[approval(), op("dag_merge")]);
    let merge = json!({"dag_id": "d", "strategy": "squash"});
    f.refused("invalid_transition", "dag_merge", merge.clone());
    f.deliver("a");
    let flow = Flow::of(&f, &f.call("dag_merge", merge.clone()));
    let repeat = f.call("dag_merge", merge.clone());
    assert_eq!(
        (&repeat["run_id"], &repeat["commit"]),
        (&json!(flow.id), &Value::Null)
    );
    assert!(
        repeat["warnings"]
            .to_string()
            .contains("agentflow workflow approve")
    );
    assert!(!has_landed(&f, "main"));
    flow.approve("sign");
    assert!(has_landed(&f, "main"));
    assert_eq!(
        f.git(&["branch", "--merged", "main", "--list", "feat/d"]),
        ""
    );
    assert_eq!(
        f.call("dag_merge", merge)["commit"],
        f.git(&["rev-parse", "main"])
    );
}

#[test]
fn a_sign_off_with_no_merge_step_does_not_cover_a_later_commit() {
    let f = requiring("on_merge", &[approval()]);
    f.deliver("a");
    let merge = || f.call("dag_merge", json!({"dag_id": "d"}));
    Flow::of(&f, &merge()).approve("sign");
    f.call(
        "task_create_batch",
        json!({"dag_id": "d", "tasks": [task("late", &[])]}),
    );
    f.deliver("late");
    let again = Flow::of(&f, &merge());
    assert!(!has_landed(&f, "main"));
    again.approve("sign");
    assert_eq!(merge()["commit"], f.git(&["rev-parse", "main"]));
}

#[test]
fn a_failed_command_or_a_denial_sends_the_task_back_with_its_message() {
    let f = Fixture::with_project(&[task("a", &[])]);
    let test = operation(
        &f,
        "test",
        "grep -q good a.txt || { echo not good; exit 1; }",
    );
    f.configure(&test);
    save(&f, line(&[op("test"), approval(), op("task_pass")]));
    f.configure(&format!("{test}[workflows]\non_submit = \"flow\"\n"));
    let last_reason =
        || f.call("task_get", json!({"task_id": "a"}))["metadata"]["reason"].to_string();

    assert_eq!(submit_work(&f, "bad")["state"], "rework_needed");
    assert!(last_reason().contains("not good"));
    Flow::of(&f, &submit_work(&f, "good")).cli(
        "deny",
        &["sign", "--role", "owner", "--comment", "Make it great."],
    );
    assert_eq!(f.call("project_blockers", json!({}))["needs"], json!([]));
    assert!(
        f.call("task_claim", json!({}))["briefing"]
            .to_string()
            .contains("Make it great.")
    );
}

#[test]
fn a_denied_sign_off_is_named_to_the_leader() {
    let f = requiring("on_merge", &[approval(), op("dag_merge")]);
    f.deliver("a");
    let flow = Flow::of(&f, &f.call("dag_merge", json!({"dag_id": "d"})));
    flow.cli(
        "deny",
        &["sign", "--role", "owner", "--comment", "Not before Monday."],
    );
    for tool in ["project_blockers", "project_next_steps"] {
        let reply = f.call(tool, json!({})).to_string();
        assert!(reply.contains("Not before Monday."), "{tool}: {reply}");
    }
}
