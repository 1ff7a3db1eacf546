//! The steps of `agentflow init`. The command calls them in this order:
//!
//! 1. [`survey`] inspects the repository, and [`draft`] applies the built-in rules to it. Neither
//!    changes anything.
//! 2. [`bind`] creates the project.
//! 3. [`write_config`] writes the draft to the repository and trusts it.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use super::init::{InitArgs, init, repository_of};
use super::worker;
use crate::config::ProjectConfig;
use crate::config::starter::{ProjectFiles, StarterConfig, ci_files};
use crate::error::{Code, Error, Result};
use crate::git::Repo;
use crate::model::runtime::{KNOWN_RUNTIMES, KnownRuntime};
use crate::model::text::short_list;
use crate::model::{MAX_GENERATED_CHARS, Namespace, NamespaceId, generate_id, slug};
use crate::ops::Context;
use crate::ops::base::{project, trust};

/// What [`survey`] found out about the repository.
pub struct Findings {
    /// The project's root folder.
    pub root: PathBuf,
    /// The repository's project, or `None` if it has none yet.
    pub project: Option<Namespace>,
    pub sources: ProjectFiles,
    /// The text of the repository's `agentflow.toml`, if it has one.
    pub existing: Option<String>,
    /// The agent CLI that the user asked for.
    pub requested_runtime: Option<&'static str>,
    /// The supported agent CLIs that are on `PATH`.
    pub installed: Vec<&'static str>,
}

/// A proposed `agentflow.toml`, and the facts that it was generated from.
pub struct Draft {
    pub text: String,
    /// The build tools that were detected in the repository.
    pub tools: Vec<&'static str>,
    /// The paths of the repository's CI definitions.
    pub ci_files: Vec<String>,
    /// The agent CLI that the draft enables, if it enables one.
    pub runtime: Option<&'static str>,
}

/// How git sees the repository's `agentflow.toml`.
pub enum GitState {
    Committed,
    /// The file is new or has uncommitted changes.
    Uncommitted,
    Ignored,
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
    let requested_runtime = runtime.map(known_runtime).transpose()?;
    let names = KNOWN_RUNTIMES.iter().map(|known| known.name);
    Ok(Findings {
        sources: project_files(cx, &root)?,
        existing: ProjectConfig::read_text(&root)?,
        installed: names.filter(|name| which::which(name).is_ok()).collect(),
        root,
        project,
        requested_runtime,
    })
}

/// Lists the tracked files, or all files if no tracked one belongs to a build tool. Worktrees
/// contain only committed files, so an untracked lock file must not influence the commands.
fn project_files(cx: &Context, root: &Path) -> Result<ProjectFiles> {
    let list = |untracked| -> Result<ProjectFiles> {
        let files = Repo::discover(root)?.map(|repo| repo.list_files(untracked));
        Ok(ProjectFiles {
            root: root.to_owned(),
            files: files.transpose()?.into_iter().flatten().collect(),
        })
    };
    let has_tools = |sources: &ProjectFiles| !StarterConfig::detect(sources).tools().is_empty();
    let tracked = list(false)?;
    if has_tools(&tracked) {
        return Ok(tracked);
    }
    let all = list(true)?;
    if has_tools(&all) {
        cx.warn(
            "The project's build files are not committed. Commit them, because agents and checks \
             only see committed files.",
        );
    }
    Ok(all)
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

/// Drafts an `agentflow.toml` from the repository's build files, its CI definitions and the
/// installed agent CLIs. If the repository has one, the draft is that file with what it lacks.
pub fn draft(findings: &Findings) -> Result<Draft> {
    let existing = findings.existing.as_deref();
    let has_chosen_runtime = !ProjectConfig::parse(existing.unwrap_or_default())?
        .runtimes
        .is_empty();
    let default_runtime = findings.installed.first().filter(|_| !has_chosen_runtime);
    let runtime = findings.requested_runtime.or(default_runtime.copied());
    let starter = StarterConfig::detect(&findings.sources);
    let ci_files = ci_files(&findings.sources);
    Ok(Draft {
        text: starter.to_toml(existing, runtime)?,
        tools: starter.tools(),
        ci_files: ci_files.into_iter().map(str::to_owned).collect(),
        runtime,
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
    let is_free = |id: &str| Ok(taken.iter().all(|other| &*other.id != id));
    generate_id("", &stem, MAX_GENERATED_CHARS, is_free).map(NamespaceId::from)
}

/// Returns whether the draft is to be trusted when it is written. Only a person may grant trust, and
/// only for what they have seen. A diff does not show them the rest of an untrusted file.
pub fn will_trust(cx: &Context, findings: &Findings) -> Result<bool> {
    let has_unseen_text = match (&findings.existing, &findings.project) {
        (None, _) => false,
        (Some(_), None) => true,
        (Some(text), Some(project)) => !is_trusted(cx, project, text)?,
    };
    Ok(cx.settings.agent_shell.is_none() && !has_unseen_text)
}

/// Returns whether `text` is the trusted version of the project's `agentflow.toml`.
pub fn is_trusted(cx: &Context, project: &Namespace, text: &str) -> Result<bool> {
    let record = cx.store.read(|db| db.trust(&project.id))?;
    Ok(record.is_some_and(|record| record.config.lines().eq(text.lines())))
}

/// Writes `text` as `agentflow.toml`, and trusts exactly that text if `should_trust`. Fails unless
/// the file still has the text `previous`.
pub fn write_config(
    cx: &Context,
    namespace: &Namespace,
    findings: &Findings,
    previous: Option<&str>,
    text: &str,
    should_trust: bool,
) -> Result<()> {
    if ProjectConfig::read_text(&findings.root)?.as_deref() != previous {
        return Err(Error::invalid(
            "agentflow.toml was changed while this command was waiting, so it was not overwritten.",
            "Run `agentflow init --refresh`.",
        ));
    }
    let path = findings.root.join(ProjectConfig::FILE_NAME);
    let written = match previous {
        None => File::create_new(&path).and_then(|mut file| file.write_all(text.as_bytes())),
        Some(_) => replace_file(&path, text),
    };
    written.map_err(|cause| Error::io(format_args!("write {}", path.display()), &cause))?;
    if should_trust {
        let proposal = trust::propose_text(cx, namespace, text.to_owned())?;
        trust::accept(cx, &namespace.id, &proposal)?;
    }
    Ok(())
}

/// Replaces a file's content in one step, so that a failed write cannot lose the old content.
fn replace_file(path: &Path, text: &str) -> std::io::Result<()> {
    let path = dunce::canonicalize(path)?;
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    file.write_all(text.as_bytes())?;
    fs::set_permissions(file.path(), fs::metadata(&path)?.permissions())?;
    file.persist(&path)?;
    Ok(())
}

/// Returns whether the project's `agentflow.toml` is committed.
pub fn git_state(cx: &Context, namespace: &Namespace) -> Result<GitState> {
    let repo = project::repo(cx, namespace)?;
    let name = ProjectConfig::FILE_NAME;
    Ok(if repo.ignores(Path::new(name))? {
        GitState::Ignored
    } else if repo.dirty_files()?.iter().any(|path| path == name) {
        GitState::Uncommitted
    } else {
        GitState::Committed
    })
}
