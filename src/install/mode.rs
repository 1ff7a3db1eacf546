//! Sticky mode: a project's `.claude/agentflow/mode.json`, which keeps Claude Code acting as the leader.

use std::path::{Path, PathBuf};

use chrono::{SecondsFormat, Utc};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::disk::{self, Readers};
use crate::config::text;
use crate::error::Result;

const FILE: &str = ".claude/agentflow/mode.json";
const MAX_BYTES: u64 = 1 << 20;

/// A map rather than a struct, so that keys we do not know survive.
#[derive(Serialize)]
#[serde(transparent)]
pub struct Mode {
    keys: Map<String, Value>,
    #[serde(skip)]
    pub project: PathBuf,
}

impl Mode {
    /// The mode of the project that the host `named`, else of the repository that `current_dir` lies in. A missing or
    /// damaged file means off.
    pub fn of(named: Option<&Path>, current_dir: &Path, home: &Path) -> Self {
        let dir = named.unwrap_or(current_dir);
        // A home that is a repository of dotfiles is not the project of every folder in it.
        let mut above = dir.ancestors().take_while(|folder| *folder != home);
        let has_mode = |folder: &Path| folder.join(FILE).exists();
        let root = above.find(|folder| has_mode(folder) || folder.join(".git").exists());
        let project = root
            .filter(|root| named.is_none() || has_mode(root))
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

    pub fn namespace(&self) -> Option<&str> {
        self.text("namespace_id")
    }

    pub fn dag(&self) -> Option<&str> {
        self.text("dag_id")
    }

    pub fn note(&self) -> Option<&str> {
        self.text("note")
    }

    /// What is not given is dropped.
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

    pub fn turn_off(&mut self) -> Result<()> {
        self.save(false)
    }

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
