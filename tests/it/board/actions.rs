//! The actions that the board may take, and the rules that it cannot bypass.

use super::http::*;
use crate::support::*;

fn in_review() -> (Fixture, Server, Value) {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.ready_for_review("a", &[("a.txt", "a\n")]);
    let server = Server::start(&f);
    let commit = server.read("diff", "&task=a")["commit"].clone();
    (f, server, commit)
}

#[test]
fn a_verdict_must_name_the_commit_under_review() {
    let (f, server, commit) = in_review();
    let other = f.git(&["rev-parse", "main"]);
    for transition in ["pass", "rework"] {
        let verdict = |commit: Value| json!({"task": "a", "transition": transition, "commit": commit, "comment": "Why"});
        server.refused(&f, "superseded", "transition", verdict(json!(other)));
        server.refused(&f, "invalid_argument", "transition", verdict(Value::Null));
    }
    let reply = server.act(
        "transition",
        json!({"task": "a", "transition": "pass", "commit": commit}),
    );
    assert_eq!(reply.json()["landing"]["status"], "landed");
    assert_eq!(
        column(&server.read("feed", "&most=1"), "actor"),
        ["a person"]
    );
}

#[test]
fn an_action_returns_its_warnings() {
    let (f, server, commit) = in_review();
    f.configure("[team]\nstale_after_seconds = 60\n");
    f.write(&f.repo, &[("agentflow.toml", "")]);
    let reply = server.act(
        "transition",
        json!({"task": "a", "transition": "pass", "commit": commit}),
    );
    assert!(
        reply.json()["warnings"][0]
            .as_str()
            .unwrap()
            .contains("agentflow.toml has changed")
    );
}

#[test]
fn a_person_may_overrule_a_reviewers_claim() {
    let (f, server, commit) = in_review();
    f.call(
        "task_claim",
        json!({"role": "reviewer", "agent_id": "reader"}),
    );
    let reply = server.act(
        "transition",
        json!({"task": "a", "transition": "rework", "commit": commit, "comment": "No"}),
    );
    assert_eq!((reply.status, &*f.state("a")), (200, "rework_needed"));
}

#[test]
fn the_board_cannot_make_an_agents_transitions() {
    let f = Fixture::with_project(&[task("a", &[])]);
    let server = Server::start(&f);
    for transition in ["start", "submit", "resume", "explode"] {
        server.refused(
            &f,
            "invalid_argument",
            "transition",
            json!({"task": "a", "transition": transition}),
        );
    }
    server.refused(
        &f,
        "not_found",
        "transition",
        json!({"task": "z", "transition": "cancel"}),
    );
}

#[test]
fn the_board_cannot_bypass_a_workflows_hold() {
    let (f, server, commit) = in_review();
    let run = start_run(&f, &[approval()]);
    server.refused(
        &f,
        "held_by_workflow",
        "transition",
        json!({"task": "a", "transition": "pass", "commit": commit}),
    );
    assert_eq!(server.read("task", "&task=a")["holding_run"], run);
}

#[test]
fn a_decision_must_carry_the_fingerprint_of_what_was_shown() {
    let (f, server, _) = in_review();
    let run = start_run(&f, &[approval()]);
    for approve in [true, false] {
        let mut decision = approving(&server, &run);
        decision["approve"] = json!(approve);
        decision["fingerprint"] = json!("0".repeat(64));
        server.refused(&f, "superseded", "decision", decision.clone());
        decision["fingerprint"] = Value::Null;
        server.refused(&f, "invalid_argument", "decision", decision);
    }
}

#[test]
fn a_run_starts_only_as_the_trusted_configuration_allows() {
    let f = Fixture::with_project(&[task("a", &[])]);
    let server = Server::start(&f);
    assert_eq!(server.read("team", "")["runtimes"], json!([]));
    server.refused(&f, "config_invalid", "start_runner", json!({"dag": "d"}));
    server.refused(
        &f,
        "invalid_argument",
        "start_runner",
        json!({"dag": "d", "jobs": 0}),
    );
    server.refused(
        &f,
        "invalid_argument",
        "start_runner",
        json!({"dag": "d", "max_cost_usd": -1}),
    );
    server.refused(&f, "not_found", "stop_command", json!({"id": "d"}));
}

#[test]
fn a_merge_that_names_no_commit_works_as_in_release_0_3_0() {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.deliver("a");
    let reply = Server::start(&f).act("merge", json!({"dag": "d"}));
    assert_eq!(reply.json()["commit"], f.git(&["rev-parse", "main"]));
}

#[test]
fn a_person_may_pass_a_submission_that_was_sent_back() {
    let (f, server, commit) = in_review();
    f.transition("a", "rework");
    let allowed = server.read("task", "&task=a")["transitions"].to_string();
    assert!(allowed.contains("\"pass\""), "{allowed}");
    let pass = |commit: Value| json!({"task": "a", "transition": "pass", "commit": commit});
    server.refused(
        &f,
        "superseded",
        "transition",
        pass(json!(f.git(&["rev-parse", "main"]))),
    );
    assert_eq!(
        server.act("transition", pass(commit)).json()["landing"]["status"],
        "landed"
    );
}

#[test]
fn the_review_of_a_rewritten_branch_promises_no_merge() {
    let (f, server, _) = in_review();
    f.transition("a", "pass");
    f.git(&["switch", "-q", "feat/d"]);
    f.git(&["commit", "-q", "--amend", "-m", "Reworded"]);
    let review = server.read("review", "&dag=d");
    assert_eq!(review["merge"]["status"], "rewritten");
    assert_eq!(column(&review["commits"], "subject"), ["Reworded"]);
}
