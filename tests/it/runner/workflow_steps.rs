//! A workflow's agent step is a job like any other, with or without a runner.

use super::*;

const COSTLY_WRITE: &str = r#"echo "$TASK" > "$TASK.txt"; echo '{"cost_usd": 1}'"#;

/// Starts a workflow run on the task `a` that runs an agent and then lands the task.
fn start_workflow(f: &Fixture) -> String {
    let workflow = json!({
        "workflow_id": "flow",
        "nodes": [
            {"node_id": "work", "type": "agent"},
            {"node_id": "land", "type": "deterministic_command", "operation_id": "task_pass"},
        ],
        "edges": [{"from": "work", "to": "land"}],
    });
    f.call("workflow_save", json!({"workflow": workflow}));
    let run = f.call(
        "workflow_start",
        json!({"workflow_id": "flow", "task_id": "a"}),
    );
    run["run_id"].as_str().unwrap().to_owned()
}

fn approve(f: &Fixture, run_id: &str) {
    f.cli(&["workflow", "approve", run_id, "work"]);
}

/// Returns a worker that does `first` on its first attempt at `a`.
fn at_first(first: &str) -> String {
    format!("[ $TASK$ATTEMPT != a1 ] || {{ {first}; }}; {WRITE}")
}

fn limit_for(seconds: u32) -> String {
    at_first(&format!(
        r#"echo "usage limit reached|$(($(date +%s) + {seconds}))" >&2; exit 1"#
    ))
}

#[test]
fn a_step_waits_out_a_usage_limit() {
    let f = project(&[task("a", &[])], &limit_for(2), PASS);
    approve(&f, &start_workflow(&f));
    assert_eq!((f.state("a"), starts(&f, "")), ("done".into(), 2));

    let f = project(&[task("a", &[])], &limit_for(3600), PASS);
    approve(&f, &start_workflow(&f));
    let status = cli_json(&f, &["status"]);
    assert!(
        status["waits"][0]["why"]
            .as_str()
            .unwrap()
            .contains("usage limit"),
        "{status}"
    );
    assert_eq!((&status["needs"], starts(&f, "")), (&json!([]), 1));
    assert!(f.journal_actions().contains(&"waited".to_owned()));
}

#[test]
fn a_step_continues_once_its_question_is_answered() {
    let asks = at_first(r#"echo '{"question": "Which zone?"}'; exit"#);
    let f = project(&[task("a", &[])], &asks, PASS);
    approve(&f, &start_workflow(&f));
    assert_eq!(inbox_kinds(&f), ["question"]);
    assert!(needs_person(&f, &[]).contains("Which zone?"));
    f.cli_ok(&["task", "answer", "a", "UTC, always."]);
    f.cli_ok(&["run"]);
    assert_eq!((f.state("a"), starts(&f, "")), ("done".into(), 2));
    assert!(note(&f, "worker-a-2").contains("UTC, always."));
}

#[test]
fn a_missing_login_pauses_the_workflow_run_and_is_named() {
    let f = project(
        &[task("a", &[])],
        &at_first("echo 'Not logged in' >&2; exit 1"),
        PASS,
    );
    let run_id = start_workflow(&f);
    approve(&f, &run_id);
    let status = f.cli_ok(&["status"]);
    assert!(
        status.contains("not logged in") && status.contains("workflow resume"),
        "{status}"
    );
    f.cli_ok(&["workflow", "resume", &run_id]);
    assert_eq!(f.state("a"), "done");
}

#[test]
fn a_step_counts_toward_the_jobs_and_the_budget_of_a_run() {
    let worker = format!(
        r#"mkdir "$NOTES/busy" || touch "$NOTES/overlap"
        echo "$TASK $AGENTFLOW_MAX_COST_USD" >> "$NOTES/shares"
        until [ -e "$NOTES/go" ]; do sleep 0.05; done; rmdir "$NOTES/busy"; {COSTLY_WRITE}"#
    );
    let f = project(&[task("a", &[]), task("b", &[])], &worker, PASS);
    let run_id = start_workflow(&f);
    let mut runner = Background::start(&f, &["run", "--jobs", "1", "--max-cost", "5", "--json"]);
    wait_until("the first worker", || !note(&f, "shares").is_empty());
    approve(&f, &run_id);
    f.write(&f.dir, &[("notes/go", "")]);
    assert_eq!(runner.wait(), 0);
    assert_eq!(note(&f, "shares"), "b 5\na 4\n");
    assert!(!f.dir.join("notes/overlap").exists());
    let summary: Value = serde_json::from_reader(runner.0.stdout.take().unwrap()).unwrap();
    assert_eq!(
        (&summary["cost_usd"], &summary["usage"]["worker"]["agents"]),
        (&json!(2.0), &json!(2))
    );
}
