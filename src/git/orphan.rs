//! A git outlives the agentflow that started it, and must not go on writing under the call that repeats its job.

use std::path::Path;

use super::disk;
use crate::process::{Group, table};

/// A setting with no effect but to show on the command line, which tells such a git from the user's.
pub(super) const ENDABLE: &str = "agentflow.endable=true";

/// Ends each marked git that works on the worktree at `path`. The caller holds the lock that their starters held.
pub(super) fn end_orphans(path: &Path) {
    let path = disk::resolve(path);
    for git in table::all()
        .into_iter()
        .filter(|process| process.name == "git" && process.pid == process.group)
    {
        let args = git.args();
        let works_there = git.dir().is_some_and(|dir| dir.starts_with(&path))
            || args.iter().any(|arg| path == Path::new(arg));
        if works_there && args.iter().any(|arg| arg == ENDABLE) {
            Group::led_by(git.pid).end();
        }
    }
}
