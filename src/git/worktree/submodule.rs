//! Populates and updates a worktree's submodules without using the network.
//!
//! This module also finds commits that exist only in a worktree's submodule, and would be lost if
//! the worktree were removed.

use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::git::command::{Git, object_id};
use crate::git::layout::is_git_dir;
use crate::git::recovery::TERMINABLE_MARKER;
use crate::git::{Repo, disk};

/// The prefix of refs in a submodule that mark the commits which its source has too. Those commits
/// are not lost with the worktree, even if no remote has them.
pub(super) const INITIAL_COMMIT_REFS: &str = "refs/agentflow/given";
/// The metadata file that stores the HEAD commit from before a merge.
const BEFORE_MERGE_FILE: &str = "before-merge";

impl Repo {
    /// Clones or updates each submodule from its counterpart in the checkout `source`, or from a
    /// local URL. Returns a warning for each submodule for which neither works.
    pub(super) fn populate_submodules(&self, source: &Path) -> Result<Vec<String>> {
        self.populate_or_empty(submodules_with_folder(&self.root)?, source)
    }

    /// Returns those of `folders` that `.gitmodules` does not list as submodules.
    pub fn not_in_gitmodules(&self, folders: Vec<String>) -> Result<Vec<String>> {
        if folders.is_empty() {
            return Ok(folders);
        }
        let listed = read_gitmodules(&self.root)?;
        let is_listed = |folder: &String| {
            listed
                .iter()
                .any(|(_, path)| Path::new(path) == Path::new(folder))
        };
        Ok(folders
            .into_iter()
            .filter(|folder| !is_listed(folder))
            .collect())
    }

    /// Stores the current HEAD for [`Self::update_submodules_after_merge`]. Call this before a
    /// merge. The commit is stored on disk, so that the update can still be done after a crash.
    pub fn record_head_before_merge(&self) -> Result<()> {
        disk::write(
            &self.metadata_file(BEFORE_MERGE_FILE),
            &*self.head_commit()?,
        )
    }

    /// Checks out the new commit in each submodule that a merge has changed. Returns warnings.
    ///
    /// Git leaves submodules at their old commits, so the next `git add --all` would undo that part
    /// of the merge. A submodule in which someone has worked is left alone.
    pub fn update_submodules_after_merge(&self, source: &Repo) -> Result<Vec<String>> {
        let before = &disk::read_line(&self.metadata_file(BEFORE_MERGE_FILE));
        if before.is_empty() {
            return Ok(Vec::new());
        }
        let mut moved = Vec::new();
        for (name, path) in submodules_with_folder(&self.root)? {
            let old_commit = self.recorded_commit(object_id(before)?, &path)?;
            let new_commit = self.recorded_commit(":0", &path)?;
            let folder = self.root.join(&path);
            let is_untouched = match self.open_submodule(&folder) {
                Ok(submodule) => {
                    submodule.ref_tip("HEAD")?.as_deref() == old_commit.as_deref()
                        && submodule.dirty_files()?.is_empty()
                }
                Err(_) => disk::children(&folder).next().is_none(),
            };
            if new_commit.is_some() && new_commit != old_commit && is_untouched {
                moved.push((name, path));
            }
        }
        let warnings = self.populate_or_empty(moved, &source.root)?;
        disk::remove_file(&self.metadata_file(BEFORE_MERGE_FILE)).map(|()| warnings)
    }

    /// Returns the commit that `revision` records for the submodule at `path`. `revision` is a
    /// commit id, or `:0` for the index.
    pub(super) fn recorded_commit(&self, revision: &str, path: &str) -> Result<Option<String>> {
        self.git(&[
            "rev-parse",
            "--quiet",
            "--verify",
            &format!("{revision}:{path}"),
        ])
        .optional_line()
    }

    /// Populates each submodule, given by name and path. If that fails, empties its folder and adds
    /// a warning to the result. The submodules must have no uncommitted work.
    fn populate_or_empty(
        &self,
        submodules: Vec<(String, String)>,
        source: &Path,
    ) -> Result<Vec<String>> {
        let mut warnings = Vec::new();
        for (name, path) in submodules {
            match self.populate_submodule(&format!("submodule.{name}"), &path, &source.join(&path))
            {
                Ok(nested) => warnings.extend(nested),
                Err(error) => {
                    tracing::debug!("submodule {path}: {error}");
                    // Git does not report an empty submodule folder as a change, but it does report
                    // one that is at the wrong commit.
                    let folder = self.root.join(&path);
                    if folder.join(".git").is_file() {
                        let list =
                            |it: Self| it.git(&["ls-files", "--others", "--directory"]).line();
                        let ignored = self.open_submodule(&folder).and_then(list);
                        match ignored.is_ok_and(|names| names.is_empty()) {
                            true => self.delete_folder(&folder)?,
                            false => self.rescue_folder(&folder, &name)?,
                        }
                        std::fs::create_dir(&folder).map_err(disk::io_error("create", &folder))?;
                    }
                    let root = self.root.display();
                    warnings.push(format!(
                        "The submodule {path} could not be checked out from a local repository. \
                         Run `git submodule update --init --recursive` in {root}."
                    ));
                }
            }
        }
        Ok(warnings)
    }

    /// Clones or updates one submodule, and then its nested submodules. `section` is its
    /// configuration section, and `source` is the same submodule in the source checkout.
    fn populate_submodule(&self, section: &str, path: &str, source: &Path) -> Result<Vec<String>> {
        let config = self.config()?;
        let url = config.get(&format!("{section}.url"));
        let is_new = !self.root.join(path).join(".git").exists();
        let mut update = self
            .git(&["submodule", "--quiet", "update", "--checkout", "--force"])
            .with_config(TERMINABLE_MARKER);
        if source.join(".git").exists() {
            if let Ok(submodule) = self.open_submodule(path)
                && let Some(wanted) = self.recorded_commit(":0", path)?
            {
                // Fetch the commit from the source checkout. Git would otherwise contact the
                // submodule's server.
                submodule
                    .git(&["fetch", "--quiet", "--no-tags", "--"])
                    .arg(source)
                    .arg(format!("{wanted}:{INITIAL_COMMIT_REFS}/{wanted}"))
                    .output()?;
            }
            update = update
                .with_config(format!("{section}.url={}", source.display()))
                .with_config(format!("{section}.active=true"));
        } else {
            update = update.arg("--init");
            // Like git, do not trust a local URL that comes only from `.gitmodules`.
            if url.is_none() && config.get("protocol.file.allow") != Some("always") {
                return Err(crate::git::failure::git_error(
                    "the submodule has not been cloned in the source checkout".into(),
                ));
            }
        }
        self.with_local_lfs(update)?
            .arg("--")
            .arg(format!(":(literal){path}"))
            .run()?;
        let submodule = self.open_submodule(path)?;
        if is_new {
            for commit in submodule
                .git(&["rev-list", "--no-walk", "HEAD", "--branches"])
                .line()?
                .lines()
            {
                submodule.set_ref(&format!("{INITIAL_COMMIT_REFS}/{commit}"), &commit.into())?;
            }
            if let Some(url) = url {
                submodule
                    .git(&["config", "--", "remote.origin.url", url])
                    .run()?;
            }
        }
        submodule.populate_submodules(source)
    }
}

/// Returns the name and path of each submodule that has a folder inside `checkout`. A submodule
/// outside a sparse checkout has no folder.
pub(super) fn submodules_with_folder(checkout: &Path) -> Result<Vec<(String, String)>> {
    let is_inside =
        |folder: PathBuf| folder.is_dir() && folder != checkout && folder.starts_with(checkout);
    Ok(read_gitmodules(checkout)?
        .into_iter()
        .filter(|(_, path)| is_inside(disk::resolve(&checkout.join(path))))
        .collect())
}

/// Returns the name and path of each submodule in `.gitmodules`.
fn read_gitmodules(checkout: &Path) -> Result<Vec<(String, String)>> {
    if !checkout.join(".gitmodules").is_file() {
        return Ok(Vec::new());
    }
    let list = Git::new(
        checkout,
        &[
            "config",
            "-z",
            "--file=.gitmodules",
            "--get-regexp",
            r"^submodule\..*\.path$",
        ],
    );
    let entries = list.output()?.fields();
    let pairs = entries
        .iter()
        .filter_map(|entry| entry.strip_prefix("submodule.")?.split_once(".path\n"));
    Ok(pairs
        .map(|(name, path)| (name.into(), path.into()))
        .collect())
}

/// Returns whether the repository at `git_dir`, or one of its submodules, has a commit that neither
/// a remote nor its source checkout provided. Tags are not considered.
pub(super) fn has_unpushed_commits(git_dir: &Path) -> Result<bool> {
    let unpushed = Git::new(
        git_dir,
        &[
            "rev-list",
            "-1",
            "--exclude=refs/tags/*",
            "--all",
            "--not",
            "--remotes",
        ],
    );
    // Override the working directory, because the submodule's folder may no longer exist.
    let unpushed = unpushed
        .arg(format!("--glob={INITIAL_COMMIT_REFS}"))
        .env("GIT_DIR", git_dir)
        .env("GIT_WORK_TREE", git_dir);
    Ok(!unpushed.line()?.is_empty()
        || first_with_unpushed_commits(&git_dir.join("modules"))?.is_some())
}

/// Returns the name of the first submodule with unpushed commits. `modules` is the folder in which
/// git stores the submodules' repositories.
pub(super) fn first_with_unpushed_commits(modules: &Path) -> Result<Option<String>> {
    for folder in disk::children(modules).filter(|folder| folder.is_dir()) {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        if !is_git_dir(&folder) {
            if let Some(inner) = first_with_unpushed_commits(&folder)? {
                return Ok(Some(format!("{name}/{inner}")));
            }
        } else if has_unpushed_commits(&folder)? {
            return Ok(Some(name.into_owned()));
        }
    }
    Ok(None)
}
