//! The tool table, one file an area, and the machinery that serves it to every front end.

mod dag;
mod goal;
mod memory;
mod ping;
mod project;
mod task;
mod trees;
mod worker;
mod workflow;

mod coerce;
#[cfg(any(test, fuzzing))]
mod fuzzing;
pub mod go_manner;
mod limits;
mod overflow;
pub mod raw;
mod shape;
mod spelling;
mod tool;
mod toolbox;

use std::sync::LazyLock;

#[cfg(any(test, fuzzing))]
pub use fuzzing::try_coercing;
pub use limits::{MAX_MESSAGE_BYTES, check_free_json, check_json, message_too_long};
pub use ping::BUILD;
pub use tool::{Access, Tool};
pub use toolbox::{Toolbox, exists, list, unknown};

static TABLE: LazyLock<Vec<Tool>> = LazyLock::new(|| {
    let areas = [
        ping::tools,
        project::tools,
        worker::tools,
        dag::tools,
        task::tools,
        memory::tools,
        goal::tools,
        trees::tools,
        workflow::tools,
    ];
    areas.into_iter().flat_map(|tools| tools()).collect()
});

/// How a server offers the tools.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Lists only the tools that the skill uses. The others can still be called.
    pub core: bool,
    /// The most bytes in a reply, 0 for no limit; `None` leaves it to what is known of the client.
    pub max_reply: Option<usize>,
    /// Marks the tools that need a person's consent, in a way that Claude Code heeds without a permission rule.
    pub ask_first: bool,
}
