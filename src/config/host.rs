//! The environment of the hosts, which are the agent programs (such as Claude Code) that use
//! agentflow: where they keep their files, which variables they set, and how they find programs.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use regex_lite::{Captures, Regex};

use crate::error::{Error, Result};

/// The paths and environment variables that `install`, `doctor` and the hooks depend on.
pub struct HostEnv {
    pub home: PathBuf,
    /// The directory with Claude Code's settings, skills and subagents.
    pub claude_dir: PathBuf,
    /// The path of Claude Code's `.claude.json`, which lists its MCP servers.
    pub claude_state_file: PathBuf,
    /// The directory where `install` keeps its backups and the record of what it changed.
    pub state_dir: PathBuf,
    /// The project directory, which Claude Code sets for its hooks in `CLAUDE_PROJECT_DIR`.
    pub claude_project_dir: Option<PathBuf>,
    /// Whether the user set `AGENTFLOW_DB_PATH` instead of using the default database.
    pub has_explicit_database: bool,
    /// Whether this process was started by an agent that the runner spawned.
    pub spawned_by_runner: bool,
    /// Whether `NO_COLOR` is set.
    pub no_color: bool,
}

impl HostEnv {
    /// Reads the values from this process's environment. Fails if there is no home directory.
    pub fn read() -> Result<Self> {
        let home = env::home_dir()
            .filter(|home| home.is_absolute())
            .ok_or_else(|| {
                Error::invalid(
                    "The home directory is unknown.",
                    "Set HOME to an absolute path.",
                )
            })?;
        let claude_dir = folder_from_env("CLAUDE_CONFIG_DIR");
        Ok(Self {
            claude_state_file: claude_dir.as_ref().unwrap_or(&home).join(".claude.json"),
            claude_dir: claude_dir.unwrap_or_else(|| home.join(".claude")),
            state_dir: folder_from_env("XDG_STATE_HOME")
                .unwrap_or_else(|| home.join(".local/state"))
                .join("agentflow"),
            claude_project_dir: folder_from_env("CLAUDE_PROJECT_DIR"),
            has_explicit_database: non_empty_variable("AGENTFLOW_DB_PATH").is_some(),
            spawned_by_runner: non_empty_variable("AGENTFLOW_AGENT_ID").is_some(),
            no_color: non_empty_variable("NO_COLOR").is_some(),
            home,
        })
    }
}

/// Returns the path that hosts should use to start agentflow.
///
/// If `agentflow` on `PATH` is the running binary, that path is preferred. It is often a package
/// manager's symlink, which still works after an upgrade has removed the versioned file.
pub fn own_binary() -> Result<PathBuf> {
    let running =
        env::current_exe().map_err(|cause| Error::io("find the agentflow binary", &cause))?;
    let on_path = find_program("agentflow", Path::new("."));
    Ok(on_path
        .filter(|found| found.is_absolute() && same_file(found, &running))
        .unwrap_or(running))
}

/// Returns the executable that a host would run for `command` when it is started in `dir`.
pub fn find_program(command: &str, dir: &Path) -> Option<PathBuf> {
    which::which_in(command, env::var_os("PATH"), dir).ok()
}

/// Returns the folders on this process's `PATH`.
pub fn search_path() -> Vec<PathBuf> {
    env::var_os("PATH")
        .iter()
        .flat_map(env::split_paths)
        .collect()
}

/// Returns whether two paths are equal, or lead to the same file after resolving symlinks.
pub fn same_file(one: &Path, other: &Path) -> bool {
    one == other
        || dunce::canonicalize(one)
            .is_ok_and(|one| dunce::canonicalize(other).is_ok_and(|other| one == other))
}

/// Expands `${NAME}` and `${NAME:-default}` from the environment, as Claude Code does in an MCP
/// server's entry. An unset variable without a default is left as it is.
pub fn expand_variables(text: &str) -> String {
    let reference = Regex::new(r"\$\{(\w+)(?::-([^}]*))?\}").expect("the pattern is valid");
    let value = |found: &Captures| {
        let fallback = found.get(2).map_or(&found[0], |default| default.as_str());
        env::var(&found[1]).unwrap_or_else(|_| fallback.to_owned())
    };
    reference.replace_all(text, value).into_owned()
}

/// Returns an environment variable, treating an empty value as unset.
fn non_empty_variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

/// Returns the absolute path in the environment variable `name`, or `None` if it is unset or empty.
pub fn folder_from_env(name: &str) -> Option<PathBuf> {
    std::path::absolute(non_empty_variable(name)?).ok()
}
