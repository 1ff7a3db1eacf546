use super::*;

#[test]
fn a_branch_moves_and_goes_only_from_where_it_was_expected() {
    on_both(|s| {
        let (repo, second) = (&s.repo, commit(&s.repo.root, "a", "a\n"));
        repo.create_branch(&"feat/d".into(), &s.first).unwrap();
        repo.create_branch(&"feat/d".into(), &second).unwrap();
        assert!(
            !repo
                .move_branch(&"feat/d".into(), &second, &commit(&repo.root, "b", "b\n"))
                .unwrap()
        );
        assert!(
            repo.move_branch(&"feat/d".into(), &s.first, &second)
                .unwrap()
        );
        assert_eq!(git(&repo.root, &["rev-parse", "feat/d"]), *second);
        for (wanted, obstacle) in [
            ("feat", Some("feat/d")),
            ("feat/d/x", Some("feat/d")),
            ("feat/e", None),
        ] {
            assert_eq!(
                repo.branch_in_the_way(&wanted.into()).unwrap().as_deref(),
                obstacle
            );
        }
        git(&repo.root, &["pack-refs", "--all"]);
        assert!(!repo.delete_branch(&"feat/d".into(), &s.first).unwrap());
        assert!(
            !repo
                .delete_branch(&"main".into(), &repo.head().unwrap().commit.unwrap())
                .unwrap()
        );
        assert!(repo.delete_branch(&"feat/d".into(), &second).unwrap());
        assert_eq!(repo.branch_tip(&"feat/d".into()).unwrap(), None);
    });
}

#[test]
fn an_advanced_ref_never_goes_back() {
    on_both(|s| {
        let second = commit(&s.repo.root, "a", "a\n");
        [&s.first, &second, &s.first]
            .iter()
            .for_each(|id| s.repo.advance_ref("refs/agentflow/x", id).unwrap());
        assert_eq!(s.repo.ref_tip("refs/agentflow/x").unwrap(), Some(second));
    });
}

#[test]
fn a_checkout_follows_its_branch_unless_something_local_is_in_the_way() {
    on_both(|s| {
        let task = s.worktree("task");
        let work = commit(&task.root, "out.log", "theirs\n");
        write(&s.repo.git_dir, "info/exclude", "*.log\n");
        write(&s.repo.root, "out.log", "mine\n");
        assert_eq!(
            task.move_branch(&"main".into(), &s.first, &work)
                .unwrap_err()
                .code,
            Code::WorktreeDirty
        );
        assert_eq!(disk::read_line(&s.repo.root.join("out.log")), "mine");
        fs::remove_file(s.repo.root.join("out.log")).unwrap();
        git(&s.repo.root, &["bisect", "start"]);
        assert!(
            task.move_branch(&"main".into(), &s.first, &work)
                .unwrap_err()
                .message
                .contains("bisected")
        );
        git(&s.repo.root, &["bisect", "reset"]);
        assert!(task.move_branch(&"main".into(), &s.first, &work).unwrap());
        assert_eq!(disk::read_line(&s.repo.root.join("out.log")), "theirs");
    });
}

#[test]
fn an_abandoned_lock_is_removed_from_our_refs_but_only_reported_in_the_users_checkout() {
    on_both(|s| {
        let work = commit(&s.worktree("task").root, "a", "a\n");
        s.repo.create_branch(&"dag".into(), &s.first).unwrap();
        abandon(&s.repo.ref_lock("refs/heads/dag"));
        assert!(s.repo.move_branch(&"dag".into(), &s.first, &work).unwrap());
        let lock = s.repo.git_dir.join("index.lock");
        abandon(&lock);
        assert!(
            s.repo
                .move_branch(&"main".into(), &s.first, &work)
                .unwrap_err()
                .message
                .contains("index.lock")
        );
        assert!(lock.exists());
    });
}

#[test]
fn merges_name_their_conflicts_and_commits_are_found_by_trailer() {
    on_both(|s| {
        let (repo, task) = (&s.repo, s.worktree("task"));
        let (ours, theirs) = (
            commit(&repo.root, "README.md", "ours\n"),
            commit(&task.root, "new", "new\n"),
        );
        let merged = repo.merge(&ours, &theirs).unwrap();
        assert!(merged.conflicts.is_empty());
        let merge = repo
            .commit_tree(&merged.tree, &[&ours, &theirs], "Merge\n\nSource: ab")
            .unwrap();
        assert!(
            repo.is_ancestor(&theirs, &merge).unwrap()
                && !repo.is_ancestor(&merge, &theirs).unwrap()
        );
        assert_eq!(
            repo.merge_base(&ours, &theirs).unwrap().as_ref(),
            Some(&s.first)
        );
        assert_eq!(repo.tree_of(&merge).unwrap(), merged.tree);
        assert_eq!(
            repo.find_trailer(&s.first, &merge, "Source: ab")
                .unwrap()
                .as_ref(),
            Some(&merge)
        );
        assert_eq!(
            repo.find_trailer(&s.first, &merge, "Source: a").unwrap(),
            None
        );
        let clashing = commit(&task.root, "README.md", "theirs\n");
        assert_eq!(
            repo.merge(&ours, &clashing).unwrap().conflicts,
            ["README.md"]
        );
    });
}

#[test]
fn diffs_are_gits_own_with_names_as_they_are() {
    on_both(|s| {
        let repo = &s.repo;
        git(&repo.root, &["mv", "README.md", "moved.md"]);
        let plain = commit(&repo.root, "a*", "no line end");
        assert_eq!(
            repo.compare(&s.first, &plain, &[])
                .unwrap()
                .patch(0, 1 << 20)
                .unwrap()
                .text
                .trim_end(),
            git(&repo.root, &["diff-tree", "-pM", &s.first, &plain])
        );
        commit(&repo.root, "ab", "x\n");
        let last = commit(&repo.root, "文 档", "1\n2\n");
        assert!(
            repo.compare(&s.first, &last, &[])
                .unwrap()
                .patch(0, 1 << 20)
                .unwrap()
                .text
                .contains("b/文 档")
        );
        assert_eq!(
            repo.compare(&s.first, &last, &["a*"])
                .unwrap()
                .patch(0, 1 << 20)
                .unwrap()
                .text
                .matches("diff --git")
                .count(),
            1
        );
        let changes = repo.changed_files(&s.first, &last).unwrap();
        let changes: Vec<_> = changes
            .iter()
            .map(|change| (&*change.path, change.added))
            .collect();
        assert_eq!(
            changes,
            [("a*", 1), ("ab", 1), ("moved.md", 0), ("文 档", 2)]
        );
    });
}
