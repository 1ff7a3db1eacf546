//! `agentflow doctor` finds each problem, changes nothing, and suggests a command that fixes it.

use super::*;

/// Returns the findings that are not "ok". It ignores hosts that only happen to be on this
/// machine's PATH.
fn findings(f: &Fixture) -> Vec<Value> {
    let run = f.cli(&["doctor", "--json"]);
    let report: Value = serde_json::from_str(&run.stdout).unwrap();
    assert_eq!(run.code == 0, report["ok"] == true);
    let is_idle_host = |it: &Value| {
        it["verdict"] == "note" && it["fix"].as_str().unwrap().contains("agentflow install")
    };
    report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| it["verdict"] != "ok" && !is_idle_host(it))
        .cloned()
        .collect()
}

/// Asserts that there is exactly one finding and that it contains `phrase`. Returns its suggested
/// fix.
#[track_caller]
fn only_fix(f: &Fixture, phrase: &str) -> String {
    let found = findings(f);
    assert!(
        found.len() == 1 && found[0]["message"].as_str().unwrap().contains(phrase),
        "{phrase} in {found:#?}"
    );
    found[0]["fix"].as_str().unwrap().to_owned()
}

/// Runs the first command in the suggested fix, and asserts that no finding remains.
#[track_caller]
fn assert_fix_works(f: &Fixture, phrase: &str) {
    let before = f.snapshot();
    let fix = only_fix(f, phrase);
    assert_eq!(f.snapshot(), before, "the doctor changed something");
    let line = fix
        .split('`')
        .nth(1)
        .unwrap_or_else(|| panic!("no command in {fix}"));
    let script = format!("agentflow() {{ \"$0\" \"$@\"; }}; {line}");
    Run::of(
        f.program("sh")
            .args(["-c", &script, BINARY])
            .current_dir(&f.repo),
    )
    .ok();
    assert_eq!(findings(f), Vec::<Value>::new());
}

#[test]
fn a_fresh_install_is_healthy_and_no_database_is_made() {
    let f = with_hosts();
    f.cli_ok(&["install"]);
    let said = f.cli_ok(&["doctor"]);
    assert!(
        said.lines().all(|line| line.starts_with("ok")) && said.lines().count() == 6,
        "{said}"
    );
    assert!(!f.db.exists());
}

#[test]
fn a_missing_git_and_a_foreign_database_are_problems() {
    let f = Fixture::new();
    let run = Run::of(f.command(&["doctor"]).env("PATH", &f.home));
    assert!(
        run.code == 1 && run.stdout.starts_with("problem  git"),
        "{run:?}"
    );
    fs::write(&f.db, "shopping list\n".repeat(50)).unwrap();
    only_fix(&f, "agentflow.db");
    assert_eq!(
        fs::read_to_string(&f.db).unwrap(),
        "shopping list\n".repeat(50)
    );
}

#[test]
fn a_hosts_problems_are_fixed_by_installing_again() {
    let f = with_hosts();
    f.cli_ok(&["install"]);
    Run::of(
        f.command(&["install", "dsh"])
            .env("AGENTFLOW_DB_PATH", f.dir.join("other.db")),
    )
    .ok();
    assert_fix_works(&f, "other.db");
    f.write(
        &f.home,
        &[(CODEX, &text(&f, CODEX).replace(BINARY, "/gone/agentflow"))],
    );
    assert_fix_works(&f, "/gone/agentflow");
    fs::remove_file(f.home.join(STATE)).unwrap();
    assert_fix_works(&f, "no agentflow server");
    f.write(&f.home, &[(".dsh/skills/agentflow/VERSION", "0.2.1")]);
    assert_fix_works(&f, "The installed skill");
    f.write(&f.home, &[(SETTINGS, "{,}")]);
    only_fix(&f, "settings.json is not valid JSON");
}

#[test]
fn a_terminal_on_another_database_than_the_hosts_is_told_so() {
    let f = with_hosts();
    f.cli_ok(&["install"]);
    let run = Run::of(f.command(&["doctor"]).env_remove("AGENTFLOW_DB_PATH"));
    assert!(
        run.code == 1
            && run
                .stdout
                .contains(&format!("Set AGENTFLOW_DB_PATH to {}", f.db.display())),
        "{run:?}"
    );
}

#[test]
fn a_config_that_is_untrusted_edited_or_invalid_is_reported() {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.write(
        &f.repo,
        &[("agentflow.toml", "[team]\nstale_after_seconds = 5\n")],
    );
    assert!(only_fix(&f, "not trusted").contains("agentflow trust"));
    f.cli_ok(&["trust", "--yes"]);
    assert_eq!(findings(&f), Vec::<Value>::new());
    f.write(
        &f.repo,
        &[("agentflow.toml", "[team]\nstale_after_seconds = 6\n")],
    );
    assert!(only_fix(&f, "has changed").contains("agentflow trust"));
    f.write(&f.repo, &[("agentflow.toml", "[teem]\n")]);
    only_fix(&f, "teem");
}

#[test]
fn a_record_that_disagrees_with_the_repository_is_fixed_by_the_suggested_command() {
    let f = Fixture::with_project(&[task("it's", &[])]);
    let worktree = f.start("it's");
    assert_eq!(findings(&f), Vec::<Value>::new());
    fs::remove_dir_all(&worktree).unwrap();
    assert_fix_works(&f, "its worktree no longer exists");
    assert_eq!(f.start("it's"), worktree);
    f.git_in(&worktree, &["switch", "-qc", "astray"]);
    assert_fix_works(&f, "astray");

    let commit = f.commit(&worktree, &[("a.txt", "a\n")]);
    f.submit("it's");
    f.git(&["branch", "-f", "feat/d", &commit]);
    assert_fix_works(&f, "already on feat/d");
    assert_eq!(f.state("it's"), "done");
    f.git(&["branch", "-D", "feat/d"]);
    assert_fix_works(&f, "no longer contains");
}

#[test]
fn a_reviewed_commit_that_is_gone_sends_the_task_back() {
    let f = Fixture::with_project(&[task("a", &[])]);
    let worktree = f.ready_for_review("a", &[("a.txt", "a\n")]);
    f.git_in(&worktree, &["reset", "-q", "--hard", "HEAD~"]);
    f.git_in(&worktree, &["update-ref", "-d", "ORIG_HEAD"]);
    f.git(&["reflog", "expire", "--expire=now", "--all"]);
    f.git(&["prune"]);
    assert_fix_works(&f, "is not in the repository");
}

#[test]
fn a_worktree_that_outlived_its_task_is_reported() {
    let f = Fixture::with_project(&[task("a", &[])]);
    let worktree = f.ready_for_review("a", &[("a.txt", "a\n")]);
    f.write(&worktree, &[("notes.txt", "keep me")]);
    f.transition("a", "pass");
    only_fix(&f, "notes.txt");
    fs::remove_file(worktree.join("notes.txt")).unwrap();
    assert_fix_works(&f, worktree.to_str().unwrap());

    f.git(&[
        "worktree",
        "add",
        "-q",
        "--detach",
        worktree.with_file_name("stray").to_str().unwrap(),
    ]);
    assert_fix_works(&f, "stray is not used by any unfinished task");
}

#[test]
fn a_moved_repository_names_relocate() {
    let f = Fixture::with_project(&[task("a", &[])]);
    fs::rename(&f.repo, f.dir.join("moved")).unwrap();
    assert!(only_fix(&f, "repo").contains("agentflow relocate"));
}
