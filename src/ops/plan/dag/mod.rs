//! Creating and editing DAGs. Merging is in `landing`.

mod edit;
mod lookup;
mod view;

pub use edit::{CreateArgs, Options, create, insert, plan, update};
pub use lookup::{counted, guard_open, twins};
pub use view::{CountsView, DagReport, DagSummary, DagView, Load, plain_number};
