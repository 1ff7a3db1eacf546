//! Sticky mode, in which a hook reminds Claude Code at every prompt to act as the leader. The
//! setting is stored for each project in `.claude/agentflow/mode.json`.

use std::path::{Path, PathBuf};

use chrono::{SecondsFormat, Utc};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::disk::{self, Readers};
use crate::config::text;
use crate::error::Result;

const FILE: &str = ".claude/agentflow/mode.json";
const MAX_BYTES: u64 = 1 << 20;

/// A project's sticky mode setting.
#[derive(Serialize)]
#[serde(transparent)]
pub struct Mode {
    /// The content of the file. It is a map and not a struct so that unknown keys are preserved.
    keys: Map<String, Value>,
    /// The project's root folder.
    #[serde(skip)]
    pub project: PathBuf,
}

impl Mode {
    /// Loads the mode of the project folder that the host reported (`host_project`), or else of the
    /// repository that contains `current_dir`. A missing or damaged file means that the mode is
    /// off.
    pub fn load(host_project: Option<&Path>, current_dir: &Path, home: &Path) -> Self {
        let dir = host_project.unwrap_or(current_dir);
        // Stop below the home directory. It may be a repository of dotfiles, which is not the
        // project of every folder under it.
        let mut ancestors = dir.ancestors().take_while(|folder| *folder != home);
        let has_mode = |folder: &Path| folder.join(FILE).exists();
        let root = ancestors.find(|folder| has_mode(folder) || folder.join(".git").exists());
        let project = root
            .filter(|root| host_project.is_none() || has_mode(root))
            .unwrap_or(dir);
        let stored = text::read_file(&project.join(FILE), MAX_BYTES).ok();
        let mut keys: Map<_, _> = stored
            .and_then(|text| serde_json::from_str(&text).ok())
            .unwrap_or_default();
        keys.entry("enabled").or_insert(json!(false));
        Self {
            keys,
            project: project.to_owned(),
        }
    }

    pub fn path(&self) -> PathBuf {
        self.project.join(FILE)
    }

    pub fn is_on(&self) -> bool {
        self.keys["enabled"] == true
    }

    /// Returns the id of the project that the user chose with `--namespace`.
    pub fn namespace(&self) -> Option<&str> {
        self.text("namespace_id")
    }

    /// Returns the id of the DAG that the user chose with `--dag`.
    pub fn dag(&self) -> Option<&str> {
        self.text("dag_id")
    }

    /// Returns the user's reminder, which is added to every prompt.
    pub fn note(&self) -> Option<&str> {
        self.text("note")
    }

    /// Turns the mode on and saves it. An argument that is `None` or blank clears the stored value.
    pub fn turn_on(
        &mut self,
        namespace: Option<String>,
        dag: Option<String>,
        note: Option<String>,
    ) -> Result<()> {
        for (key, given) in [("namespace_id", namespace), ("dag_id", dag), ("note", note)] {
            match given.filter(|text| !text.trim().is_empty()) {
                Some(text) => self.keys.insert(key.into(), json!(text)),
                None => self.keys.shift_remove(key),
            };
        }
        self.save(true)
    }

    /// Turns the mode off and saves it.
    pub fn turn_off(&mut self) -> Result<()> {
        self.save(false)
    }

    /// Returns the value of `key` if it is a non-blank string.
    fn text(&self, key: &str) -> Option<&str> {
        self.keys
            .get(key)?
            .as_str()
            .filter(|text| !text.trim().is_empty())
    }

    fn save(&mut self, enabled: bool) -> Result<()> {
        let now = json!(Utc::now().to_rfc3339_opts(SecondsFormat::Millis, true));
        let project = json!(self.project.to_string_lossy());
        let fields = [
            ("enabled", json!(enabled)),
            ("version", json!(1)),
            ("project_dir", project),
            ("updated_at", now.clone()),
        ];
        self.keys
            .extend(fields.map(|(key, value)| (key.to_owned(), value)));
        if enabled {
            self.keys.entry("enabled_at").or_insert(now);
        } else {
            self.keys.shift_remove("enabled_at");
        }
        disk::write(
            &self.path(),
            format!("{:#}\n", json!(self.keys)).as_bytes(),
            Readers::Anyone,
        )
    }
}
