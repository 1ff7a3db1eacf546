//! How the runner takes a plan to a finished DAG.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::*;

#[test]
fn a_diamond_lands_on_its_branch_and_is_not_merged() {
    let tasks = [
        task("a", &[]),
        task("b", &["a"]),
        task("c", &["a"]),
        task("z", &["b", "c"]),
    ];
    let f = project(
        &tasks,
        &format!(r#"ls > "$NOTES/saw-$TASK"; {WRITE}"#),
        PASS,
    );
    let main = f.git(&["rev-parse", "main"]);
    let output = f.cli_ok(&["run"]);
    assert!(
        output.contains("4 of 4") && output.contains("dag merge d") && !output.contains('\x1b'),
        "{output}"
    );
    assert!(
        ["a.txt", "b.txt", "c.txt"]
            .iter()
            .all(|file| note(&f, "saw-z").contains(file))
    );
    assert!(f.files("feat/d").contains(&"z.txt".to_owned()));
    assert_eq!(f.git(&["rev-parse", "main"]), main);

    f.cli_ok(&["run"]);
    assert_eq!((starts(&f, "worker"), starts(&f, "reviewer")), (4, 4));
}

#[test]
fn an_agent_gets_its_worktree_briefing_and_identity() {
    let report = r#"echo "$(git branch --show-current) $AGENTFLOW_NAMESPACE_ID $AGENTFLOW_AGENT_ID" > "$NOTES/$AGENTFLOW_ROLE""#;
    let f = project(
        &[task("a", &[])],
        &format!("{report}; {WRITE}"),
        &format!("{report}; {PASS}"),
    );
    f.cli_ok(&["run"]);
    let branch = f.call("task_get", json!({"task_id": "a"}))["metadata"]["git.task_branch"].clone();
    let worker = note(&f, "worker");
    let reviewer = note(&f, "reviewer");
    let place = format!("{} p", branch.as_str().unwrap());
    assert!(worker.starts_with(&format!("{place} worker-")), "{worker}");
    assert!(
        reviewer.starts_with(&format!("{place} reviewer-")),
        "{reviewer}"
    );

    assert!(
        note(&f, "worker-a-1").starts_with("Work on a") && note(&f, "reviewer-a-1").contains("+a")
    );
    assert!(
        !note(&f, "worker-a-1").contains("task_transition")
            && !note(&f, "reviewer-a-1").contains("task_transition")
    );
}

#[test]
fn the_final_message_becomes_a_marked_diary_entry_and_no_doc() {
    let f = project(&[task("a", &[])], "echo 'my $(touch x) words'", PASS);
    f.cli_ok(&["run"]);
    let diary = f
        .call("worker_diary_list", json!({"worker_id": "dev"}))
        .to_string();
    assert!(
        diary.contains("my $(touch x) words") && diary.contains("Output of runtime script"),
        "{diary}"
    );
    assert_eq!(f.call("doc_list", json!({}))["total"], 0);
    assert_eq!(f.call("worker_handbook_list", json!({}))["total"], 0);
}

#[test]
fn jobs_is_how_many_agents_work_at_once() {
    // Each worker waits until two have been running together, and records how many are running.
    let worker = format!(
        r#"touch "$NOTES/in-$TASK"
until [ -e "$NOTES/met" ]; do [ "$(ls "$NOTES" | grep -c ^in-)" -ge 2 ] && touch "$NOTES/met"; sleep 0.02; done
ls "$NOTES" | grep -c ^in- >> "$NOTES/crowd"; rm "$NOTES/in-$TASK"; {WRITE}"#
    );
    let f = project(
        &["a", "b", "c", "d", "e"].map(|id| task(id, &[])),
        &worker,
        PASS,
    );
    f.cli_ok(&["run", "--jobs", "2"]);
    assert_eq!(note(&f, "crowd").lines().max(), Some("2"));
}

#[test]
fn nothing_starts_without_both_flags_and_trust() {
    let f = Fixture::with_project(&[task("a", &[])]);
    let run = script(&f, WRITE, PASS);
    let config = |execution, runtime| {
        format!(
            "[execution]\nenabled = {execution}\n[runtimes.script]\nenabled = {runtime}\nrun = {run}\n"
        )
    };
    let refused = |args: &[&str], cause: &str| {
        let before = f.snapshot();
        let run = f.cli(&[&["run"], args].concat());
        assert!(run.code == 1 && run.stderr.contains(cause), "{run:?}");
        assert_eq!((f.snapshot(), starts(&f, "")), (before, 0));
    };
    refused(&[], "[execution]");
    f.commit(&f.repo, &[("agentflow.toml", &config(true, true))]);
    refused(&[], "agentflow trust");
    f.configure(&config(false, true));
    refused(&[], "[execution]");
    f.configure(&config(true, false));
    refused(&["--runtime", "script"], "[runtimes.script]");
    f.configure(&format!(
        "{}[runtimes.codex]\nenabled = true\n",
        config(true, true)
    ));
    refused(&[], "--runtime");
    refused(&["--runtime", "scirpt"], "script");
    refused(&["--runtime", "script", "--dag", "nope"], "nope");
}

#[test]
fn only_the_named_dag_runs() {
    let f = project(&[task("a", &[])], WRITE, PASS);
    f.call(
        "dag_create",
        json!({"dag_id": "e", "title": "Other", "branch": "feat/e"}),
    );
    f.call(
        "task_create_batch",
        json!({"dag_id": "e", "tasks": [task("b", &[]), task("late", &["a"])]}),
    );
    let unsure = f.cli(&["run"]);
    assert!(
        unsure.code == 1 && unsure.stderr.contains("--dag"),
        "{unsure:?}"
    );
    assert!(needs_person(&f, &["--dag", "e"]).contains("late: It waits for a"));
    assert_eq!([f.state("a"), f.state("b")], ["assigned", "done"]);
}

#[test]
fn a_task_that_another_agent_owns_is_left_alone_and_named() {
    let f = project(
        &[task("a", &[]), task("b", &[]), task("c", &[])],
        WRITE,
        PASS,
    );
    f.call(
        "task_claim",
        json!({"task_id": "a", "agent_id": "elsewhere"}),
    );
    f.ready_for_review("c", &[("c.txt", "by hand")]);
    let summary: Value = serde_json::from_str(&needs_person(&f, &["--json"])).unwrap();
    assert_eq!(
        (&summary["result"], &summary["done"]),
        (&json!("needs_person"), &json!(2))
    );
    assert_eq!(column(&summary["needs"], "task_id"), ["a"]);
    assert!(
        summary["needs"][0]["reason"]
            .as_str()
            .unwrap()
            .contains("elsewhere")
    );
    assert_eq!((starts(&f, "worker a"), starts(&f, "worker c")), (0, 0));
}

#[test]
fn a_declared_model_reaches_the_command_line() {
    let mut routed = task("b", &[]);
    (routed["provider"], routed["model"]) = (json!("x"), json!("for-task"));
    let f = Fixture::with_project(&[task("a", &[]), routed]);
    f.call(
        "worker_update",
        json!({"worker_id": "dev", "provider": "x", "model": "for-worker"}),
    );
    f.call(
        "worker_update",
        json!({"worker_id": "rev", "kind": "reviewer", "provider": "x", "model": "for-review"}),
    );
    let report = r#"echo "$AGENTFLOW_MODEL: $*" > "$NOTES/argv-$AGENTFLOW_ROLE-$TASK""#;
    let run = script(
        &f,
        &format!("{report}; {WRITE}"),
        &format!("{report}; {PASS}"),
    );
    f.configure(&format!(
        "[execution]\nenabled = true\n[runtimes.claude]\nenabled = true\nrun = {run}\n"
    ));
    f.cli_ok(&["run"]);
    for (who, model) in [
        ("worker-a", "for-worker"),
        ("worker-b", "for-task"),
        ("reviewer-b", "for-review"),
    ] {
        let seen = note(&f, &format!("argv-{who}"));
        assert!(
            seen.starts_with(&format!("{model}: -p "))
                && seen.ends_with(&format!("--model {model}\n")),
            "{seen}"
        );
    }
}

#[test]
fn a_tree_of_the_project_counts_only_once_trusted() {
    let f = project_with(
        "[operations.stamp]\nrun = [\"touch\", \"stamped\"]\n",
        &[task("a", &[])],
        WRITE,
        PASS,
    );
    let action = |name: &str| json!({"type": "Action", "properties": {"fn": name}});
    let stamp =
        json!({"type": "Action", "properties": {"fn": "run_operation", "operation": "stamp"}});
    let pause = json!({"type": "Wait", "properties": {"ticks": 2}});
    let rest = [
        "git_commit_changes",
        "diary_write_entry",
        "task_submit_for_review",
    ]
    .map(action);
    let children = [&[action("implement_code"), pause, stamp][..], &rest].concat();
    let tree = json!({"tree": {"type": "Sequence", "children": children}}).to_string();
    f.write(&f.repo, &[(".agentflow/trees/worker-default.json", &tree)]);
    f.cli_ok(&["run"]);
    assert!(!f.files("feat/d").contains(&"stamped".to_owned()));

    f.cli_ok(&["trust", "--yes"]);
    f.call(
        "task_create_batch",
        json!({"dag_id": "d", "tasks": [task("b", &[])]}),
    );
    f.cli_ok(&["run"]);
    assert!(f.files("feat/d").contains(&"stamped".to_owned()));
    assert_eq!(starts(&f, "worker b"), 1);
}

#[test]
fn the_runner_cannot_bypass_a_workflow_gate() {
    let f = project(&[task("a", &[]), task("b", &["a"])], WRITE, PASS);
    let nodes = json!([
        {"node_id": "task", "type": "task", "await": "submitted"},
        {"node_id": "ok", "type": "approval", "required_role": "owner"},
        {"node_id": "land", "type": "deterministic_command", "operation_id": "task_pass"},
    ]);
    let edges = json!([{"from": "task", "to": "ok"}, {"from": "ok", "to": "land"}]);
    f.call(
        "workflow_save",
        json!({"workflow": {"workflow_id": "ship", "nodes": nodes, "edges": edges}}),
    );
    let config = fs::read_to_string(f.repo.join("agentflow.toml")).unwrap();
    f.configure(&format!("{config}[workflows]\non_submit = \"ship\"\n"));

    assert!(needs_person(&f, &[]).contains("agentflow workflow approve"));
    assert_eq!(
        (f.state("a"), starts(&f, "reviewer")),
        ("review_pending".into(), 0)
    );
    let run = f.call("workflow_list", json!({}))["runs"][0]["run_id"].clone();
    f.cli_ok(&[
        "workflow",
        "approve",
        run.as_str().unwrap(),
        "ok",
        "--role",
        "owner",
    ]);
    needs_person(&f, &[]);
    assert_eq!([f.state("a"), f.state("b")], ["done", "review_pending"]);
}

#[test]
fn a_failed_attempt_does_not_end_a_workflow_run_that_waits_for_the_submission() {
    let f = project(
        &[task("a", &[])],
        &format!("[ $ATTEMPT = 2 ] || exit 1; {WRITE}"),
        PASS,
    );
    let nodes = json!([
        {"node_id": "task", "type": "task", "await": "submitted"},
        {"node_id": "land", "type": "deterministic_command", "operation_id": "task_pass"},
    ]);
    let edges = json!([{"from": "task", "to": "land"}]);
    f.call(
        "workflow_save",
        json!({"workflow": {"workflow_id": "ship", "nodes": nodes, "edges": edges}}),
    );
    let run = f.call(
        "workflow_start",
        json!({"workflow_id": "ship", "task_id": "a"}),
    );
    f.cli_ok(&["run"]);
    assert_eq!(
        f.call("workflow_get", json!({"run_id": run["run_id"]}))["state"],
        "succeeded"
    );
    assert_eq!((starts(&f, "worker"), starts(&f, "reviewer")), (2, 0));
}

#[test]
fn a_log_is_private_and_an_agents_escapes_stay_off_the_terminal() {
    let f = project(
        &[task("a", &[])],
        r"printf 'gave \033]0;x\007 up' >&2; exit 1",
        PASS,
    );
    let output = needs_person(&f, &["--attempts", "1"]);
    assert!(!output.contains(['\x1b', '\x07']), "{output:?}");
    let log = output
        .lines()
        .find_map(|line| line.trim().strip_prefix("log: "))
        .unwrap();
    assert!(fs::read_to_string(log).unwrap().starts_with("gave "));
    assert_eq!(fs::metadata(log).unwrap().permissions().mode() & 0o077, 0);
}

#[test]
fn a_chain_keeps_one_warm_worktree() {
    let config = "[worktree]\nreuse = true";
    let worker = format!(r#"{WRITE}; pwd >> "$NOTES/folders""#);
    let f = project_with(config, &[task("a", &[]), task("b", &["a"])], &worker, PASS);
    f.cli_ok(&["run"]);
    let folders = note(&f, "folders");
    assert_eq!(folders.lines().next(), folders.lines().nth(1));
}

#[test]
fn a_failed_check_is_reported_by_its_last_lines_and_its_worker_also_gets_the_first() {
    let config = r#"[operations.test]
run = ["sh", "-c", "[ ! -e a.txt ] || { echo first fault; seq 5000; echo 2 faults; exit 1; }"]
[review]
checks = ["test"]"#;
    let f = project_with(config, &[task("a", &[])], WRITE, PASS);
    let output = f.cli(&["run", "--attempts", "2"]).stdout;
    assert!(
        output.contains(" 5000 2 faults\n") && output.lines().count() < 40,
        "{output}"
    );
    assert!(
        ["first fault\n", "5000\n2 faults"]
            .iter()
            .all(|line| note(&f, "worker-a-2").contains(line))
    );
}
