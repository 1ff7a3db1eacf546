//! Gives an agent the base branch's *host settings*: the files in a checkout from which an agent CLI
//! takes its hooks, servers and permissions. An earlier agent may have written other versions.
//!
//! While the agent runs, those versions wait in the worktree's admin directory. A record there lets
//! any later call bring them back after a crash.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::error::Result;
use crate::git::command::object_id;
use crate::git::{Repo, disk};
use crate::model::CommitId;
use crate::pattern::Pattern;

/// The entries in a checkout's root that may contain host settings.
#[rustfmt::skip]
const ROOTS: [&str; 12] = [
    ".claude", ".codex", ".gemini", ".qwen", ".kimi", ".kimi-code", ".opencode", ".github",
    ".mcp.json", ".lsp.json", "opencode.json", "opencode.jsonc",
];
/// Matches the host settings among the files in [`ROOTS`]. A root itself matches if it is a file or
/// a link.
static HOST_SETTINGS: Pattern = Pattern::new(
    r"(?xi)^(?:[^/]+$
        | \.github/(?:hooks|copilot|extensions|mcp\.json|lsp\.json)(?:/|$)
        | \.(?:claude|codex|gemini|qwen|kimi|kimi-code|opencode)/
          (?:(?:settings|config|local|hooks|mcp|opencode)(?:\.local)?\.(?:jsonc?|toml)$
            | \.env$
            | (?:rules/.*\.rules$|(?:policies|extensions|plugins?|tools?)(?:/|$))))",
);

/// The metadata file that lists the replaced paths, each with the digest of its replacement.
const RECORD_FILE: &str = "host-settings.json";
/// The metadata folder in which the worktree's own versions wait.
const WAITING_DIR: &str = "host-settings";

type Record = BTreeMap<String, Option<String>>;

impl Repo {
    /// Replaces this worktree's host settings with those of the commit `base`, or with the user's
    /// own if they were copied here. Returns the paths that differed.
    pub fn use_host_settings_of(&self, base: &CommitId) -> Result<Vec<String>> {
        self.restore_host_settings()?;
        let base = object_id(base)?;
        let list = |args: &[&str]| -> Result<Vec<String>> {
            let mut paths = self.git(args).arg("--").args(ROOTS).run()?.fields();
            paths
                .iter_mut()
                .for_each(|path| path.truncate(path.trim_end_matches('/').len()));
            paths.retain(|path| HOST_SETTINGS.matches(path));
            Ok(paths)
        };
        let in_base = list(&["ls-tree", "-r", "-z", "--name-only", base])?;
        if in_base.is_empty()
            && !ROOTS
                .iter()
                .any(|it| disk::entry_exists(&self.root.join(it)))
        {
            return Ok(Vec::new());
        }
        let mut paths =
            BTreeSet::from_iter(list(&["diff", "-z", "--name-only", "--no-renames", base])?);
        paths.extend(list(&[
            "ls-files",
            "-z",
            "--others",
            "--exclude=node_modules",
        ])?);
        let copies = self.copied_files();
        let original = |path: &String| {
            let checkout = self.source.as_ref().filter(|_| copies.contains(path))?;
            fs::read(checkout.join(path)).ok()
        };
        paths.retain(|path| {
            original(path).is_none_or(|text| fs::read(self.root.join(path)).ok() != Some(text))
        });
        if paths.is_empty() {
            return Ok(Vec::new());
        }

        let mut record: Record = paths.iter().map(|path| (path.clone(), None)).collect();
        self.write_metadata(RECORD_FILE, &record)?;
        for path in &paths {
            move_entry(
                &self.root.join(path),
                &self.host_settings_folder().join(path),
            )?;
        }
        for path in &paths {
            if in_base.contains(path) {
                self.restore_from(&base.into(), std::slice::from_ref(path))?;
            } else if let Some(text) = original(path) {
                disk::write(&self.root.join(path), text)?;
            }
            record.insert(path.clone(), Some(digest(&self.root.join(path))));
        }
        self.write_metadata(RECORD_FILE, &record)?;
        Ok(paths.into_iter().collect())
    }

    /// Undoes [`Self::use_host_settings_of`], except for the files that the agent has changed.
    pub fn restore_host_settings(&self) -> Result<()> {
        let record: Record = self.read_metadata(RECORD_FILE);
        if record.is_empty() {
            return Ok(());
        }
        // A folder may have replaced a link, so the files in it must go first.
        for (path, replacement) in record.iter().rev() {
            let file = self.root.join(path);
            let waiting = self.host_settings_folder().join(path);
            let is_unchanged = match replacement {
                Some(replacement) => *replacement == digest(&file),
                // agentflow was killed before the agent started.
                None => disk::entry_exists(&waiting),
            };
            if is_unchanged {
                fs::remove_file(&file)
                    .or_else(|_| fs::remove_dir(&file))
                    .ok();
                move_entry(&waiting, &file)?;
            }
        }
        disk::remove_file(&self.metadata_file(RECORD_FILE))?;
        fs::remove_dir_all(self.host_settings_folder()).ok();
        Ok(())
    }

    /// Returns the folder in which the worktree's own host settings wait while an agent runs.
    pub fn host_settings_folder(&self) -> PathBuf {
        self.metadata_file(WAITING_DIR)
    }
}

/// Moves the file or link `from`, if it exists. `to` may be on another file system.
fn move_entry(from: &Path, to: &Path) -> Result<()> {
    if !disk::entry_exists(from) {
        return Ok(());
    }
    disk::create_parent(to)?;
    let copy_and_remove = |_| {
        match fs::read_link(from) {
            Ok(target) => disk::symlink(&target, to)?,
            Err(_) => disk::copy_with_time(from, to)?,
        }
        fs::remove_file(from)
    };
    fs::rename(from, to)
        .or_else(copy_and_remove)
        .map_err(disk::io_error("move", from))
}

/// Returns a hash of the file's content. A missing file has a hash too.
fn digest(file: &Path) -> String {
    hex::encode(Sha256::digest(fs::read(file).unwrap_or_default()))
}
