//! The wrapper through which an agent CLI runs each shell command. It is this program, started with
//! the hidden flag `--confine` and the command.
//!
//! The CLI itself stays outside the sandbox, with its login. It gets a [`Wrapper`] in one variable
//! and passes that on. A confined command cannot change the variables of the CLI, whereas it might
//! be able to change a file.

use std::ffi::OsStr;
use std::process::{Command, ExitStatus};

use serde::{Deserialize, Serialize};

use super::Policy;
use crate::error::{Error, Result};

/// Everything that the wrapper needs to run a command.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Wrapper {
    pub policy: Policy,
    /// The shell, which is started with `-c` and the command.
    pub shell: String,
}

impl Wrapper {
    /// The argument that makes agentflow act as the wrapper.
    pub const FLAG: &str = "--confine";
    /// The variable that holds the wrapper's settings, as JSON.
    pub const VARIABLE: &str = "AGENTFLOW_CONFINE";
    /// The variable that is not empty in a command that the wrapper has started.
    pub const MARKER: &str = "AGENTFLOW_CONFINED";

    /// Reads the settings from [`Self::VARIABLE`]. There is no default for them.
    pub fn from_environment() -> Result<Self> {
        let json = std::env::var(Self::VARIABLE).unwrap_or_default();
        serde_json::from_str(&json).map_err(|cause| {
            Error::invalid(
                format!(
                    "{} does not hold a sandbox policy: {cause}.",
                    Self::VARIABLE
                ),
                "Only an agent that agentflow has started can use this command.",
            )
        })
    }

    /// Returns the value for [`Self::VARIABLE`].
    pub fn to_json(&self) -> Result<String> {
        serde_json::to_string(self).map_err(|cause| {
            Error::internal(format!("The sandbox policy cannot be passed on: {cause}."))
        })
    }

    /// Runs `command_line` under the policy. On Unix the shell replaces this process, so that it
    /// gets the signals, and this function returns only if the shell was not started.
    pub fn run(&self, command_line: &OsStr) -> Result<ExitStatus> {
        let mut shell =
            Command::new(which::which(&self.shell).unwrap_or(self.shell.clone().into()));
        shell
            .arg("-c")
            .arg(command_line)
            .env(Self::MARKER, "1")
            .env(Self::VARIABLE, self.to_json()?);
        let run = |mut shell: Command| {
            #[cfg(unix)]
            return Err(std::os::unix::process::CommandExt::exec(&mut shell));
            #[cfg(not(unix))]
            return shell.status();
        };
        self.policy
            .apply(shell)
            .and_then(run)
            .map_err(|cause| Error::io(format_args!("start {} in the sandbox", self.shell), &cause))
    }
}
