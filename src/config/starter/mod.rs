//! The first `agentflow.toml` of a project, written from the files that it has.

mod node;
mod plain;
mod python;
mod sources;
mod stack;

#[cfg(test)]
mod tests;

pub use sources::Sources;
use stack::{Stack, Step};

/// A cold install or build on a busy machine must not be taken for a failure.
const TIMEOUT_SECONDS: u64 = 3600;

/// What was found in a project.
pub struct Starter {
    stacks: Vec<Stack>,
}

impl Starter {
    pub fn detect(sources: &Sources) -> Self {
        let detectors = [
            plain::cargo,
            node::detect,
            python::detect,
            plain::go,
            plain::gradle,
            plain::maven,
        ];
        let mut stacks: Vec<Stack> = detectors
            .iter()
            .filter_map(|detect| detect(sources))
            .collect();
        // Beside another tool, a Makefile mostly calls that one.
        if stacks.iter().all(|stack| stack.checks.is_empty()) {
            stacks.extend(plain::make(sources));
        }
        Self { stacks }
    }

    pub fn tools(&self) -> Vec<&'static str> {
        self.stacks.iter().map(|stack| stack.tool).collect()
    }

    pub fn has_checks(&self) -> bool {
        self.stacks.iter().any(|stack| !stack.checks.is_empty())
    }

    /// The file's text, with `runtime` as the agent that it enables.
    pub fn to_toml(&self, runtime: Option<&str>) -> String {
        let mut text =
            "# What agentflow may run in this project. After an edit, run `agentflow trust`.\n"
                .to_owned();
        let setup = self.write_operations(&mut text, |stack| &stack.setup);
        let checks = self.write_operations(&mut text, |stack| &stack.checks);
        if checks.is_empty() {
            text += "\n# No tests were found. Register their command like this, and name it in `checks`:\n\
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
            text += &format!("setup = {}\n", list(&setup));
        }
        if !cache.is_empty() {
            text += &format!("cache = {}  # kept between checks\n", list(&cache));
        }
        text += &format!(
            "reuse = true  # a finished task's worktree goes to the next, with what is installed and built\n\
             \n[review]\nchecks = {}\n\
             strategy = \"squash\"  # a task lands as one commit\n\
             batch = 32  # tasks that wait to land share one run of the checks\n\
             \n[execution]\nenabled = {}\n\
             wait_out = \"8h\"  # how long a run waits for a usage limit or an outage to pass\n",
            list(&checks),
            runtime.is_some()
        );
        text + &runtime
            .map(|name| format!("\n[runtimes.{name}]\nenabled = true\n"))
            .unwrap_or_default()
    }

    /// Returns their names.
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
                *text += &format!("\n[operations.{name}]\nrun = {}\n", list(&step.run));
                if !step.inputs.is_empty() {
                    *text += &format!("inputs = {}\n", list(&step.inputs));
                }
                *text += &format!("timeout_seconds = {TIMEOUT_SECONDS}\n");
                names.push(name);
            }
        }
        names
    }
}

fn list(words: &[impl AsRef<str>]) -> toml::Value {
    words
        .iter()
        .map(AsRef::as_ref)
        .collect::<Vec<&str>>()
        .into()
}
