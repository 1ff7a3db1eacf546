//! What a worktree passes on to the next task, and what is saved from it.

use super::*;

fn warm_project() -> Fixture {
    let f = Fixture::new();
    f.make_repo();
    f.commit(&f.repo, &[("web/page", "page"), ("api/route", "route")]);
    f.make_project(&two_tasks());
    f.configure("[worktree]\nreuse = true\n");
    f
}

#[test]
fn a_worktree_whose_git_settings_were_changed_is_not_passed_on() {
    for command in [
        "git sparse-checkout set web",
        "git update-index --skip-worktree api/route && rm api/route",
        "git update-index --assume-unchanged api/route",
        "git config extensions.worktreeConfig true && git config --worktree user.name Other",
    ] {
        let f = warm_project();
        let first = f.start("a");
        Run::of(f.program("sh").args(["-c", command]).current_dir(&first)).ok();
        f.commit(&first, &[("web/page", "new")]);
        f.submit("a");
        f.transition("a", "pass");
        let second = f.start("b");
        assert_eq!(read(second.join("api/route")), "route", "{command}");
        f.write(&second, &[("api/route", "new")]);
        f.call("task_transition", commit_and_submit("b"));
        let last = f.git_in(&second, &["show", "--format=%an", "--name-only"]);
        assert_eq!(last, "Dev\n\napi/route", "{command}");
    }
}

#[test]
fn a_sparse_worktree_is_reused_until_the_users_patterns_change() {
    let f = warm_project();
    f.call(
        "task_create_batch",
        json!({"dag_id": "d", "tasks": [task("c", &[])]}),
    );
    f.git(&["sparse-checkout", "set", "web"]);
    let first = f.ready_for_review("a", &[("a.txt", "a")]);
    f.transition("a", "pass");
    assert_eq!(f.ready_for_review("b", &[("b.txt", "b")]), first);
    assert!(!first.join("api").exists());
    f.transition("b", "pass");
    f.git(&["sparse-checkout", "add", "api"]);
    assert!(f.start("c").join("api/route").exists());
}

#[test]
fn a_check_cannot_hide_files_from_the_next_one() {
    let f = warm_project();
    let check = f.script("test", "test -e api/route && git sparse-checkout set web");
    f.configure(&format!(
        "[operations.test]\nrun = {check}\n[review]\nchecks = [\"test\"]\n"
    ));
    f.cli_ok(&["check"]);
    f.cli_ok(&["check"]);
}

#[test]
fn the_caches_of_tools_are_not_rescued() {
    let f = Fixture::with_project(&two_tasks());
    f.commit(
        &f.repo,
        &[(".gitignore", ".hypothesis/\n.*cache\n.coverage\n*.log\n")],
    );
    let worktree = f.ready_for_review("a", &[("a.txt", "a")]);
    let names = [
        ".hypothesis/examples/1",
        "sub/.mypy_cache/x",
        ".eslintcache",
        ".coverage",
        "my.log",
        "runs/1.log",
        "runs/2.log",
    ];
    f.write(&worktree, &names.map(|name| (name, "x")));
    let warnings = f.transition("a", "pass")["warnings"].to_string();
    assert!(warnings.ends_with(": my.log, runs/.\"]"), "{warnings}");
}
