//! A merge that is cut short while git writes the user's checkout can be repeated.

use super::*;

/// A finished DAG that edits, deletes and adds files. Git writes `z.txt` last. In the user's
/// checkout it first runs `$HOME/trouble`, if that exists.
fn finished() -> Fixture {
    let f = Fixture::new();
    f.make_repo();
    let files = [
        (".gitattributes", "z.txt filter=disk\n"),
        ("old.txt", "old\n"),
        ("mine.txt", ""),
    ];
    f.commit(&f.repo, &files);
    f.make_project(&[task("a", &[])]);
    f.write(&f.repo, &[(".git/info/exclude", ".claude\n")]);
    let worktree = f.start("a");
    fs::remove_file(worktree.join("old.txt")).unwrap();
    let long = "new\n".repeat(2_000);
    f.write(
        &worktree,
        &[
            ("README.md", &long),
            ("dir/new.txt", "new\n"),
            ("z.txt", "z\n"),
        ],
    );
    f.call("task_transition", commit_and_submit("a"));
    f.transition("a", "pass");
    let smudge = "if [ -d .git -a -e \"$HOME/trouble\" ]; then . \"$HOME/trouble\"; fi; cat";
    for (key, value) in [("smudge", smudge), ("clean", "cat"), ("required", "true")] {
        f.git(&["config", &format!("filter.disk.{key}"), value]);
    }
    f.write(&f.repo, &[("mine.txt", "my edit")]);
    f
}

/// Runs a merge during which `trouble` happens.
fn interrupt_merge(f: &Fixture, trouble: &str) {
    f.write(&f.home, &[("trouble", trouble)]);
    assert_ne!(f.cli(&["dag", "merge", "--yes"]).code, 0);
    fs::remove_file(f.home.join("trouble")).unwrap();
}

/// Kills agentflow and then the git that runs this filter.
const KILL: &str = "kill -9 $(ps -o ppid= -p $PPID); kill -9 $PPID; exit 1";

fn assert_merges(f: &Fixture) {
    let run = f.cli(&["dag", "merge", "--yes"]);
    assert!(
        run.code == 0 && !run.stderr.contains("uncommitted"),
        "{run:?}"
    );
    assert_eq!(f.git(&["status", "--porcelain"]), "M mine.txt");
    assert_eq!(read(f.repo.join("z.txt")), "z\n");
    assert_eq!(read(f.repo.join("mine.txt")), "my edit");
}

#[test]
fn a_merge_that_fails_halfway_leaves_the_checkout_as_it_was() {
    let f = finished();
    interrupt_merge(&f, "exit 1");
    assert_eq!(f.git(&["status", "--porcelain"]), "M mine.txt");
    assert_merges(&f);
}

#[test]
fn a_merge_that_was_killed_is_finished_by_the_repeated_call() {
    let f = finished();
    interrupt_merge(&f, KILL);
    assert!(f.repo.join("dir/new.txt").exists() && f.repo.join(".git/index.lock").exists());
    let half_written = fs::File::options()
        .write(true)
        .open(f.repo.join("README.md"));
    half_written.unwrap().set_len(4_096).unwrap();
    assert_merges(&f);
}

#[test]
fn edits_made_after_a_killed_merge_are_kept() {
    let f = finished();
    interrupt_merge(&f, KILL);
    // The first of these is also the start of the new version.
    let edits = [
        ("README.md", "new\n"),
        ("dir/new.txt", "mine\n"),
        ("old.txt", "mine\n"),
    ];
    f.write(&f.repo, &edits);
    assert_eq!(f.cli(&["dag", "merge", "--yes"]).code, 1);
    for (name, text) in edits {
        assert_eq!(read(f.repo.join(name)), text);
    }
}

#[test]
fn a_refused_merge_touches_no_file_that_the_user_had_changed() {
    let f = finished();
    f.write(&f.repo, &[("dir/new.txt", "new\n")]);
    fs::remove_file(f.repo.join("README.md")).unwrap();
    let before = f.git(&["status", "--porcelain"]);
    f.refused("worktree_dirty", "dag_merge", json!({"dag_id": "d"}));
    assert_eq!(f.git(&["status", "--porcelain"]), before);
}
