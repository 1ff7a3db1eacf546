//! Adding tasks to a plan, and editing them.

mod add;
mod create;
mod guards;
mod update;

pub use add::{Addition, add, add_in, free_id};
pub use create::{BatchArgs, CreateArgs, create, create_batch, insert, insert_all};
pub use guards::{drop_server_keys, guard_acyclic, warn_of_unstaffed};
pub use update::{UpdateArgs, unfinished_dependents, update};
