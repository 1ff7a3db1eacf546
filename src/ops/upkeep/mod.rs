//! Housekeeping that a person asks for: freeing disk space, and following a repository that has moved.

mod gc;
mod relocate;

pub use gc::{Collection, Fate, gc};
pub use relocate::{RelocateArgs, Relocation, relocate};
