//! The adapter for agents that use version 1 of the Agent Client Protocol (ACP), which is JSON-RPC
//! on stdin and stdout with one message per line.
//!
//! Messages are read leniently from plain JSON, because the agents differ in many details.

mod client;
mod events;
mod policy;
mod sandbox;
mod setup;

use std::path::Path;

use serde_json::{Map, Value, json};

use super::launch::{Invocation, Launch, take_option};
use crate::error::shell_quote;
use crate::model::runtime::KnownRuntime;
pub use client::Client;
pub use events::Parser;

pub fn invocation(launch: &Launch) -> Invocation {
    let mut argv = launch.program_or_name();
    let known = KnownRuntime::named(&launch.name).filter(|_| launch.program.is_empty());
    argv.extend(known.and_then(|known| known.acp_argument).map(String::from));

    // Disable agentflow's MCP server, with which the agent could review its own task. Gemini can
    // only be given a list of allowed servers, so it gets a name that matches none.
    let program = program_name(launch);
    if program == "copilot" {
        argv.extend(["--disable-mcp-server", "agentflow"].map(String::from));
    } else if program == "gemini" {
        argv.extend(["--allowed-mcp-server-names", "none"].map(String::from));
    }
    let mut args = launch.args.clone();
    if let Some(model) = launch.model.as_ref().filter(|_| takes_model_flag(launch)) {
        take_option(&mut args, "-m", "--model");
        args.extend(["--model".to_owned(), model.clone()]);
    }
    argv.extend(args);

    let is = |agent: &str| launch.name == agent || program == agent;
    let mut env = Vec::new();
    if is("opencode") {
        env.push((
            "OPENCODE_CONFIG_CONTENT".to_owned(),
            opencode_config(launch),
        ));
    }
    // Gemini trusts by folder, and ignores GEMINI.md in a worktree that it does not trust.
    if is("gemini") && launch.user_settings.gemini_trusts_project {
        env.push(("GEMINI_CLI_TRUST_WORKSPACE".to_owned(), "true".to_owned()));
    }
    // The agent's commands get their variables from a file that bash reads when it starts.
    if let Some(file) = &launch.commands.startup_file {
        env.push(("BASH_ENV".to_owned(), file.to_string_lossy().into()));
        // As the first shell, with a socket as its input, bash would read `~/.bashrc` instead.
        env.push(("SHLVL".to_owned(), "2".to_owned()));
        let bash = which::which("bash").ok().filter(|_| cfg!(unix));
        env.extend(bash.map(|path| ("SHELL".to_owned(), path.to_string_lossy().into())));
    }
    Invocation {
        argv,
        env,
        stdin: format!("{}\n", client::initialize_request()),
        confinement: sandbox::confinement(launch, is),
    }
}

/// Returns the agent's first prompt.
///
/// Copilot ignores `BASH_ENV` by default, and the flag that changes this is saved in the user's
/// settings. So it is asked to read the file itself.
fn first_prompt(launch: &Launch) -> String {
    let commands = &launch.commands;
    let note = match &commands.startup_file {
        Some(file) if launch.name == "copilot" && commands.may_run_anything => format!(
            "\n(Begin each shell command with `. {};`, which sets the project's variables.)\n",
            shell_quote(&file.to_string_lossy())
        ),
        _ => String::new(),
    };
    launch.prompt() + &note
}

fn program_name(launch: &Launch) -> String {
    let argv = launch.program_or_name();
    let stem = Path::new(&argv[0]).file_stem().unwrap_or_default();
    stem.to_string_lossy().into()
}

/// Returns whether the agent gets its model on the command line, and not through the protocol. With
/// the user's own provider, Copilot offers no choice there, and Qwen only its configured models.
fn takes_model_flag(launch: &Launch) -> bool {
    ["copilot", "qwen"].contains(&&*program_name(launch))
}

/// Returns the user's inline configuration for OpenCode, with agentflow's settings added.
fn opencode_config(launch: &Launch) -> String {
    let mut config: Map<String, Value> =
        serde_json::from_str(&launch.user_settings.opencode_config).unwrap_or_default();
    // By default, OpenCode never asks for permission.
    let outside = if launch.commands.may_run_anything {
        "allow"
    } else {
        "ask"
    };
    let permissions = json!({
        "edit": "ask", "bash": "ask", "webfetch": "ask", "external_directory": outside, "task": "deny"
    });
    config.insert("permission".to_owned(), permissions);
    let entries = [
        ("mcp", "agentflow", json!({"enabled": false})),
        // Nobody reads the session's title, and generating it sends the whole briefing to a model.
        ("agent", "title", json!({"disable": true})),
    ];
    for (table, key, value) in entries {
        if let Value::Object(table) = config.entry(table).or_insert_with(|| json!({})) {
            table.insert(key.to_owned(), value);
        }
    }
    Value::Object(config).to_string()
}
