//! The process-wide settings, which agentflow reads from its environment variables at startup.

use std::env;
use std::io::IsTerminal;
use std::path::PathBuf;
use std::time::Duration;

use crate::error::{Code, Error, Fault, Result};

const DEFAULT_TICKET_TTL: Duration = Duration::from_secs(30 * 60);
const DATABASE_FILE: &str = "agentflow.db";
/// The environment variable that agentflow sets for each agent that it spawns.
const SPAWNED_AGENT_VARIABLE: &str = "AGENTFLOW_AGENT_ID";

/// The settings of this process.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The absolute path of the database, or `None` for an in-memory database.
    pub database: Option<PathBuf>,
    /// The path where the Go release kept its database, from which a new database takes its data.
    /// It is set only when `database` is the default path.
    pub go_database: Option<PathBuf>,
    pub current_dir: PathBuf,
    /// How long a launch ticket remains valid (`AGENTFLOW_TICKET_TTL`).
    pub ticket_ttl: Duration,
    /// The name of the environment variable which shows that an agent started this process, or
    /// `None` if a person started it.
    pub agent_shell: Option<&'static str>,
    /// Whether tools reply in the Go release's format (`AGENTFLOW_GO_COMPAT`).
    pub go_compat: bool,
    /// The command line of the user's editor (`EDITOR` or `VISUAL`), without the file to edit.
    pub editor: Option<String>,
    /// The level of the log on stderr (`AGENTFLOW_LOG`).
    pub log_level: tracing::Level,
}

impl Settings {
    /// Reads the settings. A variable that is unset or invalid gets its default value.
    pub fn from_environment() -> Self {
        let current_dir = env::current_dir().unwrap_or_default();
        let default = Self::default_database();
        let database = match path_variable("AGENTFLOW_DB_PATH") {
            Some(path) if path.as_os_str() == ":memory:" => None,
            path => Some(current_dir.join(path.as_ref().unwrap_or(&default))),
        };
        let temp_dir = path_variable("TMPDIR")
            .or_else(|| path_variable("TEMP"))
            .unwrap_or_else(env::temp_dir);
        // Compare the paths instead of asking whether the variable is set. `install` writes the
        // default path into the hosts' settings, and their servers must find the Go database too.
        let go_database = (database == Some(default)).then(|| temp_dir.join(DATABASE_FILE));
        Self {
            database,
            go_database,
            current_dir,
            ticket_ttl: parse_ticket_ttl(&env::var("AGENTFLOW_TICKET_TTL").unwrap_or_default()),
            agent_shell: detect_agent_shell(),
            editor: ["EDITOR", "VISUAL"]
                .iter()
                .find_map(|name| env::var(name).ok().filter(|line| !line.trim().is_empty())),
            go_compat: is_switched_on("AGENTFLOW_GO_COMPAT"),
            log_level: env::var("AGENTFLOW_LOG")
                .ok()
                .and_then(|level| level.parse().ok())
                .unwrap_or(tracing::Level::INFO),
        }
    }

    /// Returns the path of the database that is used when `AGENTFLOW_DB_PATH` is not set.
    pub fn default_database() -> PathBuf {
        dirs::data_local_dir()
            .unwrap_or_else(env::temp_dir)
            .join("agentflow")
            .join(DATABASE_FILE)
    }

    /// Returns an explanatory error if this process runs in Codex's sandbox and cannot write to the
    /// database's folder. SQLite creates files next to the database even to read it, so the
    /// database cannot be opened at all in that case.
    pub fn sandbox_error(&self) -> Option<Error> {
        let database = self.database.as_ref()?;
        let codex_variables = [
            "CODEX_SANDBOX",
            "CODEX_SANDBOX_NETWORK_DISABLED",
            "CODEX_THREAD_ID",
        ];
        let is_in_codex = codex_variables
            .into_iter()
            .any(|name| path_variable(name).is_some());
        if !is_in_codex {
            return None;
        }
        let folder = database
            .ancestors()
            .skip(1)
            .find(|folder| folder.exists())?;
        let is_writable = tempfile::tempfile_in(folder).is_ok();
        if is_writable {
            return None;
        }
        Some(
            Error::new(
                Code::Storage,
                format!(
                    "Codex's sandbox does not let this shell open {}. This does not mean that the \
                 database is damaged.",
                    database.display()
                ),
                "Use agentflow's MCP tools, whose server runs outside the sandbox, or run this \
             command in a terminal.",
            )
            .with_fault(Fault::NeedsPerson),
        )
    }

    /// Returns whether this process runs under an agent that agentflow itself spawned.
    pub fn is_under_spawned_agent(&self) -> bool {
        self.agent_shell == Some(SPAWNED_AGENT_VARIABLE)
    }

    /// Fails if an agent started this process. `command` is the command that the user should run
    /// instead, such as `agentflow trust`.
    pub fn require_person(&self, command: &str) -> Result<()> {
        let Some(variable) = self.agent_shell else {
            return Ok(());
        };
        let message = format!(
            "Only a person may do this, and {variable} shows that this is an agent's shell."
        );
        let hint = format!("Ask the user to run `{command}` in a terminal of their own.");
        // This is plain advice, because the reader is an agent even on the command line.
        Err(Error::new(Code::WrongRole, message, hint))
    }
}

/// Returns an environment variable as a path, treating an empty value as unset.
fn path_variable(name: &str) -> Option<PathBuf> {
    env::var_os(name)
        .filter(|value| !value.is_empty())
        .map(PathBuf::from)
}

fn is_switched_on(name: &str) -> bool {
    env::var(name)
        .is_ok_and(|value| ["1", "true", "yes", "on"].contains(&&*value.trim().to_lowercase()))
}

/// Returns the name of the environment variable which shows that an agent started this process.
fn detect_agent_shell() -> Option<&'static str> {
    let is_set = |name: &&str| path_variable(name).is_some();
    // A user's terminal inside an editor may also have `CLAUDECODE` set, so that variable counts
    // only when stdin is not a terminal.
    let claude_code =
        Some("CLAUDECODE").filter(|name| is_set(name) && !std::io::stdin().is_terminal());
    [SPAWNED_AGENT_VARIABLE, "CODEX_THREAD_ID"]
        .into_iter()
        .find(is_set)
        .or(claude_code)
}

/// Parses `AGENTFLOW_TICKET_TTL`. Anything other than a positive duration gives the default.
fn parse_ticket_ttl(text: &str) -> Duration {
    humantime::parse_duration(text.trim())
        .ok()
        .filter(|ttl| !ttl.is_zero())
        .unwrap_or(DEFAULT_TICKET_TTL)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_invalid_ticket_lifetime_gives_the_default() {
        for (text, seconds) in [
            ("90s", 90),
            ("1h30m", 5400),
            ("1.5h", 5400),
            ("0s", 1800),
            ("-5m", 1800),
            ("9", 1800),
        ] {
            assert_eq!(parse_ticket_ttl(text).as_secs(), seconds, "{text}");
        }
    }
}
