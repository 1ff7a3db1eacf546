//! The commands that programs call: `stdio` (the MCP server), `file`, `call`, `version` and
//! `version-json`. Their stdout is meant to be parsed, so it contains only the replies.

use std::io::{self, BufReader, BufWriter, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Once};
use std::time::{Duration, Instant};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde_json::{Value, json};

use super::terminal;
use crate::cli::signal::{INTERRUPTED, on_signal};
use crate::config::text;
use crate::error::{Code, Error, Result};
use crate::model::Role;
use crate::ops::{Call, Context, Listener};
use crate::serve::mcp::{Handler, stdio};
use crate::serve::replay::replay;
use crate::tools::{self, Options, Toolbox};

/// The version, commit and build date, as `agentflow version` prints them.
pub const VERSION: &str = concat!(
    env!("CARGO_PKG_VERSION"),
    " (commit ",
    env!("AGENTFLOW_COMMIT"),
    ", built ",
    env!("AGENTFLOW_BUILD_DATE"),
    ")"
);

/// The size limit for a request file, and for input on stdin to `file` and `call`.
const MAX_FILE_BYTES: u64 = 256 << 20;
/// The smallest value of `--max-reply` other than 0. A page must have room for its cursor and some
/// content.
const MIN_REPLY_LIMIT: usize = 500;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Serve MCP on stdin and stdout, for a host such as Claude Code
    Stdio {
        /// Offer and allow only this role's tools and transitions
        #[arg(long, ignore_case = true)]
        #[arg(value_parser = role_parser())]
        role: Option<Role>,
        /// List only the tools that the agentflow skill uses, for hosts that limit the number of
        /// tools
        #[arg(long)]
        core: bool,
        /// Split lists and long texts into pages of this size, each with a cursor; 0 means no limit
        /// [default: the host's limit]
        #[arg(long, value_name = "BYTES", value_parser = parse_reply_limit)]
        max_reply: Option<usize>,
        /// Reply as the Go release did, where a refused call is a JSON-RPC error [env:
        /// AGENTFLOW_GO_COMPAT=1]
        #[arg(long)]
        go_compat: bool,
        /// Make Claude Code ask you before a merge or a deletion, even if its settings allow them
        #[arg(long)]
        ask_first: bool,
    },
    /// Run the JSON-RPC requests in a file, and print a reply for each
    File {
        /// A file with one request, an array of requests, or one request per line; - means stdin
        path: PathBuf,
    },
    /// Call one tool and print its reply; the exit status is 1 if the call is refused
    Call {
        /// The tool's name, such as task_list
        tool: String,
        /// The tool's arguments as a JSON object; - reads them from stdin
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
    let mut cx = with_graceful_shutdown(cx, &toolbox);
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
                    terminal::escape_json(Ok(String::from_utf8_lossy(&replies).into()))?.trim_end(),
                )?;
            } else {
                replay(handler, &text, &mut BufWriter::new(io::stdout()))?;
            }
        }
        Command::Call { tool, json } => {
            match read_arguments(json).and_then(|json| toolbox.call(&cx, &tool, &json)) {
                Ok(reply) => print_reply(&reply)?,
                Err(error) => {
                    // The caller prints the error as text on stderr. A script reads stdout, so it
                    // also gets the error there as JSON.
                    if !io::stdout().is_terminal() {
                        print_raw_line(&json!({"error": error}).to_string())?;
                    }
                    return Err(error);
                }
            }
        }
        Command::Version => terminal::print(format!("agentflow {VERSION}"))?,
        Command::VersionJson => print_raw_line(&json!(tools::BUILD).to_string())?,
    }
    Ok(ExitCode::SUCCESS)
}

/// Returns the JSON arguments for `call`, read from stdin if `json` is `-`, after checking that
/// they are valid JSON.
fn read_arguments(json: String) -> Result<String> {
    let json = if json == "-" { read_stdin()? } else { json };
    tools::check_json("The arguments' JSON", json.as_bytes())?;
    serde_json::from_str::<serde::de::IgnoredAny>(&json).map_err(|cause| {
        let hint = "Pass one JSON object in quotes, as in: \
                    agentflow call task_get '{\"task_id\": \"login\"}'";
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
            "Split the input, or pipe it into `agentflow stdio`.",
        ));
    }
    text::decode(&bytes, "The input")
}

/// Prints a tool's reply: indented and escaped on a terminal, and unchanged otherwise.
fn print_reply(reply: &str) -> Result<()> {
    match io::stdout()
        .is_terminal()
        .then(|| serde_json::from_str::<Value>(reply))
    {
        Some(Ok(value)) => terminal::print_json(&value),
        _ => print_raw_line(reply),
    }
}

/// Prints `line` exactly as it is, for a program to read. The functions in `terminal` would
/// sanitize it.
fn print_raw_line(line: &str) -> Result<()> {
    terminal::allow_closed_pipe(writeln!(io::stdout(), "{line}")).map(drop)
}

/// Returns the clap parser for the value of `--role`.
fn role_parser() -> impl TypedValueParser<Value = Role> {
    PossibleValuesParser::new(["worker", "reviewer"]).try_map(|name| name.parse::<Role>())
}

/// Parses the value of `--max-reply`.
fn parse_reply_limit(text: &str) -> Result<usize, String> {
    let bytes = text
        .parse()
        .ok()
        .filter(|&bytes| bytes == 0 || bytes >= MIN_REPLY_LIMIT);
    bytes.ok_or_else(|| format!("give at least {MIN_REPLY_LIMIT} bytes, or 0 for no limit"))
}

/// How long running calls get to stop their child processes after a signal.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(5);

/// Tells running calls about a signal, and exits the process once they have ended.
struct ShutdownListener {
    toolbox: Arc<Toolbox>,
    /// Whether a signal has arrived.
    received: Arc<AtomicBool>,
    /// Makes sure that the signal handler is installed only once.
    install_handler: Once,
}

/// Returns a copy of `cx` whose calls are told about Ctrl-C and SIGTERM, and get up to
/// `SHUTDOWN_GRACE` to end before the process exits.
fn with_graceful_shutdown(cx: &Context, toolbox: &Arc<Toolbox>) -> Context {
    let shutdown = ShutdownListener {
        toolbox: toolbox.clone(),
        received: Arc::default(),
        install_handler: Once::new(),
    };
    cx.for_call(Call {
        max_reply: None,
        listener: Some(Arc::new(shutdown)),
    })
}

impl Listener for ShutdownListener {
    /// Installs the signal handler the first time that a call waits or runs a command. Until then a
    /// signal can safely kill the process, and startup saves the cost of the handler's thread.
    fn allow_later_calls(&self) {
        self.install_handler.call_once(|| {
            let toolbox = self.toolbox.clone();
            let received = self.received.clone();
            let installed = on_signal(move || {
                received.store(true, Ordering::SeqCst);
                let deadline = Instant::now() + SHUTDOWN_GRACE;
                while !toolbox.is_idle() && Instant::now() < deadline {
                    std::thread::sleep(Duration::from_millis(20));
                }
                std::process::exit(INTERRUPTED.into());
            });
            if let Err(cause) = installed {
                tracing::warn!(
                    %cause,
                    "cannot install the signal handler, so child processes may keep running after \
                     this process ends"
                );
            }
        });
    }

    fn shutting_down(&self) -> bool {
        self.received.load(Ordering::SeqCst)
    }
}
