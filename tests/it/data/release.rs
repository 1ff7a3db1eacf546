//! Databases and exports as a released agentflow wrote them.

use std::fmt::Write;
use std::fs;

use rusqlite::Connection;

use super::export::lived_in;
use super::{assert_holds, with_database};
use crate::support::*;

/// For each release that changed a format: its database, and its export of the project in it.
const RELEASES: &[(&str, &str)] =
    &[(include_str!("../../fixtures/agentflow-0.3.0.sql"), include_str!("../../fixtures/agentflow-0.3.0.jsonl"))];

fn texts(db: &Connection, query: &str) -> Vec<String> {
    db.prepare(query).unwrap().query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

/// The statements that made the schema, less those that the search index runs by itself.
fn schema(db: &Connection) -> Vec<String> {
    let query = "SELECT sql FROM sqlite_schema
                 WHERE sql NOT NULL AND name NOT IN (SELECT name FROM pragma_table_list WHERE type = 'shadow')";
    texts(db, query).iter().map(|statement| statement.replace('\r', "")).collect()
}

fn records(f: &Fixture, export: &str) -> Value {
    let export = export.replace("@DIR@", &f.dir.to_str().unwrap().replace('\\', "/"));
    export.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect()
}

#[test]
fn a_released_database_opens_whole() {
    for (database, export) in RELEASES {
        let f = with_database(&[database]);
        assert_holds(&records(&f, &f.cli_ok(&["export", "--project", "p"])), records(&f, export));
        assert_eq!(f.call("doc_search", json!({"query": "数据库"}))["total"], 1);
        let run = &f.call("workflow_list", json!({}))["runs"][0]["run_id"];
        f.cli_ok(&["workflow", "verify", run.as_str().unwrap()]);
    }
}

#[test]
fn a_released_export_imports_whole() {
    for (_, export) in RELEASES {
        let f = Fixture::new();
        f.write(&f.dir, &[("old.jsonl", export)]);
        f.cli_ok(&["import", "old.jsonl"]);
        assert_holds(&records(&f, &f.cli_ok(&["export", "--project", "p"])), records(&f, export));
    }
}

#[test]
fn a_released_database_ends_up_with_the_schema_of_a_new_one() {
    for (database, _) in RELEASES {
        let [new, upgraded] = [Fixture::new(), with_database(&[database])].map(|f| {
            f.call("namespace_list", json!({}));
            schema(&f.sql())
        });
        assert_eq!(upgraded, new, "a released migration was edited; before a release, run write_release_fixtures");
    }
}

#[test]
#[ignore = "writes to tests/fixtures; run it for a release that changes a format"]
fn write_release_fixtures() {
    let (f, version) = (lived_in(), env!("CARGO_PKG_VERSION"));
    let db = f.sql();
    let mut dump = format!("-- The database of agentflow {version}, written by the test write_release_fixtures.\n");
    for pragma in ["application_id", "user_version"] {
        let value: i64 = db.pragma_query_value(None, pragma, |row| row.get(0)).unwrap();
        writeln!(dump, "PRAGMA {pragma} = {value};").unwrap();
    }
    schema(&db).iter().for_each(|statement| writeln!(dump, "{statement};").unwrap());
    let tables = "SELECT name FROM pragma_table_list
                  WHERE type IN ('table', 'virtual') AND name NOT GLOB 'sqlite_*' ORDER BY name";
    for table in texts(&db, tables) {
        let mut columns = texts(&db, &format!("SELECT name FROM pragma_table_info('{table}')"));
        if table == "doc_index" {
            columns.insert(0, "rowid".into());
        }
        let values = columns.iter().map(|name| format!("quote(\"{name}\")")).collect::<Vec<_>>().join(", ");
        for row in texts(&db, &format!("SELECT concat_ws(', ', {values}) FROM {table}")) {
            writeln!(dump, "INSERT INTO {table} ({}) VALUES ({row});", columns.join(", ")).unwrap();
        }
    }
    for (extension, text) in [("sql", dump), ("jsonl", f.cli_ok(&["export"]))] {
        let path = format!("{}/tests/fixtures/agentflow-{version}.{extension}", env!("CARGO_MANIFEST_DIR"));
        fs::write(path, text.replace(f.dir.to_str().unwrap(), "@DIR@")).unwrap();
    }
}
