//! `agentflow gc` and `agentflow relocate`.

use std::path::PathBuf;
use std::process::ExitCode;

use super::ProjectFlag;
use super::terminal::{self, Table, Text, bold, dim, green, plain, yellow};
use crate::error::Result;
use crate::ops::Context;
use crate::ops::upkeep::{self, Collection, Fate, RelocateArgs, Relocation};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show what the project's worktrees cost, and remove those whose work has landed
    Gc {
        #[command(flatten)]
        project: ProjectFlag,
        /// Remove nothing
        #[arg(long)]
        dry_run: bool,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Follow a repository that has moved; run it in the new place
    Relocate {
        /// The project's id [default: the one whose repository has vanished]
        #[arg(long, visible_alias = "namespace", value_name = "ID")]
        project: Option<String>,
        /// Where the folder of worktrees is now [default: looked for beside the old place and the new]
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
                terminal::print_lines(describe_move(&relocation))
            }
        }
    }
    .map(|()| ExitCode::SUCCESS)
}

fn describe_gc(collection: &Collection) -> Vec<Text> {
    if collection.worktrees.is_empty() {
        return vec![plain("This project has no worktrees.")];
    }
    let (removed, freed) = if collection.dry_run {
        ("would go", "Would free")
    } else {
        ("removed", "Freed")
    };
    let mut table = Table::new(["TASK", "SIZE", "FOLDER", "OUTCOME"]);
    for folder in &collection.worktrees {
        table.row([
            folder.task_id.as_ref().map_or_else(|| dim("-"), plain),
            plain(size(folder.bytes)),
            plain(folder.path.file_name().unwrap_or_default().display()),
            match &folder.fate {
                Fate::Removed => green(removed),
                Fate::Kept(reason) => yellow("kept") + plain(format_args!(": {reason}")),
            },
        ]);
    }
    let mut lines = table.lines();
    lines.push(bold(format_args!(
        "{freed} {}; {} kept.",
        size(collection.removed_bytes),
        size(collection.kept_bytes)
    )));
    lines
}

fn describe_move(relocation: &Relocation) -> Vec<Text> {
    let Relocation {
        namespace_id,
        workdir,
        worktree_root,
        repaired,
        unrepaired,
        missing,
    } = relocation;
    let mut lines = Vec::new();
    for (what, change) in [("repository", workdir), ("worktrees", worktree_root)] {
        let (from, to) = (change.from.display(), change.to.display());
        let was = if change.from == change.to {
            "as before".to_owned()
        } else {
            format!("was {from}")
        };
        lines.push(
            bold(namespace_id)
                + plain(format_args!(" has its {what} at {to} "))
                + dim(format_args!("({was})")),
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
            "This repository has no entry for them. Move each away; its task gets a new worktree from its branch, \
             into which you can copy what was not committed.",
        ));
    }
    lines.extend(
        missing
            .iter()
            .map(|path| yellow("Not found: ") + plain(path.display())),
    );
    if !missing.is_empty() {
        lines.push(plain(
            "If they moved too, repeat this with --worktree-root DIR. If not, each comes back from its branch.",
        ));
    }
    if worktree_root.from != worktree_root.to {
        lines.push(plain(
            "Run `agentflow install` again, so that your agents may work in the new folder.",
        ));
    }
    lines
}

fn size(bytes: u64) -> String {
    let units = [("GiB", 1_u64 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)];
    match units.into_iter().find(|(_, unit)| bytes >= *unit) {
        Some((name, unit)) => format!("{:.1} {name}", bytes as f64 / unit as f64),
        None => format!("{bytes} B"),
    }
}
