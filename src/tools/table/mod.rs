//! The table of all tools, and the `flow_ping` tool.
//!
//! Each entry connects a name and a description to a function in `ops` or `roles`. Models read the
//! descriptions in every conversation, so the whole list has a size budget, which
//! tests/it/wire/catalog.rs checks. The budget for a worker's tools is the tightest, which is why
//! their descriptions are so short.

mod automation;
mod memory;
mod planning;
mod tasks;

use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::tool::Tool;
use crate::error::Result;
use crate::model::Role;
use crate::ops::Context;

/// Every tool, in the order in which `tools/list` shows them.
pub(super) static TABLE: LazyLock<Vec<Tool>> = LazyLock::new(|| {
    let groups = [
        ping_tools,
        planning::project_tools,
        planning::worker_tools,
        planning::dag_tools,
        tasks::task_tools,
        memory::memory_tools,
        memory::goal_tools,
        automation::tree_tools,
        automation::workflow_tools,
    ];
    groups.into_iter().flat_map(|tools| tools()).collect()
});

/// The version, commit and date of a build of agentflow.
#[derive(Serialize)]
pub struct Build {
    version: &'static str,
    commit: &'static str,
    date: &'static str,
}

/// The build of this binary.
pub const BUILD: Build = Build {
    version: env!("CARGO_PKG_VERSION"),
    commit: env!("AGENTFLOW_COMMIT"),
    date: env!("AGENTFLOW_BUILD_DATE"),
};

#[derive(Deserialize, JsonSchema)]
struct NoArgs {}

/// The reply of `flow_ping`.
#[derive(Serialize)]
struct Pong {
    ok: bool,
    #[serde(flatten)]
    build: Build,
}

fn ping(_: &Context, _: NoArgs) -> Result<Pong> {
    Ok(Pong {
        ok: true,
        build: BUILD,
    })
}

fn ping_tools() -> Vec<Tool> {
    vec![Tool::read("flow_ping", Role::ALL, "Get the server's version.", ping).core()]
}
