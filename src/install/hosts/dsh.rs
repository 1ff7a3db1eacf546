//! Support for DSH (DeepSeek Harness). An install adds the server to the web profile, and writes
//! the skill and the leader and worker presets.
//!
//! DSH's configuration is a list of *rows*, each with an `id` and a `config`. A profile's patch
//! file is a YAML list of patches, each of which inserts rows or replaces the config of a row.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::config::host::{self, HostEnv};
use crate::error::Result;
use crate::install::entry::{Entry, EntryLayout};
use crate::install::format::{Document, Format};
use crate::install::plan::Plan;
use crate::install::setup::{Setup, TOOL_TIMEOUT_SECONDS};
use crate::install::skill_files;

/// The id of the row that an install inserts.
const ROW_ID: &str = "mcp-agentflow";

/// Returns the user's DSH folder.
pub fn folder(env: &HostEnv) -> PathBuf {
    host::folder_from_env("DSH_HOME").unwrap_or_else(|| env.home.join(".dsh"))
}

pub fn skills_dir(env: &HostEnv, _project: Option<&Path>) -> PathBuf {
    folder(env).join("skills")
}

fn patch_file(env: &HostEnv) -> PathBuf {
    folder(env).join("profiles/web/cordis.patch.yml")
}

/// Adds the server's row and the preset files to `plan`.
pub fn plan(plan: &mut Plan, setup: &Setup) -> Result<()> {
    plan.config(&patch_file(setup.invocation.env), Format::Yaml, |editor| {
        let patches = editor
            .get(&[])
            .and_then(Value::as_array)
            .into_iter()
            .flatten();
        let ours = patches
            .clone()
            .any(|patch| editor.was_added_by_install(patch));
        let effective_row = server_row(patches.clone());
        let users_row = server_row(patches.filter(|patch| !editor.was_added_by_install(patch)));
        let defaults = json!({
            "serverName": "agentflow",
            "transport": "stdio",
            "toolCallTimeoutMs": TOOL_TIMEOUT_SECONDS * 1000,
        });
        let found = effective_row.as_ref().map(|(_, config)| config);
        let config = setup.entry(found, ours, editor.name(), EntryLayout::Standard, &defaults)?;
        match users_row {
            None => {
                let row = json!({
                    "id": ROW_ID,
                    "name": "@deepseek-ai/dsh-mcp-client",
                    "config": config,
                });
                editor.add(&[], json!({ "insert": [row] }))
            }
            Some((_, unchanged)) if unchanged == config => Ok(()),
            // Override the user's row with a later patch, so that the user's lines stay unchanged.
            Some((id, _)) => editor.add(&[], json!({ "id": id, "config": config })),
        }
    })?;
    skill_files::add_presets(plan, &folder(setup.invocation.env).join(".agent-presets"))
}

/// Returns the server entry that DSH would use.
pub fn entry(env: &HostEnv, _project: &Path) -> Result<Option<Entry>> {
    let file = patch_file(env);
    let patches = Document::read(&file, Format::Yaml)?.value;
    Ok(server_row(patches.as_array().into_iter().flatten())
        .and_then(|(_, config)| EntryLayout::Standard.read(&file, &config)))
}

/// Applies `patches` in order, and returns the id and config of the agentflow server's row.
fn server_row<'a>(patches: impl Iterator<Item = &'a Value>) -> Option<(Value, Value)> {
    let is_server =
        |row: &&Value| row["id"] == ROW_ID || row["config"]["serverName"] == "agentflow";
    patches.fold(None, |found, patch| {
        let mut inserted = patch["insert"].as_array().into_iter().flatten();
        match (inserted.find(is_server), found) {
            (Some(row), _) => Some((row["id"].clone(), row["config"].clone())),
            (None, Some((id, _))) if patch["id"] == id && patch["config"].is_object() => {
                Some((id, patch["config"].clone()))
            }
            (None, found) => found,
        }
    })
}
