//! What a submission contains, and what its reviewer is shown.

use super::*;

fn write_and_submit(f: &Fixture, id: &str, files: &[(&str, &str)]) -> Value {
    f.write(
        worktree(&f.call("task_claim", json!({"task_id": id, "agent_id": id}))),
        files,
    );
    f.call("task_transition", by(id, "submit", id))
}

fn diff(f: &Fixture, id: &str, since_review: bool) -> String {
    f.call(
        "task_diff",
        json!({"task_id": id, "since_review": since_review}),
    )["diff"]
        .as_str()
        .unwrap()
        .to_owned()
}

#[test]
fn a_file_that_a_check_rewrites_is_committed_only_if_the_task_caused_the_change() {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.commit(
        &f.repo,
        &[
            ("manifest", "1\n"),
            ("lock", "1\n"),
            ("report", ""),
            ("local", ""),
        ],
    );
    let setup = operation(&f, "deps", "echo here > local; ln -sf /tmp link");
    let check = operation(
        &f,
        "test",
        "cp manifest lock; echo $$ > report; echo > coverage",
    );
    f.configure(&format!(
        "{setup}{check}[worktree]\nsetup = [\"deps\"]\n[review]\nchecks = [\"test\"]\n"
    ));
    write_and_submit(&f, "a", &[("manifest", "2\n")]);
    let passed = f.transition("a", "pass");
    assert!(
        passed["state"] == "done" && passed.get("kept").is_none(),
        "{passed}"
    );
    assert_eq!(
        f.git(&["diff", "--name-only", "main", "feat/d"]),
        "lock\nmanifest"
    );
}

#[test]
fn a_nested_repository_is_refused_whoever_commits_it() {
    let f = Fixture::with_project(&[task("a", &[])]);
    let place = worktree(&claim(&f, "w"));
    f.git_in(&place, &["clone", "-q", f.repo.to_str().unwrap(), "web"]);
    for _ in 0..2 {
        f.try_call("task_transition", by("w", "submit", "a"))
            .unwrap_err()
            .mentions(&["web", "separate git repository"]);
        f.git_in(&place, &["add", "web"]);
        f.git_in(&place, &["commit", "-qm", "Add web", "--allow-empty"]);
    }
}

#[test]
fn after_a_conflict_the_reviewer_sees_the_resolution_and_not_the_others_work() {
    let f = Fixture::with_project(&[task("a", &[]), task("b", &[])]);
    write_and_submit(&f, "b", &[("README.md", "b\n"), ("b.txt", "b\n")]);
    write_and_submit(&f, "a", &[("README.md", "a\n"), ("a.txt", "a\n")]);
    f.transition("a", "pass");
    f.transition("b", "pass");
    write_and_submit(&f, "b", &[("README.md", "a and b\n")]);
    let since = diff(&f, "b", true);
    assert!(
        since.contains("+a and b") && !since.contains("a.txt") && !since.contains("b.txt"),
        "{since}"
    );
    let told = claim_review(&f, "r");
    assert!(
        briefing(&told).contains(&since) && briefing(&told).contains("conflicts with"),
        "{told}"
    );
}

#[test]
fn a_cut_diff_lists_every_file_with_its_counts() {
    let f = Fixture::with_project(&[task("a", &[])]);
    write_and_submit(
        &f,
        "a",
        &[("a.lock", &"a line\n".repeat(9000)), ("z.rs", "1\n2\n")],
    );
    let told = claim_review(&f, "r");
    assert!(
        briefing(&told).contains("a.lock: added, +9000 -0\n")
            && briefing(&told).contains("z.rs: added, +2 -0")
    );
    assert_eq!(
        column(
            &f.call("task_diff", json!({"task_id": "a"}))["files"],
            "path"
        ),
        ["a.lock", "z.rs"]
    );
}

#[test]
fn commits_pushed_onto_the_dags_branch_are_still_in_the_diff_and_a_stash_is_named() {
    let f = Fixture::with_project(&[task("a", &[])]);
    let place = f.start("a");
    f.commit(&place, &[("early.txt", "x")]);
    f.git_in(&place, &["branch", "-f", "feat/d", "HEAD"]);
    f.commit(&place, &[("late.txt", "x")]);
    f.write(&place, &[("late.txt", "y")]);
    f.git_in(&place, &["stash"]);
    assert!(f.submit("a")["warnings"].to_string().contains("stash@{0}"));
    assert!(diff(&f, "a", false).contains("early.txt"));
}

#[test]
fn ignored_work_is_rescued_until_its_dag_is_closed() {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.commit(&f.repo, &[(".gitignore", "*.tmp\n")]);
    write_and_submit(&f, "a", &[("a.txt", "a"), ("notes.tmp", "mine")]);
    assert!(
        f.transition("a", "pass")["warnings"]
            .to_string()
            .contains("notes.tmp")
    );
    let folders = || {
        std::fs::read_dir(f.repo.join(".git/agentflow/rescued"))
            .unwrap()
            .count()
    };
    f.cli_ok(&["gc"]);
    assert_eq!(folders(), 1);
    f.call("dag_merge", json!({"dag_id": "d"}));
    f.cli_ok(&["gc"]);
    assert_eq!(folders(), 0);
}

#[test]
fn a_warm_worktree_serves_one_task_at_a_time_and_none_after_a_lost_agent() {
    let f = Fixture::with_project(&["a", "b", "c", "d"].map(|id| task(id, &[])));
    f.configure("[worktree]\nreuse = true\n");
    let first = f.ready_for_review("a", &[("a.txt", "a")]);
    f.transition("a", "pass");
    assert_eq!(f.start("b"), first);
    f.cli_ok(&["gc"]);
    assert_eq!(
        f.try_call("worktree_get", json!({"task_id": "a"}))
            .unwrap_err()
            .code,
        "not_found"
    );
    assert!(first.join("a.txt").exists());
    f.transition("b", "reassign");
    f.deliver("b");
    assert!(!first.exists());

    let second = f.ready_for_review("c", &[("c.txt", "c")]);
    f.transition("c", "pass");
    assert!(second.exists() && f.cli_ok(&["gc"]).contains("removed") && !second.exists());
}
