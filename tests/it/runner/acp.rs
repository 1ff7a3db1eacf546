//! Agents that use the Agent Client Protocol, simulated by a script.

use serde_json::{Value, json};

use super::*;

/// Shell functions for the agent. `hear` reads a message into `$HEARD` and records it. `answer`
/// replies to the last request.
const PRELUDE: &str = r#"
hear() { read -r HEARD || exit 0; printf '%s\n' "$HEARD" >> "$NOTES/heard-$AGENTFLOW_ROLE"; }
request() { hear; ID=$(printf '%s' "$HEARD" | sed 's/^{"jsonrpc":"2.0","id":\([0-9]*\).*/\1/'); }
answer() { echo "{\"jsonrpc\":\"2.0\",\"id\":$ID,$1}"; }
update() { printf '{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s","update":%s}}\n' "$1"; }
say() { update "{\"sessionUpdate\":\"agent_message_chunk\",\"content\":{\"type\":\"text\",\"text\":\"$1\"}}"; }
ask() {
  options='[{"optionId":"1","kind":"allow_always"},{"optionId":"2","kind":"reject_once"},{"optionId":"3","kind":"allow_once"}]'
  echo "{\"jsonrpc\":\"2.0\",\"id\":\"p\",\"method\":\"session/request_permission\",\"params\":{\"toolCall\":$1,\"options\":$options}}"
  hear; case $HEARD in *'"optionId":"3"'*) ;; *) false;; esac
}
end_turn() { answer '"result":{"stopReason":"end_turn"}'; }
pass() { say '{\"decision\": '; say '\"pass\"}'; end_turn; }
request; answer '"result":{"protocolVersion":1}'
request; answer '"result":{"sessionId":"s","modes":{"currentModeId":"yolo","availableModes":[{"id":"yolo"},{"id":"default"}]}}'
request; answer '"result":{}'
request
"#;

fn acp_project(worker: &str, reviewer: &str) -> Fixture {
    let f = Fixture::with_project(&[task("a", &[])]);
    let notes = f.dir.join("notes");
    fs::create_dir_all(&notes).unwrap();
    let roles = format!("if [ $AGENTFLOW_ROLE = worker ]; then\n{worker}\nelse\n{reviewer}\nfi");
    let run = f.script(
        "agent",
        &format!("NOTES='{}'\n{PRELUDE}{roles}\n", notes.display()),
    );
    f.configure(&format!(
        "[execution]\nenabled = true\n[runtimes.any]\nenabled = true\nprotocol = \"acp\"\nrun = {run}\nallow = [\"make\"]\n"
    ));
    f
}

fn heard(f: &Fixture, role: &str) -> Vec<Value> {
    note(f, &format!("heard-{role}"))
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

fn prompts(f: &Fixture, role: &str) -> usize {
    heard(f, role)
        .iter()
        .filter(|message| message["method"] == "session/prompt")
        .count()
}

#[test]
fn a_session_is_set_to_ask_for_permission_and_its_cost_counts_even_if_it_does_not_exit() {
    let worker = format!(
        r#"ask '{{"toolCallId":"1","kind":"edit","locations":[{{"path":"a.txt"}}]}}' && echo a > a.txt
update '{{"sessionUpdate":"usage_update","cost":{{"amount":0.25,"currency":"USD"}}}}'
update '{{"sessionUpdate":"usage_update","cost":{{"amount":0.5,"currency":"USD"}}}}'
say Done.; end_turn; {HANG}"#
    );
    let f = acp_project(&worker, "pass");
    assert!(f.cli_ok(&["run"]).contains("$0.50"));
    assert!(f.files("feat/d").contains(&"a.txt".to_owned()) && !is_running(&f, &hanging_pid(&f)));
    let heard = heard(&f, "worker");
    assert_eq!(
        (
            &heard[0]["params"]["protocolVersion"],
            &heard[1]["params"]["mcpServers"]
        ),
        (&json!(1), &json!([]))
    );
    assert_eq!(
        heard[2]["params"],
        json!({"sessionId": "s", "modeId": "default"})
    );
}

#[test]
fn a_turn_that_a_rejection_ends_is_prompted_again_and_the_reviewer_is_told() {
    let worker = r#"update '{"sessionUpdate":"tool_call","toolCallId":"1","kind":"execute","rawInput":{"command":"make"}}'
ask '{"toolCallId":"1"}' && touch made
ask '{"toolCallId":"2","kind":"execute","title":"make install"}' && touch installed
end_turn; request; say Done.; end_turn"#;
    let f = acp_project(worker, "pass");
    f.cli_ok(&["run"]);
    let files = f.files("feat/d");
    assert!(files.contains(&"made".to_owned()) && !files.contains(&"installed".to_owned()));
    assert_eq!(prompts(&f, "worker"), 2);
    assert!(note(&f, "heard-reviewer").contains("make install"));
}

#[test]
fn an_end_of_turn_with_no_verdict_is_asked_for_one_and_is_never_a_pass() {
    let f = acp_project(
        "touch a.txt; end_turn",
        "say Fine.; end_turn; request; say 'Yes, fine.'; end_turn",
    );
    needs_person(&f, &["--attempts", "1"]);
    assert_eq!(
        (f.state("a"), prompts(&f, "reviewer")),
        ("review_pending".into(), 2)
    );

    let f = acp_project(
        "touch a.txt; end_turn",
        "say Fine.; end_turn; request; pass",
    );
    f.cli_ok(&["run", "--attempts", "1"]);
}

#[test]
fn findings_in_a_turn_before_the_verdict_reach_the_next_worker() {
    let reviewer = r#"if [ -e "$NOTES/reviewed" ]; then pass; exit; fi; touch "$NOTES/reviewed"
say 'It rounds twice.'; end_turn; request; say '{\"decision\": \"rework\"}'; end_turn"#;
    let f = acp_project("echo a >> a.txt; end_turn", reviewer);
    f.cli_ok(&["run"]);
    assert!(note(&f, "heard-worker").contains("It rounds twice."));
}

#[test]
fn an_unknown_request_is_refused_and_an_unknown_update_skipped() {
    let worker = r#"echo 'Starting up'; update '{"sessionUpdate":"weather"}'
echo '{"jsonrpc":"2.0","id":7,"method":"terminal/create","params":{}}'; hear; touch a.txt; end_turn"#;
    let f = acp_project(worker, "pass");
    f.cli_ok(&["run"]);
    let reply = heard(&f, "worker").pop().unwrap();
    assert_eq!(
        (&reply["id"], &reply["error"]["code"]),
        (&json!(7), &json!(-32601))
    );
}

#[test]
fn the_time_limit_cancels_the_session_before_it_ends_the_process() {
    let f = acp_project(&format!("say Working.; hear; {HANG}"), "pass");
    assert!(needs_person(&f, &["--timeout", "3s", "--attempts", "1"]).contains("time limit"));
    assert_eq!(
        heard(&f, "worker").pop().unwrap()["method"],
        "session/cancel"
    );
    assert!(!is_running(&f, &hanging_pid(&f)));
}

#[test]
fn a_failed_login_ends_the_run_at_once_however_it_is_reported() {
    for told in [
        r#"answer '"error":{"code":-32000,"message":"Log in"}'"#,
        r#"answer '"error":{"code":-32603,"message":"Internal error","data":{"details":"Invalid API key"}}'"#,
        "say 'Info: Retrying...'; say 'Error: Authentication failed (HTTP 401).'; end_turn",
    ] {
        let f = acp_project(told, "pass");
        assert!(
            needs_person(&f, &["--attempts", "1", "--wait-out", "1h"]).contains("log in"),
            "{told}"
        );
        assert_eq!(
            (prompts(&f, "worker"), parked(&f).len(), f.state("a")),
            (1, 0, "assigned".into())
        );
    }
}

#[test]
fn an_error_sent_as_a_message_is_not_a_success_and_text_about_errors_is_not_an_outage() {
    let f = acp_project("say 'Error: The request was too large.'; end_turn", "pass");
    assert!(needs_person(&f, &["--attempts", "1"]).contains("too large"));
    assert_eq!(
        (parked(&f), prompts(&f, "reviewer")),
        (vec!["a".to_owned()], 0)
    );

    let f = acp_project(
        "touch a.txt; say 'Errors such as connection refused are retried now.'; end_turn",
        "pass",
    );
    f.cli_ok(&["run", "--wait-out", "0"]);
}

#[test]
fn a_planner_that_was_refused_a_call_is_not_asked_for_its_plan_twice() {
    let planner = r#"ask '{"toolCallId":"1","kind":"edit","locations":[{"path":"x"}]}'
say '# More\n\n## Task x: Do it\n'; end_turn; request; say 'I gave it above.'; end_turn"#;
    let f = acp_project("end_turn", planner);
    f.cli_ok(&["plan", "Do more"]);
    assert_eq!(
        (f.state("more-x"), prompts(&f, "planner")),
        ("assigned".into(), 1)
    );
}
