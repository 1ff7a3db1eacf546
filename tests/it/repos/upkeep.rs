//! `agentflow gc` and `agentflow relocate`.

use std::path::PathBuf;

use super::*;

fn run_in(f: &Fixture, dir: &Path, args: &[&str]) -> Run {
    Run::of(f.command(args).current_dir(dir))
}

fn worktree_of(f: &Fixture, task_id: &str) -> PathBuf {
    f.call("task_get", json!({"task_id": task_id}))["metadata"]["git.worktree_path"]
        .as_str()
        .unwrap()
        .into()
}

#[test]
fn gc_removes_what_has_landed_and_says_why_it_keeps_the_rest() {
    let f =
        Fixture::with_project(&["landed", "dirty", "cancelled", "running"].map(|id| task(id, &[])));
    let [landed, dirty] = ["landed", "dirty"].map(|id| {
        let worktree = f.ready_for_review(id, &[(id, id)]);
        f.write(&worktree, &[("notes.txt", &"x".repeat(5000))]);
        f.transition(id, "pass");
        worktree
    });
    fs::remove_file(landed.join("notes.txt")).unwrap();
    f.commit(f.start("cancelled"), &[("unlanded.txt", "x")]);
    f.transition("cancelled", "cancel");
    f.start("running");
    f.write(dirty.parent().unwrap(), &[("stranger/file", "x")]);

    let before = f.snapshot();
    assert!(f.cli_ok(&["gc", "--dry-run"]).contains("would be removed"));
    assert_eq!((f.snapshot(), landed.exists()), (before, true));

    let report: Value = serde_json::from_str(&f.cli_ok(&["gc", "--json"])).unwrap();
    let folders = report["worktrees"].as_array().unwrap();
    assert_eq!(
        column(&report["worktrees"], "outcome"),
        ["kept", "kept", "removed", "kept", "kept"]
    );
    for (folder, reason) in
        folders
            .iter()
            .zip(["not landed", "notes.txt", "", "executing", "no task"])
    {
        assert!(
            folder["reason"]
                .as_str()
                .unwrap_or_default()
                .contains(reason),
            "{folder}"
        );
        assert_eq!(
            Path::new(folder["path"].as_str().unwrap()).exists(),
            !reason.is_empty()
        );
    }
    assert!(
        folders[1]["bytes"].as_u64() > Some(5000) && report["removed_bytes"] == folders[2]["bytes"]
    );
    assert_eq!(f.git(&["branch", "--list", "agentflow-landed*"]), "");
}

#[test]
fn gc_keeps_the_worktrees_for_checks_until_their_dag_is_merged() {
    let f = Fixture::with_project(&two_tasks());
    f.configure("[operations.t]\nrun = [\"true\"]\n[review]\nchecks = [\"t\"]\n");
    f.ready_for_review("b", &[("b.txt", "b")]);
    f.deliver("a");
    f.transition("b", "pass");
    assert!(f.cli_ok(&["gc"]).contains("before it lands on feat/d"));
    f.commit(&f.repo, &[("meanwhile.txt", "x")]);
    f.call("dag_merge", json!({"dag_id": "d", "strategy": "squash"}));
    assert!(f.cli_ok(&["gc"]).contains("removed"));
    assert_eq!(f.git(&["worktree", "list"]).lines().count(), 1);
}

/// Creates a project in `old/repo` where `a` is in progress, `b` is in review, and the worktree of
/// `c` was deleted.
fn in_flight() -> Fixture {
    let mut f = Fixture::new();
    f.repo = f.dir.join("old/repo");
    f.make_repo();
    f.make_project(&["a", "b", "c"].map(|id| task(id, &[])));
    f.write(f.start("a"), &[("a.txt", "uncommitted")]);
    f.ready_for_review("b", &[("b.txt", "b")]);
    let deleted = f.start("c");
    f.commit(&deleted, &[("c.txt", "c")]);
    fs::remove_dir_all(deleted).unwrap();
    f
}

fn finish(f: &Fixture) {
    let metadata = &f.call("task_get", json!({"task_id": "a"}))["metadata"];
    assert_eq!(metadata["git.repo_path"], json!(f.repo));
    f.call("task_transition", commit_and_submit("a"));
    f.transition("c", "reassign");
    f.start("c");
    f.submit("c");
    ["a", "b", "c"]
        .iter()
        .for_each(|id| assert_eq!(f.transition(id, "pass")["state"], "done"));
    f.call("dag_merge", json!({"dag_id": "d"}));
    assert_eq!(
        ["a.txt", "b.txt", "c.txt"].map(|name| read(f.repo.join(name))),
        ["uncommitted", "b", "c"]
    );
    assert_eq!(f.git(&["worktree", "list"]).lines().count(), 1);
}

#[test]
fn worktrees_whose_entries_were_pruned_are_named_and_left() {
    let mut f = in_flight();
    fs::rename(f.dir.join("old"), f.dir.join("new")).unwrap();
    f.repo = f.dir.join("new/repo");
    f.git(&["worktree", "prune"]);
    let said = f.cli_ok(&["relocate"]);
    let named: Vec<_> = said
        .lines()
        .filter_map(|line| line.strip_prefix("Not repaired: "))
        .collect();
    assert_eq!(named.len(), 2, "{said}");
    assert_eq!(read(Path::new(named[0]).join("a.txt")), "uncommitted");
}

#[test]
fn a_renamed_repository_is_named_in_the_hint_and_followed() {
    let mut f = in_flight();
    let renamed = f.dir.join("old/renamed");
    fs::rename(std::mem::replace(&mut f.repo, renamed), &f.repo).unwrap();
    for arguments in [commit_and_submit("a"), step("b", "pass")] {
        f.refused("git", "task_transition", arguments)
            .mentions(&["agentflow relocate"]);
    }
    assert!(f.cli_ok(&["relocate"]).contains("Worktrees repaired: 2"));
    let once = f.snapshot();
    assert!(f.cli_ok(&["relocate"]).contains("Worktrees repaired: 0"));
    assert_eq!(f.snapshot(), once);
    finish(&f);
}

#[test]
fn worktrees_that_moved_with_the_repository_are_found() {
    let mut f = in_flight();
    fs::rename(f.dir.join("old"), f.dir.join("new")).unwrap();
    f.repo = f.dir.join("new/repo");
    f.cli_ok(&["relocate"]);
    assert!(worktree_of(&f, "a").starts_with(f.dir.join("new")));
    finish(&f);
    assert!(!f.dir.join("old").exists());
}

#[test]
fn worktrees_moved_on_their_own_are_followed_when_named() {
    let f = in_flight();
    fs::rename(
        worktree_of(&f, "a").parent().unwrap(),
        f.dir.join("elsewhere"),
    )
    .unwrap();
    assert!(f.cli_ok(&["relocate"]).contains("--worktree-root"));
    f.cli_ok(&["relocate", "--worktree-root", "../../elsewhere"]);
    finish(&f);
}

#[test]
fn a_copy_is_followed_only_when_named_and_the_original_is_left_whole() {
    let mut f = in_flight();
    let original = worktree_of(&f, "a");
    Run::of(f.program("cp").args(["-a", "old", "new"])).ok();
    f.repo = f.dir.join("new/repo");
    assert!(f.cli(&["relocate"]).stderr.contains("--project"));
    f.cli_ok(&["relocate", "--project", "p"]);
    finish(&f);
    assert_eq!(f.git_in(&original, &["status", "--porcelain"]), "?? a.txt");
}

#[test]
fn relocate_refuses_an_unrelated_repository_and_a_task_worktree() {
    let f = in_flight();
    let before = f.snapshot();
    assert!(
        run_in(&f, &worktree_of(&f, "a"), &["relocate", "--project", "p"])
            .stderr
            .contains("main checkout")
    );
    fs::rename(&f.repo, f.dir.join("away")).unwrap();
    f.git_in(&f.dir, &["init", "-q", "other"]);
    f.commit(f.dir.join("other"), &[("other.txt", "x")]);
    for args in [&["relocate"][..], &["relocate", "--project", "p"]] {
        assert_eq!(run_in(&f, &f.dir.join("other"), args).code, 1);
    }
    fs::rename(f.dir.join("away"), &f.repo).unwrap();
    assert_eq!(f.snapshot(), before);
}
