//! Reads the user's configuration: environment variables, `agentflow.toml`, a project's behavior
//! tree files, and the locations of the hosts' own files. `starter` generates a project's
//! `agentflow.toml`.

pub mod agent_settings;
mod cargo;
pub mod demo_env;
pub mod host;
mod project;
mod python;
mod settings;
pub mod starter;
pub mod text;
mod tree_files;

pub use cargo::CargoSettings;
pub use project::*;
pub use python::InheritedPython;
pub use settings::*;
pub use tree_files::{TREES_FOLDER, tree_files};
