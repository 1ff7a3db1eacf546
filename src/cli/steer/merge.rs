//! `agentflow dag merge`: show what would land, ask, and merge exactly that.

use std::process::ExitCode;

use super::target::DagTarget;
use crate::cli::terminal::{self, Table, Text, bold, dim, green, plain, red, yellow};
use crate::error::Result;
use crate::git::ChangedFile;
use crate::model::provenance::Origin;
use crate::model::text::{command_on, counted, prefix, some_of};
use crate::model::{Dag, Strategy};
use crate::ops::Context;
use crate::ops::api::{self, MergeArgs};
use crate::ops::base::project;
use crate::ops::landing::{self, MergePreview};
use crate::ops::plan::dag::Unnamed;
use crate::ops::views::{self, DagDiff, DagDiffArgs};

/// Of the commits, and of the files, before the question.
const MOST_SHOWN: usize = 30;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: DagTarget,
    /// Make it one commit
    #[arg(long)]
    squash: bool,
    /// Refuse unless the DAG's branch is at this commit
    #[arg(long, value_name = "ID")]
    commit: Option<String>,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
}

pub fn run(
    cx: &Context,
    Args {
        target,
        squash,
        commit,
        yes,
    }: Args,
) -> Result<ExitCode> {
    let dag = target.find(cx, Unnamed::Open)?;
    let (namespace_id, dag_id) = (dag.namespace_id.clone(), dag.id.clone());
    cx.store
        .read(|db| landing::guard_mergeable(db, &namespace_id, &dag_id))?;
    let (preview, diff) = look(cx, &dag)?;
    let is_news = preview != MergePreview::AlreadyIn;
    let asks = is_news && !yes && terminal::is_interactive();
    if is_news && (asks || !target.common.json) {
        let lines = summary(&dag, &diff, MOST_SHOWN)
            .into_iter()
            .chain(final_verdict(cx, &dag, &diff)?);
        let lines = lines.chain([Text::default()]);
        if target.common.json {
            lines.for_each(terminal::eprint)
        } else {
            terminal::print_lines(lines)?
        }
    }
    // What cannot merge is refused below, with its way out.
    let can_merge = !matches!(preview, MergePreview::Conflict(_));
    if let MergePreview::LocalEdits(files) = &preview {
        cx.warn(format!(
            "Your checkout has uncommitted changes in {}, which the merge would write.",
            some_of(files)
        ));
    }
    if asks
        && can_merge
        && !terminal::confirm(format_args!(
            "Merge {} into {}?",
            dag.branch, dag.base_branch
        ))?
    {
        terminal::eprint("Nothing changed.");
        return Ok(ExitCode::FAILURE);
    }

    let (strategy, commit) = (
        squash.then_some(Strategy::Squash),
        commit.unwrap_or_else(|| diff.commit.to_string()),
    );
    let merged = api::merge_dag(
        cx,
        MergeArgs {
            namespace_id,
            dag_id,
            strategy,
            commit,
        },
    )?;
    let (branch, base) = (&dag.branch, &dag.base_branch);
    let line = match (&merged.commit, &merged.run_id) {
        (Some(commit), _) if is_news => {
            green("Merged") + format!(" {branch} into {base}, at {}.", prefix(commit, 10))
        }
        (Some(_), _) => {
            green("Merged already:")
                + format!(" {base} has the changes of {branch}, so no commit was made.")
        }
        (None, run_id) => {
            let show = command_on("workflow show", run_id.as_deref().unwrap_or_default(), "");
            yellow("A workflow has taken the merge over.") + " Follow it with " + bold(show)
        }
    };
    target.common.reply(&merged, [line])?;
    Ok(ExitCode::SUCCESS)
}

fn look(cx: &Context, dag: &Dag) -> Result<(MergePreview, DagDiff)> {
    let (namespace_id, dag_id) = (dag.namespace_id.clone(), dag.id.clone());
    let repo = project::repo(cx, &cx.store.read(|db| db.namespace(&namespace_id))?)?;
    let diff = views::dag_diff(
        cx,
        DagDiffArgs {
            namespace_id,
            dag_id,
            ..Default::default()
        },
    )?;
    Ok((landing::preview_merge(&repo, dag)?, diff))
}

/// The commits and the files, at most `most` of each. Unreviewed commits are never left out.
pub fn summary(dag: &Dag, diff: &DagDiff, most: usize) -> Vec<Text> {
    let size = format!(
        ": {}, {}",
        counted(diff.commits.len(), "commit"),
        counted(diff.files.len(), "file")
    );
    let mut lines = vec![bold(&dag.branch) + " into " + bold(&dag.base_branch) + size];
    let (mut commits, mut files) = (Table::default().indented(2), Table::default().indented(2));
    for (_, traced) in diff
        .commits
        .iter()
        .enumerate()
        .filter(|(at, traced)| *at < most || traced.is_unreviewed())
    {
        let origin = match &traced.origin {
            Origin::Task(id) => dim(id),
            Origin::Sync => dim("sync"),
            Origin::Unreviewed => red("unreviewed"),
        };
        commits.row([
            yellow(prefix(&traced.commit.id, 10)),
            origin,
            plain(&traced.commit.subject),
        ]);
    }
    diff.files
        .iter()
        .take(most)
        .for_each(|file| files.row(file_row(file)));
    for (rows, total) in [
        (commits.lines(), diff.commits.len()),
        (files.lines(), diff.files.len()),
    ] {
        let more =
            (total > rows.len()).then(|| dim(format_args!("  and {} more", total - rows.len())));
        lines.extend(
            (total > 0)
                .then(Text::default)
                .into_iter()
                .chain(rows)
                .chain(more),
        );
    }
    lines
}

fn file_row(file: &ChangedFile) -> [Text; 2] {
    let name = file
        .old_path
        .as_ref()
        .map(|old| dim(format_args!("{old} → ")))
        .unwrap_or_default()
        + &file.path;
    let lines =
        green(format_args!("+{}", file.added)) + " " + red(format_args!("-{}", file.removed));
    [name, if file.binary { dim("binary") } else { lines }]
}

fn final_verdict(cx: &Context, dag: &Dag, diff: &DagDiff) -> Result<Option<Text>> {
    let review = cx
        .store
        .read(|db| db.final_reviews(&dag.namespace_id, &dag.id))?
        .pop();
    Ok(review.map(
        |review| match (review.passed, review.commit == diff.commit) {
            (true, true) => green("\nThe final review passed it."),
            (true, false) => yellow("\nThe branch has changed since its final review."),
            (false, _) => {
                yellow("\nThe last final review asked for rework: ") + plain(review.reason).fit(400)
            }
        },
    ))
}
