//! `agentflow init`: what it finds in a repository, and then binding it and writing its first `agentflow.toml`.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use super::init::{InitArgs, init, repository_of};
use super::worker;
use crate::config::ProjectConfig;
use crate::config::starter::{Sources, Starter};
use crate::error::{Code, Error, Result};
use crate::git::Repo;
use crate::model::plan::slug;
use crate::model::runtime::{KNOWN_RUNTIMES, KnownRuntime};
use crate::model::text::some_of;
use crate::model::{Namespace, NamespaceId};
use crate::ops::Context;
use crate::ops::base::{project, trust};

pub struct Findings {
    pub root: PathBuf,
    /// `None` if the repository is not bound yet.
    pub project: Option<Namespace>,
    /// `None` if it has an `agentflow.toml` already.
    pub draft: Option<Draft>,
}

pub struct Draft {
    pub text: String,
    pub tools: Vec<&'static str>,
    pub has_checks: bool,
    pub runtime: Option<&'static str>,
    /// The agent CLIs on `PATH`.
    pub installed: Vec<&'static str>,
}

/// Changes nothing.
pub fn survey(cx: &Context, runtime: Option<&str>) -> Result<Findings> {
    let here = &cx.settings.current_dir;
    let Some(repo) = repository_of(&project::resolve(cx, here))? else {
        let message = format!("{} is in no git repository.", here.display());
        return Err(Error::new(
            Code::Git,
            message,
            "Run `git init` and make a first commit, then `agentflow init`.",
        ));
    };
    // In a task's worktree, the project is the one that it belongs to. A repository inside a project is another one.
    let is_ours = |holder: &Namespace| {
        project::repo(cx, holder).is_ok_and(|bound| bound.state_dir() == repo.state_dir())
    };
    let project = project::holding(cx, here)?.into_iter().find(is_ours);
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

fn known_runtime(name: &str) -> Result<&'static str> {
    KnownRuntime::named(&name.trim().to_lowercase()).map(|known| known.name).ok_or_else(|| {
        let hint = format!(
            "Give --runtime one of {}. Any other program needs its own [runtimes.NAME] table in agentflow.toml.",
            some_of(KNOWN_RUNTIMES.iter().map(|known| known.name))
        );
        Error::invalid(format!("agentflow does not know how to start the agent {name:?}."), hint)
    })
}

fn draft(cx: &Context, root: &Path, runtime: Option<&'static str>) -> Result<Draft> {
    let files = |untracked| {
        Repo::discover(root)?.map_or(Ok(Vec::new()), |repo| repo.listed_files(untracked))
    };
    let detect = |files: Vec<String>| {
        Starter::detect(&Sources {
            root,
            files: files.into_iter().collect(),
        })
    };
    // A worktree has only what is committed, so a lock file that is not must not shape the commands.
    let mut starter = detect(files(false)?);
    if starter.tools().is_empty() {
        starter = detect(files(true)?);
        if !starter.tools().is_empty() {
            cx.warn("The project's build files are not committed. Commit them: agents and checks see nothing else.");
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

/// Binds the repository if it is not, and registers `dev`.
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
            let (project_id, workdir) = (free_id(cx, &name)?, findings.root.display().to_string());
            let args = InitArgs {
                project_id: project_id.clone(),
                workdir,
                project_name: name,
                ..Default::default()
            };
            init(
                cx,
                InitArgs {
                    init_git: Some(false),
                    skips_rules_file: true,
                    ..args
                },
            )?;
            project_id
        }
    };
    cx.store
        .write(|tx| worker::enlist(tx, &id, &worker::DEV.into()).and_then(|_| tx.namespace(&id)))
}

fn free_id(cx: &Context, folder: &str) -> Result<NamespaceId> {
    let (stem, taken) = (
        slug(folder).unwrap_or_else(|| "project".into()),
        cx.store.read(|db| db.namespaces())?,
    );
    let ids = std::iter::once(stem.clone()).chain((2..).map(|number| format!("{stem}-{number}")));
    Ok(ids
        .map(NamespaceId::from)
        .find(|id| taken.iter().all(|other| other.id != *id))
        .unwrap_or_default())
}

/// Writes the file and, outside an agent's shell, trusts that text and nothing else. Says whether it did.
pub fn adopt(cx: &Context, namespace: &Namespace, root: &Path, draft: &Draft) -> Result<bool> {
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
