//! Project memory, the backlog, and the database as a file: opening, upgrading, backup, export and
//! import.

mod backup;
mod diaries;
mod docs;
mod export;
mod goals;
mod handbooks;
mod import;
mod killed_run;
mod opening;
mod release;
mod search;
mod upgrade;

use std::path::Path;

use rusqlite::Connection;

use crate::support::*;

const GO: &str = include_str!("../../fixtures/go-0.2.1.sql");
const LATER_GO: &str = include_str!("../../fixtures/go-0.2.9.sql");

/// Creates the namespace `p` with the workers `dev` and `dev2`, and no repository.
fn namespace() -> Fixture {
    let f = Fixture::new();
    f.call("namespace_create", json!({"id": "p", "name": "P"}));
    for id in ["dev", "dev2"] {
        f.call(
            "worker_register",
            json!({"worker_id": id, "name": id, "prompt_template": "Work."}),
        );
    }
    f
}

/// Builds a database at `path` from fixture scripts.
fn build(f: &Fixture, path: &Path, scripts: &[&str]) {
    let dir = f.dir.to_str().unwrap().replace('\\', "/");
    let script = format!(
        "PRAGMA foreign_keys = OFF; BEGIN; {} COMMIT;",
        scripts.concat().replace("@DIR@", &dir)
    );
    Connection::open(path)
        .unwrap()
        .execute_batch(&script)
        .unwrap();
}

fn with_database(scripts: &[&str]) -> Fixture {
    let f = Fixture::new();
    build(&f, &f.db, scripts);
    f
}

/// Asserts that `value` contains `expected`. Objects may have extra keys, but lists may not have
/// extra items.
#[track_caller]
fn assert_contains(value: &Value, expected: Value) {
    fn contains(value: &Value, expected: &Value) -> bool {
        match (value, expected) {
            (Value::Object(has), Value::Object(wants)) => wants
                .iter()
                .all(|(key, want)| has.get(key).is_some_and(|value| contains(value, want))),
            (Value::Array(has), Value::Array(wants)) => {
                has.len() == wants.len()
                    && has
                        .iter()
                        .zip(wants)
                        .all(|(value, want)| contains(value, want))
            }
            _ => value == expected,
        }
    }
    assert!(
        contains(value, &expected),
        "expected {expected:#}\nin {value:#}"
    );
}

/// Returns the sorted names in `dir` that start with `prefix`.
fn names_in(dir: &Path, prefix: &str) -> Vec<String> {
    let names = std::fs::read_dir(dir)
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<String> = names.filter(|name| name.starts_with(prefix)).collect();
    names.sort();
    names
}

fn number_in(database: &Path, query: &str) -> i64 {
    Connection::open(database)
        .unwrap()
        .query_row(query, [], |row| row.get(0))
        .unwrap()
}

/// Asserts that the command fails, names `cause`, and leaves the database as it was.
#[track_caller]
fn assert_fails(f: &Fixture, args: &[&str], cause: &str) {
    f.call("namespace_list", json!({}));
    let before = f.snapshot();
    let run = f.cli(args);
    assert!(
        run.code == 1 && run.stderr.contains(cause) && run.stderr.contains("hint: "),
        "{cause:?} in {run:?}"
    );
    assert_eq!(f.snapshot(), before);
}

#[cfg(unix)]
#[track_caller]
fn assert_private(path: &Path) {
    use std::os::unix::fs::PermissionsExt;
    assert_eq!(
        path.metadata().unwrap().permissions().mode() & 0o077,
        0,
        "{}",
        path.display()
    );
}

#[cfg(not(unix))]
#[track_caller]
fn assert_private(path: &Path) {
    assert!(path.exists(), "{}", path.display());
}
