//! DAGs: creating and editing them in `edit`, reading them in `read`. Merging is in `landing`.

mod edit;
mod read;
mod view;

pub use edit::{CreateArgs, Options, create, insert, plan, update};
pub use read::{DagArgs, Graph, counted, flowchart, get, graph, list, report};
pub use view::{CountsView, DagReport, DagSummary, DagView, Load};
