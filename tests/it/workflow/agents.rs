//! The agent step of a workflow, and the built-in `safe-default` workflow.

use super::*;

pub fn runtime(f: &Fixture, body: &str) -> String {
    format!(
        "[execution]\nenabled = true\n[runtimes.script]\nenabled = true\nrun = {}\n",
        recording_script(f, "agent", body)
    )
}

pub fn safe_default(f: &Fixture) -> Flow<'_> {
    Flow::of(
        f,
        &f.call(
            "workflow_start",
            json!({"workflow_id": "safe-default", "task_id": "a"}),
        ),
    )
}

#[test]
fn safe_default_takes_a_task_through_an_agent_and_two_gates() {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.configure(&runtime(&f, "echo work > a.txt; echo wrote it"));
    let flow = safe_default(&f);
    assert_eq!(
        (flow.summary().as_str(), pids(&f, "agent").len()),
        ("paused: succeeded paused pending pending pending", 0)
    );
    flow.control("resume");
    assert_eq!(pids(&f, "agent").len(), 0);
    assert!(flow.approve("agent").contains("spawn the task's worker"));
    assert_eq!(
        flow.summary(),
        "running: succeeded succeeded waiting pending pending"
    );
    flow.approve("review");
    assert!(!has_landed(&f, "feat/d"));
    flow.approve("approval");
    assert!(has_landed(&f, "feat/d"));
    assert_eq!(
        (&flow.get()["state"], pids(&f, "agent").len()),
        (&json!("succeeded"), 1)
    );
}

#[test]
fn an_agent_step_says_what_is_missing_and_an_approval_alone_spawns_nothing() {
    let f = Fixture::with_project(&[task("a", &[])]);
    let agent = json!({"node_id": "work", "type": "agent", "agent_id": "dev", "runtime": "script"});
    let flow = launch(&f, &[agent], json!({"task_id": "a"}));
    let reason = || flow.step("work")["reason"].as_str().unwrap().to_owned();
    assert!(
        reason().contains("execution") && reason().contains("not approved"),
        "{}",
        reason()
    );
    f.configure(&runtime(&f, "").replace("script]\nenabled = true", "script]\nenabled = false"));
    flow.approve("work");
    assert!(
        reason().contains("script") && !reason().contains("not approved"),
        "{}",
        reason()
    );
    assert_eq!(
        (flow.summary().as_str(), pids(&f, "agent").len()),
        ("paused: paused", 0)
    );
}

#[test]
fn a_failing_agent_is_retried_under_its_one_approval() {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.configure(&runtime(&f, "echo out of ideas >&2; exit 1"));
    let flow = launch(
        &f,
        &[with(
            node("work", "agent"),
            "retry",
            json!({"max_attempts": 2}),
        )],
        json!({"task_id": "a"}),
    );
    flow.approve("work");
    assert_eq!(
        (flow.summary().as_str(), pids(&f, "agent").len()),
        ("failed/operation_error: failed", 2)
    );
    assert!(
        flow.step("work")["reason"]
            .as_str()
            .unwrap()
            .contains("out of ideas")
    );
}

#[test]
fn after_an_approval_is_voided_the_agent_needs_a_new_one_and_works_again() {
    let f = Fixture::with_project(&[task("a", &[])]);
    let config = runtime(&f, "echo work >> a.txt");
    f.configure(&config);
    let flow = safe_default(&f);
    flow.approve("agent");
    f.configure(&(config + "[team]\nstale_after_seconds = 60\n"));
    assert_eq!(
        flow.summary(),
        "paused: succeeded paused pending pending pending"
    );
    for gate in ["agent", "review", "approval"] {
        flow.approve(gate);
    }
    assert_eq!(f.git(&["show", "feat/d:a.txt"]), "work\nwork");
}

#[test]
fn a_spawned_agent_cannot_approve_its_own_work() {
    let f = Fixture::with_project(&[task("a", &[])]);
    let binary = env!("CARGO_BIN_EXE_agentflow");
    f.configure(&runtime(
        &f,
        &format!(r#"'{binary}' workflow approve $(cat "$DIR/run") look 2> a.txt; true"#),
    ));
    save(
        &f,
        graph(&[node("work", "agent"), node("look", "review")], &[]),
    );
    let flow = Flow::of(&f, &f.call("workflow_start", on(json!({"task_id": "a"}))));
    f.write(&f.dir, &[("run", &flow.id)]);
    flow.approve("work");
    assert_eq!(flow.summary(), "running: succeeded waiting");
    assert!(
        f.call("task_diff", json!({"task_id": "a"}))["diff"]
            .as_str()
            .unwrap()
            .contains("Only a person")
    );
}
