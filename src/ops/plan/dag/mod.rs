//! Creating, editing, finding and displaying DAGs. Merging and closing a DAG is in `ops::landing`.

mod edit;
mod lookup;
mod view;

pub use edit::{
    CreateArgs, Options, UpdateArgs, branch_or_default, create, insert, prepare, update,
};
pub use lookup::{Unnamed, concerns, counted_dag, guard_open, named_or_only, twins};
pub use view::{CountsView, DagReport, DagSummary, DagView, Load, plain_number};
