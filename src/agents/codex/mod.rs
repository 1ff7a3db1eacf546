//! The adapter for Codex, which runs as `codex exec`. It reports tokens at its end, but no cost.

mod profile;

use std::path::Path;

use serde_json::Value;

use super::conversation::Conversation;
use super::event::{AgentEvent, describe_tool_call, items, text, token_count};
use super::launch::{Invocation, Launch, take_option};
use super::outage::OutageKind;
use super::report::AgentFailure;
use crate::error::{Code, Error, Fault, Result};
use crate::model::Usage;
use crate::model::WORKTREES_DIR;
use crate::sandbox::Confinement;

const SELF_APPROVAL: &str = "--approve-for-me";
/// The flags that would let a read-only agent write.
const WRITING_FLAGS: [&str; 4] = [
    "--yolo",
    "--dangerously-bypass-approvals-and-sandbox",
    "--full-auto",
    SELF_APPROVAL,
];

pub fn invocation(launch: &Launch) -> Result<Invocation> {
    let mut argv = launch.program_or_name();
    argv.extend(["exec", "--json", "--ephemeral"].map(String::from));
    argv.extend(["--disable", "unbounded_connection_retries"].map(String::from));
    // `-c` is deprecated, but these settings have no flag of their own.
    let user_config = &launch.user_settings.codex_user_config;
    let excluded = setting(user_config, &["shell_environment_policy", "exclude"]);
    let mut settings = profile::variable_settings(launch, excluded);
    settings.extend([disable_our_server(launch), writable_roots(launch)]);
    for setting in settings {
        argv.extend(["-c".to_owned(), setting]);
    }
    // Codex refuses a repeated option, so the sandbox and the model are taken out of `args`.
    let mut args = launch.args.clone();
    let sandbox = choose_sandbox(launch.may_edit, &mut args)?;
    let policy = launch.commands.policy.as_ref();
    let policy =
        policy.filter(|_| launch.commands.may_run_anything && !args_choose_sandbox(launch));
    match policy.map(|policy| profile::file_settings(launch, policy)) {
        Some(Some(settings)) => {
            // An approval, or a rule that allows a command, would run it outside the sandbox.
            let settings = settings
                .into_iter()
                .chain(["approval_policy=never".to_owned()]);
            argv.extend(settings.flat_map(|setting| ["-c".to_owned(), setting]));
            argv.push("--ignore-rules".to_owned());
            args.retain(|arg| arg != "--ignore-rules");
        }
        Some(None) => argv.extend(["--sandbox", "danger-full-access"].map(String::from)),
        None => argv.extend(
            sandbox
                .into_iter()
                .flat_map(|it| ["--sandbox".to_owned(), it]),
        ),
    }
    if let Some(model) = &launch.model {
        take_option(&mut args, "-m", "--model");
        argv.extend(["--model".to_owned(), model.clone()]);
    }
    argv.extend(args);
    argv.push("-".to_owned());
    Ok(Invocation {
        argv,
        env: Vec::new(),
        stdin: launch.prompt(),
        confinement: Confinement::AgentCli,
    })
}

/// Returns whether the user's `args` replace the sandbox of this agent. Only a worker's can be.
pub fn args_choose_sandbox(launch: &Launch) -> bool {
    let has_flag = launch
        .args
        .iter()
        .any(|arg| WRITING_FLAGS.contains(&arg.as_str()));
    launch.may_edit
        && (has_flag || take_option(&mut launch.args.clone(), "-s", "--sandbox").is_some())
}

/// Returns the value for `--sandbox` if agentflow's policy does not apply, and adjusts `args` to it. The user's `args` can choose a
/// worker's sandbox, but cannot let any other agent write.
fn choose_sandbox(may_edit: bool, args: &mut Vec<String>) -> Result<Option<String>> {
    let chosen = take_option(args, "-s", "--sandbox");
    if !may_edit {
        args.retain(|arg| !WRITING_FLAGS.contains(&arg.as_str()));
        while take_option(args, "--add-dir", "--add-dir").is_some() {}
        // The user's configuration may let a model approve commands outside the sandbox.
        args.extend(["-c", "approval_policy=never"].map(String::from));
        return Ok(Some("read-only".to_owned()));
    }
    match (args.iter().any(|arg| arg == SELF_APPROVAL), chosen) {
        (false, chosen) => Ok(chosen.or(Some("workspace-write".to_owned()))),
        // That flag implies `workspace-write`.
        (true, None) => Ok(None),
        (true, Some(_)) => Err(Error::new(
            Code::ConfigInvalid,
            format!("Codex refuses {SELF_APPROVAL} together with --sandbox, and `args` has both."),
            "Remove one of them from agentflow.toml, and trust the file again.",
        )
        .with_fault(Fault::NeedsPerson)),
    }
}

/// Returns the setting that disables agentflow's MCP server, with which the agent could review its
/// own task. Codex merges it into the user's entry, and requires exactly one of `command` and `url`
/// in the result, even for a disabled server.
fn disable_our_server(launch: &Launch) -> String {
    let settings = &launch.user_settings;
    let url = |config| setting(config, &["mcp_servers", "agentflow", "url"]);
    if url(&settings.codex_user_config).is_some() {
        "mcp_servers.agentflow.enabled=false".to_owned()
    } else if let Some(url) = url(&settings.codex_project_config) {
        // Repeat the URL, because Codex reads the project's file only if it trusts the project.
        format!("mcp_servers.agentflow={{url={url},enabled=false}}")
    } else {
        r#"mcp_servers.agentflow={command="agentflow",enabled=false}"#.to_owned()
    }
}

/// Returns the setting that keeps the user's writable folders, except for the folders of worktrees
/// that `agentflow install` added.
fn writable_roots(launch: &Launch) -> String {
    let config = &launch.user_settings.codex_user_config;
    let contains_worktrees = |root: &str| {
        launch.dir.starts_with(root) || Path::new(root).iter().any(|part| part == WORKTREES_DIR)
    };
    let roots = setting(config, &["sandbox_workspace_write", "writable_roots"]);
    let mut roots = roots
        .and_then(toml::Value::as_array)
        .cloned()
        .unwrap_or_default();
    roots.retain(|root| root.as_str().is_some_and(|root| !contains_worktrees(root)));
    let roots = toml::Value::Array(roots);
    format!("sandbox_workspace_write.writable_roots={roots}")
}

/// Looks up a nested key in a Codex configuration.
fn setting<'a>(config: &'a toml::Table, keys: &[&str]) -> Option<&'a toml::Value> {
    let (first, rest) = keys.split_first()?;
    rest.iter()
        .try_fold(config.get(*first)?, |value, key| value.get(key))
}

/// Parses the output of `codex exec --json`.
#[derive(Default)]
pub struct Parser {
    usage: Usage,
}

impl Conversation for Parser {
    fn parse(&mut self, event: &Value) -> Option<Vec<AgentEvent>> {
        let message = text(&event["message"]);
        Some(match text(&event["type"]) {
            "turn.started" => vec![AgentEvent::WaitingForModel],
            "item.started" => vec![started_item(&event["item"])],
            "item.completed" => completed_item(&event["item"]),
            // Codex would wait forever if its unbounded retries were still enabled.
            "error" if message.contains("waiting for network") => vec![failed_turn(message)],
            "error" => vec![AgentEvent::Retrying(message.to_owned())],
            "turn.completed" => {
                let count = |key: &str| token_count(&event["usage"][key]);
                let cached = count("cached_input_tokens");
                self.usage += Usage {
                    input_tokens: count("input_tokens").saturating_sub(cached),
                    cached_input_tokens: cached,
                    output_tokens: count("output_tokens"),
                    cost_usd: None,
                };
                vec![AgentEvent::Usage(self.usage), AgentEvent::Ended(None)]
            }
            "turn.failed" => vec![failed_turn(text(&event["error"]["message"]))],
            other => match other.split_once('.') {
                Some(("thread" | "turn" | "item", _)) => Vec::new(),
                _ => return None,
            },
        })
    }
}

fn started_item(item: &Value) -> AgentEvent {
    match text(&item["type"]) {
        "command_execution" => AgentEvent::ToolCall(text(&item["command"]).to_owned()),
        "mcp_tool_call" => AgentEvent::ToolCall(text(&item["tool"]).to_owned()),
        _ => AgentEvent::Thinking,
    }
}

fn completed_item(item: &Value) -> Vec<AgentEvent> {
    let field = |key: &str| text(&item[key]).to_owned();
    // A command that was refused never ran, so it has no exit code.
    let was_refused =
        item["status"] == "declined" || (item["status"] == "failed" && item["exit_code"].is_null());
    vec![match text(&item["type"]) {
        "agent_message" => AgentEvent::Message(field("text")),
        "command_execution" if was_refused => AgentEvent::Denied(field("command")),
        "command_execution" => AgentEvent::ToolResult {
            output: field("aggregated_output"),
            is_error: false,
        },
        "file_change" if item["status"] != "completed" => {
            AgentEvent::Denied("a file change".to_owned())
        }
        "file_change" => {
            let call = |change: &Value| describe_tool_call(text(&change["kind"]), change);
            let calls = items(&item["changes"]).map(call);
            return calls.map(AgentEvent::ToolCall).collect();
        }
        "error" => AgentEvent::Error(field("message")),
        _ => AgentEvent::Thinking,
    }]
}

fn failed_turn(message: &str) -> AgentEvent {
    let status = message
        .split_once("status ")
        .and_then(|(_, rest)| rest.get(..3)?.parse().ok());
    let lacks_key = message.contains("environment variable");
    let kind = status
        .and_then(OutageKind::from_http_status)
        .or(lacks_key.then_some(OutageKind::Login));
    AgentEvent::Ended(Some(AgentFailure::from_api_error(message.to_owned(), kind)))
}
