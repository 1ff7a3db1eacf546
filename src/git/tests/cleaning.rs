//! Tests of cleaning and reusing worktrees.

use super::*;

/// Writes `files` and records them as the result of a completed setup called `deps`.
fn simulate_setup(checkout: &Repo, files: &[(&str, &str)]) {
    let before = checkout.inventory(&[]).unwrap();
    write_byproducts(checkout, Producer::Setup, files);
    checkout
        .record_setup_files("deps", &before, &checkout.inventory(&[]).unwrap())
        .unwrap();
    checkout
        .save_completed_setups(&[("deps".into(), "1".into())].into())
        .unwrap();
}

/// Returns those of `names` that exist in `root`.
fn existing<'a>(root: &Path, names: &[&'a str]) -> Vec<&'a str> {
    names
        .iter()
        .copied()
        .filter(|name| root.join(name).exists())
        .collect()
}

#[test]
fn cleaning_keeps_copies_caches_and_exactly_what_the_setup_created() {
    with_both_backends(|sandbox| {
        let path = sandbox.path("scratch");
        let tip = commit(&sandbox.repo.root, ".gitignore", "deps/\nout/\n");
        write(&sandbox.repo.root, ".env", "1");
        let keep = KeepList {
            copy: &[".env".into()],
            cache: &["**/build".into()],
        };
        let reset = || sandbox.repo.clean_checkout(&path, &tip, keep).unwrap();
        simulate_setup(
            &reset().checkout,
            &[("deps/a", "a"), ("README.md", "set up")],
        );
        let kept = [
            "deps/a",
            "app/build/x",
            "out/target/CACHEDIR.TAG",
            "out/target/x",
            ".env",
        ];
        let removed = ["deps/built", "app/x", "out/x", "report"];
        kept[1..]
            .iter()
            .chain(&removed)
            .for_each(|name| write(&path, name, "x"));
        (0..201).for_each(|number| write(&path, &format!("big/{number}"), ""));
        write(&path, "README.md", "checked");

        let NewWorktree { checkout, warnings } = reset();
        assert_eq!(
            (existing(&path, &kept), existing(&path, &removed)),
            (kept.to_vec(), vec![])
        );
        assert!(
            matches!(&warnings[..], [one] if one.contains("big/")),
            "{warnings:?}"
        );
        assert_eq!(
            [".env", "README.md"].map(|name| disk::read_line(&path.join(name))),
            ["1", "set up"]
        );
        assert!(
            !checkout.completed_setups().is_empty() && checkout.edited_files().unwrap().is_empty()
        );

        write(&path, "deps/a", "changed");
        assert!(reset().checkout.completed_setups().is_empty() && !path.join("deps").exists());
    });
}

#[test]
fn a_warm_worktree_is_reused_for_another_branch_after_its_ignored_work_is_rescued() {
    with_both_backends(|sandbox| {
        let tip = commit(&sandbox.repo.root, ".gitignore", "deps/\nmany/\n*.tmp\n");
        let first = sandbox.worktree_at("first", &tip);
        let rescue_dir = sandbox.path("rescued");
        simulate_setup(&first, &[("deps/a", "a")]);
        write_byproducts(&first, Producer::Check, &[("check.tmp", "")]);
        write(&first.root, "notes.tmp", "mine");
        (0..201).for_each(|number| write(&first.root, &format!("many/{number}"), ""));
        let options = RemovalOptions {
            rescue_dir: &rescue_dir,
            cache: &[],
            keep_warm: true,
            keep_branch: false,
        };
        let remove = || {
            sandbox
                .repo
                .remove_worktree_and_branch(&first.root, &"first".into(), &[&tip], options, || {
                    Ok(())
                })
                .unwrap()
        };
        let removed = remove();
        assert!(removed.kept.is_none() && removed.rescued.moved == ["notes.tmp"]);
        assert_eq!(disk::read_line(&rescue_dir.join("notes.tmp")), "mine");

        sandbox
            .repo
            .create_branch(&"second".into(), &commit(&sandbox.repo.root, "new", "new"))
            .unwrap();
        let take = || {
            sandbox
                .repo
                .take_idle_worktree(&sandbox.path(""), "second", KeepList::default())
                .unwrap()
        };
        write(&first.root, "late", "somebody's");
        assert!(take().is_none());
        fs::remove_file(first.root.join("late")).unwrap();
        let second = take().unwrap().checkout;
        assert_eq!(
            (&second.root, second.head().unwrap().branch),
            (&first.root, Some("second".into()))
        );
        assert_eq!(
            existing(&second.root, &["deps/a", "new", "many", "check.tmp"]),
            ["deps/a", "new"]
        );
        assert!(remove().kept.is_none() && second.root.exists() && take().is_none());
    });
}
