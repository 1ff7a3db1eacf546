//! Creating and editing DAGs. Merging is in `landing`.

mod base;
mod edit;
mod lookup;
mod view;

pub use edit::{CreateArgs, Options, UpdateArgs, branch_or_default, create, insert, plan, update};
pub use lookup::{Unnamed, concerns, counted_dag, guard_open, named_or_only, twins};
pub use view::{CountsView, DagReport, DagSummary, DagView, Load, plain_number};
