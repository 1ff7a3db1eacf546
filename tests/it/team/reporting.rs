//! What people are told about tasks and merges is true.

use super::*;

fn dag() -> Value {
    json!({"dag_id": "d"})
}

/// Runs a command that must succeed, and returns all that it printed.
#[track_caller]
fn printed(f: &Fixture, args: &[&str]) -> String {
    let run = f.cli(args);
    assert_eq!(run.code, 0, "{run:?}");
    run.stdout + &run.stderr
}

/// Submits the task without any commit.
fn submit_nothing(f: &Fixture, id: &str) {
    f.start(id);
    f.submit(id);
}

fn unreviewed(f: &Fixture) -> Vec<String> {
    let diff = f.call("dag_diff", dag());
    Vec::from_iter(
        column(&diff["unreviewed"], "id")
            .into_iter()
            .map(String::from),
    )
}

/// A finished DAG that adds `new.txt` and a first line to `long.txt`. Also returns the text of
/// `long.txt` before that.
fn finished() -> (Fixture, String) {
    let f = Fixture::with_project(&[task("a", &[])]);
    let long: String = (0..30).map(|number| format!("line {number}\n")).collect();
    f.commit(&f.repo, &[("long.txt", &long)]);
    let files = [
        ("new.txt", "new\n"),
        ("long.txt", &format!("first\n{long}")),
    ];
    f.ready_for_review("a", &files);
    f.transition("a", "pass");
    (f, long)
}

#[test]
fn a_task_that_changed_nothing_is_reported_so_everywhere() {
    let f = Fixture::with_project(&[task("a", &[]), task("idle", &[]), task("undid", &[])]);
    f.deliver("a");
    submit_nothing(&f, "idle");
    let place = f.start("undid");
    f.commit(&place, &[("README.md", "other\n")]);
    f.commit(&place, &[("README.md", "hello\n")]);
    f.submit("undid");
    for id in ["idle", "undid"] {
        let passed = printed(&f, &["task", "pass", id]);
        assert!(passed.contains("changed nothing") && !passed.contains("Landed"));
        assert!(printed(&f, &["show", id]).contains("changed no file"));
    }
    assert!(printed(&f, &["status"]).contains("2 changed nothing"));
    let report = printed(&f, &["dag", "report"]);
    assert_eq!(
        report.matches("A task changed nothing").count(),
        2,
        "{report}"
    );
    assert!(printed(&f, &["dag", "merge"]).contains("changed nothing: idle, undid"));
}

#[test]
fn a_dag_without_changes_is_closed_and_never_called_merged() {
    for base_moves in [false, true] {
        let f = Fixture::with_project(&[task("a", &[])]);
        submit_nothing(&f, "a");
        f.transition("a", "pass");
        if base_moves {
            f.commit(&f.repo, &[("news.txt", "news")]);
        }
        let main = f.git(&["rev-parse", "main"]);
        assert!(!printed(&f, &["status"]).contains("ready to merge"));
        let merged = printed(&f, &["dag", "merge"]);
        assert!(merged.contains("Nothing to merge"), "{merged}");
        assert_eq!(f.git(&["rev-parse", "main"]), main);
        assert_eq!(f.journal_actions().last().unwrap(), "closed");
        for command in [&["status"][..], &["dag", "report"]] {
            let text = printed(&f, command);
            assert!(!text.contains("merged"), "{text}");
        }
        assert!(f.call("dag_get", dag())["merged_commit"].is_null());
        let steps = f.call("project_next_steps", dag());
        assert!(
            !steps["completed"].to_string().contains("merged"),
            "{steps}"
        );
        assert!(printed(&f, &["dag", "merge", "d"]).contains("Nothing to merge"));
    }
}

#[test]
fn a_dag_whose_only_changes_were_made_by_hand_is_called_merged() {
    let f = Fixture::with_project(&[task("a", &[])]);
    submit_nothing(&f, "a");
    f.transition("a", "pass");
    f.git(&["switch", "-q", "feat/d"]);
    f.commit(&f.repo, &[("mine.txt", "mine")]);
    f.git(&["switch", "-q", "main"]);
    f.call("dag_merge", dag());
    assert!(printed(&f, &["status"]).contains("merged into main"));
}

#[test]
fn a_sync_task_is_accepted_only_with_the_base_merged_in() {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.ready_for_review("a", &[("README.md", "dag\n")]);
    f.transition("a", "pass");
    f.commit(&f.repo, &[("README.md", "main\n")]);
    f.call("dag_sync", dag());
    let place = worktree(&claim(&f, "w"));
    f.git_in(&place, &["merge", "--abort"]);
    f.refused(
        "merge_conflict",
        "task_transition",
        by("w", "submit", "sync-d"),
    )
    .mentions(&["git merge main"]);

    // The next claim starts the merge again. What reaches the base after that is not required.
    claim(&f, "w");
    f.commit(&f.repo, &[("later.txt", "later")]);
    f.write(&place, &[("README.md", "both\n")]);
    f.call("task_transition", by("w", "submit", "sync-d"));
    f.transition("sync-d", "pass");
    f.call("dag_merge", dag());
}

#[test]
fn a_squash_that_was_reverted_is_merged_again() {
    for by_agentflow in [false, true] {
        let (f, long) = finished();
        if by_agentflow {
            f.call("dag_merge", json!({"dag_id": "d", "strategy": "squash"}));
            f.sql()
                .execute("UPDATE dags SET merged_commit = NULL", [])
                .unwrap();
        } else {
            f.git(&["merge", "-q", "--squash", "feat/d"]);
            f.git(&["commit", "-qm", "Feature"]);
        }
        f.git(&["revert", "--no-edit", "HEAD"]);
        f.commit(&f.repo, &[("long.txt", &format!("{long}last\n"))]);
        assert!(!printed(&f, &["dag", "merge"]).contains("Already"));
        assert!(f.files("main").contains(&"new.txt".into()));
    }
}

#[test]
fn a_merge_that_was_reverted_is_not_called_merged() {
    for by_agentflow in [false, true] {
        let (f, _) = finished();
        f.commit(&f.repo, &[("news.txt", "news")]);
        if by_agentflow {
            f.call("dag_merge", dag());
        } else {
            f.git(&["merge", "-q", "--no-edit", "feat/d"]);
        }
        f.git(&["revert", "--no-edit", "-m", "1", "HEAD"]);
        f.refused("invalid_transition", "dag_merge", dag())
            .mentions(&["no longer has"]);
        assert_eq!(f.cli(&["dag", "merge", "d"]).code, 1);
    }
}

#[test]
fn a_squash_whose_lines_were_edited_later_is_still_merged() {
    let (f, long) = finished();
    f.git(&["merge", "-q", "--squash", "feat/d"]);
    f.git(&["commit", "-qm", "Feature"]);
    let main = f.commit(&f.repo, &[("long.txt", &format!("better first\n{long}"))]);
    assert!(printed(&f, &["dag", "merge"]).contains("Already merged"));
    assert_eq!(f.git(&["rev-parse", "main"]), main);
}

#[test]
fn a_merge_whose_record_was_lost_is_recorded_with_its_own_commit() {
    for is_fast_forward in [false, true] {
        let (f, _) = finished();
        if !is_fast_forward {
            f.commit(&f.repo, &[("news.txt", "news")]);
        }
        let merged = f.call("dag_merge", dag());
        f.sql()
            .execute("UPDATE dags SET merged_commit = NULL", [])
            .unwrap();
        f.commit(&f.repo, &[("later.txt", "later")]);
        assert_eq!(f.call("dag_merge", dag()), merged);
    }
}

#[test]
fn a_sync_whose_record_failed_is_journalled_once_by_the_repeated_call() {
    let (f, _) = finished();
    f.commit(&f.repo, &[("news.txt", "news")]);
    let fail = "CREATE TRIGGER fail BEFORE INSERT ON journal BEGIN SELECT raise(ABORT, 'no'); END";
    f.sql().execute_batch(fail).unwrap();
    f.try_call("dag_sync", dag()).unwrap_err();
    assert!(f.files("feat/d").contains(&"news.txt".into()));
    f.sql().execute_batch("DROP TRIGGER fail").unwrap();
    f.call("dag_sync", dag());
    f.call("dag_sync", dag());
    let syncs = f
        .journal_actions()
        .into_iter()
        .filter(|action| action == "synced");
    assert_eq!(syncs.count(), 1);
    assert_eq!(f.git(&["for-each-ref", "refs/agentflow/syncing"]), "");
}

#[test]
fn after_a_rebase_by_hand_the_real_commits_are_shown() {
    let (f, _) = finished();
    f.commit(&f.repo, &[("news.txt", "news")]);
    f.git(&["rebase", "-q", "main", "feat/d"]);
    let rebased = f.git(&["rev-parse", "HEAD"]);
    let slipped = f.commit(&f.repo, &[("slipped.txt", "x")]);
    f.git(&["switch", "-q", "main"]);
    assert_eq!(unreviewed(&f), [&*slipped, &rebased]);
    assert!(printed(&f, &["dag", "report"]).contains(&slipped[..10]));
    let merge = json!({"dag_id": "d", "commit": slipped});
    f.refused("branch_rewritten", "dag_merge", merge);
}

#[test]
fn a_merge_commit_with_extra_changes_is_unreviewed() {
    let f = Fixture::with_project(&[task("a", &[]), task("b", &[]), task("c", &[])]);
    f.ready_for_review("b", &[("b.txt", "b")]);
    let submitted = f.git_in(
        f.ready_for_review("c", &[("c.txt", "c")]),
        &["rev-parse", "HEAD"],
    );
    f.deliver("a");
    f.transition("b", "pass");
    f.commit(&f.repo, &[("news.txt", "news")]);
    f.call("dag_sync", dag());
    assert_eq!(unreviewed(&f), [""; 0]);

    f.commit(&f.repo, &[("more-news.txt", "news")]);
    f.git(&["switch", "-q", "feat/d"]);
    let mut tampered = Vec::new();
    for (source, subject) in [
        ("main", "Merge main into feat/d"),
        (&submitted, "Merge task c"),
    ] {
        f.git(&["merge", "-q", "--no-commit", source]);
        f.write(&f.repo, &[("extra.txt", subject)]);
        f.git(&["add", "extra.txt"]);
        f.git(&["commit", "-qm", subject]);
        tampered.insert(0, f.git(&["rev-parse", "HEAD"]));
    }
    f.transition("c", "pass");
    assert_eq!(unreviewed(&f), tampered);
}

#[test]
fn a_revert_that_was_undone_can_be_done_again() {
    let (f, _) = finished();
    let revert = |id: &str| {
        let added: Value =
            serde_json::from_str(&f.cli_ok(&["task", "revert", id, "--json"])).unwrap();
        let id = added["id"].as_str().unwrap().to_owned();
        f.transition(&id, "pass");
        id
    };
    let has_change = || f.files("feat/d").contains(&"new.txt".into());
    let first = revert("a");
    assert!(printed(&f, &["task", "revert", "a"]).starts_with("Already reverted"));
    revert(&first);
    assert!(has_change());
    revert("a");
    assert!(!has_change());
}

#[test]
fn a_squash_is_not_named_after_a_commit_that_the_worker_merged_in() {
    for source in ["main", "colleague"] {
        let f = Fixture::with_project(&[task("a", &[])]);
        f.configure("[review]\nstrategy = \"squash\"\n");
        let place = f.start("a");
        f.git(&["switch", "-qC", source]);
        f.write(&f.repo, &[("hotfix.txt", "x")]);
        f.git(&["add", "hotfix.txt"]);
        f.git(&["-c", "user.name=Alice", "commit", "-qm", "A hotfix"]);
        f.git_in(&place, &["merge", "-q", source]);
        f.commit(&place, &[("a.txt", "a")]);
        f.submit("a");
        f.transition("a", "pass");
        let landed = f.git(&["log", "-1", "--format=%an: %s", "feat/d"]);
        assert_eq!(landed, "Dev: Change a.txt");
    }
}

#[cfg(unix)]
#[test]
fn closing_names_a_worktree_that_another_call_is_using() {
    use std::os::unix::fs::PermissionsExt;
    let f = Fixture::with_project(&[task("a", &[])]);
    let hook = f.repo.join(".git/hooks/pre-commit");
    let script =
        "#!/bin/sh\ntouch \"$HOME/began\"\nwhile [ -e \"$HOME/began\" ]; do sleep 0.05; done";
    f.write(&f.repo, &[(".git/hooks/pre-commit", script)]);
    std::fs::set_permissions(hook, std::fs::Permissions::from_mode(0o755)).unwrap();
    let place = worktree(&claim(&f, "w"));
    f.write(&place, &[("a.txt", "a")]);
    let mut worker = f.client();
    let submit = worker.send_call("task_transition", by("w", "submit", "a"));
    wait_until("the hook runs", || f.home.join("began").exists());
    let closed = f.call("dag_close", dag());
    std::fs::remove_file(f.home.join("began")).unwrap();
    worker.reply(submit).unwrap_err();
    assert!(
        closed["kept"][0]
            .as_str()
            .unwrap()
            .contains(place.to_str().unwrap())
    );
}
