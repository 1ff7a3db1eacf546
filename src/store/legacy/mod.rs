//! Converts a database written by the Go release to the current schema.
//!
//! Rows are copied even if they break today's validation rules, so that no data is lost. The
//! conversion does not touch any git repository. `format4` is separate: it upgrades the records that
//! release 0.3 stored.

pub(super) mod format4;
mod memory;
mod plan;
mod row;
mod work;

use self::row::{GoRow, GoTables};
use super::Tx;
use super::column::first_column;
use crate::error::Result;
use crate::model::Namespace;

/// The tables of the Go release that are converted and then dropped.
const GO_TABLES: [&str; 10] = [
    "namespaces",
    "workers",
    "dags",
    "tasks",
    "events",
    "goals",
    "project_docs",
    "worker_handbooks",
    "worker_diaries",
    "leader_diaries",
];

/// Converts a Go database in place, inside the caller's transaction:
///
/// 1. Rename every existing table by adding the prefix `go_`.
/// 2. Call `create_schema` to create the current tables.
/// 3. Copy the rows of each namespace into the new tables.
/// 4. Drop the Go tables. A table that is not in [`GO_TABLES`] remains, with its `go_` prefix.
pub(super) fn convert_go_database(
    tx: &Tx,
    create_schema: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let tables = "SELECT name FROM pragma_table_list
                  WHERE schema = 'main' AND type = 'table' AND name NOT GLOB 'sqlite_*'";
    for table in tx.query_all(tables, [], first_column::<String>)? {
        let table = table.replace('"', "\"\"");
        tx.connection
            .execute_batch(&format!("ALTER TABLE \"{table}\" RENAME TO \"go_{table}\""))?;
    }
    create_schema()?;

    let mut namespaces = Vec::new();
    row::for_each_row(tx, "go_namespaces", None, |old| {
        namespaces.push(namespace(old));
        Ok(())
    })?;
    // Copying one namespace at a time skips the rows that deleted namespaces left behind.
    for namespace in &namespaces {
        tx.save_namespace(namespace)?;
        let source = GoTables {
            tx,
            ns: &namespace.id,
        };
        plan::copy_rows(&source, namespace)?;
        memory::copy_rows(&source)?;
    }
    memory::continue_doc_ids(tx)?;

    for table in GO_TABLES {
        tx.connection
            .execute_batch(&format!("DROP TABLE IF EXISTS go_{table}"))?;
    }
    Ok(())
}

fn namespace(old: &GoRow) -> Namespace {
    let (created_at, updated_at) = old.times();
    Namespace {
        id: old.id("id"),
        name: old.text("name"),
        metadata: old.map("metadata"),
        created_at,
        updated_at,
    }
}
