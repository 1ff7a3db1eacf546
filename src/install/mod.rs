//! Configures agent hosts to use agentflow, for `agentflow install` and `agentflow uninstall`.
//!
//! A *host* is the program in which an agent runs, such as Claude Code or Codex. Installing one has
//! three stages:
//!
//! 1. The host's definition (`hosts`) adds every change that it needs to a `plan`.
//! 2. If the whole plan is valid, each `step` of it is applied to one file. Otherwise none of that
//!    host's files change.
//! 3. The changes are saved in the install `record`, so that uninstalling can undo them.

mod apply;
pub mod checkup;
mod config_editor;
mod disk;
mod entry;
mod format;
mod hosts;
pub mod mode;
mod plan;
mod record;
mod setup;
mod skill_files;
mod step;

pub use apply::{
    InstallReport, hosts_with_other_database, install, installed_hosts, prepare, shared_database,
    uninstall, with_database,
};
pub use entry::Entry;
pub use hosts::{HOSTS, Host, claude};
pub use setup::{Invocation, Options};
pub use step::{Action, ReportLine};
