//! The building blocks that all other operations use: the call's context, project lookup, trusted
//! configuration, workflow holds, locks, child processes, paging, and the single function that
//! changes a task.

pub mod activity;
pub mod args;
pub mod change;
pub mod children;
pub mod context;
pub mod disk;
pub mod holds;
pub mod locks;
pub mod page;
pub mod project;
pub mod runners;
pub mod sandbox;
pub mod stop;
pub mod trust;
