//! Codex: approved tools, the variables that checks need, and a sandbox that can write worktrees.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::config::host::{self, HostEnv};
use crate::error::Result;
use crate::install::draft::Draft;
use crate::install::format::{Document, Format};
use crate::install::setup::{Setup, TOOL_TIMEOUT_SECONDS};
use crate::ops::health::Finding;

pub const CONFIG: &str = "config.toml";
pub const PROJECT_FOLDER: &str = ".codex";
pub const SERVERS: &str = "mcp_servers";

/// Codex gives a server little more than `PATH` and `HOME`. Git and a project's checks need these too. None is a secret.
const VARIABLES: &str = "\
    AGENTFLOW_LOG AGENTFLOW_TICKET_TTL XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_RUNTIME_DIR \
    SSH_AUTH_SOCK GNUPGHOME GPG_TTY EMAIL GIT_CONFIG_GLOBAL GIT_SSH_COMMAND \
    GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL GIT_COMMITTER_NAME GIT_COMMITTER_EMAIL \
    HTTP_PROXY HTTPS_PROXY NO_PROXY http_proxy https_proxy no_proxy SSL_CERT_FILE NODE_EXTRA_CA_CERTS DOCKER_HOST \
    CARGO_HOME RUSTUP_HOME RUSTC_WRAPPER JAVA_HOME GRADLE_USER_HOME ANDROID_HOME \
    GOROOT GOPATH GOFLAGS GOPROXY GOPRIVATE VIRTUAL_ENV CONDA_PREFIX PYENV_ROOT NVM_DIR PNPM_HOME VOLTA_HOME \
    CC CXX PKG_CONFIG_PATH LD_LIBRARY_PATH DEVELOPER_DIR SDKROOT";

pub fn folder(env: &HostEnv) -> PathBuf {
    host::folder("CODEX_HOME").unwrap_or_else(|| env.home.join(".codex"))
}

pub fn defaults(setup: &Setup) -> Value {
    let asked: Value = setup
        .asked_tools
        .iter()
        .map(|tool| (*tool, json!({ "approval_mode": "prompt" })))
        .collect();
    json!({
        "default_tools_approval_mode": "approve",
        "tool_timeout_sec": TOOL_TIMEOUT_SECONDS,
        "env_vars": [],
        "tools": asked,
    })
}

/// Adds to the variables that the user has listed.
pub fn pass_variables(entry: &mut Value) {
    let Some(listed) = entry["env_vars"].as_array_mut() else {
        return;
    };
    let missing: Vec<Value> = VARIABLES
        .split_whitespace()
        .map(Value::from)
        .filter(|name| !listed.contains(name))
        .collect();
    listed.extend(missing);
}

/// Both kinds of sandbox setting get the worktrees, since `--sandbox` puts the older kind in force at any time.
pub fn open_sandbox(draft: &mut Draft, setup: &Setup) -> Result<Vec<String>> {
    let in_force = profile(&settings(setup.site.env, &setup.site.dir));
    let defined_here = in_force
        .as_deref()
        .filter(|name| draft.get(&["permissions", name]).is_some());
    for root in setup
        .worktree_roots
        .iter()
        .map(|root| root.to_string_lossy())
    {
        draft.add_lasting(&["sandbox_workspace_write", "writable_roots"], json!(root))?;
        let keys = defined_here.map(|name| ["permissions", name, "workspace_roots", &root]);
        if let Some(keys) = keys.filter(|keys| !draft.is_users(keys)) {
            draft.set_lasting(&keys, json!(true))?;
        }
    }
    let mut notes = vec![String::from(match setup.site.project() {
        Some(_) => "Codex reads a project's config once you have trusted the project.",
        None => {
            "Run `agentflow install codex` once in each repository, so that the sandbox can write its worktrees."
        }
    })];
    if let Some(name) = in_force.as_deref().filter(|_| defined_here.is_none()) {
        notes.push(format!("{} {}", closed_profile(name), how_to_open(name)));
    }
    Ok(notes)
}

pub fn check(env: &HostEnv, project: &Path) -> Vec<Finding> {
    let settings = settings(env, project);
    let has_roots = |name: &String| {
        settings
            .iter()
            .any(|file| file["permissions"][name]["workspace_roots"].is_object())
    };
    let closed = profile(&settings).filter(|name| !has_roots(name));
    closed
        .map(|name| Finding::note("Codex", closed_profile(&name), how_to_open(&name)))
        .into_iter()
        .collect()
}

/// The project's settings, then the user's.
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

/// The permission profile that confines Codex in place of `sandbox_workspace_write`.
fn profile(settings: &[Value]) -> Option<String> {
    if settings.iter().any(|file| file["sandbox_mode"].is_string()) {
        return None;
    }
    let name = settings
        .iter()
        .find_map(|file| file["default_permissions"].as_str())?;
    (name != ":danger-full-access").then(|| name.to_owned())
}

fn closed_profile(name: &str) -> String {
    format!(
        "With default_permissions = {name:?}, Codex ignores writable_roots, so workers cannot write their worktrees."
    )
}

fn how_to_open(name: &str) -> String {
    if name.starts_with(':') {
        format!(
            "Choose a profile of your own with extends = {name:?}, then run `agentflow install codex`."
        )
    } else {
        "Run `agentflow install codex` for the scope that defines the profile.".to_owned()
    }
}
