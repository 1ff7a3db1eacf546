//! What `agentflow init` can find out from a project's files, without running anything.
//!
//! - The detectors (`node`, `python` and `other_tools`) each recognize a build tool and return its
//!   commands. They are a small set of rules for common projects.
//! - `document` writes those commands into a new or an existing `agentflow.toml`.
//! - `adaptation` applies the setup agent's answers to that file.
//! - `ci` lists the commands of the project's CI that no check runs.
//! - `test_evidence` decides whether a check has run any tests.
//!
//! `shell`, `invocation` and `scripts` let these compare commands by what they do.

mod adaptation;
mod ci;
mod detector;
mod document;
mod files;
mod invocation;
mod node;
mod other_tools;
mod python;
mod scripts;
mod shell;
mod test_evidence;
mod yaml;

#[cfg(test)]
mod tests;

pub use adaptation::{Adaptation, Proposed};
pub use ci::ci_files;
use detector::Stack;
use document::Document;
pub use files::ProjectFiles;
pub use test_evidence::TestEvidence;

use crate::error::Result;

/// The build tools detected in a project, from which its `agentflow.toml` is generated.
pub struct StarterConfig<'a> {
    sources: &'a ProjectFiles,
    stacks: Vec<Stack>,
}

impl<'a> StarterConfig<'a> {
    /// Runs every detector. A project can use several build tools.
    pub fn detect(sources: &'a ProjectFiles) -> Self {
        let detectors = [
            other_tools::cargo,
            node::detect,
            python::detect,
            other_tools::go,
            other_tools::gradle,
            other_tools::maven,
        ];
        let mut stacks: Vec<Stack> = detectors
            .iter()
            .filter_map(|detect| detect(sources))
            .collect();
        // Use CMake or Make only if no other tool has tests, because next to another tool they
        // usually just call it or build a part of its project.
        for fallback in [other_tools::cmake, other_tools::make] {
            if !stacks.iter().any(Stack::has_tests) {
                stacks.extend(fallback(sources));
            }
        }
        Self { sources, stacks }
    }

    /// Returns the names of the detected build tools.
    pub fn tools(&self) -> Vec<&'static str> {
        self.stacks.iter().map(|stack| stack.tool).collect()
    }

    /// Returns the text of `agentflow.toml`: a new file, or the `existing` one with what it lacks.
    /// The agent CLI named by `runtime` is enabled.
    pub fn to_toml(&self, existing: Option<&str>, runtime: Option<&str>) -> Result<String> {
        let mut document = Document::parse(existing.unwrap_or_default(), self.sources)?;
        document.add_stacks(&self.stacks)?;
        if existing.is_none() {
            document.add_recommended_settings();
        }
        if let Some(name) = runtime {
            document.enable_runtime(name);
        }
        document.allow_package_managers(&self.stacks)?;
        document.update_not_checked()?;
        Ok(match existing {
            Some(existing) => document.to_text_like(existing),
            None => document.to_new_text(),
        })
    }
}
