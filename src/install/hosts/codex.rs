//! Support for Codex. Besides the server entry, an install approves agentflow's tools, forwards the
//! environment variables that checks need, and lets the sandbox write to worktrees.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::config::host::{self, HostEnv};
use crate::error::Result;
use crate::install::config_editor::ConfigEditor;
use crate::install::format::{Document, Format};
use crate::install::setup::{Setup, TOOL_TIMEOUT_SECONDS};
use crate::ops::health::Finding;

pub const CONFIG: &str = "config.toml";
pub const PROJECT_FOLDER: &str = ".codex";
pub const SERVERS: &str = "mcp_servers";

/// The environment variables that Codex should forward to the server. By default it passes little
/// more than `PATH` and `HOME`, but git and a project's checks also need these. None of them is a
/// secret.
const FORWARDED_VARIABLES: &str = "\
    AGENTFLOW_LOG AGENTFLOW_TICKET_TTL \
    XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_RUNTIME_DIR \
    SSH_AUTH_SOCK GNUPGHOME GPG_TTY EMAIL GIT_CONFIG_GLOBAL GIT_SSH_COMMAND \
    GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL GIT_COMMITTER_NAME GIT_COMMITTER_EMAIL \
    HTTP_PROXY HTTPS_PROXY NO_PROXY http_proxy https_proxy no_proxy \
    SSL_CERT_FILE NODE_EXTRA_CA_CERTS DOCKER_HOST \
    CARGO_HOME RUSTUP_HOME RUSTC_WRAPPER JAVA_HOME GRADLE_USER_HOME ANDROID_HOME \
    GOROOT GOPATH GOFLAGS GOPROXY GOPRIVATE \
    VIRTUAL_ENV CONDA_PREFIX PYENV_ROOT NVM_DIR PNPM_HOME VOLTA_HOME \
    CC CXX PKG_CONFIG_PATH LD_LIBRARY_PATH DEVELOPER_DIR SDKROOT";

/// Returns the user's Codex folder.
pub fn folder(env: &HostEnv) -> PathBuf {
    host::folder_from_env("CODEX_HOME").unwrap_or_else(|| env.home.join(".codex"))
}

/// Returns the Codex-specific keys of the server entry. Every tool is approved in advance, except
/// those that need the user's consent.
pub fn defaults(setup: &Setup) -> Value {
    let prompted: Value = setup
        .consent_tools
        .iter()
        .map(|tool| (*tool, json!({ "approval_mode": "prompt" })))
        .collect();
    json!({
        "default_tools_approval_mode": "approve",
        "tool_timeout_sec": TOOL_TIMEOUT_SECONDS,
        "env_vars": [],
        "tools": prompted,
    })
}

/// Adds [`FORWARDED_VARIABLES`] to the entry's `env_vars`, and keeps those that the user listed.
pub fn forward_variables(entry: &mut Value) {
    let Some(listed) = entry["env_vars"].as_array_mut() else {
        return;
    };
    let missing: Vec<Value> = FORWARDED_VARIABLES
        .split_whitespace()
        .map(Value::from)
        .filter(|name| !listed.contains(name))
        .collect();
    listed.extend(missing);
}

/// Lets Codex's sandbox write to the worktree folders, and returns notes for the user.
///
/// The folders are added both to `sandbox_workspace_write` and to the active permission profile,
/// because the `--sandbox` flag can switch to the former, older setting at any time.
pub fn allow_worktree_writes(editor: &mut ConfigEditor, setup: &Setup) -> Result<Vec<String>> {
    let active = active_profile(&settings(setup.invocation.env, &setup.invocation.dir));
    let profile_in_this_file = active
        .as_deref()
        .filter(|name| editor.get(&["permissions", name]).is_some());
    for root in setup
        .worktree_roots
        .iter()
        .map(|root| root.to_string_lossy())
    {
        editor.add_persistent(&["sandbox_workspace_write", "writable_roots"], json!(root))?;
        let keys = profile_in_this_file.map(|name| ["permissions", name, "workspace_roots", &root]);
        if let Some(keys) = keys.filter(|keys| !editor.is_set_by_user(keys)) {
            editor.set_persistent(&keys, json!(true))?;
        }
    }
    let mut notes = vec![String::from(match setup.invocation.project() {
        Some(_) => {
            "Codex reads a project's config only after you have trusted the project in Codex."
        }
        None => {
            "Run `agentflow install codex` once in each repository, so that the sandbox can write \
             to that repository's worktrees."
        }
    })];
    if let Some(name) = active.as_deref().filter(|_| profile_in_this_file.is_none()) {
        notes.push(format!(
            "{} {}",
            restricted_profile_message(name),
            restricted_profile_fix(name)
        ));
    }
    Ok(notes)
}

/// Reports an active permission profile that keeps workers from writing to their worktrees, for
/// `agentflow doctor`.
pub fn check(env: &HostEnv, project: &Path) -> Vec<Finding> {
    let settings = settings(env, project);
    let has_roots = |name: &String| {
        settings
            .iter()
            .any(|file| file["permissions"][name]["workspace_roots"].is_object())
    };
    let restricted = active_profile(&settings).filter(|name| !has_roots(name));
    restricted
        .map(|name| {
            Finding::note(
                "Codex",
                restricted_profile_message(&name),
                restricted_profile_fix(&name),
            )
        })
        .into_iter()
        .collect()
}

/// Reads the project's settings and then the user's. A file that does not parse is skipped.
fn settings(env: &HostEnv, project: &Path) -> Vec<Value> {
    let read = |folder: PathBuf| {
        Document::read(&folder.join(CONFIG), Format::Toml)
            .ok()
            .map(|document| document.value)
    };
    [project.join(PROJECT_FOLDER), folder(env)]
        .into_iter()
        .filter_map(read)
        .collect()
}

/// Returns the name of the permission profile that restricts Codex in place of
/// `sandbox_workspace_write`, if there is one.
fn active_profile(settings: &[Value]) -> Option<String> {
    if settings.iter().any(|file| file["sandbox_mode"].is_string()) {
        return None;
    }
    let name = settings
        .iter()
        .find_map(|file| file["default_permissions"].as_str())?;
    (name != ":danger-full-access").then(|| name.to_owned())
}

/// Explains that the profile `name` keeps workers from writing to their worktrees.
fn restricted_profile_message(name: &str) -> String {
    format!(
        "With default_permissions = {name:?}, Codex ignores writable_roots, so workers cannot \
         write to their worktrees."
    )
}

/// Tells the user how to give workers write access under the profile `name`. A name that starts
/// with `:` is a built-in profile, which cannot be edited.
fn restricted_profile_fix(name: &str) -> String {
    if name.starts_with(':') {
        format!(
            "Define and select your own profile with extends = {name:?}, then run `agentflow \
             install codex`."
        )
    } else {
        "Run `agentflow install codex` for the scope (user or project) whose config defines the \
         profile."
            .to_owned()
    }
}
