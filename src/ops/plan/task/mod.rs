//! Adding tasks to a plan, and editing them.

mod create;
mod guards;
mod update;

pub use create::{BatchArgs, CreateArgs, create, create_batch, insert};
pub use guards::{drop_server_keys, warn_of_unstaffed};
pub use update::{UpdateArgs, update};
