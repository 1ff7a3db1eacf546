//! Behavior trees: the file format and one interpreter. The caller supplies the leaves.

mod blackboard;
mod memory;
mod parse;
#[cfg(test)]
mod tests;
mod tick;
mod tree;

pub use blackboard::Blackboard;
pub use memory::{Memories, Memory};
pub use parse::{Problem, Vocabulary};
pub use tick::{Failure, Leaves, Status, Tick, tick};
pub use tree::{Action, Tree};
