//! Tests of moving branches, writing refs, and merging and comparing commits.

use super::*;

#[test]
fn a_branch_is_moved_or_deleted_only_at_the_expected_tip() {
    with_both_backends(|sandbox| {
        let repo = &sandbox.repo;
        let second = commit(&sandbox.repo.root, "a", "a\n");
        repo.create_branch(&"feat/d".into(), &sandbox.first)
            .unwrap();
        repo.create_branch(&"feat/d".into(), &second).unwrap();
        assert!(
            !repo
                .move_branch(&"feat/d".into(), &second, &commit(&repo.root, "b", "b\n"))
                .unwrap()
        );
        assert!(
            repo.move_branch(&"feat/d".into(), &sandbox.first, &second)
                .unwrap()
        );
        assert_eq!(git(&repo.root, &["rev-parse", "feat/d"]), *second);
        for (wanted, obstacle) in [
            ("feat", Some("feat/d")),
            ("feat/d/x", Some("feat/d")),
            ("feat/e", None),
        ] {
            assert_eq!(
                repo.conflicting_branch(&wanted.into()).unwrap().as_deref(),
                obstacle
            );
        }
        git(&repo.root, &["pack-refs", "--all"]);
        assert!(
            !repo
                .delete_branch(&"feat/d".into(), &sandbox.first)
                .unwrap()
        );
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
fn advance_ref_never_moves_a_ref_backward() {
    with_both_backends(|sandbox| {
        let second = commit(&sandbox.repo.root, "a", "a\n");
        [&sandbox.first, &second, &sandbox.first]
            .iter()
            .for_each(|id| sandbox.repo.advance_ref("refs/agentflow/x", id).unwrap());
        assert_eq!(
            sandbox.repo.ref_tip("refs/agentflow/x").unwrap(),
            Some(second)
        );
    });
}

#[test]
fn moving_a_branch_updates_its_checkout_unless_local_state_blocks_it() {
    with_both_backends(|sandbox| {
        let task = sandbox.worktree("task");
        let work = commit(&task.root, "out.log", "theirs\n");
        write(&sandbox.repo.git_dir, "info/exclude", "*.log\n");
        write(&sandbox.repo.root, "out.log", "mine\n");
        assert_eq!(
            task.move_branch(&"main".into(), &sandbox.first, &work)
                .unwrap_err()
                .code,
            Code::WorktreeDirty
        );
        assert_eq!(disk::read_line(&sandbox.repo.root.join("out.log")), "mine");
        fs::remove_file(sandbox.repo.root.join("out.log")).unwrap();
        git(&sandbox.repo.root, &["bisect", "start"]);
        assert!(
            task.move_branch(&"main".into(), &sandbox.first, &work)
                .unwrap_err()
                .message
                .contains("bisected")
        );
        git(&sandbox.repo.root, &["bisect", "reset"]);
        assert!(
            task.move_branch(&"main".into(), &sandbox.first, &work)
                .unwrap()
        );
        assert_eq!(
            disk::read_line(&sandbox.repo.root.join("out.log")),
            "theirs"
        );
    });
}

#[test]
fn a_stale_lock_is_removed_from_our_refs_but_only_reported_in_the_users_checkout() {
    with_both_backends(|sandbox| {
        let work = commit(&sandbox.worktree("task").root, "a", "a\n");
        sandbox
            .repo
            .create_branch(&"dag".into(), &sandbox.first)
            .unwrap();
        create_stale_lock(&sandbox.repo.ref_lock("refs/heads/dag"));
        assert!(
            sandbox
                .repo
                .move_branch(&"dag".into(), &sandbox.first, &work)
                .unwrap()
        );
        let lock = sandbox.repo.git_dir.join("index.lock");
        create_stale_lock(&lock);
        assert!(
            sandbox
                .repo
                .move_branch(&"main".into(), &sandbox.first, &work)
                .unwrap_err()
                .message
                .contains("index.lock")
        );
        assert!(lock.exists());
    });
}

#[test]
fn merges_name_their_conflicts_and_commits_are_found_by_trailer() {
    with_both_backends(|sandbox| {
        let repo = &sandbox.repo;
        let task = sandbox.worktree("task");
        let ours = commit(&repo.root, "README.md", "ours\n");
        let theirs = commit(&task.root, "new", "new\n");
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
            Some(&sandbox.first)
        );
        assert_eq!(repo.tree_of(&merge).unwrap(), merged.tree);
        assert_eq!(
            repo.find_trailer(&sandbox.first, &merge, "Source: ab")
                .unwrap()
                .as_ref(),
            Some(&merge)
        );
        assert_eq!(
            repo.find_trailer(&sandbox.first, &merge, "Source: a")
                .unwrap(),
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
fn diffs_match_git_and_treat_file_names_literally() {
    with_both_backends(|sandbox| {
        let repo = &sandbox.repo;
        git(&repo.root, &["mv", "README.md", "moved.md"]);
        let plain = commit(&repo.root, "a*", "no line end");
        assert_eq!(
            repo.compare(&sandbox.first, &plain, &[])
                .unwrap()
                .patch(0, 1 << 20)
                .unwrap()
                .text
                .trim_end(),
            git(&repo.root, &["diff-tree", "-pM", &sandbox.first, &plain])
        );
        commit(&repo.root, "ab", "x\n");
        let last = commit(&repo.root, "文 档", "1\n2\n");
        assert!(
            repo.compare(&sandbox.first, &last, &[])
                .unwrap()
                .patch(0, 1 << 20)
                .unwrap()
                .text
                .contains("b/文 档")
        );
        assert_eq!(
            repo.compare(&sandbox.first, &last, &["a*"])
                .unwrap()
                .patch(0, 1 << 20)
                .unwrap()
                .text
                .matches("diff --git")
                .count(),
            1
        );
        let changes = repo.changed_files(&sandbox.first, &last).unwrap();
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
