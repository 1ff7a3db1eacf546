//! Inspects a change and raises [flags](crate::model::flag) on it.
//!
//! The diff is read once, as a stream. Each submodule answers one question about it:
//!
//! - `leaks`: does it add a secret?
//! - `lost_tests`: does it remove or skip tests? `test_syntax` knows how languages write them.
//! - `check_config`: does it change what the checks or CI run?
//! - `instructions`: does it change what agents are told?
//!
//! `inspect` combines them, and also looks at the earlier commits of the change.

mod check_config;
mod inspect;
mod instructions;
mod leaks;
mod lost_tests;
mod test_syntax;

pub use inspect::{inspect_submission, of_branch};
pub use instructions::{changed_instructions, is_loaded_by_agents};

#[cfg(test)]
mod tests;
