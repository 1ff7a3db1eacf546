//! Maintenance commands that a user runs: `agentflow check` tests a branch, `agentflow init` adapts
//! and tries a configuration, `agentflow gc` frees disk space, and `agentflow relocate` updates a
//! project after its repository has moved.

mod adapt;
mod check;
mod gc;
mod relocate;
mod trial;

pub use adapt::{AdaptRequest, Adapted, adapt};
pub use check::{BranchCheck, check};
pub use gc::{GcOutcome, GcReport, gc};
pub use relocate::{RelocateArgs, Relocation, relocate};
pub use trial::{Trial, TriedStep, trial};
