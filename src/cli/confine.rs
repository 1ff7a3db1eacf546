//! The two hidden commands that Claude Code starts for each tool call: the sandbox's wrapper, and
//! the hook that permits the call. They skip the argument parser and open no database.

use std::ffi::OsString;
use std::process::ExitCode;

use super::terminal;
use crate::agents::tool_hook;
use crate::error::{Error, Result};
use crate::sandbox::Wrapper;

/// The exit code with which a failing hook blocks the tool call.
const BLOCKING_FAILURE: u8 = 2;

/// Runs one of the two commands, or returns `None` if the arguments name neither.
pub fn run_if_asked() -> Option<ExitCode> {
    let args: Vec<OsString> = std::env::args_os().skip(1).collect();
    let outcome = match &args[..] {
        [flag, command_line] if flag == Wrapper::FLAG => wrap(command_line),
        [flag] if flag == tool_hook::FLAG => answer_hook(),
        _ => return None,
    };
    Some(outcome.unwrap_or_else(|error| {
        terminal::eprint(format!("agentflow: {error}"));
        BLOCKING_FAILURE.into()
    }))
}

fn wrap(command_line: &OsString) -> Result<ExitCode> {
    let status = Wrapper::from_environment()?.run(command_line)?;
    let code = status.code().and_then(|code| u8::try_from(code).ok());
    Ok(code.map_or(ExitCode::FAILURE, ExitCode::from))
}

fn answer_hook() -> Result<ExitCode> {
    let event = serde_json::from_reader(std::io::stdin().lock())
        .map_err(|cause| Error::io("read the hook's input", &cause.into()))?;
    let policy = Wrapper::from_environment()?.policy;
    terminal::print_json(&tool_hook::answer(&policy, &event))?;
    Ok(ExitCode::SUCCESS)
}
