//! `doctor` finds each fault, changes nothing, and its command mends the fault.

use super::*;

/// The findings that are not "ok", leaving aside hosts that merely happen to be on this machine's PATH.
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

/// Asserts one finding that says `words`, and gives its fix.
#[track_caller]
fn sole_fix(f: &Fixture, words: &str) -> String {
    let found = findings(f);
    assert!(
        found.len() == 1 && found[0]["message"].as_str().unwrap().contains(words),
        "{words} in {found:#?}"
    );
    found[0]["fix"].as_str().unwrap().to_owned()
}

/// Runs the first command that the fix names, and expects a clean bill of health.
#[track_caller]
fn mends(f: &Fixture, words: &str) {
    let before = f.snapshot();
    let fix = sole_fix(f, words);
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
        said.lines().all(|line| line.starts_with("ok")) && said.lines().count() == 5,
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
    sole_fix(&f, "agentflow.db");
    assert_eq!(
        fs::read_to_string(&f.db).unwrap(),
        "shopping list\n".repeat(50)
    );
}

#[test]
fn a_hosts_faults_are_mended_by_installing_again() {
    let f = with_hosts();
    f.cli_ok(&["install"]);
    Run::of(
        f.command(&["install", "dsh"])
            .env("AGENTFLOW_DB_PATH", f.dir.join("other.db")),
    )
    .ok();
    mends(&f, "other.db");
    f.write(
        &f.home,
        &[(CODEX, &text(&f, CODEX).replace(BINARY, "/gone/agentflow"))],
    );
    mends(&f, "/gone/agentflow");
    fs::remove_file(f.home.join(STATE)).unwrap();
    mends(&f, "no agentflow server");
    f.write(&f.home, &[(".dsh/skills/agentflow/VERSION", "0.2.1")]);
    mends(&f, "Its skill");
    f.write(&f.home, &[(SETTINGS, "{,}")]);
    sole_fix(&f, "settings.json is not valid JSON");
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
    assert!(sole_fix(&f, "not trusted").contains("agentflow trust"));
    f.cli_ok(&["trust", "--yes"]);
    assert_eq!(findings(&f), Vec::<Value>::new());
    f.write(
        &f.repo,
        &[("agentflow.toml", "[team]\nstale_after_seconds = 6\n")],
    );
    assert!(sole_fix(&f, "has changed").contains("agentflow trust"));
    f.write(&f.repo, &[("agentflow.toml", "[teem]\n")]);
    sole_fix(&f, "teem");
}

#[test]
fn a_record_that_disagrees_with_the_repository_is_mended_by_the_command_given() {
    let f = Fixture::with_project(&[task("it's", &[])]);
    let worktree = f.start("it's");
    assert_eq!(findings(&f), Vec::<Value>::new());
    fs::remove_dir_all(&worktree).unwrap();
    mends(&f, "its worktree is gone");
    assert_eq!(f.start("it's"), worktree);
    f.git_in(&worktree, &["switch", "-qc", "astray"]);
    mends(&f, "astray");

    let commit = f.commit(&worktree, &[("a.txt", "a\n")]);
    f.submit("it's");
    f.git(&["branch", "-f", "feat/d", &commit]);
    mends(&f, "on feat/d already");
    assert_eq!(f.state("it's"), "done");
    f.git(&["branch", "-D", "feat/d"]);
    mends(&f, "no longer holds");
}

#[test]
fn a_reviewed_commit_that_is_gone_sends_the_task_back() {
    let f = Fixture::with_project(&[task("a", &[])]);
    let worktree = f.ready_for_review("a", &[("a.txt", "a\n")]);
    f.git_in(&worktree, &["reset", "-q", "--hard", "HEAD~"]);
    f.git_in(&worktree, &["update-ref", "-d", "ORIG_HEAD"]);
    f.git(&["reflog", "expire", "--expire=now", "--all"]);
    f.git(&["prune"]);
    mends(&f, "is not in the repository");
}

#[test]
fn a_worktree_that_outlived_its_task_is_reported() {
    let f = Fixture::with_project(&[task("a", &[])]);
    let worktree = f.ready_for_review("a", &[("a.txt", "a\n")]);
    f.write(&worktree, &[("notes.txt", "keep me")]);
    f.transition("a", "pass");
    sole_fix(&f, "notes.txt");
    fs::remove_file(worktree.join("notes.txt")).unwrap();
    mends(&f, worktree.to_str().unwrap());

    f.git(&[
        "worktree",
        "add",
        "-q",
        "--detach",
        worktree.with_file_name("stray").to_str().unwrap(),
    ]);
    mends(&f, "stray is orphaned");
}

#[test]
fn a_moved_repository_names_relocate() {
    let f = Fixture::with_project(&[task("a", &[])]);
    fs::rename(&f.repo, f.dir.join("moved")).unwrap();
    assert!(sole_fix(&f, "repo").contains("agentflow relocate"));
}
