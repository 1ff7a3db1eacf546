//! The setup agent, which adapts `agentflow.toml` to the project's CI during `agentflow init`.

use std::fs;

use super::*;

const TEST: &str = "[operations.test]\nrun = [\"sh\", \"test.sh\"]\n";
const LINT: &str = "[operations.lint]\nrun = [\"sh\", \"lint.sh\"]\n";
const BROKEN: &str =
    "[operations.style]\nrun = [\"sh\", \"-c\", \"echo no such linter; exit 1\"]\n";

/// Creates a project with CI and one check, whose agent gives these answers in turn and then
/// crashes. `more_config` is added to its file.
fn project(answers: &[&str], more_config: &str) -> Fixture {
    let f = Fixture::with_project(&[]);
    let notes = f.dir.join("notes");
    f.write(&notes, &[("roles", "")]);
    for (index, answer) in answers.iter().enumerate() {
        f.write(&notes, &[(&format!("answer-{}", index + 1), answer)]);
    }
    let agent = format!(
        "cd '{}'; echo \"$AGENTFLOW_ROLE\" >> roles; round=$(grep -c . roles)\n\
         cat > \"briefing-$round\"; cat \"answer-$round\"\n",
        notes.display()
    );
    let run = f.script("agent", &agent);
    let ci = "all:\n  script:\n    - sh test.sh\n    - sh lint.sh\n";
    f.commit(
        &f.repo,
        &[
            (".gitlab-ci.yml", ci),
            ("test.sh", "test ! -e RED\n"),
            ("lint.sh", "test ! -e UGLY\n"),
        ],
    );
    f.configure(&format!(
        "# Mine.\n{TEST}[review]\nchecks = [\"test\"]\n[execution]\nenabled = true\n\
         [runtimes.script]\nenabled = true\nrun = {run}\n{more_config}"
    ));
    f
}

fn refresh(f: &Fixture) -> Run {
    f.cli(&["init", "--refresh", "--yes"])
}

fn note(f: &Fixture, name: &str) -> String {
    fs::read_to_string(f.dir.join("notes").join(name)).unwrap()
}

fn file(f: &Fixture) -> String {
    fs::read_to_string(f.repo.join("agentflow.toml")).unwrap()
}

fn review_list(f: &Fixture, key: &str) -> Value {
    json!(toml::from_str::<toml::Table>(&file(f)).unwrap()["review"][key])
}

fn with_checks(operations: &str, checks: &[&str]) -> String {
    format!("{operations}[review]\nchecks = {}\n", json!(checks))
}

#[test]
fn the_answer_is_shown_run_and_trusted_however_it_is_wrapped() {
    let toml = with_checks(LINT, &["lint", "test"]) + "not_checked = [\"the Windows job\"]\n";
    for answer in [
        toml.clone(),
        format!("I read the CI.\n[See this](link)\n\n{toml}"),
        format!("Before:\n```toml\n{BROKEN}```\nAfter:\n```toml\n{toml}```\nDone."),
    ] {
        let f = project(&[&answer], "");
        let said = refresh(&f).ok();
        for part in [
            "+run = [\"sh\", \"lint.sh\"]",
            "passed  lint",
            "  the Windows job",
            "Ready.",
        ] {
            assert!(said.contains(part), "{part}: {said}");
        }
        assert_eq!(note(&f, "roles"), "setup\n");
        let briefing = note(&f, "briefing-1");
        assert!(briefing.contains("- .gitlab-ci.yml") && briefing.contains(TEST));
        assert!(file(&f).starts_with("# Mine.\n"));
        assert_eq!(review_list(&f, "not_checked"), json!(["the Windows job"]));
        f.commit(&f.repo, &[("UGLY", "")]);
        assert_eq!(f.cli(&["check"]).code, 1);
    }
}

#[test]
fn only_operations_worktree_and_review_are_taken_and_no_unconfined_operation_changes() {
    let users = "[operations.deploy]\nrun = [\"true\"]\nexternal = true\n\
                 [operations.ping]\nrun = [\"true\"]\n[team]\nnotify = \"ping\"\n";
    let answer = with_checks(&format!("{LINT}external = true\n"), &["lint", "test"])
        + "[operations.deploy]\nrun = [\"unwanted\"]\n[operations.ping]\nrun = [\"unwanted\"]\n\
           [operations.unused]\nrun = [\"unwanted\"]\n\
           [worktree]\ncopy = [\"unwanted\"]\nenv = { CI = \"1\" }\n\
           [runtimes.unwanted]\nenabled = true\n[team]\nnotify = \"lint\"\n";
    let f = project(&[&answer], users);
    let said = refresh(&f).ok();
    assert!(said.contains("operations.deploy.run"), "{said}");
    let file = file(&f);
    assert!(
        !file.contains("unwanted") && file.contains("env = { CI = \"1\" }"),
        "{file}"
    );
    assert!(file.contains("notify = \"ping\"") && file.contains("[operations.deploy]"));
    assert_eq!(file.matches("external").count(), 1);
    assert_eq!(review_list(&f, "not_checked"), json!([]));
}

#[test]
fn failures_and_invalid_answers_go_back_to_the_agent() {
    let failing = with_checks(BROKEN, &["style", "test"]);
    let good = with_checks(LINT, &["lint", "test"]);
    let f = project(&[&failing, "[review]\nchecks = [\"missing\"]\n", &good], "");
    assert!(refresh(&f).ok().contains("Ready."));
    assert!(note(&f, "briefing-2").contains("status 1):\nno such linter"));
    assert!(note(&f, "briefing-3").contains("`checks` names \"missing\""));
    assert_eq!(review_list(&f, "checks"), json!(["lint", "test"]));
    assert!(!file(&f).contains("style"));
}

#[test]
fn an_added_check_that_fails_three_times_moves_to_not_checked() {
    let answer = with_checks(&format!("{BROKEN}{LINT}"), &["style", "lint", "test"]);
    let f = project(&[&*answer; 4], "");
    assert!(refresh(&f).ok().contains("Ready."));
    assert_eq!(note(&f, "roles"), "setup\n".repeat(3));
    assert_eq!(review_list(&f, "checks"), json!(["lint", "test"]));
    assert!(
        review_list(&f, "not_checked")
            .to_string()
            .contains("style (sh -c")
    );
    f.cli_ok(&["check"]);
}

#[test]
fn a_test_command_for_another_folder_is_kept_and_a_script_is_summarized() {
    let operations = "[operations.test]\nrun = [\"make\", \"-C\", \"build\", \"test\"]\n\
        [operations.lint]\nrun = [\"sh\", \"-ec\", \"cd .\\nsh lint.sh\\n\"]\n";
    let f = project(&[&with_checks(operations, &["lint", "test"])], "");
    f.commit(&f.repo, &[("build/Makefile", "test:\n\ttest ! -e RED\n")]);
    let said = refresh(&f).ok();
    for part in ["lint  sh -ec …\n", "test  make -C build test\n", "Ready."] {
        assert!(said.contains(part), "{part}: {said}");
    }
}

#[test]
fn failing_tests_are_never_dropped() {
    let renamed = "[operations.unit]\nrun = [\"sh\", \"-c\", \"echo 1 failed; exit 1\"]\n";
    let gutted = "[operations.test]\nrun = [\"true\"]\n";
    for answer in [
        with_checks(renamed, &["unit"]),
        with_checks(LINT, &["lint"]),
        with_checks(gutted, &["test"]),
    ] {
        let f = project(&[&*answer; 3], "");
        f.commit(&f.repo, &[("RED", "")]);
        let run = refresh(&f);
        assert_eq!(
            (run.code, run.stdout.contains("Ready.")),
            (3, false),
            "{run:?}"
        );
        assert_eq!(f.cli(&["check"]).code, 1);
    }
}

#[test]
fn the_rules_file_stands_if_the_agent_or_its_setup_fails() {
    let failing_setup = format!("{BROKEN}[worktree]\nsetup = [\"style\"]\n");
    let failing_check = with_checks(BROKEN, &["style", "test"]);
    for answers in [
        &[][..],
        &["No idea."; 3],
        &[&*failing_setup; 3],
        &[&*failing_check],
    ] {
        let f = project(answers, "");
        f.cli_ok(&["init", "--refresh", "--yes", "--no-agent"]);
        assert_eq!(note(&f, "roles"), "");
        let before = file(&f);
        let said = refresh(&f).ok();
        assert!(
            said.contains("No agent adapted") && said.contains("Ready."),
            "{said}"
        );
        assert_eq!(file(&f), before);
        f.cli_ok(&["check"]);
    }
}

#[test]
fn nothing_starts_or_runs_without_consent() {
    let touch = "[operations.touch]\nrun = [\"sh\", \"-c\", \"exit 7\"]\n";
    for (typed, roles) in [("", ""), ("n\n", ""), ("y\nn\n", "setup\n")] {
        let f = project(&[&with_checks(touch, &["touch", "test"])], "");
        f.cli_ok(&["init", "--refresh", "--yes", "--no-agent"]);
        let before = file(&f);
        f.write(&f.dir, &[("typed", typed)]);
        let input = fs::File::open(f.dir.join("typed")).unwrap();
        let said = Run::of(f.command(&["init", "--refresh"]).stdin(input)).ok();
        assert_eq!((note(&f, "roles"), file(&f)), (roles.to_owned(), before));
        assert_eq!(said.contains("exit 7"), !roles.is_empty(), "{said}");
    }
}

#[test]
fn yes_starts_no_agent_whose_commands_would_run_unconfined() {
    let f = project(&[&with_checks(LINT, &["lint", "test"])], "");
    let mut init = f.command(&["init", "--refresh", "--yes"]);
    let said = Run::of(init.env("AGENTFLOW_SANDBOX", "off")).ok();
    assert!(said.contains("without --yes"), "{said}");
    assert_eq!(note(&f, "roles"), "");
    assert_eq!(review_list(&f, "not_checked"), json!(["sh lint.sh"]));
}
