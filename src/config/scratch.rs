//! The environment of `agentflow demo`: a world of its own, and what its scripted agents are told.

use std::env;
use std::path::Path;

use super::Settings;
use crate::model::TaskId;
use crate::model::attempt::AgentRole;

/// Makes `root` the home and the database folder of this process and its children, and hides the user's git settings.
///
/// # Safety
/// No other thread may be running, since this changes the environment.
pub unsafe fn move_into(root: &Path) -> Settings {
    const FOREIGN: [&str; 5] = ["GIT_", "XDG_", "AGENTFLOW_", "CLAUDECODE", "CODEX_"];
    // git may need GIT_EXEC_PATH to find its own programs.
    let is_foreign = |name: &str| {
        name != "GIT_EXEC_PATH" && FOREIGN.iter().any(|prefix| name.starts_with(prefix))
    };
    let foreign: Vec<_> = env::vars_os()
        .map(|(name, _)| name)
        .filter(|name| is_foreign(&name.to_string_lossy()))
        .collect();
    // SAFETY: the caller's promise.
    unsafe {
        foreign.iter().for_each(|name| env::remove_var(name));
        env::set_var("HOME", root);
        env::set_var("GIT_CONFIG_NOSYSTEM", "1");
        env::set_var("AGENTFLOW_DB_PATH", root.join("agentflow.db"));
    }
    Settings {
        current_dir: root.to_owned(),
        ..Settings::from_environment()
    }
}

/// The role and task that the runner gave this process.
pub fn assignment() -> Option<(AgentRole, TaskId)> {
    Some((
        env::var("AGENTFLOW_ROLE").ok()?.parse().ok()?,
        env::var("AGENTFLOW_TASK_ID").ok()?.into(),
    ))
}
