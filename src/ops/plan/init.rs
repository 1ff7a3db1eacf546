//! `project_init`: binding a repository, or a new one, to a namespace.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::namespace::guard_new;
use crate::error::{Error, Result};
use crate::git::{self, Repo};
use crate::model::text::replace_if_given;
use crate::model::{Namespace, NamespaceId, Timestamp, check_id};
use crate::ops::Context;
use crate::ops::base::project::resolve;
use crate::ops::base::trust;

const RULES: &str = include_str!("rules.md");

#[derive(Default, Deserialize, JsonSchema)]
pub struct InitArgs {
    /// Becomes the namespace_id.
    pub project_id: NamespaceId,
    /// An absolute path.
    pub workdir: String,
    #[serde(default)]
    pub project_name: String,
    /// Create a repository if there is none (default true).
    pub init_git: Option<bool>,
    #[serde(default)]
    pub main_branch: String,
    #[serde(default)]
    pub worktree_root: String,
    #[serde(default)]
    pub user_name: String,
    #[serde(default)]
    pub user_email: String,
    /// The runner's agents get the rules in their briefings, so `agentflow init` leaves no file of them behind.
    #[serde(skip)]
    pub skips_rules_file: bool,
}

#[derive(Serialize)]
pub struct Initialized {
    namespace_id: NamespaceId,
    project_name: String,
    repo_path: PathBuf,
    main_branch: String,
    worktree_root: PathBuf,
    rules_file_path: PathBuf,
    git_initialized: bool,
    has_head_commit: bool,
}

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
    if let Some(folder) = trust::folder_of_stray_file(&root, &workdir) {
        namespace.metadata.insert(
            Namespace::PACKAGE_DIR.to_owned(),
            folder.display().to_string(),
        );
        trust::warn_of_stray_file(cx, &root, &folder);
    }
    replace_if_given(&mut namespace.name, args.project_name);

    cx.store.read(|db| guard_new(cx, db, &namespace))?;
    let rules_folder = root.join(".claude");
    if !args.skips_rules_file && rules_folder.symlink_metadata().is_ok() && !rules_folder.is_dir() {
        let message = format!(
            "{} is not a folder, so the workers' rules cannot go there.",
            rules_folder.display()
        );
        return Err(Error::invalid(
            message,
            "Ask the user to move it away, then repeat the call.",
        )
        .for_person("Move it away, then try again."));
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

/// `None` if one is to be created.
fn find_repository(workdir: &Path, may_create: bool) -> Result<Option<Repo>> {
    if !workdir.is_dir() {
        let message = format!(
            "workdir {} is not an existing directory.",
            workdir.display()
        );
        return Err(Error::invalid(
            message,
            "Give the absolute path of the project's folder; create it first if need be.",
        ));
    }
    match repository_of(workdir)? {
        None if !may_create => Err(Error::invalid(
            format!(
                "workdir {} is in no git repository, and init_git is false.",
                workdir.display()
            ),
            "Leave init_git out to have one created.",
        )),
        found => Ok(found),
    }
}

pub(super) fn repository_of(workdir: &Path) -> Result<Option<Repo>> {
    Ok(match Repo::discover(workdir)? {
        Some(repo) if is_meant(&repo, workdir)? => Some(repo),
        _ => None,
    })
}

/// A repository of dotfiles holds the whole home folder, and is not the repository of a new project there.
fn is_meant(repo: &Repo, workdir: &Path) -> Result<bool> {
    if repo.root() == workdir {
        return Ok(true);
    }
    let is_home = dirs::home_dir().is_some_and(|home| git::resolve(&home) == repo.root());
    Ok(!((is_home || repo.ignores(workdir)?) && repo.tracks_nothing_in(workdir)?))
}

fn write_rules(path: &Path) -> std::io::Result<()> {
    path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
    // A link there, perhaps from a cloned repository, must not lead the write to another file.
    if path.is_symlink() {
        std::fs::remove_file(path)?;
    }
    std::fs::write(path, RULES)
}
