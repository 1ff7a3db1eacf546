//! The `agentflow init` command, which prepares a repository for agentflow:
//!
//! 1. Detect the build tools and agent CLIs, show a draft `agentflow.toml`, and ask the user.
//! 2. Register the repository as a project.
//! 3. Write and trust the file, and run its checks on a clean checkout. An existing
//!    `agentflow.toml` is only inspected and never changed.
//! 4. List what the user must still fix.

use std::process::ExitCode;

use super::terminal::{self, Text, bold, dim, green, plain, print, print_lines, yellow};
use super::{check, signal};
use crate::error::{Audience, Result};
use crate::model::Namespace;
use crate::model::runtime::KNOWN_RUNTIMES;
use crate::model::text::short_list;
use crate::ops::base::trust;
use crate::ops::plan::onboard::{self, Draft};
use crate::ops::{Context, upkeep};

#[derive(clap::Args)]
pub struct Args {
    /// Do not ask for confirmation
    #[arg(long, short)]
    yes: bool,
    /// The agent CLI to enable [default: the first one found on PATH]
    #[arg(long, value_name = "NAME")]
    runtime: Option<String>,
}

pub fn run(cx: &Context, Args { yes, runtime }: Args) -> Result<ExitCode> {
    let findings = onboard::survey(cx, runtime.as_deref())?;
    if let Some(draft) = &findings.draft {
        print_lines(describe_draft(draft))?;
        // In an agent's shell the file is written but not trusted, so no confirmation is needed.
        let should_confirm = !yes && cx.settings.agent_shell.is_none();
        if should_confirm
            && !terminal::confirm("Write this file, and let agentflow run its commands as you?")?
        {
            return print("Nothing changed.").map(|()| ExitCode::FAILURE);
        }
    }
    let project = onboard::bind(cx, &findings)?;
    print(
        plain(format!(
            "{} is registered as the project ",
            findings.root.display()
        )) + bold(&project.id)
            + ".",
    )?;
    let problems = match &findings.draft {
        Some(draft) => write_and_verify(cx, &project, &findings.root, draft)?,
        None => inspect_existing_config(cx, &project, runtime.is_some())?,
    };
    let run_command = bold("agentflow run \"GOAL\"");
    print("")?;
    if problems.is_empty() {
        print(green("Ready.") + " Describe what you want built with " + run_command)?;
    } else {
        print(yellow("To fix before you use ") + run_command + yellow(":"))?;
        print_lines(
            problems
                .into_iter()
                .map(|problem| plain(format!("- {problem}"))),
        )?;
    }
    Ok(ExitCode::SUCCESS)
}

/// Formats the detected tools and the draft file for the user to confirm.
fn describe_draft(draft: &Draft) -> Vec<Text> {
    let list_or_none = |names: &[&str]| {
        if names.is_empty() {
            yellow("none found")
        } else {
            plain(short_list(names))
        }
    };
    let mut lines = vec![
        bold("Build tools: ") + list_or_none(&draft.tools),
        bold("Agents: ") + list_or_none(&draft.installed),
    ];
    if let Some(runtime) = draft.runtime.filter(|_| draft.installed.len() > 1) {
        lines.push(dim(format!(
            "Only {runtime} is enabled. Use --runtime NAME to choose another agent."
        )));
    }
    lines.extend([Text::default(), bold("agentflow.toml")]);
    lines.extend(
        draft
            .text
            .lines()
            .map(|line| plain(format!("  {line}").trim_end()))
            .chain([Text::default()]),
    );
    lines
}

const THEN_TRUST: &str = "then run `agentflow trust`";

/// Writes `agentflow.toml` and, if it could be trusted, runs its checks. Returns the problems that
/// the user must still fix.
fn write_and_verify(
    cx: &Context,
    project: &Namespace,
    root: &std::path::Path,
    draft: &Draft,
) -> Result<Vec<String>> {
    let mut problems = Vec::new();
    if !onboard::write_config(cx, project, root, draft)? {
        print(
            "Wrote agentflow.toml. It is not trusted yet, because this command ran in an agent's \
             shell.",
        )?;
        problems.push(
            "A person must read agentflow.toml and run `agentflow trust` in a terminal of their \
             own."
                .to_owned(),
        );
    } else {
        print("Wrote and trusted agentflow.toml. Running the checks on a clean checkout…")?;
        problems.extend(run_checks(cx, project)?);
    }
    if !draft.has_checks {
        problems.push(format!(
            "No tests were found, so work would land unchecked. Add your test command to \
             agentflow.toml, {THEN_TRUST}."
        ));
    }
    match draft.runtime {
        Some(name) if !draft.installed.contains(&name) => {
            problems.push(format!("{name} is not on PATH. Install it."))
        }
        Some(_) => {}
        None => problems.push(format!(
            "No agent is on PATH. Install one of {}. In agentflow.toml, set `enabled = true` \
             under [execution] and under [runtimes.NAME], {THEN_TRUST}.",
            short_list(KNOWN_RUNTIMES.iter().map(|known| known.name))
        )),
    }
    Ok(problems)
}

/// Runs the checks on a clean checkout and prints the result. Returns advice for the user if they
/// fail or cannot be run.
fn run_checks(cx: &Context, project: &Namespace) -> Result<Option<String>> {
    let result = match upkeep::check(&signal::interruptible(cx), project, None) {
        Ok(result) => result,
        Err(error) => {
            return Ok(Some(format!(
                "{} {}",
                error,
                error.hint_for(Audience::Person)
            )));
        }
    };
    print_lines(check::describe(&result))?;
    Ok((!result.passed).then(|| {
        "No task can land until that failure is fixed. Commit a fix, or correct agentflow.toml \
         and run `agentflow trust`. Then run `agentflow check` to check again."
            .to_owned()
    }))
}

/// Inspects an existing `agentflow.toml` without changing it. Returns the problems that the user
/// must still fix.
fn inspect_existing_config(
    cx: &Context,
    project: &Namespace,
    has_runtime_flag: bool,
) -> Result<Vec<String>> {
    let runtime_note = if has_runtime_flag {
        ", so --runtime has no effect"
    } else {
        ""
    };
    print(format!(
        "agentflow.toml already exists and was not changed{runtime_note}."
    ))?;
    let proposal = match trust::propose(cx, project) {
        Ok(proposal) => proposal,
        Err(error) => {
            return Ok(vec![format!(
                "{} {}",
                error,
                error.hint_for(Audience::Person)
            )]);
        }
    };
    let mut problems = Vec::new();
    let config = &proposal.config;
    let has_enabled_runtime = config.runtimes.values().any(|runtime| runtime.enabled);
    if !config.execution.enabled || !has_enabled_runtime {
        problems.push(
            "agentflow.toml does not enable any agent. Set `enabled = true` under [execution] \
             and under [runtimes.NAME]."
                .to_owned(),
        );
    }
    if proposal.current.as_ref() != Some(&proposal.record) {
        problems.push(
            "The current version of agentflow.toml is not trusted. Read it, then run \
             `agentflow trust` and `agentflow check`."
                .to_owned(),
        );
    }
    Ok(problems)
}
