//! `flow_ping`, and the build that it reports.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Tool;
use crate::error::Result;
use crate::model::Role;
use crate::ops::Context;

#[derive(Serialize)]
pub struct Build {
    version: &'static str,
    commit: &'static str,
    date: &'static str,
}

pub const BUILD: Build = Build {
    version: env!("CARGO_PKG_VERSION"),
    commit: env!("AGENTFLOW_COMMIT"),
    date: env!("AGENTFLOW_BUILD_DATE"),
};

#[derive(Deserialize, JsonSchema)]
struct NoArgs {}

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

pub(super) fn tools() -> Vec<Tool> {
    vec![
        Tool::read(
            "flow_ping",
            Role::ALL,
            "The server's version, if it answers.",
            ping,
        )
        .core(),
    ]
}
