//! The tools that agents call. `table` defines them, and [`Toolbox`] calls one by name for any
//! transport.

mod coerce;
#[cfg(any(test, fuzzing))]
mod fuzzing;
pub mod go_compat;
mod limits;
mod overflow;
pub mod raw;
mod shape;
mod spelling;
mod table;
mod tool;
mod toolbox;

#[cfg(any(test, fuzzing))]
pub use fuzzing::try_coercing;
pub use limits::{MAX_MESSAGE_BYTES, check_json, check_untyped_json, message_too_long};
pub use table::BUILD;
pub use tool::{Effect, Tool};
pub use toolbox::{Toolbox, exists, list, unknown_tool_error};

/// The settings that control how a server lists tools and sizes their replies.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Whether to list only the tools that the skill uses. The others can still be called.
    pub core: bool,
    /// The maximum size of a reply in bytes, or 0 for no limit. With `None`, the limit is chosen
    /// from the client's name.
    pub max_reply: Option<usize>,
    /// Whether to mark the tools that need the user's consent, so that Claude Code asks before it
    /// calls them even without a permission rule.
    pub ask_first: bool,
}
