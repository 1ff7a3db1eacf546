//! What a row of the table says of a host, and what follows from it.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::config::host::{HostEnv, find_program};
use crate::error::{Error, Result};
use crate::install::draft::Draft;
use crate::install::entry::{Entry, Spelling};
use crate::install::format::{Document, Format};
use crate::install::pack;
use crate::install::plan::Plan;
use crate::install::setup::Setup;
use crate::ops::health::Finding;

pub struct Host {
    /// As commands and the install's record spell it.
    pub name: &'static str,
    pub title: &'static str,
    pub(super) programs: &'static [&'static str],
    pub(super) wiring: Wiring,
    pub has_project_scope: bool,
    /// Its server sees the variables of the shell that started it.
    pub passes_environment: bool,
    /// What the doctor finds in a project, beyond the entry and the skill.
    pub check: fn(&HostEnv, &Path) -> Vec<Finding>,
}

pub(super) enum Wiring {
    /// An entry in a settings file, and the skill in the folder that such hosts share.
    File(SettingsFile),
    Own {
        has_files: fn(&HostEnv) -> bool,
        plan: fn(&mut Plan, &Setup) -> Result<()>,
        entry: fn(&HostEnv, &Path) -> Result<Option<Entry>>,
        skills_dir: fn(&HostEnv, Option<&Path>) -> PathBuf,
    },
}

pub(super) struct SettingsFile {
    /// Where the host keeps the user's settings.
    pub folder: fn(&HostEnv) -> PathBuf,
    /// The names that the file may have, the strongest first.
    pub names: &'static [&'static str],
    pub project_folder: &'static str,
    /// If a project's file has other names than the user's.
    pub project_names: Option<&'static [&'static str]>,
    pub format: Format,
    /// The key that holds the servers.
    pub servers: &'static str,
    pub spelling: Spelling,
    /// The host's own keys in the entry. The user's values win.
    pub defaults: fn(&Setup) -> Value,
    pub tune_entry: fn(&mut Value),
    /// Sets the permissions that lie outside the entry, and gives notes for the user.
    pub permit: fn(&mut Draft, &Setup) -> Result<Vec<String>>,
}

impl Host {
    pub(super) const USUAL: Self = Self {
        name: "",
        title: "",
        programs: &[],
        wiring: Wiring::File(SettingsFile::USUAL),
        has_project_scope: true,
        passes_environment: false,
        check: |_, _| Vec::new(),
    };

    /// Whether it has left its files, or is on `PATH`.
    pub fn is_present(&self, env: &HostEnv) -> bool {
        let has_files = match &self.wiring {
            Wiring::File(settings) => (settings.folder)(env).exists(),
            Wiring::Own { has_files, .. } => has_files(env),
        };
        has_files
            || self
                .programs
                .iter()
                .any(|program| find_program(program, &env.home).is_some())
    }

    /// The server entry that the host would use in `project`.
    pub fn entry(&self, env: &HostEnv, project: &Path) -> Result<Option<Entry>> {
        let settings = match &self.wiring {
            Wiring::File(settings) => settings,
            Wiring::Own { entry, .. } => return entry(env, project),
        };
        let users = settings.paths(env, None);
        for path in settings.paths(env, Some(project)).iter().chain(&users) {
            if let Some(entry) = settings.entry_in(path)? {
                return Ok(Some(Entry {
                    from_project: !users.contains(path),
                    ..entry
                }));
            }
        }
        Ok(None)
    }

    pub(in crate::install) fn skills_dir(&self, env: &HostEnv, project: Option<&Path>) -> PathBuf {
        match &self.wiring {
            Wiring::File(_) => project.unwrap_or(&env.home).join(".agents/skills"),
            Wiring::Own { skills_dir, .. } => skills_dir(env, project),
        }
    }

    pub(in crate::install) fn plan(&self, plan: &mut Plan, setup: &Setup) -> Result<()> {
        let (env, project) = (setup.site.env, setup.site.project());
        if project.is_some() && !self.has_project_scope {
            let hint = format!("Run `agentflow install {}`.", self.name);
            return Err(Error::invalid(
                format!("{} has no servers per project.", self.title),
                hint,
            ));
        }
        match &self.wiring {
            Wiring::File(settings) => settings.plan(plan, setup)?,
            Wiring::Own { plan: own, .. } => own(plan, setup)?,
        }
        pack::add_skill(plan, &self.skills_dir(env, project))
    }
}

impl SettingsFile {
    pub const USUAL: Self = Self {
        folder: |env| env.home.clone(),
        names: &[],
        project_folder: "",
        project_names: None,
        format: Format::Jsonc,
        servers: "mcpServers",
        spelling: Spelling::Usual,
        defaults: |_| json!({}),
        tune_entry: |_| {},
        permit: |_, _| Ok(Vec::new()),
    };

    fn paths(&self, env: &HostEnv, project: Option<&Path>) -> Vec<PathBuf> {
        let (folder, names) = match project {
            Some(root) => (
                root.join(self.project_folder),
                self.project_names.unwrap_or(self.names),
            ),
            None => ((self.folder)(env), self.names),
        };
        names.iter().map(|name| folder.join(name)).collect()
    }

    fn entry_in(&self, path: &Path) -> Result<Option<Entry>> {
        Ok(self.spelling.read(
            path,
            &Document::read(path, self.format)?.value[self.servers]["agentflow"],
        ))
    }

    /// Writes to the file that has an entry already, else to one that exists.
    fn plan(&self, plan: &mut Plan, setup: &Setup) -> Result<()> {
        let paths = self.paths(setup.site.env, setup.site.project());
        let with_entry = paths
            .iter()
            .find(|path| self.entry_in(path).is_ok_and(|entry| entry.is_some()));
        let path = with_entry
            .or_else(|| paths.iter().find(|path| path.exists()))
            .unwrap_or(&paths[0]);
        let mut notes = Vec::new();
        plan.config(path, self.format, |draft| {
            let keys = [self.servers, "agentflow"];
            let mut entry = setup.entry_at(draft, &keys, self.spelling, &(self.defaults)(setup))?;
            (self.tune_entry)(&mut entry);
            draft.set(&keys, entry)?;
            notes = (self.permit)(draft, setup)?;
            Ok(())
        })?;
        notes.into_iter().for_each(|note| plan.note(note));
        Ok(())
    }
}
