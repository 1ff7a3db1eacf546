//! The `agentflow trust` command. It shows the user every command that `agentflow.toml` would let
//! agentflow run, and the project's behavior trees, and stores the version that the user accepts.
//! Only that stored version is ever run.

use std::process::ExitCode;

use super::ProjectFlag;
use super::terminal::{self, Text, bold, dim, green, plain, yellow};
use crate::error::Result;
use crate::ops::Context;
use crate::ops::base::trust::{self, Proposal};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Review agentflow.toml and the project's behavior trees, and allow their commands to run
    Trust {
        /// Do not ask for confirmation
        #[arg(long, short)]
        yes: bool,
        /// Print the trusted configuration as JSON
        #[arg(long, requires = "yes")]
        json: bool,
        #[command(flatten)]
        project: ProjectFlag,
    },
}

pub fn run(cx: &Context, Command::Trust { yes, json, project }: Command) -> Result<ExitCode> {
    cx.settings.require_person("agentflow trust")?;
    let namespace = project.resolve(cx)?;
    let proposal = trust::propose(cx, &namespace)?;
    if json {
        trust::accept(cx, &namespace.id, &proposal)?;
        let Proposal { record, config, .. } = &proposal;
        let trees: Vec<_> = record.trees.keys().collect();
        terminal::print_json(
            &serde_json::json!({"config": config, "trees": trees, "workflows": record.workflows}),
        )?;
        return Ok(ExitCode::SUCCESS);
    }
    terminal::print_lines(describe(&proposal))?;
    if proposal.record == proposal.current.clone().unwrap_or_default() {
        let is_empty = proposal.current.is_none();
        terminal::print(if is_empty {
            "There is nothing to trust: this project has no agentflow.toml and no behavior trees."
        } else {
            "This version is already trusted."
        })?;
    } else if yes || terminal::confirm("Let agentflow run these commands as you?")? {
        trust::accept(cx, &namespace.id, &proposal)?;
        terminal::print(
            green("Trusted.")
                + " Later edits take effect only after you run `agentflow trust` again.",
        )?;
    } else {
        terminal::print("Nothing changed.")?;
        return Ok(ExitCode::FAILURE);
    }
    Ok(ExitCode::SUCCESS)
}

/// Formats everything that the user is about to trust. Nothing is truncated, because the user must
/// see all of what they allow.
fn describe(
    Proposal {
        record,
        config,
        current,
    }: &Proposal,
) -> Vec<Text> {
    let mut lines = Vec::new();
    let mut add = |label: String, value: String| {
        if !value.is_empty() {
            lines.push(bold(format!("{label}: ")) + plain(value));
        }
    };
    for (name, operation) in &config.operations {
        let external = if operation.external { ", external" } else { "" };
        add(
            format!("operation {name}"),
            format!(
                "{:?} ({} s{external})",
                operation.run, operation.timeout_seconds
            ),
        );
    }
    add(
        "copied into worktrees".into(),
        config.worktree.copy.join(", "),
    );
    add("worktree setup".into(), config.worktree.setup.join(", "));
    add(
        "kept between checks".into(),
        config.worktree.cache.join(", "),
    );
    add("checks".into(), config.review.checks.join(", "));
    add(
        "notification operation".into(),
        config.team.notify.clone().unwrap_or_default(),
    );
    for (event, workflow) in [
        ("submit", &config.workflows.on_submit),
        ("merge", &config.workflows.on_merge),
    ] {
        let pinned = workflow
            .as_ref()
            .and_then(|id| record.workflows.get_key_value(id));
        add(
            format!("workflow on {event}"),
            pinned
                .map(|(id, number)| format!("{id}, revision {number}"))
                .unwrap_or_default(),
        );
    }
    for (name, runtime) in &config.runtimes {
        let program = if runtime.run.is_empty() {
            std::slice::from_ref(name)
        } else {
            &runtime.run
        };
        let state = if runtime.enabled && config.execution.enabled {
            "may be spawned"
        } else {
            "off"
        };
        add(
            format!("runtime {name}"),
            format!("{:?} ({state})", [program, &runtime.args].concat()),
        );
        add(
            format!("runtime {name} may also run"),
            runtime.allow.join(", "),
        );
    }
    for (name, text) in &record.trees {
        let is_unchanged = current
            .as_ref()
            .is_some_and(|current| current.trees.get(name) == Some(text));
        let note = if is_unchanged {
            dim("unchanged")
        } else {
            yellow("new or changed: read it first")
        };
        lines.push(bold("tree: ") + plain(format!(".agentflow/trees/{name}.json, ")) + note);
    }
    lines
}
