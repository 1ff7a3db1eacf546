//! Reads and writes the *server entry*: the part of a host's config that tells the host how to
//! start the agentflow server.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::config::host::{expand_variables, find_program, same_file};

const DATABASE_VARIABLE: &str = "AGENTFLOW_DB_PATH";

/// How a host's config describes the program to start.
#[derive(Clone, Copy)]
pub enum EntryLayout {
    /// The keys are `command`, `args` and `env`.
    Standard,
    /// `command` is a list of the program and its arguments, and the variables are in
    /// `environment`.
    CommandList,
}

/// A server entry that was found in a host's config.
pub struct Entry {
    /// The config file that contains the entry.
    pub file: PathBuf,
    /// The program that the entry starts. Empty if there is none.
    pub command: String,
    /// Whether the program's arguments include `stdio`.
    pub serves_stdio: bool,
    /// The value of `AGENTFLOW_DB_PATH` in the entry.
    pub database: Option<PathBuf>,
    /// Whether the entry has a URL, and so connects to a running `agentflow serve`.
    pub remote: bool,
    /// Whether the entry has `enabled` set to false.
    pub disabled: bool,
    /// Whether the entry is in a project's file, which may have come with the repository.
    pub from_project: bool,
    /// Whether the entry comes from the Claude Code plugin, which also provides the skill.
    pub from_plugin: bool,
}

impl EntryLayout {
    /// Parses `entry`, which was found in `file`. Returns `None` if it is not an object.
    pub fn read(self, file: &Path, entry: &Value) -> Option<Entry> {
        let (command, arguments) = match self {
            Self::Standard => (&entry["command"], &entry["args"]),
            Self::CommandList => (&entry["command"][0], &entry["command"]),
        };
        let database = entry[self.environment_key()][DATABASE_VARIABLE]
            .as_str()
            .filter(|path| !path.is_empty());
        entry.is_object().then(|| Entry {
            file: file.to_owned(),
            command: expand_variables(command.as_str().unwrap_or_default()),
            serves_stdio: has_stdio(arguments),
            database: database.map(|path| expand_variables(path).into()),
            remote: entry["url"].is_string() || entry["httpUrl"].is_string(),
            disabled: entry["enabled"] == false,
            from_project: false,
            from_plugin: false,
        })
    }

    /// Changes `entry` so that it starts `binary` with `database`. Other arguments and variables
    /// are kept.
    pub fn write(self, entry: &mut Value, binary: &Path, database: &Path) {
        let binary = json!(binary.to_string_lossy());
        match self {
            Self::Standard => {
                entry["command"] = binary;
                if !has_stdio(&entry["args"]) {
                    entry["args"] = json!(["stdio"]);
                }
            }
            Self::CommandList if has_stdio(&entry["command"]) => entry["command"][0] = binary,
            Self::CommandList => entry["command"] = json!([binary, "stdio"]),
        }
        let environment = &mut entry[self.environment_key()];
        if !environment.is_object() {
            *environment = json!({});
        }
        // Each host passes different environment variables to its servers. Only an explicit path in
        // the entry makes all hosts use the same database.
        environment[DATABASE_VARIABLE] = json!(database.to_string_lossy());
    }

    /// Returns the key under which the entry stores environment variables.
    fn environment_key(self) -> &'static str {
        match self {
            Self::Standard => "env",
            Self::CommandList => "environment",
        }
    }
}

fn has_stdio(arguments: &Value) -> bool {
    arguments
        .as_array()
        .is_some_and(|arguments| arguments.contains(&json!("stdio")))
}

impl Entry {
    /// Returns the reason why a host running in `dir` could not start the server, if there is one.
    pub fn launch_problem(&self, dir: &Path) -> Option<String> {
        let file = self.file.display();
        if self.remote {
            None
        } else if find_program(&self.command, dir).is_none() {
            Some(format!(
                "The entry in {file} starts {:?}, but that program was not found.",
                self.command
            ))
        } else {
            (!self.serves_stdio)
                .then(|| format!("The entry in {file} is missing the argument \"stdio\"."))
        }
    }

    /// Returns whether the entry runs `binary` as a stdio server when the host runs in `dir`.
    pub fn starts(&self, binary: &Path, dir: &Path) -> bool {
        self.serves_stdio
            && find_program(&self.command, dir).is_some_and(|program| same_file(&program, binary))
    }
}
