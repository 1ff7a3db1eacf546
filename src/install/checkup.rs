//! The doctor's look at each host: its entry, the database it names, and its skill.

use std::path::Path;

use super::entry::Entry;
use super::hosts::{HOSTS, Host};
use super::pack;
use super::record::Record;
use crate::config::Settings;
use crate::config::host::{HostEnv, own_binary, same_file};
use crate::error::Result;
use crate::ops::health::Finding;

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// `database` is the one all hosts should use.
pub fn check_hosts(env: &HostEnv, project: &Path, database: Option<&Path>) -> Vec<Finding> {
    let hosts: Vec<_> = HOSTS.iter().filter(|host| host.is_present(env)).collect();
    if hosts.is_empty() {
        let fix =
            "Install one that `agentflow install --help` lists, then run `agentflow install`.";
        return vec![Finding::note("hosts", "No host was found.", fix)];
    }
    let check = |host: &Host| {
        check_host(host, env, project, database)
            .unwrap_or_else(|error| vec![Finding::failed(host.title, error)])
    };
    hosts.into_iter().flat_map(check).collect()
}

fn check_host(
    host: &Host,
    env: &HostEnv,
    project: &Path,
    database: Option<&Path>,
) -> Result<Vec<Finding>> {
    let (subject, record) = (host.title, Record::load(&env.state_dir)?);
    let scope = if record.has(host.name, Some(project)) {
        " --scope project"
    } else {
        ""
    };
    let install = |flags: &str| format!("Run `agentflow install {}{scope}{flags}`.", host.name);
    let recorded = !scope.is_empty() || record.has(host.name, None);
    let Some(entry) = host.entry(env, project)? else {
        let finding = if recorded {
            Finding::problem
        } else {
            Finding::note
        };
        return Ok(vec![finding(
            subject,
            "It has no agentflow server.",
            install(""),
        )]);
    };

    if entry.switched_off {
        let fix = format!("Set `enabled` to true in {}.", entry.file.display());
        return Ok(vec![Finding::note(
            subject,
            "Its agentflow server is switched off.",
            fix,
        )]);
    }

    let mut findings = Vec::new();
    if let Some(fault) = entry.fault(project) {
        findings.push(Finding::problem(subject, fault, install(" --replace-mcp")));
    } else if !entry.remote && !entry.starts(&own_binary()?, project) {
        findings.push(Finding::note(
            subject,
            format!("It starts {}, not this binary.", entry.command),
            install(" --replace-mcp"),
        ));
    }
    if let Some(fault) = database.and_then(|database| database_fault(host, &entry, database)) {
        findings.push(Finding::problem(subject, fault, install("")));
    }
    findings.extend((host.check)(env, project));
    let skill = [Some(project), None]
        .into_iter()
        .find_map(|scope| pack::installed_version(&host.skills_dir(env, scope)));
    match skill {
        Some(version) if version == VERSION => {}
        Some(_) => {
            let fix = install(" --replace-skill");
            findings.push(Finding::problem(
                subject,
                format!("Its skill is not that of agentflow {VERSION}."),
                fix,
            ));
        }
        None if entry.from_plugin => {}
        None => findings.push(Finding::note(
            subject,
            "It lacks the agentflow skill.",
            install(""),
        )),
    }
    if findings.is_empty() {
        findings.push(Finding::fine(
            subject,
            format!("Set up in {}.", entry.file.display()),
        ));
    }
    Ok(findings)
}

fn database_fault(host: &Host, entry: &Entry, database: &Path) -> Option<String> {
    let used = match &entry.database {
        Some(named) => named.clone(),
        None if entry.remote || host.passes_environment => return None,
        None => Settings::default_database(),
    };
    (!same_file(&used, database)).then(|| {
        format!(
            "It uses the database {}, not {}.",
            used.display(),
            database.display()
        )
    })
}
