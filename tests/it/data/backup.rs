//! `agentflow backup`.

use std::fs;

use super::{assert_contains, assert_fails, assert_private, names_in, namespace, number_in};
use crate::support::*;

#[test]
fn a_backup_taken_under_a_running_server_is_a_database_that_works() {
    let f = namespace();
    f.call("doc_write", json!({"title": "Still in the log"}));
    assert!(f.cli_ok(&["backup", "it's 备份.db"]).contains("1 project"));
    f.call("doc_write", json!({"title": "Too late for the log"}));
    let backup = f.dir.join("it's 备份.db");
    assert_private(&backup);

    let restored = Fixture::new();
    fs::copy(&backup, &restored.db).unwrap();
    let hits = restored.call("doc_search", json!({"query": "the log"}));
    assert_contains(&hits["results"], json!([{"title": "Still in the log"}]));
    assert_eq!(
        number_in(
            &restored.db,
            "SELECT journal_mode = 'wal' FROM pragma_journal_mode"
        ),
        1
    );
}

#[test]
fn neither_a_backup_nor_an_export_overwrites_anything() {
    let f = namespace();
    f.write(&f.dir, &[("notes.txt", "mine")]);
    for command in [&["backup"][..], &["export", "--project", "p"]] {
        for (path, cause) in [
            ("notes.txt", "exists"),
            ("agentflow.db", "exists"),
            ("home", "exists"),
            ("no/such.db", "no folder"),
        ] {
            assert_fails(&f, &[command, &[path]].concat(), cause);
        }
    }
    assert_eq!(fs::read_to_string(f.dir.join("notes.txt")).unwrap(), "mine");
    assert_eq!(names_in(&f.dir, ".agentflow"), [""; 0]);
}

#[test]
fn a_database_in_memory_gives_no_empty_backup() {
    let f = Fixture::new();
    let run = Run::of(
        f.command(&["backup", "copy.db"])
            .env("AGENTFLOW_DB_PATH", ":memory:"),
    );
    assert!(
        run.code == 1 && run.stderr.contains("memory") && !f.dir.join("copy.db").exists(),
        "{run:?}"
    );
}
