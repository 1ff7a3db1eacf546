//! Unusual formats and layouts of git repositories.

use super::*;

fn with_init_option(option: &str) -> Fixture {
    let f = Fixture::new();
    f.git_in(&f.dir, &["init", "-q", "-b", "main", option, "repo"]);
    f.commit(&f.repo, &[("README.md", "hello\n")]);
    f
}

/// Clones a repository of three commits, with files in two folders, to `f.repo`.
fn cloned(options: &[&str]) -> Fixture {
    let f = Fixture::new();
    let origin = f.dir.join("origin");
    f.git_in(&f.dir, &["init", "-q", "-b", "trunk", "origin"]);
    f.git_in(&origin, &["config", "uploadpack.allowFilter", "true"]);
    for name in ["README.md", "app/main.txt", "assets/big.txt"] {
        f.commit(&origin, &[(name, name)]);
    }
    f.git_in(
        &f.dir,
        &[
            &["clone", "-q"],
            options,
            &[&format!("file://{}", origin.display()), "repo"],
        ]
        .concat(),
    );
    f
}

#[test]
fn a_sha256_repository_works() {
    assert_delivery_works(&with_init_option("--object-format=sha256"));
}

#[test]
fn a_reftable_repository_works() {
    let probe = Fixture::new();
    if available(
        "git 2.45",
        probe
            .program("git")
            .args(["init", "--ref-format=reftable", "probe"]),
    ) {
        assert_delivery_works(&with_init_option("--ref-format=reftable"));
    }
}

#[test]
fn a_separate_git_folder_works() {
    assert_delivery_works(&with_init_option("--separate-git-dir=store.git"));
}

#[test]
fn a_split_index_and_packed_refs_work() {
    let f = cloned(&["--config", "core.splitIndex=true"]);
    f.git(&["gc", "--quiet"]);
    assert_delivery_works(&f);
}

#[test]
fn a_shallow_clone_works() {
    let f = cloned(&["--depth=1"]);
    assert_delivery_works(&f);
    assert_eq!(f.git(&["rev-parse", "--is-shallow-repository"]), "true");
}

#[test]
fn a_sparse_partial_clone_gives_sparse_worktrees_and_loses_no_file() {
    let f = cloned(&["--filter=blob:none", "--sparse"]);
    f.git(&["sparse-checkout", "set", "--sparse-index", "app"]);
    f.make_project(&two_tasks());
    let prepared = f.call("task_prepare_start", json!({"task_id": "a"}));
    let worktree = Path::new(prepared["metadata"]["git.worktree_path"].as_str().unwrap());
    assert!(worktree.join("app/main.txt").exists() && !worktree.join("assets").exists());
    let outside_the_cone = f.start("b");
    f.write(&outside_the_cone, &[("docs/new.txt", "new")]);
    f.call("task_transition", commit_and_submit("b"));
    f.transition("b", "pass");
    assert_eq!(
        f.files("feat/d"),
        [
            "README.md",
            "app/main.txt",
            "assets/big.txt",
            "docs/new.txt"
        ]
    );
    assert!(!outside_the_cone.exists());
}

#[test]
fn a_partial_clone_is_not_completed_over_the_network() {
    let f = cloned(&["--filter=blob:none", "--no-checkout"]);
    let transport = f.dir.join("ssh");
    let trace = f.dir.join("connected");
    executable(&transport, &format!("touch '{}'; exit 1", trace.display()));
    f.git(&["config", "core.sshCommand", transport.to_str().unwrap()]);
    f.git(&["remote", "set-url", "origin", "ssh://localhost/repo"]);
    f.make_project(&two_tasks());
    f.try_call("task_transition", step("a", "start"))
        .unwrap_err()
        .mentions(&["does not fetch objects"]);
    assert!(!trace.exists());
    assert_eq!(
        (
            f.state("a").as_str(),
            f.git(&["worktree", "list"]).lines().count()
        ),
        ("assigned", 1)
    );
}

#[test]
fn a_project_can_be_a_linked_worktree() {
    let f = Fixture::new();
    let main = f.dir.join("main");
    f.git_in(&f.dir, &["init", "-q", "-b", "elsewhere", "main"]);
    f.commit(&main, &[("README.md", "hello\n")]);
    f.git_in(&main, &["worktree", "add", "-q", "-b", "main", "../repo"]);
    assert_delivery_works(&f);
    assert!(!main.join("a.txt").exists());
}

#[test]
fn a_project_can_be_a_worktree_of_a_bare_repository() {
    let f = cloned(&["--bare"]);
    fs::rename(&f.repo, f.dir.join("bare.git")).unwrap();
    f.git_in(
        f.dir.join("bare.git"),
        &["worktree", "add", "-q", "../repo", "trunk"],
    );
    assert_delivery_works(&f);
}

#[test]
fn the_base_checked_out_in_another_worktree_follows_there() {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.git(&["switch", "-qc", "mine"]);
    f.git(&["worktree", "add", "-q", "../second", "main"]);
    f.deliver("a");
    f.call("dag_merge", json!({"dag_id": "d"}));
    assert!(f.dir.join("second/a.txt").exists() && !f.repo.join("a.txt").exists());
}

#[test]
fn the_path_may_contain_spaces_quotes_and_chinese() {
    let mut f = Fixture::new();
    f.repo = f.dir.join("我的 'own' \"project\"");
    f.make_repo();
    assert_delivery_works(&f);
}

#[test]
fn tags_named_like_the_branches_mislead_nothing() {
    let f = Fixture::with_project(&two_tasks());
    f.git(&["tag", "main"]);
    f.git(&["tag", "feat/d"]);
    deliver_both(&f, &mut |tool, arguments| f.call(tool, arguments));
}

#[test]
fn a_branch_that_is_being_rebased_is_not_moved() {
    let f = Fixture::with_project(&two_tasks());
    f.deliver("a");
    f.ready_for_review("b", &[("b.txt", "b")]);
    assert_ne!(
        Run::of(
            f.program("git")
                .args(["rebase", "--exec=false", "main", "feat/d"])
                .current_dir(&f.repo)
        )
        .code,
        0
    );
    f.refused("worktree_dirty", "task_transition", step("b", "pass"))
        .mentions(&["rebased"]);
    f.git(&["rebase", "--abort"]);
    assert_eq!(f.transition("b", "pass")["state"], "done");
    assert!(f.repo.join("b.txt").exists());
}

#[test]
fn a_file_added_to_a_renamed_folder_is_a_conflict_as_with_git() {
    let f = cloned(&[]);
    f.make_project(&two_tasks());
    f.ready_for_review("b", &[("app/new.txt", "new")]);
    let worktree = f.start("a");
    f.git_in(&worktree, &["mv", "app", "src"]);
    f.call("task_transition", commit_and_submit("a"));
    f.transition("a", "pass");
    let landing = &f.transition("b", "pass")["landing"];
    assert_eq!(
        (&landing["status"], &landing["files"]),
        (&json!("conflict"), &json!(["src/new.txt"]))
    );
}

#[test]
fn a_big_worktree_is_deleted_even_after_the_command_has_ended_and_no_link_is_followed() {
    let f = Fixture::with_project(&two_tasks());
    let worktree = f.ready_for_review("a", &[(".gitignore", "build\n")]);
    (0..500).for_each(|number| f.write(&worktree, &[(&format!("build/{number}"), "")]));
    f.write(&f.dir, &[("precious/file", "keep")]);
    std::os::unix::fs::symlink(f.dir.join("precious"), worktree.join("build/link")).unwrap();
    f.cli_ok(&["call", "task_transition", &step("a", "pass").to_string()]);
    assert!(!worktree.exists());
    let mut find = f.program("find");
    find.args([".", "-name", "build"]);
    wait_until(
        "the files are gone",
        || matches!(Run::of(&mut find), Run { code: 0, stdout, .. } if stdout.is_empty()),
    );
    assert_eq!(read(f.dir.join("precious/file")), "keep");
}
