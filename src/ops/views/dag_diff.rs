//! `dag_diff`: all that a DAG would put on its base, or has.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::{Code, Error, Result};
use crate::git::ChangedFile;
use crate::model::provenance::{Commit, Traced};
use crate::model::text::prefix;
use crate::model::{CommitId, DagId, NamespaceId};
use crate::ops::base::page::{read_cursor, write_cursor};
use crate::ops::base::project;
use crate::ops::{Context, landing};

const PAGE_BYTES: usize = 24 * 1024;

#[derive(Clone, Default, Deserialize, JsonSchema)]
pub struct DagDiffArgs {
    pub namespace_id: NamespaceId,
    pub dag_id: DagId,
    /// One file or folder.
    #[serde(default)]
    pub path: String,
    #[serde(default)]
    pub cursor: String,
}

/// The lists are on the first page only.
#[derive(Serialize)]
pub struct DagDiff {
    /// The tip of the DAG's branch, and where that last had its base.
    pub commit: CommitId,
    pub from: CommitId,
    pub commits: Vec<Traced>,
    pub files: Vec<ChangedFile>,
    pub unreviewed: Vec<Commit>,
    pub diff: String,
    pub next_cursor: Option<String>,
}

pub fn dag_diff(cx: &Context, args: DagDiffArgs) -> Result<DagDiff> {
    dag_diff_page(cx, &args, PAGE_BYTES)
}

pub fn dag_diff_page(cx: &Context, args: &DagDiffArgs, max_bytes: usize) -> Result<DagDiff> {
    let ns = &args.namespace_id;
    let (namespace, dag) = cx
        .store
        .read(|db| Ok((db.namespace(ns)?, db.dag(ns, &args.dag_id)?)))?;
    let repo = project::repo(cx, &namespace)?;
    let span = landing::span(cx, &repo, &dag)?;
    let version = [prefix(&span.fork, 8), prefix(&span.tip, 8)].concat();
    let start = match read_cursor::<(String, u64)>(&args.cursor)? {
        Some((theirs, start)) if theirs == version => start,
        Some(_) => {
            let message = format!("{} has moved since that cursor was given.", dag.branch);
            return Err(Error::new(
                Code::Superseded,
                message,
                "Call dag_diff again without cursor.",
            )
            .for_person("Run `agentflow dag diff` again."));
        }
        None => 0,
    };
    let diff = repo.compare(&span.fork, &span.tip, &[&args.path])?;
    let patch = diff.patch(start, max_bytes)?;
    if patch.text.is_empty() && !args.path.is_empty() {
        cx.warn(
            "The DAG changes nothing at that path, which is relative to the repository's root.",
        );
    }
    let (commits, files) = match start {
        0 => (landing::commits(cx, &repo, &dag, &span)?, diff.files()?),
        _ => Default::default(),
    };
    Ok(DagDiff {
        commit: span.tip,
        from: span.fork,
        unreviewed: commits
            .iter()
            .filter(|it| it.is_unreviewed())
            .map(|it| it.commit.clone())
            .collect(),
        commits,
        files,
        diff: patch.text,
        next_cursor: patch
            .next
            .map(|next| write_cursor(&(version, next)))
            .transpose()?,
    })
}
