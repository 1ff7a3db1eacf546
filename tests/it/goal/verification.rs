//! The evidence that a final review gives for each requirement, and the report that shows it.

use super::agents::*;
use super::*;

const RUN: [&str; 5] = ["run", "--plan", "../notes/plan", "--jobs", "1"];
const ONE_TASK: &str = "# Fix\n\n## Task it: Fix it\n";

/// Returns script text that prints a passing verdict with these requirements and commands.
fn passes_with(evidence: &[(&str, &str)]) -> String {
    let requirement =
        |(name, command): &(&str, &str)| json!({"requirement": name, "command": command});
    let requirements = Vec::from_iter(evidence.iter().map(requirement));
    says(
        json!({"decision": "pass", "reason": "Fine.", "summary": "Requests are limited.", "requirements": requirements}),
    )
}

fn says(closing: Value) -> String {
    let text = closing.to_string();
    format!("printf '%s\\n' {}", shlex::try_quote(&text).unwrap())
}

fn hire(final_review: &str) -> Fixture {
    Agents {
        final_review,
        ..Default::default()
    }
    .hire()
}

fn report(f: &Fixture) -> Value {
    serde_json::from_str(&f.cli_ok(&["dag", "report", "--json"])).unwrap()
}

fn statuses(f: &Fixture) -> Vec<(String, Value)> {
    let result = |it: &Value| {
        (
            it["status"].as_str().unwrap().to_owned(),
            it["fails_on_base"].clone(),
        )
    };
    Vec::from_iter(
        report(f)["requirements"]
            .as_array()
            .unwrap()
            .iter()
            .map(result),
    )
}

fn reviews(f: &Fixture) -> usize {
    note(f, "starts")
        .lines()
        .filter(|role| *role == "reviewer")
        .count()
}

/// Adds `text` to the configuration that `Agents` wrote.
fn configure_more(f: &Fixture, text: &str) {
    let config = std::fs::read_to_string(f.repo.join("agentflow.toml")).unwrap();
    f.configure(&format!("{config}{text}"));
}

#[test]
fn the_report_shows_each_command_with_and_without_the_change() {
    let verdict = json!({
        "decision": "pass", "reason": "Fine.", "summary": "Requests are limited.\n\n# Not a heading <!--",
        "requirements": [
            {"requirement": "It counts", "command": "pwd -P\ncat rate-limiting-store.txt 2>&- || { echo none; exit 4; }"},
            {"requirement": "It still has a README", "command": "ls README.md"},
            {"requirement": "It is quick"}],
        "notes": ["Counts are lost on a restart."]});
    let f = Agents {
        worker: &format!(
            r#"{WRITE}; echo '{{"concerns": ["Stale."], "cost_usd": 0.5, "output_tokens": 7}}'"#
        ),
        final_review: &says(verdict),
        ..Default::default()
    }
    .hire();
    assert!(
        f.cli_ok(&RUN)
            .contains("3 requirements: 2 passed, 1 untested")
    );
    insta::assert_snapshot!(masked(&f, &f.cli_ok(&["dag", "report"])));
    let requirement = &report(&f)["requirements"][0];
    assert_eq!(
        [&requirement["output"], &requirement["base_output"]],
        [
            ".\nrate-limiting-store",
            ".\nnone\n[The command exited with status 4.]"
        ]
    );
    assert!(!f.git(&["worktree", "list"]).contains("check-main"));
}

#[test]
fn the_reviewer_and_each_command_get_the_setup_and_nothing_that_another_left() {
    let evidence = passes_with(&[
        (
            "Makes a mess",
            "test -e deps && test ! -e mine && touch left && rm deps README.md",
        ),
        (
            "Sees none of it",
            "test -e deps && test ! -e left && test -e README.md",
        ),
    ]);
    let f = hire(&format!("test -e deps && touch mine && {evidence}"));
    f.commit(&f.repo, &[(".gitignore", "deps\n")]);
    configure_more(
        &f,
        "[operations.install]\nrun = [\"touch\", \"deps\"]\n[worktree]\nsetup = [\"install\"]\n",
    );
    f.cli_ok(&RUN);
    assert_eq!(statuses(&f), vec![("passed".to_owned(), json!(false)); 2]);
}

#[test]
fn a_wrong_command_is_corrected_by_one_repeated_review_that_uses_no_attempt() {
    let wrong = passes_with(&[("It counts", "echo $((6 * 7)); cat typo")]);
    let right = passes_with(&[("It counts", "cat rate-limiting-store.txt")]);
    let f = hire(&format!(
        "if [ $ATTEMPT = 1 ]; then {wrong}; else {right}; fi"
    ));
    f.cli_ok(&[&RUN[..], &["--attempts", "1"]].concat());
    assert_eq!(
        (starts(&f), statuses(&f)),
        ([0, 3, 2], vec![("passed".to_owned(), json!(true))])
    );
    assert!(note(&f, "final-2").contains("\n42\n"));
    assert_eq!(report(&f)["usage"]["final_review"]["agents"], 2);
}

#[test]
fn a_failure_that_the_repeated_review_leaves_out_is_still_reported() {
    let wrong = passes_with(&[("It counts", "false")]);
    let f = hire(&format!(
        "if [ $ATTEMPT = 1 ]; then {wrong}; else {PASS}; fi"
    ));
    f.cli_ok(&RUN);
    let notes = report(&f)["notes"].to_string();
    assert!(
        notes.contains("withdrew") && notes.contains("It counts"),
        "{notes}"
    );
}

#[test]
fn a_command_that_fails_twice_becomes_a_finding() {
    let command = "echo $((6 * 7)); cat rate-limiting-findings.txt";
    let f = hire(&passes_with(&[("It is wired in", command)]));
    f.cli_ok(&RUN);
    assert_eq!(
        (starts(&f), statuses(&f)),
        ([0, 4, 3], vec![("passed".to_owned(), json!(true))])
    );
    let finding = note(&f, "worker-4");
    for wanted in ["It is wired in", command, "\n42\n"] {
        assert!(finding.contains(wanted), "no {wanted:?} in {finding}");
    }
    let repeated = note(&f, "final-3");
    let since = repeated
        .split_once("## Changed since that review")
        .unwrap()
        .1;
    assert!(since.contains("+rate-limiting-findings") && !since.contains("+rate-limiting-store"));
}

#[test]
fn only_twenty_commands_run_and_each_has_the_time_limit_of_the_checks() {
    let f = hire(&passes_with(&[("Holds", "true"); 21]));
    f.cli_ok(&RUN);
    let all = statuses(&f);
    assert_eq!([&*all[19].0, &*all[20].0], ["passed", "untested"]);

    let hangs = passes_with(&[("Ends", "exec sleep 300")]);
    let f = hire(&format!(
        "if [ $ATTEMPT = 1 ]; then {hangs}; else {PASS}; fi"
    ));
    let config = std::fs::read_to_string(f.repo.join("agentflow.toml")).unwrap();
    f.configure(&config.replace("[review]", "timeout_seconds = 5\n[review]"));
    f.cli_ok(&RUN);
    assert!(note(&f, "final-2").contains("[The command timed out.]"));
}

#[test]
fn a_run_killed_during_the_evidence_does_not_pay_for_the_review_again() {
    let command = format!(r#"NOTES=$TMPDIR; [ -e "$NOTES/pid" ] || {{ {HANG}; }}"#);
    let f = hire(&passes_with(&[("Waits once", &command)]));
    let notes = f.dir.join("notes");
    let mut first = f.command(&RUN);
    let mut first = first.env("TMPDIR", &notes).spawn().unwrap();
    wait_until("the evidence hangs", || !note(&f, "pid").is_empty());
    first.kill().and_then(|()| first.wait()).unwrap();
    Run::of(f.command(&RUN).env("TMPDIR", &notes)).ok();
    assert_eq!((starts(&f)[2], &*statuses(&f)[0].0), (1, "passed"));
}

#[test]
fn the_review_of_the_only_task_is_the_final_review_unless_a_flag_says_otherwise() {
    // The worker makes two commits, so that the squash lands another commit than the reviewed one.
    let worker = format!("git commit -q --allow-empty -m Start; {WRITE}");
    let verdict = passes_with(&[("It is fixed", "cat fix-it.txt")]);
    for (flag, final_reviews, requirements) in [
        ("--retry", 0, 1),
        ("--final-review", 1, 1),
        ("--no-final-review", 0, 0),
    ] {
        let f = Agents {
            worker: &worker,
            reviewer: &verdict,
            final_review: &verdict,
            ..Default::default()
        }
        .hire();
        configure_more(&f, "strategy = \"squash\"\n");
        f.write(&f.dir, &[("notes/plan", ONE_TASK)]);
        f.cli_ok(&[&RUN[..], &[flag]].concat());
        assert_eq!(
            (reviews(&f), starts(&f)[2], statuses(&f).len()),
            (1, final_reviews, requirements),
            "{flag}"
        );
        assert!(!f.cli_ok(&["dag", "report"]).contains("changed since"));
        assert_eq!(
            f.git(&["log", "-1", "--format=%B", "feat/fix"]).trim(),
            "Start\n\nwrote fix-it"
        );
        f.cli_ok(&["run", "--final-review"]);
        assert_eq!(starts(&f)[2], 1, "{flag}");
    }
}

#[test]
fn failing_evidence_sends_the_only_task_back_and_a_person_can_overrule_it() {
    let f = Agents {
        worker: r#"echo $ATTEMPT >> count; echo "Account $ATTEMPT.""#,
        reviewer: &passes_with(&[("It is wired in", "cat wired")]),
        ..Default::default()
    }
    .hire();
    f.write(&f.dir, &[("notes/plan", ONE_TASK)]);
    assert_eq!(f.cli(&[&RUN[..], &["--attempts", "2"]].concat()).code, 3);
    assert_eq!(
        (starts(&f), reviews(&f), &*statuses(&f)[0].0),
        ([0, 2, 0], 4, "failed")
    );
    let briefing = note(&f, "worker-2");
    for wanted in ["cat wired", "Account 1.", "+++ b/count"] {
        assert!(briefing.contains(wanted), "no {wanted:?} in {briefing}");
    }
    f.cli_ok(&["task", "pass", "fix-it"]);
    assert!(f.cli_ok(&["run"]).contains("overruled"));
    assert!(
        starts(&f)[2] == 0
            && f.cli_ok(&["dag", "report"])
                .contains("**Failed:** It is wired in")
    );
}

#[test]
fn without_a_final_review_only_the_latest_notes_and_concerns_are_reported() {
    let decision = r#"[ $ATTEMPT = 1 ] && D=rework || D=pass"#;
    let f = Agents {
        worker: r#"echo $ATTEMPT > count; echo "Account $ATTEMPT."; echo "{\"concerns\": [\"Concern $ATTEMPT\"]}""#,
        reviewer: &format!(r#"{decision}; echo "{{\"decision\": \"$D\", \"notes\": [\"Note $ATTEMPT\"]}}""#),
        ..Default::default()
    }
    .hire();
    f.write(&f.dir, &[("notes/plan", ONE_TASK)]);
    f.cli_ok(&[&RUN[..], &["--no-final-review"]].concat());
    assert_eq!(report(&f)["notes"], json!(["Concern 2", "Note 2"]));
    assert!(!f.cli_ok(&["dag", "report"]).contains("Account 1"));
    f.cli_ok(&["run", "--final-review"]);
    assert!(note(&f, "final-1").contains("Note 2"));
    assert_eq!(report(&f)["notes"], json!([]));
}

#[test]
fn a_later_worker_gets_the_account_and_the_diff_after_a_failed_check_or_an_answer() {
    let question = r#"echo '{"question": "Which?"}'"#;
    for first in ["rm README.md", question] {
        let worker = format!(
            "if [ $ATTEMPT = 1 ]; then echo draft > new.txt; echo 'It uses a ring.'; {first}; \
             else touch README.md; fi"
        );
        let f = Agents {
            worker: &worker,
            ..Default::default()
        }
        .hire();
        f.write(&f.dir, &[("notes/plan", ONE_TASK)]);
        if f.cli(&RUN).code == 3 {
            f.cli_ok(&["task", "answer", "fix-it", "Either."]);
            f.cli_ok(&RUN);
        }
        let briefing = note(&f, "worker-2");
        assert!(
            briefing.contains("It uses a ring.") && briefing.contains("+draft"),
            "{briefing}"
        );
    }
}
