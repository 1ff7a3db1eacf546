//! The offer to let an agent adapt `agentflow.toml` to the project's CI.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use crate::cli::terminal::{self, Text, bold, dim, plain, print, print_lines, yellow};
use crate::config::ProjectConfig;
use crate::config::starter::{Proposed, ci_files};
use crate::error::{Audience, Result};
use crate::model::Namespace;
use crate::model::job::AgentRole;
use crate::model::text::short_list;
use crate::ops::Context;
use crate::ops::base::sandbox;
use crate::ops::plan::onboard::Findings;
use crate::ops::run::Runtimes;
use crate::ops::upkeep::{self, AdaptRequest, Adapted};

/// Makes the offer if the project has CI definitions and an agent, and runs the agent if the user
/// accepts. `yes` is the flag `--yes`. Returns `None` if the trusted file `rules_file` stands.
pub fn adapt_to_ci(
    cx: &Context,
    yes: bool,
    findings: &Findings,
    project: &Namespace,
    rules_file: &str,
) -> Result<Option<Adapted>> {
    let config = ProjectConfig::parse(rules_file)?;
    let has_agent = config.execution.enabled && config.runtimes.values().any(|it| it.enabled);
    let is_person = cx.settings.agent_shell.is_none();
    if !has_agent || !is_person || ci_files(&findings.sources).is_empty() {
        return Ok(None);
    }
    match offer(cx, yes, findings, project, rules_file) {
        Err(error) if !cx.call.shutting_down() => {
            let mut lines = vec![yellow("No agent adapted the file, so it stays as it is.")];
            lines.extend(error.explain_to(Audience::Person).lines().map(plain));
            print_lines(lines).map(|()| None)
        }
        result => Ok(result.unwrap_or_default()),
    }
}

fn offer(
    cx: &Context,
    yes: bool,
    findings: &Findings,
    project: &Namespace,
    rules_file: &str,
) -> Result<Option<Adapted>> {
    let runtimes = Runtimes::choose(cx, &project.id, findings.requested_runtime, None)?;
    let runtime = runtimes.of_role(AgentRole::Setup);
    if yes && !sandbox::status(cx, project)?.agents_may_run_anything() {
        print(dim(
            "No agent adapts the file to your CI, because its commands would run unconfined and \
             unseen. To review them first, run `agentflow init --refresh` without --yes.",
        ))?;
        return Ok(None);
    }
    let question = format!(
        "Let {runtime} adapt the checks to your CI? You will see its commands before they run."
    );
    if !yes && !confirm(cx, question) {
        return Ok(None);
    }
    print(format!("Asking {runtime} to adapt the checks to your CI…"))?;
    let request = AdaptRequest {
        namespace: project,
        sources: &findings.sources,
        runtime,
        users_file: findings.existing.as_deref().unwrap_or_default(),
        rules_file,
    };
    let adapted = upkeep::adapt(cx, &request, |before, proposed| {
        print_lines(describe_proposal(runtime, before, proposed))?;
        let question = "Run these commands, and keep the changes if they work?";
        Ok(yes || confirm(cx, question.to_owned()))
    })?;
    match &adapted {
        None => print("The agent's changes were discarded.")?,
        Some(adapted) if !adapted.withdrawn.is_empty() => print(yellow(format!(
            "These kept failing, so they were taken out again: {}.",
            short_list(&adapted.withdrawn)
        )))?,
        Some(adapted) if adapted.text == rules_file => print("The agent changed nothing.")?,
        Some(_) => {}
    }
    Ok(adapted)
}

fn describe_proposal(runtime: &str, before: &str, proposed: &Proposed) -> Vec<Text> {
    let mut lines = vec![Text::default(), bold(format!("{runtime} proposes:"))];
    lines.extend(terminal::diff_lines(before, &proposed.text));
    if !proposed.ignored.is_empty() {
        let ignored = short_list(&proposed.ignored);
        lines.push(dim(format!(
            "Ignored, because it may not set them: {ignored}."
        )));
    }
    lines.push(Text::default());
    lines
}

/// Asks a yes-or-no question. Ctrl-C and the end of the input mean no.
fn confirm(cx: &Context, question: String) -> bool {
    let (sender, answers) = mpsc::channel();
    // Ctrl-C does not end a read from the terminal once a signal handler is installed.
    std::thread::spawn(move || sender.send(terminal::confirm(question).unwrap_or(false)));
    loop {
        match answers.recv_timeout(Duration::from_millis(100)) {
            Err(RecvTimeoutError::Timeout) if !cx.call.shutting_down() => {}
            answer => return answer.unwrap_or(false),
        }
    }
}
