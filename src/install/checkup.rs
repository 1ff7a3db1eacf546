//! The host checks of `agentflow doctor`. For each host they cover the server entry, the database
//! that the entry uses, and the installed skill.

use std::path::Path;

use super::entry::Entry;
use super::hosts::{HOSTS, Host};
use super::record::Record;
use super::skill_files;
use crate::config::Settings;
use crate::config::host::{HostEnv, own_binary, same_file};
use crate::error::Result;
use crate::ops::health::Finding;

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Checks every host that is present on this machine. `database` is the database that all hosts
/// should use.
pub fn check_hosts(env: &HostEnv, project: &Path, database: Option<&Path>) -> Vec<Finding> {
    let hosts: Vec<_> = HOSTS.iter().filter(|host| host.is_present(env)).collect();
    if hosts.is_empty() {
        let fix = "Install one of the hosts that `agentflow install --help` lists, then run \
            `agentflow install`.";
        return vec![Finding::note("hosts", "No host was found.", fix)];
    }
    let check = |host: &Host| {
        check_host(host, env, project, database)
            .unwrap_or_else(|error| vec![Finding::from_error(host.title, error)])
    };
    hosts.into_iter().flat_map(check).collect()
}

fn check_host(
    host: &Host,
    env: &HostEnv,
    project: &Path,
    database: Option<&Path>,
) -> Result<Vec<Finding>> {
    let subject = host.title;
    let record = Record::load(&env.state_dir)?;
    let scope_flag = if record.has(host.name, Some(project)) {
        " --scope project"
    } else {
        ""
    };
    let run_install_hint =
        |flags: &str| format!("Run `agentflow install {}{scope_flag}{flags}`.", host.name);
    let was_installed = !scope_flag.is_empty() || record.has(host.name, None);
    let Some(entry) = host.entry(env, project)? else {
        // A missing entry is a problem only if we installed one earlier.
        let finding = if was_installed {
            Finding::problem
        } else {
            Finding::note
        };
        return Ok(vec![finding(
            subject,
            "This host has no agentflow server configured.",
            run_install_hint(""),
        )]);
    };

    if entry.disabled {
        let fix = format!("Set `enabled` to true in {}.", entry.file.display());
        return Ok(vec![Finding::note(
            subject,
            "The agentflow server is switched off in this host's config.",
            fix,
        )]);
    }

    let mut findings = Vec::new();
    if let Some(problem) = entry.launch_problem(project) {
        findings.push(Finding::problem(
            subject,
            problem,
            run_install_hint(" --replace-mcp"),
        ));
    } else if !entry.remote && !entry.starts(&own_binary()?, project) {
        findings.push(Finding::note(
            subject,
            format!(
                "This host starts {}, which is not the agentflow binary that you are running.",
                entry.command
            ),
            run_install_hint(" --replace-mcp"),
        ));
    }
    if let Some(problem) = database.and_then(|database| database_mismatch(host, &entry, database)) {
        findings.push(Finding::problem(subject, problem, run_install_hint("")));
    }
    findings.extend((host.check)(env, project));
    let skill_version = [Some(project), None]
        .into_iter()
        .find_map(|scope_flag| skill_files::installed_version(&host.skills_dir(env, scope_flag)));
    match skill_version {
        Some(version) if version == VERSION => {}
        Some(_) => {
            let fix = run_install_hint(" --replace-skill");
            findings.push(Finding::problem(
                subject,
                format!("The installed skill does not match agentflow {VERSION}."),
                fix,
            ));
        }
        None if entry.from_plugin => {}
        None => findings.push(Finding::note(
            subject,
            "The agentflow skill is not installed for this host.",
            run_install_hint(""),
        )),
    }
    if findings.is_empty() {
        findings.push(Finding::ok(
            subject,
            format!("Set up in {}.", entry.file.display()),
        ));
    }
    Ok(findings)
}

/// Returns a message if the host's server would use a database other than `database`.
fn database_mismatch(host: &Host, entry: &Entry, database: &Path) -> Option<String> {
    let used = match &entry.database {
        Some(named) => named.clone(),
        // The host's config does not say which database the server will use.
        None if entry.remote || host.passes_environment => return None,
        None => Settings::default_database(),
    };
    (!same_file(&used, database)).then(|| {
        format!(
            "This host uses the database {}, but should use {}.",
            used.display(),
            database.display()
        )
    })
}
