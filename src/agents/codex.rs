//! Codex in `exec` mode. It reports tokens but no cost.

use std::path::Path;

use serde::Deserialize;
use toml::{Table, Value};

use super::closing::json_object;
use super::conversation::Conversation;
use super::launch::{Invocation, Launch};
use super::outage::OutageKind;
use super::report::{AgentReport, AgentTrouble};
use crate::error::{Code, Error, Result};
use crate::model::WORKTREES_DIR;
use crate::process::ProcessOutcome;

pub const SANDBOX_CAVEAT: &str = " Your commands run in a sandbox, in which mktemp, loopback sockets and ~/.cache may \
     fail. That is no fault of the work: the checks are run again outside it.";

const SELF_APPROVAL: &str = "--approve-for-me";
/// Each of these would let an agent write that may only read.
const UNCONFINING: [&str; 4] = [
    "--yolo",
    "--dangerously-bypass-approvals-and-sandbox",
    "--full-auto",
    SELF_APPROVAL,
];

pub fn invocation(launch: &Launch) -> Result<Invocation> {
    let mut argv = launch.program_or_name();
    argv.extend(["exec", "--json", "--ephemeral"].map(String::from));
    let endless_retries_off = "features.unbounded_connection_retries=false".to_owned();
    for setting in [
        our_server_off(launch),
        writable_roots(launch),
        endless_retries_off,
    ] {
        argv.extend(["-c".to_owned(), setting]);
    }
    // Codex refuses a repeated option, so `args` replace our sandbox and a declared model replaces theirs.
    let mut args = launch.args.clone();
    let chosen = take_option(&mut args, "-s", "--sandbox");
    let sandbox = match (
        launch.may_edit,
        args.iter().any(|arg| arg == SELF_APPROVAL),
        chosen,
    ) {
        (false, ..) => {
            args.retain(|arg| !UNCONFINING.contains(&arg.as_str()));
            while take_option(&mut args, "--add-dir", "--add-dir").is_some() {}
            Some("read-only".to_owned())
        }
        (true, false, chosen) => chosen.or(Some("workspace-write".to_owned())),
        // It brings the `workspace-write` sandbox by itself.
        (true, true, None) => None,
        (true, true, Some(_)) => {
            let message = format!(
                "Codex refuses {SELF_APPROVAL} together with --sandbox, and `args` has both."
            );
            return Err(Error::new(
                Code::ConfigInvalid,
                message,
                "Remove one from agentflow.toml, and trust it again.",
            ));
        }
    };
    argv.extend(
        sandbox
            .into_iter()
            .flat_map(|sandbox| ["--sandbox".to_owned(), sandbox]),
    );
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
    })
}

/// With our server the agent could review its own task. `-c` merges into the user's entry, and Codex wants exactly one
/// of `command` and `url` in the result, even when it is off.
fn our_server_off(launch: &Launch) -> String {
    let url = |config| setting(config, &["mcp_servers", "agentflow", "url"]);
    match (
        url(&launch.user_settings.codex_user_config),
        url(&launch.user_settings.codex_project_config),
    ) {
        (Some(_), _) => "mcp_servers.agentflow.enabled=false".to_owned(),
        // Codex reads this file only if it trusts the project.
        (None, Some(url)) => format!("mcp_servers.agentflow={{url={url},enabled=false}}"),
        (None, None) => r#"mcp_servers.agentflow={command="agentflow",enabled=false}"#.to_owned(),
    }
}

/// The user's own, without the folders of worktrees that `install` added.
fn writable_roots(launch: &Launch) -> String {
    let roots = setting(
        &launch.user_settings.codex_user_config,
        &["sandbox_workspace_write", "writable_roots"],
    );
    let holds_worktrees = |root: &str| {
        launch.dir.starts_with(root) || Path::new(root).iter().any(|it| it == WORKTREES_DIR)
    };
    let kept = roots.and_then(Value::as_array).into_iter().flatten();
    let kept = kept.filter(|root| root.as_str().is_some_and(|root| !holds_worktrees(root)));
    format!(
        "sandbox_workspace_write.writable_roots={}",
        Value::Array(kept.cloned().collect())
    )
}

fn setting<'a>(config: &'a Table, keys: &[&str]) -> Option<&'a Value> {
    let (first, rest) = keys.split_first()?;
    rest.iter()
        .try_fold(config.get(*first)?, |value, key| value.get(key))
}

/// Removes `-x V`, `--long V` or `--long=V`, and returns `V`.
fn take_option(args: &mut Vec<String>, short: &str, long: &str) -> Option<String> {
    let joined = format!("{long}=");
    let at = args
        .iter()
        .position(|arg| arg == short || arg == long || arg.starts_with(&joined))?;
    match args.remove(at).strip_prefix(&joined) {
        Some(value) => Some(value.to_owned()),
        None => (at < args.len()).then(|| args.remove(at)),
    }
}

#[derive(Deserialize)]
#[serde(tag = "type")]
enum Event {
    #[serde(rename = "turn.started")]
    Started,
    #[serde(rename = "item.started")]
    ItemStarted,
    #[serde(rename = "item.completed")]
    Item { item: Item },
    #[serde(rename = "error")]
    Retrying { message: String },
    #[serde(rename = "turn.completed")]
    Completed,
    #[serde(rename = "turn.failed")]
    Failed { error: Failure },
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Item {
    AgentMessage {
        text: String,
    },
    CommandExecution {
        command: String,
        status: String,
        exit_code: Option<i64>,
    },
    FileChange {
        status: String,
    },
    Reasoning,
}

#[derive(Deserialize)]
struct Failure {
    message: String,
}

#[derive(Default)]
pub struct Stream {
    /// `None` until an event is heard.
    report: Option<AgentReport>,
    is_closed: bool,
    awaits_model: bool,
}

impl Conversation for Stream {
    fn hear(&mut self, line: &str) -> Vec<String> {
        let Some(event) = json_object::<Event>(line) else {
            return Vec::new();
        };
        let report = self.report.get_or_insert_default();
        self.awaits_model = matches!(event, Event::Started | Event::Retrying { .. });
        let (is_closed, trouble) = match event {
            Event::Item { item } => {
                item.add_to(report);
                (false, None)
            }
            // A Codex that ignores our setting would wait so for ever.
            Event::Retrying { message } if message.contains("waiting for network") => {
                (true, Some(trouble(message)))
            }
            Event::Started | Event::ItemStarted => (false, None),
            Event::Retrying { .. } => return Vec::new(),
            Event::Completed => (true, None),
            Event::Failed { error } => (true, Some(trouble(error.message))),
        };
        (self.is_closed, report.trouble) = (is_closed, trouble);
        Vec::new()
    }

    fn is_closed(&self) -> bool {
        self.is_closed
    }

    fn awaits_model(&self) -> bool {
        self.awaits_model
    }

    fn report(&mut self, outcome: &ProcessOutcome) -> AgentReport {
        let Some(report) = self.report.take() else {
            return AgentReport::of_plain_output(outcome);
        };
        let of_end = if self.is_closed {
            AgentTrouble::of_end_after_closing
        } else {
            AgentTrouble::of_end
        };
        AgentReport {
            trouble: report.trouble.or_else(|| of_end(outcome)),
            ..report
        }
    }
}

impl Item {
    fn add_to(self, report: &mut AgentReport) {
        match self {
            Self::AgentMessage { text } => report.last_words = text.trim().to_owned(),
            // A command that was refused never ran, and so has no exit code.
            Self::CommandExecution {
                command,
                status,
                exit_code,
            } => {
                let was_refused = status == "declined" || status == "failed" && exit_code.is_none();
                report.denied.extend(was_refused.then_some(command));
            }
            Self::FileChange { status } if status != "completed" => {
                report.denied.push("a file change".to_owned())
            }
            Self::FileChange { .. } | Self::Reasoning => {}
        }
    }
}

fn trouble(message: String) -> AgentTrouble {
    let status = message
        .split_once("status ")
        .and_then(|(_, rest)| rest.get(..3)?.parse().ok());
    let lacks_key = message
        .contains("environment variable")
        .then_some(OutageKind::Login);
    AgentTrouble::of_api_error(
        message,
        status.and_then(OutageKind::of_http_status).or(lacks_key),
    )
}
