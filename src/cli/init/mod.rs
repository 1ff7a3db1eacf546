//! The `agentflow init` command, which prepares a repository for agentflow:
//!
//! 1. Draft an `agentflow.toml` with the built-in rules. An existing file is left as it is, unless
//!    `--refresh` is given.
//! 2. Show the draft, or its difference from the existing file, and ask the user.
//! 3. Register the repository as a project, and write and trust the file.
//! 4. If the project has CI definitions, offer to let an agent adapt the file to them.
//! 5. Run each setup, check and formatter on a clean checkout, unless step 4 has done so.
//! 6. Summarize what is checked, what is not, and what the user must still fix.

mod offer;
mod summary;

use std::process::ExitCode;

use super::runner::NEEDS_PERSON;
use super::signal;
use super::terminal::{self, Text, bold, dim, plain, print, print_lines, yellow};
use crate::config::ProjectConfig;
use crate::error::Result;
use crate::model::text::short_list;
use crate::ops::base::trust;
use crate::ops::plan::onboard::{self, Draft, Findings};
use crate::ops::{Context, upkeep};
use crate::sandbox::Status;
use summary::{Outcome, Summary};

#[derive(clap::Args)]
pub struct Args {
    /// Do not ask for confirmation
    #[arg(long, short)]
    yes: bool,
    /// The agent CLI to enable [default: the first one found on PATH]
    #[arg(long, value_name = "NAME")]
    runtime: Option<String>,
    /// Use only the built-in rules, and start no agent to adapt the file to your CI
    #[arg(long)]
    no_agent: bool,
    /// Propose changes to an existing agentflow.toml, as a diff
    #[arg(long)]
    refresh: bool,
}

/// Runs `agentflow init`. The exit code is 3 if a setup or a check fails.
pub fn run(cx: &Context, args: Args) -> Result<ExitCode> {
    let findings = onboard::survey(cx, args.runtime.as_deref())?;
    let draft = draft(&findings, &args)?;
    let new_text = draft.as_ref().map(|draft| &draft.text);
    let text = new_text.or(findings.existing.as_ref());
    let text = text.map_or("", String::as_str);
    let mut config = ProjectConfig::parse(text)?;
    // Refuse an invalid `AGENTFLOW_SANDBOX` before anything is written.
    Status::of(config.sandbox.mode)?;
    if let Some(draft) = &draft {
        print_lines(describe_draft(&findings, draft))?;
        if !args.yes && !confirm(cx, &findings)? {
            return print("Nothing changed.").map(|()| ExitCode::FAILURE);
        }
    }

    let project = onboard::bind(cx, &findings)?;
    let root = findings.root.display();
    print(plain(format!("{root} is registered as the project ")) + bold(&project.id) + ".")?;
    if draft.is_some() {
        let previous = findings.existing.as_deref();
        let should_trust = onboard::will_trust(cx, &findings)?;
        onboard::write_config(cx, &project, &findings, previous, text, should_trust)?;
    }
    let is_trusted = onboard::is_trusted(cx, &project, text)?;
    print(match (&draft, is_trusted) {
        (Some(_), true) => "Wrote and trusted agentflow.toml.",
        (Some(_), false) => "Wrote agentflow.toml.",
        (None, _) if args.refresh => "agentflow.toml is up to date.",
        (None, _) if args.runtime.is_some() => {
            "agentflow.toml already exists and was not changed, so --runtime has no effect \
             without --refresh."
        }
        (None, _) => {
            "agentflow.toml already exists and was not changed. --refresh proposes changes to it."
        }
    })?;

    let cx = &signal::interruptible(cx);
    let may_change_file = is_trusted && (findings.existing.is_none() || args.refresh);
    let adapted = match may_change_file && !args.no_agent {
        true => offer::adapt_to_ci(cx, args.yes, &findings, &project, text)?,
        false => None,
    };
    let outcome = if cx.call.shutting_down() {
        return Ok(signal::INTERRUPTED.into());
    } else if let Some(adapted) = adapted {
        if adapted.text != text {
            onboard::write_config(cx, &project, &findings, Some(text), &adapted.text, true)?;
            print("Wrote and trusted the adapted agentflow.toml.")?;
            config = ProjectConfig::parse(&adapted.text)?;
        }
        Outcome::Ran(adapted.trial)
    } else if !is_trusted {
        Outcome::Untrusted
    } else if config.worktree.setup.is_empty() && config.review.checks.is_empty() {
        Outcome::NothingToRun
    } else {
        print("Running the checks on a clean checkout…")?;
        let trusted = trust::effective_config(cx, &project)?;
        match upkeep::trial(cx, &project, &trusted, &findings.sources) {
            Ok(trial) => Outcome::Ran(trial),
            Err(_) if cx.call.shutting_down() => return Ok(signal::INTERRUPTED.into()),
            Err(error) => Outcome::CouldNotRun(error),
        }
    };

    if let Some(notice) = Status::of(config.sandbox.mode)?.notice() {
        cx.warn(notice);
    }
    // The warnings would otherwise be printed after the summary, which must come last.
    for warning in cx.take_warnings() {
        terminal::eprint(yellow("warning: ") + warning);
    }
    let summary = Summary {
        findings: &findings,
        config: &config,
        outcome: &outcome,
        git_state: onboard::git_state(cx, &project)?,
    };
    print_lines(summary.lines())?;
    Ok(match outcome {
        Outcome::Ran(trial) if !trial.has_passed() => NEEDS_PERSON.into(),
        Outcome::CouldNotRun(_) => NEEDS_PERSON.into(),
        _ => ExitCode::SUCCESS,
    })
}

/// Returns the file to propose, or `None` if the existing one stays as it is.
fn draft(findings: &Findings, args: &Args) -> Result<Option<Draft>> {
    if findings.existing.is_some() && !args.refresh {
        return Ok(None);
    }
    let draft = onboard::draft(findings)?;
    Ok((findings.existing.as_ref() != Some(&draft.text)).then_some(draft))
}

/// Asks whether the draft should be written.
fn confirm(cx: &Context, findings: &Findings) -> Result<bool> {
    match (&findings.existing, onboard::will_trust(cx, findings)?) {
        (None, true) => {
            terminal::confirm("Write this file, and let agentflow run its commands as you?")
        }
        // A new file that is not trusted has no effect.
        (None, false) => Ok(true),
        (Some(_), true) => {
            terminal::confirm("Apply these changes, and let agentflow run the commands as you?")
        }
        (Some(_), false) => terminal::confirm("Apply these changes?"),
    }
}

/// Formats what was detected, and the draft or its difference from the existing file.
fn describe_draft(findings: &Findings, draft: &Draft) -> Vec<Text> {
    let list_or_none = |list: String| match list.is_empty() {
        true => yellow("none found"),
        false => plain(list),
    };
    let mut lines = vec![
        bold("Build tools: ") + list_or_none(short_list(&draft.tools)),
        bold("CI: ") + list_or_none(short_list(&draft.ci_files)),
        bold("Agents: ") + list_or_none(short_list(&findings.installed)),
    ];
    let has_choice = findings.installed.len() > 1 && findings.existing.is_none();
    if let Some(runtime) = draft.runtime.filter(|_| has_choice) {
        lines.push(dim(format!(
            "Only {runtime} is enabled. Use --runtime NAME to choose another agent."
        )));
    }
    for problem in findings.sources.unreadable_manifests() {
        lines.push(yellow(format!("{problem} Its commands are missing below.")));
    }
    lines.extend([Text::default(), bold("agentflow.toml")]);
    match &findings.existing {
        Some(existing) => lines.extend(terminal::diff_lines(existing, &draft.text)),
        None => {
            let indented = |line| plain(format!("  {line}").trim_end());
            lines.extend(draft.text.lines().map(indented));
        }
    }
    lines.push(Text::default());
    lines
}
