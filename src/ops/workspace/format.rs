//! Runs the formatters, the operations in `[review] format`, before agentflow commits a task's
//! work.
//!
//! A formatter usually rewrites the whole repository. Only its changes to the files that the task
//! changed are kept, so that the task's diff contains nothing unrelated.
//!
//! A formatter that fails causes only a warning. It may fail on a file that the task did not touch,
//! and the checks decide whether the work is acceptable.

use std::collections::BTreeSet;

use super::operation::{self, Site};
use crate::error::Result;
use crate::git::{Producer, Repo};
use crate::model::check::{FailureKind, StepKind};
use crate::model::task::ServerActivity;
use crate::ops::Context;
use crate::ops::base::activity;
use crate::ops::base::children::ChildSupervisor;
use crate::ops::base::trust::TrustedConfig;

/// Formats the task's files in `worktree`. `origin` is the commit or tree from which the task's
/// changes are counted.
///
/// 1. Record the work as a git tree, and find the files that the task changed.
/// 2. Run the formatters, and undo their changes inside submodules.
/// 3. Record the files that they created, such as caches, so that those are not committed.
/// 4. Restore the other files that they changed. This also happens if they were stopped.
pub(super) fn format_work(
    cx: &Context,
    config: &TrustedConfig,
    site: &Site,
    worktree: &Repo,
    origin: &str,
) -> Result<()> {
    let unformatted = worktree.tree_of_work()?;
    let changed_since = |other: &str| -> Result<BTreeSet<String>> {
        let paths = worktree.differing_paths(other, &unformatted)?;
        Ok(paths.into_iter().collect())
    };
    let mut task_files = changed_since(origin)?;
    // The files that an unfinished merge brought in are not the task's changes.
    if let Some(incoming) = worktree.merge_head()? {
        task_files = &task_files & &changed_since(&incoming)?;
    }
    if task_files.is_empty() {
        return Ok(());
    }

    let _busy = activity::begin(cx, &site.namespace_id, &site.task_id, ServerActivity::Check)?;
    let before = worktree.snapshot(&config.worktree.cache)?;
    let result = worktree.preserving_submodules(|| run_formatters(cx, config, site))?;
    let effects = worktree.snapshot(&config.worktree.cache)?.since(&before);
    worktree.record_byproducts(Producer::Check, &effects.created)?;
    // Restoring a file that a setup generates would undo the setup.
    let setup_files = worktree.setup_rewrites();
    let (generated, _) = effects
        .rewritten
        .partition(|path| setup_files.contains(path) && !task_files.contains(path));
    worktree.record_byproducts(Producer::Setup, &generated)?;

    let mut others = worktree.differing_paths(&unformatted, &worktree.tree_of_work()?)?;
    others.retain(|path| !task_files.contains(path));
    worktree.restore_files(&unformatted, &others)?;
    result
}

fn run_formatters(cx: &Context, config: &TrustedConfig, site: &Site) -> Result<()> {
    let supervisor = ChildSupervisor::new(cx)?;
    for name in &config.review.format {
        let run = || operation::run_step(cx, &supervisor, config, StepKind::Format, name, site);
        let failure = match run()? {
            // Some formatters, such as pre-commit, fail whenever they have changed a file.
            Some(failure) if failure.kind == FailureKind::Failed => run()?,
            other => other,
        };
        if let Some(failure) = failure {
            cx.warn(failure.to_string());
        }
    }
    Ok(())
}
