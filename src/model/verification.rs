//! What a reviewer says besides its decision: a summary of the change, the user's requirements, and
//! notes.
//!
//! A requirement's *evidence* is a shell command that the reviewer wrote. agentflow runs it itself,
//! so a result here is something that happened, and never something that a model claimed.

use serde::{Deserialize, Serialize};

use super::text::{fenced, pluralize};

/// How many commands of one review are run.
pub const MAX_COMMANDS: usize = 20;

/// A reviewer's description of a change. The reviewer of a single task gives only notes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Assessment {
    /// What the branch does, written for a pull request.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub summary: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub requirements: Vec<Requirement>,
    /// Remarks that do not affect the decision.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

/// Something that the user asked for, with its evidence.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Requirement {
    pub requirement: String,
    /// Where the reviewer says that the change meets it, as `path` or `path:line`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub location: Option<String>,
    /// The command, with any secrets redacted.
    pub command: Option<String>,
    /// The command as the reviewer wrote it. It is run, but never stored.
    #[serde(skip)]
    pub unredacted_command: Option<String>,
    pub status: RequirementStatus,
    /// Why the status is `untested`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub untested_because: Option<Untested>,
    /// What the command printed on the branch and, if it failed, how it ended.
    pub output: String,
    /// Whether the command fails without the change, or `None` if it was not run there.
    pub fails_on_base: Option<bool>,
    /// Like `output`, for the base. If the base's setup failed, this describes that failure.
    pub base_output: String,
}

/// The result of a requirement's command on the branch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum RequirementStatus {
    Passed,
    Failed,
    #[default]
    Untested,
}

/// Why a requirement's command was not run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Untested {
    NoCommand,
    /// The command can be read in several ways, or is not text that a shell can be given.
    InvalidCommand,
    TooManyCommands,
    /// Agents may not run arbitrary commands on this machine.
    NoSandbox,
    /// The reviewer has just finished, and the command is about to be run.
    Pending,
}

impl Untested {
    pub fn explanation(self) -> String {
        match self {
            Self::NoCommand => "The reviewer gave no command for it.".into(),
            Self::InvalidCommand => "The command is malformed or too long.".into(),
            Self::TooManyCommands => format!("Only the first {MAX_COMMANDS} commands are run."),
            Self::NoSandbox => "An agent's commands are not run without a sandbox.".into(),
            Self::Pending => "The command has not been run yet.".into(),
        }
    }
}

impl Requirement {
    pub fn is_pending(&self) -> bool {
        self.untested_because == Some(Untested::Pending)
    }

    pub fn has_failed(&self) -> bool {
        self.status == RequirementStatus::Failed
    }

    /// Describes the requirement and its evidence for an agent. Only a failure's output is included.
    pub fn describe(&self) -> String {
        let mut text = format!("Requirement ({}): {}", self.status, self.requirement);
        if let Some(command) = &self.command {
            text += &format!("\n{}", fenced(command));
        }
        if self.has_failed() {
            text += &format!("\nIts output:\n{}", fenced(&self.output));
        }
        text
    }
}

impl Assessment {
    /// Returns whether this has the parts that only a final review gives.
    pub fn describes_branch(&self) -> bool {
        !self.summary.is_empty() || !self.requirements.is_empty()
    }

    pub fn failures(&self) -> impl Iterator<Item = &Requirement> {
        self.requirements.iter().filter(|it| it.has_failed())
    }

    /// Describes the failed requirements as a finding for a worker. Returns `None` if none failed.
    pub fn finding(&self) -> Option<String> {
        let failures: Vec<String> = self.failures().map(Requirement::describe).collect();
        let names: Vec<&str> = self.failures().map(|it| &*it.requirement).collect();
        (!failures.is_empty()).then(|| {
            format!(
                "The evidence fails for: {}\n\nagentflow ran each command with `sh -c` in a clean \
                 checkout, after the setup.\n\n{}",
                names.join("; "),
                failures.join("\n\n")
            )
        })
    }

    /// Counts the requirements by their status, as in "3 requirements: 2 passed, 1 untested".
    /// Returns `None` if there are none.
    pub fn tally(&self) -> Option<String> {
        use RequirementStatus::{Failed, Passed, Untested};
        let count = |status| {
            let all = self.requirements.iter();
            let count = all.filter(|it| it.status == status).count();
            (count > 0).then(|| format!("{count} {status}"))
        };
        let counts = Vec::from_iter([Passed, Failed, Untested].into_iter().filter_map(count));
        let total = pluralize(self.requirements.len(), "requirement");
        (!counts.is_empty()).then(|| format!("{total}: {}", counts.join(", ")))
    }

    /// Adds a note for each command that failed in `earlier`, and that this assessment has dropped
    /// instead of corrected. A reviewer cannot make a failure disappear by leaving it out.
    pub fn note_withdrawn_evidence(&mut self, earlier: &Self) {
        let with_commands = |assessment: &Self| -> Vec<String> {
            let all = assessment.requirements.iter();
            let tested = all.filter(|it| it.status != RequirementStatus::Untested);
            tested.map(|it| it.requirement.clone()).collect()
        };
        let kept = with_commands(self);
        // With as many commands as before, a missing requirement has only been reworded.
        if kept.len() >= with_commands(earlier).len() {
            return;
        }
        let withdrawn = earlier.failures().map(|it| &it.requirement);
        let withdrawn = withdrawn.filter(|requirement| !kept.contains(requirement));
        for requirement in withdrawn {
            let note =
                format!("The reviewer withdrew a command that had failed, for: {requirement}");
            if !self.notes.contains(&note) {
                self.notes.push(note);
            }
        }
    }
}
