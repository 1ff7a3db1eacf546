//! Holds the database and the repository against what the agents were told.

use std::collections::BTreeSet;

use super::{Ledger, World, id, own_file, shared_file};
use crate::support::{Fixture, column, json};

pub fn check(world: &World) {
    let (f, ledger) = (&world.fixture, world.ledger());
    let ids: Vec<String> = (0..world.plan.tasks).map(id).collect();
    assert!(ledger.tally.kills >= world.plan.kills, "too few kills: {}", ledger.tally);
    records(f, &ledger, &ids);
    branch(f, &ledger, &ids);
    assert_eq!(f.sql().query_row("PRAGMA integrity_check", [], |row| row.get::<_, String>(0)).unwrap(), "ok");

    f.call("dag_merge", json!({"dag_id": "d"}));
    f.cli_ok(&["gc"]);
    assert_eq!(f.files("main"), f.files("feat/d"));
    let worktrees = f.git(&["worktree", "list"]);
    assert_eq!(worktrees.lines().count(), 1 + ledger.unreviewed.len(), "only unlanded work may stay:\n{worktrees}");
    for commit in &ledger.unreviewed {
        assert_ne!(f.git(&["branch", "--contains", commit]), "", "the unreviewed {commit} was lost");
    }
    f.git(&["fsck", "--strict", "--no-dangling"]);
}

fn records(f: &Fixture, ledger: &Ledger, ids: &[String]) {
    for id in ids {
        let task = f.call("task_get", json!({"task_id": id}));
        assert_eq!(task["state"], "done", "{id}");
        assert_eq!(task["metadata"]["review.commit"], ledger.passed[id], "{id}");
        let history = f.call("task_history", json!({"task_id": id}));
        let count = |name: &str| column(&history["history"], "transition").iter().filter(|made| **made == name).count();
        assert_eq!(count("pass"), 1, "{history}");
        for ((_, name), told) in ledger.transitions.iter().filter(|((task, _), _)| task == id) {
            assert!(count(name) >= *told, "an acknowledged {name} is missing from {history}");
        }
    }
    let diaries = f.call("worker_diary_list", json!({"worker_id": "dev"})).to_string();
    for entry in &ledger.diaries {
        assert!(diaries.contains(entry), "the diary lacks {entry:?}");
    }
    for (id, content) in &ledger.docs {
        assert_eq!(&f.call("doc_get", json!({"id": id}))["content"], content);
    }
}

fn branch(f: &Fixture, ledger: &Ledger, ids: &[String]) {
    let lines = |args: &[&str]| f.git(args).lines().map(str::to_owned).collect::<BTreeSet<_>>();
    let landed = lines(&["rev-list", "main..feat/d"]);
    let passed: Vec<&str> = ledger.passed.values().map(String::as_str).collect();
    for commit in &passed {
        assert!(landed.contains(*commit), "the passed {commit} is not on the branch");
    }
    let unreviewed = lines(&[&["rev-list", "--no-merges", "feat/d", "--not", "main"], &passed[..]].concat());
    assert!(unreviewed.is_empty(), "these landed without a review: {unreviewed:?}");

    let files = ids.iter().flat_map(|id| [Some(own_file(id)), shared_file(id)]).flatten();
    let expected: BTreeSet<String> = files.chain(["README.md".to_owned()]).collect();
    assert_eq!(BTreeSet::from_iter(f.files("feat/d")), expected);
    for (id, name) in ids.iter().filter_map(|id| Some((id, shared_file(id)?))) {
        assert!(lines(&["show", &format!("feat/d:{name}")]).contains(id), "{name} lost the line of {id}");
    }
}
