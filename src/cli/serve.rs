//! The `agentflow serve` command, which serves the web board and MCP over HTTP until it receives a
//! signal. Running `agentflow` with no command does the same.

use std::process::ExitCode;
use std::sync::mpsc;

use super::signal::on_signal;
use super::terminal::{self, Text, bold, cyan, dim};
use crate::error::Result;
use crate::ops::Context;
use crate::serve::board::{self, RunningServer};

const DEFAULT_PORT: u16 = 9600;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Serve the web board and MCP over HTTP on 127.0.0.1, and run workflow timers
    Serve {
        /// The port to listen on; 0 picks any free port
        #[arg(long, value_name = "N", default_value_t = DEFAULT_PORT)]
        port: u16,
    },
}

/// Serves on the default port, for `agentflow` with no command.
pub fn run_default(cx: &Context) -> Result<ExitCode> {
    run(cx, Command::Serve { port: DEFAULT_PORT })
}

pub fn run(cx: &Context, Command::Serve { port }: Command) -> Result<ExitCode> {
    let (signal_sender, signal_receiver) = mpsc::channel();
    on_signal(move || signal_sender.send(()).unwrap_or(()))?;
    let server = board::start(cx, port)?;
    terminal::print_lines(startup_lines(cx, &server))?;
    signal_receiver.recv().unwrap_or(());
    Ok(ExitCode::SUCCESS)
}

/// Formats the addresses and tokens that are printed at startup. In an agent's shell the board's
/// token is left out, because it would let the agent approve things as the user.
fn startup_lines(cx: &Context, server: &RunningServer) -> Vec<Text> {
    let board = match cx.settings.agent_shell {
        None => cyan(server.address_with_token()),
        Some(variable) => Text::from(format!(
            "no token is printed, because {variable} shows that this is an agent's shell. \
             Ask the user to run `agentflow serve` in a terminal of their own."
        )),
    };
    vec![
        bold("Board: ") + board,
        bold("MCP:   ") + server.mcp_address(),
        Text::from(format!(
            "       Authorization: Bearer {}",
            server.mcp_token()
        )),
        dim("Ctrl-C stops the server."),
    ]
}
