//! The `setup` role: it reads the project's CI definitions, and answers with the `agentflow.toml`
//! settings that run the same checks.

use super::lifecycle::Job;
use super::role::{Checkout, NO_TOOLS, Reply, Role, RoleBriefing};
use crate::error::Result;
use crate::model::CommitId;
use crate::model::job::{JobFailure, JobResult, JobSuccess};
use crate::model::live_run::Activity;
use crate::ops::task::Briefing;

/// The programs that CI definitions commonly need. The agent is told which of them are installed.
const COMMON_PROGRAMS: &str = "bun bundle cargo cc clang clang-format cmake composer deno docker \
    dotnet gcc go golangci-lint gradle java just make meson mix mvn ninja node nox npm php pip \
    pnpm poetry pre-commit python python3 ruby rustup shellcheck swift tox uv valgrind yarn";

/// One round of the setup agent.
pub struct SetupAgent<'a> {
    /// The commit that the agent reads, and on which its commands will run.
    pub commit: &'a CommitId,
    pub ci_files: &'a [&'a str],
    /// The text of `agentflow.toml`, with the answers of earlier rounds.
    pub config: &'a str,
    /// What went wrong in the previous round. It is empty in the first.
    pub failures: &'a str,
    pub is_last_round: bool,
}

impl SetupAgent<'_> {
    /// Does the setup agent's job.
    pub fn propose(&self, job: &mut Job) -> JobResult {
        job.ask(self).map(JobSuccess::Proposed)
    }
}

impl Role for SetupAgent<'_> {
    /// The agent's last message.
    type Answer = String;

    const ACTIVITY: Activity = Activity::Planning;

    fn checkout(&self, _: &Job) -> Result<Checkout> {
        Ok(Checkout::Temporary(self.commit.clone()))
    }

    fn briefing(&self, job: &Job) -> Result<RoleBriefing> {
        let mut text = Briefing(
            "You are the setup agent. Adapt this project's agentflow.toml to its CI, so that a \
             commit which passes agentflow's checks also passes CI. You are in a checkout of the \
             project: read what you need, change no files, and install and build nothing. \
             agentflow runs your commands afterwards, and tells you of any that fail."
                .to_owned(),
        );
        text.list("The CI definitions", self.ci_files);
        text.section("This machine", &describe_machine());
        text.0.extend(["\n\n", include_str!("setup.md").trim_end()]);
        if self.failures.is_empty() {
            let heading = "The file so far, which simple rules wrote without understanding the CI";
            text.quote(heading, self.config);
        } else {
            text.quote("What failed in the previous round", self.failures);
            text.0 += "\nCorrect the command or its setup. If it cannot work on this machine, run \
                       the same tool in another way, or else move it to `not_checked`. If tests run \
                       and fail through no fault of your command, keep them.";
            if self.is_last_round {
                text.0 += " This is the last round. If a setup fails again, all of your changes \
                           are discarded.";
            }
            text.quote("The file so far, with your earlier answers", self.config);
        }
        let instructions = format!(
            "\n\n## Finish\n{NO_TOOLS}{} End your last message with the TOML, in one code block; do \
             not write it to a file. Each operation and each key that you give replaces the one in \
             the file, and the rest stays. So give each list whole, and always give \
             `not_checked`. An operation that no list names is removed.\n",
            job.spec.runtime.caveat()
        );
        Ok(RoleBriefing {
            body: text.0,
            instructions,
            commands: Vec::new(),
        })
    }

    fn read_reply(&self, job: &mut Job, reply: Reply) -> Result<String, JobFailure> {
        Ok(job.secrets.redact_own(&reply.final_message))
    }
}

fn describe_machine() -> String {
    let (installed, missing): (Vec<&str>, Vec<&str>) = COMMON_PROGRAMS
        .split_whitespace()
        .partition(|program| which::which(program).is_ok());
    format!(
        "{} on {}.\nOn PATH: {}.\nNot on PATH: {}.\nIf you have a shell, ask a program for its \
         version or settings where they matter.",
        std::env::consts::OS,
        std::env::consts::ARCH,
        installed.join(", "),
        missing.join(", ")
    )
}
