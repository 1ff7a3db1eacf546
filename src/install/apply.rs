//! Installing and uninstalling one host, and the database that all of them share.

use std::path::{Path, PathBuf};

use super::hosts::{HOSTS, Host};
use super::plan::Plan;
use super::record::{Installation, Record};
use super::setup::{Machine, Setup};
use super::step::{self, ReportLine};
use crate::config::Settings;
use crate::config::host::{HostEnv, same_file};
use crate::error::{Error, Result};
use crate::ops::Context;

pub struct InstallReport {
    pub changes: Vec<ReportLine>,
    pub notes: Vec<String>,
}

pub fn prepare<'a>(cx: &Context, site: &'a Machine) -> Result<Setup<'a>> {
    let Some(database) = shared_database(&cx.settings, site.env, &site.dir) else {
        let hint = "Unset AGENTFLOW_DB_PATH, or set it to a file.";
        return Err(Error::invalid(
            "Hosts cannot share a database that is in memory.",
            hint,
        ));
    };
    Setup::new(&with_database(cx, database.clone()), site, database)
}

pub fn install(setup: &Setup, host: &Host) -> Result<InstallReport> {
    carry_out(setup.site, host, |plan| host.plan(plan, setup))
}

pub fn uninstall(site: &Machine, host: &Host) -> Result<InstallReport> {
    carry_out(site, host, |_| Ok(()))
}

fn carry_out(
    site: &Machine,
    host: &Host,
    fill: impl FnOnce(&mut Plan) -> Result<()>,
) -> Result<InstallReport> {
    let target = Installation::new(host.name, site.project());
    let mut record = Record::load(&site.env.state_dir)?;
    let mut plan = Plan::new(&target, &record, site.options.replace_skill);
    fill(&mut plan)?;
    let (steps, notes) = plan.finish()?;
    if !site.options.dry_run {
        step::apply(&steps, &mut record)?;
    }
    Ok(InstallReport {
        changes: step::describe(&steps),
        notes,
    })
}

/// The hosts that have an install of this scope.
pub fn installed(site: &Machine) -> Result<Vec<&'static Host>> {
    let record = Record::load(&site.env.state_dir)?;
    Ok(HOSTS
        .iter()
        .filter(|host| record.has(host.name, site.project()))
        .collect())
}

/// The hosts whose entries name another database than this install's.
pub fn strays(setup: &Setup) -> impl Iterator<Item = (&'static Host, PathBuf)> {
    let database = |host: &'static Host| {
        Some((
            host,
            host.entry(setup.site.env, &setup.site.dir)
                .ok()??
                .database?,
        ))
    };
    HOSTS
        .iter()
        .filter_map(database)
        .filter(|(_, database)| !same_file(database, &setup.database))
}

/// The database the user chose, else one that a host already uses, else the default. `None` if it is in memory.
pub fn shared_database(settings: &Settings, env: &HostEnv, project: &Path) -> Option<PathBuf> {
    let hosts = HOSTS.iter().filter(|_| !env.database_chosen);
    // The database holds what the user trusts, so a file that came with a repository must not choose it.
    let is_ours = |host: &Host| {
        Record::load(&env.state_dir).is_ok_and(|record| record.has(host.name, Some(project)))
    };
    let mut in_use = hosts.filter_map(|host| {
        let users = |dir| {
            host.entry(env, dir)
                .ok()?
                .filter(|entry| !entry.from_project || is_ours(host))
        };
        users(project).or_else(|| users(&env.home))?.database
    });
    in_use
        .find(|path| path.is_absolute())
        .or_else(|| settings.database.clone())
}

/// A context on the database that a host's entry names.
pub fn with_database(cx: &Context, database: PathBuf) -> Context {
    if cx.settings.database.as_ref() == Some(&database) {
        return cx.clone();
    }
    Context::new(Settings {
        database: Some(database),
        go_database: None,
        ..Settings::clone(&cx.settings)
    })
}
