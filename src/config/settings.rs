//! What agentflow takes from its environment.

use std::env;
use std::io::IsTerminal;
use std::path::PathBuf;
use std::time::Duration;

use crate::error::{Code, Error, Result};

const DEFAULT_TICKET_TTL: Duration = Duration::from_secs(30 * 60);
const DATABASE_FILE: &str = "agentflow.db";

#[derive(Clone, Debug)]
pub struct Settings {
    /// An absolute path, or `None` for a database in memory.
    pub database: Option<PathBuf>,
    /// Where the Go release kept its database. Set only while `database` is our default.
    pub go_database: Option<PathBuf>,
    pub current_dir: PathBuf,
    pub ticket_ttl: Duration,
    /// The variable which shows that an agent, not a person, started this process.
    pub agent_shell: Option<&'static str>,
    /// `AGENTFLOW_GO_COMPAT`: tools answer in the Go release's manner.
    pub go_compat: bool,
    /// The command line of the user's editor, up to the file's name.
    pub editor: Option<String>,
    /// `AGENTFLOW_LOG`: the level of the log on stderr.
    pub log_level: tracing::Level,
}

impl Settings {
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
        // `install` names the default path in the hosts' settings, and that must inherit too.
        let go_database = (database == Some(default)).then(|| temp_dir.join(DATABASE_FILE));
        Self {
            database,
            go_database,
            current_dir,
            ticket_ttl: ticket_ttl(&env::var("AGENTFLOW_TICKET_TTL").unwrap_or_default()),
            agent_shell: agent_shell(),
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

    /// The database that is used while `AGENTFLOW_DB_PATH` is not set.
    pub fn default_database() -> PathBuf {
        dirs::data_local_dir()
            .unwrap_or_else(env::temp_dir)
            .join("agentflow")
            .join(DATABASE_FILE)
    }

    /// Says why the database cannot be opened, if a host's sandbox is the cause: even reading it writes beside it.
    pub fn database_out_of_sandbox(&self) -> Option<Error> {
        let database = self.database.as_ref()?;
        let in_codex = [
            "CODEX_SANDBOX",
            "CODEX_SANDBOX_NETWORK_DISABLED",
            "CODEX_THREAD_ID",
        ];
        in_codex.into_iter().find_map(path_variable)?;
        tempfile::tempfile_in(
            database
                .ancestors()
                .skip(1)
                .find(|folder| folder.exists())?,
        )
        .err()?;
        Some(Error::new(
            Code::Storage,
            format!(
                "Codex's sandbox does not let this shell open {}. That is no sign of damage.",
                database.display()
            ),
            "Use agentflow's tools, whose server runs outside the sandbox, or run this command in a terminal.",
        ))
    }

    /// Refuses in an agent's shell. `command` is what the person should run, such as `agentflow trust`.
    pub fn require_person(&self, command: &str) -> Result<()> {
        let Some(variable) = self.agent_shell else {
            return Ok(());
        };
        let message = format!(
            "Only a person may do this, and {variable} shows that this is an agent's shell."
        );
        let hint = format!("Ask the user to run `{command}` in a terminal of their own.");
        // Whoever reads this on the command line is an agent too.
        Err(Error::new(Code::WrongRole, message, &hint).for_person(hint))
    }
}

fn path_variable(name: &str) -> Option<PathBuf> {
    env::var_os(name)
        .filter(|value| !value.is_empty())
        .map(PathBuf::from)
}

fn is_switched_on(name: &str) -> bool {
    env::var(name)
        .is_ok_and(|value| ["1", "true", "yes", "on"].contains(&&*value.trim().to_lowercase()))
}

fn agent_shell() -> Option<&'static str> {
    let is_set = |name: &&str| path_variable(name).is_some();
    // A person's terminal inside an editor may carry CLAUDECODE too.
    let claude_code =
        Some("CLAUDECODE").filter(|name| is_set(name) && !std::io::stdin().is_terminal());
    ["AGENTFLOW_AGENT_ID", "CODEX_THREAD_ID"]
        .into_iter()
        .find(is_set)
        .or(claude_code)
}

fn ticket_ttl(text: &str) -> Duration {
    humantime::parse_duration(text.trim())
        .ok()
        .filter(|ttl| !ttl.is_zero())
        .unwrap_or(DEFAULT_TICKET_TTL)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ticket_lifetime_that_makes_no_sense_is_ignored() {
        for (text, seconds) in [
            ("90s", 90),
            ("1h30m", 5400),
            ("1.5h", 5400),
            ("0s", 1800),
            ("-5m", 1800),
            ("9", 1800),
        ] {
            assert_eq!(ticket_ttl(text).as_secs(), seconds, "{text}");
        }
    }
}
