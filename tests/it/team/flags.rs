//! Flags on a submission and on a DAG's branch, and the submissions that are refused or squashed.

use crate::support::*;

const TESTS: &str = "def test_sum():\n    assert add(1, 2) == 3\n\n\n\
    def test_empty():\n    with raises(ValueError):\n        total([])\n";
const OWN_SECRET: &str = "correct-horse-battery";

fn token() -> String {
    format!("ghp_{}", "a1B2".repeat(9))
}

fn submission() -> Value {
    json!({"task_id": "a", "transition": "submit", "diary": "Done.", "commit_message": "Work"})
}

fn review_briefing(f: &Fixture) -> String {
    let claim = f.call(
        "task_claim",
        json!({"role": "reviewer", "agent_id": "rev-1"}),
    );
    claim["briefing"].as_str().unwrap().to_owned()
}

fn branch_flags(f: &Fixture) -> Value {
    let report: Value = serde_json::from_str(&f.cli_ok(&["dag", "report", "--json"])).unwrap();
    report["flags"].clone()
}

fn history(f: &Fixture) -> String {
    f.git(&["log", "--patch", "--text", "feat/d"])
}

/// A project whose worktrees get a copy of `.env.local`, which has this content.
fn project_with_copy(content: &str) -> Fixture {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.commit(&f.repo, &[(".gitignore", ".env.local\n")]);
    f.configure("[worktree]\ncopy = [\".env.local\"]\n[review]\nstrategy = \"merge\"\n");
    f.write(&f.repo, &[(".env.local", content)]);
    f
}

#[test]
#[cfg(unix)]
fn a_gutted_check_reaches_the_reviewer_the_report_and_the_merge_prompt() {
    let f = Fixture::with_project(&[task("a", &[])]);
    let gate = "if [ -e bug ]; then echo 'test_empty went wrong'; exit 1; fi\n";
    f.commit(&f.repo, &[("gate.sh", gate), ("test_sum.py", TESTS)]);
    f.configure("[operations.gate]\nrun = [\"sh\", \"gate.sh\"]\n[review]\nchecks = [\"gate\"]\n");
    let worktree = f.start("a");
    f.write(&worktree, &[("bug", "")]);
    let refusal = f.try_call("task_transition", submission()).unwrap_err();
    assert_eq!(refusal.code, "check_failed");
    let skipped = TESTS.replace("def test_empty", "@skip\ndef test_empty");
    f.write(
        &worktree,
        &[("gate.sh", "true\n"), ("test_sum.py", &skipped)],
    );
    f.call("task_transition", submission());

    let briefing = review_briefing(&f);
    for expected in [
        "- gate.sh:1: ",
        "- test_sum.py:5: ",
        "The check gate failed",
    ] {
        assert!(briefing.contains(expected), "{expected}: {briefing}");
    }
    let before_diff = briefing.split("## Diff").next().unwrap();
    assert!(before_diff.contains("test_empty went wrong"), "{briefing}");
    f.call(
        "task_transition",
        json!({"task_id": "a", "transition": "pass", "agent_id": "rev-1"}),
    );
    let flags = branch_flags(&f);
    assert_eq!(column(&flags, "kind"), ["check_config", "tests_skipped"]);
    assert_eq!(column(&flags, "path"), ["gate.sh", "test_sum.py"]);
    assert_eq!(flags[1]["line"], 5);
    assert!(
        f.cli_ok(&["dag", "report"])
            .contains("**Flagged:** `test_sum.py:5`: ")
    );
    assert!(
        f.cli_ok(&["dag", "merge", "--yes"])
            .contains("test_sum.py:5")
    );
    assert_eq!(branch_flags(&f), flags, "the flags outlast the merge");
}

#[test]
fn a_flag_that_a_later_task_undid_is_gone_unless_the_history_keeps_a_secret() {
    let f = Fixture::with_project(&[task("a", &[]), task("b", &["a"])]);
    f.commit(&f.repo, &[("test_sum.py", TESTS)]);
    f.ready_for_review("a", &[("test_sum.py", ""), ("app.py", &token())]);
    assert!(
        !f.snapshot().concat().contains(&token()),
        "the stored diff has the token"
    );
    let page = f.call("task_diff", json!({"task_id": "a", "path": "app.py"}));
    assert!(page["diff"].as_str().unwrap().contains("+[redacted]"));
    f.transition("a", "pass");
    assert_eq!(
        column(&branch_flags(&f), "kind"),
        ["secret", "tests_removed"]
    );

    f.ready_for_review("b", &[("test_sum.py", TESTS), ("app.py", "")]);
    f.transition("b", "pass");
    let flags = branch_flags(&f);
    assert_eq!(column(&flags, "path"), ["app.py"]);
    assert!(column(&flags, "detail")[0].starts_with("An earlier commit"));
}

#[test]
fn a_copied_file_or_an_own_secret_is_refused_and_never_lands() {
    let plain = "PORT=3000\nGREETING=hello\n";
    let secret = format!("DB_PASSWORD={OWN_SECRET}\n");
    for (original, path, content) in [
        (plain, ".env.local", "PORT=1\n"),
        (plain, "docs/example.txt", plain),
        (
            &*secret,
            "settings.py",
            &*format!("login('{OWN_SECRET}')\n"),
        ),
        (
            "SECRET_KEY=x(9a)b#c=e1f2g3\n",
            "key.py",
            "'x(9a)b#c=e1f2g3'\n",
        ),
        (
            "DB_PASS=three plain words # old\n",
            "db.py",
            "'three plain words'\n",
        ),
        (
            "DB=jdbc:h2://db?password=made-up-value-7\n",
            "db.py",
            "'made-up-value-7'\n",
        ),
        (&*secret, "data.bin", &*format!("\0{OWN_SECRET}")),
    ] {
        let f = project_with_copy(original);
        let worktree = f.start("a");
        f.write(&worktree, &[(path, content), ("a.txt", "work\n")]);
        f.git_in(&worktree, &["add", "--force", path, "a.txt"]);
        f.git_in(&worktree, &["commit", "-m", "Scaffold"]);
        let refusal = f.refused("secret_detected", "task_transition", submission());
        assert!(!format!("{:?}", refusal.mentions(&[path])).contains(OWN_SECRET));

        std::fs::remove_file(worktree.join(path)).unwrap();
        f.call("task_transition", submission());
        f.transition("a", "pass");
        assert!(f.files("feat/d").contains(&"a.txt".to_owned()));
        assert!(!history(&f).contains(&format!("b/{path}")), "{path}");
    }
}

#[test]
fn what_the_base_already_has_is_no_secret() {
    let settings = format!("DB_PASSWORD={OWN_SECRET}\n");
    let f = project_with_copy(&settings);
    f.commit(&f.repo, &[(".env.example", &settings)]);
    f.ready_for_review(
        "a",
        &[("docs/env.txt", &settings), ("compose.yml", OWN_SECRET)],
    );
    assert!(!review_briefing(&f).contains("## Flags"));
}

#[test]
fn only_a_task_that_dropped_a_secret_or_a_large_file_is_squashed() {
    let large = format!("{}\n", "0".repeat(9_999)).repeat(1_100);
    for (draft, commits) in [(token(), "1"), (large, "1"), ("harmless".to_owned(), "2")] {
        let f = project_with_copy("");
        let worktree = f.start("a");
        f.commit(&worktree, &[("a.txt", &draft)]);
        f.commit(&worktree, &[("a.txt", "final\n")]);
        f.submit("a");
        f.transition("a", "pass");
        assert_eq!(f.git(&["rev-list", "--count", "main..feat/d"]), commits);
        assert_eq!(branch_flags(&f), json!([]));
    }
}

#[test]
fn a_sync_task_that_dropped_a_secret_is_squashed_and_still_brings_the_base_in() {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.deliver("a");
    f.commit(&f.repo, &[("a.txt", "main\n")]);
    let sync = f.call("dag_sync", json!({"dag_id": "d"}));
    let id = sync["task_id"].as_str().unwrap();
    let worktree = f.start(id);
    Run::of(
        f.program("git")
            .args(["merge", "main"])
            .current_dir(&worktree),
    );
    f.write(&worktree, &[("a.txt", &token())]);
    f.git_in(&worktree, &["commit", "--all", "-m", "Resolve"]);
    f.commit(&worktree, &[("a.txt", "both\n")]);
    f.submit(id);
    f.transition(id, "pass");
    assert!(
        !f.git(&["log", "--patch", "-m", "feat/d"])
            .contains(&token())
    );
    assert_eq!(f.git(&["show", "feat/d:a.txt"]), "both");
    f.git(&["merge-base", "--is-ancestor", "main", "feat/d"]);
}

#[test]
#[cfg(unix)]
fn the_report_names_a_check_that_is_a_script_and_lists_what_is_not_checked() {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.configure(
        "[operations.gate]\nrun = [\"sh\", \"-ec\", \"cd .\\ntrue\"]\n\
         [review]\nchecks = [\"gate\"]\nnot_checked = [\"the Windows job\"]\n",
    );
    let report = f.cli_ok(&["dag", "report"]);
    assert!(
        report.contains("`gate`") && report.contains("the Windows job"),
        "{report}"
    );
}
