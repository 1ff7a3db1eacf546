//! What the user set: flags and environment, `agentflow.toml`, and the hosts' own locations.

pub mod agent_settings;
pub mod host;
mod project;
mod python;
pub mod scratch;
mod settings;
pub mod starter;
pub mod text;
mod tree_files;

pub use project::*;
pub use python::InheritedPython;
pub use settings::*;
pub use tree_files::{TREES_FOLDER, tree_files};
