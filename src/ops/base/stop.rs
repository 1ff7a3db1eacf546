//! The emergency stop. `agentflow stop` halts all workflow runs and runners until a person releases
//! it.

use crate::error::{Action, Code, Error, Fault, Result};
use crate::model::{DagProblem, Timestamp};
use crate::store::{Db, Tx};

/// Turns the emergency stop on or off, and returns whether that changed it.
///
/// A run that the stop ended has an inbox item which says to release it. After the release, that
/// item says to continue the run instead.
pub fn set_stopped(tx: &Tx, stopped: bool) -> Result<bool> {
    if !stopped {
        for namespace in tx.namespaces()? {
            let mut problems = tx.dag_problems(&namespace.id)?;
            problems.retain(|problem| problem.action == Action::ReleaseStop);
            for problem in problems {
                let released = DagProblem {
                    detail: "The run was ended by `agentflow stop`, which has since been released."
                        .to_owned(),
                    action: Action::RunDag {
                        dag_id: Some(problem.dag_id.to_string()),
                        retry: false,
                    },
                    ..problem
                };
                tx.save_dag_problem(&namespace.id, &released)?;
            }
        }
    }
    tx.set_stopped(stopped)
}

/// Returns an error while the emergency stop is active.
pub fn guard_not_stopped(db: &Db) -> Result<()> {
    db.stopped_since()?.map(refusal).map_or(Ok(()), Err)
}

/// Builds the error for work that is refused because of the emergency stop.
pub fn refusal(since: Timestamp) -> Error {
    let message = format!(
        "All workflow runs and runners have been halted by `agentflow stop` since {since}."
    );
    Error::new(Code::Stopped, message, Action::ReleaseStop).with_fault(Fault::NeedsPerson)
}
