//! Generates a project's first `agentflow.toml` for `agentflow init`. Each detector recognizes a
//! build tool from the project's files, and returns the setup and check commands for that tool.

mod detector;
mod node;
mod other_tools;
mod python;

#[cfg(test)]
mod tests;

pub use detector::ProjectFiles;
use detector::{Stack, Step};

/// The timeout of every generated operation. It is long so that a first install or build on a busy
/// machine is not mistaken for a failure.
const TIMEOUT_SECONDS: u64 = 3600;

/// The build tools detected in a project, from which its first `agentflow.toml` is generated.
pub struct StarterConfig {
    stacks: Vec<Stack>,
}

impl StarterConfig {
    /// Runs every detector. A project can use several build tools.
    pub fn detect(sources: &ProjectFiles) -> Self {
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
        // Use the Makefile only if no other tool has checks, because it usually just calls that
        // tool.
        if stacks.iter().all(|stack| stack.checks.is_empty()) {
            stacks.extend(other_tools::make(sources));
        }
        Self { stacks }
    }

    /// Returns the names of the detected build tools.
    pub fn tools(&self) -> Vec<&'static str> {
        self.stacks.iter().map(|stack| stack.tool).collect()
    }

    pub fn has_checks(&self) -> bool {
        self.stacks.iter().any(|stack| !stack.checks.is_empty())
    }

    /// Returns the text of `agentflow.toml`. It enables the agent CLI named by `runtime`, if any.
    pub fn to_toml(&self, runtime: Option<&str>) -> String {
        let mut text = "# The commands that agentflow may run in this project.\n\
                        # After you edit this file, run `agentflow trust` to apply the changes.\n"
            .to_owned();
        let setup = self.write_operations(&mut text, |stack| &stack.setup);
        let checks = self.write_operations(&mut text, |stack| &stack.checks);
        if checks.is_empty() {
            text += "\n# No tests were found.\n\
                     # Add your test command like this, and list its name in `checks`:\n\
                     # [operations.test]\n# run = [\"./run-tests\"]\n";
        }
        text += "\n[worktree]\n";
        let cache: Vec<&str> = self
            .stacks
            .iter()
            .flat_map(|stack| stack.cache)
            .copied()
            .collect();
        if !setup.is_empty() {
            text += &format!("setup = {}\n", toml_list(&setup));
        }
        if !cache.is_empty() {
            text += &format!(
                "cache = {}  # folders to keep when a worktree is cleaned\n",
                toml_list(&cache)
            );
        }
        text += &format!(
            "reuse = true  # reuse finished tasks' worktrees, with their installs and builds\n\
             \n[review]\nchecks = {}\n\
             strategy = \"squash\"  # merge each task as a single commit\n\
             \n[execution]\nenabled = {}\n",
            toml_list(&checks),
            runtime.is_some()
        );
        text + &runtime
            .map(|name| format!("\n[runtimes.{name}]\nenabled = true\n"))
            .unwrap_or_default()
    }

    /// Appends an `[operations.NAME]` table to `text` for each of the selected steps, and returns
    /// the names. If there are several build tools, each name starts with the name of its tool.
    fn write_operations(&self, text: &mut String, steps: fn(&Stack) -> &Vec<Step>) -> Vec<String> {
        let mut names = Vec::new();
        for stack in &self.stacks {
            for step in steps(stack) {
                let prefix = if self.stacks.len() > 1 {
                    stack.tool.to_lowercase() + "-"
                } else {
                    String::new()
                };
                let name = prefix + step.name;
                *text += &format!("\n[operations.{name}]\nrun = {}\n", toml_list(&step.run));
                if !step.inputs.is_empty() {
                    *text += &format!("inputs = {}\n", toml_list(&step.inputs));
                }
                *text += &format!("timeout_seconds = {TIMEOUT_SECONDS}\n");
                names.push(name);
            }
        }
        names
    }
}

/// Converts strings into a TOML array, which is displayed with the correct quoting.
fn toml_list(items: &[impl AsRef<str>]) -> toml::Value {
    items
        .iter()
        .map(AsRef::as_ref)
        .collect::<Vec<&str>>()
        .into()
}
