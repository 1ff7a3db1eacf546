//! Kills a process during each kind of workflow step, and then repeats the same command.

use std::process::{Child, Command, Stdio};

use super::agents::{runtime, safe_default};
use super::*;

/// Starts the command and waits until the script `name` is running under it.
fn start_until_running(f: &Fixture, name: &str, mut command: Command) -> Child {
    let child = command
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    wait_until("the script runs", || pids(f, name).len() == 1);
    child
}

fn kill_in(f: &Fixture, name: &str, command: Command) {
    let mut child = start_until_running(f, name, command);
    child.kill().unwrap();
    child.wait().unwrap();
}

/// Script text that hangs the first time only.
fn hang_once(name: &str) -> String {
    format!(r#"if [ $(wc -l < "$DIR/{name}.runs") -eq 1 ]; then {BLOCK}; fi"#)
}

#[track_caller]
fn assert_ran(f: &Fixture, name: &str, times: usize) {
    let alive: Vec<bool> = pids(f, name).iter().map(|pid| is_alive(f, pid)).collect();
    assert_eq!(alive, vec![false; times], "{name}");
}

#[test]
fn a_command_runs_again_as_a_new_attempt_and_finished_steps_do_not() {
    let f = Fixture::with_project(&[]);
    f.configure(
        &[
            operation(&f, "first", ""),
            operation(&f, "slow", &hang_once("slow")),
            operation(&f, "last", ""),
        ]
        .concat(),
    );
    save(&f, line(&[op("first"), op("slow"), op("last")]));
    let start = ["workflow", "start", "flow", "--key", "k"];
    kill_in(&f, "slow", f.command(&start));
    f.cli_ok(&start);
    let flow = Flow::latest(&f);
    assert_eq!(
        (&flow.get()["state"], &flow.step("slow")["attempts"]),
        (&json!("succeeded"), &json!(2))
    );
    [("first", 1), ("slow", 2), ("last", 1)]
        .into_iter()
        .for_each(|(name, times)| assert_ran(&f, name, times));
    flow.cli("verify", &[]);
}

#[test]
fn a_repeated_approve_or_wake_finishes_what_followed_it() {
    for (gate, verb, args) in [
        (approval(), "approve", &["sign", "--role", "owner"][..]),
        (node("nap", "wait"), "wake", &["nap"]),
    ] {
        let f = Fixture::with_project(&[]);
        f.configure(&operation(&f, "slow", &hang_once("slow")));
        let flow = launch(&f, &[gate, op("slow")], json!({}));
        kill_in(&f, "slow", flow.command(verb, args));
        flow.cli(verb, args);
        assert_eq!(flow.summary(), "succeeded: succeeded succeeded");
        assert_ran(&f, "slow", 2);
    }
}

#[test]
fn an_external_command_pauses_for_a_person() {
    let f = Fixture::with_project(&[]);
    f.configure(&(operation(&f, "publish", &hang_once("publish")) + "external = true\n"));
    let flow = launch(&f, &[approval(), op("publish")], json!({}));
    kill_in(
        &f,
        "publish",
        flow.command("approve", &["sign", "--role", "owner"]),
    );
    flow.approve("sign");
    flow.control("advance");
    flow.control("resume");
    assert_eq!(flow.summary(), "paused: succeeded paused");
    assert_ran(&f, "publish", 1);
    flow.cli("approve", &["publish"]);
    assert_eq!(flow.get()["state"], "succeeded");
    assert_ran(&f, "publish", 2);
}

#[test]
fn an_agent_is_ended_and_spawned_again() {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.configure(&runtime(
        &f,
        &format!("{}\necho work > a.txt", hang_once("agent")),
    ));
    let flow = safe_default(&f);
    kill_in(&f, "agent", flow.command("approve", &["agent"]));
    flow.cli("approve", &["agent"]);
    assert_eq!(
        (flow.step("review")["state"].as_str(), f.state("a").as_str()),
        (Some("waiting"), "review_pending")
    );
    assert_ran(&f, "agent", 2);
}

#[test]
fn a_landing_killed_in_its_checks_lands_once() {
    for (step, subject, branch) in [
        ("task_pass", json!({"task_id": "a"}), "feat/d"),
        ("dag_merge", json!({"dag_id": "d"}), "main"),
    ] {
        let f = submitted();
        if step == "dag_merge" {
            f.transition("a", "pass");
        }
        f.configure(
            &(operation(&f, "check", &hang_once("check")) + "[review]\nchecks = [\"check\"]\n"),
        );
        let flow = launch(&f, &[approval(), op(step)], subject);
        kill_in(
            &f,
            "check",
            flow.command("approve", &["sign", "--role", "owner"]),
        );
        assert!(!has_landed(&f, branch));
        flow.approve("sign");
        assert_eq!(flow.summary(), "succeeded: succeeded succeeded");
        assert_eq!(f.git(&["rev-list", "--count", branch, "--", "a.txt"]), "1");
        assert_ran(&f, "check", 2);
    }
}

#[test]
fn a_landing_that_happened_but_was_not_recorded_in_the_run_is_recognised() {
    for (step, subject) in [
        ("task_pass", json!({"task_id": "a"})),
        ("dag_merge", json!({"dag_id": "d"})),
    ] {
        let f = submitted();
        if step == "dag_merge" {
            f.transition("a", "pass");
        }
        let flow = launch(&f, &[approval(), op(step)], subject);
        // Failing the run's last write leaves what a kill at that moment would.
        let fail = "CREATE TRIGGER crash BEFORE UPDATE ON workflow_runs WHEN NEW.state = 'succeeded' BEGIN SELECT RAISE(ABORT, 'crash'); END";
        f.sql().execute_batch(fail).unwrap();
        assert_eq!(
            Run::of(&mut flow.command("approve", &["sign", "--role", "owner"])).code,
            1
        );
        f.sql().execute_batch("DROP TRIGGER crash").unwrap();
        let refs = f.git(&["for-each-ref"]);
        flow.approve("sign");
        assert_eq!(
            (flow.summary().as_str(), f.git(&["for-each-ref"])),
            ("succeeded: succeeded succeeded", refs)
        );
    }
}

#[test]
fn a_repeated_deny_finishes_sending_the_task_back() {
    let f = submitted();
    let flow = launch(&f, &[node("look", "review")], json!({"task_id": "a"}));
    f.sql()
        .execute_batch(
            "CREATE TRIGGER crash BEFORE UPDATE ON tasks BEGIN SELECT RAISE(ABORT, 'crash'); END",
        )
        .unwrap();
    assert_eq!(Run::of(&mut flow.command("deny", &["look"])).code, 1);
    f.sql().execute_batch("DROP TRIGGER crash").unwrap();
    flow.cli("deny", &["look"]);
    assert_eq!(f.state("a"), "rework_needed");

    f.start("a");
    f.submit("a");
    refused_cli(&f, &mut flow.command("deny", &["look"]));
}

#[test]
fn a_repeated_submit_finishes_the_run_it_started() {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.commit(
        &f.repo,
        &[(
            "agentflow.toml",
            &(operation(&f, "slow", &hang_once("slow")) + "[workflows]\non_submit = \"flow\"\n"),
        )],
    );
    save(&f, line(&[op("slow"), approval()]));
    f.cli_ok(&["trust", "--yes"]);
    f.commit(f.start("a"), &[("a.txt", "a")]);
    let submit = json!({"task_id": "a", "transition": "submit", "diary": "Done."});
    kill_in(
        &f,
        "slow",
        f.command(&["call", "task_transition", &submit.to_string()]),
    );
    assert_eq!(
        Flow::of(&f, &f.call("task_transition", submit.clone())).summary(),
        "running: succeeded waiting"
    );
    assert_ran(&f, "slow", 2);
    f.refused("invalid_transition", "task_transition", submit);
}

#[test]
fn a_cancel_or_the_stop_ends_the_child_of_a_dead_process() {
    for ends_by_stop in [false, true] {
        let f = Fixture::with_project(&[]);
        f.configure(&operation(&f, "slow", BLOCK));
        save(&f, line(&[op("slow")]));
        kill_in(&f, "slow", f.command(&["workflow", "start", "flow"]));
        drop(if ends_by_stop {
            f.cli_ok(&["stop"])
        } else {
            Flow::latest(&f).cli("cancel", &[])
        });
        assert_ran(&f, "slow", 1);
    }
}

#[test]
fn ctrl_c_ends_the_child_and_leaves_the_step_to_run_again() {
    let f = Fixture::with_project(&[]);
    f.configure(&operation(&f, "slow", &hang_once("slow")));
    save(&f, line(&[op("slow")]));
    let mut child = start_until_running(&f, "slow", f.command(&["workflow", "start", "flow"]));
    Run::of(
        f.program("sh")
            .args(["-c", &format!("kill -INT {}", child.id())]),
    )
    .ok();
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert_ran(&f, "slow", 1);
    assert_eq!(Flow::latest(&f).control("advance")["state"], "succeeded");
}
