//! What is found for one build tool.

/// How one build tool sets a worktree up and checks it.
#[derive(Default)]
pub struct Stack {
    pub tool: &'static str,
    pub setup: Vec<Step>,
    pub checks: Vec<Step>,
    /// Folders of a build that knows by itself what is out of date.
    pub cache: &'static [&'static str],
}

pub struct Step {
    pub name: &'static str,
    pub run: Vec<String>,
    pub inputs: Vec<String>,
}

impl Step {
    pub fn new<S: ToString>(name: &'static str, run: impl IntoIterator<Item = S>) -> Self {
        Self {
            name,
            run: run.into_iter().map(|word| word.to_string()).collect(),
            inputs: Vec::new(),
        }
    }

    pub fn with_inputs(self, inputs: Vec<String>) -> Self {
        Self { inputs, ..self }
    }
}
