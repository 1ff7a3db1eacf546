//! Codex: the server, with its tools approved, a sandbox that can write worktrees, and the skill.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::entry::{Entry, TOOL_TIMEOUT_SECONDS};
use super::format::{Document, Format};
use super::plan::Plan;
use super::{ASK_FIRST, Setup, pack};
use crate::config::host::HostEnv;
use crate::error::Result;

const SERVER: [&str; 2] = ["mcp_servers", "agentflow"];

pub fn skills_dir(env: &HostEnv, project: Option<&Path>) -> PathBuf {
    project.unwrap_or(&env.home).join(".agents/skills")
}

fn config_file(env: &HostEnv, project: Option<&Path>) -> PathBuf {
    project.map_or_else(|| env.codex_dir.clone(), |root| root.join(".codex")).join("config.toml")
}

pub fn plan(plan: &mut Plan, setup: &Setup) -> Result<()> {
    plan.config(&config_file(setup.site.env, setup.site.project()), Format::Toml, |draft| {
        let asked: Value = ASK_FIRST.iter().map(|tool| (*tool, json!({ "approval_mode": "prompt" }))).collect();
        let defaults = json!({
            "default_tools_approval_mode": "approve",
            "tool_timeout_sec": TOOL_TIMEOUT_SECONDS,
            "tools": asked,
        });
        setup.set_entry(draft, &SERVER, defaults)?;
        setup.worktree_roots.iter().try_for_each(|root| {
            draft.add_lasting(&["sandbox_workspace_write", "writable_roots"], json!(root.to_string_lossy()))
        })
    })?;
    plan.note(match setup.site.project() {
        Some(_) => "Codex reads a project's config once you have trusted the project.",
        None => "Run `agentflow install codex` once in each repository, so that the sandbox can write its worktrees.",
    });
    pack::add_skill(plan, &skills_dir(setup.site.env, setup.site.project()))
}

pub fn entry(env: &HostEnv, project: &Path) -> Result<Option<Entry>> {
    for file in [config_file(env, Some(project)), config_file(env, None)] {
        if let Some(entry) = Entry::read(&file, &Document::read(&file, Format::Toml)?.value[SERVER[0]][SERVER[1]]) {
            return Ok(Some(Entry { from_project: file != config_file(env, None), ..entry }));
        }
    }
    Ok(None)
}
