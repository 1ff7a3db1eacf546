//! Setting up the agent hosts. Each host's file plans its edits; only a plan that holds as a whole is applied.

pub mod checkup;
pub mod claude;
mod codex;
mod disk;
mod draft;
mod dsh;
mod entry;
mod format;
pub mod mode;
mod pack;
mod plan;
mod record;
mod step;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use strum::IntoEnumIterator;

pub use entry::Entry;
use plan::Plan;
use record::Record;
pub use step::{Action, Change};

use crate::config::Settings;
use crate::config::host::{self, HostEnv, same_file};
use crate::error::{Error, Result};
use crate::ops::{self, Context};
use crate::tools;

/// The tools for which a host should go on asking the user.
const ASK_FIRST: [&str; 2] = ["dag_merge", "namespace_delete"];

#[derive(
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    clap::ValueEnum,
    strum::EnumIter,
    strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Host {
    Claude,
    Codex,
    Dsh,
}

impl Host {
    pub fn title(self) -> &'static str {
        match self {
            Self::Claude => "Claude Code",
            Self::Codex => "Codex",
            Self::Dsh => "DSH",
        }
    }

    /// The hosts that are on `PATH` or have left their folder.
    pub fn present(env: &HostEnv) -> Vec<Self> {
        let has_files = |host: &Self| match host {
            Self::Claude => env.claude_dir.exists() || env.claude_state.exists(),
            Self::Codex => env.codex_dir.exists(),
            Self::Dsh => env.dsh_dir.exists(),
        };
        Self::iter()
            .filter(|host| has_files(host) || host::find_program(&host.to_string(), &env.home).is_some())
            .collect()
    }

    /// The server entry that the host would use in `project`.
    pub fn entry(self, env: &HostEnv, project: &Path) -> Result<Option<Entry>> {
        match self {
            Self::Claude => claude::entry(env, project),
            Self::Codex => codex::entry(env, project),
            Self::Dsh => dsh::entry(env),
        }
    }

    fn skills_dir(self, env: &HostEnv, project: Option<&Path>) -> PathBuf {
        match self {
            Self::Claude => claude::skills_dir(env, project),
            Self::Codex => codex::skills_dir(env, project),
            Self::Dsh => dsh::skills_dir(env),
        }
    }
}

/// One install: a host, for the user or for one project.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Target {
    host: Host,
    project: Option<PathBuf>,
}

#[derive(Clone, Copy, Default)]
pub struct Options {
    pub for_project: bool,
    pub dry_run: bool,
    pub replace_skill: bool,
    pub replace_mcp: bool,
}

pub struct Report {
    pub changes: Vec<Change>,
    pub notes: Vec<String>,
}

/// The user's machine, and the place the command was run in.
pub struct Site<'a> {
    env: &'a HostEnv,
    options: Options,
    /// The repository's root, or the current directory outside one.
    dir: PathBuf,
}

/// What the hosts' files should say.
pub struct Setup<'a> {
    site: &'a Site<'a>,
    binary: PathBuf,
    pub database: PathBuf,
    worktree_roots: Vec<PathBuf>,
    tools: Vec<&'static str>,
}

impl<'a> Site<'a> {
    pub fn new(cx: &Context, env: &'a HostEnv, options: Options) -> Result<Self> {
        let site = Self { env, options, dir: ops::health::project_root(&cx.settings.current_dir) };
        if options.for_project && site.is_at_home() {
            let hint = "Run this in the project's repository, or leave out --scope.";
            return Err(Error::invalid("The home directory is no project.", hint));
        }
        Ok(site)
    }

    fn project(&self) -> Option<&Path> {
        self.options.for_project.then_some(&self.dir)
    }

    fn is_at_home(&self) -> bool {
        same_file(&self.dir, &self.env.home)
    }

    /// The hosts that have an install of this scope.
    pub fn installed(&self) -> Result<Vec<Host>> {
        let record = Record::load(&self.env.state_dir)?;
        Ok(Host::iter().filter(|host| record.has(*host, self.project())).collect())
    }

    pub fn uninstall(&self, host: Host) -> Result<Report> {
        self.carry_out(host, |_| Ok(()))
    }

    fn carry_out(&self, host: Host, fill: impl FnOnce(&mut Plan) -> Result<()>) -> Result<Report> {
        let target = Target { host, project: self.project().map(Path::to_owned) };
        let mut record = Record::load(&self.env.state_dir)?;
        let mut plan = Plan::new(&target, &record, self.options.replace_skill);
        fill(&mut plan)?;
        let (steps, notes) = plan.finish()?;
        if !self.options.dry_run {
            step::apply(&steps, &mut record)?;
        }
        Ok(Report { changes: step::describe(&steps), notes })
    }
}

impl<'a> Setup<'a> {
    pub fn new(cx: &Context, site: &'a Site) -> Result<Self> {
        let Some(database) = shared_database(&cx.settings, site.env, &site.dir) else {
            let hint = "Unset AGENTFLOW_DB_PATH, or set it to a file.";
            return Err(Error::invalid("Hosts cannot share a database that is in memory.", hint));
        };
        let cx = with_database(cx, database.clone());
        let worktree_roots = ops::health::worktree_roots(&cx, &site.dir, !site.options.for_project);
        let tools = tools::list(&cx, false).map(|tool| tool.name).collect();
        Ok(Self { site, binary: host::own_binary()?, database, worktree_roots, tools })
    }

    pub fn install(&self, host: Host) -> Result<Report> {
        self.site.carry_out(host, |plan| match host {
            Host::Claude => claude::plan(plan, self),
            Host::Codex => codex::plan(plan, self),
            Host::Dsh => dsh::plan(plan, self),
        })
    }

    /// The hosts whose entries name another database than this install's.
    pub fn strays(&self) -> impl Iterator<Item = (Host, PathBuf)> {
        let database = |host: Host| Some((host, host.entry(self.site.env, &self.site.dir).ok()??.database?));
        Host::iter().filter_map(database).filter(|(_, database)| !same_file(database, &self.database))
    }
}

/// The database the user chose, else one that a host already uses, else the default. `None` if it is in memory.
pub fn shared_database(settings: &Settings, env: &HostEnv, project: &Path) -> Option<PathBuf> {
    let hosts = Host::iter().filter(|_| !env.database_chosen);
    // The database holds what the user trusts, so a file that came with a repository must not choose it.
    let is_ours = |host| Record::load(&env.state_dir).is_ok_and(|record| record.has(host, Some(project)));
    let mut in_use = hosts.filter_map(|host| {
        let users = |dir| host.entry(env, dir).ok()?.filter(|entry| !entry.from_project || is_ours(host));
        users(project).or_else(|| users(&env.home))?.database
    });
    in_use.find(|path| path.is_absolute()).or_else(|| settings.database.clone())
}

/// A context on the database that a host's entry names.
pub fn with_database(cx: &Context, database: PathBuf) -> Context {
    if cx.settings.database.as_ref() == Some(&database) {
        return cx.clone();
    }
    Context::new(Settings { database: Some(database), go_database: None, ..Settings::clone(&cx.settings) })
}
