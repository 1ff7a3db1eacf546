//! Namespaces, and finding the one that a directory belongs to.

use std::path::{Path, PathBuf};

use super::Context;
use crate::error::{Code, Error, Result};
use crate::model::{Namespace, NamespaceId};

/// An absolute path without links, as far as it exists.
pub fn resolve(cx: &Context, path: &Path) -> PathBuf {
    let path = cx.settings.current_dir.join(path);
    let resolved = path.ancestors().find_map(|known| {
        let rest = path.strip_prefix(known).ok()?;
        Some(dunce::canonicalize(known).ok()?.components().chain(rest.components()).collect())
    });
    resolved.unwrap_or(path)
}

/// The one project whose repository or worktrees hold `dir`.
pub fn at(cx: &Context, dir: &Path) -> Result<Option<NamespaceId>> {
    let dir = resolve(cx, dir);
    let mut holders = cx.store.read(|db| db.namespaces())?.into_iter().filter(|namespace| {
        namespace.workdir().is_some_and(|workdir| {
            dir.starts_with(resolve(cx, workdir)) || dir.starts_with(resolve(cx, &namespace.worktree_root(workdir)))
        })
    });
    Ok(holders.next().filter(|_| holders.next().is_none()).map(|namespace| namespace.id))
}

/// For commands that people run: the project they named, else the one they stand in.
pub fn named_or_here(cx: &Context, named: Option<&str>) -> Result<Namespace> {
    let id = match named {
        Some(id) => id.into(),
        None => at(cx, &cx.settings.current_dir)?.ok_or_else(|| {
            Error::new(
                Code::NotFound,
                format!("{} does not lie in exactly one agentflow project.", cx.settings.current_dir.display()),
                "Run this inside the project's repository, or name it with --project ID. If the repository has \
                 moved, run `agentflow relocate`; if it is new, ask your agent to call project_init.",
            )
        })?,
    };
    cx.store.read(|db| db.namespace(&id))
}
