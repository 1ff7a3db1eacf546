//! The environment of the commands in a worktree.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::*;

#[test]
fn path_and_env_apply_to_checks_and_a_change_to_them_voids_earlier_results() {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.write(
        &f.repo,
        &[("bin/false", "#!/bin/sh\ntest \"$MODE\" = on\n")],
    );
    fs::set_permissions(f.repo.join("bin/false"), fs::Permissions::from_mode(0o755)).unwrap();
    f.git(&["add", "bin"]);
    let config = |mode: &str| {
        format!(
            "[operations.test]\nrun = ['false']\n[review]\nchecks = ['test']\n\
             [worktree]\npath = ['bin']\nenv = {{ MODE = '{mode}' }}\n"
        )
    };
    f.configure(&config("on"));
    let dir = f.ready_for_review("a", &[("a.txt", "a")]);
    f.transition("a", "rework");
    f.configure(&config("off"));
    assert_eq!(worktree(&claim(&f, "w")), dir);
    let refusal = f.try_call("task_transition", by("w", "submit", "a"));
    assert_eq!(refusal.unwrap_err().code, "check_failed");
}

#[test]
fn each_worktree_gets_its_own_ignored_cargo_folder() {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.commit(&f.repo, &[("rust/Cargo.toml", "")]);
    f.write(
        &f.home,
        &[(".cargo/config.toml", "build.build-dir = '/shared'")],
    );
    let build =
        "touch \"$CARGO_TARGET_DIR/out\" && echo \"$CARGO_BUILD_BUILD_DIR\" > \"$HOME/dir\"";
    f.configure(&(operation(&f, "test", build) + "[review]\nchecks = ['test']\n"));
    let dir = f.ready_for_review("a", &[("a.txt", "a")]);
    let used = || PathBuf::from(fs::read_to_string(f.home.join("dir")).unwrap().trim());
    assert_eq!(used(), dir.join("target"));
    assert_eq!(f.git_in(&dir, &["status", "--porcelain"]), "");
    f.transition("a", "pass");
    assert_ne!(used(), dir.join("target"));
}
