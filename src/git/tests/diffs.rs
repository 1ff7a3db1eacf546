//! Tests of file lists and patches.

use super::*;
use crate::git::diff::FileStatus;
use crate::git::diff::compare::Diff;

/// Reads the whole patch in pages of at most `max_bytes`, and joins them.
fn read_in_pages(diff: &Diff, max_bytes: usize) -> String {
    let mut whole = String::new();
    let mut next = Some(0);
    while let Some(start) = next {
        let patch = diff.patch(start, max_bytes).unwrap();
        assert!(patch.text.len() <= max_bytes);
        whole += &patch.text;
        next = patch.next;
    }
    whole
}

#[test]
fn files_have_their_status_and_attributes_hide_nothing() {
    with_both_backends(|sandbox| {
        let root = &sandbox.repo.root;
        commit(root, "gone", "1\n2\n");
        let from = commit(root, ".gitattributes", "*.rs -diff\n");
        git(root, &["mv", "README.md", "moved.md"]);
        git(root, &["rm", "gone"]);
        commit(root, "logo", "\0abc");
        let to = commit(
            root,
            "main.rs",
            "数数数数数数数数数数数数数数数数数数数数数数数数数数数数数数\n",
        );
        let diff = sandbox.repo.compare(&from, &to, &[]).unwrap();
        let files = diff.files().unwrap();
        let listed = files.iter().map(|file| {
            (
                &*file.path,
                file.status,
                file.added,
                file.removed,
                file.new_size,
            )
        });
        assert_eq!(
            Vec::from_iter(listed),
            [
                ("gone", FileStatus::Deleted, 0, 2, None),
                ("logo", FileStatus::Added, 0, 0, Some(4)),
                ("main.rs", FileStatus::Added, 1, 0, None),
                ("moved.md", FileStatus::Renamed, 0, 0, None),
            ]
        );
        assert_eq!(files[3].old_path.as_deref(), Some("README.md"));
        assert!(read_in_pages(&diff, 1 << 20).contains("+数"));
        assert_eq!(read_in_pages(&diff, 50), read_in_pages(&diff, 1 << 20));
    });
}

#[test]
fn a_huge_file_is_counted_and_shown_last() {
    with_both_backends(|sandbox| {
        let lines = format!("{}\n", "x".repeat(999)).repeat(9000);
        commit(&sandbox.repo.root, "data", &format!("{lines}end"));
        let added = commit(&sandbox.repo.root, "small", "1\n");
        let diff = sandbox.repo.compare(&sandbox.first, &added, &[]).unwrap();
        assert_eq!(
            Vec::from_iter(diff.files().unwrap().iter().map(|file| file.added)),
            [9001, 1]
        );
        let whole = read_in_pages(&diff, 5 << 20);
        assert!(
            whole.starts_with("diff --git a/small")
                && whole.contains("+++ b/data\n@@ -0,0 +1,9001 @@\n+x")
        );
        assert!(
            whole.ends_with("+end\n\\ No newline at end of file\n")
                && whole.matches("\n+x").count() == 9000
        );

        let edited = commit(&sandbox.repo.root, "data", &format!("start\n{lines}end"));
        let diff = sandbox.repo.compare(&added, &edited, &[]).unwrap();
        assert_eq!(
            Vec::from_iter(
                diff.files()
                    .unwrap()
                    .iter()
                    .map(|file| (file.added, file.binary))
            ),
            [(1, false)]
        );
        assert!(read_in_pages(&diff, 1 << 20).contains("\n+start\n"));
    });
}

#[test]
fn work_in_progress_is_compared_without_touching_the_index() {
    with_both_backends(|sandbox| {
        let task = sandbox.worktree("task");
        write_byproducts(&task, Producer::Check, &[("report", "1")]);
        write(&task.root, "new", "1\n");
        assert_eq!(
            task.differing_paths(&sandbox.first, &task.tree_of_work().unwrap())
                .unwrap(),
            ["new"]
        );
        assert_eq!(
            git(&task.root, &["status", "--porcelain"]),
            "?? new\n?? report"
        );
    });
}
