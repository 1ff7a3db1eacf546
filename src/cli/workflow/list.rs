//! `agentflow workflow list`.

use super::{Flags, render};
use crate::cli::terminal::{Table, bold, cyan, dim, duration, plain, print_json, print_lines};
use crate::error::Result;
use crate::model::Timestamp;
use crate::model::workflow::SAFE_DEFAULT;
use crate::ops::Context;
use crate::ops::base::args::WholeListArgs;
use crate::ops::base::page::PageArgs;
use crate::ops::workflow::{self};

pub fn list(cx: &Context, flags: &Flags) -> Result<()> {
    let namespace_id = flags.project.resolve(cx)?.id;
    if flags.json {
        return print_json(&workflow::list(
            cx,
            WholeListArgs {
                namespace_id,
                page: PageArgs::default(),
            },
        )?);
    }
    let overview = workflow::overview(cx, &namespace_id)?;
    let mut workflows = Table::new(["WORKFLOW", "REVISION", "HASH"]);
    for saved in &overview.workflows {
        workflows.row([
            bold(&saved.workflow_id),
            plain(saved.revision),
            dim(format!("{:.12}", saved.hash)),
        ]);
    }
    workflows.row([bold(SAFE_DEFAULT), plain(1), dim("built in")]);
    let mut lines = workflows.lines();
    lines.push(plain(""));

    let mut runs = Table::new(["RUN", "WORKFLOW", "STATE", "FOR", "AGE"]);
    for run in &overview.runs {
        let subject = render::subject(run.task_id.as_ref(), run.dag_id.as_ref(), run.holding);
        let age = duration(Timestamp::now().since(run.created_at));
        let workflow = format!("{} r{}", run.workflow_id, run.revision);
        runs.row([
            plain(&run.run_id),
            plain(workflow),
            render::run_state(run.state, run.failure_reason),
            plain(subject),
            dim(age),
        ]);
    }
    lines.extend(if overview.runs.is_empty() {
        vec![dim("No runs yet.")]
    } else {
        runs.lines()
    });

    if !overview.waiting.is_empty() {
        lines.extend([
            plain(""),
            bold("Waiting for you")
                + " (`agentflow workflow show RUN` shows what you would approve)",
        ]);
        lines.extend(
            overview
                .waiting
                .iter()
                .map(|waiting| plain("  ") + cyan(&waiting.command)),
        );
    }
    print_lines(lines)
}
