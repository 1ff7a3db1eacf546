//! Tests of what the adapters read from an agent's output.

use super::*;
use crate::model::Timestamp;

fn tokens(input_tokens: u64, cached_input_tokens: u64, output_tokens: u64) -> Usage {
    Usage {
        input_tokens,
        cached_input_tokens,
        output_tokens,
        cost_usd: None,
    }
}

fn lines(events: &[Value]) -> String {
    events.iter().map(|event| format!("{event}\n")).collect()
}

fn claude_says(id: &str, text: &str) -> Value {
    let usage = json!({
        "input_tokens": 9, "cache_creation_input_tokens": 1,
        "cache_read_input_tokens": 5, "output_tokens": 1,
    });
    let content = json!([{"type": "text", "text": text}]);
    json!({"type": "assistant", "message": {"id": id, "usage": usage, "content": content}})
}

fn acp_update(update: Value) -> Value {
    json!({"jsonrpc": "2.0", "method": "session/update", "params": {"update": update}})
}

fn acp_chunk(text: &str) -> Value {
    acp_update(json!({"sessionUpdate": "agent_message_chunk", "content": {"text": text}}))
}

fn acp_call(status: &str) -> Value {
    acp_update(json!({"sessionUpdate": "tool_call", "toolCallId": "1", "status": status}))
}

fn acp_end_of_turn(id: u64, usage: &Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "result": {"stopReason": "end_turn", "usage": usage}})
}

/// Returns the output of an ACP agent that answers the handshake and then sends `messages`.
fn acp_session(agent: &str, messages: &[Value]) -> String {
    let initialized = json!({"id": 0, "result": {"agentInfo": {"name": agent}}});
    lines(&[initialized, json!({"id": 1, "result": {}})]) + &lines(messages)
}

fn outage(report: AgentReport) -> Option<OutageKind> {
    match report.failure {
        Some(AgentFailure::Outage(outage)) => Some(outage.kind),
        _ => None,
    }
}

#[test]
fn claude_reports_final_message_cost_and_denials() {
    let stdout = r#"{"type":"system","subtype":"init"}
{"total_cost_usd":0.003,"permission_denials":[{"tool_name":"Bash","tool_input":{"command":"npm test"}}],"is_error":false,"subtype":"success","api_error_status":null,"result":"done\n","type":"result"}
{"type":"system","subtype":"hook_response"}"#;
    let denied = vec!["Bash(npm test)".into()];
    let expected = AgentReport {
        final_message: "done".into(),
        usage: Usage {
            cost_usd: Some(0.003),
            ..Usage::default()
        },
        model_answered: true,
        denied,
        failure: None,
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
    assert!(matches!(report.failure, Some(AgentFailure::Outage(outage)) if outage.resets_at == at));
    let spent = r#"{"type":"result","subtype":"error_max_budget_usd","is_error":true,"total_cost_usd":1.5}"#;
    assert_eq!(
        read(Adapter::Claude, 1, spent, "").failure,
        Some(AgentFailure::OverBudget)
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
{"type":"turn.completed","usage":{"input_tokens":300,"cached_input_tokens":120,"output_tokens":30}}"#;
    let expected = AgentReport {
        final_message: "done".into(),
        denied: vec!["curl x".into(), "rm x".into()],
        usage: tokens(180, 120, 30),
        model_answered: true,
        failure: None,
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
        (
            "You hit your spend cap set by the owner of your workspace.",
            Some(OutageKind::Limit),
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
        "You have exhausted your capacity on this model.",
        "[API Error: got status: 429 Too Many Requests]",
        "3 tests failed\nRequest failed with status code 429",
    ] {
        assert!(has_outage(said), "{said}");
    }
    for said in [
        "",
        "could not write the login form",
        "test rate_limit failed",
        "connection refused in test_db",
        "got HTTP 429",
        "FAILED tests/test_api.py::test_burst - 429 Too Many Requests",
        "AssertionError: status 503 != 200",
        "Error: rate limit exceeded\n1 failed, 12 passed",
    ] {
        assert!(!has_outage(said), "{said}");
    }
    assert_eq!(
        read(Adapter::Command, 0, "Now prints: quota exceeded", "").failure,
        None
    );
}

#[test]
fn a_command_may_report_its_cost() {
    let cost = |stdout| read(Adapter::Command, 0, stdout, "").usage.cost_usd;
    assert_eq!(cost("{\"cost_usd\": 0.25}\ndone\n"), Some(0.25));
    assert_eq!(cost("```\n{\n  \"cost_usd\": 2\n}\n```"), Some(2.0));
    assert_eq!(cost("{\"cost_usd\": -4}"), None);
    let counts = json!({"input_tokens": 3, "cached_input_tokens": 4, "output_tokens": 5});
    let stdout = format!("{{\"cost_usd\": 1}}\nDone.\n{counts}");
    let expected = Usage {
        cost_usd: Some(1.0),
        ..tokens(3, 4, 5)
    };
    assert_eq!(read(Adapter::Command, 0, &stdout, "").usage, expected);
}

#[test]
fn the_log_of_every_kind_of_agent_is_readable() {
    let blocks = json!([{"type": "text", "text": "Done."}, {"type": "tool_use", "name": "Bash", "input": {"command": "ls"}}]);
    let events = [
        json!({"type": "system", "subtype": "init"}),
        json!({"type": "assistant", "message": {"content": blocks}}),
        json!({"type": "result", "result": "Done."}),
        json!({"type": "item.started", "item": {"type": "command_execution", "command": "make"}}),
        json!({"type": "turn.failed", "error": {"message": "No quota."}}),
        acp_chunk("Hel"),
        acp_chunk("lo"),
        acp_update(
            json!({"sessionUpdate": "tool_call", "title": "edit", "rawInput": {"path": "a"}}),
        ),
    ];
    let log = lines(&events) + "\x1b[1mplain\x1b[0m";
    let shown: Vec<String> = parse_log(&log)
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
    assert_eq!(shown, expected);
}

#[test]
fn a_killed_claude_keeps_its_tokens_and_each_reply_counts_once() {
    let stdout = lines(&[
        claude_says("a", "One."),
        claude_says("a", "Two."),
        claude_says("b", "Three."),
    ]);
    let report = report_on(
        Adapter::Claude,
        &Launch::default(),
        ExitReason::Signalled,
        &stdout,
        "",
    );
    assert_eq!(report.usage, tokens(20, 10, 2));
    assert!(report.model_answered && report.failure.is_some());
}

#[test]
fn claudes_result_has_the_tokens_of_all_models() {
    let model = json!({
        "inputTokens": 7, "cacheCreationInputTokens": 3,
        "cacheReadInputTokens": 2, "outputTokens": 50,
    });
    let result = json!({"type": "result", "modelUsage": {"a": model, "b": model}});
    let stdout = lines(&[claude_says("a", "Done."), result]);
    assert_eq!(
        read(Adapter::Claude, 0, &stdout, "").usage,
        tokens(20, 4, 100)
    );
}

#[test]
fn claudes_own_error_message_is_not_an_answer_from_the_model() {
    let mut error = claude_says("a", "Not logged in");
    error["message"]["model"] = json!("<synthetic>");
    assert!(!read(Adapter::Claude, 1, &lines(&[error]), "").model_answered);
}

#[test]
fn an_empty_result_falls_back_to_the_last_message_and_a_reviewer_keeps_every_message() {
    for result in ["", "Two."] {
        let result = json!({"type": "result", "result": result});
        let stdout = lines(&[claude_says("a", "One."), claude_says("b", "Two."), result]);
        for adapter in [Adapter::Claude, Adapter::Command] {
            for (needs_verdict, expected) in [(false, "Two."), (true, "One.\n\nTwo.")] {
                let launch = Launch {
                    needs_verdict,
                    ..Launch::default()
                };
                let report = report_on(adapter, &launch, ExitReason::Exited(0), &stdout, "");
                assert_eq!(report.final_message, expected);
            }
        }
    }
}

#[test]
fn a_commands_result_counts_only_at_the_end_of_its_output() {
    let result = json!({"type": "result", "result": "Done.", "total_cost_usd": 2});
    let message = |stdout: &str| read(Adapter::Command, 0, stdout, "").final_message;
    assert_eq!(message(&format!("Starting.\n{result}")), "Done.");
    assert_eq!(message(&format!("{result:#}")), "Done.");
    let quoted = format!("{result}\nThat is the fixture.");
    assert_eq!(message(&quoted), quoted);
}

#[test]
fn a_limit_that_extra_usage_covers_is_not_an_outage() {
    let limit = json!({"status": "rejected", "resetsAt": 1_900_000_000, "isUsingOverage": true});
    let stdout = lines(&[
        json!({"type": "rate_limit_event", "rate_limit_info": limit}),
        json!({"type": "result", "is_error": true, "api_error_status": 529, "result": "Busy"}),
    ]);
    let expected = Outage::new(OutageKind::Service, "Busy".into());
    assert_eq!(
        read(Adapter::Claude, 1, &stdout, "").failure,
        Some(AgentFailure::Outage(expected))
    );
}

#[test]
fn each_acp_agents_tokens_are_read_with_its_own_meaning() {
    let usage = json!({
        "inputTokens": 140, "cachedReadTokens": 40, "outputTokens": 10, "thoughtTokens": 3
    });
    // A reviewer without a verdict is prompted twice.
    let launch = Launch {
        needs_verdict: true,
        ..Launch::default()
    };
    let turns = [acp_end_of_turn(2, &usage), acp_end_of_turn(3, &usage)];
    for (agent, expected) in [
        ("Copilot", tokens(100, 40, 10)),
        ("gemini-cli", tokens(200, 80, 26)),
        ("OpenCode", tokens(280, 80, 26)),
        ("another", tokens(140, 40, 13)),
    ] {
        let stdout = acp_session(agent, &turns);
        let report = report_on(Adapter::Acp, &launch, ExitReason::Exited(0), &stdout, "");
        assert_eq!(report.usage, expected, "{agent}");
    }
    let call = json!({"sessionUpdate": "agent_message_chunk", "_meta": {"usage": usage}});
    let stdout = acp_session("qwen-code", &[acp_update(call.clone()), acp_update(call)]);
    assert_eq!(
        read(Adapter::Acp, 1, &stdout, "").usage,
        tokens(200, 80, 20)
    );
}

#[test]
fn an_acp_error_message_is_an_outage_only_if_it_is_the_programs_own() {
    let error = acp_chunk("Error: rate limit exceeded");
    let call = acp_call("completed");
    for (agent, messages, is_outage) in [
        ("any", vec![error.clone()], true),
        ("Copilot", vec![call.clone(), error.clone()], true),
        (
            "any",
            vec![call.clone(), acp_chunk("Error: 429 Rate limit exceeded")],
            true,
        ),
        ("any", vec![call, error.clone()], false),
        (
            "Copilot",
            vec![acp_chunk("The API now answers:\n"), error],
            false,
        ),
    ] {
        let stdout = acp_session(agent, &messages) + &lines(&[acp_end_of_turn(2, &Value::Null)]);
        let report = read(Adapter::Acp, 0, &stdout, "");
        assert_eq!(report.failure.is_some(), is_outage, "{stdout}");
        assert_eq!(outage(report), is_outage.then_some(OutageKind::Limit));
    }
}

#[test]
fn silence_is_an_outage_only_while_no_tool_call_is_open() {
    let minutes = |count: u64| Duration::from_secs(60 * count);
    // The agent sends `message` after one minute, and nothing afterwards.
    let state = |message: Value, time_limit, now| {
        let launch = Launch {
            time_limit: minutes(time_limit),
            ..Launch::default()
        };
        let mut client = Adapter::Acp.conversation(&launch);
        let mut progress = Progress::new(&launch);
        for line in acp_session("any", &[message]).lines() {
            progress.read(client.as_mut(), line, minutes(1));
        }
        match progress.reached_limit(client.as_ref(), &launch, minutes(now)) {
            None => "continues",
            Some(AgentFailure::Outage(_)) => "outage",
            Some(_) => "timeout",
        }
    };
    assert_eq!(state(acp_call("completed"), 60, 10), "continues");
    assert_eq!(state(acp_call("completed"), 60, 11), "outage");
    assert_eq!(state(acp_call("completed"), 5, 5), "outage");
    assert_eq!(state(acp_call("completed"), 1, 1), "timeout");
    let retry = json!({"sessionUpdate": "agent_thought_chunk", "content": {"text": "[Retry 1/9]"}});
    assert_eq!(state(acp_update(retry), 1, 1), "outage");
    assert_eq!(state(acp_call("in_progress"), 60, 59), "continues");
    assert_eq!(state(acp_call("in_progress"), 60, 60), "timeout");
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_bad_exit_is_a_failure_whatever_was_printed(
        stdout in r#"(\{"type":"(result|turn.completed)"\}\n|\{"id":[0-2],"result":\{\}\}\n|\PC{0,20}\n?){0,2}"#,
        status in 1..256,
    ) {
        for adapter in [Adapter::Claude, Adapter::Codex, Adapter::Acp, Adapter::Command] {
            prop_assert!(read(adapter, status, &stdout, "").failure.is_some());
        }
    }
}
