//! What a person reads, on the board and in the terminal. Nothing here writes.

mod columns;
mod feed;
mod graph;
pub mod library;
mod needs;
mod standing;
mod status;
mod story;

pub use columns::{Column, columns};
pub use feed::{Entry, feed};
pub use graph::{Graph, graph};
pub use needs::{Need, NeedKind};
pub use standing::{Card, Progress, Standing};
pub use status::{DagSummary, Status, projects, status};
pub use story::{Note, Story, Submission, diff, story, submission};

pub use crate::store::overview::FeedArgs;
