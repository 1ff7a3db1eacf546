//! The life of a task up to its landing: claiming, starting, asking a question, submitting, and
//! taking the task away from its owner. `ops::landing` handles the final `pass`.

mod briefing;
mod claim;
mod diff;
mod feedback;
mod prompt;
mod question;
mod recovery;
mod release;
mod request;
mod start;
mod submit;
mod worker_sync;

pub use briefing::{Assignment, Briefing, how_to_submit, required_reads};
pub use claim::{Claim, ClaimArgs, ClaimRole, Claimed, claim};
pub use diff::{ShownDiff, diff, shown_diff, stored_diff_text};
pub use prompt::{PromptArgs, prompt};
pub use question::{answer, answer_to, ask};
pub use recovery::refuse_if_landed;
pub use release::{CancelResult, cancel, park, reassign, retry, send_back};
pub use request::TransitionRequest;
pub use start::{NewOwner, enter_worktree, prepare, start};
pub use submit::{SubmitOptions, Submitted, capture_review, commit_work, submit};
pub use worker_sync::{SyncArgs, worker_sync};
