//! A task's life up to its landing: claiming, starting, asking, submitting, and taking it from whoever has it.

mod briefing;
mod claim;
mod diff;
mod landed;
mod moving;
mod prompt;
mod question;
mod release;
mod report;
mod start;
mod submit;

pub use briefing::{Assignment, Briefing, how_to_submit, required_reads};
pub use claim::{Claim, ClaimArgs, ClaimRole, Claimed, claim};
pub use diff::{ShownDiff, diff, shown_diff, whole_diff};
pub use landed::refuse_if_landed;
pub use moving::Move;
pub use prompt::{PromptArgs, prompt};
pub use question::{answer, answer_to, ask};
pub use release::{Withdrawn, cancel, free, park, reassign, retry, send_back};
pub use report::{SyncArgs, worker_sync};
pub use start::{NewHolder, enter_worktree, prepare, start};
pub use submit::{Handover, Submitted, capture_review, commit_work, submit};
