//! The table of hosts. One that lists its servers in a settings file needs only a row.

pub mod claude;
mod codex;
mod dsh;
mod opencode;
mod row;

use serde_json::json;

pub use row::Host;
use row::{SettingsFile, Wiring};

use super::entry::Spelling;
use super::format::Format;
use super::setup::TOOL_TIMEOUT_SECONDS;
use crate::config::host::folder;

const TOOL_TIMEOUT_MS: u64 = TOOL_TIMEOUT_SECONDS * 1000;

pub static HOSTS: [Host; 7] = [
    Host {
        name: "claude",
        title: "Claude Code",
        programs: &["claude"],
        wiring: Wiring::Own {
            has_files: |env| env.claude_dir.exists() || env.claude_state.exists(),
            plan: claude::plan,
            entry: claude::entry,
            skills_dir: claude::skills_dir,
        },
        passes_environment: true,
        check: claude::check,
        ..Host::USUAL
    },
    Host {
        name: "codex",
        title: "Codex",
        programs: &["codex"],
        wiring: Wiring::File(SettingsFile {
            folder: codex::folder,
            names: &[codex::CONFIG],
            project_folder: codex::PROJECT_FOLDER,
            format: Format::Toml,
            servers: codex::SERVERS,
            defaults: codex::defaults,
            tune_entry: codex::pass_variables,
            permit: codex::open_sandbox,
            ..SettingsFile::USUAL
        }),
        check: codex::check,
        ..Host::USUAL
    },
    Host {
        name: "copilot",
        title: "Copilot CLI",
        programs: &["copilot"],
        wiring: Wiring::File(SettingsFile {
            folder: |env| folder("COPILOT_HOME").unwrap_or_else(|| env.home.join(".copilot")),
            names: &["mcp-config.json"],
            project_folder: ".github",
            project_names: Some(&["mcp.json"]),
            defaults: |_| json!({ "type": "local", "tools": ["*"], "timeout": TOOL_TIMEOUT_MS }),
            ..SettingsFile::USUAL
        }),
        passes_environment: true,
        ..Host::USUAL
    },
    Host {
        name: "cursor",
        title: "Cursor",
        programs: &["cursor", "cursor-agent"],
        wiring: Wiring::File(SettingsFile {
            folder: |env| env.home.join(".cursor"),
            names: &["mcp.json"],
            project_folder: ".cursor",
            defaults: |_| json!({ "type": "stdio" }),
            ..SettingsFile::USUAL
        }),
        ..Host::USUAL
    },
    Host {
        name: "dsh",
        title: "DSH",
        programs: &["dsh"],
        wiring: Wiring::Own {
            has_files: |env| dsh::folder(env).exists(),
            plan: dsh::plan,
            entry: dsh::entry,
            skills_dir: dsh::skills_dir,
        },
        has_project_scope: false,
        ..Host::USUAL
    },
    Host {
        name: "gemini",
        title: "Gemini CLI",
        programs: &["gemini"],
        wiring: Wiring::File(SettingsFile {
            folder: |env| {
                folder("GEMINI_CLI_HOME")
                    .as_ref()
                    .unwrap_or(&env.home)
                    .join(".gemini")
            },
            names: &["settings.json"],
            project_folder: ".gemini",
            defaults: |_| json!({ "timeout": TOOL_TIMEOUT_MS }),
            ..SettingsFile::USUAL
        }),
        passes_environment: true,
        ..Host::USUAL
    },
    Host {
        name: "opencode",
        title: "OpenCode",
        programs: &["opencode"],
        wiring: Wiring::File(SettingsFile {
            folder: |env| {
                folder("XDG_CONFIG_HOME")
                    .unwrap_or_else(|| env.home.join(".config"))
                    .join("opencode")
            },
            names: &["opencode.jsonc", "opencode.json"],
            servers: "mcp",
            spelling: Spelling::OneList,
            defaults: |_| json!({ "type": "local", "timeout": TOOL_TIMEOUT_MS }),
            permit: opencode::ask_first,
            ..SettingsFile::USUAL
        }),
        passes_environment: true,
        ..Host::USUAL
    },
];
