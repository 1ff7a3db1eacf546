//! Turns the sandbox's policy into settings for Codex's own sandbox. That one is built on
//! bubblewrap, which does not start inside Landlock, so agentflow cannot confine Codex itself.

use toml::{Table, Value};

use crate::agents::launch::Launch;
use crate::sandbox::{Permission, Policy};

/// The folders in Codex's own folder that its commands must read.
const READABLE_FOLDERS: [&str; 3] = ["tmp", "packages", "skills"];

/// Returns the settings that define and select a permission profile, or `None` if the policy does
/// not confine files.
pub fn file_settings(launch: &Launch, policy: &Policy) -> Option<[String; 2]> {
    let mut policy = policy.clone();
    for name in READABLE_FOLDERS {
        policy.reveal(
            &launch.user_settings.state_folder.join(name),
            Permission::Read,
        );
    }
    let mut filesystem = Table::from_iter([(":root".to_owned(), "read".into())]);
    let files = policy.files?;
    let is_hidden = |folder| files.permission(folder) == Permission::Hidden;
    for (path, permission) in files.iter() {
        // Codex provides its own devices. It fails if a writable path is a file, or if a denied
        // path is inside another one.
        let access = match permission {
            _ if path.starts_with("/dev") || !path.exists() => continue,
            Permission::Hidden if path.parent().is_some_and(is_hidden) => continue,
            Permission::Hidden => "deny",
            Permission::Write if path.is_dir() => "write",
            Permission::Read | Permission::Write => "read",
        };
        filesystem.insert(path.to_string_lossy().into(), access.into());
    }
    let filesystem = Value::Table(filesystem);
    Some([
        format!("permissions.agentflow={{filesystem={filesystem},network={{enabled=true}}}}"),
        "default_permissions=\"agentflow\"".to_owned(),
    ])
}

/// Returns the settings that give Codex's commands their variables. `excluded` is the user's own
/// list of variables to withhold.
pub fn variable_settings(launch: &Launch, excluded: Option<&Value>) -> Vec<String> {
    let mut settings = Vec::new();
    let policy = launch.commands.policy.as_ref();
    let withheld = policy.map(|it| it.variables.withheld()).unwrap_or_default();
    if !withheld.is_empty() {
        let mut names = excluded
            .and_then(Value::as_array)
            .cloned()
            .unwrap_or_default();
        names.extend(withheld.into_iter().map(Value::from));
        settings.push(format!(
            "shell_environment_policy.exclude={}",
            Value::Array(names)
        ));
    }
    let set = launch.commands.variables.iter();
    let set: Table = set
        .map(|(name, value)| (name.clone(), value.as_str().into()))
        .collect();
    if !set.is_empty() {
        settings.push(format!(
            "shell_environment_policy.set={}",
            Value::Table(set)
        ));
    }
    if !settings.is_empty() {
        // A login shell or a snapshot of one would bring back the user's own variables.
        settings
            .extend(["allow_login_shell=false", "features.shell_snapshot=false"].map(String::from));
    }
    settings
}
