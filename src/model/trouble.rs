use super::{CommitId, DagId, Timestamp};

/// What a run or a merge found wrong with a whole DAG. A DAG has at most one of each kind.
#[derive(Clone, Debug)]
pub struct Trouble {
    pub dag_id: DagId,
    pub kind: TroubleKind,
    pub detail: String,
    /// The shell line that deals with it.
    pub command: String,
    /// The tip of the DAG's branch that it is true of. With `None` it stands whatever the branch does.
    pub commit: Option<CommitId>,
    pub since: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum TroubleKind {
    /// The branch fails the checks by itself.
    Red,
    /// Why the last run stopped, until the next.
    Halted,
    /// Why its last merge failed.
    Unmergeable,
}
