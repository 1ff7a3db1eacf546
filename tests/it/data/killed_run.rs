//! A run that was killed under release 0.4.0 continues after the upgrade.
//!
//! That release wrote the fixture. Its DAG `earlier` has passed the final review. In the DAG
//! `limits`, each task is named for its state: `landed`, `working`, `reviewing`, `asks` and `waiting`.

use std::fs::File;

use super::{assert_contains, with_database};
use crate::support::*;

const DATABASE: &str = include_str!("../../fixtures/agentflow-0.4.0-killed.sql");
const REPOSITORY: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/tests/fixtures/agentflow-0.4.0-killed.fast-import"
);
const WORKING: &str = "limits-working-fb541f0d8504";
const WORKTREES: [&str; 3] = [
    WORKING,
    "limits-reviewing-fa4dcd031c2e",
    "limits-asks-b6ee5403ae41",
];

/// The script that the fixture's runtime starts. Its planner leaves out the task `waiting`.
const AGENT: &str = r###"echo "$AGENTFLOW_ROLE $AGENTFLOW_TASK_ID" >> "$HOME/starts"
cat > "$HOME/$AGENTFLOW_ROLE-$AGENTFLOW_TASK_ID"
case $AGENTFLOW_ROLE in
planner) printf '# Limits\n\n## Task asks: Choose the window\n\n## Task key: Use the key\n';;
worker) echo done > "$AGENTFLOW_TASK_ID.txt";;
reviewer) echo '{"decision": "pass", "reason": "Fine."}';;
esac"###;

/// Restores the database, the repository and the tasks' worktrees, and answers the open question.
fn restored() -> Fixture {
    let f = with_database(&[DATABASE]);
    f.git_in(&f.dir, &["init", "-q", "-b", "main", "repo"]);
    let mut import = f.program("git");
    import.args(["-C", "repo", "fast-import", "--quiet"]);
    Run::of(import.stdin(File::open(REPOSITORY).unwrap())).ok();
    f.git(&["reset", "-q", "--hard"]);
    for name in WORKTREES {
        let path = format!("../.agentflow-worktrees/repo/{name}");
        let branch = format!("agentflow-{name}");
        f.git(&["worktree", "add", "-q", &path, &branch]);
        let notes = f.repo.join(".git/worktrees").join(name);
        let files = [
            ("agentflow-notes/ours", ""),
            ("agentflow-notes/holder", &branch),
        ];
        f.write(notes, &files);
    }
    let draft = format!(".agentflow-worktrees/repo/{WORKING}/draft.txt");
    f.write(&f.dir, &[(&draft, "half\n"), ("agent", AGENT)]);
    f.cli_ok(&["task", "answer", "asks", "One minute"]);
    f
}

fn note(f: &Fixture, name: &str) -> String {
    std::fs::read_to_string(f.home.join(name)).unwrap_or_default()
}

#[test]
fn the_run_continues_and_repeats_no_finished_work() {
    let f = restored();
    f.cli_ok(&["run", "--dag", "earlier"]);
    assert_eq!(note(&f, "starts"), "");

    f.cli_ok(&["run", "limit each key to ten requests a second"]);
    let starts = note(&f, "starts");
    let mut workers: Vec<_> = starts
        .lines()
        .filter_map(|line| line.strip_prefix("worker limits-"))
        .collect();
    workers.sort();
    assert_eq!(workers, ["asks", "waiting", "working"]);
    assert!(!starts.contains("planner"), "{starts}");
    assert!(note(&f, "worker-limits-asks").contains("One minute"));
    let files = f.files("feat/limits");
    for name in ["draft.txt", "limits-landed.txt", "limits-reviewing.txt"] {
        assert!(files.iter().any(|file| file == name), "{files:?}");
    }
    let report = f.cli_ok(&["dag", "report", "limits", "--json"]);
    assert_contains(
        &serde_json::from_str(&report).unwrap(),
        json!({"done_tasks": 5, "cost_usd": 1.5}),
    );
}

#[test]
fn an_amendment_revises_the_plan_that_the_old_release_stored() {
    let f = restored();
    f.cli_ok(&["amend", "--dag", "limits", "limit by API key"]);
    assert_eq!(
        ["working", "reviewing", "waiting", "key"].map(|id| f.state(&format!("limits-{id}"))),
        ["done", "done", "cancelled", "done"]
    );
}
