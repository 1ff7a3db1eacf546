//! Copies untracked files, such as `.env`, from the main checkout into a worktree.
//!
//! The copied paths are recorded, so that agentflow never commits them.

use std::collections::{BTreeSet, HashMap};
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use super::clean::CleanOutcome;
use super::untracked::FileStamp;
use crate::error::Result;
use crate::git::{FileVersion, Repo, disk};
use crate::secrets::OwnSecret;

/// The project file that lists the ignored files to copy, in `.gitignore` syntax.
const INCLUDE_FILE: &str = ".worktreeinclude";
/// The metadata file that lists the copied paths, separated by NUL bytes.
const COPIED_FILE: &str = "copied";

impl Repo {
    /// Copies into `checkout` the paths in `named`, the files that match `.worktreeinclude`, and
    /// ignored hooks. Returns warnings.
    ///
    /// `reused` is given for a worktree that has been used before and was just cleaned. In that
    /// case, a copy is made again if it or its original has changed, and is removed if it is no
    /// longer wanted.
    pub(super) fn copy_into(
        &self,
        checkout: &Repo,
        named: &[String],
        reused: Option<&CleanOutcome>,
    ) -> Result<Vec<String>> {
        let mut warnings = Vec::new();
        let earlier = checkout.copied_files();
        let mut copier = Copier {
            from: &self.root,
            to: &checkout.root,
            up_to_date: BTreeSet::new(),
            copied: BTreeSet::new(),
            max_modified: None,
        };
        if let Some(cleaned) = reused {
            copier.max_modified = checkout
                .root
                .join(".git")
                .metadata()
                .and_then(|link| link.modified())
                .ok();
            copier.remove_outdated(checkout, &earlier, cleaned)?;
        }
        for name in named
            .iter()
            .chain(&self.included_files(&mut warnings)?)
            .chain(&self.untracked_hooks()?)
        {
            let path: PathBuf = Path::new(name)
                .components()
                .filter(|part| *part != Component::CurDir)
                .collect();
            if !copier.is_inside(&path) {
                warnings.push(format!(
                    "{name} was not copied: it is not inside the worktree."
                ));
            } else if !disk::entry_exists(&self.root.join(&path)) {
                warnings.push(format!(
                    "{name} was not copied: it does not exist in {}.",
                    self.root.display()
                ));
            } else {
                match copier.copy(&path, true) {
                    Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied => {
                        warnings.push(format!("{name} was not copied: {cause}."));
                    }
                    result => result.map_err(disk::io_error("copy", &path))?,
                }
            }
        }
        for unwanted in copier.up_to_date.difference(&copier.copied) {
            disk::remove_file(&checkout.root.join(unwanted))?;
        }
        self.originals().record(&copier.copied)?;
        if copier.copied != earlier {
            disk::write(
                &checkout.metadata_file(COPIED_FILE),
                Vec::from_iter(copier.copied).join("\0"),
            )?;
        }
        Ok(warnings)
    }

    /// Returns the paths that were copied into this worktree.
    pub fn copied_files(&self) -> BTreeSet<String> {
        let list = fs::read_to_string(self.metadata_file(COPIED_FILE)).unwrap_or_default();
        list.split_terminator('\0').map(str::to_owned).collect()
    }

    /// Returns those of `files` that have the same content as a file that worktrees get a copy of,
    /// each with the path of that original. Very short contents are equal only by chance.
    pub fn equal_to_originals<'a>(
        &self,
        files: &'a [FileVersion],
    ) -> Result<Vec<(&'a FileVersion, String)>> {
        let originals = self.originals();
        let mut candidates = Vec::from_iter(originals.with_sizes());
        if candidates.is_empty() {
            return Ok(Vec::new());
        }
        let sizes = BTreeSet::from_iter(self.file_sizes(files)?);
        candidates
            .retain(|(_, size)| sizes.contains(size) && *size >= OwnSecret::MIN_LENGTH as u64);
        let mut by_id = HashMap::new();
        for (path, _) in candidates {
            let hash = self.git(&["hash-object", "--no-filters", "--"]);
            // An original that cannot be read was not copied either.
            if let Ok(id) = hash.arg(originals.root.join(&path)).line() {
                by_id.insert(id, path);
            }
        }
        let with_original = |file: &'a FileVersion| Some((file, by_id.get(&file.id)?.clone()));
        Ok(files.iter().filter_map(with_original).collect())
    }

    fn tracked_files(&self) -> Result<BTreeSet<String>> {
        Ok(self
            .git(&["ls-files", "-z"])
            .run()?
            .fields()
            .into_iter()
            .collect())
    }

    /// Returns the ignored files in a relative `core.hooksPath` folder.
    ///
    /// Tools such as husky generate their hooks in an ignored folder, and git looks for that folder
    /// in each worktree.
    fn untracked_hooks(&self) -> Result<Vec<String>> {
        let is_inside = |path: &&Path| {
            path.components()
                .all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
        };
        let folder = self
            .relative_hooks_path()?
            .filter(is_inside)
            .filter(|path| path.file_name().is_some());
        let Some(folder) = folder.filter(|folder| self.root.join(folder).is_dir()) else {
            return Ok(Vec::new());
        };
        let list = self.git(&[
            "ls-files",
            "-z",
            "--others",
            "--ignored",
            "--exclude-standard",
            "--",
        ]);
        Ok(list
            .arg(format!(":(literal){}", disk::to_slash_path(folder)))
            .run()?
            .fields())
    }

    /// Returns the ignored files that match a pattern in `.worktreeinclude`.
    fn included_files(&self, warnings: &mut Vec<String>) -> Result<Vec<String>> {
        let Ok(patterns) = fs::read(self.root.join(INCLUDE_FILE)) else {
            return Ok(Vec::new());
        };
        if patterns.contains(&0) {
            warnings.push(format!(
                "{INCLUDE_FILE} was skipped: it seems to be UTF-16. Save it as UTF-8."
            ));
            return Ok(Vec::new());
        }
        let matching = self
            .git(&[
                "ls-files",
                "-z",
                "--others",
                "--ignored",
                "--exclude-from",
                INCLUDE_FILE,
            ])
            .run()?;
        // A name that ends in a slash is a nested repository. The prefix `./` prevents git from
        // reading a leading colon as pathspec magic.
        let files = matching
            .fields()
            .into_iter()
            .filter(|name| !name.ends_with('/'));
        let files: String = files.map(|name| format!("./{name}\0")).collect();
        let ignored = self
            .git(&["check-ignore", "-z", "--stdin"])
            .stdin(files)
            .optional_line()?
            .unwrap_or_default();
        Ok(ignored.split_terminator('\0').map(str::to_owned).collect())
    }
}

/// The state of one call to [`Repo::copy_into`].
struct Copier<'a> {
    from: &'a Path,
    to: &'a Path,
    /// The earlier copies that are still up to date.
    up_to_date: BTreeSet<String>,
    /// All copies that the worktree should have, whether they were just made or were up to date.
    copied: BTreeSet<String>,
    /// The latest modification time that a copy may get: the time when the reused worktree was
    /// created. Build output with a later time would look newer than its source files.
    max_modified: Option<SystemTime>,
}

impl Copier<'_> {
    /// Deletes the `earlier` copies that are out of date, and records the others as up to date. A
    /// path that git now tracks is left alone.
    fn remove_outdated(
        &mut self,
        checkout: &Repo,
        earlier: &BTreeSet<String>,
        cleaned: &CleanOutcome,
    ) -> Result<()> {
        if earlier.is_empty() {
            return Ok(());
        }
        let tracked = checkout.tracked_files()?;
        for name in earlier.difference(&tracked) {
            let path = Path::new(name);
            let Some(copy) = FileStamp::at(&self.to.join(path)) else {
                continue;
            };
            if !self.is_inside(path) {
                continue;
            }
            let original = self
                .from
                .join(path)
                .metadata()
                .ok()
                .map(|metadata| FileStamp::of(&metadata));
            let is_setup_file = cleaned.setup_files.contains_key(name);
            let is_in_cache = path
                .ancestors()
                .any(|folder| cleaned.caches.contains(folder));
            // A copy inside a cache is always kept. A copy that a setup rewrote is kept unless the
            // original is newer. Any other copy must match its original.
            let is_up_to_date = match (original, copy) {
                _ if is_in_cache => true,
                (Some(FileStamp::File(_, original_time)), FileStamp::File(_, copy_time))
                    if is_setup_file =>
                {
                    original_time <= copy_time
                }
                _ => original == Some(copy),
            };
            if is_up_to_date {
                self.up_to_date.insert(name.clone());
                continue;
            } else if is_setup_file {
                checkout.invalidate_setups()?;
            }
            fs::remove_file(self.to.join(path)).ok();
        }
        Ok(())
    }

    /// Returns whether writing to `path` stays inside the worktree and outside `.git`. The branch
    /// may have a symbolic link where a folder is expected, so links are rejected as parents.
    fn is_inside(&self, path: &Path) -> bool {
        let is_plain =
            |part| matches!(part, Component::Normal(name) if !name.eq_ignore_ascii_case(".git"));
        path.file_name().is_some()
            && path.components().all(is_plain)
            && !path
                .ancestors()
                .skip(1)
                .any(|folder| self.to.join(folder).is_symlink())
    }

    /// Copies a file, link or folder. Anything that already exists in the worktree is left
    /// unchanged.
    ///
    /// `follow` is true for a path that was requested by name. Only then is a symbolic link
    /// resolved. Links inside a copied folder are copied as links.
    fn copy(&mut self, path: &Path, follow: bool) -> io::Result<()> {
        let source = self.from.join(path);
        let target = self.to.join(path);
        let kind = source.symlink_metadata()?.file_type();
        if kind.is_dir() {
            let is_blocked = target
                .symlink_metadata()
                .is_ok_and(|metadata| !metadata.is_dir());
            if !is_blocked && !self.to.starts_with(&source) {
                for entry in fs::read_dir(&source)? {
                    let name = entry?.file_name();
                    if name != ".git" {
                        self.copy(&path.join(name), false)?;
                    }
                }
            }
            return Ok(());
        }
        if self.up_to_date.contains(&disk::to_slash_path(path)) {
            self.copied.insert(disk::to_slash_path(path));
        }
        if disk::entry_exists(&target) || !(kind.is_file() || kind.is_symlink()) {
            return Ok(());
        }
        fs::create_dir_all(target.parent().unwrap_or(self.to))?;
        if kind.is_file() || (follow && source.is_file()) {
            let modified = source.metadata()?.modified()?;
            fs::copy(&source, &target)?;
            disk::set_modified(
                &target,
                self.max_modified
                    .map_or(modified, |max_modified| modified.min(max_modified)),
            )?;
        } else {
            let link_target = if follow {
                disk::resolve(&source)
            } else {
                fs::read_link(&source)?
            };
            disk::symlink(&link_target, &target)?;
        }
        self.copied.insert(disk::to_slash_path(path));
        Ok(())
    }
}
