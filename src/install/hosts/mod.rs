//! The table of supported hosts. To support a host that lists its MCP servers in a settings file,
//! add one entry to [`HOSTS`].

pub mod claude;
mod codex;
mod dsh;
mod host;
mod opencode;

use serde_json::json;

pub use host::Host;
use host::{Integration, SettingsFile};

use super::entry::EntryLayout;
use super::format::Format;
use super::setup::TOOL_TIMEOUT_SECONDS;
use crate::config::host::folder_from_env;

const TOOL_TIMEOUT_MS: u64 = TOOL_TIMEOUT_SECONDS * 1000;

/// Every host that `install`, `uninstall` and `doctor` know about.
pub static HOSTS: [Host; 7] = [
    Host {
        name: "claude",
        title: "Claude Code",
        programs: &["claude"],
        integration: Integration::Custom {
            has_files: |env| env.claude_dir.exists() || env.claude_state_file.exists(),
            plan: claude::plan,
            entry: claude::entry,
            skills_dir: claude::skills_dir,
        },
        passes_environment: true,
        check: claude::check,
        ..Host::DEFAULT
    },
    Host {
        name: "codex",
        title: "Codex",
        programs: &["codex"],
        integration: Integration::File(SettingsFile {
            folder: codex::folder,
            names: &[codex::CONFIG],
            project_folder: codex::PROJECT_FOLDER,
            format: Format::Toml,
            servers: codex::SERVERS,
            defaults: codex::defaults,
            adjust_entry: codex::forward_variables,
            add_permissions: codex::allow_worktree_writes,
            ..SettingsFile::DEFAULT
        }),
        check: codex::check,
        ..Host::DEFAULT
    },
    Host {
        name: "copilot",
        title: "Copilot CLI",
        programs: &["copilot"],
        integration: Integration::File(SettingsFile {
            folder: |env| {
                folder_from_env("COPILOT_HOME").unwrap_or_else(|| env.home.join(".copilot"))
            },
            names: &["mcp-config.json"],
            project_folder: ".github",
            project_names: Some(&["mcp.json"]),
            defaults: |_| json!({ "type": "local", "tools": ["*"], "timeout": TOOL_TIMEOUT_MS }),
            ..SettingsFile::DEFAULT
        }),
        passes_environment: true,
        ..Host::DEFAULT
    },
    Host {
        name: "cursor",
        title: "Cursor",
        programs: &["cursor", "cursor-agent"],
        integration: Integration::File(SettingsFile {
            folder: |env| env.home.join(".cursor"),
            names: &["mcp.json"],
            project_folder: ".cursor",
            defaults: |_| json!({ "type": "stdio" }),
            ..SettingsFile::DEFAULT
        }),
        ..Host::DEFAULT
    },
    Host {
        name: "dsh",
        title: "DSH",
        programs: &["dsh"],
        integration: Integration::Custom {
            has_files: |env| dsh::folder(env).exists(),
            plan: dsh::plan,
            entry: dsh::entry,
            skills_dir: dsh::skills_dir,
        },
        has_project_scope: false,
        ..Host::DEFAULT
    },
    Host {
        name: "gemini",
        title: "Gemini CLI",
        programs: &["gemini"],
        integration: Integration::File(SettingsFile {
            folder: |env| {
                folder_from_env("GEMINI_CLI_HOME")
                    .as_ref()
                    .unwrap_or(&env.home)
                    .join(".gemini")
            },
            names: &["settings.json"],
            project_folder: ".gemini",
            defaults: |_| json!({ "timeout": TOOL_TIMEOUT_MS }),
            ..SettingsFile::DEFAULT
        }),
        passes_environment: true,
        ..Host::DEFAULT
    },
    Host {
        name: "opencode",
        title: "OpenCode",
        programs: &["opencode"],
        integration: Integration::File(SettingsFile {
            folder: |env| {
                folder_from_env("XDG_CONFIG_HOME")
                    .unwrap_or_else(|| env.home.join(".config"))
                    .join("opencode")
            },
            names: &["opencode.jsonc", "opencode.json"],
            servers: "mcp",
            layout: EntryLayout::CommandList,
            defaults: |_| json!({ "type": "local", "timeout": TOOL_TIMEOUT_MS }),
            add_permissions: opencode::add_ask_rules,
            ..SettingsFile::DEFAULT
        }),
        passes_environment: true,
        ..Host::DEFAULT
    },
];
