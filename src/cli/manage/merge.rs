//! The `agentflow dag merge` command:
//!
//! 1. Check that the DAG can be merged.
//! 2. Show its commits, its changed files, its flags and the final review's verdict.
//! 3. On a terminal, ask the user to confirm.
//! 4. Merge the commit that was shown. If the branch has moved since then, the merge is refused.

use std::collections::BTreeSet;
use std::process::ExitCode;

use super::target::DagTarget;
use crate::cli::terminal::{self, Table, Text, bold, dim, green, plain, red, yellow};
use crate::error::Result;
use crate::git::ChangedFile;
use crate::model::provenance::{CommitRange, Origin};
use crate::model::text::{cli_command, pluralize, prefix, short_list};
use crate::model::{Dag, Strategy};
use crate::ops::api::{self, MergeArgs};
use crate::ops::base::{project, trust};
use crate::ops::landing::{self, MergePreview};
use crate::ops::plan::dag::DefaultDag;
use crate::ops::views::{self, DagDiff, DagDiffArgs};
use crate::ops::{Context, flags};

/// The maximum number of commits, and of files, that are shown before the confirmation.
const MAX_SHOWN: usize = 30;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: DagTarget,
    /// Combine all changes into one commit
    #[arg(long)]
    squash: bool,
    /// Merge only if the DAG's branch is at this commit
    #[arg(long, value_name = "ID")]
    commit: Option<String>,
    /// Do not ask for confirmation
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
    cx.guard_not_spawned("merge a DAG")?;
    let dag = target.find(cx, DefaultDag::Open)?;
    let namespace_id = dag.namespace_id.clone();
    let dag_id = dag.id.clone();
    cx.store
        .read(|db| landing::guard_mergeable(db, &namespace_id, &dag_id))?;
    let (preview, diff) = preview_and_diff(cx, &dag)?;
    let has_new_changes = !matches!(
        preview,
        MergePreview::NoChanges | MergePreview::AlreadyIn | MergePreview::Undone
    );
    let should_confirm = has_new_changes && !yes && terminal::is_interactive();
    let gaps = if has_new_changes {
        gaps_in_checks(cx, &dag)?
    } else {
        Vec::new()
    };
    if has_new_changes && (should_confirm || !target.common.json) {
        let lines = summary(&dag, &diff, MAX_SHOWN)
            .into_iter()
            .chain(flag_lines(cx, &dag, &diff)?)
            .chain(final_verdict(cx, &dag, &diff)?);
        let lines = lines.chain(gaps.iter().map(yellow));
        let lines = lines.chain([Text::default()]);
        if target.common.json {
            lines.for_each(terminal::eprint)
        } else {
            terminal::print_lines(lines)?
        }
    } else {
        gaps.into_iter().for_each(|gap| cx.warn(gap));
    }
    // These need no confirmation, because `merge_dag` refuses them below and explains what to do.
    let can_merge = !matches!(preview, MergePreview::Conflict(_) | MergePreview::Rewritten);
    if let MergePreview::LocalEdits(files) = &preview {
        cx.warn(format!(
            "Your checkout has uncommitted changes in {}, which the merge would overwrite.",
            short_list(files)
        ));
    }
    if should_confirm
        && can_merge
        && !terminal::confirm(format_args!(
            "Merge {} into {}?",
            dag.branch, dag.base_branch
        ))?
    {
        terminal::eprint("Nothing changed.");
        return Ok(ExitCode::FAILURE);
    }

    let strategy = squash.then_some(Strategy::Squash);
    let commit = commit.unwrap_or_else(|| diff.commit.to_string());
    let merged = api::merge_dag(
        cx,
        MergeArgs {
            namespace_id,
            dag_id,
            strategy,
            commit,
        },
    )?;
    let branch = &dag.branch;
    let base = &dag.base_branch;
    let line = match (&merged.commit, &merged.run_id) {
        (Some(commit), _) if has_new_changes => {
            green("Merged") + format!(" {branch} into {base}, at {}.", prefix(commit, 10))
        }
        (Some(_), _) if preview == MergePreview::NoChanges => {
            yellow("Nothing to merge.") + format!(" The DAG is closed, and {base} is unchanged.")
        }
        (Some(_), _) => {
            green("Already merged:")
                + format!(
                    " {base} already contains the changes of {branch}, so no commit was made."
                )
        }
        (None, run_id) => {
            let show = cli_command("workflow show", run_id.as_deref().unwrap_or_default(), "");
            yellow("A workflow run is now responsible for the merge.")
                + " Follow it with "
                + bold(show)
        }
    };
    target.common.reply(&merged, [line])?;
    Ok(ExitCode::SUCCESS)
}

/// Returns the predicted result of the merge and the DAG's diff, without changing anything.
fn preview_and_diff(cx: &Context, dag: &Dag) -> Result<(MergePreview, DagDiff)> {
    let namespace_id = dag.namespace_id.clone();
    let dag_id = dag.id.clone();
    let repo = project::repo(cx, &cx.store.read(|db| db.namespace(&namespace_id))?)?;
    let diff = views::dag_diff(
        cx,
        DagDiffArgs {
            namespace_id,
            dag_id,
            ..Default::default()
        },
    )?;
    Ok((landing::preview_merge(cx, &repo, dag)?, diff))
}

/// Formats a DAG's commits and changed files, with at most `limit` of each. Unreviewed commits are
/// always listed, even beyond the limit.
pub fn summary(dag: &Dag, diff: &DagDiff, limit: usize) -> Vec<Text> {
    let size = format!(
        ": {}, {}",
        pluralize(diff.commits.len(), "commit"),
        pluralize(diff.files.len(), "file")
    );
    let mut lines = vec![bold(&dag.branch) + " into " + bold(&dag.base_branch) + size];
    let mut commits = Table::default().indented(2);
    let mut files = Table::default().indented(2);
    for (index, traced) in diff.commits.iter().enumerate() {
        if index >= limit && !traced.is_unreviewed() {
            continue;
        }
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
        .take(limit)
        .for_each(|file| files.row(file_row(file)));
    for (rows, total) in [
        (commits.lines(), diff.commits.len()),
        (files.lines(), diff.files.len()),
    ] {
        let hidden = total - rows.len();
        if total > 0 {
            lines.push(Text::default());
        }
        lines.extend(rows);
        if hidden > 0 {
            lines.push(dim(format_args!("  and {hidden} more")));
        }
    }
    lines
}

/// Returns the table cells for a changed file: its name, and its added and removed line counts.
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

/// Returns a sentence for each reason to trust the DAG's checks less.
fn gaps_in_checks(cx: &Context, dag: &Dag) -> Result<Vec<String>> {
    let ns = &dag.namespace_id;
    let (config, flakes) = cx
        .store
        .read(|db| Ok((trust::stored(db, ns)?, db.flakes(ns, &dag.id)?)))?;
    let mut gaps = Vec::new();
    if config.review.checks.is_empty() {
        gaps.push("The project has no checks, so agentflow has not tested this branch.".to_owned());
    }
    let flaky: BTreeSet<String> = flakes.into_iter().map(|flake| flake.name).collect();
    if !flaky.is_empty() {
        gaps.push(format!(
            "These are flaky, and passed only on a retry: {}.",
            short_list(flaky)
        ));
    }
    if !config.review.not_checked.is_empty() {
        gaps.push(format!(
            "Not checked, although the project's CI runs it: {}.",
            short_list(&config.review.not_checked)
        ));
    }
    Ok(gaps)
}

/// Lists the flags that hold for the changes in `diff`.
fn flag_lines(cx: &Context, dag: &Dag, diff: &DagDiff) -> Result<Vec<Text>> {
    let namespace = cx.store.read(|db| db.namespace(&dag.namespace_id))?;
    let span = CommitRange {
        fork: diff.from.clone(),
        tip: diff.commit.clone(),
    };
    let flags = flags::of_branch(cx, &project::repo(cx, &namespace)?, &namespace.id, &span)?;
    let heading = (!flags.is_empty()).then(|| yellow("\nLook at these flags before you merge:"));
    let lines = flags.iter().map(|flag| plain(format_args!("  {flag}")));
    Ok(heading.into_iter().chain(lines).collect())
}

/// Describes the verdict of the DAG's latest final review, or the amendment that voided it. Returns
/// `None` if there is neither.
fn final_verdict(cx: &Context, dag: &Dag, diff: &DagDiff) -> Result<Option<Text>> {
    let ns = &dag.namespace_id;
    let (review, amendments) = cx.store.read(|db| {
        let review = db.final_reviews(ns, &dag.id)?.pop();
        Ok((review, db.amendment_counts(ns, &dag.id)?))
    })?;
    if amendments.pending > 0 {
        let warning = "\nYour latest amendment is not planned or built yet.";
        return Ok(Some(yellow(warning)));
    }
    Ok(review.map(
        |review| match (review.passed, review.commit == diff.commit) {
            (true, true) => {
                let tally = review.assessment.tally().map(|tally| format!(" {tally}."));
                green("\nThe branch passed its final review.") + tally.unwrap_or_default()
            }
            (true, false) => yellow("\nThe branch has changed since its final review."),
            (false, _) => {
                yellow("\nThe last final review asked for rework: ") + plain(review.reason).fit(400)
            }
        },
    ))
}
