//! Behavior trees: a parser for the JSON file format, and an interpreter.
//!
//! A behavior tree is a tree of control nodes, such as `Sequence` and `Fallback`, whose leaves are
//! conditions and actions. One evaluation of the tree is called a tick, and ends in `success`,
//! `failure` or `running`. The next tick resumes a tree that was `running`.
//!
//! This module knows nothing about tasks or agents. The caller (`roles`) supplies the conditions
//! and actions by implementing `Leaves`.

mod blackboard;
mod parse;
mod state;
#[cfg(test)]
mod tests;
mod tick;
mod tree;

pub use blackboard::Blackboard;
pub use parse::{LeafNames, Problem};
pub use state::{TreeState, TreeStateStore};
pub use tick::{Leaves, Status, TickFailure, TickResult, tick};
pub use tree::{Action, Tree};
