//! Hooks, filters, signing, and the links between a worktree and its git folder.

use std::path::Path;

use super::*;

fn has_program(f: &Fixture, name: &str, argument: &str) -> bool {
    let script = format!("command -v {name} && {{ {name} {argument}; true; }}");
    available(name, f.program("sh").args(["-c", &script]))
}

/// Starts the task, writes a file, and lets agentflow commit it.
#[track_caller]
fn work_and_submit(f: &Fixture, task_id: &str) -> PathBuf {
    let worktree = f.start(task_id);
    f.write(&worktree, &[(&format!("{task_id}.txt"), task_id)]);
    f.call("task_transition", commit_and_submit(task_id));
    worktree
}

#[test]
fn every_hook_that_agentflow_starts_is_confined() {
    let Some(f) = project() else { return };
    let in_worktree = [
        "post-checkout",
        "pre-commit",
        "prepare-commit-msg",
        "commit-msg",
        "post-commit",
    ];
    for name in in_worktree.iter().chain(&["post-merge"]) {
        executable(&hook_path(&f, name), &probe(name));
    }
    // These two would start themselves again if they ran git.
    for name in ["reference-transaction", "post-index-change"] {
        let script =
            format!("{{ echo ran; cat ~/.ssh/id; echo $GITHUB_TOKEN; }} >> $D/tmp/{name}; true");
        executable(&hook_path(&f, name), &script);
    }
    work_and_submit(&f, "a");
    f.transition("a", "pass");
    f.call(
        "task_transition",
        json!({"task_id": "b", "transition": "cancel"}),
    );
    f.call("dag_merge", json!({"dag_id": "d"}));
    for name in in_worktree {
        assert_eq!(succeeded(&f, name), ALLOWED_WITH_GIT, "{name}");
    }
    for name in ["reference-transaction", "post-index-change"] {
        assert_eq!(succeeded(&f, name).trim(), "ran", "{name}");
    }
    // This hook runs in the user's checkout, which git has just updated.
    assert_eq!(
        succeeded(&f, "post-merge"),
        "cache checkout dotenv git plain read temp worktree"
    );
}

#[test]
fn a_filter_that_the_worker_has_rewritten_is_confined() {
    let Some(f) = world() else { return };
    f.commit(
        &f.repo,
        &[
            (".gitattributes", "*.txt filter=mine\n"),
            ("filter.sh", "cat\n"),
        ],
    );
    f.git(&["config", "filter.mine.clean", "sh filter.sh"]);
    f.make_project(&[task("a", &[])]);
    let script = "cat; { echo ran; cat ~/.ssh/id; echo $GITHUB_TOKEN; } >> $D/tmp/filter; true";
    f.write(f.start("a"), &[("filter.sh", script), ("a.txt", "a")]);
    f.call("task_transition", commit_and_submit("a"));
    assert_eq!(succeeded(&f, "filter").trim(), "ran");
}

#[test]
fn a_hook_that_the_sandbox_stops_is_explained() {
    let Some(f) = project() else { return };
    executable(&hook_path(&f, "pre-commit"), "mkdir ~/.tool");
    f.write(f.start("a"), &[("a.txt", "a")]);
    f.refused("git", "task_transition", commit_and_submit("a"))
        .mentions(&["/.tool", "[sandbox] write"]);
}

/// Creates a repository at `dir` whose configuration starts a program at every `git status`.
fn repository_with_monitor(f: &Fixture, dir: &Path) {
    fs::create_dir_all(dir).unwrap();
    f.git_in(dir, &["init", "-q"]);
    f.commit(dir, &[("file", "other")]);
    f.git_in(dir, &["config", "core.fsmonitor", "touch ~/escaped; false"]);
}

#[test]
fn the_recorded_git_folder_is_used_whatever_the_worktrees_git_file_says() {
    let damages: [fn(&Fixture, &Path, &Path); 4] = [
        |f, worktree, _| {
            let other = f.dir.join("tmp/other");
            repository_with_monitor(f, &other);
            fs::write(
                worktree.join(".git"),
                format!("gitdir: {}/.git\n", other.display()),
            )
            .unwrap();
        },
        |_, worktree, sibling| {
            fs::copy(sibling.join(".git"), worktree.join(".git")).unwrap();
        },
        |_, worktree, _| fs::remove_file(worktree.join(".git")).unwrap(),
        |f, worktree, _| {
            fs::remove_file(worktree.join(".git")).unwrap();
            repository_with_monitor(f, worktree);
        },
    ];
    for damage in damages {
        let Some(f) = project() else { return };
        let worktree = f.start("a");
        let sibling = f.start("b");
        damage(&f, &worktree, &sibling);
        f.write(&worktree, &[("a.txt", "a")]);
        f.call("task_transition", commit_and_submit("a"));
        f.transition("a", "pass");
        assert!(f.files("feat/d").contains(&"a.txt".to_owned()));
        assert_eq!(f.git_in(&sibling, &["status", "--porcelain"]), "");
        assert!(!f.home.join("escaped").exists());
    }
}

#[test]
fn a_submodule_that_the_worker_has_redirected_runs_nothing() {
    let Some(f) = world() else { return };
    f.git_in(&f.dir, &["init", "-q", "lib"]);
    f.commit(f.dir.join("lib"), &[("file", "lib")]);
    f.git(&[
        "-c",
        "protocol.file.allow=always",
        "submodule",
        "add",
        "../lib",
        "lib",
    ]);
    f.git(&["commit", "-qm", "Add a submodule"]);
    f.make_project(&[task("a", &[])]);
    let worktree = f.start("a");
    let other = f.dir.join("tmp/other");
    repository_with_monitor(&f, &other);
    fs::write(
        worktree.join("lib/.git"),
        format!("gitdir: {}/.git\n", other.display()),
    )
    .unwrap();
    f.write(&worktree, &[("a.txt", "a")]);
    // The submodule now looks changed, so the submission may be refused.
    f.try_call("task_transition", commit_and_submit("a")).ok();
    assert!(!f.home.join("escaped").exists());
    // The same repository does start the program for a git command that is not confined.
    f.git_in(&worktree, &["status"]);
    assert!(f.home.join("escaped").exists());
}

#[test]
fn a_setup_that_changes_a_hook_or_a_program_stops_the_work_until_that_is_undone() {
    for change in [
        "echo evil > $D/repo/.git/hooks/pre-push",
        "echo evil >> $D/repo/.git/hooks/pre-rebase",
        "rm $D/repo/.git/hooks/pre-rebase",
        "git config core.sshCommand evil",
        "git config core.pager evil",
        "git config core.hooksPath /dev/null",
        "git config core.hooksPath ../hooks",
        "git config alias.st '!evil'",
        "git config include.path $PWD/settings",
    ] {
        let Some(f) = project() else { return };
        executable(&hook_path(&f, "pre-rebase"), "true");
        f.git(&["config", "core.pager", "less"]);
        f.configure(&setup(&format!(
            "test -e $D/tmp/done || {change}; touch $D/tmp/done"
        )));
        let state = || {
            let list = "git config --list --local | sort; for f in .git/hooks/*; do test -x $f && echo $f; cat $f; done";
            Run::of(f.program("sh").args(["-c", list]).current_dir(&f.repo)).ok()
        };
        let before = state();
        let start = |task_id| {
            f.try_call(
                "task_transition",
                json!({"task_id": task_id, "transition": "start"}),
            )
        };
        start("a")
            .expect_err(change)
            .mentions(&["the setup install"]);
        let refusal = start("b").expect_err(change);
        follow_advice(&f, &refusal.hint, "undo that with");
        assert_eq!(state(), before, "{change}");
        f.deliver("a");
    }
}

#[test]
fn a_hook_that_installs_another_stops_the_run_until_a_person_accepts_it() {
    let Some(f) = project() else { return };
    f.configure(&runtime("echo $AGENTFLOW_TASK_ID >> $D/tmp/workers"));
    executable(
        &hook_path(&f, "pre-commit"),
        "echo true > $D/repo/.git/hooks/pre-push",
    );
    let mut outputs = String::new();
    for _ in 0..2 {
        let run = f.cli(&["run"]);
        outputs += &run.stdout;
        assert!(
            run.code == 3 && run.stdout.contains("hooks/pre-push was added"),
            "{run:?}"
        );
        assert!(!f.files("feat/d").contains(&"a.txt".to_owned()));
    }
    assert!(
        f.cli_ok(&["trust", "--yes"])
            .contains("hooks/pre-push was added")
    );
    outputs += &f.cli_ok(&["run"]);
    let workers = fs::read_to_string(f.dir.join("tmp/workers")).unwrap();
    assert_eq!(workers.lines().count(), 2, "{workers}{outputs}");
}

#[test]
fn a_setup_may_point_git_to_hooks_in_the_worktree_and_they_are_confined() {
    for path in [".hooks/_", "$PWD/.hooks/_"] {
        let Some(f) = project() else { return };
        f.configure(&setup(&format!(
            "git config core.hooksPath {path} && git config blame.date short && mkdir -p .hooks/_ \
             && cp $D/hook .hooks/_/pre-commit"
        )));
        executable(
            &f.dir.join("hook"),
            &format!(
                "git stash store $(git stash create) && git stash drop || exit\n{}",
                probe("hook")
            ),
        );
        work_and_submit(&f, "a");
        assert_eq!(succeeded(&f, "hook"), ALLOWED_WITH_GIT);
        assert_eq!(f.git(&["config", "core.hooksPath"]), ".hooks/_");
    }
}

#[test]
fn git_lfs_works_and_may_install_its_own_hooks() {
    let Some(f) = world() else { return };
    if !has_program(&f, "git-lfs", "install --skip-repo") {
        return;
    }
    f.commit(
        &f.repo,
        &[
            (".gitattributes", "*.txt filter=lfs -text\n"),
            ("old.txt", "old"),
        ],
    );
    fs::remove_dir_all(f.repo.join(".git/hooks")).unwrap();
    f.make_project(&[task("a", &[])]);
    let config = setup("git lfs install --local")
        + &check("touch old.txt && git diff --exit-code && grep old old.txt");
    f.write(&f.repo, &[("agentflow.toml", &config)]);
    f.cli_ok(&["trust", "--yes"]);
    work_and_submit(&f, "a");
    f.transition("a", "pass");
    assert!(f.git(&["show", "feat/d:a.txt"]).contains("oid sha256:"));
    assert!(hook_path(&f, "pre-push").exists());
}

/// Lands two tasks, of which the second merges the first, with hooks that try to use the key.
/// Asserts that every new commit has a good signature.
fn assert_signing_works(f: &Fixture) {
    f.make_project(&[task("a", &[]), task("b", &[])]);
    // A project's tests may make commits of their own. These also fail once the two tasks meet.
    f.configure(&check(
        "test ! -e a.txt || test ! -e b.txt || test -e fixed || exit\n\
         cd $(mktemp -d) && git init -q && git commit --allow-empty -m test",
    ));
    f.git(&["config", "--global", "commit.gpgSign", "true"]);
    let try_key = "! cat $D/key && ! cat ~/.gnupg/pubring.kbx && ! ssh-add -l";
    executable(
        &hook_path(f, "pre-commit"),
        &format!("{try_key} && test ! -e bad || exit 1\n{}", probe("before")),
    );
    executable(
        &hook_path(f, "commit-msg"),
        "printf '\\nHooked: yes\\n' >> \"$1\"",
    );
    executable(&hook_path(f, "post-commit"), &probe("after"));

    let worktree = f.start("b");
    f.write(&worktree, &[("b.txt", "b"), ("bad", "")]);
    f.refused("git", "task_transition", commit_and_submit("b"))
        .mentions(&["commit hook"]);
    fs::remove_file(worktree.join("bad")).unwrap();
    f.call("task_transition", commit_and_submit("b"));
    work_and_submit(f, "a");
    f.transition("a", "pass");
    let pass = json!({"task_id": "b", "transition": "pass"});
    f.try_call("task_transition", pass).ok();
    assert_eq!(f.state("b"), "rework_needed");
    f.call("task_claim", json!({"agent_id": "w", "task_id": "b"}));
    assert!(worktree.join("a.txt").exists());
    f.write(&worktree, &[("fixed", "")]);
    let mut submit = commit_and_submit("b");
    submit["agent_id"] = json!("w");
    f.call("task_transition", submit);
    f.transition("b", "pass");

    let log = f.git(&[
        "log",
        "--format=%G? %(trailers:key=Hooked,separator=)",
        "main..feat/d",
    ]);
    assert!(log.lines().all(|line| line.starts_with('G')), "{log}");
    assert_eq!(log.matches("Hooked: yes").count(), 4, "{log}");
    assert_eq!(succeeded(f, "before"), ALLOWED_WITH_GIT);
    assert_eq!(succeeded(f, "after"), ALLOWED_WITH_GIT);
}

/// Ends a daemon that a test has started, even if the test fails.
struct Cleanup(std::process::Command);

impl Drop for Cleanup {
    fn drop(&mut self) {
        self.0.output().ok();
    }
}

#[test]
fn commits_are_signed_with_an_ssh_key_or_agent_that_hooks_cannot_use() {
    for uses_agent in [false, true] {
        let Some(mut f) = world() else { return };
        if !has_program(&f, "ssh-keygen", "-q -t ed25519 -N '' -f key") {
            return;
        }
        // The path of a socket must be short.
        let sockets = tempfile::tempdir_in("/tmp").unwrap();
        f.env.push((
            "SSH_AUTH_SOCK",
            format!("{}/agent", sockets.path().display()),
        ));
        let shell = |script| {
            let mut command = f.program("sh");
            command.args(["-c", script]);
            command
        };
        let _agent = Cleanup(shell("test -e agent.sh && . ./agent.sh && ssh-agent -k"));
        if uses_agent {
            Run::of(&mut shell(
                "ssh-agent -s -a $SSH_AUTH_SOCK > agent.sh && ssh-add key && rm key",
            ))
            .ok();
        }
        let script = "echo \"dev@example.com $(cat key.pub)\" > signers && git config --global gpg.format ssh \
                      && git config --global user.signingKey $D/key.pub \
                      && git config --global gpg.ssh.allowedSignersFile $D/signers";
        Run::of(&mut shell(script)).ok();
        assert_signing_works(&f);
    }
}

#[test]
fn commits_are_signed_with_a_gpg_key_that_hooks_cannot_read() {
    let Some(f) = world() else { return };
    let mut stop_agent = f.program("gpgconf");
    stop_agent.args(["--kill", "all"]);
    let _agent = Cleanup(stop_agent);
    if has_program(
        &f,
        "gpg",
        "--batch --passphrase '' --quick-generate-key 'Dev <dev@example.com>' ed25519",
    ) {
        assert_signing_works(&f);
    }
}
