//! Finding the project that a directory belongs to, and a project's repository.

use std::path::{Path, PathBuf};

use super::context::Context;
use crate::error::{Code, Error, Result};
use crate::git::{self, Repo};
use crate::model::{Namespace, NamespaceId};

/// Its hooks report to the call, and end when that is told to stop.
pub fn repo(cx: &Context, namespace: &Namespace) -> Result<Repo> {
    let call = cx.call.clone();
    Ok(open(namespace)?.watched_by(move |what| {
        call.progress(what);
        !call.shutting_down()
    }))
}

fn open(namespace: &Namespace) -> Result<Repo> {
    let workdir = namespace.workdir().ok_or_else(|| {
        Error::new(
            Code::Git,
            format!("The namespace {:?} has no repository.", &*namespace.id),
            "Give it one with namespace_update {metadata: {workdir: PATH}}, or start a project with project_init.",
        )
        .for_person("Run `agentflow init` in the repository that you mean.")
    })?;
    // The Go release let a workdir be any folder of a repository.
    Repo::open(workdir).or_else(|refusal| {
        let may_be_inside = !namespace.made_by_project_init() && workdir.is_dir();
        may_be_inside
            .then(|| Repo::discover(workdir).ok()?)
            .flatten()
            .ok_or(refusal)
    })
}

/// An absolute path without links, as far as it exists.
pub fn resolve(cx: &Context, path: &Path) -> PathBuf {
    git::resolve(&cx.settings.current_dir.join(path))
}

/// The projects whose repository or worktrees hold `dir`, the closest first.
pub fn holding(cx: &Context, dir: &Path) -> Result<Vec<Namespace>> {
    let dir = resolve(cx, dir);
    let depth = |namespace: &Namespace| {
        let workdir = namespace.workdir()?;
        let folders = [
            resolve(cx, workdir),
            resolve(cx, &namespace.worktree_root(workdir)),
        ];
        folders
            .iter()
            .filter_map(|folder| Some(dir.strip_prefix(folder).ok()?.components().count()))
            .min()
    };
    let namespaces = cx.store.read(|db| db.namespaces())?;
    let mut holders: Vec<_> = namespaces
        .into_iter()
        .filter_map(|one| Some((depth(&one)?, one)))
        .collect();
    holders.sort_by_key(|(depth, _)| *depth);
    Ok(holders
        .into_iter()
        .map(|(_, namespace)| namespace)
        .collect())
}

/// The project that `dir` lies in, if there is exactly one.
pub fn at(cx: &Context, dir: &Path) -> Result<Option<NamespaceId>> {
    Ok(<[Namespace; 1]>::try_from(holding(cx, dir)?)
        .ok()
        .map(|[namespace]| namespace.id))
}

/// For commands that people run: the project they named, else the one they stand in.
pub fn named_or_here(cx: &Context, named: Option<&str>) -> Result<Namespace> {
    let id = match named {
        Some(id) => id.into(),
        None => at(cx, &cx.settings.current_dir)?.ok_or_else(|| {
            Error::new(
                Code::NotFound,
                format!("{} does not lie in exactly one agentflow project.", cx.settings.current_dir.display()),
                "Run `agentflow init` to set this repository up, or `agentflow relocate` if it has moved. From \
                 elsewhere, name the project with --project ID.",
            )
        })?,
    };
    cx.store.read(|db| db.namespace(&id))
}
