//! `agentflow plan` and `agentflow run`, starting from a sentence or a document.

use std::fs;

use super::agents::*;
use super::*;

const GOAL: &str = "limit each key to ten requests a second";

#[test]
fn a_sentence_becomes_a_merged_branch_and_is_planned_once() {
    let planner = r#"printf 'Here it is:\n```markdown\n'; cat "$NOTES/plan"; printf '```\n{"cost_usd": 0.5}\n'"#;
    let f = Agents {
        planner,
        ..Default::default()
    }
    .hire();
    f.call(
        "doc_write",
        json!({"title": "Layout", "content": "Limits live in src/limit.rs."}),
    );
    // The tasks form a chain. An independent task could start before or after a landing, which
    // would change the order of the output.
    let chain = PLAN.replace("Describe it\nAfter: none", "Describe it\nAfter: 2");
    f.write(&f.dir, &[("notes/plan", &chain)]);
    let run: &[&str] = &["run", GOAL, "--jobs", "1"];
    let text = transcript(&f, &[&["plan", GOAL], run, run, &["dag", "report"]]);
    assert_eq!(starts(&f), [1, 3, 1]);
    insta::assert_snapshot!("a_sentence", text);
    insta::assert_snapshot!("the_planners_briefing", note(&f, "planner-1"));

    f.cli_ok(&["dag", "merge"]);
    f.cli_ok(&["plan", GOAL]);
    assert_eq!(dag_ids(&f), ["rate-limiting", "rate-limiting-2"]);
}

#[test]
fn a_document_stays_text_and_what_the_planner_writes_is_thrown_away() {
    let planner = r#"git rev-parse HEAD > "$NOTES/at"; echo x > README.md; cat "$NOTES/plan""#;
    let f = Agents {
        planner,
        ..Default::default()
    }
    .hire();
    let document = "- [ ] T001 keep {task_id} and $(true)\n```\n## Finish\n```";
    f.git(&["switch", "-qc", "other"]);
    let base = f.commit(&f.repo, &[("specs/tasks.md", document)]);
    let input = fs::File::open(f.repo.join("specs/tasks.md")).unwrap();
    Run::of(
        f.command(&["plan", "--goal-file", "-", "--output", "../out.md"])
            .stdin(input),
    )
    .ok();
    assert_eq!(
        (
            fs::read_to_string(f.dir.join("out.md")).unwrap(),
            dag_ids(&f)
        ),
        (PLAN.to_owned(), vec![])
    );

    let reply = f.cli_ok(&["plan", "--goal-file", "specs/tasks.md", "--json"]);
    assert_eq!(
        serde_json::from_str::<Value>(&reply).unwrap()["branch"],
        "feat/rate-limiting"
    );
    assert!(note(&f, "planner-2").contains(&format!(
        "````\n{document}\n````\nThe first request is from the file specs/tasks.md."
    )));
    assert_eq!(
        (note(&f, "at").trim(), &*f.git(&["diff", "--stat"])),
        (&*base, "")
    );
    assert_eq!(f.git(&["worktree", "list"]).lines().count(), 1);
}

#[test]
fn a_faulty_plan_is_sent_back_with_its_error_within_the_attempts() {
    let planner = r#"[ $ATTEMPT = 4 ] && cat "$NOTES/plan" || sed 's/After: store/After: shop/' "$NOTES/plan""#;
    let f = Agents {
        planner,
        ..Default::default()
    }
    .hire();
    let text = transcript(&f, &[&["run", GOAL, "--attempts", "2"]]);
    assert_eq!((starts(&f), dag_ids(&f)), ([2, 0, 0], vec![]));
    insta::assert_snapshot!(text);
    f.cli_ok(&["plan", GOAL]);
    let second = note(&f, "planner-4");
    assert!(
        second.contains("Line 13 of the plan") && second.contains("After: shop"),
        "{second}"
    );
}

#[test]
fn a_planner_that_only_echoes_gives_no_plan() {
    let f = Agents {
        planner: r#"cat "$NOTES/planner-$ATTEMPT""#,
        ..Default::default()
    }
    .hire();
    assert_eq!((f.cli(&["plan", GOAL]).code, dag_ids(&f)), (1, vec![]));
}

#[test]
fn a_plan_may_end_with_an_example_that_looks_like_a_question() {
    let f = Agents::default().hire();
    let example = "```json\n{\"question\": \"2 + 2\", \"answer\": 4}\n```";
    f.write(&f.dir, &[("notes/plan", &format!("{PLAN}\n{example}\n"))]);
    f.cli_ok(&["plan", GOAL]);
    assert_eq!(task_of(&f, "rate-limiting-docs")["description"], example);
}

#[test]
fn without_a_terminal_a_question_ends_the_command() {
    let planner = r#"echo '{"question": "Per what?"}'"#;
    let f = Agents {
        planner,
        ..Default::default()
    }
    .hire();
    insta::assert_snapshot!(transcript(&f, &[&["run", GOAL]]));
    let as_json = f.cli(&["plan", GOAL, "--json"]);
    let needs = serde_json::from_str::<Value>(&as_json.stdout).unwrap()["needs"].take();
    assert_eq!(
        (as_json.code, column(&needs, "kind"), dag_ids(&f)),
        (3, vec!["question"], vec![])
    );
}

#[test]
fn another_goals_dag_is_never_edited() {
    let f = Agents::default().hire();
    for args in [
        &["one goal"][..],
        &["another goal"],
        &["a third", "--dag", "rate-limiting"],
    ]
    .repeat(2)
    {
        f.cli_ok(&[&["plan"], args].concat());
    }
    assert_eq!(
        dag_ids(&f),
        ["rate-limiting", "rate-limiting-2", "rate-limiting-3"]
    );
    assert_eq!((starts(&f), task_ids(&f).len()), ([3, 0, 0], 9));
}

#[test]
fn two_commands_at_once_plan_a_goal_once() {
    let f = Agents::default().hire();
    for mut command in [start(&f, &["plan", GOAL]), start(&f, &["plan", GOAL])] {
        assert!(command.wait().unwrap().success());
    }
    assert_eq!((starts(&f), dag_ids(&f).len()), ([1, 0, 0], 1));
}

#[test]
fn a_run_killed_while_planning_resumes_when_repeated() {
    let f = Agents {
        planner: &format!(r#"if [ $ATTEMPT = 1 ]; then {HANG}; fi; cat "$NOTES/plan""#),
        ..Default::default()
    }
    .hire();
    kill_and_repeat(&f, &["run", GOAL]);
    assert_eq!(
        (starts(&f), dag_ids(&f).len(), task_ids(&f).len()),
        ([2, 3, 1], 1, 3)
    );
}

#[test]
fn bad_input_starts_no_planner_and_changes_nothing() {
    let f = Agents::default().hire();
    f.call(
        "dag_create",
        json!({"dag_id": "d", "title": "D", "branch": "feat/d"}),
    );
    f.write(&f.dir, &[("huge.md", &"x".repeat((4 << 20) + 1))]);
    let before = f.snapshot();
    let text = transcript(
        &f,
        &[
            &["run", " "],
            &["run", "d"],
            &["run", "README.md"],
            &["run", GOAL, "--branch", "Main"],
            &["run", GOAL, "--max-cost", "0"],
            &["run", "--plan", "../notes/plan", "--reviewer", "nobody"],
            &["run", "--plan", "README.md"],
            &["plan", "--plan", "../huge.md"],
            &[
                "plan",
                "--goal-file",
                "README.md",
                "--output",
                "./README.md",
            ],
            &["plan", GOAL, "--output", "no/plan.md"],
            &["plan", GOAL, "--output", "README.md"],
            &["run", GOAL, "--base", "nowhere"],
            &["amend", " "],
            &["amend", "README.md"],
            &["amend", "--file", "missing.log"],
            &["amend", "more", "--dag", "e"],
        ],
    );
    assert_eq!(
        [
            f.cli(&["plan"]).code,
            f.cli(&["run", GOAL, "--plan", "x"]).code
        ],
        [2, 2]
    );
    assert_eq!((starts(&f), f.snapshot()), ([0, 0, 0], before));
    insta::assert_snapshot!(text);
}

#[test]
fn usage_is_reported_by_role_and_includes_the_planner() {
    let usage =
        r#""input_tokens": 10, "cached_input_tokens": 200, "output_tokens": 3, "cost_usd": 0.5"#;
    let f = Agents {
        reviewer: PASS,
        planner: &format!(r#"cat "$NOTES/plan"; echo '{{{usage}}}'"#),
        worker: &format!("{WRITE}; echo '{{{usage}}}'"),
        final_review: &format!(r#"echo '{{"decision": "pass", {usage}}}'"#),
    }
    .hire();
    let used = |agents: u64, reporting: u64| {
        json!({
            "agents": agents,
            "input_tokens": 10 * reporting,
            "cached_input_tokens": 200 * reporting,
            "output_tokens": 3 * reporting,
            "cost_usd": (reporting > 0).then_some(0.5 * reporting as f64),
        })
    };
    let expected = json!({
        "planner": used(1, 1),
        "worker": used(3, 3),
        "reviewer": used(3, 0),
        "final_review": used(1, 1),
    });
    for command in [
        &["run", "limit the rate", "--json"],
        &["dag", "report", "--json"],
    ] {
        let reply: Value = serde_json::from_str(&f.cli_ok(command)).unwrap();
        assert_eq!(
            (&reply["usage"], &reply["cost_usd"]),
            (&expected, &json!(2.5)),
            "{command:?}"
        );
    }
}
