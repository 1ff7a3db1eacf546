//! Detects git settings that make a used worktree hold other files than a new one would: sparse
//! patterns, the worktree's own configuration, and the `skip-worktree` and `assume-unchanged` bits.
//!
//! Such a worktree is replaced by a new one. Resetting it would have to repeat all that git does
//! when it creates a worktree.

use std::fs;

use sha2::{Digest, Sha256};

use super::submodule::submodules_with_folder;
use crate::error::{Code, Error, Result};
use crate::git::{Repo, disk};

/// The metadata file that stores the digest of the settings with which a worktree was created.
const DIGEST_FILE: &str = "settings";
/// The files in a checkout's git directory that a new worktree inherits.
const SETTINGS_FILES: [&str; 2] = ["config.worktree", "info/sparse-checkout"];

impl Repo {
    /// Records the settings of `worktree`, which has just been created from this checkout.
    pub(super) fn record_settings_of(&self, worktree: &Repo) -> Result<()> {
        disk::write(
            &worktree.metadata_file(DIGEST_FILE),
            self.settings_digest(worktree),
        )
    }

    /// Fails unless `worktree` has the settings that a new worktree of this checkout would get.
    pub(super) fn require_settings_as_new(&self, worktree: &Repo) -> Result<()> {
        let recorded = disk::read_line(&worktree.metadata_file(DIGEST_FILE));
        let is_sparse = self.config()?.is_enabled("core.sparsecheckout");
        if recorded == self.settings_digest(worktree) && !worktree.has_index_bits(is_sparse)? {
            return Ok(());
        }
        Err(Error::new(
            Code::Git,
            format!("The git settings of {} changed.", worktree.root.display()),
            "Use a new worktree.",
        ))
    }

    /// Returns a hash of the settings files of both checkouts. A change to either side means that a
    /// new worktree would differ from this one.
    fn settings_digest(&self, worktree: &Repo) -> String {
        let mut digest = Sha256::new();
        for git_dir in [&self.git_dir, &worktree.git_dir] {
            for name in SETTINGS_FILES {
                digest.update(fs::read(git_dir.join(name)).unwrap_or_default());
                digest.update([0]);
            }
        }
        hex::encode(digest.finalize())
    }

    /// Returns whether git is told to overlook any file here or in a submodule. In a sparse
    /// checkout, git sets `skip-worktree` by itself, and corrects it at every checkout.
    fn has_index_bits(&self, is_sparse: bool) -> Result<bool> {
        // The tag `H` is a normal file, and `S` is `skip-worktree`. Lower case means
        // `assume-unchanged`.
        let is_normal = |line: &String| line.starts_with('H') || is_sparse && line.starts_with('S');
        let index = self.git(&["ls-files", "-z", "-v"]).run()?.fields();
        if !index.iter().all(is_normal) {
            return Ok(true);
        }
        for (_, path) in submodules_with_folder(&self.root)? {
            if let Ok(submodule) = self.open_submodule(&path)
                && submodule.has_index_bits(false)?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
