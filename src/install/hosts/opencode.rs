//! OpenCode calls every tool unasked unless a rule says otherwise.

use serde_json::json;

use crate::error::Result;
use crate::install::draft::Draft;
use crate::install::setup::Setup;

pub fn ask_first(draft: &mut Draft, setup: &Setup) -> Result<Vec<String>> {
    if let Some(for_all) = draft.get(&["permission"]).filter(|rules| rules.is_string()) {
        let note =
            "Your `permission` allows every tool, so OpenCode will not ask before it merges a DAG.";
        return Ok((for_all == "allow")
            .then(|| note.to_owned())
            .into_iter()
            .collect());
    }
    for tool in &setup.asked_tools {
        let keys = ["permission", &format!("agentflow_{tool}")];
        if !draft.is_users(&keys) {
            draft.set(&keys, json!("ask"))?;
        }
    }
    Ok(Vec::new())
}
