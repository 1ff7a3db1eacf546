//! Repositories with submodules.

use super::*;

/// Creates a project with the submodule `vendor/lib`, which has the submodule `inner`.
fn with_submodules() -> Fixture {
    let f = Fixture::new();
    f.make_repo();
    for name in ["inner", "lib"] {
        f.git_in(&f.dir, &["init", "-q", name]);
        f.commit(f.dir.join(name), &[("file", name)]);
    }
    for (parent, child, path) in [
        ("lib", "../inner", "inner"),
        ("repo", "../lib", "vendor/lib"),
    ] {
        let git = |args: &[&str]| {
            f.git_in(
                f.dir.join(parent),
                &[&["-c", "protocol.file.allow=always"], args].concat(),
            )
        };
        git(&["submodule", "add", child, path]);
        git(&["submodule", "update", "--init", "--recursive"]);
        git(&["commit", "-qm", "Add a submodule"]);
    }
    f.make_project(&two_tasks());
    f
}

#[test]
fn a_formatters_changes_inside_submodules_are_undone() {
    let f = with_submodules();
    let formatter = "for f in a.txt vendor/lib/file vendor/lib/new vendor/lib/inner/file; do \
                     echo formatted > $f; done";
    f.configure(&format!(
        "[operations.fmt]\nrun = {}\n[review]\nformat = ['fmt']\n",
        f.script("fmt", formatter)
    ));
    let worktree = f.start("a");
    f.write(&worktree, &[("a.txt", "a")]);
    f.call(
        "task_transition",
        json!({"task_id": "a", "transition": "submit", "diary": "Done.", "commit_message": "Add a"}),
    );
    assert_eq!(f.git_in(&worktree, &["show", "HEAD:a.txt"]), "formatted");
    assert_eq!(f.git_in(&worktree, &["status", "--porcelain"]), "");
}

#[test]
fn submodules_are_filled_from_the_main_checkout_and_removed_with_the_worktree() {
    let f = with_submodules();
    ["inner", "lib"]
        .iter()
        .for_each(|origin| fs::remove_dir_all(f.dir.join(origin)).unwrap());
    let config = read(f.repo.join(".git/config"));
    let worktree = f.ready_for_review("a", &[("a.txt", "a")]);
    assert_eq!(read(worktree.join("vendor/lib/inner/file")), "inner");
    let origin = |checkout: &Path| {
        f.git_in(
            checkout.join("vendor/lib"),
            &["remote", "get-url", "origin"],
        )
    };
    assert_eq!(origin(&worktree), origin(&f.repo));
    f.transition("a", "pass");
    assert!(!worktree.exists());
    assert_eq!(
        (
            read(f.repo.join(".git/config")),
            read(f.repo.join("vendor/lib/file"))
        ),
        (config, "lib".into())
    );
}

#[test]
fn a_submodule_that_is_not_on_this_machine_gives_a_warning() {
    let f = with_submodules();
    f.git(&["submodule", "deinit", "--all"]);
    fs::remove_dir_all(f.repo.join(".git/modules")).unwrap();
    let started = f.transition("a", "start");
    assert!(
        started["warnings"]
            .to_string()
            .contains("git submodule update"),
        "{started}"
    );
    assert_eq!(f.submit("a")["state"], "review_pending");
}

#[test]
fn a_commit_that_exists_only_in_a_submodule_keeps_the_worktree() {
    let f = with_submodules();
    let worktree = f.start("a");
    let submodule = worktree.join("vendor/lib");
    f.git_in(&submodule, &["switch", "-qc", "side"]);
    let commit = f.commit(&submodule, &[("fix", "hours of work")]);
    f.git_in(&submodule, &["switch", "-q", "--detach", "HEAD~"]);
    f.call("task_transition", commit_and_submit("a"));
    let passed = f.transition("a", "pass");
    assert!(
        passed["state"] == "done" && passed.to_string().contains("vendor/lib has commits"),
        "{passed}"
    );
    assert_eq!(f.git_in(&submodule, &["rev-parse", "side"]), commit);
}

#[test]
fn a_submodule_follows_the_merge_that_a_claim_starts_and_is_not_moved_back() {
    let f = with_submodules();
    f.ready_for_review("a", &[("README.md", "ours")]);
    f.transition("a", "pass");
    f.transition("b", "cancel");
    let newer = f.commit(f.repo.join("vendor/lib"), &[("file", "newer")]);
    f.git(&["add", "vendor/lib"]);
    f.commit(&f.repo, &[("README.md", "theirs")]);
    let id = f.call("dag_sync", json!({"dag_id": "d"}))["task_id"]
        .as_str()
        .unwrap()
        .to_owned();
    let claimed = f.call("task_claim", json!({}));
    let worktree = Path::new(claimed["worktree_path"].as_str().unwrap());
    assert_eq!(read(worktree.join("vendor/lib/file")), "newer");
    f.write(worktree, &[("README.md", "both")]);
    f.call("task_transition", commit_and_submit(&id));
    assert_eq!(f.transition(&id, "pass").get("kept"), None);
    assert_eq!(f.git(&["rev-parse", "feat/d:vendor/lib"]), newer);
}

#[test]
fn a_submodule_whose_commit_is_out_of_reach_is_left_empty_and_not_moved_back() {
    let f = with_submodules();
    let commit = f.commit(f.dir.join("lib"), &[("fix", "never fetched")]);
    let worktree = f.start("a");
    f.git_in(&worktree, &["submodule", "deinit", "--all"]);
    let pointer = format!("160000,{commit},vendor/lib");
    f.git_in(&worktree, &["update-index", "--cacheinfo", &pointer]);
    f.call("task_transition", commit_and_submit("a"));
    f.transition("a", "pass");
    f.write(f.start("b"), &[("b.txt", "b")]);
    f.call("task_transition", commit_and_submit("b"));
    f.transition("b", "pass");
    assert_eq!(f.git(&["rev-parse", "feat/d:vendor/lib"]), commit);
}

#[test]
fn an_untracked_file_in_a_submodule_counts_whatever_is_configured() {
    let f = with_submodules();
    f.git(&["config", "--global", "status.showUntrackedFiles", "no"]);
    f.git(&["config", "submodule.vendor/lib.ignore", "all"]);
    let worktree = f.start("a");
    f.write(&worktree, &[("vendor/lib/notes", "keep")]);
    f.transition("a", "cancel");
    assert_eq!(read(worktree.join("vendor/lib/notes")), "keep");
}

#[test]
fn submodules_in_worktrees_still_work_after_a_move() {
    let mut f = with_submodules();
    let worktree = f.start("a");
    let moved = f.dir.join("moved");
    fs::rename(std::mem::replace(&mut f.repo, moved), &f.repo).unwrap();
    f.cli_ok(&["relocate"]);
    assert_eq!(
        f.git_in(worktree.join("vendor/lib/inner"), &["ls-files"]),
        "file"
    );
    assert_eq!(f.submit("a")["state"], "review_pending");
}

#[test]
fn an_edit_inside_a_submodule_is_explained_before_anything_is_committed() {
    let f = with_submodules();
    f.write(
        f.start("a"),
        &[("vendor/lib/file", "edited"), ("a.txt", "a")],
    );
    f.refused("worktree_dirty", "task_transition", commit_and_submit("a"))
        .mentions(&["submodule", "vendor/lib/file"]);
}

#[test]
fn commits_made_in_submodules_are_carried_over_to_the_users_checkout() {
    for strategy in ["merge", "squash"] {
        let f = with_submodules();
        f.configure(&format!("[review]\nstrategy = \"{strategy}\"\n"));
        let worktree = f.start("a");
        f.commit(&worktree, &[("a.txt", "a")]);
        f.commit(worktree.join("vendor/lib/inner"), &[("fix", "inner fix")]);
        f.git_in(
            worktree.join("vendor/lib"),
            &["commit", "-qam", "Take the fix"],
        );
        f.call("task_transition", commit_and_submit("a"));
        assert_eq!(f.transition("a", "pass").get("kept"), None);
        assert_eq!(read(f.start("b").join("vendor/lib/inner/fix")), "inner fix");
        f.transition("b", "cancel");

        let merged = f.call("dag_merge", json!({"dag_id": "d", "strategy": strategy}));
        assert!(
            merged["warnings"]
                .to_string()
                .contains("submodule vendor/lib"),
            "{merged}"
        );
        for submodule in ["vendor/lib", "vendor/lib/inner"] {
            f.git_in(f.repo.join(submodule), &["gc", "-q", "--prune=now"]);
        }
        f.git(&["submodule", "update", "--recursive", "--no-fetch"]);
        assert_eq!(read(f.repo.join("vendor/lib/inner/fix")), "inner fix");
    }
}

#[test]
fn a_submodule_commit_that_cannot_be_carried_over_is_refused() {
    let f = with_submodules();
    f.commit(f.start("a").join("vendor/lib"), &[("fix", "only here")]);
    f.git(&["submodule", "deinit", "--all"]);
    f.try_call("task_transition", commit_and_submit("a"))
        .unwrap_err()
        .mentions(&["submodule vendor/lib", "git submodule update --init"]);
    assert_eq!(f.state("a"), "executing");
}
