//! `agentflow doctor`.

use std::process::ExitCode;

use serde_json::json;

use crate::cli::terminal::{bold, green, plain, print, print_json, red, yellow};
use crate::config::host::HostEnv;
use crate::error::Result;
use crate::install::{self, checkup};
use crate::ops::Context;
use crate::ops::health::{self, Finding, Severity};

#[derive(clap::Args)]
pub struct Args {
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(cx: &Context, args: &Args) -> Result<ExitCode> {
    let findings = examine(cx);
    let healthy = findings
        .iter()
        .all(|finding| finding.verdict != Severity::Problem);
    if args.json {
        print_json(&json!({ "ok": healthy, "findings": findings }))?;
    } else {
        findings.iter().try_for_each(show)?;
    }
    Ok(if healthy {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

fn examine(cx: &Context) -> Vec<Finding> {
    let project = health::project_root(&cx.settings.current_dir);
    let (mut findings, mut cx) = (vec![health::check_git()], cx.clone());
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
                    "This terminal does not use the hosts' database.",
                    fix,
                ));
                cx = install::with_database(&cx, shared);
            }
        }
        Err(error) => findings.push(Finding::failed("hosts", error)),
    }
    match cx.settings.database_out_of_sandbox() {
        Some(cause) => findings.push(Finding::note("database", cause.message, cause.hint)),
        None => findings.extend(health::check_data(&cx)),
    }
    findings
}

fn show(finding: &Finding) -> Result<()> {
    let verdict = match finding.verdict {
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
