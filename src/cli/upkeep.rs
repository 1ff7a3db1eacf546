//! The maintenance commands: `agentflow gc` removes worktrees that are no longer needed, and
//! `agentflow relocate` updates a project after its repository has moved.

use std::path::PathBuf;
use std::process::ExitCode;

use super::ProjectFlag;
use super::terminal::{self, Table, Text, bold, dim, green, plain, yellow};
use crate::error::Result;
use crate::model::text::pluralize;
use crate::ops::Context;
use crate::ops::upkeep::{self, GcOutcome, GcReport, RelocateArgs, Relocation};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show the disk usage, and remove finished worktrees and closed DAGs' logs and rescued files
    Gc {
        #[command(flatten)]
        project: ProjectFlag,
        /// Show what would be removed, without removing anything
        #[arg(long)]
        dry_run: bool,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Update a project after its repository has moved; run this in the new location
    Relocate {
        /// The project's id [default: the project whose repository is missing]
        #[arg(long, visible_alias = "namespace", value_name = "ID")]
        project: Option<String>,
        /// The new location of the worktrees folder [default: searched for next to the repository's
        /// old and new locations]
        #[arg(long, value_name = "DIR")]
        worktree_root: Option<PathBuf>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
}

pub fn run(cx: &Context, command: Command) -> Result<ExitCode> {
    match command {
        Command::Gc {
            project,
            dry_run,
            json,
        } => {
            let collection = upkeep::gc(cx, &project.resolve(cx)?, dry_run)?;
            if json {
                terminal::print_json(&collection)
            } else {
                terminal::print_lines(describe_gc(&collection))
            }
        }
        Command::Relocate {
            project,
            worktree_root,
            json,
        } => {
            let relocation = upkeep::relocate(
                cx,
                RelocateArgs {
                    project,
                    worktree_root,
                },
            )?;
            if json {
                terminal::print_json(&relocation)
            } else {
                terminal::print_lines(describe_relocation(&relocation))
            }
        }
    }
    .map(|()| ExitCode::SUCCESS)
}

/// Formats a table with each worktree's size and whether it was removed, followed by the totals.
fn describe_gc(collection: &GcReport) -> Vec<Text> {
    if collection.worktrees.is_empty() && collection.removed_logs == 0 {
        return vec![plain("This project has no worktrees.")];
    }
    let (removed_label, freed_label) = if collection.dry_run {
        ("would be removed", "Would free")
    } else {
        ("removed", "Freed")
    };
    let mut table = Table::new(["TASK", "SIZE", "FOLDER", "OUTCOME"]);
    for folder in &collection.worktrees {
        table.row([
            folder.task_id.as_ref().map_or_else(|| dim("-"), plain),
            plain(format_size(folder.bytes)),
            plain(folder.path.file_name().unwrap_or_default().display()),
            match &folder.outcome {
                GcOutcome::Removed => green(removed_label),
                GcOutcome::Kept(reason) => yellow("kept") + plain(format_args!(": {reason}")),
            },
        ]);
    }
    let mut lines = match collection.worktrees.is_empty() {
        true => Vec::new(),
        false => table.lines(),
    };
    if collection.removed_logs > 0 {
        let logs = pluralize(collection.removed_logs, "log");
        lines.push(plain(format_args!("{logs} of closed DAGs' agents: ")) + green(removed_label));
    }
    lines.push(bold(format_args!(
        "{freed_label} {}; {} kept.",
        format_size(collection.removed_bytes),
        format_size(collection.kept_bytes)
    )));
    lines
}

/// Formats the project's new paths, and advice for the worktrees that were not repaired or not
/// found.
fn describe_relocation(relocation: &Relocation) -> Vec<Text> {
    let Relocation {
        namespace_id,
        workdir,
        worktree_root,
        repaired,
        unrepaired,
        missing,
    } = relocation;
    let mut lines = Vec::new();
    for (label, change) in [("repository", workdir), ("worktrees", worktree_root)] {
        let from = change.from.display();
        let to = change.to.display();
        let previous = if change.from == change.to {
            "unchanged".to_owned()
        } else {
            format!("was {from}")
        };
        lines.push(
            bold(namespace_id)
                + plain(format_args!(" has its {label} at {to} "))
                + dim(format_args!("({previous})")),
        );
    }
    lines.push(plain(format_args!(
        "Worktrees repaired: {}",
        repaired.len()
    )));
    lines.extend(
        unrepaired
            .iter()
            .map(|path| yellow("Not repaired: ") + plain(path.display())),
    );
    if !unrepaired.is_empty() {
        lines.push(plain(
            "Git has no record of these worktrees in this repository. Move each one somewhere \
             else. agentflow will then make a new worktree from the task's branch, and you can \
             copy your uncommitted files into it.",
        ));
    }
    lines.extend(
        missing
            .iter()
            .map(|path| yellow("Not found: ") + plain(path.display())),
    );
    if !missing.is_empty() {
        lines.push(plain(
            "If these worktrees were moved too, run this command again with --worktree-root DIR. \
             Otherwise, each one will be recreated from its branch.",
        ));
    }
    if worktree_root.from != worktree_root.to {
        lines.push(plain(
            "Run `agentflow install` again, so that your agents are allowed to work in the new \
             folder.",
        ));
    }
    lines
}

/// Formats a number of bytes in the largest unit that fits, such as `1.5 MiB`.
fn format_size(bytes: u64) -> String {
    let units = [("GiB", 1_u64 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)];
    match units.into_iter().find(|(_, unit)| bytes >= *unit) {
        Some((name, unit)) => format!("{:.1} {name}", bytes as f64 / unit as f64),
        None => format!("{bytes} B"),
    }
}
