//! The routines of the leader, the worker and the reviewer, implemented as behavior trees.
//!
//! A behavior tree is a JSON file of control nodes whose leaves are conditions and actions. To tick
//! a tree is to evaluate it once, and its leaves share a JSON object called the blackboard. The
//! generic interpreter is in `bt`. This module provides agentflow's leaves (`leaves`), the trees
//! that a project has (`catalog`), the tools that inspect and tick them, and their use by
//! `agentflow run` (`runner`).

mod catalog;
mod executor;
mod inspect;
mod leader_tick;
mod leaves;
mod lifecycle;
mod runner;
mod tick;

pub use catalog::Trees;
pub use inspect::{list_trees, show_tree, validate_tree};
pub use leader_tick::leader_tick;
pub use lifecycle::lifecycle_tick;
pub use tick::tick_tree;
