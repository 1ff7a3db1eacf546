//! Taking over a database of the Go release. Nothing is checked against today's rules, and no repository is touched.

pub(super) mod format4;
mod memory;
mod plan;
mod row;
mod work;

use self::row::{OldRow, Source};
use super::Tx;
use super::column::only;
use crate::error::Result;
use crate::model::Namespace;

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

/// Moves the Go tables aside, lets `create_schema` make ours, and carries the rows over.
/// A table that we do not know stays, under the prefix `go_`.
pub(super) fn take_over(tx: &Tx, create_schema: impl FnOnce() -> Result<()>) -> Result<()> {
    let tables = "SELECT name FROM pragma_table_list
                  WHERE schema = 'main' AND type = 'table' AND name NOT GLOB 'sqlite_*'";
    for table in tx.all(tables, [], only::<String>)? {
        let table = table.replace('"', "\"\"");
        tx.connection
            .execute_batch(&format!("ALTER TABLE \"{table}\" RENAME TO \"go_{table}\""))?;
    }
    create_schema()?;

    let mut namespaces = Vec::new();
    row::each(tx, "go_namespaces", None, |old| {
        namespaces.push(namespace(old));
        Ok(())
    })?;
    // Going by namespace leaves behind the rows of deleted ones.
    for namespace in &namespaces {
        tx.save_namespace(namespace)?;
        let source = Source {
            tx,
            ns: &namespace.id,
        };
        plan::carry_over(&source, namespace)?;
        memory::carry_over(&source)?;
    }
    memory::continue_doc_ids(tx)?;

    for table in GO_TABLES {
        tx.connection
            .execute_batch(&format!("DROP TABLE IF EXISTS go_{table}"))?;
    }
    Ok(())
}

fn namespace(old: &OldRow) -> Namespace {
    let (created_at, updated_at) = old.times();
    Namespace {
        id: old.id("id"),
        name: old.text("name"),
        metadata: old.map("metadata"),
        created_at,
        updated_at,
    }
}
