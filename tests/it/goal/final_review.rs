//! The review of a finished DAG as a whole.

use super::agents::*;
use super::*;

const RUN: [&str; 5] = ["run", "--plan", "../notes/plan", "--jobs", "1"];
const REWORK: &str =
    r#"printf %s '{"decision": "rework", "reason": "Nothing calls it.\nNo docs."}'"#;

fn inbox_kinds(f: &Fixture) -> Vec<String> {
    column(&f.call("project_blockers", json!({}))["needs"], "kind")
        .into_iter()
        .map(String::from)
        .collect()
}

#[test]
fn findings_become_one_task_and_the_review_is_repeated() {
    let worker = format!(
        r#"{WRITE}; [ $ATTEMPT = 1 ] && echo '{{"concerns": ["The cache only grows."]}}'; true"#
    );
    let final_review =
        format!(r#"if [ -e rate-limiting-findings.txt ]; then {PASS}; else {REWORK}; fi"#);
    let f = Agents {
        worker: &worker,
        final_review: &final_review,
        ..Default::default()
    }
    .hire();
    f.cli_ok(&["run", "ten requests a second", "--jobs", "1"]);
    assert_eq!(
        (starts(&f), inbox_kinds(&f)),
        ([1, 4, 2], vec!["merge".to_owned()])
    );
    insta::assert_snapshot!("the_final_briefing", masked(&f, &note(&f, "final-2")));
    // The rest lists recent commits, whose order within one second varies.
    let briefing = note(&f, "worker-4");
    insta::assert_snapshot!(
        "the_briefing_for_findings",
        masked(&f, briefing.split_once("## Finish").unwrap().0)
    );
}

#[test]
fn after_two_tasks_a_person_is_needed_and_nobody_is_asked_twice() {
    let f = Agents {
        final_review: REWORK,
        ..Default::default()
    }
    .hire();
    assert_eq!((f.cli(&RUN).code, starts(&f)), (3, [0, 5, 3]));
    insta::assert_snapshot!(transcript(&f, &[&["run"]]));
    assert!(starts(&f) == [0, 5, 3] && inbox_kinds(&f).contains(&"halted".to_owned()));

    assert_eq!(
        (f.cli(&["run", "--retry"]).code, starts(&f)),
        (3, [0, 6, 4])
    );
    assert_eq!(
        (f.cli(&["run", "--no-final-review"]).code, inbox_kinds(&f)),
        (0, vec!["merge".to_owned()])
    );
}

#[test]
fn a_person_overrules_findings_by_cancelling_their_task() {
    let worker = format!(r#"[ $ATTEMPT = 4 ] && exit 1; {WRITE}"#);
    let f = Agents {
        worker: &worker,
        final_review: REWORK,
        ..Default::default()
    }
    .hire();
    assert_eq!(f.cli(&[&RUN[..], &["--attempts", "1"]].concat()).code, 3);
    f.cli_ok(&["task", "cancel", "rate-limiting-findings"]);
    assert!(f.cli_ok(&RUN).contains("asked for rework"));
    assert_eq!(starts(&f), [0, 4, 1]);
}

#[test]
fn flags_decide_whether_a_dag_is_reviewed_and_a_new_commit_is_reviewed_again() {
    let f = Fixture::with_project(&[task("a", &[])]);
    Agents::default().join(&f);
    let reviews_after = |args: &[&str]| {
        f.cli_ok(&[&["run"], args].concat());
        starts(&f)[2]
    };
    assert_eq!(
        [&[][..], &["--final-review"], &["--final-review"]].map(reviews_after),
        [0, 1, 1]
    );
    f.cli_ok(&["task", "add", "More"]);
    assert_eq!(reviews_after(&["--final-review"]), 2);
    assert_eq!(
        reviews_after(&["--plan", "../notes/plan", "--no-final-review"]),
        2
    );
}

#[test]
fn a_missing_verdict_is_not_a_pass_and_the_reviewers_changes_never_land() {
    let final_review = "echo x > slipped.txt; git add -A; git commit -qm slip; echo Looks good.";
    let f = Agents {
        final_review,
        ..Default::default()
    }
    .hire();
    let run = f.cli(&RUN);
    assert!(
        run.code == 3 && run.stdout.contains("gave no verdict in 3 attempts"),
        "{run:?}"
    );
    assert!(starts(&f) == [0, 3, 3] && inbox_kinds(&f).contains(&"halted".to_owned()));
    assert!(
        !f.files("feat/rate-limiting")
            .contains(&"slipped.txt".to_owned())
    );
}

#[test]
fn the_review_does_not_start_once_the_budget_is_spent() {
    let f = Agents {
        worker: &format!(r#"{WRITE}; echo '{{"cost_usd": 1}}'"#),
        ..Default::default()
    }
    .hire();
    f.cli_ok(&[&RUN[..], &["--no-final-review"]].concat());
    assert_eq!(
        (f.cli(&["run", "--max-cost", "0"]).code, starts(&f)),
        (3, [0, 3, 0])
    );
}

#[test]
fn a_run_killed_during_the_review_resumes_when_repeated() {
    let f = Agents {
        final_review: &format!("if [ $ATTEMPT = 1 ]; then {HANG}; fi; {PASS}"),
        ..Default::default()
    }
    .hire();
    kill_and_repeat(&f, &["run", "ten requests a second"]);
    assert_eq!(
        (starts(&f), dag_ids(&f).len(), task_ids(&f).len()),
        ([1, 3, 2], 1, 3)
    );
}
