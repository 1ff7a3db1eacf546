//! `agentflow relocate`: updates a project after its repository has moved to another directory.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::error::{Code, Error, Result};
use crate::git::{self, Repo, WorktreeState};
use crate::model::task::Change;
use crate::model::text::short_list;
use crate::model::{Namespace, NamespaceId, Task, Timestamp};
use crate::ops::base::{self, change};
use crate::ops::plan::namespace;
use crate::ops::{Context, workspace};

pub struct RelocateArgs {
    /// The project's id. Required only if it cannot be inferred from the repository.
    pub project: Option<String>,
    /// The new location of the worktrees folder. Required only if it cannot be inferred.
    pub worktree_root: Option<PathBuf>,
}

/// The result of `agentflow relocate`.
#[derive(Serialize)]
pub struct Relocation {
    pub namespace_id: NamespaceId,
    pub workdir: Relocated,
    pub worktree_root: Relocated,
    /// The worktrees whose links to the repository were repaired.
    pub repaired: Vec<PathBuf>,
    /// The folders that git no longer lists as worktrees, for example after `git worktree prune`.
    pub unrepaired: Vec<PathBuf>,
    /// The worktrees of unfinished tasks that were not found.
    pub missing: Vec<PathBuf>,
}

/// The old and the new path of a directory.
#[derive(Serialize)]
pub struct Relocated {
    pub from: PathBuf,
    pub to: PathBuf,
}

impl Relocated {
    /// Returns the new location of `path`, or `None` if `path` was not inside the moved directory.
    fn translate(&self, path: &Path) -> Option<PathBuf> {
        Some(
            self.to
                .components()
                .chain(path.strip_prefix(&self.from).ok()?.components())
                .collect(),
        )
    }
}

/// Points a project at the repository in the current directory.
///
/// 1. Identify the project, and check that this repository contains its commits.
/// 2. Find the new location of the worktrees folder.
/// 3. Repair git's links between the repository and each worktree.
/// 4. Store the new paths: first those of the tasks, then those of the project.
///
/// The command can safely be repeated after a crash.
pub fn relocate(cx: &Context, args: RelocateArgs) -> Result<Relocation> {
    let repo = repository_here(cx)?;
    let project = match &args.project {
        Some(id) => cx.store.read(|db| db.namespace(&id.as_str().into()))?,
        None => identify_project(cx, &repo)?,
    };
    let tasks = cx.store.read(|db| db.tasks_with_checkouts(&project.id))?;
    if has_task_commits(&repo, &tasks) == Some(false) {
        let message = format!(
            "{} contains none of the commits of the project {:?}.",
            repo.root().display(),
            &*project.id
        );
        return Err(Error::invalid(
            message,
            "Run `agentflow relocate` in that project's own repository.",
        ));
    }
    let workdir = Relocated {
        from: project.workdir().unwrap_or(repo.root()).to_owned(),
        to: repo.root().to_owned(),
    };
    let old_root = project.worktree_root(&workdir.from);
    let new_root = match args.worktree_root {
        Some(given) => base::project::resolve(cx, &given),
        None => find_worktree_root(&workdir, &old_root, &tasks),
    };
    let worktree_root = Relocated {
        from: old_root,
        to: new_root,
    };
    let mut moved = project.clone();
    for (key, change) in [
        (Namespace::WORKDIR, &workdir),
        (Namespace::WORKTREE_ROOT, &worktree_root),
    ] {
        moved
            .metadata
            .insert(key.into(), change.to.display().to_string());
    }
    cx.store
        .read(|db| namespace::guard_workdir(cx, db, &moved))?;

    let new_path = |path: &Path| {
        worktree_root
            .translate(path)
            .or_else(|| workdir.translate(path))
            .unwrap_or_else(|| path.into())
    };
    let check_worktrees = cx
        .store
        .read(|db| db.dags(&project.id))?
        .into_iter()
        .flat_map(|dag| [dag.branch, dag.base_branch]);
    let check_worktrees = check_worktrees.filter_map(|branch| {
        Some(
            worktree_root
                .from
                .join(workspace::check_worktree_path(&project, &repo, &branch).file_name()?),
        )
    });
    let mut repaired = Vec::new();
    let mut unrepaired = Vec::new();
    for old in worktree_paths(&tasks)
        .map(Path::to_owned)
        .chain(check_worktrees)
        .collect::<BTreeSet<_>>()
    {
        let new = new_path(&old);
        if repo.repair_worktree(&old, &new)? {
            repaired.push(new);
        } else if !matches!(
            repo.probe_worktree(&new),
            Ok(WorktreeState::Present(_) | WorktreeState::Missing)
        ) {
            unrepaired.push(new);
        }
    }
    let missing = store_new_paths(cx, moved, &new_path)?;
    Ok(Relocation {
        namespace_id: project.id,
        workdir,
        worktree_root,
        repaired,
        unrepaired,
        missing,
    })
}

/// Stores the new paths of the tasks and of the project. Returns the worktrees of unfinished tasks
/// that do not exist at their new path.
fn store_new_paths(
    cx: &Context,
    moved: Namespace,
    new_path: &impl Fn(&Path) -> PathBuf,
) -> Result<Vec<PathBuf>> {
    let mut missing = Vec::new();
    for task in cx.store.read(|db| db.tasks_with_checkouts(&moved.id))? {
        change::decide_and_apply(cx, &moved.id, &task.id, &cx.author(""), |_, task| {
            let Some(mut checkout) = task.work.checkout.clone() else {
                return Ok(None);
            };
            checkout.worktree_path = new_path(&checkout.worktree_path);
            checkout.repo_path = moved.workdir().unwrap_or(&checkout.repo_path).to_owned();
            if !task.state.is_final() && !checkout.worktree_path.exists() {
                missing.push(checkout.worktree_path.clone());
            }
            Ok(Some(Change::UpdateCheckout(checkout)))
        })?;
    }
    // The project is saved last, so that a repeat after a crash can still read the old paths.
    cx.store.write(|tx| {
        namespace::guard_workdir(cx, tx, &moved)?;
        if tx.namespace(&moved.id)?.metadata != moved.metadata {
            tx.save_namespace(&Namespace {
                updated_at: Timestamp::now(),
                ..moved
            })?;
        }
        Ok(missing)
    })
}

/// Opens the repository in the current directory. Refuses a worktree that agentflow created.
fn repository_here(cx: &Context) -> Result<Repo> {
    let here = &cx.settings.current_dir;
    let hint = "Run `agentflow relocate` in the repository itself, at its new location. If that \
                is a linked worktree, first run `git worktree repair` in its main checkout.";
    let repo = Repo::discover(here).map_err(|failure| failure.with_hint(hint))?;
    repo.filter(|repo| !repo.was_created_by_agentflow())
        .ok_or_else(|| {
            Error::invalid(
                format!("{} is not in a project's main checkout.", here.display()),
                hint,
            )
        })
}

/// Returns the project that `repo` belongs to.
///
/// If no project is bound to this path, the candidates are the projects whose repository cannot be
/// opened. A project whose commits are in `repo` is preferred, then one with the same folder name.
fn identify_project(cx: &Context, repo: &Repo) -> Result<Namespace> {
    let mut candidates = Vec::new();
    for project in cx.store.read(|db| db.namespaces())? {
        let Some(workdir) = project.workdir() else {
            continue;
        };
        if git::resolve(workdir) == repo.root() {
            return Ok(project);
        } else if base::project::repo(cx, &project).is_err() {
            let tasks = cx.store.read(|db| db.tasks_with_checkouts(&project.id))?;
            let has_commits = has_task_commits(repo, &tasks);
            let same_name = workdir.file_name() == repo.root().file_name();
            if has_commits != Some(false) {
                candidates.push(((has_commits.is_some(), same_name), project));
            }
        }
    }
    let best = candidates.iter().map(|(rank, _)| *rank).max();
    candidates.retain(|(rank, _)| Some(*rank) == best);
    let root = repo.root().display();
    let ids = short_list(candidates.iter().map(|(_, project)| &project.id));
    match <[_; 1]>::try_from(candidates) {
        Ok([(_, project)]) => Ok(project),
        Err(none) if none.is_empty() => Err(Error::new(
            Code::NotFound,
            format!("{root} does not match any project whose repository is missing."),
            "If this is a copy and the original repository still exists, name the project: \
             `agentflow relocate --project ID`.",
        )),
        Err(_) => Err(Error::invalid(
            format!("{root} could be the repository of several projects: {ids}."),
            "Choose one with `agentflow relocate --project ID`.",
        )),
    }
}

/// Returns whether `repo` contains a commit that one of `tasks` started from or landed as, or
/// `None` if the tasks record no commits.
fn has_task_commits(repo: &Repo, tasks: &[Task]) -> Option<bool> {
    /// The number of commits of each kind to look up. Each missing commit costs a call to git.
    const MAX_LOOKUPS: usize = 50;
    let starts = tasks
        .iter()
        .filter_map(|task| task.work.checkout.as_ref()?.head_sha.as_ref());
    let landings = tasks
        .iter()
        .rev()
        .filter_map(|task| task.work.landed_commit.as_ref());
    let mut commits = starts
        .take(MAX_LOOKUPS)
        .chain(landings.take(MAX_LOOKUPS))
        .peekable();
    commits
        .peek()
        .is_some()
        .then(|| commits.any(|id| repo.has_commit(id)))
}

fn worktree_paths(tasks: &[Task]) -> impl Iterator<Item = &Path> {
    tasks
        .iter()
        .filter_map(|task| Some(task.work.checkout.as_ref()?.worktree_path.as_path()))
}

/// Infers the new location of the worktrees folder, which used to be at `old`.
///
/// The folder may have moved with the repository, been renamed to match it, or stayed where it was.
/// The first of these places that contains a known worktree is chosen.
fn find_worktree_root(workdir: &Relocated, old: &Path, tasks: &[Task]) -> PathBuf {
    let mut ancestor_pairs = workdir.from.ancestors().zip(workdir.to.ancestors());
    let moved_along = ancestor_pairs.find_map(|(from, to)| {
        Relocated {
            from: from.into(),
            to: to.into(),
        }
        .translate(old)
    });
    let default_root = Namespace::default_worktree_root(&workdir.to);
    let contains_a_worktree = |root: &Path| {
        worktree_paths(tasks)
            .filter_map(Path::file_name)
            .any(|name| root.join(name).exists())
    };
    let found = moved_along
        .iter()
        .map(PathBuf::as_path)
        .chain([&*default_root, old])
        .find(|root| contains_a_worktree(root));
    match found {
        Some(root) => root.to_owned(),
        None if old == Namespace::default_worktree_root(&workdir.from) => default_root,
        None => workdir
            .translate(old)
            .or(moved_along.filter(|root| root.exists()))
            .unwrap_or_else(|| old.to_owned()),
    }
}
