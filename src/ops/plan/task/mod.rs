//! Creating and editing tasks. Transitions such as start and submit are in `ops::task`.

mod create;
mod from_text;
mod guards;
mod lookup;
mod update;

pub use create::{
    BatchArgs, CreateArgs, TaskDraft, add, add_in, create, create_batch, free_id, insert,
    insert_all,
};
pub use from_text::add_from_text;
pub use guards::{distinct, drop_server_keys, guard_acyclic, warn_of_missing_workers};
pub use lookup::{full_id, is_unstarted};
pub use update::{UpdateArgs, unfinished_dependents, update};
