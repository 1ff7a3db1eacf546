//! Applies the steps of a plan, one file at a time, and summarizes them for the user.

use std::path::{Path, PathBuf};

use super::disk::{self, Readers};
use super::record::{FileRecord, Record, hash};
use crate::error::{Code, Error, Fault, Result};

/// The planned change to one file.
#[derive(Default)]
pub struct Step {
    /// The path as the user knows it, for messages.
    pub display_path: PathBuf,
    /// The path with symbolic links resolved.
    pub path: PathBuf,
    /// The content at the time of planning. `None` if the file does not exist.
    pub before: Option<Vec<u8>>,
    /// The content after the step. `None` if the file will not exist.
    pub after: Option<Vec<u8>>,
    /// The settings that change, if this is a config file.
    pub keys: Vec<String>,
    /// What the install record will store about the file. `None` removes it from the record.
    pub file_record: Option<FileRecord>,
    /// The content to write to the backup that `file_record` names.
    pub original: Option<Vec<u8>>,
    /// Whether to keep the backup although the record no longer refers to it. This is set when the
    /// backup cannot be restored because the user has edited the file.
    pub keep_backup: bool,
}

/// One line of the report that `install` and `uninstall` print.
pub struct ReportLine {
    pub action: Action,
    /// A file, or the folder of a skill or preset.
    pub path: PathBuf,
    /// The number of files that this line covers.
    pub files: usize,
    /// The settings that changed, if this is a config file.
    pub keys: Vec<String>,
    /// Where the file's previous content was saved.
    pub backup: Option<PathBuf>,
}

/// What happens to a file.
#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Action {
    Create,
    Update,
    Remove,
}

impl Step {
    /// Returns whether the step changes the file.
    pub fn changes(&self) -> bool {
        self.before != self.after
    }

    /// Returns whether the file still has the content that we last wrote.
    pub fn is_unedited(&self) -> bool {
        self.file_record
            .as_ref()
            .zip(self.before.as_ref())
            .is_some_and(|(file_record, bytes)| file_record.written_hash == hash(bytes))
    }

    fn backup(&self) -> Option<&PathBuf> {
        self.file_record.as_ref()?.backup.as_ref()
    }

    /// Applies the step. The order ensures that, even after a crash, the record covers every change
    /// that the file may contain:
    ///
    /// 1. Check that no other program has changed the file since it was read.
    /// 2. Write the backup.
    /// 3. Save the new changes in the record.
    /// 4. Write or remove the file.
    /// 5. Update the record to match the result. If the write failed, restore its earlier entry.
    /// 6. Delete a backup that the record no longer refers to.
    fn apply(&self, record: &mut Record) -> Result<()> {
        let earlier = record.files.get(&self.path).cloned();
        if self.changes() && disk::read(&self.path)? != self.before {
            let message = format!(
                "{} was changed by another program while this command was running.",
                self.display_path.display()
            );
            return Err(Error::new(Code::Busy, message, "Run the command again.")
                .with_fault(Fault::Environment));
        }
        if let Some((backup, original)) = self.backup().zip(self.original.as_ref()) {
            record.record_new_folders(backup);
            disk::write(backup, original, Readers::Owner)?;
        }
        if let Some(file_record) = &self.file_record {
            record.record_new_folders(&self.path);
            record.files.insert(self.path.clone(), file_record.clone());
            record.save()?;
        }
        let outcome = self.write();
        let (kept, discarded) = if outcome.is_ok() {
            (&self.file_record, &earlier)
        } else {
            (&earlier, &self.file_record)
        };
        match kept {
            Some(file_record) => record.files.insert(self.path.clone(), file_record.clone()),
            None => record.files.remove(&self.path),
        };
        let backup = |file_record: &Option<FileRecord>| file_record.as_ref()?.backup.clone();
        if let Some(unused) = backup(discarded)
            .filter(|unused| backup(kept).as_ref() != Some(unused) && !self.keep_backup)
        {
            record.save()?;
            disk::remove(&unused)?;
        }
        outcome
    }

    fn write(&self) -> Result<()> {
        // A new config file is private, because hosts later store credentials in it.
        let is_config = self
            .file_record
            .as_ref()
            .is_some_and(|file_record| file_record.format.is_some());
        let readers = if is_config {
            Readers::Owner
        } else {
            Readers::Anyone
        };
        match &self.after {
            _ if !self.changes() => Ok(()),
            Some(bytes) => disk::write(&self.path, bytes, readers),
            None => disk::remove(&self.path),
        }
    }
}

/// Applies the steps that change a file or its record, and stops at the first failure.
pub fn apply(steps: &[Step], record: &mut Record) -> Result<()> {
    let is_pending =
        |step: &&Step| step.changes() || record.files.get(&step.path) != step.file_record.as_ref();
    let pending: Vec<&Step> = steps.iter().filter(is_pending).collect();
    if pending.is_empty() {
        return Ok(());
    }
    let outcome = pending.iter().try_for_each(|step| step.apply(record));
    outcome.and(record.clean_up_and_save())
}

/// Summarizes the steps for the user. The files of one skill or preset share a line, unless they
/// were backed up.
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
            &step.display_path
        } else {
            skill_or_preset_folder(&step.display_path)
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

/// Returns the folder of the skill or preset that contains `file`, or else `file` itself.
fn skill_or_preset_folder(file: &Path) -> &Path {
    let is_skill_or_preset = |folder: &&Path| {
        folder.ends_with("skills/agentflow")
            || folder
                .parent()
                .is_some_and(|parent| parent.ends_with(".agent-presets"))
    };
    file.ancestors().find(is_skill_or_preset).unwrap_or(file)
}
