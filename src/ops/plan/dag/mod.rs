//! Creating, editing, finding and displaying DAGs. Merging and closing a DAG is in `ops::landing`.

mod edit;
mod lookup;
mod view;

pub use edit::{
    CreateArgs, Options, UpdateArgs, branch_or_default, create, insert, prepare, update,
};
pub use lookup::{
    DefaultDag, counted_dag, dags_on_same_branch, guard_open, named_or_default, open_dags,
    task_notes,
};
pub use view::{CountsView, DagReport, DagSummary, DagView, WorkerProgress, plain_number};
