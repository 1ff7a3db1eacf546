//! The branch from which a new DAG starts.

use super::agents::*;
use super::*;

/// Plans `goal` with `flags`, and returns the base of its DAG.
fn base_of(f: &Fixture, goal: &str, flags: &[&str]) -> Value {
    let reply = f.cli_ok(&[&["plan", goal, "--json"], flags].concat());
    serde_json::from_str::<Value>(&reply).unwrap()["base_branch"].take()
}

#[test]
fn work_starts_from_the_checked_out_branch_and_is_merged_into_it() {
    let f = Agents {
        planner: r#"ls > "$NOTES/seen"; cat "$NOTES/plan""#,
        ..Default::default()
    }
    .hire();
    let main = f.git(&["rev-parse", "main"]);
    f.git(&["switch", "-qc", "mine"]);
    f.commit(&f.repo, &[("mine.txt", "x\n")]);
    assert!(f.cli_ok(&["run", "add limits"]).starts_with("Base: mine"));
    assert!(note(&f, "seen").contains("mine.txt"));
    f.cli_ok(&["dag", "merge"]);
    assert!(f.repo.join("rate-limiting-docs.txt").exists());
    assert_eq!(f.git(&["rev-parse", "main"]), main);
}

#[test]
fn the_flag_wins_and_the_main_branch_is_the_fallback() {
    let f = Agents::default().hire();
    f.git(&["branch", "release"]);
    f.git(&["switch", "-qc", "mine"]);
    assert_eq!(base_of(&f, "one goal", &["--base", "release"]), "release");
    let other_base = f.cli(&["plan", "one goal", "--base", "mine"]);
    assert!(other_base.stderr.contains("different base: release"));

    f.git(&["switch", "-q", "--detach"]);
    assert_eq!(base_of(&f, "when detached", &[]), "main");
    f.git(&["switch", "-qC", "feat/rate-limiting"]);
    assert_eq!(base_of(&f, "on an open DAG", &[]), "main");
}

#[test]
fn a_base_that_is_behind_is_reported_once_and_before_the_planner_starts() {
    let f = Agents::default().hire();
    let ahead = f.commit(&f.repo, &[("new.txt", "x\n")]);
    f.git(&["update-ref", "refs/remotes/origin/main", &ahead]);
    f.git(&["reset", "-q", "--keep", "HEAD~"]);
    let output = transcript(&f, &[&["plan", "add limits"]]);
    let (before, after) = output.split_once("planning").unwrap();
    assert!(
        before.contains("is behind") && !after.contains("is behind"),
        "{output}"
    );
}
