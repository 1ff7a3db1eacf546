//! What every operation stands on: its context, the project, trust, holds, locks, and the door through which tasks
//! change.

pub mod args;
pub mod change;
pub mod children;
pub mod chore;
pub mod context;
pub mod holds;
pub mod locks;
pub mod page;
pub mod project;
pub mod stop;
pub mod trust;
