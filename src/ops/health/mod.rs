//! Read-only checks of an installation: the checks of `agentflow doctor`, the project summary that
//! the hooks of agent hosts show, and the paths that `agentflow install` needs.
//!
//! Nothing in this module creates or migrates a database.

mod doctor;
mod summary;

use std::path::{Path, PathBuf};

pub use doctor::{Finding, Severity, check_data, check_git, check_sandbox};
pub use summary::{ProjectSummary, project_summary};

use super::Context;
use crate::error::Result;
use crate::git::Repo;
use crate::model::Namespace;

/// Returns the root of the checkout that contains `dir`, or `dir` itself if there is none.
pub fn project_root(dir: &Path) -> PathBuf {
    Repo::discover(dir)
        .ok()
        .flatten()
        .map_or_else(|| dir.to_owned(), |repo| repo.root().to_owned())
}

/// Returns the folders in which task worktrees are created, so that a host can give its agents
/// access to them.
///
/// The result covers the repository at `root`, even if it is not a project yet. With `all`, it also
/// covers every other project.
pub fn worktree_roots(cx: &Context, root: &Path, all: bool) -> Vec<PathBuf> {
    // An unreadable database must not prevent a host from being configured, so errors are ignored
    // here. `agentflow doctor` reports them.
    let namespaces = cx
        .store
        .location()
        .is_ready()
        .unwrap_or(false)
        .then(|| cx.store.read(|db| db.namespaces()));
    let namespaces = namespaces.and_then(Result::ok).unwrap_or_default();
    let mut roots = Vec::new();
    let mut root_is_project = false;
    for (namespace, workdir) in namespaces
        .iter()
        .filter_map(|namespace| Some((namespace, namespace.workdir()?)))
    {
        let worktrees = namespace.worktree_root(workdir);
        let is_this_project =
            super::base::project::resolve(cx, workdir) == root || root.starts_with(&worktrees);
        root_is_project |= is_this_project;
        if is_this_project || all {
            roots.push(worktrees);
        }
    }
    if !root_is_project && (!all || root.join(".git").exists()) {
        roots.push(Namespace::default_worktree_root(root));
    }
    roots
}
