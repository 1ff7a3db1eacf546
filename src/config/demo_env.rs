//! The environment variables of `agentflow demo`: those that isolate the demo from the user's
//! settings, and those that tell a scripted agent what to do.

use std::env;
use std::path::Path;

use super::Settings;
use crate::model::TaskId;
use crate::model::job::AgentRole;

/// Isolates this process and its children in `root`, and returns the resulting settings. `root`
/// becomes the home directory and contains the database, and the user's git, agent and agentflow
/// variables are removed.
///
/// # Safety
/// No other thread may be running, because this function changes the environment.
pub unsafe fn isolate(root: &Path) -> Settings {
    const REMOVED_PREFIXES: [&str; 5] = ["GIT_", "XDG_", "AGENTFLOW_", "CLAUDECODE", "CODEX_"];
    // `GIT_EXEC_PATH` is kept, because git may need it to find its own programs.
    let should_remove = |name: &str| {
        name != "GIT_EXEC_PATH"
            && REMOVED_PREFIXES
                .iter()
                .any(|prefix| name.starts_with(prefix))
    };
    let to_remove: Vec<_> = env::vars_os()
        .map(|(name, _)| name)
        .filter(|name| should_remove(&name.to_string_lossy()))
        .collect();
    // SAFETY: the caller guarantees that no other thread is running.
    unsafe {
        to_remove.iter().for_each(|name| env::remove_var(name));
        env::set_var("HOME", root);
        env::set_var("GIT_CONFIG_NOSYSTEM", "1");
        env::set_var("AGENTFLOW_DB_PATH", root.join("agentflow.db"));
    }
    Settings {
        current_dir: root.to_owned(),
        ..Settings::from_environment()
    }
}

/// Returns the role and the task that the runner gave this process, or `None` if the runner did not
/// start it.
pub fn assigned_role_and_task() -> Option<(AgentRole, TaskId)> {
    Some((
        env::var("AGENTFLOW_ROLE").ok()?.parse().ok()?,
        env::var("AGENTFLOW_TASK_ID").ok()?.into(),
    ))
}
