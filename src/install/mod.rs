//! Setting up the agent hosts. A host's row plans its edits; only a plan that holds as a whole is applied.

mod apply;
pub mod checkup;
mod disk;
mod draft;
mod entry;
mod format;
mod hosts;
pub mod mode;
mod pack;
mod plan;
mod record;
mod setup;
mod step;

pub use apply::{
    InstallReport, install, installed, prepare, shared_database, strays, uninstall, with_database,
};
pub use entry::Entry;
pub use hosts::{HOSTS, Host, claude};
pub use setup::{Machine, Options};
pub use step::{Action, ReportLine};
