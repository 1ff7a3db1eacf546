//! The `agentflow doctor` command, which checks git, the hosts' configuration and the database, and
//! prints each finding with its fix.

use std::process::ExitCode;

use serde_json::json;

use crate::cli::terminal::{bold, green, plain, print, print_json, red, yellow};
use crate::config::host::HostEnv;
use crate::error::{Audience, Result};
use crate::install::{self, checkup};
use crate::ops::Context;
use crate::ops::health::{self, Finding, Severity};

#[derive(clap::Args)]
pub struct Args {
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
}

/// Runs `agentflow doctor`. The exit code is 1 if any finding is a problem.
pub fn run(cx: &Context, args: &Args) -> Result<ExitCode> {
    let findings = collect_findings(cx);
    let healthy = findings
        .iter()
        .all(|finding| finding.severity != Severity::Problem);
    if args.json {
        print_json(&json!({ "ok": healthy, "findings": findings }))?;
    } else {
        findings.iter().try_for_each(print_finding)?;
    }
    Ok(if healthy {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

/// Runs all health checks. If the hosts use a different database than this terminal, that is
/// reported as a problem, and the hosts' database is the one that is checked.
fn collect_findings(cx: &Context) -> Vec<Finding> {
    let project = health::project_root(&cx.settings.current_dir);
    let mut findings = vec![health::check_git(), health::check_sandbox()];
    let mut cx = cx.clone();
    match HostEnv::read() {
        Ok(env) => {
            let shared = install::shared_database(&cx.settings, &env, &project);
            findings.extend(checkup::check_hosts(&env, &project, shared.as_deref()));
            if let Some(shared) =
                shared.filter(|shared| cx.settings.database.as_ref() != Some(shared))
            {
                let fix = format!(
                    "Set AGENTFLOW_DB_PATH to {} in your shell's profile.",
                    shared.display()
                );
                findings.push(Finding::problem(
                    "database",
                    "This terminal uses a different database than the agent hosts do.",
                    fix,
                ));
                cx = install::with_database(&cx, shared);
            }
        }
        Err(error) => findings.push(Finding::from_error("hosts", error)),
    }
    match cx.settings.sandbox_error() {
        Some(cause) => findings.push(Finding::note(
            "database",
            &cause.message,
            cause.hint_for(Audience::Person),
        )),
        None => findings.extend(health::check_data(&cx)),
    }
    findings
}

fn print_finding(finding: &Finding) -> Result<()> {
    let verdict = match finding.severity {
        Severity::Ok => green("ok       "),
        Severity::Note => yellow("note     "),
        Severity::Problem => red("problem  "),
    };
    print(verdict + bold(&finding.subject) + ": " + plain(&finding.message))?;
    finding
        .fix
        .iter()
        .try_for_each(|fix| print(format!("         {fix}")))
}
