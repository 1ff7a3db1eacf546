//! Works out every file change of one host's install or uninstall before any of them is made. An
//! error during planning therefore leaves all files unchanged.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::config_editor::{self, ConfigEditor};
use super::disk;
use super::format::{Document, Format};
use super::record::{FileRecord, Installation, Record, hash};
use super::step::Step;
use crate::error::{Code, Error, Result};

/// The changes that one installation needs, with one [`Step`] for each file.
pub struct Plan<'a> {
    installation: &'a Installation,
    /// What earlier installs wrote.
    record: &'a Record,
    /// Whether to overwrite skill files that were edited or that we did not write.
    replace_skill: bool,
    steps: Vec<Step>,
    notes: Vec<String>,
}

impl<'a> Plan<'a> {
    pub fn new(installation: &'a Installation, record: &'a Record, replace_skill: bool) -> Self {
        Self {
            installation,
            record,
            replace_skill,
            steps: Vec::new(),
            notes: Vec::new(),
        }
    }

    /// Returns whether this host has not been installed in this scope before.
    pub fn is_first_install(&self) -> bool {
        self.record.files_of(self.installation).next().is_none()
    }

    /// Adds a message for the user to the report.
    pub fn note(&mut self, note: impl Into<String>) {
        self.notes.push(note.into());
    }

    /// Plans to write a file that agentflow owns entirely, such as a part of the skill. Fails if
    /// that would overwrite someone else's content, unless `--replace-skill` was given.
    pub fn file(&mut self, path: &Path, content: &[u8]) -> Result<()> {
        let mut step = self.unchanged_step(path)?;
        if step.before.as_deref() != Some(content) {
            let written_by_us = step.is_unedited();
            if step.before.is_some() && !written_by_us && !self.replace_skill {
                let cause = if step.file_record.is_some() {
                    "has been edited"
                } else {
                    "already exists, and was not written by `agentflow install`"
                };
                let hint = "Add --replace-skill to overwrite it. `agentflow uninstall` will \
                    restore your version.";
                return Err(Error::new(
                    Code::AlreadyExists,
                    format!("{} {cause}.", path.display()),
                    hint,
                ));
            }
            let original = if written_by_us || step.before.is_none() {
                read_backup(&step)?
            } else {
                step.before.clone()
            };
            self.write(&mut step, content.to_vec(), original, None, Vec::new());
        }
        self.steps.push(step);
        Ok(())
    }

    /// Plans to edit one of the user's config files. `change` merges our settings into it.
    pub fn config(
        &mut self,
        path: &Path,
        format: Format,
        change: impl FnOnce(&mut ConfigEditor) -> Result<()>,
    ) -> Result<()> {
        let mut step = self.unchanged_step(path)?;
        let document = Document::parse(step.before.as_deref().unwrap_or_default(), format, path)?;
        let earlier = step
            .file_record
            .as_ref()
            .map(|file_record| file_record.edits.clone())
            .unwrap_or_default();
        let mut editor =
            ConfigEditor::new(document.value.clone(), path.display().to_string(), earlier);
        change(&mut editor)?;
        let (value, edits) = editor.finish();
        if value != document.value {
            step.keys = changed_keys(&document.value, &value);
            let original = content_without_our_changes(&step)?;
            self.write(
                &mut step,
                document.render_with(&value)?,
                original,
                Some(format),
                edits,
            );
        }
        self.steps.push(step);
        Ok(())
    }

    /// Returns the steps and the notes. Files that an earlier install wrote and that this plan does
    /// not include are reverted. Fails if a file that must change is read-only.
    pub fn finish(mut self) -> Result<(Vec<Step>, Vec<String>)> {
        let planned: BTreeSet<PathBuf> = self.steps.iter().map(|step| step.path.clone()).collect();
        for path in self
            .record
            .files_of(self.installation)
            .filter(|path| !planned.contains(*path))
        {
            self.revert(path)?;
        }
        for step in self.steps.iter().filter(|step| step.changes()) {
            disk::check_writable(&step.path)?;
        }
        Ok((self.steps, self.notes))
    }

    /// Plans to undo this installation's changes to `path`. The file is left as it is if another
    /// installation still uses it, or if it is a skill file that the user has edited.
    fn revert(&mut self, path: &Path) -> Result<()> {
        let mut step = self.unchanged_step(path)?;
        let Some(file_record) = &mut step.file_record else {
            return Ok(());
        };
        file_record.owners.remove(self.installation);
        if file_record.owners.is_empty() {
            let format = file_record.format;
            let backup = file_record.backup.clone();
            step.after = content_without_our_changes(&step)?;
            if let (Some(format), Some(before), Some(after)) = (format, &step.before, &step.after) {
                let value =
                    |bytes| Document::parse(bytes, format, path).map(|document| document.value);
                step.keys = changed_keys(&value(before)?, &value(after)?);
            } else if format.is_none() && step.before.is_some() && !step.changes() {
                self.note(format!("Kept {}, which has been edited.", path.display()));
                self.notes.extend(backup.map(|backup| {
                    format!(
                        "The version from before the install is saved in {}.",
                        backup.display()
                    )
                }));
                step.keep_backup = true;
            }
            step.file_record = None;
        }
        self.steps.push(step);
        Ok(())
    }

    /// Reads the file, and returns a step that leaves its content unchanged.
    fn unchanged_step(&self, display_path: &Path) -> Result<Step> {
        let path = disk::resolve(display_path);
        let mut file_record = self.record.files.get(&path).cloned();
        if let Some(file_record) = &mut file_record {
            file_record.owners.insert(self.installation.clone());
        }
        let before = disk::read(&path)?;
        Ok(Step {
            display_path: display_path.to_owned(),
            path,
            after: before.clone(),
            before,
            file_record,
            ..Step::default()
        })
    }

    /// Makes `step` write `content`, and back up `original`, which is the file without our changes.
    fn write(
        &self,
        step: &mut Step,
        content: Vec<u8>,
        original: Option<Vec<u8>>,
        format: Option<Format>,
        edits: Vec<config_editor::Edit>,
    ) {
        let owners = step.file_record.take().map_or_else(
            || [self.installation.clone()].into(),
            |file_record| file_record.owners,
        );
        let backup = original
            .as_ref()
            .map(|original| self.record.backup_path(&step.path, original));
        step.file_record = Some(FileRecord {
            owners,
            written_hash: hash(&content),
            backup,
            format,
            edits,
        });
        step.after = Some(content);
        step.original = original;
    }
}

/// Returns the content of the file's backup, if there is one.
fn read_backup(step: &Step) -> Result<Option<Vec<u8>>> {
    step.file_record
        .as_ref()
        .and_then(|file_record| file_record.backup.as_deref())
        .map_or(Ok(None), disk::read)
}

/// Returns the content that the file would have without our changes, or `None` if the file would
/// not exist.
fn content_without_our_changes(step: &Step) -> Result<Option<Vec<u8>>> {
    let Some(file_record) = &step.file_record else {
        return Ok(step.before.clone());
    };
    let backup = read_backup(step)?;
    let backup_lost = file_record.backup.is_some() && backup.is_none();
    match (file_record.format, &step.before) {
        // A file that we own entirely: keep it if the user has edited it, or else use the backup.
        (None, Some(_)) if !step.is_unedited() => Ok(step.before.clone()),
        (None, _) => Ok(backup),
        // A config file that the user has deleted stays deleted.
        (Some(_), None) => Ok(None),
        // A config file that has not changed since we wrote it: use the backup.
        (Some(_), Some(_)) if step.is_unedited() && !backup_lost => Ok(backup),
        // Otherwise undo only our edits. If we created the file and nothing is left, remove it.
        (Some(format), Some(current)) => {
            let document = Document::parse(current, format, &step.display_path)?;
            let mut value = document.value.clone();
            config_editor::undo(&mut value, &file_record.edits);
            let bytes = document.render_with(&value)?;
            let is_empty = bytes.iter().all(|byte| b"{}[] \r\n".contains(byte));
            Ok(Some(bytes).filter(|_| !is_empty || file_record.backup.is_some()))
        }
    }
}

/// Returns the dotted paths of the settings that differ, for the report. An entry with a `command`
/// is reported as a whole.
fn changed_keys(old: &Value, new: &Value) -> Vec<String> {
    let keys = [new, old]
        .into_iter()
        .filter_map(Value::as_object)
        .flat_map(|map| map.keys());
    let mut names = Vec::new();
    for key in keys
        .collect::<BTreeSet<_>>()
        .into_iter()
        .filter(|key| old[key] != new[key])
    {
        let old = &old[key];
        let new = &new[key];
        let is_entry = old.get("command").or(new.get("command")).is_some();
        match changed_keys(old, new) {
            inner if is_entry || inner.is_empty() => names.push(key.clone()),
            inner => names.extend(inner.iter().map(|name| format!("{key}.{name}"))),
        }
    }
    names
}
