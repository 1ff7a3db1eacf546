//! DSH (DeepSeek Harness): a row in the web profile, the skill, and the leader and worker presets.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::config::host::{self, HostEnv};
use crate::error::Result;
use crate::install::entry::{Entry, Spelling};
use crate::install::format::{Document, Format};
use crate::install::pack;
use crate::install::plan::Plan;
use crate::install::setup::{Setup, TOOL_TIMEOUT_SECONDS};

const ROW: &str = "mcp-agentflow";

pub fn folder(env: &HostEnv) -> PathBuf {
    host::folder("DSH_HOME").unwrap_or_else(|| env.home.join(".dsh"))
}

pub fn skills_dir(env: &HostEnv, _project: Option<&Path>) -> PathBuf {
    folder(env).join("skills")
}

fn patch_file(env: &HostEnv) -> PathBuf {
    folder(env).join("profiles/web/cordis.patch.yml")
}

pub fn plan(plan: &mut Plan, setup: &Setup) -> Result<()> {
    plan.config(&patch_file(setup.site.env), Format::Yaml, |draft| {
        let patches = draft.get(&[]).and_then(Value::as_array).into_iter().flatten();
        let ours = patches.clone().any(|patch| draft.added(patch));
        let (in_force, theirs) = (server_row(patches.clone()), server_row(patches.filter(|patch| !draft.added(patch))));
        let defaults =
            json!({ "serverName": "agentflow", "transport": "stdio", "toolCallTimeoutMs": TOOL_TIMEOUT_SECONDS * 1000 });
        let found = in_force.as_ref().map(|(_, config)| config);
        let config = setup.entry(found, ours, draft.name(), Spelling::Usual, &defaults)?;
        match theirs {
            None => {
                let row = json!({ "id": ROW, "name": "@deepseek-ai/dsh-mcp-client", "config": config });
                draft.add(&[], json!({ "insert": [row] }))
            }
            Some((_, unchanged)) if unchanged == config => Ok(()),
            // A later patch overrides the user's row, whose own lines can then stay as they are.
            Some((id, _)) => draft.add(&[], json!({ "id": id, "config": config })),
        }
    })?;
    pack::add_presets(plan, &folder(setup.site.env).join(".agent-presets"))
}

pub fn entry(env: &HostEnv, _project: &Path) -> Result<Option<Entry>> {
    let file = patch_file(env);
    let patches = Document::read(&file, Format::Yaml)?.value;
    Ok(server_row(patches.as_array().into_iter().flatten())
        .and_then(|(_, config)| Spelling::Usual.read(&file, &config)))
}

/// The id and config of the agentflow row once the patches are applied in order.
fn server_row<'a>(patches: impl Iterator<Item = &'a Value>) -> Option<(Value, Value)> {
    let is_server = |row: &&Value| row["id"] == ROW || row["config"]["serverName"] == "agentflow";
    patches.fold(None, |found, patch| {
        match (
            patch["insert"]
                .as_array()
                .into_iter()
                .flatten()
                .find(is_server),
            found,
        ) {
            (Some(row), _) => Some((row["id"].clone(), row["config"].clone())),
            (None, Some((id, _))) if patch["id"] == id && patch["config"].is_object() => {
                Some((id, patch["config"].clone()))
            }
            (None, found) => found,
        }
    })
}
