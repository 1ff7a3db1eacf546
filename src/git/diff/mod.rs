//! Differences between two commits or trees: the same whatever the user's settings, and read in bounded memory.
//!
//! Git holds both versions of a file whole while it compares them. So it is told to pass over huge files, and those
//! that are simply added or deleted are streamed instead; they come last in the patch.

mod changed_file;
pub(super) mod compare;
mod files;
mod listed;
mod patch;
mod small;

pub use changed_file::{ChangedFile, FileChange, FileStatus};
pub use patch::Patch;
