//! Creating and editing tasks. Transitions such as start and submit are in `ops::task`.

mod create;
mod guards;
mod update;

pub use create::{
    BatchArgs, CreateArgs, TaskDraft, add, add_in, create, create_batch, free_id, insert,
    insert_all,
};
pub use guards::{drop_server_keys, guard_acyclic, warn_of_missing_workers};
pub use update::{UpdateArgs, unfinished_dependents, update};
