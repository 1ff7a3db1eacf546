//! Looking at the state without changing it: the doctor's checks, and what the hosts' hooks show.
//! Nothing here creates or migrates a database.

mod finding;
mod glance;
mod project;

use std::path::{Path, PathBuf};

pub use finding::{Finding, Severity};
pub use glance::{Glance, glance};

use super::Context;
use crate::error::Result;
use crate::git::{self, Repo};
use crate::model::Namespace;

pub fn check_git() -> Finding {
    git::version().map_or_else(
        |error| Finding::failed("git", error),
        |version| Finding::fine("git", version),
    )
}

/// The database, then each project in it.
pub fn check_data(cx: &Context) -> Vec<Finding> {
    database_and_projects(cx).unwrap_or_else(|error| vec![Finding::failed("database", error)])
}

fn database_and_projects(cx: &Context) -> Result<Vec<Finding>> {
    let Some(path) = &cx.settings.database else {
        return Ok(vec![Finding::note(
            "database",
            "It is in memory, so nothing is kept.",
            "Unset AGENTFLOW_DB_PATH.",
        )]);
    };
    let name = path.display();
    if !cx.store.location().is_ready()? {
        return Ok(vec![if path.metadata().is_ok_and(|file| file.len() > 0) {
            let fix = "Run `agentflow status` in one of your projects, which upgrades it; they can then be checked.";
            Finding::note("database", format!("{name} is in an earlier format."), fix)
        } else {
            Finding::fine("database", format!("{name} will be created on first use."))
        }]);
    }
    if let Some(damage) = cx.store.read(|db| db.damage())?.first() {
        let fix = "Close every host, then put a copy made by `agentflow backup` in its place.";
        return Ok(vec![Finding::problem(
            "database",
            format!("{name} is damaged: {damage}"),
            fix,
        )]);
    }
    let projects = cx.store.read(|db| db.namespaces())?;
    let checked = projects
        .iter()
        .flat_map(|namespace| project::check(cx, namespace));
    Ok([Finding::fine("database", format!("{name} is intact."))]
        .into_iter()
        .chain(checked)
        .collect())
}

/// The root of the checkout that `dir` lies in, else `dir`.
pub fn project_root(dir: &Path) -> PathBuf {
    Repo::discover(dir)
        .ok()
        .flatten()
        .map_or_else(|| dir.to_owned(), |repo| repo.root().to_owned())
}

/// The folders in which agents will work: for the repository at `root`, and with `all` for every other project.
pub fn worktree_roots(cx: &Context, root: &Path, all: bool) -> Vec<PathBuf> {
    // A database that cannot be read is the doctor's to report, and no reason to leave a host unconfigured.
    let known = cx
        .store
        .location()
        .is_ready()
        .is_ok_and(|ready| ready)
        .then(|| cx.store.read(|db| db.namespaces()));
    let known = known.and_then(Result::ok).unwrap_or_default();
    let (mut roots, mut adopted) = (Vec::new(), false);
    for (namespace, workdir) in known
        .iter()
        .filter_map(|namespace| Some((namespace, namespace.workdir()?)))
    {
        let worktrees = namespace.worktree_root(workdir);
        let here =
            super::base::project::resolve(cx, workdir) == root || root.starts_with(&worktrees);
        adopted |= here;
        roots.extend((here || all).then_some(worktrees));
    }
    roots.extend(
        (!adopted && (!all || root.join(".git").exists()))
            .then(|| Namespace::default_worktree_root(root)),
    );
    roots
}
