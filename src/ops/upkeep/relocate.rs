//! Follows a repository to its new place: mends its worktrees, then rewrites the stored paths.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::error::{Code, Error, Result};
use crate::git::{self, Probe, Repo};
use crate::model::task::Change;
use crate::model::text::some_of;
use crate::model::{Namespace, NamespaceId, Task, Timestamp};
use crate::ops::base::{self, change};
use crate::ops::plan::namespace;
use crate::ops::{Context, workspace};

pub struct RelocateArgs {
    /// Needed only if the repository itself does not tell.
    pub project: Option<String>,
    /// Where the folder of worktrees is now, if that cannot be guessed.
    pub worktree_root: Option<PathBuf>,
}

#[derive(Serialize)]
pub struct Relocation {
    pub namespace_id: NamespaceId,
    pub workdir: Relocated,
    pub worktree_root: Relocated,
    pub repaired: Vec<PathBuf>,
    /// Folders that this repository has no entry for, as after a `git worktree prune`.
    pub unrepaired: Vec<PathBuf>,
    /// Worktrees of unfinished tasks that were not found.
    pub missing: Vec<PathBuf>,
}

#[derive(Serialize)]
pub struct Relocated {
    pub from: PathBuf,
    pub to: PathBuf,
}

impl Relocated {
    /// Where `path` is now, if it lay under `from`.
    fn carry(&self, path: &Path) -> Option<PathBuf> {
        Some(
            self.to
                .components()
                .chain(path.strip_prefix(&self.from).ok()?.components())
                .collect(),
        )
    }
}

pub fn relocate(cx: &Context, args: RelocateArgs) -> Result<Relocation> {
    let repo = repository_here(cx)?;
    let project = match &args.project {
        Some(id) => cx.store.read(|db| db.namespace(&id.as_str().into()))?,
        None => identify(cx, &repo)?,
    };
    let tasks = cx.store.read(|db| db.tasks_with_checkouts(&project.id))?;
    if kinship(&repo, &tasks) == Some(false) {
        let message = format!(
            "{} has none of the commits of the project {:?}.",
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

    let new_place = |path: &Path| {
        worktree_root
            .carry(path)
            .or_else(|| workdir.carry(path))
            .unwrap_or_else(|| path.into())
    };
    let scratch = cx
        .store
        .read(|db| db.dags(&project.id))?
        .into_iter()
        .flat_map(|dag| [dag.branch, dag.base_branch]);
    let scratch = scratch.filter_map(|branch| {
        Some(
            worktree_root
                .from
                .join(workspace::scratch_path(&project, &repo, &branch).file_name()?),
        )
    });
    let (mut repaired, mut unrepaired) = (Vec::new(), Vec::new());
    for old in worktrees(&tasks)
        .map(Path::to_owned)
        .chain(scratch)
        .collect::<BTreeSet<_>>()
    {
        let new = new_place(&old);
        if repo.repair_worktree(&old, &new)? {
            repaired.push(new);
        } else if !matches!(
            repo.probe_worktree(&new),
            Ok(Probe::Present(_) | Probe::Missing)
        ) {
            unrepaired.push(new);
        }
    }
    let missing = record(cx, moved, &new_place)?;
    Ok(Relocation {
        namespace_id: project.id,
        workdir,
        worktree_root,
        repaired,
        unrepaired,
        missing,
    })
}

/// Gives the worktrees of unfinished tasks that are not at their new place.
fn record(
    cx: &Context,
    moved: Namespace,
    new_place: &impl Fn(&Path) -> PathBuf,
) -> Result<Vec<PathBuf>> {
    let mut missing = Vec::new();
    for task in cx.store.read(|db| db.tasks_with_checkouts(&moved.id))? {
        change::decide_and_apply(cx, &moved.id, &task.id, &cx.author(""), |_, task| {
            let Some(mut checkout) = task.work.checkout.clone() else {
                return Ok(None);
            };
            checkout.worktree_path = new_place(&checkout.worktree_path);
            checkout.repo_path = moved.workdir().unwrap_or(&checkout.repo_path).to_owned();
            if !task.state.is_final() && !checkout.worktree_path.exists() {
                missing.push(checkout.worktree_path.clone());
            }
            Ok(Some(Change::Place(checkout)))
        })?;
    }
    // Last, so that a repeat after a crash still knows where the paths led.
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

fn repository_here(cx: &Context) -> Result<Repo> {
    let here = &cx.settings.current_dir;
    let hint = "Run `agentflow relocate` in the repository itself, at its new place. If that is a linked worktree, \
                first run `git worktree repair` in its main checkout.";
    let repo = Repo::discover(here).map_err(|failure| failure.with_hint(hint))?;
    repo.filter(|repo| !repo.is_ours()).ok_or_else(|| {
        Error::invalid(
            format!("{} is not in a project's main checkout.", here.display()),
            hint,
        )
    })
}

/// The project bound here, else the one whose repository has vanished and that this one fits best.
fn identify(cx: &Context, repo: &Repo) -> Result<Namespace> {
    let mut candidates = Vec::new();
    for project in cx.store.read(|db| db.namespaces())? {
        let Some(workdir) = project.workdir() else {
            continue;
        };
        if git::resolve(workdir) == repo.root() {
            return Ok(project);
        } else if base::project::repo(cx, &project).is_err() {
            let tasks = cx.store.read(|db| db.tasks_with_checkouts(&project.id))?;
            let (kinship, same_name) = (
                kinship(repo, &tasks),
                workdir.file_name() == repo.root().file_name(),
            );
            if kinship != Some(false) {
                candidates.push(((kinship.is_some(), same_name), project));
            }
        }
    }
    let best = candidates.iter().map(|(fit, _)| *fit).max();
    candidates.retain(|(fit, _)| Some(*fit) == best);
    let (root, ids) = (
        repo.root().display(),
        some_of(candidates.iter().map(|(_, project)| &project.id)),
    );
    match <[_; 1]>::try_from(candidates) {
        Ok([(_, project)]) => Ok(project),
        Err(none) if none.is_empty() => Err(Error::new(
            Code::NotFound,
            format!("No project has lost a repository that {root} could be."),
            "If this is a copy and the original is still in place, name the project: `agentflow relocate --project ID`.",
        )),
        Err(_) => Err(Error::invalid(
            format!("{root} could be the repository of several projects: {ids}."),
            "Name one: `agentflow relocate --project ID`.",
        )),
    }
}

/// Whether the repository has a commit that these tasks started from or landed; `None` if they name none.
fn kinship(repo: &Repo, tasks: &[Task]) -> Option<bool> {
    /// Each miss costs a call to git.
    const MOST_TRIED: usize = 50;
    let starts = tasks
        .iter()
        .filter_map(|task| task.work.checkout.as_ref()?.head_sha.as_ref());
    let landings = tasks
        .iter()
        .rev()
        .filter_map(|task| task.work.landed_commit.as_ref());
    let mut commits = starts
        .take(MOST_TRIED)
        .chain(landings.take(MOST_TRIED))
        .peekable();
    commits
        .peek()
        .is_some()
        .then(|| commits.any(|id| repo.has_commit(id)))
}

fn worktrees(tasks: &[Task]) -> impl Iterator<Item = &Path> {
    tasks
        .iter()
        .filter_map(|task| Some(task.work.checkout.as_ref()?.worktree_path.as_path()))
}

/// The folder of worktrees may have moved with the repository, been renamed to match it, or stayed behind.
fn find_worktree_root(workdir: &Relocated, old: &Path, tasks: &[Task]) -> PathBuf {
    let mut together = workdir.from.ancestors().zip(workdir.to.ancestors());
    let carried = together.find_map(|(from, to)| {
        Relocated {
            from: from.into(),
            to: to.into(),
        }
        .carry(old)
    });
    let usual = Namespace::default_worktree_root(&workdir.to);
    let holds_one = |root: &Path| {
        worktrees(tasks)
            .filter_map(Path::file_name)
            .any(|name| root.join(name).exists())
    };
    let found = carried
        .iter()
        .map(PathBuf::as_path)
        .chain([&*usual, old])
        .find(|root| holds_one(root));
    match found {
        Some(root) => root.to_owned(),
        None if old == Namespace::default_worktree_root(&workdir.from) => usual,
        None => workdir
            .carry(old)
            .or(carried.filter(|root| root.exists()))
            .unwrap_or_else(|| old.to_owned()),
    }
}
