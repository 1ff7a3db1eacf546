//! Tests of creating, resetting and removing worktrees.

use super::*;

#[test]
fn a_worktree_is_removed_only_if_it_has_no_unlanded_work() {
    type AddWork = fn(&Path);
    let cases: [(&str, AddWork); 6] = [
        ("notes.txt", |dir| write(dir, "notes.txt", "x")),
        ("have not landed", |dir| drop(commit(dir, "a", "a"))),
        ("HEAD", |dir| {
            drop((git(dir, &["switch", "--detach"]), commit(dir, "a", "a")))
        }),
        ("locked", |dir| drop(git(dir, &["worktree", "lock", "."]))),
        ("assume-unchanged", |dir| {
            git(dir, &["update-index", "--assume-unchanged", "README.md"]);
            write(dir, "README.md", "edited");
        }),
        ("submodule inner", |dir| {
            git(dir, &["init", "inner"]);
            git(&dir.join("inner"), &["config", "user.name", "Dev"]);
            git(
                &dir.join("inner"),
                &["config", "user.email", "dev@example.com"],
            );
            commit(&dir.join("inner"), "a", "a");
            git(dir, &["add", "inner"]);
            git(dir, &["commit", "-m", "inner"]);
        }),
    ];
    with_both_backends(|sandbox| {
        for (number, (reason, add_work)) in cases.iter().enumerate() {
            let name = format!("task{number}");
            add_work(&sandbox.worktree(&name).root);
            let kept = sandbox.remove(&name).unwrap();
            assert!(kept.contains(reason), "{kept}");
            assert!(
                sandbox.path(&name).join("README.md").exists()
                    && sandbox
                        .repo
                        .branch_tip(&name.as_str().into())
                        .unwrap()
                        .is_some()
            );
        }
        sandbox.worktree("clean");
        assert_eq!(
            (sandbox.remove("clean"), sandbox.remove("clean")),
            (None, None)
        );
        assert!(
            !sandbox.path("clean").exists()
                && sandbox.repo.branch_tip(&"clean".into()).unwrap().is_none()
        );
        assert_eq!(sandbox.worktree_count(), cases.len());
    });
}

#[test]
fn an_interrupted_removal_is_finished_and_the_users_stale_entry_remains() {
    with_both_backends(|sandbox| {
        git(
            &sandbox.repo.root,
            &["worktree", "add", "--detach", "../on-a-usb-stick"],
        );
        fs::remove_dir_all(sandbox.dir.path().join("on-a-usb-stick")).unwrap();
        fs::remove_dir_all(&sandbox.worktree("task").root).unwrap();
        assert_eq!(
            (sandbox.remove("task"), sandbox.worktree_count()),
            (None, 1)
        );
    });
}

#[test]
fn a_deleted_worktree_is_recreated_and_its_detached_commit_is_rescued() {
    with_both_backends(|sandbox| {
        let root = sandbox.worktree("task").root;
        git(&root, &["switch", "--detach"]);
        let detached = commit(&root, "a", "a");
        fs::remove_dir_all(&root).unwrap();
        assert_eq!(
            sandbox.worktree("task").head().unwrap().branch.as_deref(),
            Some("task")
        );
        assert_eq!(
            sandbox.repo.list_refs("refs/agentflow/rescued/").unwrap()[0].1,
            detached
        );
    });
}

#[test]
fn copied_files_are_neither_dirty_nor_committed() {
    with_both_backends(|sandbox| {
        write(&sandbox.repo.git_dir, "info/exclude", "*.key\n");
        for (name, text) in [
            (".worktreeinclude", "\u{feff}a.*\r\n"),
            ("x/a.key", ""),
            ("a.txt", ""),
            ("conf/.env", ""),
        ] {
            write(&sandbox.repo.root, name, text);
        }
        sandbox
            .repo
            .create_branch(&"task".into(), &sandbox.first)
            .unwrap();
        let created = sandbox
            .repo
            .add_worktree(
                sandbox.path("task"),
                "task",
                &["conf".into(), "../x".into(), "gone".into()],
            )
            .unwrap();
        let task = created.checkout;
        assert_eq!(
            Vec::from_iter(task.copied_files()),
            ["conf/.env", "x/a.key"]
        );
        assert_eq!(
            (created.warnings.len(), task.dirty_files().unwrap().len()),
            (2, 0)
        );
        write(&task.root, "conf/new", "");
        git(&task.root, &["add", "--force", "x/a.key"]);
        commit_all(&task, "#1 work");
        assert_eq!(
            git(&task.root, &["show", "--name-only", "--format=%s"]),
            "#1 work\n\nconf/new"
        );
    });
}

#[test]
fn a_started_merge_is_concluded_only_without_markers() {
    with_both_backends(|sandbox| {
        let task = sandbox.worktree("task");
        let theirs = commit(&sandbox.repo.root, "README.md", "theirs\n");
        commit(&task.root, "README.md", "ours\n");
        for _ in 0..2 {
            assert_eq!(task.start_merge(&theirs, "Merge").unwrap(), ["README.md"]);
        }
        let marked = || {
            task.files_with_markers(&task.uncommitted().unwrap(), &sandbox.first, None)
                .unwrap()
        };
        assert_eq!(marked(), ["README.md"]);
        assert_eq!(git(&task.root, &["status", "--porcelain"]), "UU README.md");
        write(&task.root, "README.md", "ours\n");
        commit_all(&task, "Resolve");
        assert!(marked().is_empty());
        assert!(
            !task.is_merging()
                && task
                    .is_ancestor(&theirs, &task.head().unwrap().commit.unwrap())
                    .unwrap()
        );
    });
}

#[test]
fn a_reset_saves_the_previous_state_under_a_ref() {
    with_both_backends(|sandbox| {
        let task = sandbox.worktree("task");
        assert!(
            !task
                .save_and_reset(&"task".into(), &sandbox.first, "refs/agentflow/kept")
                .unwrap()
        );
        commit(&task.root, "a", "a");
        write(&task.root, "b", "b");
        assert!(
            task.save_and_reset(&"task".into(), &sandbox.first, "refs/agentflow/kept")
                .unwrap()
        );
        assert_eq!(
            git(
                &task.root,
                &["ls-tree", "--name-only", "refs/agentflow/kept"]
            ),
            "README.md\na\nb"
        );
        assert_eq!(
            (task.head().unwrap().commit, task.dirty_files().unwrap()),
            (Some(sandbox.first.clone()), vec![])
        );
    });
}

#[test]
fn a_scratch_worktree_is_reset_but_keeps_caches() {
    with_both_backends(|sandbox| {
        let path = sandbox.path("scratch");
        let second = commit(&sandbox.repo.root, ".gitignore", "build\n");
        sandbox
            .repo
            .clean_checkout(&path, &sandbox.first, KeepList::default())
            .map(|created| created.checkout)
            .unwrap();
        ["build/CACHEDIR.TAG", "leftover", "README.md"]
            .iter()
            .for_each(|name| write(&path, name, "x"));
        let scratch = sandbox
            .repo
            .clean_checkout(&path, &second, KeepList::default())
            .map(|created| created.checkout)
            .unwrap();
        assert!(scratch.dirty_files().unwrap().is_empty() && path.join("build").exists());
        fs::remove_file(path.join(".git")).unwrap();
        assert_eq!(
            sandbox
                .repo
                .clean_checkout(&path, &second, KeepList::default())
                .map(|created| created.checkout)
                .unwrap()
                .head()
                .unwrap()
                .commit,
            Some(second)
        );
        let task = sandbox.worktree("task");
        assert!(
            sandbox
                .repo
                .clean_checkout(&task.root, &sandbox.first, KeepList::default())
                .map(|created| created.checkout)
                .is_err()
        );
        [&path, &task.root]
            .iter()
            .for_each(|path| sandbox.repo.remove_scratch_worktree(path).unwrap());
        assert_eq!(
            (path.exists(), task.root.exists(), sandbox.worktree_count()),
            (false, true, 1)
        );
    });
}

#[test]
fn a_lock_file_in_use_is_kept_and_a_stale_one_is_removed() {
    with_both_backends(|sandbox| {
        let task = sandbox.worktree("task");
        let lock = task.git_dir.join("index.lock");
        create_stale_lock(&lock);
        let open_lock_file = fs::File::open(&lock).unwrap();
        sandbox.repo.probe_worktree(&task.root).unwrap();
        assert!(lock.exists() || !cfg!(target_os = "linux"));
        drop(open_lock_file);
        write(&task.root, "a", "a");
        commit_all(&task, "work");
        assert!(!lock.exists());
    });
}

/// Removes the worktree `task` and its branch, if they have nothing that `landed` lacks.
fn remove_task(sandbox: &Sandbox, landed: &CommitId, stop: impl FnOnce()) -> RemovalOutcome {
    let options = RemovalOptions {
        rescue_dir: &sandbox.path("rescued"),
        cache: &[],
        keep_warm: false,
        keep_branch: false,
    };
    let stop_processes = || {
        stop();
        Ok(())
    };
    let path = sandbox.path("task");
    sandbox
        .repo
        .remove_worktree_and_branch(&path, &"task".into(), &[landed], options, stop_processes)
        .unwrap()
}

#[test]
fn a_file_that_a_process_writes_as_it_is_stopped_keeps_the_worktree() {
    with_both_backends(|sandbox| {
        let root = sandbox.worktree("task").root;
        let outcome = remove_task(sandbox, &sandbox.first, || write(&root, "late", "work"));
        assert!(outcome.kept.unwrap().contains("late") && root.join("late").exists());
    });
}

#[test]
fn rescued_files_are_reported_even_if_the_branch_is_kept() {
    with_both_backends(|sandbox| {
        let tip = commit(&sandbox.repo.root, ".gitignore", "*.tmp\n");
        write(&sandbox.worktree_at("task", &tip).root, "notes.tmp", "mine");
        git(
            &sandbox.repo.root,
            &["switch", "--ignore-other-worktrees", "task"],
        );
        let outcome = remove_task(sandbox, &tip, || {});
        assert!(outcome.kept.is_some());
        assert_eq!(outcome.rescued.moved, ["notes.tmp"]);
    });
}

#[test]
fn discarding_an_incomplete_worktree_spares_the_users_with_a_similar_name() {
    with_both_backends(|sandbox| {
        let admin_dirs = sandbox.repo.common_dir.join("worktrees");
        for name in ["task", "task1", "task-of-mine"] {
            write(&admin_dirs.join(name), "locked", "initializing");
        }
        let marker = safe_name("worktree", &[&sandbox.path("task").to_string_lossy()]);
        let pending = sandbox.repo.state_dir().join("pending");
        write(&pending, &marker, &sandbox.path("task").to_string_lossy());
        sandbox.repo.clean_up_leftovers(&sandbox.path("")).unwrap();
        assert_eq!(
            Vec::from_iter(disk::children(&admin_dirs)),
            [admin_dirs.join("task-of-mine")]
        );
    });
}
