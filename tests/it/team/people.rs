//! A person's words reach the next agent, and a person's decisions are not open to spawned agents.

use super::*;

const WORDS: &str = "use `const token = req.cookies.session;`\n  and \"integer\" cents";

fn claim_a(f: &Fixture, agent: &str) -> Value {
    f.call("task_claim", json!({"agent_id": agent, "task_id": "a"}))
}

/// A project whose task `a` was sent back by a reviewer. Also returns its worktree.
fn sent_back() -> (Fixture, PathBuf) {
    let f = Fixture::with_project(&[task("a", &[]), task("b", &["a"])]);
    let place = f.ready_for_review("a", &[("a.txt", "a")]);
    let mut rework = by("r", "rework", "a");
    rework["reason"] = json!("A nitpick.");
    f.call("task_transition", rework);
    (f, place)
}

#[test]
fn a_reason_for_a_retry_stays_in_briefings_until_the_next_submission() {
    let states: [fn(&Fixture); 3] = [
        |_| {},
        |f| drop(claim_a(f, "gone")),
        |f| {
            drop(
                f.sql()
                    .execute("UPDATE tasks SET parked = 'No luck.', stage = 1", []),
            )
        },
    ];
    for reach_state in states {
        let f = Fixture::with_project(&[task("a", &[])]);
        reach_state(&f);
        f.cli_ok(&["task", "retry", "a", "-m", WORDS]);
        assert_eq!(briefing(&claim_a(&f, "w1")).matches(WORDS).count(), 1);
        f.cli_ok(&["task", "retry", "a", "-m", "And hurry."]);
        let second = claim_a(&f, "w2");
        assert!(briefing(&second).contains(WORDS) && briefing(&second).contains("And hurry."));
        f.call("task_transition", by("w2", "submit", "a"));
        f.transition("a", "rework");
        assert!(!briefing(&claim_a(&f, "w3")).contains(WORDS));
    }
}

#[test]
fn a_persons_long_review_is_not_cut() {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.ready_for_review("a", &[("a.txt", "a")]);
    let review = WORDS.repeat(600) + "The end.";
    f.cli_ok(&["task", "rework", "a", "-m", &review]);
    let claimed: Value = serde_json::from_str(&f.cli_ok(&["call", "task_claim", "{}"])).unwrap();
    assert!(briefing(&claimed).contains(&review));
}

#[test]
fn reassigning_or_retrying_leaves_a_question_open() {
    let f = Fixture::with_project(&[task("a", &[])]);
    claim(&f, "w");
    let question = json!({"task_id": "a", "agent_id": "w", "question": "Which colour?"});
    f.call("task_ask", question);
    let mut reassign = json!({"task_id": "a", "transition": "reassign"});
    reassign["metadata"] = json!({"assigned_worker": "dev2"});
    f.call("task_transition", reassign);
    f.cli_ok(&["task", "retry", "a"]);
    assert_eq!(
        f.call("project_blockers", json!({}))["needs"][0]["detail"],
        "Which colour?"
    );
    f.cli_ok(&["task", "answer", "a", WORDS]);
    assert!(briefing(&claim(&f, "w2")).contains(WORDS));
}

#[test]
fn what_a_reassigned_agent_was_blocked_on_reaches_its_successor() {
    let f = Fixture::with_project(&[task("a", &[])]);
    claim(&f, "w");
    let mut report = json!({"task_id": "a", "worker_agent_id": "w", "event": "blocked"});
    report["payload"] = json!({"question": "Which colour?"});
    f.call("task_worker_sync", report);
    f.transition("a", "reassign");
    assert!(briefing(&claim(&f, "w2")).contains("Which colour?"));
}

#[test]
fn an_edit_is_journalled_with_the_fields_that_it_changed() {
    let f = Fixture::with_project(&[task("a", &[])]);
    for _repeat in 0..2 {
        f.cli_ok(&[
            "task",
            "edit",
            "a",
            "--title",
            "Task a",
            "--priority",
            "3",
            "--files",
            "x",
        ]);
    }
    assert_eq!(f.journal_actions(), ["created", "edited"]);
    assert!(f.cli_ok(&["log"]).contains("by a person: files, priority"));
}

#[test]
fn an_edit_that_names_an_invalid_worker_changes_nothing() {
    let f = Fixture::with_project(&[task("a", &[])]);
    let before = f.snapshot();
    let run = f.cli(&[
        "task",
        "edit",
        "a",
        "--title",
        "New",
        "--worker",
        &"w".repeat(200),
    ]);
    assert_eq!((run.code, f.snapshot()), (1, before));
}

#[test]
fn only_a_person_can_overrule_a_reviewer() {
    let (f, place) = sent_back();
    f.refused(
        "invalid_transition",
        "task_transition",
        by("r2", "pass", "a"),
    );
    f.cli_ok(&["task", "pass", "a", "-m", WORDS]);
    assert!(f.files("feat/d").contains(&"a.txt".into()) && !place.exists());
    assert!(
        f.journal_actions()
            .ends_with(&["overruled".into(), "passed".into()])
    );
    assert!(briefing(&claim(&f, "w")).contains(WORDS));
}

#[test]
fn overruling_lands_the_submitted_commit_and_keeps_later_work() {
    for is_still_working in [false, true] {
        let (f, place) = sent_back();
        claim_a(&f, "w");
        f.commit(&place, &[("later.txt", "later")]);
        f.write(&place, &[("draft.txt", "draft")]);
        if !is_still_working {
            f.transition("a", "reassign");
        }
        assert!(f.cli_ok(&["task", "pass", "a"]).contains("was kept"));
        assert_eq!(f.files("feat/d"), ["README.md", "a.txt"]);
        assert!(place.join("later.txt").exists() && place.join("draft.txt").exists());
    }
}

#[test]
fn overruled_work_must_pass_the_checks() {
    let (f, _) = sent_back();
    let check = operation(&f, "test", "test ! -e a.txt");
    f.configure(&format!("{check}[review]\nchecks = [\"test\"]\n"));
    assert_eq!(f.cli(&["task", "pass", "a", "-m", WORDS]).code, 1);
    assert_eq!(f.files("feat/d"), ["README.md"]);
    // A failed landing is not a reviewer's opinion.
    let before = f.snapshot();
    assert_eq!(
        (f.cli(&["task", "pass", "a"]).code, f.snapshot()),
        (1, before)
    );
    let next = claim_a(&f, "w");
    assert!(briefing(&next).contains("A nitpick.") && briefing(&next).contains(WORDS));
}

#[test]
fn a_spawned_agent_makes_none_of_a_persons_decisions() {
    let f = Fixture::with_project(&[task("a", &[]), task("asks", &[]), task("landed", &[])]);
    f.deliver("landed");
    f.ready_for_review("a", &[("a.txt", "a")]);
    f.call("task_ask", json!({"task_id": "asks", "question": "Why?"}));
    let doc = f.call("doc_write", json!({"title": "Notes", "content": "Keep."}));
    let spawned = |args: &[&str]| {
        let mut command = f.command(args);
        command.env("AGENTFLOW_AGENT_ID", "agent-1");
        command
    };
    let before = f.snapshot();
    for command in [
        "task pass a",
        "task cancel a",
        "task retry a",
        "task retry asks",
        "task answer asks because",
        "task edit a --title Easier",
        "task revert landed",
        "dag merge d --yes",
        "dag close d",
        "dag sync d --accept-rewrite",
        "gc",
        "run",
    ] {
        let run = Run::of(&mut spawned(&Vec::from_iter(command.split(' '))));
        assert!(
            run.code == 1 && run.stderr.contains("spawned cannot"),
            "{command}: {run:?}"
        );
    }
    let mut server = Client::start(spawned(&["stdio"]));
    for (tool, arguments) in [
        ("task_transition", by("r", "pass", "a")),
        ("task_transition", by("r", "cancel", "a")),
        ("task_transition", by("r", "reassign", "a")),
        (
            "task_answer",
            json!({"task_id": "asks", "answer": "Because."}),
        ),
        (
            "task_update",
            json!({"task_id": "a", "acceptance_criteria": []}),
        ),
        (
            "dag_plan",
            json!({"dag_id": "d", "plan": "# Other\n## Task x: X\n"}),
        ),
        ("dag_merge", json!({"dag_id": "d"})),
        ("dag_close", json!({"dag_id": "d"})),
        ("doc_delete", json!({"id": doc["id"]})),
        (
            "namespace_delete",
            json!({"namespace_id": "p", "confirm": true}),
        ),
        (
            "workflow_start",
            json!({"workflow_id": "safe-default", "task_id": "a"}),
        ),
        (
            "workflow_control",
            json!({"run_id": "run-1", "action": "cancel"}),
        ),
    ] {
        assert_eq!(
            server.try_call(tool, arguments).unwrap_err().code,
            "wrong_role",
            "{tool}"
        );
    }
    assert_eq!(f.snapshot(), before);

    let tick = json!({"task_id": "a", "worker_id": "dev", "reviewer_id": "rev", "review_decision_input": "approve"});
    let ticked = format!("{:?}", server.try_call("lifecycle_tick", tick));
    assert!(ticked.contains("spawned cannot"), "{ticked}");
    assert_eq!(f.state("a"), "review_pending");
    // An agent's own work is still open to it.
    server.call("task_transition", by("r", "rework", "a"));
}
