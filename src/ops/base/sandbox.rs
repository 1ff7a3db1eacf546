//! Connects a project's trusted configuration and its files to the sandbox.

use std::path::{Path, PathBuf};

use super::context::Context;
use super::trust;
use crate::error::Result;
use crate::git::{Repo, SandboxSettings};
use crate::model::Namespace;
use crate::paths::children;
use crate::sandbox::Status;

/// Returns what the sandbox does for the project on this machine.
pub fn status(cx: &Context, namespace: &Namespace) -> Result<Status> {
    let config = cx.store.read(|db| trust::stored(db, &namespace.id))?;
    Status::of(config.sandbox.mode)
}

/// Gives the project's repository its sandbox. The settings are read when they are first needed.
pub(super) fn attach(cx: &Context, namespace: &Namespace, repo: Repo) -> Repo {
    let store = cx.store.clone();
    let database = cx.settings.database.clone();
    let ns = namespace.id.clone();
    let worktrees = namespace.worktree_root(repo.root());
    repo.with_sandbox(move || {
        Ok(SandboxSettings {
            config: store.read(|db| trust::stored(db, &ns))?.sandbox.clone(),
            worktrees: worktrees.clone(),
            data: database.as_deref().map(data_files).unwrap_or_default(),
        })
    })
}

/// Returns the database and the files that are named after it: its journal, logs and backups. Its
/// folder may contain the user's other files.
fn data_files(database: &Path) -> Vec<PathBuf> {
    let name = database.as_os_str().as_encoded_bytes();
    let is_data = |path: &PathBuf| {
        let rest = path.as_os_str().as_encoded_bytes().strip_prefix(name);
        matches!(rest, Some([] | [b'-' | b'.', ..]))
    };
    let mut logs = database.as_os_str().to_owned();
    logs.push("-logs");
    let existing = database.parent().into_iter().flat_map(children);
    existing.filter(is_data).chain([logs.into()]).collect()
}
