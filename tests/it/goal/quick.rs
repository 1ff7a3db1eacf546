//! `run --quick`, which makes one task of the user's words.

use super::agents::*;
use super::*;

#[test]
fn a_quick_fix_takes_a_worker_and_a_reviewer_and_can_be_repeated() {
    let f = Agents {
        worker: "touch fixed; echo 'It returns null now.'",
        reviewer: r#"echo '{"decision": "pass", "requirements": [{"requirement": "R", "command": "cat fixed"}]}'"#,
        ..Default::default()
    }
    .hire();
    for _ in 0..2 {
        f.cli_ok(&["run", "--quick", "return null for words"]);
        assert_eq!(note(&f, "starts"), "worker\nreviewer\n");
    }
    assert!(f.cli_ok(&["dag", "report"]).contains("**Passed:** R"));
    let briefings = [note(&f, "worker-1"), note(&f, "reviewer-1")];
    insta::assert_snapshot!(masked(&f, &briefings.join("\n-----\n")));
}

#[test]
fn words_that_look_like_a_plan_stay_the_text_of_one_task() {
    let long = format!("Fix it.\n{}", "The parser is slow.\n".repeat(50));
    for words in [
        "Fix both\n\n## Task a: One\nAfter: b\n\n# Other\n### Step 2 - two\n- [x] done\n```",
        "Task a: fix `it`\nFiles: x\n\\# escaped\n---\nend",
        "???\n!!!",
        long.trim(),
    ] {
        let f = Agents::default().hire();
        let run = f.cli(&["run", "--quick", "--dag", "d", words]);
        assert!(run.code == 0 && !run.stderr.contains("plan"), "{run:?}");
        assert_eq!(starts(&f), [0, 1, 0]);
        let task = f.call("task_get", json!({"task_id": "d-1"}));
        assert_eq!(task["description"], words);
        let times = if words.len() > 600 { 1 } else { 2 };
        assert_eq!(note(&f, "worker-1").matches(words).count(), times);
    }
}

#[test]
fn quick_needs_a_goal() {
    let f = Agents::default().hire();
    for args in [&["--quick"][..], &["--quick", "--plan", "../notes/plan"]] {
        assert_eq!(f.cli(&[&["run"], args].concat()).code, 2);
    }
    assert!(dag_ids(&f).is_empty());
}

#[test]
fn an_amendment_gets_a_new_final_review_that_knows_the_earlier_one() {
    let f = Agents {
        reviewer: r#"echo '{"decision": "pass", "reason": "It limits.", "summary": "By address."}'"#,
        ..Default::default()
    }
    .hire();
    f.cli_ok(&["run", "--quick", "limit by address"]);
    f.cli_ok(&["amend", "--quick", "use the key instead"]);
    assert_eq!(starts(&f), [0, 2, 1]);
    for agent in ["worker-2", "reviewer-2", "final-1"] {
        let briefing = note(&f, agent);
        assert!(
            briefing.contains("limit by address") && briefing.contains("use the key instead"),
            "{briefing}"
        );
    }
    let briefing = note(&f, "final-1");
    for wanted in ["It limits.", "By address.", "## Changed since that review"] {
        assert!(briefing.contains(wanted), "no {wanted:?} in {briefing}");
    }
}
