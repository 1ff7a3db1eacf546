//! Gathers the facts from which `model::task::situation` says why a task is, or is not, moving.

mod census;
mod idle;
mod survey;

pub use census::Census;
pub use idle::Idle;
pub use survey::Survey;
