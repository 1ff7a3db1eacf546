//! The summary at the end of `agentflow init`: what is checked, what is not, and what the user must
//! still fix. It ends with `Ready.` only if there is nothing to fix, which includes that tests have
//! run and passed.

use crate::cli::terminal::{Table, Text, bold, dim, green, plain, red, yellow};
use crate::config::ProjectConfig;
use crate::config::starter::TestEvidence;
use crate::error::{Audience, Error};
use crate::model::check::StepKind;
use crate::model::runtime::KNOWN_RUNTIMES;
use crate::model::text::{command_summary, prefix, short_list};
use crate::ops::plan::onboard::{Findings, GitState};
use crate::ops::upkeep::{Trial, TriedStep};

const THEN_TRUST: &str = "then run `agentflow trust`";

/// What happened when `init` came to run the checks.
pub enum Outcome {
    /// No person has trusted the current file, so nothing was run.
    Untrusted,
    /// The file has no setup and no check.
    NothingToRun,
    CouldNotRun(Error),
    Ran(Trial),
}

pub struct Summary<'a> {
    pub findings: &'a Findings,
    pub config: &'a ProjectConfig,
    pub outcome: &'a Outcome,
    pub git_state: GitState,
}

impl Summary<'_> {
    pub fn lines(&self) -> Vec<Text> {
        let mut paragraphs = Vec::new();
        if let Outcome::Ran(trial) = self.outcome {
            for failure in trial.failures() {
                paragraphs.push(failure.to_string().lines().map(plain).collect());
            }
            let checked = format!(
                "Checked on {} ({}):",
                trial.branch,
                prefix(&trial.commit, 8)
            );
            paragraphs.push(step_table(&checked, trial, StepKind::Check));
            let formatters = "Formatters, which run before each commit:";
            paragraphs.push(step_table(formatters, trial, StepKind::Format));
        }
        paragraphs.push(self.not_checked());
        paragraphs.push(vec![plain(self.commit_advice())]);
        paragraphs.push(self.conclusion());
        paragraphs
            .into_iter()
            .filter(|paragraph: &Vec<Text>| !paragraph.is_empty())
            .flat_map(|paragraph| [Text::default()].into_iter().chain(paragraph))
            .collect()
    }

    fn not_checked(&self) -> Vec<Text> {
        let entries = &self.config.review.not_checked;
        if entries.is_empty() {
            return Vec::new();
        }
        let mut lines = vec![yellow("Not checked, although your CI runs it:")];
        lines.extend(entries.iter().map(|entry| plain(format!("  {entry}"))));
        lines.push(dim(
            "To check one of these, add it to agentflow.toml as an operation and to `checks`.",
        ));
        lines
    }

    fn commit_advice(&self) -> &'static str {
        match self.git_state {
            GitState::Uncommitted => {
                "Commit agentflow.toml to share these checks with your team. It also works \
                 uncommitted."
            }
            GitState::Committed => "agentflow.toml is already committed.",
            GitState::Ignored => "Git ignores agentflow.toml, so there is nothing to commit.",
        }
    }

    fn conclusion(&self) -> Vec<Text> {
        let run_command = bold("agentflow run \"GOAL\"");
        let problems = [self.agent_problems(), self.check_problems()].concat();
        if problems.is_empty() {
            return vec![green("Ready.") + " Describe what you want built with " + run_command];
        }
        let mut lines = vec![yellow("To fix before you use ") + run_command + yellow(":")];
        lines.extend(problems.iter().map(|problem| plain(format!("- {problem}"))));
        lines
    }

    fn agent_problems(&self) -> Vec<String> {
        const ENABLE: &str =
            "In agentflow.toml, set `enabled = true` under [execution] and under [runtimes.NAME]";
        let installed = &self.findings.installed;
        let runtimes = self.config.runtimes.iter();
        let enabled: Vec<_> = runtimes.filter(|(_, runtime)| runtime.enabled).collect();
        if enabled.is_empty() && installed.is_empty() {
            let known = short_list(KNOWN_RUNTIMES.iter().map(|known| known.name));
            return vec![format!(
                "No agent is on PATH. Install one of {known}, then run `agentflow init --refresh`."
            )];
        } else if enabled.is_empty() || !self.config.execution.enabled {
            return vec![format!("No agent is enabled. {ENABLE}, {THEN_TRUST}.")];
        }
        enabled
            .into_iter()
            .filter(|(name, runtime)| runtime.run.is_empty() && !installed.contains(&name.as_str()))
            .map(|(name, _)| format!("{name} is not on PATH. Install it."))
            .collect()
    }

    fn check_problems(&self) -> Vec<String> {
        let no_test_command = format!(
            "No tests were found, so work would land untested. Add your test command to \
             agentflow.toml, {THEN_TRUST}. It must run the tests once and exit."
        );
        let trial = match self.outcome {
            Outcome::Ran(trial) => trial,
            Outcome::NothingToRun => return vec![no_test_command],
            Outcome::CouldNotRun(error) => {
                return vec![error.explain_to(Audience::Person)];
            }
            Outcome::Untrusted => {
                return vec![
                    "The current agentflow.toml is not trusted. A person must read it, and run \
                     `agentflow trust` and then `agentflow init` in a terminal of their own."
                        .to_owned(),
                ];
            }
        };

        let mut problems = Vec::new();
        let failed_checks = trial
            .checks()
            .filter(|check| check.tests != TestEvidence::RanNone)
            .flat_map(|check| &check.failure);
        let failed = trial.failed_setup.iter().chain(failed_checks);
        let failed = short_list(failed.map(|it| format!("the {} {}", it.step, it.name)));
        if !failed.is_empty() {
            problems.push(format!(
                "No task can land while this fails: {failed}. Commit a fix, or correct \
                 agentflow.toml and run `agentflow trust`. Then run `agentflow check`."
            ));
        }
        let outside = self.findings.sources.outside_dependencies();
        if !trial.has_passed() && !outside.is_empty() {
            problems.push(format!(
                "The project depends on {}, outside the repository, which a worktree cannot reach \
                 by a relative path. Use an absolute path or a published version.",
                short_list(outside)
            ));
        }

        let has_run_tests = trial.checks().any(|check| check.tests == TestEvidence::Ran);
        let mut has_test_command = has_run_tests;
        for check in trial.checks() {
            has_test_command |= check.tests == TestEvidence::RanNone;
            if check.tests == TestEvidence::RanNone && (!has_run_tests || check.failure.is_some()) {
                problems.push(ran_no_tests(check));
            }
        }
        if !has_test_command && trial.failed_setup.is_none() {
            problems.push(no_test_command);
        }
        problems
    }
}

/// Explains that a check which is meant to run tests has run none.
fn ran_no_tests(check: &TriedStep) -> String {
    let effect = match check.failure {
        Some(_) => "and no task can land until it finds one",
        None => "so work would land untested",
    };
    let make_hint = match check.run[0].as_str() {
        "make" => " If a file or a folder has the target's name, declare the target as .PHONY.",
        _ => "",
    };
    format!(
        "The check {} ran no tests, {effect}. Commit a first test, or correct the command in \
         agentflow.toml and run `agentflow trust`.{make_hint}",
        check.name
    )
}

/// Lists the steps of one kind under a heading, each with its result and its command.
fn step_table(heading: &str, trial: &Trial, kind: StepKind) -> Vec<Text> {
    let mut table = Table::default().indented(2);
    for step in trial.steps.iter().filter(|step| step.kind == kind) {
        let result = match (&step.failure, step.tests) {
            (_, TestEvidence::RanNone) if kind == StepKind::Check => yellow("no tests"),
            (Some(_), _) => red("failed"),
            (None, _) => green("passed"),
        };
        table.row([result, plain(&step.name), dim(command_summary(&step.run))]);
    }
    let rows = table.lines();
    if rows.is_empty() {
        return rows;
    }
    [bold(heading)].into_iter().chain(rows).collect()
}
