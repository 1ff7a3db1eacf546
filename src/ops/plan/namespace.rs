//! The namespace tools: create, get, list, update and delete. A namespace is the database record of
//! one project.

use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::error::{Code, Error, Result};
use crate::model::text::replace_if_given;
use crate::model::{Counts, Metadata, Namespace, NamespaceId, Timestamp, check_id};
use crate::ops::Context;
use crate::ops::base::args::NamespaceArgs;
use crate::ops::base::holds;
use crate::ops::base::page::{Page, PageArgs};
use crate::ops::base::project::resolve;
use crate::store::Db;

#[derive(Default, Deserialize, JsonSchema)]
pub struct CreateArgs {
    pub id: NamespaceId,
    pub name: String,
    #[serde(default)]
    pub metadata: Metadata,
}

/// Creates a namespace. Unlike `project_init`, this does not read or change any repository.
pub fn create(cx: &Context, CreateArgs { id, name, metadata }: CreateArgs) -> Result<Namespace> {
    check_id("id", &id)?;
    let now = Timestamp::now();
    let mut namespace = Namespace {
        id,
        name,
        metadata,
        created_at: now,
        updated_at: now,
    };
    make_workdir_absolute(cx, &mut namespace);
    cx.store.write(|tx| {
        guard_new(cx, tx, &namespace)?;
        tx.save_namespace(&namespace)
    })?;
    Ok(namespace)
}

/// Makes the namespace's workdir absolute. Each server would otherwise resolve a relative path
/// against its own current directory.
fn make_workdir_absolute(cx: &Context, namespace: &mut Namespace) {
    if let Some(workdir) = namespace.workdir().filter(|workdir| workdir.is_relative()) {
        let absolute = resolve(cx, workdir).display().to_string();
        namespace
            .metadata
            .insert(Namespace::WORKDIR.into(), absolute);
    }
}

/// Returns an error if another namespace already has this id or workdir.
pub fn guard_new(cx: &Context, db: &Db, namespace: &Namespace) -> Result<()> {
    if db.find_namespace(&namespace.id)?.is_some() {
        let message = format!("The namespace {:?} already exists.", &*namespace.id);
        return Err(Error::new(
            Code::AlreadyExists,
            message,
            "To continue with that project, call project_next_steps. Otherwise, choose another id.",
        ));
    }
    guard_workdir(cx, db, namespace)
}

/// Returns an error if another namespace has the same workdir, comparing resolved paths.
pub fn guard_workdir(cx: &Context, db: &Db, namespace: &Namespace) -> Result<()> {
    let Some(workdir) = namespace.workdir().map(|workdir| resolve(cx, workdir)) else {
        return Ok(());
    };
    let has_same_workdir = |other: &Namespace| {
        other
            .workdir()
            .is_some_and(|theirs| resolve(cx, theirs) == workdir)
    };
    match db
        .namespaces()?
        .into_iter()
        .find(|other| other.id != namespace.id && has_same_workdir(other))
    {
        None => Ok(()),
        Some(other) => Err(Error::new(
            Code::AlreadyExists,
            format!(
                "{} already belongs to the namespace {:?}.",
                workdir.display(),
                &*other.id
            ),
            format!(
                "To continue with that project, call project_next_steps {{namespace_id: {:?}}}.",
                &*other.id
            ),
        )),
    }
}

pub fn get(cx: &Context, args: NamespaceArgs) -> Result<Namespace> {
    cx.store.read(|db| db.namespace(&args.namespace_id))
}

#[derive(Default, Deserialize, JsonSchema)]
pub struct ListArgs {
    #[serde(default)]
    pub workdir_contains: String,
    #[serde(flatten)]
    pub page: PageArgs,
}

/// Returns one page of the namespaces whose workdir contains `workdir_contains`, ignoring case.
pub fn list(cx: &Context, args: ListArgs) -> Result<Page> {
    let part = args.workdir_contains.to_lowercase();
    let mut namespaces = cx.store.read(|db| db.namespaces())?;
    namespaces.retain(|namespace| {
        namespace
            .workdir()
            .unwrap_or(Path::new(""))
            .to_string_lossy()
            .to_lowercase()
            .contains(&part)
    });
    Page::of(
        cx,
        "namespaces",
        &args.page,
        &namespaces,
        |namespace| json!({"id": namespace.id, "name": namespace.name}),
    )
}

#[derive(Default, Deserialize, JsonSchema)]
pub struct UpdateArgs {
    pub namespace_id: NamespaceId,
    #[serde(default)]
    pub name: String,
    #[serde(default)]
    pub metadata: Metadata,
}

/// Changes a namespace's name if one is given, and merges `metadata` into its metadata.
pub fn update(cx: &Context, args: UpdateArgs) -> Result<Namespace> {
    cx.store.write(|tx| {
        let mut namespace = tx.namespace(&args.namespace_id)?;
        let old_workdir = namespace.workdir().map(|workdir| resolve(cx, workdir));
        replace_if_given(&mut namespace.name, args.name);
        namespace.metadata.extend(args.metadata);
        make_workdir_absolute(cx, &mut namespace);
        if namespace.workdir().map(|workdir| resolve(cx, workdir)) != old_workdir {
            guard_workdir(cx, tx, &namespace)?;
        }
        namespace.updated_at = Timestamp::now();
        tx.save_namespace(&namespace)?;
        Ok(namespace)
    })
}

#[derive(Deserialize, JsonSchema)]
pub struct DeleteArgs {
    pub namespace_id: NamespaceId,
    /// "true" deletes. Ask the user first.
    pub confirm: Option<Confirmation>,
}

/// The `confirm` argument, which clients send either as a string or as a boolean.
#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Confirmation {
    Text(String),
    Flag(bool),
}

/// The reply of `namespace_delete`, with the numbers of records that were or would be deleted.
#[derive(Serialize)]
pub struct Deletion {
    #[serde(flatten)]
    outcome: DeletionOutcome,
    name: String,
    dags: usize,
    tasks: usize,
    workers: usize,
}

#[derive(Serialize)]
#[serde(untagged)]
enum DeletionOutcome {
    /// Nothing was deleted, because the call was not confirmed.
    Unconfirmed {
        warning: &'static str,
        confirm: &'static str,
        namespace: NamespaceId,
    },
    Done {
        deleted: NamespaceId,
    },
}

/// Deletes a namespace and all of its records. Without confirmation, it only reports what would be
/// deleted.
pub fn delete(
    cx: &Context,
    DeleteArgs {
        namespace_id,
        confirm,
    }: DeleteArgs,
) -> Result<Deletion> {
    cx.guard_not_spawned("delete a project")?;
    let is_confirmed = match confirm {
        Some(Confirmation::Text(text)) => text.trim().eq_ignore_ascii_case("true"),
        Some(Confirmation::Flag(flag)) => flag,
        None => false,
    };
    let describe = |db: &Db, outcome| {
        Ok(Deletion {
            outcome,
            name: db.namespace(&namespace_id)?.name,
            dags: db.dags(&namespace_id)?.len(),
            tasks: Counts::of(&db.tallies(&namespace_id)?).total(),
            workers: db.worker_ids(&namespace_id)?.len(),
        })
    };
    if !is_confirmed {
        let unconfirmed = DeletionOutcome::Unconfirmed {
            warning: "Nothing was deleted. Deleting removes these records and the project's docs, \
                      handbooks and diaries permanently. Files, worktrees and branches are kept.",
            confirm: "If the user agrees, call namespace_delete again with confirm: \"true\".",
            namespace: namespace_id.clone(),
        };
        return cx.store.read(|db| describe(db, unconfirmed));
    }
    cx.store.write(|tx| {
        let deletion = describe(
            tx,
            DeletionOutcome::Done {
                deleted: namespace_id.clone(),
            },
        )?;
        holds::guard_delete(tx, &namespace_id)?;
        tx.delete_namespace(&namespace_id)?;
        Ok(deletion)
    })
}
