//! Checks that the database and the repository match the replies that the agents received.

use std::collections::BTreeSet;

use super::project::{BUILD, TEST, id, own_file, shared_file};
use super::{Ledger, World};
use crate::support::{Fixture, Run, column, json, wait_until};

pub fn check(world: &World) {
    let f = &world.fixture;
    let mut ledger = world.ledger();
    let ids: Vec<String> = (0..world.plan.tasks).map(id).collect();
    assert!(
        ledger.tally.kills >= world.plan.kills,
        "too few kills: {}",
        ledger.tally
    );
    records(f, &ledger, &ids);
    branch(f, &ledger, &ids, world.plan.squash);
    every_tip(f, &mut ledger);
    assert_eq!(
        f.sql()
            .query_row("PRAGMA integrity_check", [], |row| row.get::<_, String>(0))
            .unwrap(),
        "ok"
    );

    wait_until("the flaky check lets the merge by", || {
        f.try_call("dag_merge", json!({"dag_id": "d"})).is_ok()
    });
    f.cli_ok(&["gc"]);
    assert_eq!(f.files("main"), f.files("feat/d"));
    let worktrees = f.git(&["worktree", "list"]);
    assert_eq!(
        worktrees.lines().count(),
        1 + ledger.unreviewed.len(),
        "only unlanded work may stay:\n{worktrees}"
    );
    for commit in ledger.unreviewed.values() {
        assert_ne!(
            f.git(&["branch", "--contains", commit]),
            "",
            "the unreviewed {commit} was lost"
        );
    }
    f.git(&["fsck", "--strict", "--no-dangling"]);
}

fn records(f: &Fixture, ledger: &Ledger, ids: &[String]) {
    for id in ids {
        let task = f.call("task_get", json!({"task_id": id}));
        assert_eq!(task["state"], "done", "{id}");
        assert_eq!(task["metadata"]["review.commit"], ledger.passed[id], "{id}");
        let history = f.call("task_history", json!({"task_id": id}));
        let count = |name: &str| {
            column(&history["history"], "transition")
                .iter()
                .filter(|made| **made == name)
                .count()
        };
        assert_eq!(count("pass"), 1, "{history}");
        for ((_, name), told) in ledger
            .transitions
            .iter()
            .filter(|((task, _), _)| task == id)
        {
            assert!(
                count(name) >= *told,
                "an acknowledged {name} is missing from {history}"
            );
        }
    }
    let diaries = f
        .call("worker_diary_list", json!({"worker_id": "dev"}))
        .to_string();
    for entry in &ledger.diaries {
        assert!(diaries.contains(entry), "the diary lacks {entry:?}");
    }
    for (id, content) in &ledger.docs {
        assert_eq!(&f.call("doc_get", json!({"id": id}))["content"], content);
    }
}

fn lines(f: &Fixture, args: &[&str]) -> BTreeSet<String> {
    f.git(args).lines().map(str::to_owned).collect()
}

fn branch(f: &Fixture, ledger: &Ledger, ids: &[String], is_squashed: bool) {
    let landed = lines(f, &["rev-list", "main..feat/d"]);
    let passed: Vec<&str> = ledger.passed.values().map(String::as_str).collect();
    if is_squashed {
        assert_eq!(landed.len(), ids.len(), "each task is one commit");
    } else {
        for commit in &passed {
            assert!(
                landed.contains(*commit),
                "the passed {commit} is not on the branch"
            );
        }
        let unreviewed = lines(
            f,
            &[
                &["rev-list", "--no-merges", "feat/d", "--not", "main"],
                &passed[..],
            ]
            .concat(),
        );
        assert!(
            unreviewed.is_empty(),
            "these landed without a review: {unreviewed:?}"
        );
    }
    let is_a_part = |name: &String| name.starts_with("parts/");
    let files = ids
        .iter()
        .flat_map(|id| [Some(own_file(id)), shared_file(id)])
        .flatten()
        .chain(f.files("main"));
    let expected: BTreeSet<String> = files.filter(|name| !is_a_part(name)).collect();
    assert_eq!(
        BTreeSet::from_iter(
            f.files("feat/d")
                .into_iter()
                .filter(|name| !is_a_part(name))
        ),
        expected
    );
    for (id, name) in ids.iter().filter_map(|id| Some((id, shared_file(id)?))) {
        assert!(
            lines(f, &["show", &format!("feat/d:{name}")]).contains(id),
            "{name} lost the line of {id}"
        );
    }
}

/// Checks every commit that was ever the branch's tip. It must pass the checks in a fresh clone,
/// and contain only attempts whose pass was not withdrawn.
fn every_tip(f: &Fixture, ledger: &mut Ledger) {
    let try_of = |task: &str, commit: &str| f.git(&["ls-tree", commit, &own_file(task)]);
    let passed: BTreeSet<String> = ledger
        .passed
        .iter()
        .map(|(task, commit)| try_of(task, commit))
        .collect();
    for (task, commit) in &ledger.withdrawn {
        assert!(
            !passed.contains(&try_of(task, commit)),
            "the withdrawn {commit} of {task} has landed"
        );
    }
    let clone = f.dir.join("clone");
    let mut before = BTreeSet::new();
    f.git(&["clone", "--quiet", "--shared", ".", clone.to_str().unwrap()]);
    for tip in f.git(&["reflog", "--format=%H", "feat/d"]).lines().rev() {
        f.git_in(&clone, &["checkout", "--quiet", "--detach", tip]);
        f.git_in(&clone, &["clean", "-qxdf"]);
        let checks = Run::of(
            f.program("sh")
                .args(["-c", &format!("{BUILD} && {TEST}")])
                .current_dir(&clone),
        );
        assert_eq!(checks.code, 0, "the tip {tip} is red");
        let attempts = lines(f, &["ls-tree", tip, "tasks/"]);
        assert!(
            attempts.is_subset(&passed),
            "the tip {tip} holds {:?}",
            attempts.difference(&passed)
        );
        ledger.tally.tips += 1;
        ledger.tally.batches += usize::from(attempts.difference(&before).count() > 1);
        before = attempts;
    }
    assert_eq!(before, passed, "passed work is missing");
}
