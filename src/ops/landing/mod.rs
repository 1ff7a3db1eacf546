//! Moving a branch: a task onto its DAG's, a DAG onto its base, or the base into the DAG.
//!
//! All three go the same way. Under the branch's lock the merged commit is built and checked while nothing points at
//! it; the rules are asked again; the ref moves by compare-and-swap; only then is it recorded. A crash between the
//! last two leaves work that has landed unrecorded, which the next call on it finds.

mod dag;
mod task;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use dag::{MergeArgs, MergeReply, merge_dag, sync_dag};
pub use task::{Landing, LandingStatus, pass, refuse_if_landed, refuse_if_landed_locked};

use super::checks::Checks;
use super::operation::Site;
use super::workspace::{self, Combined};
use crate::error::{Code, Error, Result};
use crate::model::{Dag, Namespace, TaskId};

/// How often a landing starts over because somebody moved the branch by hand meanwhile.
const MOST_TRIES: usize = 5;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Strategy {
    #[default]
    Merge,
    Squash,
}

/// A branch to land on. The caller holds its lock.
struct Target<'a> {
    checks: Checks<'a>,
    /// Its scratch worktree.
    site: Site,
}

enum Candidate {
    /// Where the branch should be: its tip, if it has the work already.
    Ready(String),
    Conflict(Vec<String>),
    CheckFailed(String),
}

impl<'a> Target<'a> {
    fn new(checks: Checks<'a>, namespace: &Namespace, dag: &Dag, task_id: TaskId, branch: &str) -> Self {
        let dir = workspace::scratch_path(namespace, checks.repo, branch);
        let site =
            Site { namespace_id: namespace.id.clone(), dag_id: dag.id.clone(), task_id, branch: branch.into(), dir };
        Self { checks, site }
    }

    fn check(&self, tip: &str, combined: Combined) -> Result<Candidate> {
        Ok(match combined {
            Combined::Conflict(files) => Candidate::Conflict(files),
            Combined::Commit(commit) if commit == tip => Candidate::Ready(commit),
            Combined::Commit(commit) => match self.checks.on_merge(&self.site, &commit, tip)? {
                None => Candidate::Ready(commit),
                Some(output) => Candidate::CheckFailed(output),
            },
        })
    }

    /// Moves the branch from `tip` to `commit`. False if it is no longer at `tip`.
    fn advance(&self, tip: &str, commit: &str) -> Result<bool> {
        let (repo, branch) = (self.checks.repo, &self.site.branch);
        workspace::step_aside_for_hooks(self.checks.cx, repo);
        // So far it may exist only on origin.
        repo.create_branch(branch, tip)?;
        Ok(commit == tip || repo.move_branch(branch, tip, commit)?)
    }

    /// Repeats `attempt` for as long as it loses the race for the branch.
    fn until_settled<T>(&self, mut attempt: impl FnMut() -> Result<Option<T>>) -> Result<T> {
        (0..MOST_TRIES).find_map(|_| attempt().transpose()).unwrap_or_else(|| {
            let message = format!("{} keeps moving, so nothing was landed.", self.site.branch);
            Err(Error::new(Code::VersionConflict, message, "Repeat the call once it is left alone."))
        })
    }
}

/// A title as the first line of a commit message.
fn subject(title: &str) -> String {
    let words: Vec<&str> =
        title.split(|c: char| c.is_whitespace() || c.is_control()).filter(|w| !w.is_empty()).collect();
    crate::model::text::clip(&words.join(" "), 200).into_owned()
}
