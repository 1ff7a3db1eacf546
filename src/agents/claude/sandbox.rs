//! Connects Claude Code to the sandbox, and builds its `--settings`.
//!
//! Claude Code itself is not confined. It starts every shell command and every hook through the
//! wrapper, and asks `tool_hook` before each tool call.

use std::path::Path;

use serde_json::{Value, json};

use super::tool_hook;
use crate::agents::launch::Launch;
use crate::error::{Result, shell_quote};
use crate::paths::children;
use crate::sandbox::{Permission, Wrapper};

const PREFIX_VARIABLE: &str = "CLAUDE_CODE_SHELL_PREFIX";
/// The folders in Claude Code's own folder that its commands and the user's hooks must read.
#[rustfmt::skip]
const READABLE_FOLDERS: [&str; 7] = [
    "shell-snapshots", "session-env", "rm-guard", "hooks", "scripts", "skills", "plugins",
];
/// The extensions of the scripts that users keep directly in that folder, for their hooks.
const SCRIPT_EXTENSIONS: [&str; 5] = ["sh", "py", "js", "mjs", "ts"];
/// The settings whose commands Claude Code runs without the wrapper.
const LOGIN_COMMANDS: [&str; 5] = [
    "apiKeyHelper",
    "awsAuthRefresh",
    "awsCredentialExport",
    "gcpAuthRefresh",
    "otelHeadersHelper",
];

/// Returns the variables that make Claude Code use the wrapper.
pub fn variables(launch: &Launch) -> Result<Vec<(String, String)>> {
    let Some(mut policy) = launch.commands.policy.clone() else {
        return Ok(Vec::new());
    };
    let settings = &launch.user_settings;
    let is_script = |path: &Path| {
        SCRIPT_EXTENSIONS
            .iter()
            .any(|it| path.extension() == Some(it.as_ref()))
    };
    let scripts = children(&settings.state_folder).filter(|path| is_script(path));
    let folders = READABLE_FOLDERS.map(|name| settings.state_folder.join(name));
    for path in scripts
        .chain(folders)
        .chain([launch.commands.agentflow.clone()])
    {
        policy.reveal(&path, Permission::Read);
    }
    let shell = settings.claude_shell.clone();
    let mut variables = vec![
        (PREFIX_VARIABLE.to_owned(), prefix(launch)),
        (Wrapper::MARKER.to_owned(), String::new()),
    ];
    // The commands use the syntax of Claude Code's shell, so the wrapper must start the same one.
    variables.extend(cfg!(unix).then(|| ("CLAUDE_CODE_SHELL".to_owned(), shell.clone())));
    variables.push((
        Wrapper::VARIABLE.to_owned(),
        Wrapper { policy, shell }.to_json()?,
    ));
    Ok(variables)
}

/// Claude Code splits the prefix before its last option, and quotes the program's path itself.
fn prefix(launch: &Launch) -> String {
    format!("{} {}", launch.commands.agentflow.display(), Wrapper::FLAG)
}

/// Returns the value for `--settings`: the project's `layers`, then agentflow's `permissions`, and
/// then the sandbox's settings.
pub fn settings(launch: &Launch, layers: Vec<Value>, permissions: Value) -> Value {
    let mut settings = json!({});
    for layer in layers {
        merge(&mut settings, layer);
    }
    // In the worktree, an agent could have replaced the script that such a command names.
    let checkout = launch.main_checkout.to_string_lossy();
    for key in LOGIN_COMMANDS {
        if let Some(Value::String(command)) = settings.get_mut(key) {
            *command = format!("cd {} && {command}", shell_quote(&checkout));
        }
    }
    merge(&mut settings, json!({"permissions": permissions}));
    let Some(policy) = &launch.commands.policy else {
        return settings;
    };
    // The user's settings could otherwise replace the variable.
    merge(
        &mut settings,
        json!({"env": {PREFIX_VARIABLE: prefix(launch)}}),
    );
    if policy.files.is_some() {
        // Claude Code's own sandbox does not start inside agentflow's.
        merge(&mut settings, json!({"sandbox": {"enabled": false}}));
    }
    if launch.commands.may_run_anything {
        let program = launch.commands.agentflow.to_string_lossy();
        let command = format!("{} {} || exit 2", shell_quote(&program), tool_hook::FLAG);
        let hook = |tools: &str| json!([{"matcher": tools, "hooks": [{"type": "command", "command": command}]}]);
        let hooks = json!({
            "PreToolUse": hook("Bash|Read|Glob|Grep|Edit|Write|NotebookEdit"),
            // Claude Code asks again before it edits a file such as `.npmrc`.
            "PermissionRequest": hook("Edit|Write|NotebookEdit"),
        });
        merge(
            &mut settings,
            json!({"hooks": hooks, "disableAllHooks": false}),
        );
    }
    settings
}

/// Adds `layer` to `settings` as Claude Code would: objects are merged, and lists are joined.
fn merge(settings: &mut Value, layer: Value) {
    match (settings, layer) {
        (Value::Object(settings), Value::Object(layer)) => {
            for (key, value) in layer {
                merge(settings.entry(key).or_insert(Value::Null), value);
            }
        }
        (Value::Array(settings), Value::Array(layer)) => settings.extend(layer),
        (settings, layer) => *settings = layer,
    }
}
