//! Tests of what Claude Code and ACP agents are permitted to do.

use super::*;

fn claude_rules(launch: &Launch) -> Value {
    let argv = argv(Adapter::Claude, launch);
    let at = argv.iter().position(|arg| arg == "--settings").unwrap();
    serde_json::from_str::<Value>(&argv[at + 1]).unwrap()["permissions"].take()
}

#[test]
fn a_claude_worker_may_edit_and_a_reviewer_may_not() {
    let reviewer = Launch {
        dir: "/.agentflow-worktrees/shop/ab".into(),
        ..Launch::default()
    };
    let worker = Launch {
        may_edit: true,
        ..reviewer.clone()
    };
    let [worker_line, reviewer_line] =
        [&worker, &reviewer].map(|launch| argv(Adapter::Claude, launch).join(" "));
    assert!(
        worker_line.contains("--permission-mode acceptEdits") && worker_line.contains("Edit,Write")
    );
    assert!(
        reviewer_line.contains("--permission-mode dontAsk") && !reviewer_line.contains("Edit,")
    );
    for launch in [worker, reviewer].iter().filter(|_| cfg!(unix)) {
        for other in ["shop/a", "sho"] {
            let rule = json!(format!("Edit(//.agentflow-worktrees/{other}/**)"));
            assert!(
                claude_rules(launch)["deny"]
                    .as_array()
                    .unwrap()
                    .contains(&rule),
                "{rule}"
            );
        }
    }
}

#[test]
fn claudes_rules_name_each_command_as_it_may_be_typed() {
    let checks = vec![
        words("pytest --cov=src"),
        vec!["sh".into(), "-c".into(), "(ls *.py)".into()],
    ];
    let launch = Launch {
        checks,
        allow: vec!["cargo fmt".into(), "git mv *".into()],
        ..Launch::default()
    };
    let expected = [
        "Bash(pytest '--cov=src' *)",
        "Bash(pytest --cov=src *)",
        r"Bash(sh -c '\(ls \*.py\)' *)",
        "Bash(cargo fmt)",
        "Bash(git mv *)",
    ];
    assert_eq!(claude_rules(&launch)["allow"], json!(expected));
}

/// Returns whether an ACP agent that asks for `call` gets permission.
fn permits(launch: &Launch, call: Value) -> bool {
    let options = ["allow_always", "allow_once", "reject_once"]
        .map(|kind| json!({"kind": kind, "optionId": kind}));
    let request = json!({"id": 9, "method": "session/request_permission", "params": {"toolCall": call, "options": options}});
    let mut client = Adapter::Acp.conversation(launch);
    client.parse(&request);
    let reply = client.take_outgoing()[0].to_string();
    assert_ne!(reply.contains("allow_once"), reply.contains("reject_once"));
    reply.contains("allow_once")
}

#[test]
fn an_acp_agent_may_run_the_named_commands_and_no_others() {
    let allow = vec!["cargo fmt".into(), "git mv *".into()];
    let launch = Launch {
        checks: vec![words("pytest --cov=src")],
        allow,
        ..Launch::default()
    };
    let may_run = |line: &str| {
        permits(
            &launch,
            json!({"kind": "execute", "title": "cargo fmt", "rawInput": {"command": line}}),
        )
    };
    for line in [
        "pytest --cov=src",
        "pytest \"--cov=src\" -k one",
        "cargo  fmt",
        "git mv 'a (1)' b",
    ] {
        assert!(may_run(line), "{line}");
    }
    for line in [
        "pytest",
        "cargo fmt --all",
        "cargo fmt; make",
        "git mv a b && make",
        "git mv \"$(make)\" b",
        "git mv a\nmake",
    ] {
        assert!(!may_run(line), "{line}");
    }
    assert!(permits(
        &launch,
        json!({"kind": "execute", "title": "cargo fmt"})
    ));
    assert!(!permits(
        &launch,
        json!({"kind": "fetch", "title": "cargo fmt"})
    ));
}

#[test]
#[cfg(unix)]
fn an_acp_agent_may_enter_its_worktree_before_a_named_command() {
    let dir = tempfile::tempdir().unwrap();
    let launch = Launch {
        dir: dir.path().into(),
        checks: vec![words("make test")],
        ..Launch::default()
    };
    for (line, expected) in [
        ("cd DIR && make test 2>&1", true),
        ("cd DIR/.. && make test", false),
        ("cd ~ && make test", false),
        ("cd DIR; make && make test", false),
        ("cd DIR && make test && make", false),
    ] {
        let command = line.replace("DIR", &dir.path().to_string_lossy());
        assert_eq!(
            permits(
                &launch,
                json!({"kind": "execute", "rawInput": {"command": command}})
            ),
            expected,
            "{line}"
        );
    }
}

#[test]
#[cfg(unix)]
fn an_acp_worker_may_edit_only_in_its_worktree() {
    use std::path::Path;

    let dir = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink("/", dir.path().join("link")).unwrap();
    let worker = Launch {
        dir: dir.path().into(),
        may_edit: true,
        ..Launch::default()
    };
    let edit = |path: &Path| json!({"kind": "edit", "locations": [{"path": path}]});
    assert!(
        permits(&worker, edit(&dir.path().join("new/a.txt")))
            && permits(&worker, edit(Path::new("a.txt")))
    );
    for path in [
        "../a.txt",
        "new/../../a.txt",
        "link/a.txt",
        ".git",
        "/a.txt",
    ] {
        assert!(!permits(&worker, edit(Path::new(path))), "{path}");
    }
    assert!(!permits(&worker, json!({"kind": "edit"})));
    let reviewer = Launch {
        may_edit: false,
        ..worker
    };
    assert!(
        !permits(&reviewer, edit(Path::new("a.txt")))
            && permits(&reviewer, json!({"kind": "read"}))
    );
}
