//! What people read in a terminal: `status`, `show` and `log`, and the printing that every command shares.

mod diff;
mod figures;
mod live;
mod log;
mod output;
mod show;
mod status;
mod table;
mod text;

use std::process::ExitCode;

pub use diff::DiffColours;
pub use figures::{duration, progress_bar};
pub use live::wait as wait_for_change;
pub use log::time;
pub use output::{
    ask, confirm, delivered, eprint, inert_json, is_interactive, print, print_json,
    print_json_line, print_lines, size, write_lines,
};
pub use table::Table;
pub use text::{Text, bold, cyan, dim, green, plain, red, yellow};

use crate::error::Result;
use crate::ops::Context;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show where the project stands, who is at work and what needs you
    Status(status::Args),
    /// Show one task: its criteria, history, diary, worktree and diff
    Show(show::Args),
    /// List what has happened to the project's tasks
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
