use super::*;

fn hook(s: &Sandbox, name: &str, body: &str) {
    write(
        &s.repo.git_dir,
        &format!("hooks/{name}"),
        &format!("#!/bin/sh\n{body}\n"),
    );
    let permissions = std::os::unix::fs::PermissionsExt::from_mode(0o755);
    fs::set_permissions(s.repo.git_dir.join("hooks").join(name), permissions).unwrap();
}

fn committed(task: &Repo) -> String {
    git(&task.root, &["show", "--name-only", "--format="])
}

#[test]
fn a_byproduct_is_left_out_until_somebody_changes_it() {
    on_both(|s| {
        let task = s.worktree("task");
        leave(
            &task,
            Maker::SetUp,
            &[("README.md", "set up\n"), ("report", "1"), ("kept", "1")],
        );
        assert!(task.dirty_files().unwrap().is_empty());
        write(&task.root, "kept", "2");
        git(&task.root, &["add", "--all"]);
        commit_all(&task, "work");
        assert_eq!(committed(&task), "kept");
        write(&task.root, "kept", "1");
        assert_eq!(task.dirty_files().unwrap(), ["kept"]);
    });
}

#[test]
fn line_end_rules_alone_change_nothing_and_stop_no_merge() {
    on_both(|s| {
        commit(&s.repo.root, "dos.txt", "a\r\nb\r\n");
        commit(&s.repo.root, "edited.txt", "a\r\n");
        let task = s.worktree_at(
            "task",
            &commit(&s.repo.root, ".gitattributes", "*.txt text\n"),
        );
        write(&task.root, "dos.txt", "a\r\nb\r\n");
        write(&task.root, "edited.txt", "b\r\n");
        assert_eq!(task.dirty_files().unwrap(), ["edited.txt"]);
        commit_all(&task, "work");
        assert_eq!(committed(&task), "edited.txt");
        assert!(
            task.start_merge(&commit(&s.repo.root, "dos.txt", "c\n"), "Merge")
                .unwrap()
                .is_empty()
        );
        assert_eq!(disk::read_line(&task.root.join("dos.txt")), "c");
    });
}

#[test]
fn what_a_hook_mends_is_committed_whether_or_not_it_refused() {
    for exit in ["exit 1", "exit 0"] {
        on_both(|s| {
            hook(
                s,
                "pre-commit",
                &format!("echo $$ > hook.log; grep -q good a && exit; echo good > a; {exit}"),
            );
            let task = s.worktree("task");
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
    on_both(|s| {
        hook(s, "pre-commit", "echo $$ > README.md");
        let task = s.worktree("task");
        write(&task.root, "a", "a\n");
        commit_all(&task, "work");
        assert_eq!(git(&task.root, &["show", "HEAD:a"]), "a");
        assert!(task.dirty_files().unwrap().is_empty());
    });
}

#[test]
fn a_watcher_ends_a_hook() {
    on_both(|s| {
        hook(s, "pre-commit", "sleep 600");
        let task = s.worktree("task").watched_by(|_| false);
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
fn a_merge_keeps_uncommitted_work_uncommitted_and_passes_byproducts() {
    on_both(|s| {
        let task = s.worktree_at("task", &commit(&s.repo.root, "list", "1\n2\n3\n4\n"));
        commit(&task.root, "own", "own\n");
        leave(
            &task,
            Maker::SetUp,
            &[("README.md", "set up\n"), ("report", "mine")],
        );
        write(&task.root, "list", "draft\n1\n2\n3\n4\n");
        write(&task.root, "new", "new\n");
        commit(&s.repo.root, "report", "theirs");
        commit(&s.repo.root, "README.md", "theirs");
        let theirs = commit(&s.repo.root, "list", "1\n2\n3\n4\nlate\n");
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
        assert!(!task.merging() && !git(&task.root, &["log", "--format=%s"]).contains("progress"));
    });
}

#[test]
fn markers_count_only_where_there_was_a_conflict() {
    on_both(|s| {
        let task = s.worktree("task");
        git(&s.repo.root, &["config", "merge.conflictStyle", "diff3"]);
        write(&task.root, "README.md", "draft\n");
        write(&task.root, "guide", "<<<<<<< HEAD\n>>>>>>> topic\n");
        let theirs = commit(&s.repo.root, "README.md", "theirs\n");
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
    on_both(|s| {
        let task = s.worktree("task");
        for root in [&task.root, &s.repo.root] {
            write(root, "README.md", "draft");
            git(root, &["stash"]);
        }
        assert_eq!(task.stashes_on(&"task".into()).unwrap(), ["stash@{1}"]);
        assert!(task.stashes_on(&"tas".into()).unwrap().is_empty());
    });
}
