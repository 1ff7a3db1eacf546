//! `dag_create` and `dag_update`, and the rules for a DAG's branch names.

use schemars::JsonSchema;
use serde::Deserialize;

use super::lookup::{counted_dag, dags_on_same_branch};
use super::view::DagView;
use crate::error::{Code, Error, Result};
use crate::git::{self, Repo};
use crate::model::text::{replace_if_given, shell_quote};
use crate::model::{
    BranchName, Dag, DagId, DagPriority, Metadata, Namespace, NamespaceId, Timestamp, check_id,
};
use crate::ops::base::locks::BranchLock;
use crate::ops::base::project;
use crate::ops::{Context, workspace};
use crate::store::{Db, Tx};

#[derive(Default, Deserialize, JsonSchema)]
pub struct CreateArgs {
    pub namespace_id: NamespaceId,
    pub dag_id: DagId,
    pub title: String,
    #[serde(flatten)]
    pub options: Options,
}

#[derive(Default, Deserialize, JsonSchema)]
pub struct UpdateArgs {
    pub namespace_id: NamespaceId,
    pub dag_id: DagId,
    #[serde(default)]
    pub title: String,
    #[serde(flatten)]
    pub options: Options,
    /// Accept that the branch was rebased on purpose.
    #[serde(default)]
    pub accept_rewrite: bool,
}

/// The optional fields that `dag_create` and `dag_update` share.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Options {
    pub branch: String,
    /// Same as branch.
    pub execution_branch: String,
    pub base_branch: String,
    pub priority: Option<DagPriority>,
    pub metadata: Option<Metadata>,
}

impl Options {
    /// Copies the fields that were given to `dag`. `execution_branch` takes precedence over
    /// `branch`.
    fn apply_to(self, dag: &mut Dag) {
        let non_blank = |name: &str| {
            Some(name.trim())
                .filter(|name| !name.is_empty())
                .map(BranchName::from)
        };
        if let Some(branch) = non_blank(&self.execution_branch).or_else(|| non_blank(&self.branch))
        {
            dag.branch = branch;
        }
        if let Some(base) = non_blank(&self.base_branch) {
            dag.base_branch = base;
        }
        dag.priority = self.priority.unwrap_or(dag.priority);
        if let Some(metadata) = self.metadata {
            dag.metadata = metadata;
        }
    }
}

/// Returns `branch`, or `feat/<id>` if it is blank.
pub fn branch_or_default(branch: &str, id: &DagId) -> String {
    if branch.trim().is_empty() {
        format!("feat/{id}")
    } else {
        branch.to_owned()
    }
}

/// Creates a DAG with no tasks. Its branch is not created yet.
pub fn create(cx: &Context, args: CreateArgs) -> Result<DagView> {
    let dag = prepare(cx, args)?;
    cx.store.write(|tx| insert(cx, tx, &dag))
}

/// Builds a new DAG and validates its branches against the repository, without storing it.
///
/// This is separate from [`insert`] because it reads git, which must not happen inside a
/// transaction.
pub fn prepare(cx: &Context, args: CreateArgs) -> Result<Dag> {
    check_id("dag_id", &args.dag_id)?;
    let namespace = cx.store.read(|db| db.namespace(&args.namespace_id))?;
    let repo = project::repo(cx, &namespace).ok();

    let now = Timestamp::now();
    let mut dag = Dag {
        id: args.dag_id,
        namespace_id: args.namespace_id,
        title: args.title,
        branch: "".into(),
        base_branch: main_branch(&namespace, repo.as_ref()),
        priority: DagPriority::default(),
        metadata: Metadata::new(),
        merged_commit: None,
        closed_at: None,
        created_at: now,
        updated_at: now,
    };
    args.options.apply_to(&mut dag);
    check_branches(&dag, &namespace, repo.as_ref())?;
    if let Some(repo) = &repo {
        let main = main_branch(&namespace, Some(repo));
        for warning in starting_point_warnings(repo, &dag, &main)? {
            cx.warn(warning);
        }
    }
    Ok(dag)
}

/// Stores a DAG that [`prepare`] built. Fails if its id is taken, or if its branch name conflicts
/// with that of another open DAG.
pub fn insert(cx: &Context, tx: &Tx, dag: &Dag) -> Result<DagView> {
    tx.namespace(&dag.namespace_id)?;
    if tx.find_dag(&dag.namespace_id, &dag.id)?.is_some() {
        let message = format!("The DAG {:?} already exists.", &*dag.id);
        let hint = "Add tasks to it with task_create_batch, change it with dag_update, or choose \
                    another dag_id.";
        return Err(Error::new(Code::AlreadyExists, message, hint).with_person_hint(
            "Choose another id with --dag ID, or add a task to the existing DAG with `agentflow \
             task add TITLE`.",
        ));
    }
    guard_against_other_dags(cx, tx, dag)?;
    tx.save_dag(dag)?;
    Ok(DagView::from(&counted_dag(tx, &dag.namespace_id, &dag.id)?))
}

/// Changes a DAG's title, priority, metadata or branches. The branches can only change before any
/// task has started.
///
/// 1. Validate the edit in a read transaction.
/// 2. Do the git work outside any transaction: validate new branch names, and accept a rewritten
///    branch if `accept_rewrite` is set.
/// 3. Apply the edit again in a write transaction, because the DAG may have changed meanwhile.
pub fn update(cx: &Context, args: UpdateArgs) -> Result<DagView> {
    let UpdateArgs {
        namespace_id: ns,
        dag_id,
        title,
        options,
        accept_rewrite,
    } = args;
    cx.guard_not_spawned("change a DAG")?;
    // Returns the edited DAG, and whether the edit changes its branch or base branch.
    let edit = |db: &Db| -> Result<(Dag, bool)> {
        let old = db.dag(&ns, &dag_id)?;
        let mut dag = Dag {
            updated_at: Timestamp::now(),
            ..old.clone()
        };
        replace_if_given(&mut dag.title, title.clone());
        options.clone().apply_to(&mut dag);
        let changes_branches = (&dag.branch, &dag.base_branch) != (&old.branch, &old.base_branch);
        if changes_branches {
            guard_not_started(db, &old)?;
            guard_against_other_dags(cx, db, &dag)?;
        }
        Ok((dag, changes_branches))
    };
    let (namespace, (dag, changes_branches)) =
        cx.store.read(|db| Ok((db.namespace(&ns)?, edit(db)?)))?;
    if changes_branches {
        check_branches(
            &dag,
            &namespace,
            project::repo(cx, &namespace).ok().as_ref(),
        )?;
    }
    if accept_rewrite {
        let repo = project::repo(cx, &namespace)?;
        let lock = BranchLock::wait_for(
            cx,
            &repo,
            &dag.branch,
            &format!("an update of DAG {dag_id}"),
        )?;
        workspace::accept_rewrite(&lock, &repo, &dag)?;
    }
    cx.store.write(|tx| {
        tx.save_dag(&edit(tx)?.0)?;
        Ok(DagView::from(&counted_dag(tx, &ns, &dag_id)?))
    })
}

/// Returns an error if any task of the DAG has had a worktree.
fn guard_not_started(db: &Db, dag: &Dag) -> Result<()> {
    if !db.dag_has_started(&dag.namespace_id, &dag.id)? {
        return Ok(());
    }
    Err(Error::new(
        Code::InvalidTransition,
        format!(
            "Work has already started on the branch {}, so the branches of the DAG {:?} cannot \
             change.",
            dag.branch, &*dag.id
        ),
        "Leave branch and base_branch out, or create a new DAG with dag_create.",
    ))
}

const BRANCH_HINT: &str =
    "Set branch to the name of a new feature branch, such as \"feat/search\".";

/// Returns the project's main branch: the configured one, or else the repository's default branch,
/// or else `main`.
fn main_branch(namespace: &Namespace, repo: Option<&Repo>) -> BranchName {
    namespace
        .main_branch()
        .map(Into::into)
        .or_else(|| repo?.default_branch().ok())
        .unwrap_or_else(|| "main".into())
}

/// Validates the DAG's branch names. Its branch must be a valid git name, must not be its base or
/// the main branch, and must not conflict with an existing branch.
fn check_branches(dag: &Dag, namespace: &Namespace, repo: Option<&Repo>) -> Result<()> {
    let Dag {
        branch,
        base_branch,
        ..
    } = dag;
    if branch.is_empty() {
        return Err(Error::invalid(
            "branch (or execution_branch) is required.",
            BRANCH_HINT,
        ));
    }
    // Compare in lower case. On a case-insensitive file system, names that differ only in case are
    // the same branch.
    let reserved = [
        base_branch,
        &*main_branch(namespace, repo),
        "main",
        "master",
    ]
    .map(str::to_lowercase);
    // Git resolves `heads/main` and `refs/heads/main` to `main`, so ignore those prefixes.
    let short_name = branch
        .to_lowercase()
        .trim_start_matches("refs/")
        .trim_start_matches("heads/")
        .to_owned();
    if reserved.contains(&short_name) {
        let message = format!(
            "A DAG cannot use {branch} as its branch. It needs a branch of its own, because its \
             work may only reach the base or main branch when the DAG is merged."
        );
        return Err(Error::invalid(message, BRANCH_HINT)
            .with_person_hint("Give a new branch name, for example --branch feat/search."));
    }
    git::check_branch_name(branch)?;
    git::check_branch_name(base_branch)?;
    let Some(repo) = repo else {
        return Ok(());
    };
    match repo.conflicting_branch(branch)? {
        Some(other) => Err(name_conflict(branch, &format!("the branch {other}"))),
        None => Ok(()),
    }
}

/// Compares the DAG's branch with those of the other open DAGs. Sharing a branch gives a warning,
/// and a name conflict such as `a` and `a/b` is an error.
///
/// [`check_branches`] cannot find these conflicts, because the other branches may not exist in git
/// yet.
fn guard_against_other_dags(cx: &Context, db: &Db, dag: &Dag) -> Result<()> {
    for sharing in dags_on_same_branch(db, dag)? {
        let other = &*sharing.dag.id;
        let branch = &sharing.dag.branch;
        cx.warn(format!(
            "The open DAG {other:?} also uses the branch {branch}. Neither DAG can be merged \
             while the other is only partly done."
        ));
    }
    let is_parent_of = |parent: &str, child: &str| {
        child
            .strip_prefix(parent)
            .is_some_and(|rest| rest.starts_with('/'))
    };
    let conflicts = |other: &Dag| {
        is_parent_of(&other.branch, &dag.branch) || is_parent_of(&dag.branch, &other.branch)
    };
    let dags = db.dags(&dag.namespace_id)?;
    match dags
        .iter()
        .find(|other| other.id != dag.id && !other.has_ended() && conflicts(other))
    {
        Some(other) => Err(name_conflict(
            &dag.branch,
            &format!("{}, the branch of DAG {:?}", other.branch, &*other.id),
        )),
        None => Ok(()),
    }
}

/// Returns the error for two branch names that git cannot store together, such as `a` and `a/b`.
fn name_conflict(branch: &str, other: &str) -> Error {
    let message = format!(
        "The branch name {branch} conflicts with {other}. Git does not allow one branch name to \
         be a parent folder of another."
    );
    Error::invalid(message, "Choose another branch name.")
        .with_person_hint("Choose another branch name with --branch.")
}

/// Returns warnings about the commit that a new DAG would start from. It warns if:
///
/// - the base branch is behind its branch on `origin`;
/// - the base is the project's `main_branch`, but `origin` has another default branch (any other
///   base was chosen on purpose);
/// - the DAG's branch already exists and is at a different commit from the base.
///
/// This does not fetch, so it only knows what was fetched earlier.
fn starting_point_warnings(
    repo: &Repo,
    dag: &Dag,
    main_branch: &BranchName,
) -> Result<Vec<String>> {
    let branch = &dag.branch;
    let base = &dag.base_branch;
    let mut warnings = Vec::new();
    if let (Some(local), Some(remote)) = (repo.branch_tip(base)?, repo.origin_tip(base)?)
        && !repo.is_ancestor(&remote, &local)?
    {
        warnings.push(format!(
            "The base branch {base} is behind origin/{base}, so the tasks would start from old \
             code. Run `git pull` on {} first.",
            shell_quote(base)
        ));
    }
    if let Some(default) = repo
        .origin_default()?
        .filter(|default| default != base && base == main_branch)
    {
        warnings.push(format!(
            "The base branch is {base}, but the default branch of origin is {default}."
        ));
    }
    if let (Some(branch_tip), Some(base_tip)) = (
        repo.local_or_origin_tip(branch)?,
        repo.local_or_origin_tip(base)?,
    ) && branch_tip != base_tip
    {
        let relation = if repo.is_ancestor(&branch_tip, &base_tip)? {
            "is behind"
        } else {
            "has commits that are not on"
        };
        warnings.push(format!(
            "The branch {branch} already exists and {relation} {base}. The tasks will start from \
             {branch} as it is now."
        ));
    }
    Ok(warnings)
}
