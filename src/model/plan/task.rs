//! One task, as a plan has it.

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PlannedTask {
    /// Of its heading, from 1.
    pub line: usize,
    pub id: String,
    pub title: String,
    pub description: String,
    pub files: Vec<String>,
    pub after: Vec<String>,
    pub worker: Option<String>,
    pub criteria: Vec<String>,
}

impl PlannedTask {
    /// Whether the two differ at most in where they stand.
    pub fn reads_like(&self, other: &Self) -> bool {
        *self
            == Self {
                line: self.line,
                ..other.clone()
            }
    }
}
