//! Housekeeping that a person asks for: freeing disk space, and following a repository that has moved.

mod check;
mod gc;
mod relocate;

pub use check::{BranchCheck, check};
pub use gc::{Collection, Fate, gc};
pub use relocate::{RelocateArgs, Relocation, relocate};
