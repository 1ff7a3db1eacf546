//! Finds the project that a directory belongs to, and opens a project's repository.

use std::path::{Path, PathBuf};

use super::context::Context;
use crate::error::{Code, Error, Fault, Result};
use crate::git::{self, Repo};
use crate::model::{Namespace, NamespaceId};
use crate::secrets::Secrets;

/// Opens the project's repository. Git hooks that run in it report progress to the current call,
/// and are ended if the process shuts down.
pub fn repo(cx: &Context, namespace: &Namespace) -> Result<Repo> {
    let call = cx.call.clone();
    Ok(
        super::sandbox::attach(cx, namespace, open(namespace)?).watched_by(move |message| {
            call.progress(message);
            !call.shutting_down()
        }),
    )
}

/// Returns the user's own secrets in the project. Without a repository, those are the environment's.
pub fn secrets(namespace: &Namespace) -> Secrets {
    open(namespace)
        .map(|repo| repo.secrets())
        .unwrap_or_default()
}

fn open(namespace: &Namespace) -> Result<Repo> {
    let workdir = namespace.workdir().ok_or_else(|| {
        Error::new(
            Code::Git,
            format!("The namespace {:?} has no repository.", &*namespace.id),
            "Set one with namespace_update {metadata: {workdir: PATH}}, or create a project with \
             project_init.",
        )
        .with_person_hint("Run `agentflow init` in the repository that you want to use.")
        .with_fault(Fault::NeedsPerson)
    })?;
    // The Go release allowed `workdir` to be any directory inside a repository, so search upward
    // for the root unless `project_init` created the project.
    Repo::open(workdir).or_else(|error| {
        let may_be_inside = !namespace.made_by_project_init() && workdir.is_dir();
        may_be_inside
            .then(|| Repo::discover(workdir).ok()?)
            .flatten()
            .ok_or(error)
    })
}

/// Makes `path` absolute, and resolves symbolic links in the part of it that exists.
pub fn resolve(cx: &Context, path: &Path) -> PathBuf {
    git::resolve(&cx.settings.current_dir.join(path))
}

/// Returns the projects whose repository or worktree directory contains `dir`, innermost first.
pub fn containing(cx: &Context, dir: &Path) -> Result<Vec<Namespace>> {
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
    let mut matching: Vec<_> = namespaces
        .into_iter()
        .filter_map(|namespace| Some((depth(&namespace)?, namespace)))
        .collect();
    matching.sort_by_key(|(depth, _)| *depth);
    Ok(matching
        .into_iter()
        .map(|(_, namespace)| namespace)
        .collect())
}

/// Returns the id of the project that contains `dir`, if exactly one does.
pub fn id_at(cx: &Context, dir: &Path) -> Result<Option<NamespaceId>> {
    Ok(<[Namespace; 1]>::try_from(containing(cx, dir)?)
        .ok()
        .map(|[namespace]| namespace.id))
}

/// Returns the project that the user named, or else the one that contains the current directory.
/// This is for commands that people run.
pub fn named_or_current(cx: &Context, named: Option<&str>) -> Result<Namespace> {
    let id = match named {
        Some(id) => id.into(),
        None => id_at(cx, &cx.settings.current_dir)?.ok_or_else(|| {
            Error::new(
                Code::NotFound,
                format!(
                    "{} is not inside an agentflow project, or is inside more than one.",
                    cx.settings.current_dir.display()
                ),
                "Run `agentflow init` to set up this repository, or `agentflow relocate` if it \
                 has moved. From any other directory, name the project with --project ID.",
            )
        })?,
    };
    cx.store.read(|db| db.namespace(&id))
}
