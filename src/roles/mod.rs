//! The leader's, worker's and reviewer's routines as behavior trees: their leaves, the trees a project has, and ticks.

mod catalog;
mod files;
mod hands;
mod leader_tick;
mod leaves;
mod lifecycle;
mod spawned;
mod tick;

pub use catalog::Trees;
pub use files::{list_trees, show_tree, validate_tree};
pub use hands::Roster;
pub use leader_tick::leader_tick;
pub use lifecycle::lifecycle_tick;
pub use tick::tick_tree;
