//! Which check results count for a landing, and whether a failure is caused by the task or by the
//! branch.

use super::*;

fn project(tasks: &[&str], check: &str, more: &str) -> Fixture {
    let f = Fixture::with_project(&Vec::from_iter(tasks.iter().map(|id| task(id, &[]))));
    f.commit(&f.repo, &[(".gitignore", "deps/\nout/\nlib/\n")]);
    f.configure(&format!(
        "{}[review]\nchecks = [\"test\"]\n{more}",
        operation(&f, "test", check)
    ));
    f
}

fn landing(f: &Fixture, id: &str) -> Value {
    f.transition(id, "pass")["landing"].take()
}

#[test]
fn build_output_from_an_earlier_landing_cannot_make_a_check_pass() {
    let f = project(
        &["a", "b"],
        "mkdir -p out; cp *.txt out; test -e out/a.txt",
        "",
    );
    f.deliver("a");
    let place = f.start("b");
    f.write(&place, &[("out/a.txt", "")]);
    f.git_in(&place, &["mv", "a.txt", "b.txt"]);
    f.call(
        "task_transition",
        json!({"task_id": "b", "transition": "submit", "diary": "x", "commit_message": "Rename"}),
    );
    let failed = landing(&f, "b");
    assert!(
        failed["status"] == "check_failed"
            && failed["output"].as_str().unwrap().contains("out/a.txt"),
        "{failed}"
    );
}

#[test]
fn a_check_that_passes_only_after_another_check_rewrote_files_does_not_count() {
    let f = Fixture::with_project(&[]);
    let operations = operation(&f, "fix", "echo good > README.md")
        + &operation(&f, "test", "grep good README.md");
    f.configure(&format!(
        "{operations}[review]\nchecks = [\"fix\", \"test\"]\n"
    ));
    let run = f.cli(&["check"]);
    assert!(
        run.code == 1 && run.stdout.contains("test failed"),
        "{}",
        run.stdout
    );
    assert_eq!([count(&f, "fix"), count(&f, "test")], [2, 2]);
}

#[test]
fn the_check_command_runs_the_checks_again_on_the_given_branch() {
    let f = project(&[], "test ! -e red", "");
    f.git(&["branch", "green"]);
    f.commit(&f.repo, &[("red", "")]);
    let codes = [
        &["check", "green"][..],
        &["check", "green"],
        &["check"],
        &["check", "none"],
    ]
    .map(|it| f.cli(it).code);
    assert_eq!((codes, count(&f, "test")), ([0, 0, 1, 1], 3));
    let report: Value = serde_json::from_str(&f.cli(&["check", "--json"]).stdout).unwrap();
    assert_eq!(
        [&report["passed"], &report["failure"]["name"]],
        [&json!(false), &json!("test")]
    );
}

#[test]
fn a_flaky_check_is_retried_and_recorded_but_a_timeout_is_not_retried() {
    let f = project(
        &["a", "b"],
        "! rm \"$HOME/flake\" && { ! rm \"$HOME/hang\" || sleep 600; }",
        "",
    );
    f.ready_for_review("a", &[("a.txt", "a")]);
    f.write(&f.home, &[("flake", "")]);
    let passed = f.transition("a", "pass");
    assert!(
        passed["state"] == "done" && passed["warnings"].to_string().contains("flaky"),
        "{passed}"
    );
    assert_eq!(
        f.sql()
            .query_row("SELECT task_id FROM flakes", [], |row| row
                .get::<_, String>(0))
            .unwrap(),
        "a"
    );

    let config = std::fs::read_to_string(f.repo.join("agentflow.toml")).unwrap();
    f.configure(&config.replace("[review]", "timeout_seconds = 3\n[review]"));
    f.ready_for_review("b", &[("b.txt", "b")]);
    f.write(&f.home, &[("hang", "")]);
    assert_eq!(landing(&f, "b")["status"], "check_failed");
}

#[test]
fn a_target_that_fails_too_leaves_the_task_in_review_though_it_passed_before() {
    let f = project(&["a", "b"], "test ! -e \"$HOME/down\"", "");
    f.deliver("a");
    f.ready_for_review("b", &[("b.txt", "b")]);
    f.write(&f.home, &[("down", "")]);
    let refusal = f
        .try_call(
            "task_transition",
            json!({"task_id": "b", "transition": "pass"}),
        )
        .unwrap_err();
    assert_eq!(
        (&*refusal.mentions(&["by itself"]).code, &*f.state("b")),
        ("check_failed", "review_pending")
    );
}

#[test]
fn a_task_that_failed_on_a_red_branch_gets_the_fix_and_keeps_its_draft() {
    let f = project(&["a"], "test -e fix.txt", "");
    let claim_a = || f.call("task_claim", json!({"task_id": "a", "agent_id": "w"}));
    let place = worktree(&claim_a());
    f.try_call("task_transition", by("w", "submit", "a"))
        .unwrap_err()
        .mentions(&["by itself"]);
    f.write(&place, &[("draft", "")]);
    f.cli_ok(&["task", "add", "Fix the branch", "--id", "fix"]);
    f.deliver("fix");
    claim_a();
    assert!(place.join("fix.txt").exists());
    assert_eq!(f.git_in(&place, &["status", "--porcelain"]), "?? draft");
}

#[test]
fn setup_runs_when_its_inputs_change_and_starts_clean_for_a_landing() {
    let f = Fixture::with_project(&[task("a", &[]), task("b", &[]), task("c", &[])]);
    f.commit(&f.repo, &[(".gitignore", "deps/\n"), ("app/wants", "left")]);
    let setup = operation(&f, "deps", "mkdir -p deps; touch deps/$(cat app/wants)")
        + "inputs = [\"**/wants\"]\n";
    let check = operation(&f, "test", "test -e deps/left");
    f.configure(&format!(
        "{setup}{check}[worktree]\nsetup = [\"deps\"]\nreuse = true\n[review]\nchecks = [\"test\"]\n"
    ));
    f.deliver("a");
    f.deliver("b");
    assert_eq!(count(&f, "deps"), 2);
    f.ready_for_review("c", &[("app/wants", "right")]);
    assert_eq!(
        (count(&f, "deps"), &landing(&f, "c")["status"]),
        (3, &json!("check_failed"))
    );
}

#[test]
fn python_imports_the_worktrees_code_or_the_check_is_refused() {
    let f = project(
        &["a"],
        "echo \"$PYTHONPATH\" > \"$HOME/path\"",
        "[worktree]\ncopy = [\".venv\"]\n",
    );
    let site = f.repo.join(".venv/lib/python3.12/site-packages");
    let source = f.repo.join("src");
    f.write(&f.repo, &[(".venv/pyvenv.cfg", "")]);
    f.write(&site, &[("shop.pth", &format!("{}\n", source.display()))]);
    let place = f.ready_for_review("a", &[("src/shop.py", "")]);
    assert_eq!(
        std::fs::read_to_string(f.home.join("path")).unwrap().trim(),
        place.join("src").to_str().unwrap()
    );

    f.write(
        &site,
        &[(
            "__editable___shop_finder.py",
            &format!("MAPPING = {{'shop': '{}'}}", source.display()),
        )],
    );
    let refusal = f
        .try_call(
            "task_transition",
            json!({"task_id": "a", "transition": "pass"}),
        )
        .unwrap_err();
    refusal.mentions(&["editable", "python3 -m venv"]);
    assert_eq!(f.state("a"), "review_pending");
}
