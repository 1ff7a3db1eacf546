//! Tests of committing and merging in a worktree, with hooks and byproducts.

use super::*;

/// Installs a shell script as the hook `name`.
fn install_hook(sandbox: &Sandbox, name: &str, body: &str) {
    write(
        &sandbox.repo.git_dir,
        &format!("hooks/{name}"),
        &format!("#!/bin/sh\n{body}\n"),
    );
    let permissions = std::os::unix::fs::PermissionsExt::from_mode(0o755);
    fs::set_permissions(sandbox.repo.git_dir.join("hooks").join(name), permissions).unwrap();
}

/// Returns the names of the files that the last commit changed.
fn last_commit_files(task: &Repo) -> String {
    git(&task.root, &["show", "--name-only", "--format="])
}

#[test]
fn a_byproduct_is_left_out_until_somebody_changes_it() {
    with_both_backends(|sandbox| {
        let task = sandbox.worktree("task");
        write_byproducts(
            &task,
            Producer::Setup,
            &[("README.md", "set up\n"), ("report", "1"), ("kept", "1")],
        );
        assert!(task.dirty_files().unwrap().is_empty());
        write(&task.root, "kept", "2");
        git(&task.root, &["add", "--all"]);
        commit_all(&task, "work");
        assert_eq!(last_commit_files(&task), "kept");
        write(&task.root, "kept", "1");
        assert_eq!(task.dirty_files().unwrap(), ["kept"]);
    });
}

#[test]
fn line_ending_rules_alone_are_not_work_and_do_not_block_a_merge() {
    with_both_backends(|sandbox| {
        commit(&sandbox.repo.root, "dos.txt", "a\r\nb\r\n");
        commit(&sandbox.repo.root, "edited.txt", "a\r\n");
        let task = sandbox.worktree_at(
            "task",
            &commit(&sandbox.repo.root, ".gitattributes", "*.txt text\n"),
        );
        write(&task.root, "dos.txt", "a\r\nb\r\n");
        write(&task.root, "edited.txt", "b\r\n");
        assert_eq!(task.dirty_files().unwrap(), ["edited.txt"]);
        commit_all(&task, "work");
        assert_eq!(last_commit_files(&task), "edited.txt");
        assert!(
            task.start_merge(&commit(&sandbox.repo.root, "dos.txt", "c\n"), "Merge")
                .unwrap()
                .is_empty()
        );
        assert_eq!(disk::read_line(&task.root.join("dos.txt")), "c");
    });
}

#[test]
fn a_hooks_fixes_are_committed_whether_or_not_it_rejected_the_commit() {
    for exit in ["exit 1", "exit 0"] {
        with_both_backends(|sandbox| {
            install_hook(
                sandbox,
                "pre-commit",
                &format!("echo $$ > hook.log; grep -q good a && exit; echo good > a; {exit}"),
            );
            let task = sandbox.worktree("task");
            write(&task.root, "a", "bad\n");
            commit_all(&task, "work");
            assert_eq!(git(&task.root, &["show", "HEAD:a"]), "good");
            assert_eq!(git(&task.root, &["ls-files"]), "README.md\na");
            assert!(task.dirty_files().unwrap().is_empty());
        });
    }
}

#[test]
fn a_hook_that_rewrites_a_tracked_file_every_time_leaves_no_work() {
    with_both_backends(|sandbox| {
        install_hook(sandbox, "pre-commit", "echo $$ > README.md");
        let task = sandbox.worktree("task");
        write(&task.root, "a", "a\n");
        commit_all(&task, "work");
        assert_eq!(git(&task.root, &["show", "HEAD:a"]), "a");
        assert!(task.dirty_files().unwrap().is_empty());
    });
}

#[test]
fn a_watcher_can_cancel_a_hook() {
    with_both_backends(|sandbox| {
        install_hook(sandbox, "pre-commit", "sleep 600");
        let task = sandbox.worktree("task").watched_by(|_| false);
        write(&task.root, "a", "a");
        assert_eq!(
            task.commit_work(&task.uncommitted().unwrap(), "work")
                .err()
                .unwrap()
                .code,
            Code::Stopped
        );
        assert_eq!(git(&task.root, &["status", "--porcelain"]), "?? a");
    });
}

#[test]
fn a_merge_keeps_work_uncommitted_and_is_not_blocked_by_byproducts() {
    with_both_backends(|sandbox| {
        let task = sandbox.worktree_at("task", &commit(&sandbox.repo.root, "list", "1\n2\n3\n4\n"));
        commit(&task.root, "own", "own\n");
        write_byproducts(
            &task,
            Producer::Setup,
            &[("README.md", "set up\n"), ("report", "mine")],
        );
        write(&task.root, "list", "draft\n1\n2\n3\n4\n");
        write(&task.root, "new", "new\n");
        commit(&sandbox.repo.root, "report", "theirs");
        commit(&sandbox.repo.root, "README.md", "theirs");
        let theirs = commit(&sandbox.repo.root, "list", "1\n2\n3\n4\nlate\n");
        assert!(task.start_merge(&theirs, "Merge").unwrap().is_empty());
        assert_eq!(
            git(&task.root, &["status", "--porcelain"]),
            " M list\n?? new"
        );
        assert_eq!(
            disk::read_line(&task.root.join("list")),
            "draft\n1\n2\n3\n4\nlate"
        );
        assert_eq!(git(&task.root, &["rev-parse", "HEAD^2"]), *theirs);
        assert!(
            !task.is_merging() && !git(&task.root, &["log", "--format=%s"]).contains("progress")
        );
    });
}

#[test]
fn markers_count_only_where_there_was_a_conflict() {
    with_both_backends(|sandbox| {
        let task = sandbox.worktree("task");
        git(
            &sandbox.repo.root,
            &["config", "merge.conflictStyle", "diff3"],
        );
        write(&task.root, "README.md", "draft\n");
        write(&task.root, "guide", "<<<<<<< HEAD\n>>>>>>> topic\n");
        let theirs = commit(&sandbox.repo.root, "README.md", "theirs\n");
        assert_eq!(task.start_merge(&theirs, "Merge").unwrap(), ["README.md"]);
        let marked = || {
            task.files_with_markers(&task.uncommitted().unwrap(), &theirs, None)
                .unwrap()
        };
        write(&task.root, "README.md", "draft\n||||||| base\ntheirs\n");
        git(&task.root, &["commit", "--all", "-m", "as it is"]);
        assert_eq!(marked(), ["README.md"]);
        write(&task.root, "README.md", "Heading\n=======\ndraft\ntheirs\n");
        assert!(marked().is_empty());
    });
}

#[test]
fn only_the_branchs_own_stashes_are_found() {
    with_both_backends(|sandbox| {
        let task = sandbox.worktree("task");
        for root in [&task.root, &sandbox.repo.root] {
            write(root, "README.md", "draft");
            git(root, &["stash"]);
        }
        assert_eq!(task.stashes_on(&"task".into()).unwrap(), ["stash@{1}"]);
        assert!(task.stashes_on(&"tas".into()).unwrap().is_empty());
    });
}

#[test]
fn a_signers_failure_needs_a_person_and_a_hooks_refusal_is_the_tasks_fault() {
    use std::os::unix::fs::PermissionsExt;

    use crate::error::Fault;
    with_both_backends(|sandbox| {
        let root = sandbox.worktree("task").root;
        write(&root, "a", "a");
        git(&root, &["config", "commit.gpgsign", "true"]);
        git(&root, &["config", "gpg.program", "false"]);
        git(&root, &["config", "user.signingkey", "no-such-key"]);
        let fault_of_commit = || {
            Repo::open(&root)
                .unwrap()
                .commit_all("Work")
                .unwrap_err()
                .fault
        };
        let set_hook = |script: &str| {
            let hook = sandbox.repo.git_dir.join("hooks/pre-commit");
            disk::write(&hook, format!("#!/bin/sh\n{script}\n")).unwrap();
            fs::set_permissions(hook, fs::Permissions::from_mode(0o755)).unwrap();
        };
        assert_eq!(fault_of_commit(), Some(Fault::NeedsPerson));
        set_hook("true");
        for format in ["openpgp", "ssh"] {
            git(&root, &["config", "gpg.format", format]);
            assert_eq!(fault_of_commit(), Some(Fault::NeedsPerson), "{format}");
            let repo = Repo::open(&root).unwrap();
            let tree = repo.tree_of(&sandbox.first).unwrap();
            let merge = repo.commit_tree(&tree, &[&sandbox.first], "Merge");
            assert_eq!(
                merge.unwrap_err().fault,
                Some(Fault::NeedsPerson),
                "{format}"
            );
        }
        set_hook("echo 'failed to sign: failed to write commit object' >&2; exit 128");
        assert_eq!(fault_of_commit(), Some(Fault::Task));
    });
}
