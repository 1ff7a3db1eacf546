//! Tests with real-world repositories, failing machines, and the cleanup commands.
#![cfg(unix)]

mod crashes;
mod faults;
mod interrupted_merges;
mod kinds;
mod locks;
mod reuse;
#[path = "../../../benches/soak/trial/mod.rs"]
mod soak;
mod submodules;
mod tooling;
mod upkeep;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::support::*;

pub fn executable(path: &Path, script: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, format!("#!/bin/sh\n{script}\n")).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap()
}

/// Arguments for `task_transition`.
fn step(task_id: &str, transition: &str) -> Value {
    json!({"namespace_id": "p", "task_id": task_id, "transition": transition})
}

/// Arguments for a submit that also commits.
pub fn commit_and_submit(task_id: &str) -> Value {
    let mut arguments = step(task_id, "submit");
    arguments["diary"] = json!("Done.");
    arguments["commit_message"] = json!(format!("Work on {task_id}"));
    arguments
}

fn two_tasks() -> [Value; 2] {
    [task("a", &[]), task("b", &[])]
}

/// Works on `a` and `b` in parallel, so that one lands with a merge commit, and merges the DAG.
/// Only agentflow runs git here.
fn deliver_both(f: &Fixture, call: &mut dyn FnMut(&str, Value) -> Value) {
    let mut worktrees = Vec::new();
    for id in ["a", "b"] {
        let started = call("task_transition", step(id, "start"));
        let worktree =
            Path::new(started["metadata"]["git.worktree_path"].as_str().unwrap()).to_owned();
        f.write(&worktree, &[(&format!("{id}.txt"), id)]);
        let submitted = call("task_transition", commit_and_submit(id));
        let diff = submitted["metadata"]["review.diff"].as_str().unwrap();
        assert!(
            diff.contains(&format!("+++ b/{id}.txt")) && diff.matches("diff --git").count() == 1,
            "{diff}"
        );
        worktrees.push(worktree);
    }
    for id in ["a", "b"] {
        assert_eq!(
            call("task_transition", step(id, "pass"))["landing"]["status"],
            "landed"
        );
    }
    call("dag_merge", json!({"namespace_id": "p", "dag_id": "d"}));
    assert_eq!(
        (read(f.repo.join("a.txt")), read(f.repo.join("b.txt"))),
        ("a".into(), "b".into())
    );
    assert_eq!(
        f.git(&["status", "--porcelain", "--untracked-files=no"]),
        ""
    );
    assert!(worktrees.iter().all(|worktree| !worktree.exists()));
    f.git(&["fsck"]);
}

/// Asserts that tasks can be delivered and merged in a repository that the test has prepared.
fn assert_delivery_works(f: &Fixture) {
    f.make_project(&two_tasks());
    deliver_both(f, &mut |tool, arguments| f.call(tool, arguments));
}

#[test]
fn a_short_soak_ends_clean() {
    for (squash, reuse) in [(false, false), (true, true)] {
        eprintln!(
            "{}",
            soak::run(soak::Plan {
                servers: 4,
                tasks: 20,
                kills: 10,
                seed: 7,
                squash,
                reuse
            })
        );
    }
}
