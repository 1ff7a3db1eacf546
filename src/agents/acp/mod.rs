//! Any agent that speaks the Agent Client Protocol, version 1: JSON-RPC on its pipes, a message a line.
//!
//! The few messages that a client needs are read leniently from plain JSON, because the agents differ in the details.

mod client;
mod policy;
mod setup;

use std::path::Path;

use serde_json::{Map, Value, json};

use super::launch::{Invocation, Launch};
use crate::model::runtime::KnownRuntime;
pub use client::Client;

pub fn invocation(launch: &Launch) -> Invocation {
    let mut argv = launch.program_or_name();
    let known = KnownRuntime::named(&launch.name).filter(|_| launch.program.is_empty());
    argv.extend(known.and_then(|known| known.acp_argument).map(String::from));
    argv.extend_from_slice(&launch.args);
    let is_opencode = launch.name == "opencode"
        || Path::new(&argv[0])
            .file_stem()
            .is_some_and(|it| it == "opencode");
    let env = is_opencode.then(|| {
        (
            "OPENCODE_CONFIG_CONTENT".to_owned(),
            opencode_config(launch),
        )
    });
    Invocation {
        argv,
        env: env.into_iter().collect(),
        stdin: client::greeting() + "\n",
    }
}

/// OpenCode asks for nothing unless its configuration says so.
fn opencode_config(launch: &Launch) -> String {
    let mut config: Map<String, Value> =
        serde_json::from_str(&launch.user_settings.opencode_config).unwrap_or_default();
    let asked = json!({"edit": "ask", "bash": "ask", "webfetch": "ask", "external_directory": "ask", "task": "deny"});
    config.insert("permission".to_owned(), asked);
    let servers = config.entry("mcp").or_insert_with(|| json!({}));
    if let Some(servers) = servers.as_object_mut() {
        // With our server the agent could review its own task.
        servers.insert("agentflow".to_owned(), json!({"enabled": false}));
    }
    // Nobody reads the session's title, and making one costs a call of the model with the whole briefing.
    if let Some(agents) = config
        .entry("agent")
        .or_insert_with(|| json!({}))
        .as_object_mut()
    {
        agents.insert("title".to_owned(), json!({"disable": true}));
    }
    Value::Object(config).to_string()
}
