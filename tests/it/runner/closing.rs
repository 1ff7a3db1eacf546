//! The JSON object that ends an agent's output, its log, and features for unattended runs.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::*;

fn says(object: &Value) -> String {
    format!("cat <<'END'\n```json\n{object:#}\n```\nEND\n")
}

fn hook(f: &Fixture, name: &str, body: &str) {
    f.write(
        f.repo.join(".git/hooks"),
        &[(name, &format!("#!/bin/sh\n{body}\n"))],
    );
    fs::set_permissions(
        f.repo.join(".git/hooks").join(name),
        fs::Permissions::from_mode(0o755),
    )
    .unwrap();
}

fn asking_worker() -> String {
    format!(
        "if [ $TASK$ATTEMPT = a1 ]; then touch draft; {} else {WRITE}; fi",
        says(&json!({"question": "Which zone?"}))
    )
}

#[test]
fn a_workers_message_becomes_the_commit_message_and_its_concerns_reach_the_reviewer() {
    let closing = json!({"commit_message": "fix: a\n\nBecause.", "concerns": ["db://app:hunter22@db is slow"]});
    let f = project(
        &[task("a", &[])],
        &format!("{WRITE}; {}", says(&closing)),
        &says(&json!({"decision": "pass"})),
    );
    f.commit(&f.repo, &[("style", "")]);
    let recent = f.git(&["log", "-1", "--format=%s"]);
    f.cli_ok(&["run"]);
    assert_eq!(
        f.git(&["log", "-1", "--format=%B", "feat/d"]).trim(),
        "fix: a\n\nBecause."
    );
    assert!(note(&f, "worker-a-1").contains(&format!("- {recent}\n")));
    assert!(note(&f, "reviewer-a-1").contains("db://app:[redacted]@db is slow"));
}

#[test]
fn the_next_worker_gets_everything_that_the_reviewer_said() {
    let review = r#"1. It rounds twice.
Verdict: `{"Decision": "REWORK", "reason": "It prints "Total".", "findings": ["No test."]}`."#;
    let reviewer = format!("if [ $ATTEMPT = 1 ]; then cat <<'END'\n{review}\nEND\nelse {PASS}; fi");
    let worker = format!(
        "echo $ATTEMPT > a.txt; {}",
        says(&json!({"question": "None"}))
    );
    let f = project(&[task("a", &[])], &worker, &reviewer);
    f.cli_ok(&["run"]);
    let briefing = note(&f, "worker-a-2");
    for finding in ["It rounds twice.", "It prints \"Total\".", "No test."] {
        assert!(briefing.contains(finding), "{briefing}");
    }
}

#[test]
fn claude_is_interrupted_at_its_time_limit_and_its_cost_counts() {
    let f = Fixture::with_project(&[task("a", &[])]);
    let result = json!({"type": "result", "is_error": true, "total_cost_usd": 0.75});
    let worker = format!("report() {{ echo '{result}'; exit; }}; trap report INT; {HANG}");
    let run = script(&f, &worker, PASS);
    f.configure(&format!(
        "[execution]\nenabled = true\n[runtimes.claude]\nenabled = true\nrun = {run}\n"
    ));
    let output = needs_person(&f, &["--timeout", "3s", "--attempts", "1"]);
    assert!(
        output.contains("time limit") && output.contains("$0.75"),
        "{output}"
    );
    assert!(!is_running(&f, &hanging_pid(&f)));
}

#[test]
fn a_log_of_many_batches_is_printed_whole_as_text_and_as_json() {
    let f = project(&[task("a", &[])], &format!("seq 40000; {WRITE}"), PASS);
    f.cli_ok(&["run"]);
    let text = f.cli_ok(&["task", "logs", "a"]);
    let numbers = text
        .lines()
        .filter_map(|line| line.trim().parse::<u32>().ok());
    assert!(numbers.eq(1..=40_000));
    let logs: Value = serde_json::from_str(&f.cli_ok(&["task", "logs", "a", "--json"])).unwrap();
    let attempts = logs["attempts"].as_array().unwrap();
    let lengths = attempts
        .iter()
        .map(|log| log["lines"].as_array().unwrap().len());
    assert_eq!(lengths.collect::<Vec<_>>(), [40_001, 1]);
    assert_eq!(attempts[1]["attempt"]["role"], "reviewer");
}

#[test]
fn a_hook_that_refuses_our_message_gets_the_bare_title() {
    let f = project(
        &[json!({"task_id": "a", "title": "feat: add a", "assigned_worker": "dev"})],
        WRITE,
        PASS,
    );
    hook(&f, "commit-msg", r#"grep -q '^feat: ' "$1""#);
    f.cli_ok(&["run", "--attempts", "1"]);
    assert_eq!(
        f.git(&["log", "-1", "--format=%s", "feat/d"]),
        "feat: add a"
    );
}

#[test]
fn the_time_limit_ends_a_hook() {
    let f = project(&[task("a", &[])], WRITE, PASS);
    hook(
        &f,
        "pre-commit",
        &format!("NOTES='{}'; {HANG}", f.dir.join("notes").display()),
    );
    assert!(needs_person(&f, &["--timeout", "3s", "--attempts", "1"]).contains("time limit"));
    assert!(!is_running(&f, &hanging_pid(&f)));
}

#[test]
fn a_question_uses_no_attempt_and_no_reviewer_and_keeps_the_work() {
    let f = project(&[task("a", &[]), task("b", &[])], &asking_worker(), PASS);
    let output = needs_person(&f, &["--attempts", "1"]);
    assert!(
        output.contains("Which zone?") && output.contains("agentflow task answer a"),
        "{output}"
    );
    assert_eq!(
        (starts(&f, "reviewer a"), f.state("b"), inbox_kinds(&f)),
        (0, "done".into(), vec!["question".into()])
    );
    f.call(
        "task_answer",
        json!({"task_id": "a", "answer": "UTC, always."}),
    );
    f.cli_ok(&["run", "--attempts", "1"]);
    assert!(
        note(&f, "worker-a-2").contains("UTC, always.")
            && f.files("feat/d").contains(&"draft".to_owned())
    );
}

#[test]
fn a_run_that_stays_notifies_once_and_continues_after_the_answer() {
    let notify = "[operations.tell]\nrun = [\"sh\", \"-c\", \"cat >> ~/told; exit 1\"]\n[team]\nnotify = \"tell\"\n";
    let f = project_with(notify, &[task("a", &[])], &asking_worker(), PASS);
    let told = || fs::read_to_string(f.home.join("told")).unwrap_or_default();
    let mut runner = Background::start(&f, &["run", "--stay"]);
    wait_until("a notification", || told().ends_with('\n'));
    f.call("task_answer", json!({"task_id": "a", "answer": "UTC"}));
    assert_eq!(runner.wait(), 0);
    let news: Vec<Value> = told()
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert_eq!(column(&json!(news), "event"), ["needs", "ended"]);
    assert_eq!(
        (&news[0]["dag_id"], &news[0]["needs"][0]["detail"]),
        (&json!("d"), &json!("Which zone?"))
    );
}

#[test]
fn reviews_can_go_to_another_runtime() {
    let second = format!(
        "[runtimes.second]\nenabled = true\nrun = {}\n",
        json!(["sh", "-c", PASS])
    );
    let f = project_with(&second, &[task("a", &[])], WRITE, "exit 1");
    f.cli_ok(&["run", "--review-runtime", "second"]);
    assert_eq!((starts(&f, "worker"), starts(&f, "reviewer")), (1, 0));
}

#[test]
fn the_cost_limit_is_shared_and_reaching_a_share_uses_no_attempt() {
    let f = Fixture::with_project(&["a", "b", "c", "d"].map(|id| task(id, &[])));
    let spent = json!({"type": "result", "subtype": "error_max_budget_usd", "is_error": true, "total_cost_usd": 2.5});
    let worker = format!(
        r#"echo "$*" | sed 's/.*--max-budget-usd //' > "$NOTES/share-$TASK-$ATTEMPT"
if [ $TASK$ATTEMPT = a1 ]; then echo '{spent}'; exit 1; fi; {WRITE}"#
    );
    let run = script(&f, &worker, PASS);
    f.configure(&format!(
        "[execution]\nenabled = true\n[runtimes.claude]\nenabled = true\nrun = {run}\n"
    ));
    let output = f.cli_ok(&["run", "--max-cost", "10", "--jobs", "4", "--attempts", "1"]);
    assert_eq!(
        ["a", "b", "c", "d"].map(|id| note(&f, &format!("share-{id}-1"))),
        ["2.5000\n"; 4]
    );
    assert!(
        output.contains("This run cost $2.50, and the DAG has cost $2.50"),
        "{output}"
    );
}

#[test]
fn a_run_under_nohup_outlives_its_terminal() {
    let f = project(
        &[task("a", &[])],
        &format!(r#"until [ -e "$NOTES/hung-up" ]; do sleep 0.02; done; {WRITE}"#),
        PASS,
    );
    let mut nohup = f.program("nohup");
    nohup
        .args([env!("CARGO_BIN_EXE_agentflow"), "run"])
        .current_dir(&f.repo);
    let mut runner = Background(
        nohup
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap(),
    );
    wait_until("a worker", || starts(&f, "worker") == 1);
    kill_process(Pid::from_child(&runner.0), Signal::HUP).unwrap();
    f.write(f.dir.join("notes"), &[("hung-up", "")]);
    assert_eq!(runner.wait(), 0);
}
