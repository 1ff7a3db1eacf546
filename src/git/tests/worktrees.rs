use super::*;

#[test]
fn a_worktree_goes_only_when_it_holds_nothing_unlanded() {
    type Act = fn(&Path);
    let cases: [(&str, Act); 6] = [
        ("notes.txt", |dir| write(dir, "notes.txt", "x")),
        ("have not landed", |dir| drop(commit(dir, "a", "a"))),
        ("HEAD", |dir| {
            drop((git(dir, &["switch", "--detach"]), commit(dir, "a", "a")))
        }),
        ("locked", |dir| drop(git(dir, &["worktree", "lock", "."]))),
        ("overlook", |dir| {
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
    on_both(|s| {
        for (number, (reason, act)) in cases.iter().enumerate() {
            let name = format!("task{number}");
            act(&s.worktree(&name).root);
            let kept = s.remove(&name).unwrap();
            assert!(kept.contains(reason), "{kept}");
            assert!(
                s.path(&name).join("README.md").exists()
                    && s.repo.branch_tip(&name.as_str().into()).unwrap().is_some()
            );
        }
        s.worktree("clean");
        assert_eq!((s.remove("clean"), s.remove("clean")), (None, None));
        assert!(!s.path("clean").exists() && s.repo.branch_tip(&"clean".into()).unwrap().is_none());
        assert_eq!(s.worktree_count(), cases.len());
    });
}

#[test]
fn a_half_removed_worktree_is_finished_and_the_users_stale_entry_stays() {
    on_both(|s| {
        git(
            &s.repo.root,
            &["worktree", "add", "--detach", "../on-a-usb-stick"],
        );
        fs::remove_dir_all(s.dir.path().join("on-a-usb-stick")).unwrap();
        fs::remove_dir_all(&s.worktree("task").root).unwrap();
        assert_eq!((s.remove("task"), s.worktree_count()), (None, 1));
    });
}

#[test]
fn a_deleted_folder_comes_back_and_its_detached_commit_is_rescued() {
    on_both(|s| {
        let root = s.worktree("task").root;
        git(&root, &["switch", "--detach"]);
        let stray = commit(&root, "a", "a");
        fs::remove_dir_all(&root).unwrap();
        assert_eq!(
            s.worktree("task").head().unwrap().branch.as_deref(),
            Some("task")
        );
        assert_eq!(
            s.repo.list_refs("refs/agentflow/rescued/").unwrap()[0].1,
            stray
        );
    });
}

#[test]
fn copied_files_are_neither_dirty_nor_committed() {
    on_both(|s| {
        write(&s.repo.git_dir, "info/exclude", "*.key\n");
        for (name, text) in [
            (".worktreeinclude", "\u{feff}a.*\r\n"),
            ("x/a.key", ""),
            ("a.txt", ""),
            ("conf/.env", ""),
        ] {
            write(&s.repo.root, name, text);
        }
        s.repo.create_branch(&"task".into(), &s.first).unwrap();
        let made = s
            .repo
            .add_worktree(
                s.path("task"),
                "task",
                &["conf".into(), "../x".into(), "gone".into()],
            )
            .unwrap();
        let task = made.checkout;
        assert_eq!(
            Vec::from_iter(task.copied_files()),
            ["conf/.env", "x/a.key"]
        );
        assert_eq!(
            (made.warnings.len(), task.dirty_files().unwrap().len()),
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
    on_both(|s| {
        let task = s.worktree("task");
        let theirs = commit(&s.repo.root, "README.md", "theirs\n");
        commit(&task.root, "README.md", "ours\n");
        for _ in 0..2 {
            assert_eq!(task.start_merge(&theirs, "Merge").unwrap(), ["README.md"]);
        }
        let marked = || {
            task.files_with_markers(&task.uncommitted().unwrap(), &s.first, None)
                .unwrap()
        };
        assert_eq!(marked(), ["README.md"]);
        assert_eq!(git(&task.root, &["status", "--porcelain"]), "UU README.md");
        write(&task.root, "README.md", "ours\n");
        commit_all(&task, "Resolve");
        assert!(marked().is_empty());
        assert!(
            !task.merging()
                && task
                    .is_ancestor(&theirs, &task.head().unwrap().commit.unwrap())
                    .unwrap()
        );
    });
}

#[test]
fn what_is_set_aside_is_kept_under_a_ref() {
    on_both(|s| {
        let task = s.worktree("task");
        assert!(
            !task
                .set_aside(&"task".into(), &s.first, "refs/agentflow/kept")
                .unwrap()
        );
        commit(&task.root, "a", "a");
        write(&task.root, "b", "b");
        assert!(
            task.set_aside(&"task".into(), &s.first, "refs/agentflow/kept")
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
            (Some(s.first.clone()), vec![])
        );
    });
}

#[test]
fn a_scratch_worktree_is_reset_but_keeps_caches() {
    on_both(|s| {
        let (path, second) = (
            s.path("scratch"),
            commit(&s.repo.root, ".gitignore", "build\n"),
        );
        s.repo
            .clean_checkout(&path, &s.first, KeepList::default())
            .map(|made| made.checkout)
            .unwrap();
        ["build/CACHEDIR.TAG", "leftover", "README.md"]
            .iter()
            .for_each(|name| write(&path, name, "x"));
        let scratch = s
            .repo
            .clean_checkout(&path, &second, KeepList::default())
            .map(|made| made.checkout)
            .unwrap();
        assert!(scratch.dirty_files().unwrap().is_empty() && path.join("build").exists());
        fs::remove_file(path.join(".git")).unwrap();
        assert_eq!(
            s.repo
                .clean_checkout(&path, &second, KeepList::default())
                .map(|made| made.checkout)
                .unwrap()
                .head()
                .unwrap()
                .commit,
            Some(second)
        );
        let task = s.worktree("task");
        assert!(
            s.repo
                .clean_checkout(&task.root, &s.first, KeepList::default())
                .map(|made| made.checkout)
                .is_err()
        );
        [&path, &task.root]
            .iter()
            .for_each(|path| s.repo.remove_scratch_worktree(path).unwrap());
        assert_eq!(
            (path.exists(), task.root.exists(), s.worktree_count()),
            (false, true, 1)
        );
    });
}

#[test]
fn a_live_gits_lock_is_left_and_a_dead_ones_is_cleared() {
    on_both(|s| {
        let task = s.worktree("task");
        let lock = task.git_dir.join("index.lock");
        abandon(&lock);
        let holder = fs::File::open(&lock).unwrap();
        s.repo.probe_worktree(&task.root).unwrap();
        assert!(lock.exists() || !cfg!(target_os = "linux"));
        drop(holder);
        write(&task.root, "a", "a");
        commit_all(&task, "work");
        assert!(!lock.exists());
    });
}
