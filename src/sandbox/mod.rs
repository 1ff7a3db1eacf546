//! The sandbox: what a command may write, what is hidden from it, and which variables it does not
//! get. `docs/sandbox.md` describes it for users.
//!
//! 1. [`Status`] says whether commands are confined here, from the mode and a probe of the system.
//! 2. A [`Sandbox`] describes one project, and gives the [`Policy`] for a command in one folder.
//! 3. A policy is plain data. An adapter can read it or extend it.
//! 4. Every process is started with a [`Confinement`], which applies a policy with Landlock on
//!    Linux and with `sandbox-exec` on macOS. A program that starts commands itself runs each of
//!    them through the [`Wrapper`].

mod caches;
mod credentials;
mod environment;
mod explain;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(any(target_os = "macos", all(test, unix)))]
mod macos;
mod policy;
mod project;
mod status;
mod variables;
mod wrapper;

use std::io;
use std::process::Command;

#[cfg(target_os = "linux")]
use linux as system;
#[cfg(target_os = "macos")]
use macos as system;
pub use policy::{Permission, Policy};
pub use project::{Access, Places, Sandbox, SandboxConfig};
pub use status::Status;
pub use wrapper::Wrapper;

/// How a process is confined. Everything that starts a process must state one.
#[derive(Clone, Debug)]
pub enum Confinement {
    /// The process runs under this policy, which confines as much as the mode asks for.
    Policy(Policy),
    /// The program is the user's own, and keeps the user's files and variables. Examples are
    /// `notify` and an operation with `sandbox = false`.
    UserProgram,
    /// The program is an agent CLI, which needs its login. Its adapter confines its commands.
    AgentCli,
    /// The program is one of agentflow's helpers, and runs nothing that a project supplies.
    Helper,
}

impl Confinement {
    /// Prepares `command` to start under this confinement. Its arguments, folder and variables must
    /// already be set, and nothing else may be.
    pub fn apply(&self, command: Command) -> io::Result<Command> {
        match self {
            Self::Policy(policy) => policy.apply(command),
            Self::UserProgram | Self::AgentCli | Self::Helper => Ok(command),
        }
    }

    /// Returns whether the process's access to files is limited.
    pub fn confines_files(&self) -> bool {
        matches!(self, Self::Policy(policy) if policy.files.is_some())
    }

    /// Returns sentences that say how the sandbox may have caused the failure of a command that
    /// printed `output`, and how to grant more. Returns `None` if nothing points to the sandbox.
    pub fn explain_failure(&self, output: &str) -> Option<String> {
        match self {
            Self::Policy(policy) => explain::failure(policy, output),
            Self::UserProgram | Self::AgentCli | Self::Helper => None,
        }
    }
}

impl Policy {
    /// Prepares `command` to start under this policy. If the system cannot enforce the policy,
    /// either this call or the start fails.
    fn apply(&self, mut command: Command) -> io::Result<Command> {
        self.variables.apply(&mut command);
        match &self.files {
            Some(files) => system::confine(command, files),
            None => Ok(command),
        }
    }
}

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
mod system {
    use super::*;

    pub fn probe() -> io::Result<()> {
        Err(io::Error::other("only Linux and macOS are supported"))
    }

    pub fn confine(command: Command, _files: &policy::FileRules) -> io::Result<Command> {
        probe().map(|()| command)
    }
}

#[cfg(all(test, unix))]
mod tests;
