use super::*;
use crate::git::diff::FileStatus;
use crate::git::diff::compare::Diff;

fn pages(diff: &Diff, max_bytes: usize) -> String {
    let (mut whole, mut next) = (String::new(), Some(0));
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
    on_both(|s| {
        let root = &s.repo.root;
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
        let diff = s.repo.compare(&from, &to, &[]).unwrap();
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
        assert!(pages(&diff, 1 << 20).contains("+数"));
        assert_eq!(pages(&diff, 50), pages(&diff, 1 << 20));
    });
}

#[test]
fn a_huge_file_is_counted_and_shown_last() {
    on_both(|s| {
        let lines = format!("{}\n", "x".repeat(999)).repeat(9000);
        commit(&s.repo.root, "data", &format!("{lines}end"));
        let added = commit(&s.repo.root, "small", "1\n");
        let diff = s.repo.compare(&s.first, &added, &[]).unwrap();
        assert_eq!(
            Vec::from_iter(diff.files().unwrap().iter().map(|file| file.added)),
            [9001, 1]
        );
        let whole = pages(&diff, 5 << 20);
        assert!(
            whole.starts_with("diff --git a/small")
                && whole.contains("+++ b/data\n@@ -0,0 +1,9001 @@\n+x")
        );
        assert!(
            whole.ends_with("+end\n\\ No newline at end of file\n")
                && whole.matches("\n+x").count() == 9000
        );

        let edited = commit(&s.repo.root, "data", &format!("start\n{lines}end"));
        let diff = s.repo.compare(&added, &edited, &[]).unwrap();
        assert_eq!(
            Vec::from_iter(
                diff.files()
                    .unwrap()
                    .iter()
                    .map(|file| (file.added, file.binary))
            ),
            [(1, false)]
        );
        assert!(pages(&diff, 1 << 20).contains("\n+start\n"));
    });
}

#[test]
fn work_in_progress_is_compared_without_touching_the_index() {
    on_both(|s| {
        let task = s.worktree("task");
        leave(&task, Maker::Check, &[("report", "1")]);
        write(&task.root, "new", "1\n");
        assert_eq!(
            task.differing_paths(&s.first, &task.tree_of_work().unwrap())
                .unwrap(),
            ["new"]
        );
        assert_eq!(
            git(&task.root, &["status", "--porcelain"]),
            "?? new\n?? report"
        );
    });
}
