//! The checks and setup commands that run when a task is claimed, submitted or landed.

use super::*;

/// Creates a project whose check adds a line to `$HOME/runs` and then runs `body`.
fn checked(tasks: &[Value], body: &str) -> Fixture {
    let f = Fixture::with_project(tasks);
    let run = f.script(
        "check",
        &format!("echo \"$AGENTFLOW_TASK_ID on $AGENTFLOW_BRANCH\" >> \"$HOME/runs\"\n{body}"),
    );
    f.configure(&format!(
        "[operations.test]\nrun = {run}\n[review]\nchecks = [\"test\"]\n"
    ));
    f
}

fn runs(f: &Fixture) -> Vec<String> {
    std::fs::read_to_string(f.home.join("runs"))
        .unwrap_or_default()
        .lines()
        .map(String::from)
        .collect()
}

const NOT_BOTH: &str = "if [ -e left ] && [ -e right ]; then echo both sides; exit 1; fi";
const UNTIL_TOLD: &str = "until [ -e \"$HOME/go\" ]; do sleep 0.05; done";

#[test]
fn a_success_in_the_tasks_worktree_counts_for_a_submit_but_not_for_the_landing() {
    let f = checked(&[task("a", &[])], "echo 100% > coverage.txt");
    let place = f.ready_for_review("a", &[("a.txt", "a")]);
    f.transition("a", "rework");
    std::fs::remove_file(place.join("coverage.txt")).unwrap();
    claim(&f, "w");
    f.submit("a");
    assert_eq!(runs(&f).len(), 1);
    f.transition("a", "pass");
    assert_eq!(runs(&f).len(), 2);
}

#[test]
fn a_failing_check_keeps_the_task_with_its_worker() {
    let f = checked(&[task("a", &[])], NOT_BOTH);
    let place = worktree(&claim(&f, "w"));
    f.write(&place, &[("left", ""), ("right", "")]);
    let refusal = f
        .try_call("task_transition", by("w", "submit", "a"))
        .unwrap_err();
    assert_eq!(
        (
            refusal.mentions(&["both sides"]).code.as_str(),
            f.state("a").as_str()
        ),
        ("check_failed", "executing")
    );
    assert_eq!(
        f.call("worker_diary_list", json!({"worker_id": "dev"}))["diaries"],
        json!([])
    );
    std::fs::remove_file(place.join("right")).unwrap();
    f.call("task_transition", by("w", "submit", "a"));
}

#[test]
fn a_success_is_remembered_by_tree_all_the_way_to_main() {
    let f = checked(&[task("a", &[])], "");
    f.deliver("a");
    f.call("dag_merge", json!({"dag_id": "d"}));
    assert_eq!(
        runs(&f),
        ["a on feat/d"; 2],
        "once as feedback, and once for both landings"
    );
}

#[test]
fn changes_that_break_only_together_never_land() {
    let f = checked(&[task("a", &[]), task("b", &[])], NOT_BOTH);
    f.ready_for_review("a", &[("left", "")]);
    f.ready_for_review("b", &[("right", "")]);
    f.transition("a", "pass");
    let landing = &f.transition("b", "pass")["landing"];
    assert_eq!(landing["status"], "check_failed");
    assert!(!landing["output"].as_str().unwrap().contains("by itself"));
    assert!(!f.files("feat/d").contains(&"right".to_owned()));
    let claimed = claim(&f, "w");
    assert!(
        briefing(&claimed).contains("both sides") && worktree(&claimed).join("left").exists(),
        "{claimed}"
    );
}

#[test]
fn a_base_that_fails_by_itself_is_named_and_a_sync_makes_a_task() {
    let f = checked(&[task("a", &[])], NOT_BOTH);
    f.deliver("a");
    let main = f.commit(&f.repo, &[("left", ""), ("right", "")]);
    let refusal = f.try_call("dag_merge", json!({"dag_id": "d"})).unwrap_err();
    assert_eq!(
        refusal.mentions(&["main fails this by itself"]).code,
        "check_failed"
    );
    assert_eq!(f.git(&["rev-parse", "main"]), main);
    assert_eq!(
        f.call("dag_sync", json!({"dag_id": "d"}))["task_id"],
        "sync-d"
    );
}

#[test]
fn a_repeat_joins_the_check_that_the_first_call_started() {
    for cancels in [true, false] {
        let f = checked(&[task("a", &[])], UNTIL_TOLD);
        f.write(worktree(&claim(&f, "w")), &[("a.txt", "a")]);
        let mut host = f.client();
        let first = host.send_call("task_transition", by("w", "submit", "a"));
        wait_until("the check runs", || runs(&f).len() == 1);
        if cancels {
            host.send(&json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": first}}));
        }
        let repeat = host.send_call("task_transition", by("w", "submit", "a"));
        // The server answers this only after the repeated call has started to wait.
        host.call("flow_ping", json!({}));
        f.write(&f.home, &[("go", "")]);
        assert_eq!(host.reply(repeat).unwrap()["state"], "review_pending");
        assert_eq!(
            (
                runs(&f).len(),
                &f.call("task_history", json!({"task_id": "a"}))["total"]
            ),
            (1, &json!(3))
        );
    }
}

#[test]
fn a_task_can_be_taken_away_while_its_check_runs() {
    let f = checked(&[task("a", &[])], UNTIL_TOLD);
    claim(&f, "w");
    let mut host = f.client();
    let submit = host.send_call("task_transition", by("w", "submit", "a"));
    wait_until("the check runs", || runs(&f).len() == 1);
    f.transition("a", "reassign");
    f.write(&f.home, &[("go", "")]);
    assert_eq!(
        (
            host.reply(submit).unwrap_err().code.as_str(),
            f.state("a").as_str()
        ),
        ("superseded", "assigned")
    );
}

#[cfg(target_os = "linux")]
#[test]
fn a_check_that_outlived_its_server_is_ended_by_the_repeat() {
    let f = checked(
        &[task("a", &[])],
        "[ -e \"$HOME/pid\" ] || { echo $$ > \"$HOME/pid\"; exec sleep 600; }",
    );
    claim(&f, "w");
    let mut doomed = f.client();
    let meta = json!({"progressToken": 1});
    doomed.send_request(
        "tools/call",
        json!({"name": "task_transition", "arguments": by("w", "submit", "a"), "_meta": meta}),
    );
    assert_eq!(doomed.receive()["method"], "notifications/progress");
    let pid = || {
        std::fs::read_to_string(f.home.join("pid"))
            .unwrap_or_default()
            .trim()
            .to_owned()
    };
    wait_until("the check has begun", || !pid().is_empty());
    doomed.kill();
    f.call("task_transition", by("w", "submit", "a"));
    let command_line = || std::fs::read(format!("/proc/{}/cmdline", pid())).unwrap_or_default();
    wait_until("the first check is gone", || command_line().is_empty());
}

#[test]
fn setup_runs_once_in_each_worktree_with_its_own_slot() {
    let f = Fixture::with_project(&[task("a", &[]), task("b", &[]), task("c", &[])]);
    let run = f.script(
        "setup",
        "echo \"$AGENTFLOW_TASK_ID $AGENTFLOW_SLOT\" >> \"$HOME/runs\"",
    );
    f.configure(&format!(
        "[operations.setup]\nrun = {run}\n[worktree]\nsetup = [\"setup\"]\n"
    ));
    for agent in ["w1", "w2", "w1"] {
        claim(&f, agent);
    }
    f.transition("a", "cancel");
    claim(&f, "w3");
    assert_eq!(runs(&f), ["a 1", "b 2", "c 1"]);
}

#[test]
fn a_failed_setup_parks_its_task_and_the_claim_takes_the_next() {
    let f = Fixture::with_project(&[task("a", &[]), task("b", &[])]);
    let run = f.script(
        "setup",
        "[ $AGENTFLOW_TASK_ID = b ] || [ -e \"$HOME/go\" ] || { echo no network; exit 1; }",
    );
    f.configure(&format!(
        "[operations.setup]\nrun = {run}\n[worktree]\nsetup = [\"setup\"]\n"
    ));
    assert_eq!(claim(&f, "w1")["task"]["id"], "b");
    let parked = &f.call("project_blockers", json!({}))["needs"][0];
    assert_eq!(parked["kind"], "parked");
    assert!(
        parked["task_id"] == "a" && parked["detail"].as_str().unwrap().contains("no network"),
        "{parked}"
    );
    f.transition("b", "cancel");
    assert_eq!(
        [
            &claim(&f, "w2")["reason"],
            &f.call("project_next_steps", json!({}))["phase"]
        ],
        ["needs_person", "stuck"]
    );
    f.write(&f.home, &[("go", "")]);
    f.transition("a", "reassign");
    assert_eq!(claim(&f, "w2")["task"]["id"], "a");
}
