//! `[review] format`: the operations that rewrite a task's files before agentflow commits them.

use super::*;

/// Squeezes the spaces in every `.txt` file, and writes a cache file.
const SQUEEZE: &str = "for f in *.txt; do tr -s ' ' < \"$f\" > cache; cat cache > \"$f\"; done";

/// A project with the tasks `a` and `b`, and two badly formatted files.
fn project(formatter: &str) -> Fixture {
    let f = Fixture::with_project(&[task("a", &[]), task("b", &[])]);
    f.commit(&f.repo, &[("old.txt", "o  o\n"), ("[o]ther.txt", "x  x\n")]);
    f.configure(&(operation(&f, "fmt", formatter) + "[review]\nformat = [\"fmt\"]\n"));
    f
}

fn claim_task(f: &Fixture, id: &str) -> PathBuf {
    worktree(&f.call("task_claim", json!({"task_id": id, "agent_id": id})))
}

fn committed(f: &Fixture, dir: &PathBuf, path: &str) -> String {
    f.git_in(dir, &["show", &format!("HEAD:{path}")])
}

#[test]
fn only_the_tasks_files_are_formatted() {
    let f = project(SQUEEZE);
    let dir = claim_task(&f, "a");
    f.commit(&dir, &[("old.txt", "committed  earlier\n")]);
    f.write(&dir, &[("new.txt", "n  n\n")]);
    let reply = f.call("task_transition", by("a", "submit", "a"));
    assert_eq!(reply.get("warnings"), None);
    assert_eq!(committed(&f, &dir, "old.txt"), "committed earlier");
    assert_eq!(committed(&f, &dir, "new.txt"), "n n");
    assert_eq!(
        f.git_in(&dir, &["diff", "--name-only", "main"]),
        "new.txt\nold.txt"
    );
    f.transition("a", "pass");
    assert!(!f.files("feat/d").contains(&"cache".to_owned()));
}

#[test]
fn a_submit_that_makes_no_commit_runs_no_formatter() {
    let f = project(SQUEEZE);
    let dir = f.ready_for_review("a", &[("new.txt", "n  n\n")]);
    assert_eq!(committed(&f, &dir, "new.txt"), "n  n");
    assert_eq!(count(&f, "fmt"), 0);
}

#[test]
fn files_that_a_merge_brings_in_are_not_formatted() {
    let f = project(SQUEEZE);
    let dir = claim_task(&f, "a");
    f.commit(&dir, &[("old.txt", "a\n")]);
    f.ready_for_review("b", &[("old.txt", "b\n"), ("b.txt", "b  b\n")]);
    f.transition("b", "pass");
    let merge = Run::of(f.program("git").args(["merge", "feat/d"]).current_dir(&dir));
    assert_eq!(merge.code, 1);
    f.write(&dir, &[("old.txt", "a  and  b\n")]);
    f.call("task_transition", by("a", "submit", "a"));
    assert_eq!(committed(&f, &dir, "old.txt"), "a and b");
    assert_eq!(committed(&f, &dir, "b.txt"), "b  b");
}

#[test]
fn a_failing_formatter_is_a_warning_and_leaves_other_files_alone() {
    let f = project(&format!(
        "{SQUEEZE}; rm README.md; echo cannot parse; exit 2"
    ));
    let dir = claim_task(&f, "a");
    f.write(&dir, &[("new.txt", "n  n\n")]);
    let reply = f.call("task_transition", by("a", "submit", "a"));
    assert!(reply["warnings"].to_string().contains("cannot parse"));
    assert_eq!(f.git_in(&dir, &["diff", "--name-only", "main"]), "new.txt");
}
