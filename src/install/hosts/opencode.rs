//! Support for OpenCode, which calls every tool without asking the user unless a rule says
//! otherwise.

use serde_json::json;

use crate::error::Result;
use crate::install::config_editor::ConfigEditor;
use crate::install::setup::Setup;

/// Adds an "ask" rule for each tool that needs the user's consent, and returns notes for the user.
/// Rules that the user wrote are kept.
pub fn add_ask_rules(editor: &mut ConfigEditor, setup: &Setup) -> Result<Vec<String>> {
    // A single string applies to all tools, and leaves no place for a rule about one tool.
    if let Some(for_all) = editor
        .get(&["permission"])
        .filter(|rules| rules.is_string())
    {
        let note = "Your `permission` setting allows every tool, so OpenCode will not ask before \
            it merges a DAG.";
        return Ok((for_all == "allow")
            .then(|| note.to_owned())
            .into_iter()
            .collect());
    }
    for tool in &setup.consent_tools {
        let keys = ["permission", &format!("agentflow_{tool}")];
        if !editor.is_set_by_user(&keys) {
            editor.set(&keys, json!("ask"))?;
        }
    }
    Ok(Vec::new())
}
