//! The HTTP server's startup, shutdown, health check and timers.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::Stdio;

use super::http::*;
use crate::support::*;

#[test]
fn health_needs_no_token_and_names_the_backend() {
    let f = Fixture::new();
    let mut in_memory = f.command(&["serve", "--port", "0"]);
    in_memory.env("AGENTFLOW_DB_PATH", ":memory:");
    for (server, backend) in [
        (Server::start(&f), "sqlite-file"),
        (Server::of(in_memory), "sqlite-in-memory"),
    ] {
        let health = server.send("/health", &[], None).json();
        assert_eq!(
            health,
            json!({"status": "ok", "store": backend, "backend": backend})
        );
    }
}

#[test]
fn a_port_in_use_is_reported_with_a_hint() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    let run = Fixture::new().cli(&["serve", "--port", &port]);
    assert_eq!((run.code, &*run.stdout), (1, ""));
    assert!(
        run.stderr
            .contains(&format!("Port {port} is already in use"))
            && run.stderr.contains("--port"),
        "{run:?}"
    );
}

#[test]
fn with_no_arguments_it_serves_on_9600() {
    let f = Fixture::new();
    let mut child = f
        .command(&[])
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut said = String::new();
    BufReader::new(child.stdout.take().unwrap())
        .read_line(&mut said)
        .unwrap();
    child.kill().unwrap();
    said += &String::from_utf8_lossy(&child.wait_with_output().unwrap().stderr);
    // The developer's own board may be using the port. In that case the error names the port.
    assert!(
        said.contains("http://127.0.0.1:9600/?token=")
            || said.contains("Port 9600 is already in use"),
        "{said}"
    );
}

#[test]
fn a_write_over_mcp_wakes_a_waiting_board_even_in_memory() {
    let f = Fixture::new();
    let mut command = f.command(&["serve", "--port", "0"]);
    command.env("AGENTFLOW_DB_PATH", ":memory:");
    let server = Server::of(command);
    let seen = server.read("changes", "")["version"].clone();
    server.with_token(
        &server.mcp_token,
        "/mcp",
        Some(&tool_call(
            "namespace_create",
            json!({"id": "p", "name": "P"}),
        )),
    );
    assert_ne!(
        server.read("changes", &format!("&after={seen}"))["version"],
        seen
    );
    assert_eq!(server.read("status", "")["name"], "P");
}

#[test]
fn a_timer_advances_a_workflow_run_without_any_call() {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.ready_for_review("a", &[("a.txt", "a\n")]);
    start_run(
        &f,
        &[json!({"node_id": "later", "type": "wait", "timeout_seconds": 3})],
    );
    let _server = Server::start(&f);
    // Ask only git, because any call to agentflow might advance the workflow run.
    wait_until("the task lands", || {
        f.files("feat/d").contains(&"a.txt".into())
    });
}

#[cfg(unix)]
#[test]
fn a_signal_ends_the_server_and_the_step_it_was_running() {
    for signal in ["-INT", "-TERM"] {
        let f = Fixture::with_project(&[task("a", &[])]);
        let pid_file = f.dir.join("pid");
        let slow = f.script(
            "slow",
            &format!("echo $$ > '{}'; exec sleep 600", pid_file.display()),
        );
        f.configure(&format!("operations.slow.run = {slow}\n"));
        f.ready_for_review("a", &[("a.txt", "a\n")]);
        let step =
            json!({"node_id": "slow", "type": "deterministic_command", "operation_id": "slow"});
        let run = start_run(&f, &[approval(), step]);
        let mut server = Server::start(&f);
        // The reply comes once the decision is recorded, not when the step after it ends.
        assert_eq!(server.act("decision", approving(&server, &run)).status, 200);
        let pid = || std::fs::read_to_string(&pid_file).unwrap_or_default();
        wait_until("the step runs", || pid().ends_with('\n'));

        let kill = |signal: &str, pid: &str| {
            Run::of(f.program("sh").args(["-c", "kill $0 $1", signal, pid])).code
        };
        assert_eq!(kill(signal, &server.child.id().to_string()), 0);
        assert!(server.child.wait().unwrap().success());
        assert_ne!(kill("-0", pid().trim()), 0, "the step outlived the server");
    }
}
