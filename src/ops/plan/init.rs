//! `project_init`, which creates a project (a namespace) for a git repository, and creates the
//! repository too if needed.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::namespace::guard_new;
use crate::error::{Action, Error, Result};
use crate::git::{self, Repo};
use crate::model::text::replace_if_given;
use crate::model::{Namespace, NamespaceId, Timestamp, check_id};
use crate::ops::Context;
use crate::ops::base::project::resolve;
use crate::ops::base::trust;

/// The git rules for workers, which are written to `.claude/agentflow-git.md`.
const RULES: &str = include_str!("rules.md");

#[derive(Default, Deserialize, JsonSchema)]
pub struct InitArgs {
    /// Becomes the namespace_id.
    pub project_id: NamespaceId,
    /// An absolute path.
    pub workdir: String,
    #[serde(default)]
    pub project_name: String,
    /// Create a repository if missing (default true).
    pub init_git: Option<bool>,
    #[serde(default)]
    pub main_branch: String,
    #[serde(default)]
    pub worktree_root: String,
    #[serde(default)]
    pub user_name: String,
    #[serde(default)]
    pub user_email: String,
    /// Whether to skip writing the rules file. `agentflow init` sets this, because the runner's
    /// agents get the rules in their briefings.
    #[serde(skip)]
    pub skips_rules_file: bool,
}

/// The reply of `project_init`.
#[derive(Serialize)]
pub struct Initialized {
    namespace_id: NamespaceId,
    project_name: String,
    repo_path: PathBuf,
    main_branch: String,
    worktree_root: PathBuf,
    rules_file_path: PathBuf,
    /// Repeats the `init_git` argument, as in the Go release. It does not mean that a repository
    /// was created.
    git_initialized: bool,
    has_head_commit: bool,
}

/// Creates a project for the repository that contains `workdir`:
///
/// 1. Find the repository, and choose the main branch and the folder for worktrees.
/// 2. Check that the project can be created, before anything is written.
/// 3. Create the repository if there is none, and write the rules file.
/// 4. Store the namespace. The check for duplicates is repeated in this transaction, because
///    another process may have created the project meanwhile.
pub fn init(cx: &Context, args: InitArgs) -> Result<Initialized> {
    check_id("project_id", &args.project_id)?;
    let init_git = args.init_git.unwrap_or(true);
    let workdir = resolve(cx, Path::new(&args.workdir));
    let existing = find_repository(&workdir, init_git)?;
    let root = existing
        .as_ref()
        .map_or(workdir.clone(), |repo| repo.root().to_owned());
    let main_branch = match (args.main_branch.trim(), &existing) {
        ("", Some(repo)) => repo.default_branch()?.to_string(),
        ("", None) => "main".to_owned(),
        (given, _) => git::check_branch_name(given).map(|()| given.to_owned())?,
    };
    let worktree_root = match args.worktree_root.trim() {
        "" => Namespace::default_worktree_root(&root),
        given => resolve(cx, &root.join(given)),
    };
    let has_head_commit = existing
        .as_ref()
        .map(Repo::head)
        .transpose()?
        .is_some_and(|head| head.commit.is_some());
    let metadata = [
        (Namespace::WORKDIR, root.display().to_string()),
        (Namespace::MAIN_BRANCH, main_branch.clone()),
        (
            Namespace::WORKTREE_ROOT,
            worktree_root.display().to_string(),
        ),
        (
            Namespace::GIT_INITIALIZED,
            if init_git { "true" } else { "already_a_repo" }.to_owned(),
        ),
        (Namespace::HAS_HEAD, has_head_commit.to_string()),
    ];
    let now = Timestamp::now();
    let mut namespace = Namespace {
        name: args.project_id.to_string(),
        id: args.project_id,
        metadata: metadata
            .into_iter()
            .map(|(key, value)| (key.to_owned(), value))
            .collect(),
        created_at: now,
        updated_at: now,
    };
    if let Some(folder) = trust::misplaced_config_folder(&root, &workdir) {
        namespace.metadata.insert(
            Namespace::PACKAGE_DIR.to_owned(),
            folder.display().to_string(),
        );
        trust::warn_about_misplaced_config(cx, &root, &folder);
    }
    replace_if_given(&mut namespace.name, args.project_name);

    cx.store.read(|db| guard_new(cx, db, &namespace))?;
    let rules_folder = root.join(".claude");
    if !args.skips_rules_file && rules_folder.symlink_metadata().is_ok() && !rules_folder.is_dir() {
        let message = format!(
            "{} is not a folder, so the rules file for workers cannot be created in it.",
            rules_folder.display()
        );
        return Err(Error::invalid(
            message,
            Action::Repeat.after_person("move or rename it"),
        ));
    }
    if existing.is_none() {
        Repo::init(
            &root,
            &main_branch,
            args.user_name.trim(),
            args.user_email.trim(),
        )?;
    }
    let rules_file_path = rules_folder.join("agentflow-git.md");
    if !args.skips_rules_file {
        write_rules(&rules_file_path)
            .map_err(|cause| Error::io(format!("write {}", rules_file_path.display()), &cause))?;
    }
    cx.store
        .write(|tx| guard_new(cx, tx, &namespace).and_then(|()| tx.save_namespace(&namespace)))?;
    Ok(Initialized {
        namespace_id: namespace.id,
        project_name: namespace.name,
        repo_path: root,
        main_branch,
        worktree_root,
        rules_file_path,
        git_initialized: init_git,
        has_head_commit,
    })
}

/// Returns the repository for `workdir`, or `None` if a new one should be created. A missing
/// repository is an error unless `may_create` is true.
fn find_repository(workdir: &Path, may_create: bool) -> Result<Option<Repo>> {
    if !workdir.is_dir() {
        let message = format!(
            "workdir {} is not an existing directory.",
            workdir.display()
        );
        return Err(Error::invalid(
            message,
            "Give the absolute path of the project's folder. If the folder does not exist, create \
             it first.",
        ));
    }
    match repository_of(workdir)? {
        None if !may_create => Err(Error::invalid(
            format!(
                "workdir {} is not in a git repository, and init_git is false.",
                workdir.display()
            ),
            "Leave init_git out to have a repository created.",
        )),
        found => Ok(found),
    }
}

/// Returns the repository that a project in `workdir` should use, if there is one.
pub(super) fn repository_of(workdir: &Path) -> Result<Option<Repo>> {
    Ok(match Repo::discover(workdir)? {
        Some(repo) if is_project_repository(&repo, workdir)? => Some(repo),
        _ => None,
    })
}

/// Returns whether `repo`, which contains `workdir`, is the repository for a project there.
///
/// It is not if it tracks no files in `workdir`, and either ignores that folder or has the home
/// folder as its root. For example, a dotfiles repository contains the whole home folder, but a new
/// project there needs its own repository.
fn is_project_repository(repo: &Repo, workdir: &Path) -> Result<bool> {
    if repo.root() == workdir {
        return Ok(true);
    }
    let is_home = dirs::home_dir().is_some_and(|home| git::resolve(&home) == repo.root());
    let is_unrelated = (is_home || repo.ignores(workdir)?) && repo.tracks_nothing_in(workdir)?;
    Ok(!is_unrelated)
}

/// Writes the rules file, creating its folder if needed.
fn write_rules(path: &Path) -> std::io::Result<()> {
    path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
    // Remove a symlink first. A cloned repository could contain one, and writing through it would
    // overwrite another file.
    if path.is_symlink() {
        std::fs::remove_file(path)?;
    }
    std::fs::write(path, RULES)
}
