//! The entry points for installing and uninstalling one host, and the choice of the database that
//! all hosts share.

use std::path::{Path, PathBuf};

use super::hosts::{HOSTS, Host};
use super::plan::Plan;
use super::record::{Installation, Record};
use super::setup::{Invocation, Setup};
use super::step::{self, ReportLine};
use crate::config::Settings;
use crate::config::host::{HostEnv, same_file};
use crate::error::{Error, Result};
use crate::ops::Context;

/// What installing or uninstalling one host changed, or would change in a dry run.
pub struct InstallReport {
    pub changes: Vec<ReportLine>,
    /// Advice to show to the user.
    pub notes: Vec<String>,
}

/// Chooses the shared database, and gathers the values that will be written to each host's files.
pub fn prepare<'a>(cx: &Context, invocation: &'a Invocation) -> Result<Setup<'a>> {
    let Some(database) = shared_database(&cx.settings, invocation.env, &invocation.dir) else {
        let hint = "Unset AGENTFLOW_DB_PATH, or set it to a file.";
        return Err(Error::invalid(
            "Hosts cannot share an in-memory database.",
            hint,
        ));
    };
    Setup::new(&with_database(cx, database.clone()), invocation, database)
}

/// Configures `host` to use agentflow.
pub fn install(setup: &Setup, host: &Host) -> Result<InstallReport> {
    plan_and_apply(setup.invocation, host, |plan| host.plan(plan, setup))
}

/// Undoes an install. This applies an empty plan, which reverts everything that earlier installs
/// wrote.
pub fn uninstall(invocation: &Invocation, host: &Host) -> Result<InstallReport> {
    plan_and_apply(invocation, host, |_| Ok(()))
}

/// Builds a plan with `build_plan`, and applies it unless this is a dry run.
fn plan_and_apply(
    invocation: &Invocation,
    host: &Host,
    build_plan: impl FnOnce(&mut Plan) -> Result<()>,
) -> Result<InstallReport> {
    let installation = Installation::new(host.name, invocation.project());
    let mut record = Record::load(&invocation.env.state_dir)?;
    let mut plan = Plan::new(&installation, &record, invocation.options.replace_skill);
    build_plan(&mut plan)?;
    let (steps, notes) = plan.finish()?;
    if !invocation.options.dry_run {
        step::apply(&steps, &mut record)?;
    }
    Ok(InstallReport {
        changes: step::describe(&steps),
        notes,
    })
}

/// Returns the hosts that are installed in the selected scope (the user or the project).
pub fn installed_hosts(invocation: &Invocation) -> Result<Vec<&'static Host>> {
    let record = Record::load(&invocation.env.state_dir)?;
    Ok(HOSTS
        .iter()
        .filter(|host| record.has(host.name, invocation.project()))
        .collect())
}

/// Returns the hosts whose server entry uses a different database than `setup`, each with the path
/// of that database.
pub fn hosts_with_other_database(setup: &Setup) -> impl Iterator<Item = (&'static Host, PathBuf)> {
    let with_its_database = |host: &'static Host| {
        let entry = host
            .entry(setup.invocation.env, &setup.invocation.dir)
            .ok()??;
        Some((host, entry.database?))
    };
    HOSTS
        .iter()
        .filter_map(with_its_database)
        .filter(|(_, database)| !same_file(database, &setup.database))
}

/// Returns the database that all hosts should use, or `None` if it is in memory. In order of
/// preference, that is:
///
/// 1. the database that the user chose with `AGENTFLOW_DB_PATH`;
/// 2. a database that a host already uses;
/// 3. the default database.
pub fn shared_database(settings: &Settings, env: &HostEnv, project: &Path) -> Option<PathBuf> {
    let hosts = HOSTS.iter().filter(|_| !env.has_explicit_database);
    // The database records which commands the user trusts, so a config file that came with a
    // repository must not choose it. A project's entry counts only if we installed it.
    let installed_by_us = |host: &Host| {
        Record::load(&env.state_dir).is_ok_and(|record| record.has(host.name, Some(project)))
    };
    let mut in_use = hosts.filter_map(|host| {
        let trusted_entry = |dir| {
            host.entry(env, dir)
                .ok()?
                .filter(|entry| !entry.from_project || installed_by_us(host))
        };
        trusted_entry(project)
            .or_else(|| trusted_entry(&env.home))?
            .database
    });
    in_use
        .find(|path| path.is_absolute())
        .or_else(|| settings.database.clone())
}

/// Returns a context like `cx` that uses `database`.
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
