use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn words(line: &str) -> Vec<String> {
    line.split(' ').map(String::from).collect()
}

fn read(adapter: Adapter, status: i32, stdout: &str, stderr: &str) -> Report {
    adapter.read(&Outcome { end: End::Exited(status), stdout: stdout.into(), stderr: stderr.into() })
}

#[test]
fn a_claude_worker_may_edit_and_run_the_checks_and_a_reviewer_only_the_latter() {
    let checks = [words("cargo test"), vec!["./lint".into(), "two words".into()]];
    let reviewer = Launch { checks: &checks, ..Launch::default() };
    let worker = Adapter::Claude.command_line(&Launch { may_edit: true, ..reviewer }).join(" ");
    let reviewer = Adapter::Claude.command_line(&reviewer).join(" ");
    assert!(worker.contains("--permission-mode acceptEdits") && worker.contains("Edit,Write"), "{worker}");
    assert!(reviewer.contains("--permission-mode dontAsk") && !reviewer.contains("Edit"), "{reviewer}");
    for line in [worker, reviewer] {
        assert!(line.ends_with("--allowedTools Bash(cargo test) --allowedTools Bash(./lint 'two words')"), "{line}");
        assert!(!line.contains("bypass") && !line.contains("dangerously"), "{line}");
    }
}

#[test]
fn a_declared_model_wins_over_the_one_in_args() {
    let args = words("--model small --add-dir x");
    let launch = Launch { args: &args, model: Some("big"), ..Launch::default() };
    assert!(Adapter::Claude.command_line(&launch).ends_with(&words("--model big")));
    assert!(Adapter::Codex.command_line(&launch).ends_with(&words("--model big --add-dir x -")));
}

#[test]
fn args_can_widen_the_sandbox_of_a_codex_worker_but_not_of_a_reviewer() {
    let sandbox = |may_edit, args: &[String]| {
        let argv = Adapter::Codex.command_line(&Launch { may_edit, args, ..Launch::default() });
        argv[argv.iter().position(|arg| arg == "--sandbox").unwrap()..].join(" ")
    };
    assert_eq!(sandbox(true, &[]), "--sandbox workspace-write -");
    assert_eq!(sandbox(true, &words("--sandbox=danger-full-access")), "--sandbox danger-full-access -");
    assert_eq!(sandbox(false, &words("-s danger-full-access")), "--sandbox read-only -");
}

#[test]
fn claude_reports_last_words_cost_and_denials() {
    let stdout = r#"{"type":"system","subtype":"init"}
{"total_cost_usd":0.003,"permission_denials":[{"tool_name":"Bash","tool_input":{"command":"npm test"}}],"is_error":false,"subtype":"success","api_error_status":null,"result":"done\n","type":"result"}
{"type":"system","subtype":"hook_response"}"#;
    let denied = vec!["Bash(npm test)".into()];
    let expected = Report { last_words: "done".into(), cost_usd: Some(0.003), denied, trouble: None };
    assert_eq!(read(Adapter::Claude, 0, stdout, ""), expected);
    assert_eq!(read(Adapter::Command, 0, stdout, ""), expected);
}

#[test]
fn claude_without_login_or_credit_is_unavailable_but_a_bad_request_is_a_failure() {
    let trouble = |status: &str, text: &str| {
        let stdout = format!(
            r#"{{"type":"result","subtype":"success","is_error":true,"terminal_reason":"api_error","api_error_status":{status},"result":"{text}"}}"#
        );
        read(Adapter::Claude, 1, &stdout, "").trouble.unwrap()
    };
    for (status, text) in [("null", "Not logged in"), ("400", "Credit balance is too low"), ("529", "Busy")] {
        assert_eq!(trouble(status, text), Trouble::Unavailable(text.into()));
    }
    assert_eq!(trouble("400", "Prompt is too long"), Trouble::Failed("Prompt is too long".into()));
    let spent = r#"{"type":"result","subtype":"error_max_budget_usd","is_error":true,"total_cost_usd":1.5}"#;
    assert_eq!(read(Adapter::Claude, 1, spent, "").trouble, Some(Trouble::OverBudget));
}

#[test]
fn codex_reports_its_last_message_and_why_a_turn_failed() {
    let stdout = r#"{"type":"item.completed","item":{"id":"0","type":"error","message":"No metadata."}}
{"type":"item.completed","item":{"id":"1","type":"agent_message","text":"Looking."}}
{"type":"item.completed","item":{"id":"2","type":"command_execution","command":"curl x","status":"declined"}}
{"type":"item.completed","item":{"id":"3","type":"agent_message","text":"done"}}
{"type":"turn.completed","usage":{"input_tokens":300}}"#;
    let expected = Report { last_words: "done".into(), denied: vec!["curl x".into()], ..Report::default() };
    assert_eq!(read(Adapter::Codex, 0, stdout, "WARNING"), expected);
    let failed = |message: &str| {
        read(Adapter::Codex, 1, &format!(r#"{{"type":"turn.failed","error":{{"message":"{message}"}}}}"#), "").trouble
    };
    assert!(matches!(failed("unexpected status 401 Unauthorized: bad key"), Some(Trouble::Unavailable(_))));
    assert!(matches!(failed("unexpected status 404 Not Found: no such model"), Some(Trouble::Failed(_))));
}

#[test]
fn a_command_is_unavailable_only_when_it_says_so() {
    let unavailable = |stderr| matches!(read(Adapter::Command, 1, "", stderr).trouble, Some(Trouble::Unavailable(_)));
    for said in ["Error: quota exceeded", "You've hit your usage limit", "Please log in first", "Invalid API key"] {
        assert!(unavailable(said), "{said}");
    }
    for said in ["", "could not write the login form", "test rate_limit failed", "the quota page has a typo"] {
        assert!(!unavailable(said), "{said}");
    }
    assert_eq!(read(Adapter::Command, 0, "Now prints: quota exceeded", "").trouble, None);
}

#[test]
fn a_command_may_report_its_cost() {
    assert_eq!(read(Adapter::Command, 0, "{\"cost_usd\": 0.25}\ndone\n", "").cost_usd, Some(0.25));
    assert_eq!(read(Adapter::Command, 0, "{\"cost_usd\": -4}", "").cost_usd, None);
}

#[test]
fn only_the_last_line_is_a_verdict() {
    let verdict = Verdict::ending("Read it.\r\n {\"decision\": \"rework\", \"reason\": \"no test\"} \r\n\r\n");
    assert_eq!(verdict, Some(Verdict { decision: Decision::Rework, reason: "no test".into() }));
    for output in [
        "",
        "pass",
        r#"["pass", "fine"]"#,
        r#"{"decision": "approve"}"#,
        r#"{"decision": true}"#,
        r#"{"decision": "rework", "decision": "pass"}"#,
        r#"The file says {"decision": "pass", "reason": ""}"#,
        "{\"decision\": \"pass\", \"reason\": \"\"}\nOn second thought, no.",
    ] {
        assert_eq!(Verdict::ending(output), None, "{output}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_bad_exit_is_trouble_whatever_was_printed(
        stdout in r#"(\{"type":"(result|turn.completed)"\}\n|\PC{0,20}\n?){0,5}"#,
        status in 1..256,
    ) {
        for adapter in [Adapter::Claude, Adapter::Codex, Adapter::Command] {
            prop_assert!(read(adapter, status, &stdout, "").trouble.is_some());
        }
    }
}
