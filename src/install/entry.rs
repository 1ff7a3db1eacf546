//! A host's entry for the agentflow server. All hosts spell `command`, `args` and `env` alike.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::Setup;
use super::draft::Draft;
use crate::config::host::{expand, find_program, same_file};
use crate::error::{Code, Error, Result};

const DATABASE_VARIABLE: &str = "AGENTFLOW_DB_PATH";

/// Checks and set-up commands run inside a call, which hosts would give up on after a minute.
pub const TOOL_TIMEOUT_SECONDS: u64 = 3600;

/// An entry as found in a host's config.
pub struct Entry {
    pub file: PathBuf,
    /// Empty if the entry starts no program.
    pub command: String,
    pub serves_stdio: bool,
    pub database: Option<PathBuf>,
    /// An entry with a URL, which reaches `agentflow serve`.
    pub remote: bool,
    /// It lies in a file that may have come with the repository.
    pub from_project: bool,
}

impl Entry {
    pub fn read(file: &Path, entry: &Value) -> Option<Self> {
        entry.is_object().then(|| Self {
            file: file.to_owned(),
            command: expand(entry["command"].as_str().unwrap_or_default()),
            serves_stdio: entry["args"].as_array().is_some_and(|args| args.contains(&json!("stdio"))),
            database: entry["env"][DATABASE_VARIABLE]
                .as_str()
                .filter(|path| !path.is_empty())
                .map(|path| expand(path).into()),
            remote: entry["url"].is_string(),
            from_project: false,
        })
    }

    /// Why a host in `dir` could not start the server, if so.
    pub fn fault(&self, dir: &Path) -> Option<String> {
        let file = self.file.display();
        if self.remote {
            None
        } else if find_program(&self.command, dir).is_none() {
            Some(format!("The entry in {file} starts {:?}, which is no program here.", self.command))
        } else {
            (!self.serves_stdio).then(|| format!("The entry in {file} lacks the argument \"stdio\"."))
        }
    }

    pub fn starts(&self, binary: &Path, dir: &Path) -> bool {
        self.serves_stdio && find_program(&self.command, dir).is_some_and(|program| same_file(&program, binary))
    }
}

impl Setup<'_> {
    /// Sets the entry at `keys`; `defaults` are the host's own keys.
    pub(super) fn set_entry(&self, draft: &mut Draft, keys: &[&str], defaults: Value) -> Result<()> {
        let entry = self.entry(draft.get(keys), draft.is_ours(keys), draft.name(), defaults)?;
        draft.set(keys, entry)
    }

    /// The entry to write. One that is `ours`, or starts this binary, keeps what the user tuned in it.
    pub(super) fn entry(&self, found: Option<&Value>, ours: bool, file: &str, defaults: Value) -> Result<Value> {
        let read = |found: &Value| Entry::read(Path::new(file), found);
        let starts_us = |found| read(found).is_some_and(|entry| entry.starts(&self.binary, &self.site.dir));
        let mut entry = match found {
            Some(found) if ours || starts_us(found) => found.clone(),
            Some(found) if !self.site.options.replace_mcp => {
                let runs = found.get("command").map(|command| format!(" (it starts {command})")).unwrap_or_default();
                let message = format!("{file} already has another server named agentflow{runs}.");
                let hint = "Add --replace-mcp to replace it; `agentflow uninstall` brings it back.";
                return Err(Error::new(Code::AlreadyExists, message, hint));
            }
            _ => json!({}),
        };
        entry["command"] = json!(self.binary.to_string_lossy());
        if !read(&entry).is_some_and(|entry| entry.serves_stdio) {
            entry["args"] = json!(["stdio"]);
        }
        for (key, value) in defaults.as_object().into_iter().flatten() {
            if entry[key].is_null() {
                entry[key] = value.clone();
            }
        }
        if !entry["env"].is_object() {
            entry["env"] = json!({});
        }
        // Hosts pass on different parts of the environment, so only a path in the entry gives them all one database.
        entry["env"][DATABASE_VARIABLE] = json!(self.database.to_string_lossy());
        Ok(entry)
    }
}
