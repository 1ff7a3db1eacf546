//! `agentflow serve`, which is also what `agentflow` alone does.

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
    /// Serve the board and MCP over HTTP on 127.0.0.1, and keep workflow timers
    Serve {
        /// 0 takes any free port
        #[arg(long, value_name = "N", default_value_t = DEFAULT_PORT)]
        port: u16,
    },
}

pub fn run_default(cx: &Context) -> Result<ExitCode> {
    run(cx, Command::Serve { port: DEFAULT_PORT })
}

pub fn run(cx: &Context, Command::Serve { port }: Command) -> Result<ExitCode> {
    let (told_to_end, end) = mpsc::channel();
    on_signal(move || told_to_end.send(()).unwrap_or(()))?;
    let running = board::start(cx, port)?;
    terminal::print_lines(greeting(cx, &running))?;
    end.recv().unwrap_or(());
    Ok(ExitCode::SUCCESS)
}

fn greeting(cx: &Context, running: &RunningServer) -> Vec<Text> {
    let board = match cx.settings.agent_shell {
        None => cyan(running.address_with_token()),
        Some(variable) => Text::from(format!(
            "no token is printed, since {variable} shows that this is an agent's shell. \
             Ask the user to run `agentflow serve` in a terminal of their own."
        )),
    };
    vec![
        bold("Board: ") + board,
        bold("MCP:   ") + running.mcp_address(),
        Text::from(format!(
            "       Authorization: Bearer {}",
            running.mcp_token()
        )),
        dim("Ctrl-C stops the server."),
    ]
}
