use std::process::ExitCode;

use crate::error::Result;
use crate::ops::Context;

#[derive(clap::Subcommand)]
pub enum Command {}

pub fn run(_cx: &Context, command: Command) -> Result<ExitCode> {
    match command {}
}
