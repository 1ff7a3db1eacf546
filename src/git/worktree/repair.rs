//! Mends the links between a repository and a worktree after either has moved.
//!
//! `git worktree repair` would also rewrite the user's worktrees, even those of a repository this one was copied from.

use std::path::Path;

use crate::error::Result;
use crate::git::command::Git;
use crate::git::layout::{is_git_dir, linked_git_dir};
use crate::git::{Repo, disk};

impl Repo {
    /// Ties the worktree that was at `old` and is now at `new` to this repository. `false` if no folder needed it.
    pub fn repair_worktree(&self, old: &Path, new: &Path) -> Result<bool> {
        let (old, new) = (disk::resolve(old), disk::resolve(new));
        let back_link = format!("{}\n", new.join(".git").display());
        let Some(target) = linked_git_dir(&new).map(|target| disk::resolve(&target)) else {
            // Its folder is gone. The entry must name the place where it will be made again.
            let entry = self.entry_for(&old).filter(|_| old != new);
            return entry
                .map_or(Ok(()), |entry| {
                    disk::write(&entry.join("gitdir"), back_link)
                })
                .map(|()| false);
        };
        let entry = self
            .common_dir
            .join("worktrees")
            .join(target.file_name().unwrap_or_default());
        let serves_another = target != entry && super::folder_of(&target).as_ref() == Some(&new);
        let is_sound = target == entry && super::folder_of(&entry).as_ref() == Some(&new);
        if !entry.join("HEAD").exists() || serves_another {
            return Ok(false);
        }
        disk::write(&entry.join("gitdir"), back_link)?;
        link(&new, &entry).map(|()| !is_sound)
    }
}

/// Points `checkout` at `git_dir`, and each of its submodules at theirs.
fn link(checkout: &Path, git_dir: &Path) -> Result<()> {
    disk::write(
        &checkout.join(".git"),
        format!("gitdir: {}\n", git_dir.display()),
    )?;
    for (name, path) in super::submodule::declared(checkout)? {
        let (folder, module) = (checkout.join(path), git_dir.join("modules").join(name));
        if folder.join(".git").is_file()
            && is_git_dir(&module)
            && disk::resolve(&module).starts_with(git_dir)
        {
            let set = Git::new(checkout, &["config", "--file"]).arg(module.join("config"));
            set.arg("core.worktree").arg(&folder).run()?;
            link(&folder, &module)?;
        }
    }
    Ok(())
}
