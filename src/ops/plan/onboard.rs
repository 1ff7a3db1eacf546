//! The steps of `agentflow init`. The command calls them in this order:
//!
//! 1. [`survey`] inspects the repository and drafts an `agentflow.toml`, without changing anything.
//! 2. [`bind`] creates the project.
//! 3. `write_config` writes the draft to the repository and trusts it.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use super::init::{InitArgs, init, repository_of};
use super::worker;
use crate::config::ProjectConfig;
use crate::config::starter::{ProjectFiles, StarterConfig};
use crate::error::{Code, Error, Result};
use crate::git::Repo;
use crate::model::plan::slug;
use crate::model::runtime::{KNOWN_RUNTIMES, KnownRuntime};
use crate::model::text::short_list;
use crate::model::{Namespace, NamespaceId};
use crate::ops::Context;
use crate::ops::base::{project, trust};

/// What [`survey`] found out about the repository.
pub struct Findings {
    /// The project's root folder.
    pub root: PathBuf,
    /// The repository's project, or `None` if it has none yet.
    pub project: Option<Namespace>,
    /// The proposed configuration, or `None` if the repository already has an `agentflow.toml`.
    pub draft: Option<Draft>,
}

/// A proposed `agentflow.toml`, and the facts that it was generated from.
pub struct Draft {
    pub text: String,
    /// The build tools that were detected in the repository.
    pub tools: Vec<&'static str>,
    /// Whether the draft configures any checks.
    pub has_checks: bool,
    /// The agent CLI that the draft uses, if one was requested or found.
    pub runtime: Option<&'static str>,
    /// The supported agent CLIs that are on `PATH`.
    pub installed: Vec<&'static str>,
}

/// Inspects the repository that contains the current directory, without changing anything.
/// `runtime` is the agent CLI that the user asked for.
pub fn survey(cx: &Context, runtime: Option<&str>) -> Result<Findings> {
    let current_dir = &cx.settings.current_dir;
    let Some(repo) = repository_of(&project::resolve(cx, current_dir))? else {
        let message = format!("{} is not in a git repository.", current_dir.display());
        return Err(Error::new(
            Code::Git,
            message,
            "Run `git init` and make a first commit, then run `agentflow init` again.",
        ));
    };
    // A project only matches if it uses this same repository. A task's worktree therefore finds its
    // project, but a separate repository inside a project's folder does not.
    let uses_this_repository = |candidate: &Namespace| {
        project::repo(cx, candidate).is_ok_and(|bound| bound.state_dir() == repo.state_dir())
    };
    let project = project::containing(cx, current_dir)?
        .into_iter()
        .find(uses_this_repository);
    let root = project
        .as_ref()
        .and_then(Namespace::workdir)
        .unwrap_or(repo.root())
        .to_owned();
    let runtime = runtime.map(known_runtime).transpose()?;
    let has_file = root
        .join(ProjectConfig::FILE_NAME)
        .symlink_metadata()
        .is_ok();
    let draft = if has_file {
        None
    } else {
        Some(draft(cx, &root, runtime)?)
    };
    Ok(Findings {
        root,
        project,
        draft,
    })
}

/// Returns the standard name of a supported agent CLI, or an error that lists the supported ones.
fn known_runtime(name: &str) -> Result<&'static str> {
    KnownRuntime::named(&name.trim().to_lowercase()).map(|known| known.name).ok_or_else(|| {
        let hint = format!(
            "Set --runtime to one of {}. Any other program needs its own [runtimes.NAME] table in \
             agentflow.toml.",
            short_list(KNOWN_RUNTIMES.iter().map(|known| known.name))
        );
        Error::invalid(format!("agentflow does not know how to start the agent {name:?}."), hint)
    })
}

/// Drafts an `agentflow.toml` from the repository's build files and the installed agent CLIs.
fn draft(cx: &Context, root: &Path, runtime: Option<&'static str>) -> Result<Draft> {
    let files =
        |untracked| Repo::discover(root)?.map_or(Ok(Vec::new()), |repo| repo.list_files(untracked));
    let detect = |files: Vec<String>| {
        StarterConfig::detect(&ProjectFiles {
            root,
            files: files.into_iter().collect(),
        })
    };
    // Look at tracked files first. Worktrees contain only committed files, so an untracked lock
    // file must not influence the commands.
    let mut starter = detect(files(false)?);
    if starter.tools().is_empty() {
        starter = detect(files(true)?);
        if !starter.tools().is_empty() {
            cx.warn(
                "The project's build files are not committed. Commit them, because agents and \
                 checks only see committed files.",
            );
        }
    }
    let names = KNOWN_RUNTIMES.iter().map(|known| known.name);
    let installed: Vec<&str> = names.filter(|name| which::which(name).is_ok()).collect();
    let runtime = runtime.or(installed.first().copied());
    let text = starter.to_toml(runtime);
    Ok(Draft {
        text,
        tools: starter.tools(),
        has_checks: starter.has_checks(),
        runtime,
        installed,
    })
}

/// Creates a project for the repository if it has none, and registers the default worker `dev`.
pub fn bind(cx: &Context, findings: &Findings) -> Result<Namespace> {
    let id = match &findings.project {
        Some(project) => project.id.clone(),
        None => {
            let name = findings
                .root
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned();
            let project_id = free_id(cx, &name)?;
            let workdir = findings.root.display().to_string();
            let args = InitArgs {
                project_id: project_id.clone(),
                workdir,
                project_name: name,
                init_git: Some(false),
                skips_rules_file: true,
                ..Default::default()
            };
            init(cx, args)?;
            project_id
        }
    };
    cx.store.write(|tx| {
        worker::register_if_new(tx, &id, &worker::DEFAULT_WORKER_ID.into())
            .and_then(|_| tx.namespace(&id))
    })
}

/// Returns a project id based on the folder's name, with a number appended if that id is taken.
fn free_id(cx: &Context, folder: &str) -> Result<NamespaceId> {
    let stem = slug(folder).unwrap_or_else(|| "project".into());
    let taken = cx.store.read(|db| db.namespaces())?;
    let ids = std::iter::once(stem.clone()).chain((2..).map(|number| format!("{stem}-{number}")));
    Ok(ids
        .map(NamespaceId::from)
        .find(|id| taken.iter().all(|other| other.id != *id))
        .unwrap_or_default())
}

/// Writes the draft as `agentflow.toml` and trusts exactly that text. Returns whether it was
/// trusted.
///
/// In an agent's shell the file is written but not trusted, because only a person may grant trust.
pub fn write_config(
    cx: &Context,
    namespace: &Namespace,
    root: &Path,
    draft: &Draft,
) -> Result<bool> {
    let path = root.join(ProjectConfig::FILE_NAME);
    let written =
        File::create_new(&path).and_then(|mut file| file.write_all(draft.text.as_bytes()));
    written.map_err(|cause| Error::io(format_args!("write {}", path.display()), &cause))?;
    if cx.settings.agent_shell.is_some() {
        return Ok(false);
    }
    trust::accept(
        cx,
        &namespace.id,
        &trust::propose_text(cx, namespace, draft.text.clone())?,
    )?;
    Ok(true)
}
