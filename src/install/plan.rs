//! Everything one host's install or uninstall would do, worked out before any of it is done.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::disk;
use super::draft::{self, Draft};
use super::format::{Document, Format};
use super::record::{Installation, Record, Touched, hash};
use super::step::Step;
use crate::error::{Code, Error, Result};

pub struct Plan<'a> {
    target: &'a Installation,
    record: &'a Record,
    replace_skill: bool,
    steps: Vec<Step>,
    notes: Vec<String>,
}

impl<'a> Plan<'a> {
    pub fn new(target: &'a Installation, record: &'a Record, replace_skill: bool) -> Self {
        Self {
            target,
            record,
            replace_skill,
            steps: Vec::new(),
            notes: Vec::new(),
        }
    }

    pub fn is_first_install(&self) -> bool {
        self.record.files_of(self.target).next().is_none()
    }

    pub fn note(&mut self, note: impl Into<String>) {
        self.notes.push(note.into());
    }

    /// A file that is ours as a whole.
    pub fn file(&mut self, path: &Path, content: &[u8]) -> Result<()> {
        let mut step = self.unchanged(path)?;
        if step.before.as_deref() != Some(content) {
            let ours = step.is_as_written();
            if step.before.is_some() && !ours && !self.replace_skill {
                let cause = if step.touched.is_some() {
                    "has been edited"
                } else {
                    "is not from `agentflow install`"
                };
                let hint =
                    "Add --replace-skill to overwrite it; `agentflow uninstall` brings it back.";
                return Err(Error::new(
                    Code::AlreadyExists,
                    format!("{} {cause}.", path.display()),
                    hint,
                ));
            }
            let original = if ours || step.before.is_none() {
                backup_of(&step)?
            } else {
                step.before.clone()
            };
            self.write(&mut step, content.to_vec(), original, None, Vec::new());
        }
        self.steps.push(step);
        Ok(())
    }

    /// A file of the user's, into which `change` merges our settings.
    pub fn config(
        &mut self,
        path: &Path,
        format: Format,
        change: impl FnOnce(&mut Draft) -> Result<()>,
    ) -> Result<()> {
        let mut step = self.unchanged(path)?;
        let document = Document::parse(step.before.as_deref().unwrap_or_default(), format, path)?;
        let earlier = step
            .touched
            .as_ref()
            .map(|touched| touched.edits.clone())
            .unwrap_or_default();
        let mut draft = Draft::new(document.value.clone(), path.display().to_string(), earlier);
        change(&mut draft)?;
        let (value, edits) = draft.finish();
        if value != document.value {
            step.keys = changed_keys(&document.value, &value);
            let original = without_us(&step)?;
            self.write(
                &mut step,
                document.holding(&value)?,
                original,
                Some(format),
                edits,
            );
        }
        self.steps.push(step);
        Ok(())
    }

    /// The steps and notes. Whatever an earlier install wrote and this plan has not asked for is taken back.
    pub fn finish(mut self) -> Result<(Vec<Step>, Vec<String>)> {
        let wanted: BTreeSet<PathBuf> = self.steps.iter().map(|step| step.path.clone()).collect();
        for path in self
            .record
            .files_of(self.target)
            .filter(|path| !wanted.contains(*path))
        {
            self.take_back(path)?;
        }
        for step in self.steps.iter().filter(|step| step.changes()) {
            disk::check_writable(&step.path)?;
        }
        Ok((self.steps, self.notes))
    }

    fn take_back(&mut self, path: &Path) -> Result<()> {
        let mut step = self.unchanged(path)?;
        let Some(touched) = &mut step.touched else {
            return Ok(());
        };
        touched.owners.remove(self.target);
        if touched.owners.is_empty() {
            let (format, backup) = (touched.format, touched.backup.clone());
            step.after = without_us(&step)?;
            if let (Some(format), Some(before), Some(after)) = (format, &step.before, &step.after) {
                let value =
                    |bytes| Document::parse(bytes, format, path).map(|document| document.value);
                step.keys = changed_keys(&value(before)?, &value(after)?);
            } else if format.is_none() && step.before.is_some() && !step.changes() {
                self.note(format!("Kept {}, which has been edited.", path.display()));
                self.notes.extend(
                    backup.map(|backup| format!("The file it replaced is {}.", backup.display())),
                );
                step.keep_backup = true;
            }
            step.touched = None;
        }
        self.steps.push(step);
        Ok(())
    }

    fn unchanged(&self, shown: &Path) -> Result<Step> {
        let path = disk::resolve(shown);
        let mut touched = self.record.files.get(&path).cloned();
        if let Some(touched) = &mut touched {
            touched.owners.insert(self.target.clone());
        }
        let before = disk::read(&path)?;
        Ok(Step {
            shown: shown.to_owned(),
            path,
            after: before.clone(),
            before,
            touched,
            ..Step::default()
        })
    }

    fn write(
        &self,
        step: &mut Step,
        content: Vec<u8>,
        original: Option<Vec<u8>>,
        format: Option<Format>,
        edits: Vec<draft::Edit>,
    ) {
        let owners = step
            .touched
            .take()
            .map_or_else(|| [self.target.clone()].into(), |touched| touched.owners);
        let backup = original
            .as_ref()
            .map(|original| self.record.backup_path(&step.path, original));
        step.touched = Some(Touched {
            owners,
            written: hash(&content),
            backup,
            format,
            edits,
        });
        (step.after, step.original) = (Some(content), original);
    }
}

fn backup_of(step: &Step) -> Result<Option<Vec<u8>>> {
    step.touched
        .as_ref()
        .and_then(|touched| touched.backup.as_deref())
        .map_or(Ok(None), disk::read)
}

/// The file as it would be had we never touched it: its old bytes, unless it has changed since we wrote it.
fn without_us(step: &Step) -> Result<Option<Vec<u8>>> {
    let Some(touched) = &step.touched else {
        return Ok(step.before.clone());
    };
    let backup = backup_of(step)?;
    let backup_lost = touched.backup.is_some() && backup.is_none();
    match (touched.format, &step.before) {
        (None, Some(_)) if !step.is_as_written() => Ok(step.before.clone()),
        (None, _) => Ok(backup),
        (Some(_), None) => Ok(None),
        (Some(_), Some(_)) if step.is_as_written() && !backup_lost => Ok(backup),
        (Some(format), Some(current)) => {
            let document = Document::parse(current, format, &step.shown)?;
            let mut value = document.value.clone();
            draft::undo(&mut value, &touched.edits);
            let bytes = document.holding(&value)?;
            let hollow = bytes.iter().all(|byte| b"{}[] \r\n".contains(byte));
            Ok(Some(bytes).filter(|_| !hollow || touched.backup.is_some()))
        }
    }
}

/// The dotted names of what differs, down to an entry that has a command.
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
        let (old, new) = (&old[key], &new[key]);
        let is_entry = old.get("command").or(new.get("command")).is_some();
        match changed_keys(old, new) {
            inner if is_entry || inner.is_empty() => names.push(key.clone()),
            inner => names.extend(inner.iter().map(|name| format!("{key}.{name}"))),
        }
    }
    names
}
