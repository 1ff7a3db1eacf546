use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;
use crate::model::Timestamp;
use crate::model::attempt::{Decision, Verdict};
use crate::process::{ExitReason, ProcessOutcome};

fn words(line: &str) -> Vec<String> {
    line.split(' ').map(String::from).collect()
}

fn argv(adapter: Adapter, launch: &Launch) -> Vec<String> {
    adapter.invocation(launch).unwrap().argv
}

fn read(adapter: Adapter, status: i32, stdout: &str, stderr: &str) -> AgentReport {
    let launch = Launch::default();
    let mut conversation = adapter.conversation(&launch);
    stdout
        .lines()
        .for_each(|line| drop(conversation.hear(line)));
    conversation.report(&ProcessOutcome {
        exit_reason: ExitReason::Exited(status),
        stdout: stdout.into(),
        stderr: stderr.into(),
    })
}

fn outage(report: AgentReport) -> Option<OutageKind> {
    match report.trouble {
        Some(AgentTrouble::Outage(outage)) => Some(outage.kind),
        _ => None,
    }
}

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
        "Bash(pytest '--cov=src')",
        "Bash(pytest --cov=src)",
        r"Bash(sh -c '\(ls \*.py\)' *)",
        "Bash(cargo fmt)",
        "Bash(git mv *)",
    ];
    assert_eq!(claude_rules(&launch)["allow"], json!(expected));
}

#[test]
fn a_briefing_names_no_file_and_no_command_to_claude() {
    let launch = Launch {
        briefing: "/context @~/a\n@@ -1 +1 @@ me@b.c 。@\"d e\"".into(),
        ..Launch::default()
    };
    let stdin = Adapter::Claude.invocation(&launch).unwrap().stdin;
    assert!(
        stdin.contains("\n/context \\@~/a\n@@ -1 +1 @@ me@b.c 。\\@\"d e\"")
            && !stdin.starts_with('/'),
        "{stdin}"
    );
}

#[test]
fn a_declared_model_wins_over_the_one_in_args() {
    let launch = Launch {
        args: words("--model small -p x"),
        model: Some("big".into()),
        ..Launch::default()
    };
    assert!(argv(Adapter::Claude, &launch).ends_with(&words("--model big")));
    assert!(argv(Adapter::Codex, &launch).ends_with(&words("--model big -p x -")));
}

#[test]
fn args_can_widen_the_sandbox_of_a_codex_worker_but_not_of_a_reviewer() {
    let launch = |may_edit, args: &str| Launch {
        may_edit,
        args: words(args),
        ..Launch::default()
    };
    let ends = |may_edit, args, ending| {
        argv(Adapter::Codex, &launch(may_edit, args))
            .join(" ")
            .ends_with(ending)
    };
    assert!(ends(true, "--oss", "--sandbox workspace-write --oss -"));
    assert!(ends(
        true,
        "--sandbox=danger-full-access",
        "--sandbox danger-full-access -"
    ));
    assert!(ends(true, "--approve-for-me", "=false --approve-for-me -"));
    assert!(ends(
        false,
        "-s danger-full-access --yolo --approve-for-me --add-dir x",
        "--sandbox read-only -"
    ));
    let clash = Adapter::Codex
        .invocation(&launch(true, "--approve-for-me -s read-only"))
        .err()
        .unwrap();
    assert!(clash.message.contains("--approve-for-me"));
}

#[test]
fn codex_keeps_the_users_settings_except_our_server_and_the_other_worktrees() {
    let config = "mcp_servers.agentflow.url = 'http://x'\nsandbox_workspace_write.writable_roots = ['/trees', '/cache']";
    let user_settings = UserSettings {
        codex_user_config: config.parse().unwrap(),
        ..UserSettings::default()
    };
    let line = argv(
        Adapter::Codex,
        &Launch {
            dir: "/trees/a".into(),
            user_settings,
            ..Launch::default()
        },
    )
    .join(" ");
    assert!(
        line.contains(
            r#"agentflow.enabled=false -c sandbox_workspace_write.writable_roots=["/cache"]"#
        ),
        "{line}"
    );
}

#[test]
fn claude_reports_last_words_cost_and_denials() {
    let stdout = r#"{"type":"system","subtype":"init"}
{"total_cost_usd":0.003,"permission_denials":[{"tool_name":"Bash","tool_input":{"command":"npm test"}}],"is_error":false,"subtype":"success","api_error_status":null,"result":"done\n","type":"result"}
{"type":"system","subtype":"hook_response"}"#;
    let denied = vec!["Bash(npm test)".into()];
    let expected = AgentReport {
        last_words: "done".into(),
        cost_usd: Some(0.003),
        denied,
        trouble: None,
    };
    assert_eq!(read(Adapter::Claude, 0, stdout, ""), expected);
    assert_eq!(read(Adapter::Command, 0, stdout, ""), expected);
}

#[test]
fn claudes_errors_are_told_apart() {
    let result = |status: Option<u16>, text: &str| {
        json!({"type": "result", "is_error": true, "api_error_status": status, "result": text})
            .to_string()
    };
    for (status, text, kind) in [
        (None, "Not logged in", Some(OutageKind::Login)),
        (
            Some(400),
            "Your key belongs to a disabled organization",
            Some(OutageKind::Login),
        ),
        (
            Some(400),
            "Credit balance is too low",
            Some(OutageKind::Limit),
        ),
        (
            None,
            "You've hit your weekly limit",
            Some(OutageKind::Limit),
        ),
        (Some(529), "Busy", Some(OutageKind::Service)),
        (Some(400), "Prompt is too long", None),
    ] {
        assert_eq!(
            outage(read(Adapter::Claude, 1, &result(status, text), "")),
            kind,
            "{text}"
        );
    }
    let limit = json!({"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": 1_900_000_000}});
    let report = read(
        Adapter::Claude,
        1,
        &format!("{limit}\n{}", result(Some(429), "resets 9am")),
        "",
    );
    let at = Some(Timestamp::from_seconds(1_900_000_000));
    assert!(matches!(report.trouble, Some(AgentTrouble::Outage(outage)) if outage.resets_at == at));
    let spent = r#"{"type":"result","subtype":"error_max_budget_usd","is_error":true,"total_cost_usd":1.5}"#;
    assert_eq!(
        read(Adapter::Claude, 1, spent, "").trouble,
        Some(AgentTrouble::OverBudget)
    );
}

#[test]
fn codex_reports_its_last_message_its_denials_and_why_a_turn_failed() {
    let stdout = r#"{"type":"item.completed","item":{"id":"0","type":"error","message":"No metadata."}}
{"type":"item.completed","item":{"type":"agent_message","text":"Looking."}}
{"type":"item.completed","item":{"type":"command_execution","command":"curl x","status":"declined"}}
{"type":"item.completed","item":{"type":"command_execution","command":"rm x","status":"failed","exit_code":null}}
{"type":"item.completed","item":{"type":"command_execution","command":"false","status":"failed","exit_code":1}}
{"type":"item.completed","item":{"type":"agent_message","text":"done"}}
{"type":"turn.completed","usage":{"input_tokens":300}}"#;
    let expected = AgentReport {
        last_words: "done".into(),
        denied: vec!["curl x".into(), "rm x".into()],
        ..AgentReport::default()
    };
    assert_eq!(read(Adapter::Codex, 0, stdout, "WARNING"), expected);
    for (message, kind) in [
        (
            "unexpected status 401 Unauthorized: bad key",
            Some(OutageKind::Login),
        ),
        (
            "Selected model is at capacity. Please try a different model.",
            Some(OutageKind::Service),
        ),
        ("Connection failed", Some(OutageKind::Service)),
        (
            "To use Codex with your ChatGPT plan, upgrade to Plus",
            Some(OutageKind::Limit),
        ),
        ("unexpected status 404 Not Found: no such model", None),
    ] {
        let failed = json!({"type": "turn.failed", "error": {"message": message}}).to_string();
        assert_eq!(
            outage(read(Adapter::Codex, 1, &failed, "")),
            kind,
            "{message}"
        );
    }
}

#[test]
fn a_command_has_an_outage_only_when_it_says_so() {
    let has_outage = |stderr| outage(read(Adapter::Command, 1, "", stderr)).is_some();
    for said in [
        "Error: quota exceeded",
        "You've hit your usage limit",
        "Please log in first",
        "API Error: 529 overloaded",
    ] {
        assert!(has_outage(said), "{said}");
    }
    for said in [
        "",
        "could not write the login form",
        "test rate_limit failed",
        "connection refused in test_db",
    ] {
        assert!(!has_outage(said), "{said}");
    }
    assert_eq!(
        read(Adapter::Command, 0, "Now prints: quota exceeded", "").trouble,
        None
    );
}

#[test]
fn a_command_may_report_its_cost() {
    let cost = |stdout| read(Adapter::Command, 0, stdout, "").cost_usd;
    assert_eq!(cost("{\"cost_usd\": 0.25}\ndone\n"), Some(0.25));
    assert_eq!(cost("```\n{\n  \"cost_usd\": 2\n}\n```"), Some(2.0));
    assert_eq!(cost("{\"cost_usd\": -4}"), None);
}

#[test]
fn only_an_object_at_the_very_end_is_a_verdict() {
    for ending in [
        "\r\n {\"decision\": \"rework\", \"reason\": \"no test\"} \r\n\r\n",
        "\n```json\n{\n  \"decision\": \"rework\",\n  \"more\": [\n{}],\n  \"reason\": \"no test\"\n}\n```\n",
        "\n`{\"decision\": \"rework\", \"reason\": \"no test\"}`",
        "\n{\"decision\": \"rework\", \"reason\": \"no test\"}\n{\"cost_usd\": 1}",
    ] {
        let closing = Closing::of(&format!("Read it.{ending}"));
        let verdict = Verdict {
            decision: Decision::Rework,
            reason: "no test".into(),
        };
        assert_eq!(
            (&*closing.prose, closing.verdict),
            ("Read it.", Some(verdict)),
            "{ending}"
        );
    }
    for output in [
        "",
        "pass",
        r#"["pass", "fine"]"#,
        r#"{"decision": "approve"}"#,
        r#"{"decision": true}"#,
        r#"{"decision": "rework", "decision": "pass"}"#,
        r#"The file says {"decision": "pass", "reason": ""}"#,
        "{\"quoted\":\n{\"decision\": \"pass\"}\n}",
        "{\"decision\": \"pass\", \"reason\": \"\"}\nOn second thought, no.",
    ] {
        assert_eq!(Closing::of(output).verdict, None, "{output}");
    }
}

#[test]
fn a_workers_object_is_read_leniently() {
    let closing = Closing::of(
        r#"{"commit_message": " fix: a ", "question": " ", "concerns": "slow", "other": 1}"#,
    );
    let expected = Closing {
        commit_message: Some("fix: a".into()),
        concerns: vec!["slow".into()],
        ..Closing::default()
    };
    assert_eq!(
        closing,
        Closing {
            has_other_keys: true,
            ..expected
        }
    );
    assert_eq!(Closing::of(r#"{"port": 80}"#).prose, r#"{"port": 80}"#);
}

/// Whether an ACP agent that asks for `call` is allowed it.
fn permits(launch: &Launch, call: Value) -> bool {
    let options = ["allow_always", "allow_once", "reject_once"]
        .map(|kind| json!({"kind": kind, "optionId": kind}));
    let request = json!({"id": 9, "method": "session/request_permission", "params": {"toolCall": call, "options": options}});
    let reply = Adapter::Acp
        .conversation(launch)
        .hear(&request.to_string())
        .concat();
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
        "pytest \"--cov=src\"",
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

#[test]
fn the_log_of_every_kind_of_agent_is_readable() {
    let update = |update: Value| json!({"jsonrpc": "2.0", "method": "session/update", "params": {"update": update}});
    let chunk =
        |text| update(json!({"sessionUpdate": "agent_message_chunk", "content": {"text": text}}));
    let blocks = json!([{"type": "text", "text": "Done."}, {"type": "tool_use", "name": "Bash", "input": {"command": "ls"}}]);
    let events = [
        json!({"type": "system", "subtype": "init"}),
        json!({"type": "assistant", "message": {"content": blocks}}),
        json!({"type": "result", "result": "Done."}),
        json!({"type": "item.started", "item": {"type": "command_execution", "command": "make"}}),
        json!({"type": "turn.failed", "error": {"message": "No quota."}}),
        chunk("Hel"),
        chunk("lo"),
        update(json!({"sessionUpdate": "tool_call", "title": "edit", "rawInput": {"path": "a"}})),
    ];
    let log = events.map(|event| format!("{event}\n")).concat() + "\x1b[1mplain\x1b[0m";
    let lines: Vec<String> = readable(&log)
        .iter()
        .map(|line| format!("{:?} {}", line.kind, line.text))
        .collect();
    let expected = [
        "Said Done.",
        "Tool Bash(ls)",
        "Tool make",
        "Error No quota.",
        "Said Hello",
        "Tool edit(a)",
        "Printed plain",
    ];
    assert_eq!(lines, expected);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_bad_exit_is_trouble_whatever_was_printed(
        stdout in r#"(\{"type":"(result|turn.completed)"\}\n|\{"id":[0-2],"result":\{\}\}\n|\PC{0,20}\n?){0,2}"#,
        status in 1..256,
    ) {
        for adapter in [Adapter::Claude, Adapter::Codex, Adapter::Acp, Adapter::Command] {
            prop_assert!(read(adapter, status, &stdout, "").trouble.is_some());
        }
    }

    #[test]
    fn a_closing_object_is_found_after_any_words(prose in r"[\PC\n{}`]{0,80}", reason in r"\PC{0,30}", is_fenced: bool) {
        let object = format!("{:#}", json!({"decision": "pass", "reason": reason}));
        let ending = if is_fenced { format!("```json\n{object}\n```") } else { object };
        prop_assert_eq!(Closing::of(&format!("{prose}\n{ending}")).verdict, Some(Verdict { decision: Decision::Pass, reason }));
    }
}
