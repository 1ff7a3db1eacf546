//! Applies the setup agent's answers to an `agentflow.toml`.
//!
//! The agent has read text that anybody could have written, so it may only change what runs in a
//! worktree. It cannot enable a runtime, copy a file, or touch a command that runs unconfined.

use toml::{Table, Value};

use super::document::{Document, TIMEOUT_SECONDS};
use super::files::ProjectFiles;
use super::test_evidence::TestEvidence;
use crate::config::ProjectConfig;
use crate::error::{Error, Result};
use crate::model::text::command_summary;
use crate::pattern::Pattern;

const OPERATION_KEYS: [&str; 3] = ["run", "inputs", "timeout_seconds"];

/// The facts against which the agent's answers are applied.
pub struct Adaptation<'a> {
    sources: &'a ProjectFiles,
    /// The user's file, before the rules added to it. Its operations are never removed.
    users: ProjectConfig,
    /// The file as the rules left it.
    rules: ProjectConfig,
}

/// A file with an answer applied.
pub struct Proposed {
    pub text: String,
    /// The dotted names of the settings that the answer would change but may not.
    pub ignored: Vec<String>,
}

impl<'a> Adaptation<'a> {
    pub fn new(sources: &'a ProjectFiles, users_file: &str, rules_file: &str) -> Result<Self> {
        Ok(Self {
            sources,
            users: ProjectConfig::parse(users_file)?,
            rules: ProjectConfig::parse(rules_file)?,
        })
    }

    /// Applies the TOML at the end of the agent's `message` to the file `text`. An error is meant
    /// for the agent.
    pub fn apply(&self, text: &str, message: &str) -> Result<Proposed> {
        let answer = read_answer(message)?;
        let current = parse_table(text)?;
        let mut ignored = Vec::new();
        let text = Document::edit(text, self.sources, |document| {
            for (path, value) in settings(&answer) {
                if value_at(&current, &path) == Some(value) {
                    continue;
                }
                match path.split_last() {
                    Some((key, table)) if self.may_set(&current, &path) => {
                        document.set_parsed(table, key, value)?;
                    }
                    _ => ignored.push(path.join(".")),
                }
            }
            for (path, _) in settings(&answer) {
                let ["operations", name, "run"] = path[..] else {
                    continue;
                };
                if !self.may_set(&current, &path) {
                    continue;
                }
                let table = &path[..2];
                if value_at(&answer, &["operations", name, "inputs"]).is_none()
                    && value_at(&answer, &path) != value_at(&current, &path)
                {
                    // The old command's inputs could keep the new one from being repeated.
                    document.remove(table, "inputs");
                }
                let timeout = ["operations", name, "timeout_seconds"];
                if value_at(&current, table)
                    .or(value_at(&answer, &timeout))
                    .is_none()
                {
                    document.set(table, "timeout_seconds", TIMEOUT_SECONDS.into());
                }
            }
            self.complete(document)?;
            if value_at(&answer, &["review", "not_checked"]).is_none() {
                document.update_not_checked()?;
            }
            Ok(())
        })?;
        Ok(Proposed { text, ignored })
    }

    /// Returns whether the agent may set the key at `path` in the file `current`.
    fn may_set(&self, current: &Table, path: &[&str]) -> bool {
        match *path {
            ["operations", name, key] => {
                let flag = |key| value_at(current, &["operations", name, key])?.as_bool();
                let is_unconfined = flag("external") == Some(true)
                    || flag("sandbox") == Some(false)
                    || self.rules.team.notify.as_deref() == Some(name);
                OPERATION_KEYS.contains(&key) && !is_unconfined
            }
            ["worktree", "copy"] => false,
            ["worktree" | "review", _] => Table::try_from(ProjectConfig::default())
                .is_ok_and(|known| value_at(&known, path).is_some()),
            _ => false,
        }
    }

    /// Returns whether the agent has introduced the check or formatter that runs `run`.
    pub fn is_added(&self, run: &[String]) -> bool {
        let review = &self.rules.review;
        let mut names = review.checks.iter().chain(&review.format);
        !names.any(|name| self.rules.operations[name].run == run)
    }

    /// Takes the operations `names` out of the checks and formatters in `text`, and lists those
    /// that were checks in `not_checked`. Where one had replaced the rules' own, that comes back.
    pub fn withdraw(&self, text: &str, names: &[&str]) -> Result<String> {
        Document::edit(text, self.sources, |document| {
            let config = document.config()?;
            let rules = &self.rules.review;
            for (key, listed, original) in [
                ("checks", &config.review.checks, &rules.checks),
                ("format", &config.review.format, &rules.format),
            ] {
                for name in listed.iter().filter(|name| names.contains(&name.as_str())) {
                    if key == "checks" {
                        let command = command_summary(&config.operations[name].run);
                        let entry = format!("{name} ({command}) fails here without any change");
                        document.add_not_checked(&entry);
                    }
                    if original.contains(name) {
                        document.set_operation(name, &self.rules.operations[name]);
                    } else {
                        document.remove_from_list(&["review"], key, name);
                    }
                }
            }
            self.complete(document)
        })
    }

    /// Brings back the rules' tests if no check runs tests any more, and removes the operations
    /// that nothing uses. Fails if the file is invalid.
    fn complete(&self, document: &mut Document) -> Result<()> {
        if self.test_checks(&document.config()?).is_empty() {
            for name in self.test_checks(&self.rules) {
                document.set_operation(name, &self.rules.operations[name]);
                document.extend_list(&["review"], "checks", &[name]);
            }
        }
        let config = document.config()?;
        let lists = [
            &config.worktree.setup,
            &config.review.checks,
            &config.review.format,
        ];
        for name in config.operations.keys() {
            let is_used = lists.iter().any(|list| list.contains(name));
            if !is_used && !self.users.operations.contains_key(name) {
                document.remove(&["operations"], name);
            }
        }
        Ok(())
    }

    /// Returns the names of the checks that are meant to run tests.
    fn test_checks<'c>(&self, config: &'c ProjectConfig) -> Vec<&'c String> {
        let runs_tests = |name: &&String| {
            let run = &config.operations[*name].run;
            TestEvidence::of(self.sources, name, run, "", false) == TestEvidence::Ran
        };
        config.review.checks.iter().filter(runs_tests).collect()
    }
}

/// Parses the TOML with which `message` ends. It may be in a code block, and follow prose.
fn read_answer(message: &str) -> Result<Table> {
    static FENCE: Pattern = Pattern::new(r"(?m)^[ \t]*(?:```|~~~).*$");
    static START: Pattern = Pattern::new(
        r"(?m)^[ \t]*(?:\[ *(?:operations|worktree|review)[ .\]]|(?:operations|worktree|review)(?:\.\S+)? *=)",
    );
    let from_start = |part: &[u8]| {
        let start = START.find(part)?.start();
        Some(String::from_utf8_lossy(&part[start..]).into_owned())
    };
    match FENCE
        .split(message.as_bytes())
        .filter_map(from_start)
        .last()
    {
        Some(text) => parse_table(&text),
        None => Err(Error::invalid(
            "The answer has no TOML with an [operations.NAME], [worktree] or [review] table.",
            "End the answer with the TOML.",
        )),
    }
}

fn parse_table(text: &str) -> Result<Table> {
    toml::from_str(text).map_err(|cause| {
        Error::invalid(
            "The answer is not valid TOML.",
            "Correct it, and give it again.",
        )
        .with_output(format!("{cause}\n{text}"))
    })
}

/// Lists the settings in a file, each with the path of its key.
fn settings(file: &Table) -> Vec<(Vec<&str>, &Value)> {
    fn collect<'a>(path: Vec<&'a str>, value: &'a Value, all: &mut Vec<(Vec<&'a str>, &'a Value)>) {
        match value.as_table().filter(|_| path != ["worktree", "env"]) {
            Some(table) => {
                for (key, inner) in table {
                    collect([&path[..], &[key.as_str()]].concat(), inner, all);
                }
            }
            None => all.push((path, value)),
        }
    }
    let mut all = Vec::new();
    for (key, value) in file {
        collect(vec![key.as_str()], value, &mut all);
    }
    all
}

fn value_at<'a>(file: &'a Table, path: &[&str]) -> Option<&'a Value> {
    let (first, rest) = path.split_first()?;
    rest.iter()
        .try_fold(file.get(*first)?, |value, key| value.get(*key))
}
