//! Workflow revisions, runs and their records, and the emergency stop.

mod revision;
mod run;
mod stop;

pub use revision::Revision;
pub use run::RunRow;
