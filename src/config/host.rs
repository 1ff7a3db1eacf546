//! Where the agent hosts keep their files, and what they tell the commands they start.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use regex_lite::{Captures, Regex};

use crate::error::{Error, Result};

pub struct HostEnv {
    pub home: PathBuf,
    /// Claude Code's settings, skills and subagents.
    pub claude_dir: PathBuf,
    /// Claude Code's `.claude.json`, which lists its servers.
    pub claude_state: PathBuf,
    /// Where `install` keeps its record and backups.
    pub state_dir: PathBuf,
    /// Set by Claude Code for its hooks.
    pub claude_project: Option<PathBuf>,
    /// The user chose the database, rather than leaving the default.
    pub database_chosen: bool,
    /// This process belongs to an agent that the runner spawned.
    pub spawned_by_runner: bool,
    pub no_color: bool,
}

impl HostEnv {
    pub fn read() -> Result<Self> {
        let home = env::home_dir()
            .filter(|home| home.is_absolute())
            .ok_or_else(|| {
                Error::invalid(
                    "The home directory is unknown.",
                    "Set HOME to an absolute path.",
                )
            })?;
        let claude_dir = folder("CLAUDE_CONFIG_DIR");
        Ok(Self {
            claude_state: claude_dir.as_ref().unwrap_or(&home).join(".claude.json"),
            claude_dir: claude_dir.unwrap_or_else(|| home.join(".claude")),
            state_dir: folder("XDG_STATE_HOME")
                .unwrap_or_else(|| home.join(".local/state"))
                .join("agentflow"),
            claude_project: folder("CLAUDE_PROJECT_DIR"),
            database_chosen: variable("AGENTFLOW_DB_PATH").is_some(),
            spawned_by_runner: variable("AGENTFLOW_AGENT_ID").is_some(),
            no_color: variable("NO_COLOR").is_some(),
            home,
        })
    }
}

/// The path by which hosts should start this program. The name on `PATH` is preferred if it leads here, because a
/// package manager's link outlives the versioned file behind it.
pub fn own_binary() -> Result<PathBuf> {
    let running =
        env::current_exe().map_err(|cause| Error::io("find the agentflow binary", &cause))?;
    let on_path = find_program("agentflow", Path::new("."));
    Ok(on_path
        .filter(|found| found.is_absolute() && same_file(found, &running))
        .unwrap_or(running))
}

/// The executable that a host started in `dir` would run for `command`.
pub fn find_program(command: &str, dir: &Path) -> Option<PathBuf> {
    which::which_in(command, env::var_os("PATH"), dir).ok()
}

pub fn same_file(one: &Path, other: &Path) -> bool {
    one == other
        || dunce::canonicalize(one)
            .is_ok_and(|one| dunce::canonicalize(other).is_ok_and(|other| one == other))
}

/// Fills in `${NAME}` and `${NAME:-default}`, as Claude Code does in a server's entry.
pub fn expand(text: &str) -> String {
    let reference = Regex::new(r"\$\{(\w+)(?::-([^}]*))?\}").expect("the pattern is valid");
    let value = |found: &Captures| {
        let fallback = found.get(2).map_or(&found[0], |default| default.as_str());
        env::var(&found[1]).unwrap_or_else(|_| fallback.to_owned())
    };
    reference.replace_all(text, value).into_owned()
}

fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

/// The folder that a variable names.
pub fn folder(name: &str) -> Option<PathBuf> {
    std::path::absolute(variable(name)?).ok()
}
