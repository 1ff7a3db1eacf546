use super::*;

fn install(checkout: &Repo, files: &[(&str, &str)]) {
    let before = checkout.inventory(&[]).unwrap();
    leave(checkout, Maker::SetUp, files);
    checkout
        .record_installed("deps", &before, &checkout.inventory(&[]).unwrap())
        .unwrap();
    checkout
        .save_set_ups(&[("deps".into(), "1".into())].into())
        .unwrap();
}

fn existing<'a>(root: &Path, names: &[&'a str]) -> Vec<&'a str> {
    names
        .iter()
        .copied()
        .filter(|name| root.join(name).exists())
        .collect()
}

#[test]
fn cleaning_keeps_copies_caches_and_exactly_what_the_set_up_made() {
    on_both(|s| {
        let (path, tip) = (
            s.path("scratch"),
            commit(&s.repo.root, ".gitignore", "deps/\nout/\n"),
        );
        write(&s.repo.root, ".env", "1");
        let with = KeepList {
            copy: &[".env".into()],
            cache: &["**/build".into()],
        };
        let reset = || s.repo.clean_checkout(&path, &tip, with).unwrap();
        install(
            &reset().checkout,
            &[("deps/a", "a"), ("README.md", "set up")],
        );
        let stays = [
            "deps/a",
            "app/build/x",
            "out/target/CACHEDIR.TAG",
            "out/target/x",
            ".env",
        ];
        let goes = ["deps/built", "app/x", "out/x", "report"];
        stays[1..]
            .iter()
            .chain(&goes)
            .for_each(|name| write(&path, name, "x"));
        (0..201).for_each(|number| write(&path, &format!("big/{number}"), ""));
        write(&path, "README.md", "checked");

        let NewWorktree { checkout, warnings } = reset();
        assert_eq!(
            (existing(&path, &stays), existing(&path, &goes)),
            (stays.to_vec(), vec![])
        );
        assert!(
            matches!(&warnings[..], [one] if one.contains("big/")),
            "{warnings:?}"
        );
        assert_eq!(
            [".env", "README.md"].map(|name| disk::read_line(&path.join(name))),
            ["1", "set up"]
        );
        assert!(!checkout.set_ups().is_empty() && checkout.edited_files().unwrap().is_empty());

        write(&path, "deps/a", "changed");
        assert!(reset().checkout.set_ups().is_empty() && !path.join("deps").exists());
    });
}

#[test]
fn a_warm_worktree_goes_to_another_branch_and_its_ignored_work_to_the_shelter() {
    on_both(|s| {
        let tip = commit(&s.repo.root, ".gitignore", "deps/\nmany/\n*.tmp\n");
        let (first, shelter) = (s.worktree_at("first", &tip), s.path("shelter"));
        install(&first, &[("deps/a", "a")]);
        leave(&first, Maker::Check, &[("check.tmp", "")]);
        write(&first.root, "notes.tmp", "mine");
        (0..201).for_each(|number| write(&first.root, &format!("many/{number}"), ""));
        let disposal = Disposal {
            shelter: &shelter,
            cache: &[],
            keep_warm: true,
            keep_branch: false,
        };
        let retire = || {
            s.repo
                .retire_worktree(&first.root, &"first".into(), &[&tip], disposal, || Ok(()))
                .unwrap()
        };
        assert!(
            matches!(retire(), Retired::Gone { rescued, .. } if rescued.moved == ["notes.tmp"])
        );
        assert_eq!(disk::read_line(&shelter.join("notes.tmp")), "mine");

        s.repo
            .create_branch(&"second".into(), &commit(&s.repo.root, "new", "new"))
            .unwrap();
        let take = || {
            s.repo
                .take_idle_worktree(&s.path(""), "second", KeepList::default())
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
        assert!(
            matches!(retire(), Retired::Gone { .. }) && second.root.exists() && take().is_none()
        );
    });
}
