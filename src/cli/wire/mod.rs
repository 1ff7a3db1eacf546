//! The commands for programs: `stdio`, `file`, `call` and the version.

mod shutdown;

use std::io::{self, BufReader, BufWriter, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde_json::{Value, json};

use super::terminal;
use crate::config::text;
use crate::error::{Code, Error, Result};
use crate::model::Role;
use crate::ops::Context;
use crate::serve::mcp::{Handler, stdio};
use crate::serve::replay::replay;
use crate::tools::{self, Options, Toolbox};

pub const VERSION: &str = concat!(
    env!("CARGO_PKG_VERSION"),
    " (commit ",
    env!("AGENTFLOW_COMMIT"),
    ", built ",
    env!("AGENTFLOW_BUILD_DATE"),
    ")"
);

const MAX_FILE_BYTES: u64 = 256 << 20;
/// A page needs room for its cursor and for something besides.
const MIN_MAX_REPLY: usize = 500;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Serve MCP on stdin and stdout, for an agent's host
    Stdio {
        /// Offer and allow only this role's tools and transitions
        #[arg(long, ignore_case = true)]
        #[arg(value_parser = PossibleValuesParser::new(["worker", "reviewer"]).try_map(|name| name.parse::<Role>()))]
        role: Option<Role>,
        /// List only the tools that the skill uses, for hosts that cap their number
        #[arg(long)]
        core: bool,
        /// End lists and long texts here, with a cursor; 0 for never [default: what the host takes]
        #[arg(long, value_name = "BYTES", value_parser = reply_budget)]
        max_reply: Option<usize>,
        /// Answer as the Go release did: a refusal is a JSON-RPC error [env: AGENTFLOW_GO_COMPAT=1]
        #[arg(long)]
        go_compat: bool,
        /// Have Claude Code ask before a merge or a deletion, whatever its settings allow
        #[arg(long)]
        ask_first: bool,
    },
    /// Run the JSON-RPC requests in a file, and print a reply for each
    File {
        /// One request, an array of them, or one a line; - is stdin
        path: PathBuf,
    },
    /// Call one tool and print its reply; exits 1 on a refusal
    Call {
        /// The tool's name, such as task_list
        tool: String,
        /// Its arguments as a JSON object; - reads them from stdin
        #[arg(default_value = "{}")]
        json: String,
    },
    /// Print the version, commit and build date
    Version,
    /// Print the version, commit and build date as JSON
    VersionJson,
}

pub fn run(cx: &Context, command: Command) -> Result<ExitCode> {
    let toolbox = Arc::new(Toolbox::default());
    let mut cx = shutdown::watch(cx, &toolbox);
    match command {
        Command::Stdio {
            role,
            core,
            max_reply,
            go_compat,
            ask_first,
        } => {
            Arc::make_mut(&mut cx.settings).go_compat |= go_compat;
            cx.caller.role = role;
            let handler = Handler::with_toolbox(
                cx,
                Options {
                    core,
                    max_reply,
                    ask_first,
                },
                toolbox,
            );
            stdio::serve(
                handler,
                Box::new(BufReader::new(io::stdin())),
                Box::new(io::stdout()),
            )?;
        }
        Command::File { path } => {
            let text = if path == Path::new("-") {
                read_stdin()?
            } else {
                text::read_file(&path, MAX_FILE_BYTES)?
            };
            let handler = Handler::with_toolbox(cx, Options::default(), toolbox);
            if io::stdout().is_terminal() {
                let mut replies = Vec::new();
                replay(handler, &text, &mut replies)?;
                terminal::print(
                    terminal::inert_json(Ok(String::from_utf8_lossy(&replies).into()))?.trim_end(),
                )?;
            } else {
                replay(handler, &text, &mut BufWriter::new(io::stdout()))?;
            }
        }
        Command::Call { tool, json } => {
            match arguments(json).and_then(|json| toolbox.call(&cx, &tool, &json)) {
                Ok(reply) => print_reply(&reply)?,
                Err(error) => {
                    // A person gets the refusal as prose on stderr; a script also gets it where it reads.
                    if !io::stdout().is_terminal() {
                        print_line(&json!({"error": error}).to_string())?;
                    }
                    return Err(error);
                }
            }
        }
        Command::Version => terminal::print(format!("agentflow {VERSION}"))?,
        Command::VersionJson => print_line(&json!(tools::BUILD).to_string())?,
    }
    Ok(ExitCode::SUCCESS)
}

fn arguments(json: String) -> Result<String> {
    let json = if json == "-" { read_stdin()? } else { json };
    tools::check_json("The arguments' JSON", json.as_bytes())?;
    serde_json::from_str::<serde::de::IgnoredAny>(&json).map_err(|cause| {
        let hint = r#"Quote one JSON object for your shell: agentflow call task_get '{"task_id": "login"}'"#;
        Error::invalid(format!("The arguments are not valid JSON: {cause}."), hint)
    })?;
    Ok(json)
}

fn read_stdin() -> Result<String> {
    let mut bytes = Vec::new();
    io::stdin()
        .take(MAX_FILE_BYTES + 1)
        .read_to_end(&mut bytes)
        .map_err(|cause| Error::io("read stdin", &cause))?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        let message = format!("The input is larger than the limit of {MAX_FILE_BYTES} bytes.");
        return Err(Error::new(
            Code::LimitExceeded,
            message,
            "Split it, or pipe it into `agentflow stdio`.",
        ));
    }
    text::decode(&bytes, "The input")
}

fn print_reply(reply: &str) -> Result<()> {
    match io::stdout()
        .is_terminal()
        .then(|| serde_json::from_str::<Value>(reply))
    {
        Some(Ok(value)) => terminal::print_json(&value),
        _ => print_line(reply),
    }
}

/// Byte for byte, where `terminal` would clean it for a person's eyes.
fn print_line(line: &str) -> Result<()> {
    terminal::delivered(writeln!(io::stdout(), "{line}")).map(drop)
}

fn reply_budget(text: &str) -> Result<usize, String> {
    let bytes = text
        .parse()
        .ok()
        .filter(|&bytes| bytes == 0 || bytes >= MIN_MAX_REPLY);
    bytes.ok_or_else(|| format!("give at least {MIN_MAX_REPLY} bytes, or 0 for no limit"))
}
