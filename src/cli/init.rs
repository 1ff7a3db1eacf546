//! `agentflow init`: show what was found, ask, and prove the set-up.

use std::process::ExitCode;

use super::terminal::{self, Text, bold, dim, green, plain, print, print_lines, yellow};
use super::{check, interrupt};
use crate::error::{Result, Voice};
use crate::model::Namespace;
use crate::model::runtime::KNOWN_RUNTIMES;
use crate::model::text::some_of;
use crate::ops::base::trust;
use crate::ops::plan::onboard::{self, Draft};
use crate::ops::{Context, upkeep};

#[derive(clap::Args)]
pub struct Args {
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    /// The agent CLI to enable [default: the first that is on PATH]
    #[arg(long, value_name = "NAME")]
    runtime: Option<String>,
}

pub fn run(cx: &Context, Args { yes, runtime }: Args) -> Result<ExitCode> {
    let findings = onboard::survey(cx, runtime.as_deref())?;
    if let Some(draft) = &findings.draft {
        print_lines(describe(draft))?;
        // An agent's shell trusts nothing, so there is nothing to agree to.
        let asks = !yes && cx.settings.agent_shell.is_none();
        if asks
            && !terminal::confirm("Write this file, and let agentflow run its commands as you?")?
        {
            return print("Nothing changed.").map(|()| ExitCode::FAILURE);
        }
    }
    let project = onboard::bind(cx, &findings)?;
    print(plain(format!("{} is the project ", findings.root.display())) + bold(&project.id) + ".")?;
    let to_mend = match &findings.draft {
        Some(draft) => write_and_prove(cx, &project, &findings.root, draft)?,
        None => leave_alone(cx, &project, runtime.is_some())?,
    };
    let next = bold("agentflow run \"GOAL\"");
    print("")?;
    if to_mend.is_empty() {
        print(green("Ready.") + " Say what you want with " + next)?;
    } else {
        print(yellow("To mend before ") + next + yellow(":"))?;
        print_lines(to_mend.into_iter().map(|step| plain(format!("- {step}"))))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn describe(draft: &Draft) -> Vec<Text> {
    let found = |names: &[&str]| {
        if names.is_empty() {
            yellow("none found")
        } else {
            plain(some_of(names))
        }
    };
    let mut lines = vec![
        bold("Build tools: ") + found(&draft.tools),
        bold("Agents: ") + found(&draft.installed),
    ];
    if let Some(runtime) = draft.runtime.filter(|_| draft.installed.len() > 1) {
        lines.push(dim(format!(
            "Only {runtime} is enabled; --runtime NAME chooses."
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

/// Gives what is left to mend.
fn write_and_prove(
    cx: &Context,
    project: &Namespace,
    root: &std::path::Path,
    draft: &Draft,
) -> Result<Vec<String>> {
    let mut to_mend = Vec::new();
    if !onboard::adopt(cx, project, root, draft)? {
        print("Wrote agentflow.toml. It is not trusted, since this is an agent's shell.")?;
        to_mend.push(
            "A person must read it and run `agentflow trust`, in a terminal of their own."
                .to_owned(),
        );
    } else {
        print("Wrote agentflow.toml, and trusted it. Checking a fresh checkout…")?;
        to_mend.extend(prove(cx, project)?);
    }
    if !draft.has_checks {
        to_mend.push(format!(
            "No tests were found, so work would land unchecked. Add them to agentflow.toml, {THEN_TRUST}."
        ));
    }
    match draft.runtime {
        Some(name) if !draft.installed.contains(&name) => to_mend.push(format!("{name} is not on PATH. Install it.")),
        Some(_) => {}
        None => to_mend.push(format!(
            "No agent is on PATH. Install one of {}. In agentflow.toml, set `enabled = true` under [execution] and under \
             [runtimes.NAME], {THEN_TRUST}.",
            some_of(KNOWN_RUNTIMES.iter().map(|known| known.name))
        )),
    }
    Ok(to_mend)
}

/// Gives what to mend, if the checks do not pass.
fn prove(cx: &Context, project: &Namespace) -> Result<Option<String>> {
    let checked = match upkeep::check(&interrupt::watch(cx), project, None) {
        Ok(checked) => checked,
        Err(failure) => {
            return Ok(Some(format!(
                "{} {}",
                failure.message,
                failure.hint_in(Voice::Person)
            )));
        }
    };
    print_lines(check::describe(&checked))?;
    Ok((!checked.passed).then(|| {
        "Nothing could land while that fails. Commit a fix, or correct agentflow.toml and run `agentflow trust`; \
             `agentflow check` tries again."
            .to_owned()
    }))
}

fn leave_alone(cx: &Context, project: &Namespace, has_runtime_flag: bool) -> Result<Vec<String>> {
    let unused = if has_runtime_flag {
        ", so --runtime has no effect"
    } else {
        ""
    };
    print(format!(
        "agentflow.toml exists and was left as it is{unused}."
    ))?;
    let proposal = match trust::propose(cx, project) {
        Ok(proposal) => proposal,
        Err(failure) => {
            return Ok(vec![format!(
                "{} {}",
                failure.message,
                failure.hint_in(Voice::Person)
            )]);
        }
    };
    let mut to_mend = Vec::new();
    if !proposal.config.execution.enabled
        || !proposal
            .config
            .runtimes
            .values()
            .any(|runtime| runtime.enabled)
    {
        to_mend
            .push("It enables no agent. Set `enabled = true` under [execution] and under [runtimes.NAME].".to_owned());
    }
    if proposal.current.as_ref() != Some(&proposal.record) {
        to_mend
            .push("It is not trusted as it is. Read it, then run `agentflow trust` and `agentflow check`.".to_owned());
    }
    Ok(to_mend)
}
