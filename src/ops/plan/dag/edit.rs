use schemars::JsonSchema;
use serde::Deserialize;

use super::base;
use super::lookup::{counted_dag, twins};
use super::view::DagView;
use crate::error::{Code, Error, Result};
use crate::git::{self, Repo};
use crate::model::text::replace_if_given;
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
    fn apply_to(self, dag: &mut Dag) {
        let given = |name: &str| {
            Some(name.trim())
                .filter(|name| !name.is_empty())
                .map(BranchName::from)
        };
        if let Some(branch) = given(&self.execution_branch).or_else(|| given(&self.branch)) {
            dag.branch = branch;
        }
        if let Some(base) = given(&self.base_branch) {
            dag.base_branch = base;
        }
        dag.priority = self.priority.unwrap_or(dag.priority);
        if let Some(metadata) = self.metadata {
            dag.metadata = metadata;
        }
    }
}

pub fn branch_or_default(branch: &str, id: &DagId) -> String {
    if branch.trim().is_empty() {
        format!("feat/{id}")
    } else {
        branch.to_owned()
    }
}

pub fn create(cx: &Context, args: CreateArgs) -> Result<DagView> {
    let dag = plan(cx, args)?;
    cx.store.write(|tx| insert(cx, tx, &dag))
}

/// The new DAG, checked against the repository. This reads git, so it comes before the transaction.
pub fn plan(cx: &Context, args: CreateArgs) -> Result<Dag> {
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
        base::doubts(repo, &dag, &main_branch(&namespace, Some(repo)))?
            .into_iter()
            .for_each(|doubt| cx.warn(doubt));
    }
    Ok(dag)
}

pub fn insert(cx: &Context, tx: &Tx, dag: &Dag) -> Result<DagView> {
    tx.namespace(&dag.namespace_id)?;
    if tx.find_dag(&dag.namespace_id, &dag.id)?.is_some() {
        let message = format!("The DAG {:?} exists already.", &*dag.id);
        let hint = "Add tasks to it with task_create_batch, change it with dag_update, or choose another dag_id.";
        return Err(Error::new(Code::AlreadyExists, message, hint).for_person(
            "Choose another id with --dag ID, or add to that one with `agentflow task add TITLE`.",
        ));
    }
    guard_against_other_dags(cx, tx, dag)?;
    tx.save_dag(dag)?;
    Ok(DagView::from(&counted_dag(tx, &dag.namespace_id, &dag.id)?))
}

pub fn update(cx: &Context, args: UpdateArgs) -> Result<DagView> {
    let UpdateArgs {
        namespace_id: ns,
        dag_id,
        title,
        options,
        accept_rewrite,
    } = args;
    // The DAG as it would be, and whether it has other branches then.
    let edit = |db: &Db| -> Result<(Dag, bool)> {
        let old = db.dag(&ns, &dag_id)?;
        let mut dag = Dag {
            updated_at: Timestamp::now(),
            ..old.clone()
        };
        replace_if_given(&mut dag.title, title.clone());
        options.clone().apply_to(&mut dag);
        let is_rebranched = (&dag.branch, &dag.base_branch) != (&old.branch, &old.base_branch);
        if is_rebranched {
            guard_not_started(db, &old)?;
            guard_against_other_dags(cx, db, &dag)?;
        }
        Ok((dag, is_rebranched))
    };
    let (namespace, (dag, is_rebranched)) =
        cx.store.read(|db| Ok((db.namespace(&ns)?, edit(db)?)))?;
    if is_rebranched {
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

fn guard_not_started(db: &Db, dag: &Dag) -> Result<()> {
    if !db.dag_has_started(&dag.namespace_id, &dag.id)? {
        return Ok(());
    }
    Err(Error::new(
        Code::InvalidTransition,
        format!(
            "Work has started on {}, so the branches of the DAG {:?} cannot change.",
            dag.branch, &*dag.id
        ),
        "Leave branch and base_branch out, or make a new DAG with dag_create.",
    ))
}

const BRANCH_HINT: &str = "Give branch as a new feature branch, such as \"feat/search\".";

fn main_branch(namespace: &Namespace, repo: Option<&Repo>) -> BranchName {
    namespace
        .main_branch()
        .map(Into::into)
        .or_else(|| repo?.default_branch().ok())
        .unwrap_or_else(|| "main".into())
}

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
    // On some disks, names that differ in letter case are one branch.
    let reserved = [
        base_branch,
        &*main_branch(namespace, repo),
        "main",
        "master",
    ]
    .map(str::to_lowercase);
    // Git would take `heads/main` for `main`.
    let plain = branch
        .to_lowercase()
        .trim_start_matches("refs/")
        .trim_start_matches("heads/")
        .to_owned();
    if reserved.contains(&plain) {
        let message = format!(
            "branch cannot be {branch}: a DAG reaches its base and main only by its merge."
        );
        return Err(Error::invalid(message, BRANCH_HINT)
            .for_person("Name a new branch, as in --branch feat/search."));
    }
    git::check_branch_name(branch)?;
    git::check_branch_name(base_branch)?;
    match repo
        .map(|repo| repo.branch_in_the_way(branch))
        .transpose()?
        .flatten()
    {
        Some(other) => Err(in_the_way(branch, &format!("the branch {other}"))),
        None => Ok(()),
    }
}

/// Their branches may not exist yet, but will.
fn guard_against_other_dags(cx: &Context, db: &Db, dag: &Dag) -> Result<()> {
    for twin in twins(db, dag)? {
        let (other, branch) = (&*twin.dag.id, &twin.dag.branch);
        cx.warn(format!("The open DAG {other:?} is on {branch} too. Neither merges while the other is half done."));
    }
    let holds = |outer: &str, inner: &str| {
        inner
            .strip_prefix(outer)
            .is_some_and(|rest| rest.starts_with('/'))
    };
    let clashes =
        |other: &Dag| holds(&other.branch, &dag.branch) || holds(&dag.branch, &other.branch);
    let dags = db.dags(&dag.namespace_id)?;
    match dags
        .iter()
        .find(|other| other.id != dag.id && !other.has_ended() && clashes(other))
    {
        Some(other) => Err(in_the_way(
            &dag.branch,
            &format!("{}, the branch of DAG {:?}", other.branch, &*other.id),
        )),
        None => Ok(()),
    }
}

fn in_the_way(branch: &str, other: &str) -> Error {
    let message = format!(
        "Git cannot have a branch {branch} beside {other}: one name is a folder of the other."
    );
    Error::invalid(message, "Choose another branch name.")
        .for_person("Name another branch with --branch.")
}
