//! The install record, `install.json` in agentflow's state directory. It lists what `install`
//! changed, so that `uninstall` can undo exactly those changes.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::config_editor::Edit;
use super::disk::{self, Readers};
use super::format::Format;
use crate::error::{Code, Error, Result};

/// Identifies one install: a host and a scope.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Installation {
    host: String,
    /// The project's root, or `None` for an install in the user's scope.
    project: Option<PathBuf>,
}

impl Installation {
    pub fn new(host: &str, project: Option<&Path>) -> Self {
        Self {
            host: host.to_owned(),
            project: project.map(Path::to_owned),
        }
    }
}

/// Everything that all installs have written.
#[derive(Default, Serialize, Deserialize)]
pub struct Record {
    /// The state directory, which contains the record and the backups.
    #[serde(skip)]
    dir: PathBuf,
    /// The files that installs have written, keyed by their paths with links resolved.
    pub files: BTreeMap<PathBuf, FileRecord>,
    /// The folders that installs have created.
    folders: BTreeSet<PathBuf>,
}

/// What the record stores about one file.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct FileRecord {
    /// The installations that use the file. There are several when hosts share a skills folder.
    pub owners: BTreeSet<Installation>,
    /// The hash of the content that we last wrote, which shows whether the user has edited the file
    /// since.
    #[serde(rename = "written")]
    pub written_hash: String,
    /// The path of a copy of the file without our changes. `None` if we created the file.
    pub backup: Option<PathBuf>,
    /// The syntax of a config file. `None` for a file that agentflow owns entirely.
    pub format: Option<Format>,
    /// The changes that we made to a config file.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub edits: Vec<Edit>,
}

/// Returns the SHA-256 hash of `bytes` in hexadecimal.
pub fn hash(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

impl Record {
    /// Reads the record. A missing file is an empty record.
    pub fn load(state_dir: &Path) -> Result<Self> {
        let mut record = Self {
            dir: disk::resolve(state_dir),
            ..Self::default()
        };
        let Some(bytes) = disk::read(&record.path())? else {
            return Ok(record);
        };
        let stored: Self = serde_json::from_slice(&bytes).map_err(|cause| {
            let message = format!("{} is damaged: {cause}.", record.path().display());
            Error::new(
                Code::ConfigInvalid,
                message,
                "Delete that file. You will then have to undo earlier installs by hand.",
            )
        })?;
        // Resolve the paths again, because a file may have been replaced by a symbolic link since
        // the record was saved.
        record.files = stored
            .files
            .into_iter()
            .map(|(path, file_record)| (disk::resolve(&path), file_record))
            .collect();
        record.folders = stored.folders;
        Ok(record)
    }

    /// Returns the files that `installation` uses.
    pub fn files_of<'a>(
        &'a self,
        installation: &'a Installation,
    ) -> impl Iterator<Item = &'a PathBuf> {
        self.files
            .iter()
            .filter(|(_, file_record)| file_record.owners.contains(installation))
            .map(|(path, _)| path)
    }

    /// Returns whether `host` is installed for `project`, or for the user if `project` is `None`.
    pub fn has(&self, host: &str, project: Option<&Path>) -> bool {
        self.files_of(&Installation::new(host, project))
            .next()
            .is_some()
    }

    /// Returns the path for a backup of `file`. The name includes a hash of the content, so that a
    /// new backup never overwrites the one that the saved record refers to.
    pub fn backup_path(&self, file: &Path, content: &[u8]) -> PathBuf {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let digest = hash(&[file.as_os_str().as_encoded_bytes(), content].concat());
        self.dir
            .join("backups")
            .join(format!("{}-{name}", &digest[..12]))
    }

    /// Records the folders that writing `file` will create, so that uninstall can remove them. Call
    /// this before writing the file.
    pub fn record_new_folders(&mut self, file: &Path) {
        self.folders.extend(disk::missing_folders(file));
    }

    pub fn save(&mut self) -> Result<()> {
        self.record_new_folders(&self.path());
        let json = serde_json::to_vec_pretty(self).map_err(|cause| {
            Error::invalid(
                format!("The install record cannot be written: {cause}."),
                "Use paths that are valid UTF-8.",
            )
        })?;
        disk::write(&self.path(), &json, Readers::Owner)
    }

    /// Removes the folders that we created and that are now empty, and saves the record. If nothing
    /// is installed any more, the record is deleted instead.
    pub fn clean_up_and_save(&mut self) -> Result<()> {
        if self.files.is_empty() {
            disk::remove(&self.path())?;
        }
        // Remove the deepest folders first. `remove_dir` leaves a folder that is not empty.
        let folders = std::mem::take(&mut self.folders).into_iter().rev();
        self.folders = folders
            .filter(|folder| fs::remove_dir(folder).is_err() && folder.exists())
            .collect();
        if self.files.is_empty() {
            Ok(())
        } else {
            self.save()
        }
    }

    fn path(&self) -> PathBuf {
        self.dir.join("install.json")
    }
}
