//! The leader's, worker's and reviewer's routines as behavior trees: their leaves, the trees a project has, and ticks.

mod catalog;
mod files;
mod leader_tick;
mod leaves;
mod lifecycle;
mod tick;

pub use catalog::{LEADER, REVIEWER, Trees, WORKER};
pub use files::{list_trees, show_tree, validate_tree};
pub use leader_tick::leader_tick;
pub use leaves::DOC_TEXT_KEYS;
pub use lifecycle::lifecycle_tick;
pub use tick::tick_tree;
