//! Brings a new worktree the untracked files it needs, and remembers them so that they are never committed.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use crate::error::Result;
use crate::git::{Repo, disk};

const INCLUDE_FILE: &str = ".worktreeinclude";
const COPIED: &str = "copied";

impl Repo {
    /// Copies what `.worktreeinclude` and `named` ask for, and returns warnings.
    pub(super) fn copy_into(&self, checkout: &Repo, named: &[String]) -> Result<Vec<String>> {
        let mut warnings = Vec::new();
        let earlier = checkout.copied_files();
        let mut copier = Copier { from: &self.root, to: &checkout.root, copied: BTreeSet::new() };
        if !earlier.is_empty() {
            // A reused worktree gets today's version of each copy that the commit has not come to track.
            let tracked = checkout.tracked_files()?;
            for stale in earlier.difference(&tracked).map(Path::new).filter(|stale| copier.is_inside(stale)) {
                fs::remove_file(checkout.root.join(stale)).ok();
            }
        }
        for name in named.iter().chain(&self.included_files(&mut warnings)?) {
            let path: PathBuf = Path::new(name).components().filter(|part| *part != Component::CurDir).collect();
            if !copier.is_inside(&path) {
                warnings.push(format!("{name} was not copied: it does not lie inside the worktree."));
            } else if !disk::is_taken(&self.root.join(&path)) {
                warnings.push(format!("{name} was not copied: it does not exist in {}.", self.root.display()));
            } else {
                match copier.copy(&path, true) {
                    Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied => {
                        warnings.push(format!("{name} was not copied: {cause}."));
                    }
                    done => done.map_err(disk::cannot("copy", &path))?,
                }
            }
        }
        if copier.copied != earlier {
            disk::write(&checkout.note(COPIED), Vec::from_iter(copier.copied).join("\0"))?;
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
        Ok(copied.intersection(&self.tracked_files()?).cloned().collect())
    }

    fn tracked_files(&self) -> Result<BTreeSet<String>> {
        Ok(self.git(&["ls-files", "-z"]).run()?.fields().into_iter().collect())
    }

    /// The ignored files that match a pattern of `.worktreeinclude`.
    fn included_files(&self, warnings: &mut Vec<String>) -> Result<Vec<String>> {
        let Ok(patterns) = fs::read(self.root.join(INCLUDE_FILE)) else { return Ok(Vec::new()) };
        if patterns.contains(&0) {
            warnings.push(format!("{INCLUDE_FILE} was skipped: it seems to be UTF-16. Save it as UTF-8."));
            return Ok(Vec::new());
        }
        let matching = self.git(&["ls-files", "-z", "--others", "--ignored", "--exclude-from", INCLUDE_FILE]).run()?;
        // A name ending in a slash is another repository. `./` keeps a leading colon from being read as magic.
        let files = matching.fields().into_iter().filter(|name| !name.ends_with('/'));
        let files: String = files.map(|name| format!("./{name}\0")).collect();
        let ignored = self.git(&["check-ignore", "-z", "--stdin"]).stdin(files).answer()?.unwrap_or_default();
        Ok(ignored.split_terminator('\0').map(str::to_owned).collect())
    }
}

struct Copier<'a> {
    from: &'a Path,
    to: &'a Path,
    copied: BTreeSet<String>,
}

impl Copier<'_> {
    /// Whether writing `path` stays in the worktree, even if the branch has a link where a folder was expected.
    fn is_inside(&self, path: &Path) -> bool {
        let is_plain = |part| matches!(part, Component::Normal(name) if !name.eq_ignore_ascii_case(".git"));
        path.file_name().is_some()
            && path.components().all(is_plain)
            && !path.ancestors().skip(1).any(|folder| self.to.join(folder).is_symlink())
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
        if disk::is_taken(&target) || !(kind.is_file() || kind.is_symlink()) {
            return Ok(());
        }
        fs::create_dir_all(target.parent().unwrap_or(self.to))?;
        if kind.is_file() || (follow && source.is_file()) {
            fs::copy(&source, &target)?;
        } else {
            link(&if follow { disk::resolve(&source) } else { fs::read_link(&source)? }, &target)?;
        }
        self.copied.insert(path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/"));
        Ok(())
    }
}

#[cfg(unix)]
fn link(original: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(original, link)
}

/// Making a link takes a privilege that few have here.
#[cfg(not(unix))]
fn link(_original: &Path, _link: &Path) -> io::Result<()> {
    Err(io::Error::new(io::ErrorKind::PermissionDenied, "it is a symbolic link"))
}
