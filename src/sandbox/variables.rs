//! The environment variables of a confined command: those that it does not get, and those that make
//! build tools work inside the sandbox.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::environment::Environment;
use crate::secrets::is_secret_variable;

/// The variable through which a program can use the user's SSH keys without reading them.
const SSH_AGENT_VARIABLE: &str = "SSH_AUTH_SOCK";

/// The variables that turn off the daemons of build tools.
///
/// A daemon keeps the rights of the command that started it. One from the sandbox would fail for
/// another worktree and for the user, and the user's own would run a worktree's code unconfined.
const NO_DAEMONS: [(&str, &str); 5] = [
    ("NX_DAEMON", "false"),
    ("TURBO_DAEMON", "false"),
    ("MSBUILDDISABLENODEREUSE", "1"),
    ("DOTNET_CLI_USE_MSBUILD_SERVER", "0"),
    ("UseSharedCompilation", "false"),
];
const NO_GRADLE_DAEMONS: &str = "-Dorg.gradle.daemon=false \
    -Dorg.gradle.project.kotlin.compiler.execution.strategy=in-process";

/// The rules for the variables of one command.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct VariableRules {
    /// Whether inherited variables that look secret are withheld.
    pub withholds_secrets: bool,
    /// The variables that are passed although they look secret.
    pub passed: Vec<String>,
    /// The variables to which the project gives its own value. The user's value is still withheld.
    #[serde(default)]
    pub replaced: Vec<String>,
    /// The variables that the sandbox sets. They replace any other value.
    pub set: BTreeMap<String, String>,
}

impl VariableRules {
    /// Returns the names of this process's variables that a command does not get, in order.
    pub fn withheld(&self) -> Vec<String> {
        if !self.withholds_secrets {
            return Vec::new();
        }
        let mut names = Vec::new();
        for (name, value) in std::env::vars_os() {
            let name = name.to_string_lossy().into_owned();
            let is_secret =
                name == SSH_AGENT_VARIABLE || is_secret_variable(&name, &value.to_string_lossy());
            if is_secret && !self.passed.contains(&name) {
                names.push(name);
            }
        }
        // Git refuses to start if one of the settings that this variable counts is missing.
        let is_counted = |name: &String| {
            name.starts_with("GIT_CONFIG_KEY_") || name.starts_with("GIT_CONFIG_VALUE_")
        };
        if names.iter().any(is_counted) {
            names.push("GIT_CONFIG_COUNT".into());
        }
        names.sort();
        names
    }

    /// Applies the rules to `command`. A variable that the command sets itself is not withheld.
    pub(super) fn apply(&self, command: &mut Command) {
        for name in self.withheld() {
            if !command.get_envs().any(|(own, _)| own == OsStr::new(&name)) {
                command.env_remove(name);
            }
        }
        command.envs(&self.set);
    }

    /// Keeps the build daemons of the worktree at `dir` apart from all others.
    pub(super) fn isolate_daemons(&mut self, environment: &Environment, dir: &Path) {
        self.set
            .extend(NO_DAEMONS.map(|(name, value)| (name.into(), value.into())));
        self.append(environment, "GRADLE_OPTS", NO_GRADLE_DAEMONS);
        // sccache cannot work without its server, so each worktree gets its own. Versions before
        // 0.9 know only the port.
        let digest = Sha256::digest(dir.as_os_str().as_encoded_bytes());
        let socket = format!("/tmp/agentflow-sccache-{}", hex::encode(&digest[..8]));
        let port = 20_000 + u16::from_le_bytes([digest[0], digest[1]]) % 12_000;
        self.set.insert("SCCACHE_SERVER_UDS".into(), socket);
        self.set
            .insert("SCCACHE_SERVER_PORT".into(), port.to_string());
    }

    /// Tells git not to sign. The keys are hidden, so a test that commits would otherwise fail.
    pub(super) fn turn_off_signing(&mut self, environment: &Environment) {
        let settings = "'commit.gpgsign=false' 'tag.gpgsign=false'";
        self.append(environment, "GIT_CONFIG_PARAMETERS", settings);
    }

    /// Adds `words` to the end of a variable. A value that is withheld is not kept.
    fn append(&mut self, environment: &Environment, name: &str, words: &str) {
        let is_passed = self
            .passed
            .iter()
            .chain(&self.replaced)
            .any(|it| it == name);
        let value = match environment.get(name).map(OsStr::to_string_lossy) {
            Some(own) if is_passed || !is_secret_variable(name, &own) => format!("{own} {words}"),
            _ => words.to_owned(),
        };
        self.set.insert(name.into(), value);
    }
}
