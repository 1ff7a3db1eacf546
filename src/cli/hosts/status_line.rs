//! The two lines under Claude Code's prompt.

use super::server::{Server, ServerStatus};
use crate::cli::terminal::{Text, cyan, dim, green, plain, red, yellow};
use crate::install::mode::Mode;
use crate::ops::health::Glance;

const NAME_COLUMNS: usize = 40;
const BUSY_NAMED: usize = 2;

pub fn lines(mode: &Mode, server: &Server, glance: Option<&Glance>) -> Vec<Text> {
    let (health, warning) = match server.status {
        ServerStatus::Configured => (green("MCP:cfg"), None),
        ServerStatus::Missing => (
            red("MCP:missing"),
            Some("no server configured: run agentflow install"),
        ),
        ServerStatus::BrokenPath => (
            red("MCP:broken"),
            Some("the server cannot start: run agentflow doctor"),
        ),
    };
    let (mut first, mut second) = (vec![green("agentflow:on"), health], Vec::new());
    match glance {
        None => {
            first.extend(mode.namespace().map(|id| named("ns=", id)));
            first.extend(mode.dag().map(|id| named("dag=", id)));
        }
        Some(glance) => {
            let (counts, busy) = (&glance.counts, &glance.busy_workers);
            let first_open = glance.open_dags.first().map(|it| it.dag.title.as_str());
            first.extend([
                named("dag:", mode.dag().or(first_open).unwrap_or("-")),
                count("working", counts.active(), yellow),
                count("ready", counts.ready, green),
                count("blocked", counts.blocked + counts.parked, red),
            ]);
            second.push(cyan(format!("{} {}", glance.phase, glance.progress)));
            second.push(plain(format!("workers:{}/{}", busy.len(), glance.workers)));
            if !busy.is_empty() {
                let names = busy
                    .iter()
                    .take(BUSY_NAMED)
                    .map(|id| plain(id).fit(NAME_COLUMNS));
                let more = (busy.len() > BUSY_NAMED)
                    .then(|| plain(format!("+{}", busy.len() - BUSY_NAMED)));
                second.extend(
                    names
                        .chain(more)
                        .reduce(|list, name| list + "," + name)
                        .map(|list| plain("busy:") + list),
                );
            }
        }
    }
    second.extend(warning.map(red));
    [first, second]
        .into_iter()
        .filter_map(|parts| {
            parts
                .into_iter()
                .reduce(|line, part| line + dim(" · ") + part)
        })
        .collect()
}

fn named(label: &str, name: &str) -> Text {
    plain(format!("{label}{name}")).fit(label.len() + NAME_COLUMNS)
}

fn count(label: &str, tasks: usize, colour: fn(String) -> Text) -> Text {
    let text = format!("{label}:{tasks}");
    if tasks == 0 { dim(text) } else { colour(text) }
}
