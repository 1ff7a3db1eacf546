//! Diffs between two commits or trees. The result does not depend on the user's git settings, and
//! is read with bounded memory.
//!
//! Git loads both versions of a file to compare them, so it is told to skip huge files. Those are
//! handled one by one and come last in the patch. A huge file that was added or deleted is
//! streamed. Only a huge file that was edited is still compared by git.

mod changed_file;
pub(super) mod compare;
mod lines;
mod patch;

pub use changed_file::{ChangedFile, FileChange, FileStatus};
pub use compare::Diff;
pub use lines::{DiffEntry, DiffEvent, DiffLine, LineChange};
pub use patch::Patch;
