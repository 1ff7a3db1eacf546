//! A host's entry for the agentflow server, as found in its config.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::config::host::{expand, find_program, same_file};

const DATABASE_VARIABLE: &str = "AGENTFLOW_DB_PATH";

/// How a host writes down a program to start.
#[derive(Clone, Copy)]
pub enum Spelling {
    /// `command`, `args` and `env`.
    Usual,
    /// `command` is a list that holds the arguments too, beside `environment`.
    OneList,
}

pub struct Entry {
    pub file: PathBuf,
    /// Empty if the entry starts no program.
    pub command: String,
    pub serves_stdio: bool,
    pub database: Option<PathBuf>,
    /// An entry with a URL, which reaches `agentflow serve`.
    pub remote: bool,
    pub switched_off: bool,
    /// It lies in a file that may have come with the repository.
    pub from_project: bool,
    /// A plugin brings it, and the skill with it.
    pub from_plugin: bool,
}

impl Spelling {
    pub fn read(self, file: &Path, entry: &Value) -> Option<Entry> {
        let (command, arguments) = match self {
            Self::Usual => (&entry["command"], &entry["args"]),
            Self::OneList => (&entry["command"][0], &entry["command"]),
        };
        let database = entry[self.environment()][DATABASE_VARIABLE]
            .as_str()
            .filter(|path| !path.is_empty());
        entry.is_object().then(|| Entry {
            file: file.to_owned(),
            command: expand(command.as_str().unwrap_or_default()),
            serves_stdio: has_stdio(arguments),
            database: database.map(|path| expand(path).into()),
            remote: entry["url"].is_string() || entry["httpUrl"].is_string(),
            switched_off: entry["enabled"] == false,
            from_project: false,
            from_plugin: false,
        })
    }

    /// Makes `entry` start `binary` on `database`. Other arguments and variables stay.
    pub fn write(self, entry: &mut Value, binary: &Path, database: &Path) {
        let binary = json!(binary.to_string_lossy());
        match self {
            Self::Usual => {
                entry["command"] = binary;
                if !has_stdio(&entry["args"]) {
                    entry["args"] = json!(["stdio"]);
                }
            }
            Self::OneList if has_stdio(&entry["command"]) => entry["command"][0] = binary,
            Self::OneList => entry["command"] = json!([binary, "stdio"]),
        }
        let environment = &mut entry[self.environment()];
        if !environment.is_object() {
            *environment = json!({});
        }
        // Hosts pass on different parts of the environment, so only a path in the entry gives them all one database.
        environment[DATABASE_VARIABLE] = json!(database.to_string_lossy());
    }

    fn environment(self) -> &'static str {
        match self {
            Self::Usual => "env",
            Self::OneList => "environment",
        }
    }
}

fn has_stdio(arguments: &Value) -> bool {
    arguments
        .as_array()
        .is_some_and(|arguments| arguments.contains(&json!("stdio")))
}

impl Entry {
    /// Why a host in `dir` could not start the server, if so.
    pub fn fault(&self, dir: &Path) -> Option<String> {
        let file = self.file.display();
        if self.remote {
            None
        } else if find_program(&self.command, dir).is_none() {
            Some(format!(
                "The entry in {file} starts {:?}, which is no program here.",
                self.command
            ))
        } else {
            (!self.serves_stdio)
                .then(|| format!("The entry in {file} lacks the argument \"stdio\"."))
        }
    }

    pub fn starts(&self, binary: &Path, dir: &Path) -> bool {
        self.serves_stdio
            && find_program(&self.command, dir).is_some_and(|program| same_file(&program, binary))
    }
}
