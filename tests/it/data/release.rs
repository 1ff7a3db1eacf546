//! Databases and exports written by earlier releases must still open completely.

use std::fmt::Write;
use std::fs;

use rusqlite::Connection;

use super::export::fully_populated;
use super::{assert_contains, with_database};
use crate::support::*;

/// For each release that changed a format: its database, and its export of the project in it.
const RELEASES: &[(&str, &str)] = &[
    (
        include_str!("../../fixtures/agentflow-0.3.0.sql"),
        include_str!("../../fixtures/agentflow-0.3.0.jsonl"),
    ),
    (
        include_str!("../../fixtures/agentflow-0.4.0.sql"),
        include_str!("../../fixtures/agentflow-0.4.0.jsonl"),
    ),
    (
        include_str!("../../fixtures/agentflow-0.5.0.sql"),
        include_str!("../../fixtures/agentflow-0.5.0.jsonl"),
    ),
];

/// The same for the run that `killed_run.rs` describes.
const KILLED_RUN: (&str, &str) = (
    include_str!("../../fixtures/agentflow-0.4.0-killed.sql"),
    include_str!("../../fixtures/agentflow-0.4.0-killed.jsonl"),
);

fn texts(db: &Connection, query: &str) -> Vec<String> {
    db.prepare(query)
        .unwrap()
        .query_map([], |row| row.get(0))
        .unwrap()
        .map(Result::unwrap)
        .collect()
}

/// Returns the statements that created the schema, except those that SQLite and the search index
/// run by themselves.
fn schema(db: &Connection) -> Vec<String> {
    let query = "SELECT sql FROM sqlite_schema
                 WHERE sql NOT NULL AND name NOT GLOB 'sqlite_*'
                   AND name NOT IN (SELECT name FROM pragma_table_list WHERE type = 'shadow')";
    texts(db, query)
        .iter()
        .map(|statement| statement.replace('\r', ""))
        .collect()
}

fn placed(f: &Fixture, export: &str) -> String {
    export.replace("@DIR@", &f.dir.to_str().unwrap().replace('\\', "/"))
}

fn records(f: &Fixture, export: &str) -> Value {
    placed(f, export)
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
        .collect()
}

/// Asserts that the database has every record of the `released` export. Tasks and their history are
/// compared as tools show them, because their stored form has changed.
fn assert_has_all_of(f: &Fixture, released: &str) {
    let released = records(f, released);
    let today = records(f, &f.cli_ok(&["export", "--project", "p"]));
    let of_kind = |records: &Value, kind: &str| -> Vec<Value> {
        records
            .as_array()
            .unwrap()
            .iter()
            .filter_map(|record| record.get(kind).cloned())
            .collect()
    };
    for kind in [
        "project",
        "worker",
        "goal",
        "dag",
        "diff",
        "doc",
        "handbook",
        "diary",
        "leader_day",
        "workflow",
        "plan",
    ] {
        assert_contains(
            &json!(of_kind(&today, kind)),
            json!(of_kind(&released, kind)),
        );
    }
    let journal = of_kind(&released, "journal");
    assert!(
        journal
            .iter()
            .all(|entry| of_kind(&today, "journal").contains(entry))
    );
    let tasks = of_kind(&released, "task");
    let events = of_kind(&released, "event");
    assert_eq!(of_kind(&today, "task").len(), tasks.len());
    for (mut task, stored) in tasks.into_iter().zip(of_kind(&today, "task")) {
        let Some(agent) = task.as_object_mut().unwrap().remove("agent_id") else {
            assert_contains(&stored, task);
            continue;
        };
        let id = task["id"].clone();
        let work = task.as_object_mut().unwrap().remove("work").unwrap();
        task.as_object_mut()
            .unwrap()
            .retain(|_, value| !value.is_null());
        task["worker_agent_id"] = agent;
        // Replies show a whole number of hours without a fraction.
        assert_eq!(
            task.as_object_mut()
                .unwrap()
                .remove("estimated_hours")
                .as_ref(),
            stored.get("estimated_hours")
        );
        assert_contains(&f.call("task_get", json!({"task_id": id})), task);
        for (was, is) in [
            ("/checkout", "/checkout"),
            ("/review/commit", "/review/commit"),
            ("/review/base", "/review/base"),
            ("/landed_commit", "/landed_commit"),
            ("/held_since", "/holder/since"),
            ("/seen_at", "/holder/seen_at"),
        ] {
            assert_eq!(
                stored["work"].pointer(is),
                work.pointer(was),
                "{was} of {id}"
            );
        }
        let own: Vec<&Value> = events
            .iter()
            .filter(|event| event["task_id"] == id)
            .collect();
        assert_eq!(
            f.call("task_history", json!({"task_id": id}))["history"],
            json!(own)
        );
    }
}

#[test]
fn a_released_database_opens_whole() {
    for (database, export) in RELEASES {
        let f = with_database(&[database]);
        assert_has_all_of(&f, export);
        assert_eq!(f.call("doc_search", json!({"query": "数据库"}))["total"], 1);
        let run = &f.call("workflow_list", json!({}))["runs"][0]["run_id"];
        f.cli_ok(&["workflow", "verify", run.as_str().unwrap()]);
    }
}

#[test]
fn journal_entries_without_an_actors_kind_get_it_from_the_name() {
    let entries = ["a person", "runner", "run-1", "dev", ""].map(|actor| {
        format!(
            "INSERT INTO journal (namespace_id, action, at, actor_kind, actor, reason, metadata)
             VALUES ('p', 'freed', 1, '', '{actor}', 'old', '{{}}');"
        )
    });
    let f = with_database(&[RELEASES[1].0, &entries.concat()]);
    let export = records(&f, &f.cli_ok(&["export", "--project", "p"]));
    let entries = export
        .as_array()
        .unwrap()
        .iter()
        .map(|line| &line["journal"]);
    let actors: Value = entries
        .filter(|entry| entry["author"]["reason"] == "old")
        .map(|entry| entry["author"]["actor"].clone())
        .collect();
    assert_eq!(
        actors,
        json!(["person", "runner", {"run": "run-1"}, {"agent": "dev"}, "unnamed"])
    );
}

#[test]
#[cfg(target_os = "linux")]
fn the_start_times_that_release_0_3_stored_as_text_become_seconds() {
    let children = r#"INSERT INTO children (dir, process_group) VALUES
        ('', '{"pid":7,"started":"a-boot-id/12345"}'),
        ('', '{"pid":8,"started":"Tue Jan  6 10:00:00 2026"}'),
        ('', '{"pid":9,"started":42}');"#;
    let f = with_database(&[RELEASES[1].0, children]);
    f.call("namespace_list", json!({}));
    let stat = fs::read_to_string("/proc/stat").unwrap();
    let boot = stat.lines().find_map(|line| line.strip_prefix("btime "));
    let started = boot.unwrap().parse::<u64>().unwrap() + 123;
    assert_eq!(
        texts(
            &f.sql(),
            "SELECT process_group -> 'started' FROM children ORDER BY id"
        ),
        [&started.to_string(), "null", "42"]
    );
}

#[test]
fn the_problems_and_failed_checks_of_release_0_4_get_their_new_forms() {
    let rows = r#"DELETE FROM troubles;
        INSERT INTO troubles VALUES
            ('p', 'd', 'halted', 'Rejected.', 'agentflow run --retry --dag d', NULL, 1),
            ('p', 'd', 'red', 'Fails.', 'agentflow task add --dag d TITLE', NULL, 1);
        INSERT INTO check_runs VALUES
            (901, 'p', 'x', '', 1, '{"failure":{"output":"t failed (timed out):\none\ntwo"}}'),
            (902, 'p', 'y', '', 1, '{"failure":{"output":"t printed nothing."}}'),
            (903, 'p', 'z', '', 1, '{"failure":null}');"#;
    let f = with_database(&[RELEASES[1].0, rows]);
    f.call("namespace_list", json!({}));
    let stored = |query| -> Value {
        let parse = |text: &String| serde_json::from_str::<Value>(text).unwrap();
        texts(&f.sql(), query).iter().map(parse).collect()
    };
    assert_eq!(
        stored("SELECT action FROM troubles ORDER BY kind"),
        json!([
            {"type": "run_dag", "dag_id": "d", "retry": true},
            {"type": "add_task", "dag_id": "d"},
        ])
    );
    assert_eq!(
        stored("SELECT run -> 'failure' FROM check_runs WHERE number > 900 ORDER BY number"),
        json!([
            {"summary": "t failed (timed out):", "output": "one\ntwo"},
            {"summary": "t printed nothing.", "output": ""},
            null,
        ])
    );
}

#[test]
fn the_database_of_a_killed_run_opens_whole() {
    assert_has_all_of(&with_database(&[KILLED_RUN.0]), KILLED_RUN.1);
}

#[test]
fn a_released_export_imports_whole() {
    for (_, export) in RELEASES.iter().chain([&KILLED_RUN]) {
        let f = Fixture::new();
        f.write(&f.dir, &[("old.jsonl", &placed(&f, export))]);
        f.cli_ok(&["import", "old.jsonl"]);
        assert_has_all_of(&f, export);
    }
}

#[test]
fn a_released_database_ends_up_with_the_schema_of_a_new_one() {
    for (database, _) in RELEASES {
        let [new, upgraded] = [Fixture::new(), with_database(&[database])].map(|f| {
            f.call("namespace_list", json!({}));
            schema(&f.sql())
        });
        assert_eq!(
            upgraded, new,
            "a released migration was edited; before a release, run write_release_fixtures"
        );
    }
}

#[test]
#[ignore = "writes to tests/fixtures; run it for a release that changes a format"]
fn write_release_fixtures() {
    let f = fully_populated();
    let version = env!("CARGO_PKG_VERSION");
    let db = f.sql();
    let mut dump = format!(
        "-- The database of agentflow {version}, written by the test write_release_fixtures.\n"
    );
    for pragma in ["application_id", "user_version"] {
        let value: i64 = db
            .pragma_query_value(None, pragma, |row| row.get(0))
            .unwrap();
        writeln!(dump, "PRAGMA {pragma} = {value};").unwrap();
    }
    schema(&db)
        .iter()
        .for_each(|statement| writeln!(dump, "{statement};").unwrap());
    let tables = "SELECT name FROM pragma_table_list
                  WHERE type IN ('table', 'virtual') AND name NOT GLOB 'sqlite_*' ORDER BY name";
    for table in texts(&db, tables) {
        let mut columns = texts(
            &db,
            &format!("SELECT name FROM pragma_table_info('{table}')"),
        );
        if table == "doc_index" {
            columns.insert(0, "rowid".into());
        }
        let values = columns
            .iter()
            .map(|name| format!("quote(\"{name}\")"))
            .collect::<Vec<_>>()
            .join(", ");
        for row in texts(
            &db,
            &format!("SELECT concat_ws(', ', {values}) FROM {table}"),
        ) {
            writeln!(
                dump,
                "INSERT INTO {table} ({}) VALUES ({row});",
                columns.join(", ")
            )
            .unwrap();
        }
    }
    for (extension, text) in [("sql", dump), ("jsonl", f.cli_ok(&["export"]))] {
        let path = format!(
            "{}/tests/fixtures/agentflow-{version}.{extension}",
            env!("CARGO_MANIFEST_DIR")
        );
        fs::write(path, text.replace(f.dir.to_str().unwrap(), "@DIR@")).unwrap();
    }
}
