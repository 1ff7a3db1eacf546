//! Reads the user's configuration: environment variables, `agentflow.toml`, a project's behavior
//! tree files, and the locations of the hosts' own files. `starter` generates a project's first
//! `agentflow.toml`.

pub mod agent_settings;
pub mod demo_env;
pub mod host;
mod project;
mod python;
mod settings;
pub mod starter;
pub mod text;
mod tree_files;

pub use project::*;
pub use python::InheritedPython;
pub use settings::*;
pub use tree_files::{TREES_FOLDER, tree_files};
