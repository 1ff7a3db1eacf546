//! Warnings about a new DAG that would start from old code. They go by what has been fetched.

use crate::error::Result;
use crate::git::Repo;
use crate::model::text::shell_word;
use crate::model::{BranchName, Dag};

/// `main_branch` is the project's: any other base was chosen on purpose.
pub(super) fn doubts(repo: &Repo, dag: &Dag, main_branch: &BranchName) -> Result<Vec<String>> {
    let (
        Dag {
            branch,
            base_branch: base,
            ..
        },
        mut doubts,
    ) = (dag, Vec::new());
    if let (Some(local), Some(remote)) = (repo.branch_tip(base)?, repo.origin_tip(base)?)
        && !repo.is_ancestor(&remote, &local)?
    {
        doubts.push(format!(
            "The base {base} is behind origin/{base}, so the tasks would start from old code. Run `git pull` on {} first.",
            shell_word(base)
        ));
    }
    if let Some(default) = repo
        .origin_default()?
        .filter(|default| default != base && base == main_branch)
    {
        doubts.push(format!(
            "The base is {base}, but the default branch of origin is {default}."
        ));
    }
    if let (Some(own), Some(start)) = (repo.known_tip(branch)?, repo.known_tip(base)?)
        && own != start
    {
        let how = if repo.is_ancestor(&own, &start)? {
            "behind"
        } else {
            "with commits that are not on"
        };
        doubts.push(format!(
            "The branch {branch} exists already, {how} {base}. The tasks start from it as it is."
        ));
    }
    Ok(doubts)
}
