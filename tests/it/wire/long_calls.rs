//! Calls that wait or run for a long time: progress, cancellation and shutdown.

use crate::support::*;

/// Starts a server on which a reviewer's claim is waiting, because task `a` has been started but
/// not submitted.
fn waiting_claim(f: &Fixture) -> (Client, u64) {
    let mut server = super::server(f, &[]);
    let claim = server.send_call(
        "task_claim",
        json!({"role": "reviewer", "wait_seconds": 50}),
    );
    assert_eq!(
        server.call("task_get", json!({"task_id": "a"}))["state"],
        "executing"
    );
    assert_eq!(server.unclaimed, [] as [Value; 0], "the claim did not wait");
    (server, claim)
}

#[test]
fn a_waiting_call_lets_later_ones_by_and_is_answered_after_the_input_ends() {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.start("a");
    let (mut server, claim) = waiting_claim(&f);
    server.send_call(
        "task_transition",
        json!({"task_id": "a", "transition": "submit", "diary": "Done."}),
    );
    assert!(server.close().success());
    assert_eq!(server.reply(claim).unwrap()["task"]["id"], "a");
}

#[test]
fn a_cancelled_call_ends_unanswered_and_takes_nothing() {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.start("a");
    let (mut server, claim) = waiting_claim(&f);
    server.send(&json!({"method": "notifications/cancelled", "params": {"requestId": claim}}));
    server.call(
        "task_transition",
        json!({"task_id": "a", "transition": "submit", "diary": "Done."}),
    );
    assert!(server.close().success());
    assert_eq!(server.remaining(), [] as [Value; 0]);
    assert_eq!(
        f.call("task_claim", json!({"role": "reviewer"}))["task"]["id"],
        "a"
    );
}

#[test]
fn a_running_check_reports_progress_to_a_client_that_asked() {
    let f = Fixture::with_project(&[task("a", &[])]);
    let gate = f.dir.join("gate");
    let check = f.script(
        "check",
        &format!("until [ -e '{}' ]; do sleep 0.05; done", gate.display()),
    );
    f.configure(&format!(
        "[operations.test]\nrun = {check}\n[review]\nchecks = [\"test\"]\n"
    ));
    f.commit(f.start("a"), &[("a.txt", "a\n")]);

    let mut server = super::server(&f, &[]);
    let arguments = json!({"task_id": "a", "transition": "submit", "diary": "Done."});
    let params = json!({"_meta": {"progressToken": "mine"}, "name": "task_transition", "arguments": arguments});
    let submit = server.send_request("tools/call", params);
    let first = server.receive();
    let second = server.receive();
    assert_eq!(
        (&first["method"], &first["params"]["progressToken"]),
        (&json!("notifications/progress"), &json!("mine"))
    );
    assert!(second["params"]["progress"].as_f64() > first["params"]["progress"].as_f64());
    assert_eq!(
        server.call("task_get", json!({"task_id": "a"}))["state"],
        "executing"
    );
    std::fs::write(gate, "").unwrap();
    assert_eq!(server.reply(submit).unwrap()["state"], "review_pending");
}

#[cfg(unix)]
#[test]
fn a_terminated_server_ends_the_check_it_is_running() {
    use rustix::process::{Pid, Signal, kill_process, test_kill_process};

    let f = Fixture::with_project(&[task("a", &[])]);
    let pid_file = f.dir.join("pid");
    let check = f.script(
        "check",
        &format!("echo $$ > '{}'; exec sleep 600", pid_file.display()),
    );
    f.configure(&format!(
        "[operations.test]\nrun = {check}\n[review]\nchecks = [\"test\"]\n"
    ));
    f.commit(f.start("a"), &[("a.txt", "a\n")]);
    let mut server = super::server(&f, &[]);
    server.send_call(
        "task_transition",
        json!({"task_id": "a", "transition": "submit", "diary": "Done."}),
    );
    let check_pid = || {
        Pid::from_raw(
            std::fs::read_to_string(&pid_file)
                .ok()?
                .trim()
                .parse()
                .ok()?,
        )
    };
    wait_until("the check runs", || check_pid().is_some());

    kill_process(Pid::from_raw(server.pid() as i32).unwrap(), Signal::TERM).unwrap();
    server.close();
    assert!(
        test_kill_process(check_pid().unwrap()).is_err(),
        "the check outlived its server"
    );
    assert_eq!(f.state("a"), "executing");
}

#[cfg(unix)]
#[test]
fn a_running_git_hook_reports_progress_too() {
    use std::os::unix::fs::PermissionsExt;

    let f = Fixture::with_project(&[task("a", &[])]);
    let gate = f.dir.join("gate");
    let hook = ".git/hooks/pre-commit";
    f.write(
        &f.repo,
        &[(
            hook,
            &format!(
                "#!/bin/sh\nuntil [ -e '{}' ]; do sleep 0.05; done\n",
                gate.display()
            ),
        )],
    );
    std::fs::set_permissions(f.repo.join(hook), std::fs::Permissions::from_mode(0o755)).unwrap();
    f.write(f.start("a"), &[("a.txt", "a\n")]);

    let mut server = super::server(&f, &[]);
    let arguments = json!({"task_id": "a", "transition": "submit", "diary": "Done.", "commit_message": "Add a"});
    let params =
        json!({"_meta": {"progressToken": 1}, "name": "task_transition", "arguments": arguments});
    let submit = server.send_request("tools/call", params);
    assert_eq!(
        [server.receive(), server.receive()].map(|mut it| it["method"].take()),
        ["notifications/progress"; 2]
    );
    std::fs::write(gate, "").unwrap();
    assert_eq!(server.reply(submit).unwrap()["state"], "review_pending");
}

#[cfg(unix)]
#[test]
fn many_claims_can_wait_in_a_shell_that_allows_few_open_files() {
    let f = Fixture::with_project(&[task("a", &[])]);
    let check = f.script("check", r#"test "$(ulimit -n)" -gt 256"#);
    f.configure(&format!(
        "[operations.test]\nrun = {check}\n[review]\nchecks = [\"test\"]\n"
    ));
    f.commit(f.start("a"), &[("a.txt", "a\n")]);
    let mut limited = f.program("sh");
    limited
        .args([
            "-c",
            r#"ulimit -Sn 256; exec "$0" stdio"#,
            env!("CARGO_BIN_EXE_agentflow"),
        ])
        .current_dir(&f.repo);
    let mut server = Client::start(limited);
    let claims: Vec<_> = (0..130)
        .map(|_| server.send_call("task_claim", json!({"wait_seconds": 50})))
        .collect();
    server.call(
        "task_transition",
        json!({"task_id": "a", "transition": "submit", "diary": "Done."}),
    );
    server.call(
        "task_transition",
        json!({"task_id": "a", "transition": "cancel"}),
    );
    for claim in claims {
        assert_eq!(server.reply(claim).unwrap()["reason"], "finished");
    }
}
