//! The hook that permits Claude Code's tool calls in the sandbox.
//!
//! No rule allows `Bash`, so without this hook the agent has no shell. The file tools run inside
//! Claude Code, which is not confined, so the hook keeps them to the policy's paths.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::agents::event::text;
use crate::paths::resolve;
use crate::sandbox::{Permission, Policy, Wrapper};

/// The argument that makes agentflow act as this hook.
pub const FLAG: &str = "--permit-tool";

/// Returns the answer to a `PreToolUse` or `PermissionRequest` event.
pub fn answer(policy: &Policy, event: &Value) -> Value {
    let refusal = refusal(policy, event);
    let decision = if refusal.is_some() { "deny" } else { "allow" };
    let name = text(&event["hook_event_name"]);
    if name == "PermissionRequest" {
        let decision = json!({"behavior": decision});
        return json!({"hookSpecificOutput": {"hookEventName": name, "decision": decision}});
    }
    let mut output = json!({
        "hookEventName": name,
        "permissionDecision": decision,
        "permissionDecisionReason": refusal.unwrap_or_default(),
    });
    if let Some(command) = event["tool_input"]["command"].as_str() {
        // This line ends the shell if a release of Claude Code has not used the wrapper.
        let guard = format!(": \"${{{}:?the sandbox is missing}}\"", Wrapper::MARKER);
        output["updatedInput"] = event["tool_input"].clone();
        output["updatedInput"]["command"] = format!("{guard}\n{command}").into();
    }
    json!({"hookSpecificOutput": output})
}

/// Returns why the tool call is denied, or `None` if it is permitted.
fn refusal(policy: &Policy, event: &Value) -> Option<String> {
    let files = policy.files.as_ref()?;
    let input = &event["tool_input"];
    let named = ["file_path", "notebook_path", "path"]
        .iter()
        .find_map(|key| input[key].as_str());
    let path = absolute(named.unwrap_or_default(), Path::new(text(&event["cwd"])));
    // Claude Code saves long output in this folder, and tells the model to read it there.
    let transcript = Path::new(text(&event["transcript_path"]));
    let saved_output = resolve(&transcript.with_extension("").join("tool-results"));
    let (is_permitted, action) = match text(&event["tool_name"]) {
        "Bash" | "Glob" => return None,
        "Read" | "Grep" => (
            files.permits_unconfined(&path, Permission::Read)
                || path.parent() == Some(&saved_output),
            "read all of",
        ),
        _ => (files.permits_unconfined(&path, Permission::Write), "write"),
    };
    (!is_permitted).then(|| format!("The sandbox does not let you {action} {}.", path.display()))
}

fn absolute(path: &str, current_dir: &Path) -> PathBuf {
    let in_home = Path::new(path)
        .strip_prefix("~")
        .ok()
        .zip(std::env::home_dir());
    resolve(&in_home.map_or_else(|| current_dir.join(path), |(rest, home)| home.join(rest)))
}
