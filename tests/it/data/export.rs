//! What an export includes, and what it must leave out.

use std::fs;
use std::path::Path;

use rusqlite::Connection;
use rusqlite::types::Value as Cell;

use super::{GO, LATER_GO, assert_contains, assert_private, with_database};
use crate::support::*;

/// The tables and columns that are not exported. All others must survive an export and import
/// unchanged.
const NOT_EXPORTED: &[(&str, &str)] = &[
    ("trust", "a person trusts a project where it runs"),
    (
        "check_runs",
        "a result from elsewhere would skip a check here",
    ),
    ("timed_checks", "they ran on this machine"),
    ("flakes", "they belong to the results"),
    (
        "final_reviews",
        "a verdict from elsewhere would skip a review here",
    ),
    ("workflow_runs", "only the hold travels"),
    ("workflow_records", "they hold the decisions"),
    ("workflow_payloads", "they belong to the records"),
    ("children", "processes of this machine"),
    ("live_runs", "processes of this machine"),
    ("backlog_runs", "processes of this machine"),
    ("attempts", "processes and logs of this machine"),
    ("slots", "not a project's"),
    ("emergency_stop", "not a project's"),
    ("tallies", "counted afresh"),
    ("chores", "processes of this machine"),
    ("approvals", "a pass is given where the work lands"),
    ("troubles", "the next run finds them afresh"),
    ("journal.id", "a row number"),
    ("docs.key", "a row number"),
    ("diary_entries.id", "a row number"),
];

/// Creates a project with a value in every exported column. Its task `held` waits for an approval.
pub fn fully_populated() -> Fixture {
    let f = Fixture::with_project(&[task("landed", &[])]);
    f.configure("[operations.test]\nrun = [\"git\", \"status\"]\n[review]\nchecks = [\"test\"]\n");
    f.deliver("landed");
    f.call("dag_merge", json!({"dag_id": "d"}));

    let goal = json!({"title": "下一步", "description": "Why", "context": "Where", "priority": 60, "tags": ["next"],
        "metadata": {"size": "M"}});
    f.call("goal_create", goal);
    f.call("goal_promote", json!({"goal_id": "G-1", "dag_id": "e"}));
    let rich = json!({"task_id": "held", "title": "Held", "assigned_worker": "dev", "priority": 2, "tags": ["t"],
        "description": "Two\nlines \u{2028}\u{9B}😀", "acceptance_criteria": ["works"], "output_files": ["held.txt"],
        "estimated_hours": 0.1 + 0.2, "metadata": {"namespace_id": "a caller's key"}});
    f.call(
        "task_create_batch",
        json!({"dag_id": "e", "tasks": [task("waits", &["held"]), rich, task("parked", &[])]}),
    );
    f.sql()
        .execute(
            "UPDATE tasks SET parked = 'Its set-up failed.', stage = 1 WHERE id = 'parked'",
            [],
        )
        .unwrap();
    f.ready_for_review("held", &[("held.txt", "first\n")]);
    let rework = json!({"task_id": "held", "transition": "rework", "metadata": {"actor": "rev", "reason": "Again"}});
    f.call("task_transition", rework);
    let claim = f.call(
        "task_claim",
        json!({"task_id": "held", "agent_id": "agent-1"}),
    );
    f.commit(
        Path::new(claim["worktree_path"].as_str().unwrap()),
        &[("held.txt", "second\n")],
    );
    f.submit("held");

    let gate = |node: &str| json!({"node_id": node, "type": "approval", "required_role": "owner"});
    let nodes = json!([{"node_id": "task", "type": "task"}, gate("first"), gate("second")]);
    let edges = json!([{"from": "task", "to": "first"}, {"from": "first", "to": "second"}]);
    f.call(
        "workflow_save",
        json!({"workflow": {"workflow_id": "gate", "nodes": nodes, "edges": edges}}),
    );
    let run = f.call(
        "workflow_start",
        json!({"workflow_id": "gate", "task_id": "held"}),
    );
    let run = run["run_id"].as_str().unwrap();
    f.cli_ok(&[
        "workflow",
        "approve",
        run,
        "first",
        "--role",
        "owner",
        "--comment",
        "Looks fine to me",
    ]);

    f.call(
        "task_create",
        json!({"dag_id": "e", "task_id": "asks", "title": "Asks", "assigned_worker": "dev"}),
    );
    f.call(
        "task_ask",
        json!({"task_id": "asks", "question": "Which colour?"}),
    );
    f.call(
        "dag_plan",
        json!({"plan": "# Later\n\nThe goal.\n\n## Task one: One\nWorker: dev\n"}),
    );
    // Add the data that only the runner, a huge diff or the board would store.
    let rest = r#"
        UPDATE dags SET closed_at = 1 WHERE id = 'd';
        INSERT INTO pull_requests VALUES ('p', 'd', '{"dag_id":"d","link":{"number":1,"url":"u"},"stage":"merged","pushed":"c1","remote_base":"c0","handled":["IC_1"],"outage":null}');
        UPDATE journal SET cost_usd = 0.5, run_id = 'run-1' WHERE action = 'merged';
        UPDATE plans SET request = 'do it later', answers = 'When? Later.', files = '["/plan.md"]',
            amendments = '[{"text":"do it sooner","is_reply":false,"planned_at":null}]';
        UPDATE diffs SET listing = 'held.txt +1 -0' WHERE task_id = 'held';
        INSERT INTO comments VALUES ('p', 'task held', 'remark', 'Half a thought', 'null', 0),
            ('p', 'task held', 'line', 'Why?', '{"commit":"c0","path":"held.txt","line":1,"is_removed":false,"code":"first"}', 1)"#;
    f.sql().execute_batch(rest).unwrap();

    f.call("doc_write", json!({}));
    f.call("doc_write", json!({"section": "s", "path": "a.md", "title": "Notes", "content": "数据库", "tags": ["t"]}));
    f.call("doc_delete", json!({"id": 1}));
    let handbook = json!({"worker_id": "dev", "scope": "all", "tech_stack": ["sql"], "title": "T", "content": "C",
        "pitfalls": [{"problem": "P"}]});
    f.call("worker_handbook_write", handbook);
    f.call(
        "worker_diary_write",
        json!({"worker_id": "dev2", "date": "2026-01-02", "content": "Read", "tags": ["t"]}),
    );
    f.call(
        "leader_diary_write",
        json!({"date": "2026-01-02", "type": "note", "content": "Planned"}),
    );
    f
}

fn imported(export: &str) -> Fixture {
    let f = Fixture::new();
    f.write(&f.dir, &[("in.jsonl", export)]);
    f.cli_ok(&["import", "in.jsonl"]);
    f
}

/// Returns each `table.column` with its sorted values.
fn columns(database: &Path) -> Vec<(String, Vec<String>)> {
    let db = Connection::open(database).unwrap();
    let all = "SELECT t.name, c.name FROM pragma_table_list t, pragma_table_info(t.name) c
               WHERE t.type IN ('table', 'virtual') AND t.name NOT GLOB 'sqlite_*' ORDER BY 1, 2";
    let mut all = db.prepare(all).unwrap();
    let names = all
        .query_map([], |row| {
            Ok((row.get::<_, String>(0)?, row.get::<_, String>(1)?))
        })
        .unwrap();
    let values = |(table, column): (String, String)| {
        let mut select = db
            .prepare(&format!("SELECT \"{column}\" FROM {table} ORDER BY 1"))
            .unwrap();
        let cells = select.query_map([], |row| row.get::<_, Cell>(0)).unwrap();
        (
            format!("{table}.{column}"),
            cells.map(|cell| format!("{:?}", cell.unwrap())).collect(),
        )
    };
    names.map(Result::unwrap).map(values).collect()
}

#[test]
fn every_column_is_exported_unless_it_is_listed_as_excluded() {
    let source = fully_populated();
    let target = imported(&source.cli_ok(&["export"]));
    source
        .sql()
        .execute(
            "DELETE FROM journal WHERE action IN ('approved', 'denied')",
            [],
        )
        .unwrap();
    let blank = [
        "Null",
        "Integer(0)",
        "Real(0.0)",
        r#"Text("")"#,
        r#"Text("[]")"#,
        r#"Text("{}")"#,
    ];
    for ((name, before), (_, after)) in columns(&source.db).into_iter().zip(columns(&target.db)) {
        if !NOT_EXPORTED
            .iter()
            .any(|(listed, _)| name == *listed || name.starts_with(&format!("{listed}.")))
        {
            let is_filled = before.iter().any(|value| !blank.contains(&value.as_str()));
            assert!(
                is_filled,
                "give {name} a value in fully_populated(), or list it in NOT_EXPORTED"
            );
            assert_eq!(
                after, before,
                "{name} is lost or changed by export and import"
            );
        }
    }
    assert_eq!(
        target.call("project_report", json!({})),
        source.call("project_report", json!({}))
    );
}

#[test]
fn export_import_export_gives_the_same_bytes() {
    let ours = fully_populated();
    let go = with_database(&[GO, LATER_GO]);
    for (f, project) in [(&ours, "p"), (&go, "p"), (&go, "attic")] {
        let path = f.dir.join(format!("{project}.jsonl"));
        f.cli_ok(&["export", "--project", project, path.to_str().unwrap()]);
        assert_private(&path);
        let first = fs::read_to_string(path).unwrap();
        assert!(
            !first.contains(['\u{2028}', '\u{9B}']),
            "editors and terminals would act on these"
        );
        assert_eq!(
            imported(&first).cli_ok(&["export", "--project", project]),
            first
        );
    }
}

#[test]
fn an_import_brings_the_hold_but_no_decision_and_no_trust() {
    let source = fully_populated();
    let export = source.cli_ok(&["export"]);
    let has_decision = |f: &Fixture| {
        f.snapshot()
            .iter()
            .any(|row| row.contains("Looks fine to me"))
    };
    let target = imported(&export);
    assert!(has_decision(&source) && !has_decision(&target));
    assert_contains(
        &target.call("workflow_list", json!({}))["runs"],
        json!([{"state": "cancelled"}]),
    );
    target.call(
        "task_create",
        json!({"task_id": "new", "title": "New", "dag_id": "e", "assigned_worker": "dev"}),
    );
    source.configure(
        "[operations.prepare]\nrun = [\"git\", \"status\"]\n[worktree]\nsetup = [\"prepare\"]\n",
    );
    target.refused("config_untrusted", "task_claim", json!({"task_id": "new"}));

    Run::of(
        target
            .command(&["trust", "--yes"])
            .current_dir(&source.repo),
    )
    .ok();
    target.refused(
        "held_by_workflow",
        "task_transition",
        json!({"task_id": "held", "transition": "pass"}),
    );
}

#[test]
fn work_in_progress_continues_after_an_import() {
    let f = Fixture::with_project(&[task("a", &[]), task("b", &["a"])]);
    let worktree = f.start("a");
    f.write(&f.dir, &[("p.jsonl", &f.cli_ok(&["export"]))]);
    f.restart();
    fs::remove_file(&f.db).unwrap();
    assert!(f.cli_ok(&["import", "../p.jsonl"]).contains("2 tasks"));
    f.commit(worktree, &[("a.txt", "a\n")]);
    f.submit("a");
    f.transition("a", "pass");
    f.deliver("b");
    assert_eq!(f.files("feat/d"), ["README.md", "a.txt", "b.txt"]);
}
