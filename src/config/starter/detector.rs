//! The output of a build tool detector: the commands and settings that one tool needs.

/// The commands with which one build tool sets up, formats and checks a worktree.
#[derive(Default)]
pub struct Stack {
    /// The tool's name, as it is shown to the user.
    pub tool: &'static str,
    pub setup: Vec<Step>,
    pub format: Vec<Step>,
    pub checks: Vec<Step>,
    /// The build folders that are safe to keep between checks, because the tool detects outdated
    /// files in them by itself.
    pub cache: &'static [&'static str],
    /// The folders in which the setup installs programs.
    pub path: &'static [&'static str],
    /// The command lines with which an agent adds or removes a dependency.
    pub allow: Vec<String>,
}

impl Stack {
    pub fn has_tests(&self) -> bool {
        self.checks.iter().any(|check| check.name == "test")
    }
}

/// Returns the `allow` entries that let an agent run these subcommands with any arguments.
pub fn allow(program: &str, subcommands: &[&str]) -> Vec<String> {
    subcommands
        .iter()
        .map(|subcommand| format!("{program} {subcommand} *"))
        .collect()
}

/// One command, which becomes an `[operations.NAME]` table.
pub struct Step {
    pub name: &'static str,
    /// The program and its arguments.
    pub run: Vec<String>,
    /// The files that a setup command reads. It runs again when one of them changes.
    pub inputs: Vec<String>,
}

impl Step {
    pub fn new<S: ToString>(name: &'static str, run: impl IntoIterator<Item = S>) -> Self {
        Self {
            name,
            run: run
                .into_iter()
                .map(|argument| argument.to_string())
                .collect(),
            inputs: Vec::new(),
        }
    }

    pub fn with_inputs(self, inputs: Vec<String>) -> Self {
        Self { inputs, ..self }
    }
}
