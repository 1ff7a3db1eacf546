//! The environment variables of the commands that run in a worktree. There are two kinds:
//!
//! - The project's settings, `[worktree] path` and `env`.
//! - The variables that isolate the worktree, so that Cargo and Python use its own code and build
//!   output instead of another checkout's, and so that the token for a push stays outside.

use std::fs;
use std::path::{Path, PathBuf};

use super::python;
use crate::config::{CargoSettings, InheritedPython, WorktreeConfig, host};
use crate::error::{Error, Result};
use crate::forge;
use crate::git;
use crate::model::NamespaceId;
use crate::ops::Context;
use crate::ops::base::trust;

/// The content by which backup tools, and agentflow's own cleaning, recognize a cache.
const CACHE_TAG: &str = "Signature: 8a477f597d28d172789f06886806bc55\n";

/// The kind of program that receives a worktree's environment.
#[derive(Clone, Copy, PartialEq)]
pub enum Recipient {
    /// An operation or an agent's shell command. It gets everything, with `path` first on `PATH`.
    Command,
    /// A custom runtime or an `external` operation. It gets everything, but with `path` last, so
    /// that a file in the worktree cannot replace one of the user's programs.
    UserProgram,
    /// An agent CLI. It gets only the isolating variables, which its commands inherit.
    AgentCli,
}

/// The environment of one worktree. It is empty for the user's own checkout.
#[derive(Default)]
pub struct WorktreeEnvironment {
    /// The absolute paths of the folders in `[worktree] path`.
    path: Vec<PathBuf>,
    /// The variables in `[worktree] env`.
    configured: Vec<(String, String)>,
    isolating: Vec<(String, String)>,
    /// A `site-packages` directory with an editable install of another checkout that the variables
    /// cannot override.
    pub(super) conflicting_install: Option<PathBuf>,
}

impl WorktreeEnvironment {
    /// Returns the environment of the worktree at `dir`, under the project's trusted configuration.
    pub fn of(cx: &Context, ns: &NamespaceId, dir: &Path) -> Result<Self> {
        let config = cx.store.read(|db| trust::stored(db, ns))?;
        Self::for_program(cx, ns, &config.worktree, dir, "")
    }

    /// Like [`Self::of`], for an operation that starts `program`, which may belong to a Python
    /// environment of its own.
    pub(super) fn for_program(
        cx: &Context,
        ns: &NamespaceId,
        config: &WorktreeConfig,
        dir: &Path,
        program: &str,
    ) -> Result<Self> {
        let namespace = cx.store.read(|db| db.namespace(ns))?;
        let main = namespace.workdir().unwrap_or(dir);
        if git::resolve(main).starts_with(git::resolve(dir)) {
            return Ok(Self::default());
        }
        let mut inherited = InheritedPython::from_environment();
        if let Some(configured) = config.env.get("PYTHONPATH") {
            inherited.python_path = std::env::split_paths(configured).collect();
        }
        let imports = python::imports(&inherited, main, dir, program);
        let mut isolating = own_cargo_folder(config, dir)?;
        isolating.extend(imports.variable());
        isolating.extend(blank_forge_tokens(cx, ns, config)?);
        let absolute = |folder: &String| match folder.strip_prefix("~/").zip(dirs::home_dir()) {
            Some((rest, home)) => home.join(rest),
            None => dir.join(folder),
        };
        Ok(Self {
            path: config.path.iter().map(absolute).collect(),
            configured: config.env.clone().into_iter().collect(),
            isolating,
            conflicting_install: imports.conflicting_install,
        })
    }

    /// Returns the variables to add to the inherited environment. If a name occurs twice, the later
    /// value applies.
    pub fn variables(&self, recipient: Recipient) -> Result<Vec<(String, String)>> {
        let mut variables = Vec::new();
        let mut set = |name: &str, value: &std::ffi::OsStr| {
            variables.push((name.to_owned(), value.to_string_lossy().into_owned()));
        };
        let folders = match recipient {
            Recipient::AgentCli => return Ok(self.isolating.clone()),
            Recipient::Command => [self.path.clone(), host::search_path()],
            Recipient::UserProgram => [host::search_path(), self.path.clone()],
        };
        if !self.path.is_empty() {
            let path = std::env::join_paths(folders.concat()).map_err(|cause| {
                Error::invalid(
                    format!("The worktree's folders cannot be added to PATH: {cause}."),
                    "Move the repository to a path without that character, or remove `path` from \
                     agentflow.toml.",
                )
            })?;
            set("PATH", &path);
        }
        // Activate a virtual environment whose programs are on the path. Poetry would otherwise
        // install into the one that is active in the user's shell.
        let mut parents = self.path.iter().filter_map(|folder| folder.parent());
        if let Some(venv) = parents.find(|parent| parent.join("pyvenv.cfg").is_file()) {
            set("VIRTUAL_ENV", venv.as_os_str());
        }
        Ok([variables, self.configured.clone(), self.isolating.clone()].concat())
    }
}

/// Returns an empty value for each variable that holds the token for this command's push, unless
/// the project sets or passes that variable.
fn blank_forge_tokens(
    cx: &Context,
    ns: &NamespaceId,
    config: &WorktreeConfig,
) -> Result<Vec<(String, String)>> {
    if !cx.pushes {
        return Ok(Vec::new());
    }
    let passed = &cx.store.read(|db| trust::stored(db, ns))?.sandbox.env;
    let mut names = Vec::from(forge::TOKEN_VARIABLES.map(String::from));
    names.retain(|name| std::env::var_os(name).is_some());
    names.retain(|name| !config.env.contains_key(name) && !passed.contains(name));
    let blanks = names.into_iter().map(|name| (name, String::new()));
    Ok(blanks.collect())
}

/// Returns the variables that make Cargo build in the worktree's `target` folder, or none if it
/// builds inside the worktree anyway.
fn own_cargo_folder(config: &WorktreeConfig, worktree: &Path) -> Result<Vec<(String, String)>> {
    let settings = CargoSettings::from_environment(&config.env);
    let nested_configs = find_near_root(worktree, ".cargo");
    let mut start_dirs = nested_configs.iter().filter_map(|folder| folder.parent());
    if !settings.builds_outside(worktree, worktree)
        && !start_dirs.any(|dir| settings.builds_outside(worktree, dir))
    {
        return Ok(Vec::new());
    }
    let target = worktree.join("target");
    // A project that has always built elsewhere may not tell git to ignore `target`.
    let tag = target.join("CACHEDIR.TAG");
    let ignore_file = target.join(".gitignore");
    let is_unprepared = !ignore_file.exists() && (!target.exists() || tag.exists());
    if is_unprepared && !find_near_root(worktree, "Cargo.toml").is_empty() {
        fs::create_dir_all(&target)
            .and_then(|()| fs::write(tag, CACHE_TAG))
            .and_then(|()| fs::write(ignore_file, "*\n"))
            .map_err(|cause| Error::io(format_args!("create {}", target.display()), &cause))?;
    }
    let variable = |name: &str| (name.to_owned(), target.to_string_lossy().into_owned());
    Ok(CargoSettings::variable_names().map(variable).collect())
}

/// Returns the entries called `name` in the worktree's root and up to two folders below it.
fn find_near_root(worktree: &Path, name: &str) -> Vec<PathBuf> {
    let root = glob::Pattern::escape(&worktree.to_string_lossy());
    ["", "*/", "*/*/"]
        .into_iter()
        .flat_map(|folders| glob::glob(&format!("{root}/{folders}{name}")))
        .flatten()
        .flatten()
        .collect()
}
