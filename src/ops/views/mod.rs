//! Read-only views of a project for agents, the command line and the web board.
//!
//! Every view that explains why work is not moving starts from a `ProjectSnapshot`, which has the
//! project's task counts and blockers, so the views always agree. Nothing in this module writes.

mod blockers;
mod card;
mod columns;
pub mod dag;
mod dag_report;
mod dag_review;
mod diffs;
mod feed;
mod graph;
mod inbox;
mod inspect;
pub mod library;
pub mod lookup;
mod next_steps;
mod project_report;
mod status;
mod task_detail;
pub mod tasks;
mod team;
mod timeline;
mod worktree;

pub use blockers::blockers;
pub use card::{Card, DisplayStatus};
pub use columns::{Column, columns};
pub use dag_report::{DagReportArgs, DagReportReply, dag_report, full_report};
pub use dag_review::{DagReview, dag_flags, dag_review};
pub use diffs::{
    Comparison, DagDiff, DagDiffArgs, DiffRange, TaskChanges, compare, dag_diff, dag_diff_page,
    file_lines, task_changes,
};
pub use feed::{FeedEntry, feed};
pub use graph::{Graph, graph};
pub use inbox::{InboxItem, inbox, inbox_items};
pub use inspect::inspect;
pub use next_steps::{
    NextSteps, NextStepsArgs, TaskLists, next_steps, next_steps_with_default_focus,
};
pub use project_report::{next_tasks, report};
pub use status::{DagOverview, DagWait, LandingQueue, ProjectStatus, projects, status};
pub use task_detail::{DiaryNote, TaskDetail, last_review, submission_diff, task_detail};
pub use tasks::TaskView;
pub use team::{Team, team};
pub use timeline::{Timeline, timeline};
pub use worktree::{git_status, worktree_get};

pub use crate::model::task::InboxKind;
pub use crate::store::FeedArgs;

/// The maximum length of a list of ready, active, stuck or parked tasks in a reply that has no
/// cursor, such as that of `project_next_steps` or `leader_tick`.
pub const MAX_LISTED_TASKS: usize = 50;
