//! The description of a host, and the logic that all hosts share: detecting the host, finding its
//! server entry, and planning its install.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::config::host::{HostEnv, find_program};
use crate::error::{Error, Result};
use crate::install::config_editor::ConfigEditor;
use crate::install::entry::{Entry, EntryLayout};
use crate::install::format::{Document, Format};
use crate::install::plan::Plan;
use crate::install::setup::Setup;
use crate::install::skill_files;
use crate::ops::health::Finding;

/// A program in which agents run, such as Claude Code, and how to configure it.
pub struct Host {
    /// The name that is used on the command line and in the install record.
    pub name: &'static str,
    /// The name that is shown to the user.
    pub title: &'static str,
    /// The host's executables. Finding one on `PATH` means that the host is present.
    pub(super) programs: &'static [&'static str],
    pub(super) integration: Integration,
    /// Whether the host can be configured for a single project.
    pub has_project_scope: bool,
    /// Whether the host passes its own environment variables to the servers that it starts.
    pub passes_environment: bool,
    /// Runs the host-specific checks of `agentflow doctor` for a project.
    pub check: fn(&HostEnv, &Path) -> Vec<Finding>,
}

/// How agentflow is added to a host.
pub(super) enum Integration {
    /// The server entry goes in a settings file, and the skill goes in `.agents/skills`, which all
    /// such hosts share.
    File(SettingsFile),
    /// The host needs its own code for each part.
    Custom {
        /// Returns whether the host's config files exist.
        has_files: fn(&HostEnv) -> bool,
        plan: fn(&mut Plan, &Setup) -> Result<()>,
        entry: fn(&HostEnv, &Path) -> Result<Option<Entry>>,
        skills_dir: fn(&HostEnv, Option<&Path>) -> PathBuf,
    },
}

/// The location and structure of a settings file in which a host lists its MCP servers.
pub(super) struct SettingsFile {
    /// Returns the folder that contains the user's settings file.
    pub folder: fn(&HostEnv) -> PathBuf,
    /// The names that the file may have, from the highest precedence to the lowest.
    pub names: &'static [&'static str],
    /// The folder that contains a project's settings file, relative to the project's root.
    pub project_folder: &'static str,
    /// The names of a project's file, if they differ from `names`.
    pub project_names: Option<&'static [&'static str]>,
    pub format: Format,
    /// The key under which the servers are listed.
    pub servers: &'static str,
    pub layout: EntryLayout,
    /// Returns the host-specific keys of the server entry. Values that the user has set take
    /// precedence.
    pub defaults: fn(&Setup) -> Value,
    /// Makes host-specific changes to the entry after the defaults have been filled in.
    pub adjust_entry: fn(&mut Value),
    /// Adds the permissions that are stored outside the entry, and returns notes for the user.
    pub add_permissions: fn(&mut ConfigEditor, &Setup) -> Result<Vec<String>>,
}

impl Host {
    /// The default values for an entry of the host table.
    pub(super) const DEFAULT: Self = Self {
        name: "",
        title: "",
        programs: &[],
        integration: Integration::File(SettingsFile::DEFAULT),
        has_project_scope: true,
        passes_environment: false,
        check: |_, _| Vec::new(),
    };

    /// Returns whether the host's config files exist or its program is on `PATH`.
    pub fn is_present(&self, env: &HostEnv) -> bool {
        let has_files = match &self.integration {
            Integration::File(settings) => (settings.folder)(env).exists(),
            Integration::Custom { has_files, .. } => has_files(env),
        };
        has_files
            || self
                .programs
                .iter()
                .any(|program| find_program(program, &env.home).is_some())
    }

    /// Returns the server entry that the host would use in `project`.
    pub fn entry(&self, env: &HostEnv, project: &Path) -> Result<Option<Entry>> {
        let settings = match &self.integration {
            Integration::File(settings) => settings,
            Integration::Custom { entry, .. } => return entry(env, project),
        };
        let user_paths = settings.paths(env, None);
        for path in settings.paths(env, Some(project)).iter().chain(&user_paths) {
            if let Some(entry) = settings.entry_in(path)? {
                return Ok(Some(Entry {
                    from_project: !user_paths.contains(path),
                    ..entry
                }));
            }
        }
        Ok(None)
    }

    /// Returns the host's skills folder for `project`, or for the user if `project` is `None`.
    pub(in crate::install) fn skills_dir(&self, env: &HostEnv, project: Option<&Path>) -> PathBuf {
        match &self.integration {
            Integration::File(_) => project.unwrap_or(&env.home).join(".agents/skills"),
            Integration::Custom { skills_dir, .. } => skills_dir(env, project),
        }
    }

    /// Adds everything that an install of this host writes to `plan`.
    pub(in crate::install) fn plan(&self, plan: &mut Plan, setup: &Setup) -> Result<()> {
        let env = setup.invocation.env;
        let project = setup.invocation.project();
        if project.is_some() && !self.has_project_scope {
            let hint = format!(
                "Run `agentflow install {}` to configure it for all projects.",
                self.name
            );
            return Err(Error::invalid(
                format!("{} cannot be configured for a single project.", self.title),
                hint,
            ));
        }
        match &self.integration {
            Integration::File(settings) => settings.plan(plan, setup)?,
            Integration::Custom {
                plan: plan_custom, ..
            } => plan_custom(plan, setup)?,
        }
        skill_files::add_skill(plan, &self.skills_dir(env, project))
    }
}

impl SettingsFile {
    /// The default values for an entry of the host table.
    pub const DEFAULT: Self = Self {
        folder: |env| env.home.clone(),
        names: &[],
        project_folder: "",
        project_names: None,
        format: Format::Jsonc,
        servers: "mcpServers",
        layout: EntryLayout::Standard,
        defaults: |_| json!({}),
        adjust_entry: |_| {},
        add_permissions: |_, _| Ok(Vec::new()),
    };

    /// Returns the possible paths of the settings file of `project`, or of the user if `project` is
    /// `None`.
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

    /// Returns agentflow's server entry in the file at `path`.
    fn entry_in(&self, path: &Path) -> Result<Option<Entry>> {
        Ok(self.layout.read(
            path,
            &Document::read(path, self.format)?.value[self.servers]["agentflow"],
        ))
    }

    /// Adds the server entry and the permissions to `plan`. They go in the file that already has an
    /// entry, or else the first file that exists, or else a new file.
    fn plan(&self, plan: &mut Plan, setup: &Setup) -> Result<()> {
        let paths = self.paths(setup.invocation.env, setup.invocation.project());
        let with_entry = paths
            .iter()
            .find(|path| self.entry_in(path).is_ok_and(|entry| entry.is_some()));
        let path = with_entry
            .or_else(|| paths.iter().find(|path| path.exists()))
            .unwrap_or(&paths[0]);
        let mut notes = Vec::new();
        plan.config(path, self.format, |editor| {
            let keys = [self.servers, "agentflow"];
            let mut entry = setup.entry_at(editor, &keys, self.layout, &(self.defaults)(setup))?;
            (self.adjust_entry)(&mut entry);
            editor.set(&keys, entry)?;
            notes = (self.add_permissions)(editor, setup)?;
            Ok(())
        })?;
        notes.into_iter().for_each(|note| plan.note(note));
        Ok(())
    }
}
