//! Terminal output: the read-only commands `status`, `show` and `log`, and the printing helpers
//! that every command uses.

mod format;
mod keyboard;
mod live;
mod log;
mod output;
mod prose;
mod show;
mod status;
mod table;
mod text;

use std::process::ExitCode;

pub use format::{DiffColours, diff_lines, duration, progress_bar};
pub use keyboard::{Entered, Typing, is_in_foreground};
pub use live::wait_for_change;
pub use log::time;
pub use output::{
    allow_closed_pipe, confirm, eprint, escape_json, is_interactive, print, print_json,
    print_json_line, print_lines, size, write, write_lines,
};
pub use prose::{markdown, wrap};
pub use table::Table;
pub use text::{Text, bold, cyan, dim, green, plain, red, yellow};

use crate::error::Result;
use crate::ops::Context;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show the project's progress, which agents are working, and what needs you
    Status(status::Args),
    /// Show one task: its criteria, history, diary, worktree and diff
    Show(show::Args),
    /// List the events in the project's history
    Log(log::Args),
}

pub fn run(cx: &Context, command: Command) -> Result<ExitCode> {
    match command {
        Command::Status(args) => status::run(cx, &args)?,
        Command::Show(args) => show::run(cx, &args)?,
        Command::Log(args) => log::run(cx, &args)?,
    }
    Ok(ExitCode::SUCCESS)
}
