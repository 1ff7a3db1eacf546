//! Creating and opening the database file.

use std::fs;
use std::path::PathBuf;

use rusqlite::Connection;

use super::{GO, assert_private, build, names_in, namespace, number_in};
use crate::support::*;

/// Starts a server on the default database, and also returns that database's path.
fn default_server(f: &Fixture) -> (Client, PathBuf) {
    let mut command = f.command(&["stdio"]);
    command.env_remove("AGENTFLOW_DB_PATH");
    let data = if cfg!(target_os = "macos") {
        "Library/Application Support"
    } else {
        ".local/share"
    };
    (
        Client::start(command),
        f.home.join(data).join("agentflow/agentflow.db"),
    )
}

fn namespaces(server: &mut Client) -> String {
    column(
        &server.call("namespace_list", json!({}))["namespaces"],
        "id",
    )
    .join(" ")
}

#[test]
#[cfg_attr(
    windows,
    ignore = "Windows does not take the data directory from the environment"
)]
fn a_new_database_its_log_and_its_folder_are_private() {
    let f = Fixture::new();
    let (mut server, path) = default_server(&f);
    server.call("namespace_create", json!({"id": "p", "name": "P"}));
    for file in [
        path.clone(),
        path.with_extension("db-wal"),
        path.with_extension("db-shm"),
    ] {
        assert_private(&file);
    }
    assert_private(path.parent().unwrap());
}

#[test]
#[cfg_attr(
    windows,
    ignore = "Windows does not take the data directory from the environment"
)]
fn the_go_default_is_copied_in_once_and_left_as_it_was() {
    let f = Fixture::new();
    let old = f.dir.join("tmp/agentflow.db");
    build(&f, &old, &[GO]);
    let before = fs::read(&old).unwrap();
    assert_eq!(
        f.call("namespace_list", json!({}))["total"],
        0,
        "a database named by the user inherits nothing"
    );

    let (mut server, _) = default_server(&f);
    assert_eq!(namespaces(&mut server), "attic p");
    assert_eq!(
        server.call("doc_write", json!({"namespace_id": "p"}))["id"],
        12
    );
    server.call(
        "namespace_delete",
        json!({"namespace_id": "attic", "confirm": true}),
    );
    server.close();
    assert_eq!(namespaces(&mut default_server(&f).0), "p");
    assert!(fs::read(&old).unwrap() == before);
}

#[test]
#[cfg(unix)]
fn what_someone_else_may_have_put_in_the_temp_directory_is_not_copied_in() {
    let linked = Fixture::new();
    let garbled = Fixture::new();
    let given_away = Fixture::new();
    let old = |f: &Fixture| f.dir.join("tmp/agentflow.db");
    build(&linked, &linked.db, &[GO]);
    std::os::unix::fs::symlink(&linked.db, old(&linked)).unwrap();
    fs::write(old(&garbled), "notes").unwrap();
    build(&given_away, &old(&given_away), &[GO]);
    // Only root can change a file's owner.
    let given_away = std::os::unix::fs::chown(old(&given_away), Some(54321), None)
        .ok()
        .map(|()| given_away);
    for f in [linked, garbled].into_iter().chain(given_away) {
        assert_eq!(namespaces(&mut default_server(&f).0), "");
    }
}

#[track_caller]
fn assert_refused_untouched(f: &Fixture, cause: &str) {
    let look = || {
        (
            fs::read(&f.db).unwrap(),
            f.db.metadata().unwrap().permissions(),
            names_in(&f.dir, ""),
        )
    };
    let before = look();
    let refusal = f
        .try_call("namespace_create", json!({"id": "x", "name": "X"}))
        .unwrap_err();
    assert_eq!(
        refusal
            .mentions(&[cause, f.db.to_str().unwrap(), "AGENTFLOW_DB_PATH"])
            .code,
        "storage"
    );
    f.restart();
    assert!(look() == before, "the file or its folder changed");
}

#[test]
fn a_newer_database_is_refused_untouched() {
    let f = namespace();
    f.restart();
    f.sql().pragma_update(None, "user_version", 900).unwrap();
    assert_refused_untouched(&f, "newer agentflow");
}

#[test]
fn a_foreign_file_is_refused_untouched() {
    for script in [
        "CREATE TABLE recipes (name TEXT);",
        "CREATE TABLE recipes (name TEXT); PRAGMA user_version = 2;",
        "CREATE TABLE namespaces (prefix TEXT, uri TEXT);",
        "PRAGMA application_id = 77; PRAGMA user_version = 900;",
    ] {
        let f = Fixture::new();
        Connection::open(&f.db)
            .unwrap()
            .execute_batch(script)
            .unwrap();
        assert_refused_untouched(&f, "not an agentflow database");
    }
    let f = Fixture::new();
    fs::write(&f.db, "A shopping list.\n").unwrap();
    assert_refused_untouched(&f, "not an agentflow database");
}

#[test]
fn processes_that_create_the_database_together_share_one() {
    let f = Fixture::new();
    let mut clients: Vec<Client> = (0..8).map(|_| f.client()).collect();
    for (n, client) in clients.iter_mut().enumerate() {
        client.send_call(
            "namespace_create",
            json!({"id": n.to_string(), "name": "N"}),
        );
    }
    for client in &mut clients {
        payload(&client.receive()).unwrap();
    }
    assert_eq!(number_in(&f.db, "SELECT count(*) FROM namespaces"), 8);
    assert_eq!(names_in(&f.dir, ".agentflow"), [""; 0]);
}
