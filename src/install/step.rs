//! One file's part in a plan, and carrying a plan out.

use std::path::{Path, PathBuf};

use super::disk::{self, Readers};
use super::record::{Record, Touched, hash};
use crate::error::{Code, Error, Result};

#[derive(Default)]
pub struct Step {
    /// As the user knows it; `path` has its links resolved.
    pub shown: PathBuf,
    pub path: PathBuf,
    pub before: Option<Vec<u8>>,
    pub after: Option<Vec<u8>>,
    /// The settings that change, if this is a config file.
    pub keys: Vec<String>,
    /// What the record will say of the file.
    pub touched: Option<Touched>,
    /// What to put in the backup that `touched` names.
    pub original: Option<Vec<u8>>,
    /// The backup outlives the record, as it could not be put back.
    pub keep_backup: bool,
}

/// A line of the report.
pub struct ReportLine {
    pub action: Action,
    /// A file, or the folder of a skill or preset.
    pub path: PathBuf,
    pub files: usize,
    pub keys: Vec<String>,
    pub backup: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Action {
    Create,
    Update,
    Remove,
}

impl Step {
    pub fn changes(&self) -> bool {
        self.before != self.after
    }

    pub fn is_as_written(&self) -> bool {
        self.touched
            .as_ref()
            .zip(self.before.as_ref())
            .is_some_and(|(touched, bytes)| touched.written == hash(bytes))
    }

    fn backup(&self) -> Option<&PathBuf> {
        self.touched.as_ref()?.backup.as_ref()
    }

    /// The record holds our changes for as long as the file might: it is saved before they are made, and drops them
    /// only after they are gone.
    fn apply(&self, record: &mut Record) -> Result<()> {
        let earlier = record.files.get(&self.path).cloned();
        if self.changes() && disk::read(&self.path)? != self.before {
            let message = format!(
                "{} was changed by another program just now.",
                self.shown.display()
            );
            return Err(Error::new(Code::Busy, message, "Run the command again."));
        }
        if let Some((backup, original)) = self.backup().zip(self.original.as_ref()) {
            record.note_folders(backup);
            disk::write(backup, original, Readers::Owner)?;
        }
        if let Some(touched) = &self.touched {
            record.note_folders(&self.path);
            record.files.insert(self.path.clone(), touched.clone());
            record.save()?;
        }
        let outcome = self.write();
        let (kept, other) = if outcome.is_ok() {
            (&self.touched, &earlier)
        } else {
            (&earlier, &self.touched)
        };
        match kept {
            Some(touched) => record.files.insert(self.path.clone(), touched.clone()),
            None => record.files.remove(&self.path),
        };
        let backup = |touched: &Option<Touched>| touched.as_ref()?.backup.clone();
        if let Some(unused) = backup(other)
            .filter(|unused| backup(kept).as_ref() != Some(unused) && !self.keep_backup)
        {
            record.save()?;
            disk::remove(&unused)?;
        }
        outcome
    }

    fn write(&self) -> Result<()> {
        // Hosts go on to keep credentials in their config files.
        let is_config = self
            .touched
            .as_ref()
            .is_some_and(|touched| touched.format.is_some());
        match &self.after {
            _ if !self.changes() => Ok(()),
            Some(bytes) => disk::write(
                &self.path,
                bytes,
                if is_config {
                    Readers::Owner
                } else {
                    Readers::Anyone
                },
            ),
            None => disk::remove(&self.path),
        }
    }
}

pub fn apply(steps: &[Step], record: &mut Record) -> Result<()> {
    let due =
        |step: &&Step| step.changes() || record.files.get(&step.path) != step.touched.as_ref();
    let due: Vec<&Step> = steps.iter().filter(due).collect();
    if due.is_empty() {
        return Ok(());
    }
    let outcome = due.iter().try_for_each(|step| step.apply(record));
    outcome.and(record.tidy())
}

pub fn describe(steps: &[Step]) -> Vec<ReportLine> {
    let mut changes: Vec<ReportLine> = Vec::new();
    for step in steps.iter().filter(|step| step.changes()) {
        let action = match (&step.before, &step.after) {
            (None, _) => Action::Create,
            (_, None) => Action::Remove,
            _ => Action::Update,
        };
        let backup = step
            .backup()
            .filter(|_| step.original == step.before)
            .cloned();
        let path = if backup.is_some() {
            &step.shown
        } else {
            pack_folder(&step.shown)
        };
        match changes
            .iter_mut()
            .find(|change| change.action == action && change.path == path)
        {
            Some(change) => change.files += 1,
            None => changes.push(ReportLine {
                action,
                path: path.to_owned(),
                files: 1,
                keys: step.keys.clone(),
                backup,
            }),
        }
    }
    changes
}

/// The skill or preset that a file is part of, else the file itself.
fn pack_folder(file: &Path) -> &Path {
    let is_pack = |folder: &&Path| {
        folder.ends_with("skills/agentflow")
            || folder
                .parent()
                .is_some_and(|parent| parent.ends_with(".agent-presets"))
    };
    file.ancestors().find(is_pack).unwrap_or(file)
}
