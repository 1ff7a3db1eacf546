//! Stops for a person when a setup or a hook has changed which programs git starts.
//!
//! Setups and hooks may write the git folder. A hook or a setting that they leave there would later
//! run outside the sandbox, in the user's own git commands. Such a change is not undone
//! automatically, because the user may have made it at the same moment. It is recorded as
//! *unapproved* until a person undoes or accepts it.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::disk;
use super::settings::{Change, Setting, Snapshot};
use crate::error::{Action, Code, Error, Fault, Result};
use crate::sandbox::Confinement;
use crate::secrets::Secrets;

/// The folder with one file for each unapproved change, named by its fingerprint.
const UNAPPROVED_DIR: &str = "unapproved-changes";
/// The folder with one empty file for each change that a setup or a hook has made.
pub(super) const EXPLAINED_DIR: &str = "explained-changes";
/// The folder with the earlier versions of changed hooks.
pub(super) const BACKUPS_DIR: &str = "hook-backups";

/// A change to git's hooks or settings that waits for a person.
#[derive(Serialize, Deserialize)]
pub struct UnapprovedChange {
    setting: Setting,
    /// A sentence that says what changed, and when.
    pub description: String,
    undo_command: String,
}

/// The confinement of a git command, and the guard that watches what its hooks change.
pub(super) struct ConfinedGit {
    pub confinement: Confinement,
    pub guard: Guard,
}

/// Watches the settings of a repository while a command runs in one of its checkouts.
pub(super) struct Guard {
    pub checkout: PathBuf,
    pub git_dir: PathBuf,
    pub common_dir: PathBuf,
    pub state_dir: PathBuf,
}

impl Guard {
    /// Calls `run`, and records the changes that happen meanwhile. If the command `is_confined` and
    /// a change concerns a program, this fails. `activity` completes the sentence "While … ran".
    pub fn run<T>(&self, activity: &str, is_confined: bool, run: impl FnOnce() -> T) -> Result<T> {
        let before = Snapshot::take(&self.common_dir, vec![self.git_dir.join("config.worktree")]);
        let result = run();
        let mut must_stop = false;
        for change in before.changes() {
            let name = change.fingerprint();
            disk::write(&self.state_dir.join(EXPLAINED_DIR).join(&name), "")?;
            if let Some(relative) = change.hooks_path_inside(&self.checkout) {
                keep_relative(&change, relative);
            } else if is_confined && change.concerns_a_program() {
                let description = format!("While {activity} ran, {}.", change.describe());
                let record = UnapprovedChange {
                    description: Secrets::default().redact(&description),
                    undo_command: change.undo_command(&self.state_dir.join(BACKUPS_DIR))?,
                    setting: change.setting,
                };
                let json =
                    serde_json::to_vec(&record).map_err(|it| Error::internal(it.to_string()))?;
                disk::write(&self.state_dir.join(UNAPPROVED_DIR).join(name), json)?;
                must_stop = true;
            }
        }
        if must_stop {
            self.require_approval()?;
        }
        Ok(result)
    }

    /// Fails while a change is unapproved.
    pub fn require_approval(&self) -> Result<()> {
        let changes = self.unapproved();
        if changes.is_empty() {
            return Ok(());
        }
        let descriptions: Vec<&str> = changes.iter().map(|it| &*it.description).collect();
        let commands: Vec<&str> = changes.iter().map(|it| &*it.undo_command).collect();
        let message = format!(
            "{} Your own git commands would run that outside the sandbox.",
            descriptions.join(" ")
        );
        let step = format!(
            "undo that with `{}`, or accept it with `agentflow trust`",
            commands.join(" && ")
        );
        Err(Error::new(
            Code::ConfigUntrusted,
            message,
            Action::Repeat.after_person(step),
        )
        .with_fault(Fault::NeedsPerson))
    }

    pub fn approve(&self, change: &UnapprovedChange) -> Result<()> {
        let folder = self.state_dir.join(UNAPPROVED_DIR);
        disk::remove_file(&folder.join(change.setting.current_fingerprint()))
    }

    /// Returns the unapproved changes, and forgets those whose setting has another value by now.
    pub fn unapproved(&self) -> Vec<UnapprovedChange> {
        let mut files: Vec<PathBuf> =
            disk::children(&self.state_dir.join(UNAPPROVED_DIR)).collect();
        files.sort();
        let still_present = |file: PathBuf| {
            let change: UnapprovedChange =
                serde_json::from_slice(&std::fs::read(&file).ok()?).ok()?;
            if file.ends_with(change.setting.current_fingerprint()) {
                return Some(change);
            }
            disk::remove_file(&file).ok();
            None
        };
        // A file that is still being written has a temporary name, which starts with a dot.
        files.retain(|file| {
            !file
                .file_name()
                .is_some_and(|it| it.as_encoded_bytes().starts_with(b"."))
        });
        files.into_iter().filter_map(still_present).collect()
    }
}

/// Stores a new `core.hooksPath` as the `relative` path. As an absolute one, it would make every
/// checkout run the hooks of one worktree.
fn keep_relative(change: &Change, relative: &Path) {
    if let Setting::Key { file, key } = &change.setting
        && let Ok(mut config) = git2::Config::open(file)
        && config.get_path(key).is_ok_and(|path| path.is_absolute())
    {
        config.set_str(key, &disk::to_slash_path(relative)).ok();
    }
}
