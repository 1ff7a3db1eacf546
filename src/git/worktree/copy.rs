//! Brings a new worktree the untracked files it needs, and remembers them so that they are never committed.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use super::clean::Cleaned;
use super::untracked::Stamp;
use crate::error::Result;
use crate::git::{Repo, disk};

const INCLUDE_FILE: &str = ".worktreeinclude";
const COPIED: &str = "copied";

impl Repo {
    /// Copies what `.worktreeinclude` and `named` ask for, and returns warnings. A worktree that is `reused` gets
    /// today's version of each copy that has changed on either side.
    pub(super) fn copy_into(
        &self,
        checkout: &Repo,
        named: &[String],
        reused: Option<&Cleaned>,
    ) -> Result<Vec<String>> {
        let mut warnings = Vec::new();
        let earlier = checkout.copied_files();
        let mut copier = Copier {
            from: &self.root,
            to: &checkout.root,
            current: BTreeSet::new(),
            copied: BTreeSet::new(),
            latest: None,
        };
        if let Some(cleaned) = reused {
            copier.latest = checkout
                .root
                .join(".git")
                .metadata()
                .and_then(|link| link.modified())
                .ok();
            copier.sort_out(checkout, &earlier, cleaned)?;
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
                    "{name} was not copied: it does not lie inside the worktree."
                ));
            } else if !disk::is_taken(&self.root.join(&path)) {
                warnings.push(format!(
                    "{name} was not copied: it does not exist in {}.",
                    self.root.display()
                ));
            } else {
                match copier.copy(&path, true) {
                    Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied => {
                        warnings.push(format!("{name} was not copied: {cause}."));
                    }
                    done => done.map_err(disk::cannot("copy", &path))?,
                }
            }
        }
        for unwanted in copier.current.difference(&copier.copied) {
            disk::remove_file(&checkout.root.join(unwanted))?;
        }
        if copier.copied != earlier {
            disk::write(
                &checkout.note(COPIED),
                Vec::from_iter(copier.copied).join("\0"),
            )?;
        }
        Ok(warnings)
    }

    pub(in crate::git) fn copied_files(&self) -> BTreeSet<String> {
        let list = fs::read_to_string(self.note(COPIED)).unwrap_or_default();
        list.split_terminator('\0').map(str::to_owned).collect()
    }

    /// Copies that an agent's own `git add` has taken.
    pub fn committed_copies(&self) -> Result<Vec<String>> {
        let copied = self.copied_files();
        if copied.is_empty() {
            return Ok(Vec::new());
        }
        Ok(copied
            .intersection(&self.tracked_files()?)
            .cloned()
            .collect())
    }

    fn tracked_files(&self) -> Result<BTreeSet<String>> {
        Ok(self
            .git(&["ls-files", "-z"])
            .run()?
            .fields()
            .into_iter()
            .collect())
    }

    /// Tools such as husky generate their hooks in an ignored folder, which git looks for in each worktree.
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
            .arg(format!(":(literal){}", disk::slashed(folder)))
            .run()?
            .fields())
    }

    /// The ignored files that match a pattern of `.worktreeinclude`.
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
        // A name ending in a slash is another repository. `./` keeps a leading colon from being read as magic.
        let files = matching
            .fields()
            .into_iter()
            .filter(|name| !name.ends_with('/'));
        let files: String = files.map(|name| format!("./{name}\0")).collect();
        let ignored = self
            .git(&["check-ignore", "-z", "--stdin"])
            .stdin(files)
            .answer()?
            .unwrap_or_default();
        Ok(ignored.split_terminator('\0').map(str::to_owned).collect())
    }
}

struct Copier<'a> {
    from: &'a Path,
    to: &'a Path,
    /// Earlier copies that need not be made again.
    current: BTreeSet<String>,
    copied: BTreeSet<String>,
    /// When a reused worktree was made. A build copied in with a later time would look newer than its sources.
    latest: Option<SystemTime>,
}

impl Copier<'_> {
    /// Removes the `earlier` copies that are out of date, unless the commit has come to track them.
    fn sort_out(
        &mut self,
        checkout: &Repo,
        earlier: &BTreeSet<String>,
        cleaned: &Cleaned,
    ) -> Result<()> {
        if earlier.is_empty() {
            return Ok(());
        }
        let tracked = checkout.tracked_files()?;
        for name in earlier.difference(&tracked) {
            let path = Path::new(name);
            let (Some(copy), true) = (Stamp::at(&self.to.join(path)), self.is_inside(path)) else {
                continue;
            };
            let original = self
                .from
                .join(path)
                .metadata()
                .ok()
                .map(|found| Stamp::of(&found));
            let is_set_ups = cleaned.installed.contains_key(name);
            let is_current = match (original, copy) {
                _ if path
                    .ancestors()
                    .any(|folder| cleaned.caches.contains(folder)) =>
                {
                    true
                }
                (Some(Stamp::File(_, written)), Stamp::File(_, rewritten)) if is_set_ups => {
                    written <= rewritten
                }
                _ => original == Some(copy),
            };
            if is_current {
                self.current.insert(name.clone());
                continue;
            } else if is_set_ups {
                checkout.forget_set_ups()?;
            }
            fs::remove_file(self.to.join(path)).ok();
        }
        Ok(())
    }

    /// Whether writing `path` stays in the worktree, even if the branch has a link where a folder was expected.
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

    /// Never replaces what the branch has. A link to a file is followed only if it was asked for by name.
    fn copy(&mut self, path: &Path, follow: bool) -> io::Result<()> {
        let (source, target) = (self.from.join(path), self.to.join(path));
        let kind = source.symlink_metadata()?.file_type();
        if kind.is_dir() {
            let is_blocked = target.symlink_metadata().is_ok_and(|found| !found.is_dir());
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
        if self.current.contains(&disk::slashed(path)) {
            self.copied.insert(disk::slashed(path));
        }
        if disk::is_taken(&target) || !(kind.is_file() || kind.is_symlink()) {
            return Ok(());
        }
        fs::create_dir_all(target.parent().unwrap_or(self.to))?;
        if kind.is_file() || (follow && source.is_file()) {
            let modified = source.metadata()?.modified()?;
            fs::copy(&source, &target)?;
            disk::set_modified(
                &target,
                self.latest.map_or(modified, |latest| modified.min(latest)),
            )?;
        } else {
            disk::link(
                &if follow {
                    disk::resolve(&source)
                } else {
                    fs::read_link(&source)?
                },
                &target,
            )?;
        }
        self.copied.insert(disk::slashed(path));
        Ok(())
    }
}
