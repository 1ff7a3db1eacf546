//! Git features that users configure: LFS, signing, hooks, merge drivers and other settings.

use std::net::TcpListener;

use super::*;

fn with_lfs() -> Option<Fixture> {
    let f = Fixture::new();
    f.make_repo();
    available(
        "git-lfs",
        f.program("git")
            .args(["lfs", "install"])
            .current_dir(&f.repo),
    )
    .then_some(())?;
    f.commit(
        &f.repo,
        &[
            (
                ".gitattributes",
                "*.bin filter=lfs diff=lfs merge=lfs -text\n",
            ),
            ("old.bin", "old bytes"),
        ],
    );
    Some(f)
}

#[test]
fn lfs_files_are_real_in_worktrees_and_pointers_in_commits() {
    let Some(f) = with_lfs() else { return };
    f.git(&["remote", "add", "origin", "ssh://localhost/repo"]);
    f.git(&["config", "core.sshCommand", "false"]);
    f.make_project(&[task("a", &[])]);
    let worktree = f.start("a");
    assert_eq!(read(worktree.join("old.bin")), "old bytes");
    f.write(
        &worktree,
        &[("old.bin", "old bytes"), ("new.bin", "new bytes")],
    );
    f.call("task_transition", commit_and_submit("a"));
    f.transition("a", "pass");
    f.call("dag_merge", json!({"dag_id": "d"}));
    assert!(f.git(&["show", "main:new.bin"]).contains("oid sha256:"));
    assert_eq!(
        (read(f.repo.join("new.bin")).as_str(), worktree.exists()),
        ("new bytes", false)
    );
}

#[test]
fn a_missing_lfs_object_gives_a_warning_and_no_connection() {
    let Some(f) = with_lfs() else { return };
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    f.git(&[
        "remote",
        "add",
        "origin",
        &format!("http://{}/repo", server.local_addr().unwrap()),
    ]);
    f.make_project(&[task("a", &[])]);
    fs::remove_dir_all(f.repo.join(".git/lfs/objects")).unwrap();
    let started = f.transition("a", "start");
    assert!(
        started["warnings"].to_string().contains("git lfs pull"),
        "{started}"
    );
    assert!(server.accept().is_err());
}

#[test]
fn every_commit_we_make_is_signed_and_a_missing_key_is_named() {
    let f = Fixture::with_project(&two_tasks());
    if !available(
        "ssh-keygen",
        f.program("ssh-keygen")
            .args(["-q", "-t", "ed25519", "-N", "", "-f", "key"]),
    ) {
        return;
    }
    let key = f.dir.join("key");
    let signers = f.dir.join("signers");
    fs::write(
        &signers,
        format!("dev@example.com {}", read(f.dir.join("key.pub"))),
    )
    .unwrap();
    f.git(&["config", "--global", "commit.gpgSign", "true"]);
    f.git(&["config", "--global", "gpg.format", "ssh"]);
    f.git(&[
        "config",
        "--global",
        "user.signingKey",
        key.to_str().unwrap(),
    ]);
    f.git(&[
        "config",
        "--global",
        "gpg.ssh.allowedSignersFile",
        signers.to_str().unwrap(),
    ]);
    let unsigned = f.git(&["rev-parse", "main"]);
    deliver_both(&f, &mut |tool, arguments| f.call(tool, arguments));
    let verdicts = f.git(&["log", "--format=%G?", &format!("{unsigned}..main")]);
    assert!(
        verdicts.lines().count() >= 3 && verdicts.lines().all(|verdict| verdict == "G"),
        "{verdicts}"
    );

    f.call(
        "dag_create",
        json!({"dag_id": "e", "title": "Next", "branch": "feat/e"}),
    );
    f.call(
        "task_create_batch",
        json!({"dag_id": "e", "tasks": [task("c", &[])]}),
    );
    f.write(f.start("c"), &[("c.txt", "c")]);
    fs::remove_file(&key).unwrap();
    f.refused("git", "task_transition", commit_and_submit("c"))
        .mentions(&["signing key"]);
}

#[test]
fn no_identity_is_needed() {
    let f = Fixture::with_project(&two_tasks());
    fs::write(f.home.join(".gitconfig"), "[user]\nuseConfigOnly = true\n").unwrap();
    deliver_both(&f, &mut |tool, arguments| f.call(tool, arguments));
    assert_eq!(f.git(&["log", "-1", "--format=%an"]), "agentflow");
}

#[test]
fn git_variables_left_by_a_hook_do_not_misdirect_us() {
    let f = Fixture::with_project(&two_tasks());
    let other = f.dir.join("other");
    f.git_in(&f.dir, &["init", "-q", "other"]);
    let mut command = f.command(&["stdio"]);
    command
        .env("GIT_DIR", other.join(".git"))
        .env("GIT_WORK_TREE", &other)
        .env("GIT_INDEX_FILE", other.join("index"));
    let mut client = Client::start(command);
    deliver_both(&f, &mut |tool, arguments| client.call(tool, arguments));
    assert!(
        !other.join("index").exists()
            && f.git_in(&other, &["count-objects"])
                .starts_with("0 objects")
    );
}

#[test]
fn settings_that_reshape_output_or_merges_change_nothing() {
    let f = Fixture::new();
    f.make_repo();
    let settings = "[color]\nui = always\n[diff]\nnoprefix = true\nexternal = false\n[status]\nbranch = true\n\
                    [merge]\nff = false\nautoStash = true\n[branch \"main\"]\nmergeOptions = --squash\n";
    fs::write(
        f.repo.join(".git/config"),
        read(f.repo.join(".git/config")) + settings,
    )
    .unwrap();
    assert_delivery_works(&f);
}

#[test]
fn line_ends_follow_settings_that_only_git_can_see() {
    let f = Fixture::with_project(&two_tasks());
    let mut command = f.command(&["stdio"]);
    command.envs([
        ("GIT_CONFIG_COUNT", "1"),
        ("GIT_CONFIG_KEY_0", "core.autocrlf"),
        ("GIT_CONFIG_VALUE_0", "true"),
    ]);
    let started = Client::start(command).call("task_transition", step("a", "start"));
    let worktree = Path::new(started["metadata"]["git.worktree_path"].as_str().unwrap());
    assert_eq!(read(worktree.join("README.md")), "hello\r\n");
}

#[test]
fn hooks_run_and_one_that_refuses_a_commit_changes_nothing() {
    let f = Fixture::with_project(&two_tasks());
    let hooks = f.repo.join(".git/hooks");
    let log = f.dir.join("log");
    executable(
        &hooks.join("post-checkout"),
        &format!("echo \"$3 $(pwd -P)\" >> '{}'", log.display()),
    );
    executable(
        &hooks.join("pre-commit"),
        "! test -e bad.txt || { echo 'error: No space left for bad files' >&2; exit 1; }",
    );
    // The hook also leaves behind a process that keeps git's output open.
    executable(
        &hooks.join("commit-msg"),
        "echo 'Hooked: yes' >> \"$1\"; while test -d \"$HOME\"; do sleep 1; done &",
    );
    let worktree = f.start("a");
    assert_eq!(read(&log), format!("1 {}\n", worktree.display()));
    f.write(&worktree, &[("bad.txt", "")]);
    // What the hook prints must not be taken for a full disk.
    f.refused("git", "task_transition", commit_and_submit("a"))
        .mentions(&["No space left for bad files", "commit hook"]);
    assert_eq!(
        f.git_in(&worktree, &["status", "--porcelain"]),
        "?? bad.txt"
    );
    fs::rename(worktree.join("bad.txt"), worktree.join("good.txt")).unwrap();
    f.call("task_transition", commit_and_submit("a"));
    assert!(f.git_in(&worktree, &["log", "-1"]).contains("Hooked: yes"));
}

#[test]
fn a_hook_can_veto_the_move_of_a_branch() {
    let f = Fixture::with_project(&two_tasks());
    f.ready_for_review("a", &[("a.txt", "a")]);
    let script =
        "! { test $1 = prepared && grep -q refs/heads/feat/d; } || { echo frozen >&2; exit 1; }";
    executable(&f.repo.join(".git/hooks/reference-transaction"), script);
    f.refused("git", "task_transition", step("a", "pass"))
        .mentions(&["frozen"]);
}

#[test]
fn a_merge_driver_settles_what_would_conflict() {
    let f = Fixture::new();
    f.make_repo();
    f.git(&["config", "merge.sorted.driver", "sort -u -o %A %A %B"]);
    f.commit(
        &f.repo,
        &[(".gitattributes", "list merge=sorted\n"), ("list", "m\n")],
    );
    f.make_project(&two_tasks());
    f.ready_for_review("a", &[("list", "m\nz\n")]);
    f.ready_for_review("b", &[("list", "m\nn\n")]);
    ["a", "b"]
        .iter()
        .for_each(|id| assert_eq!(f.transition(id, "pass")["state"], "done"));
    assert_eq!(f.git(&["show", "feat/d:list"]), "m\nn\nz");
}

#[test]
fn a_worktreeinclude_in_utf16_is_named() {
    let f = Fixture::with_project(&two_tasks());
    let bytes: Vec<u8> = "\u{feff}.env\r\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    fs::write(f.repo.join(".worktreeinclude"), bytes).unwrap();
    assert!(
        f.transition("a", "start")["warnings"]
            .to_string()
            .contains("UTF-16")
    );
}
