//! Submodules: filled without the network, and searched for commits that exist nowhere else.

use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::git::command::{Git, object_id};
use crate::git::layout::is_git_dir;
use crate::git::orphan::ENDABLE;
use crate::git::{Repo, disk};

/// In a submodule, below this: commits that were there when we filled it, and so are nobody's new work.
const GIVEN: &str = "refs/agentflow/given";
const BEFORE_MERGE: &str = "before-merge";

impl Repo {
    /// Clones each submodule from its copy under `source`, or from a local address. Returns a warning for the rest.
    pub(super) fn fill_submodules(&self, source: &Path) -> Result<Vec<String>> {
        self.fill_or_empty(declared(&self.root)?, source)
    }

    /// Those of `folders` that `.gitmodules` does not name.
    pub fn undeclared(&self, folders: Vec<String>) -> Result<Vec<String>> {
        if folders.is_empty() {
            return Ok(folders);
        }
        let listed = listed(&self.root)?;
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

    /// Before a merge: remembers the commit that `follow_submodules` compares with, even after a crash.
    pub fn note_submodules(&self) -> Result<()> {
        disk::write(&self.note(BEFORE_MERGE), &*self.head_commit()?)
    }

    /// Brings along the submodules that a merge has moved, which git leaves where they were: the next commit of
    /// everything would move them back. One that somebody has worked in is left alone.
    pub fn follow_submodules(&self, source: &Repo) -> Result<Vec<String>> {
        let before = &disk::read_line(&self.note(BEFORE_MERGE));
        if before.is_empty() {
            return Ok(Vec::new());
        }
        let mut moved = Vec::new();
        for (name, path) in declared(&self.root)? {
            let (was, is) = (
                self.recorded(object_id(before)?, &path)?,
                self.recorded(":0", &path)?,
            );
            let folder = self.root.join(&path);
            let is_untouched = match Self::open(&folder) {
                Ok(submodule) => {
                    submodule.ref_tip("HEAD")?.as_deref() == was.as_deref()
                        && submodule.dirty_files()?.is_empty()
                }
                Err(_) => disk::children(&folder).next().is_none(),
            };
            if is.is_some() && is != was && is_untouched {
                moved.push((name, path));
            }
        }
        let warnings = self.fill_or_empty(moved, &source.root)?;
        disk::remove_file(&self.note(BEFORE_MERGE)).map(|()| warnings)
    }

    /// The submodule's commit according to `place`, which is a commit or the index's stage `:0`.
    fn recorded(&self, place: &str, path: &str) -> Result<Option<String>> {
        self.git(&[
            "rev-parse",
            "--quiet",
            "--verify",
            &format!("{place}:{path}"),
        ])
        .answer()
    }

    /// Their folders must hold nothing uncommitted.
    fn fill_or_empty(
        &self,
        submodules: Vec<(String, String)>,
        source: &Path,
    ) -> Result<Vec<String>> {
        let mut warnings = Vec::new();
        for (name, path) in submodules {
            match self.fill_submodule(&format!("submodule.{name}"), &path, &source.join(&path)) {
                Ok(nested) => warnings.extend(nested),
                Err(error) => {
                    tracing::debug!("submodule {path}: {error}");
                    // To git an empty folder is no change, where a checkout of another commit is one.
                    let folder = self.root.join(&path);
                    if folder.join(".git").is_file() {
                        let ignored =
                            Git::new(&folder, &["ls-files", "--others", "--directory"]).line();
                        match ignored.is_ok_and(|names| names.is_empty()) {
                            true => self.throw_away(&folder)?,
                            false => self.rescue(&folder, &name)?,
                        }
                        std::fs::create_dir(&folder).map_err(disk::cannot("create", &folder))?;
                    }
                    let root = self.root.display();
                    warnings.push(format!(
                        "The submodule {path} could not be filled from this machine. \
                         Run `git submodule update --init --recursive` in {root}."
                    ));
                }
            }
        }
        Ok(warnings)
    }

    fn fill_submodule(&self, section: &str, path: &str, source: &Path) -> Result<Vec<String>> {
        let config = self.config()?;
        let url = config.get(&format!("{section}.url"));
        let is_new = !self.root.join(path).join(".git").exists();
        let mut update = self
            .git(&["submodule", "--quiet", "update", "--checkout", "--force"])
            .set(ENDABLE);
        if source.join(".git").exists() {
            if !is_new && let Some(wanted) = self.recorded(":0", path)? {
                // Git itself would ask the submodule's server.
                let fetch = Git::new(
                    &self.root.join(path),
                    &["fetch", "--quiet", "--no-tags", "--"],
                );
                fetch
                    .arg(source)
                    .arg(format!("{wanted}:{GIVEN}/{wanted}"))
                    .output()?;
            }
            update = update
                .set(format!("{section}.url={}", source.display()))
                .set(format!("{section}.active=true"));
        } else {
            update = update.arg("--init");
            // Git does not trust a local address that only `.gitmodules` gives, and nor do we.
            if url.is_none() && config.get("protocol.file.allow") != Some("always") {
                return Err(crate::git::command::failure(
                    "it has not been cloned here".into(),
                ));
            }
        }
        self.with_local_lfs(update)?
            .arg("--")
            .arg(format!(":(literal){path}"))
            .run()?;
        let submodule = Self::open(self.root.join(path))?;
        if is_new {
            for commit in submodule
                .git(&["rev-list", "--no-walk", "HEAD", "--branches"])
                .line()?
                .lines()
            {
                submodule.set_ref(&format!("{GIVEN}/{commit}"), &commit.into())?;
            }
            if let Some(url) = url {
                submodule
                    .git(&["config", "--", "remote.origin.url", url])
                    .run()?;
            }
        }
        submodule.fill_submodules(source)
    }
}

/// Name and path of each submodule that has a folder in `checkout`; one outside a sparse pattern has none.
pub(super) fn declared(checkout: &Path) -> Result<Vec<(String, String)>> {
    let is_inside =
        |folder: PathBuf| folder.is_dir() && folder != checkout && folder.starts_with(checkout);
    Ok(listed(checkout)?
        .into_iter()
        .filter(|(_, path)| is_inside(disk::resolve(&checkout.join(path))))
        .collect())
}

fn listed(checkout: &Path) -> Result<Vec<(String, String)>> {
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

/// Whether the repository at `git_dir`, or one of its submodules, has a commit that no remote has.
pub(super) fn has_own_commits(git_dir: &Path) -> Result<bool> {
    let own = Git::new(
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
    // The folder it was checked out in may be gone.
    let own = own
        .arg(format!("--glob={GIVEN}"))
        .env("GIT_DIR", git_dir)
        .env("GIT_WORK_TREE", git_dir);
    Ok(!own.line()?.is_empty() || first_with_own_commits(&git_dir.join("modules"))?.is_some())
}

/// The name of the first submodule with such commits, among those that git keeps under `modules`.
pub(super) fn first_with_own_commits(modules: &Path) -> Result<Option<String>> {
    for folder in disk::children(modules).filter(|folder| folder.is_dir()) {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        if !is_git_dir(&folder) {
            if let Some(inner) = first_with_own_commits(&folder)? {
                return Ok(Some(format!("{name}/{inner}")));
            }
        } else if has_own_commits(&folder)? {
            return Ok(Some(name.into_owned()));
        }
    }
    Ok(None)
}
