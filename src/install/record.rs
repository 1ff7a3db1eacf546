//! What `install` changed, kept so that `uninstall` takes back that and no more.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::disk::{self, Readers};
use super::draft::Edit;
use super::format::Format;
use crate::error::{Code, Error, Result};

/// One install: a host, for the user or for one project.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Installation {
    host: String,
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

#[derive(Default, Serialize, Deserialize)]
pub struct Record {
    #[serde(skip)]
    dir: PathBuf,
    /// By resolved path.
    pub files: BTreeMap<PathBuf, Touched>,
    /// The folders we created.
    folders: BTreeSet<PathBuf>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Touched {
    /// More than one where hosts share a skills folder.
    pub owners: BTreeSet<Installation>,
    /// The hash of what we wrote last.
    pub written: String,
    /// Holds the file as it is without us. `None` if there was no file.
    pub backup: Option<PathBuf>,
    /// `None` for a file that is ours as a whole.
    pub format: Option<Format>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub edits: Vec<Edit>,
}

pub fn hash(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

impl Record {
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
                "Delete it; earlier installs must then be removed by hand.",
            )
        })?;
        // A file may have been moved behind a link since.
        record.files = stored
            .files
            .into_iter()
            .map(|(path, touched)| (disk::resolve(&path), touched))
            .collect();
        record.folders = stored.folders;
        Ok(record)
    }

    pub fn files_of<'a>(&'a self, target: &'a Installation) -> impl Iterator<Item = &'a PathBuf> {
        self.files
            .iter()
            .filter(|(_, touched)| touched.owners.contains(target))
            .map(|(path, _)| path)
    }

    pub fn has(&self, host: &str, project: Option<&Path>) -> bool {
        self.files_of(&Installation::new(host, project))
            .next()
            .is_some()
    }

    /// Named by content, so that a new backup never overwrites the one the saved record points at.
    pub fn backup_path(&self, file: &Path, content: &[u8]) -> PathBuf {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let mark = hash(&[file.as_os_str().as_encoded_bytes(), content].concat());
        self.dir
            .join("backups")
            .join(format!("{}-{name}", &mark[..12]))
    }

    /// Call before writing `file`, so that the folders made for it are removed with it.
    pub fn note_folders(&mut self, file: &Path) {
        self.folders.extend(disk::missing_folders(file));
    }

    pub fn save(&mut self) -> Result<()> {
        self.note_folders(&self.path());
        let json = serde_json::to_vec_pretty(self).map_err(|cause| {
            Error::invalid(
                format!("The install cannot be recorded: {cause}."),
                "Use paths that are valid UTF-8.",
            )
        })?;
        disk::write(&self.path(), &json, Readers::Owner)
    }

    /// Saves, and removes the folders of ours that are empty now; with nothing installed, the record too.
    pub fn tidy(&mut self) -> Result<()> {
        if self.files.is_empty() {
            disk::remove(&self.path())?;
        }
        // Deepest first. Removal fails, as it should, for a folder that holds anything.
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
