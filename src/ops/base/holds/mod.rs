//! What tasks and DAGs need to know of workflows: who may land what a run holds, and what the runs wait for. Nothing
//! here makes a run move; that is for `ops::workflow`, far above.

mod holdable;
mod landing;
mod runs;

pub use holdable::{Holdable, version};
pub use landing::{Holds, guard_delete};
pub use runs::{Waiting, approve_command, dag_tip, end_run, observe, waiting};
