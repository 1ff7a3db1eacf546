//! The sandbox's modes, and whether commands are really confined on this machine.

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::system;
use crate::error::{Code, Error, Fault, Result};

/// The variable that overrides `[sandbox] mode`.
const MODE_VARIABLE: &str = "AGENTFLOW_SANDBOX";

/// The value of `[sandbox] mode`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::EnumString)]
#[serde(rename_all = "lowercase")]
#[strum(ascii_case_insensitive)]
pub enum Mode {
    #[default]
    On,
    External,
    Off,
}

/// What the sandbox does on this machine.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Status {
    /// Files are confined, and secret variables are withheld.
    Confining,
    /// The mode is `on`, but the system cannot confine files. Secret variables are still withheld.
    Unavailable { reason: String },
    /// The machine is itself a container or a virtual machine. Only secret variables are withheld.
    External,
    /// Nothing is confined or withheld.
    Off,
}

impl Status {
    /// Returns the status under the configured mode, or under `AGENTFLOW_SANDBOX` if that is set.
    /// The system is probed once per process.
    pub fn of(configured: Mode) -> Result<Self> {
        static PROBED: OnceLock<Status> = OnceLock::new();
        let probe = || match system::probe() {
            Ok(()) => Self::Confining,
            Err(cause) => Self::Unavailable {
                reason: cause.to_string(),
            },
        };
        Ok(match mode_from_environment()?.unwrap_or(configured) {
            Mode::On => PROBED.get_or_init(probe).clone(),
            Mode::External => Self::External,
            Mode::Off => Self::Off,
        })
    }

    /// Returns whether agents may run any command. If not, they get only a list of commands.
    pub fn agents_may_run_anything(&self) -> bool {
        matches!(self, Self::Confining | Self::External)
    }

    /// Returns the warning that a person must see if nothing protects the user's files.
    pub fn notice(&self) -> Option<String> {
        if self.agents_may_run_anything() {
            return None;
        }
        let cause = match self {
            Self::Unavailable { reason } => format!("does not work on this machine ({reason})"),
            _ => "is off".to_owned(),
        };
        let exposed = match self {
            Self::Off => "files and secret variables",
            _ => "files",
        };
        Some(format!(
            "The sandbox {cause}, so setups, checks and hooks can reach all of your {exposed}, and \
             agents may run only the checks, the formatters and the commands in `allow`. In a \
             container or virtual machine, set `[sandbox] mode = \"external\"`."
        ))
    }
}

fn mode_from_environment() -> Result<Option<Mode>> {
    let value = std::env::var_os(MODE_VARIABLE).unwrap_or_default();
    let value = value.to_string_lossy();
    if value.trim().is_empty() {
        return Ok(None);
    }
    value.trim().parse().map(Some).map_err(|_| {
        Error::new(
            Code::ConfigInvalid,
            format!("{MODE_VARIABLE} is {value:?}, which is not a mode of the sandbox."),
            format!("Set {MODE_VARIABLE} to on, external or off, or unset it."),
        )
        .with_fault(Fault::NeedsPerson)
    })
}
