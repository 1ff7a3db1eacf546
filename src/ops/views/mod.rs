//! What agents and people read. Every view of why work is not moving is a projection of one census. Nothing here writes.

mod blockers;
mod changes;
mod columns;
pub mod dag;
mod dag_diff;
mod dag_report;
mod dag_review;
mod feed;
mod graph;
mod inspect;
pub mod library;
pub mod lookup;
mod needs;
mod next_steps;
mod report;
mod standing;
mod status;
mod story;
mod task;
pub mod tasks;
mod team;
mod worktree;

pub use blockers::{StaleTask, blockers};
pub use changes::{Comparison, Range, TaskChanges, compare, lines, task_changes};
pub use columns::{Column, columns};
pub use dag_diff::{DagDiff, DagDiffArgs, dag_diff, dag_diff_page};
pub use dag_report::{DagReportArgs, DagReportReply, dag_report, whole_report};
pub use dag_review::{DagReview, dag_review};
pub use feed::{Entry, feed};
pub use graph::{Graph, graph};
pub use inspect::inspect;
pub use needs::{Need, more_needs, needs};
pub use next_steps::{NextSteps, NextStepsArgs, TaskLists, next_steps, outlook};
pub use report::{next_tasks, report};
pub use standing::{Card, Standing};
pub use status::{DagSummary, Landings, Status, projects, status};
pub use story::{Note, Story, diff, last_review, story};
pub use task::TaskView;
pub use team::{Team, team};
pub use worktree::{git_status, worktree_get};

pub use crate::model::task::NeedKind;
pub use crate::store::FeedArgs;

/// Phase and tick replies list at most this many tasks of a kind.
pub const MOST_LISTED: usize = 50;
