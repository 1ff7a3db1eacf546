//! The description of an agent to start, and the command that an adapter builds from it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use crate::sandbox::{Confinement, Policy};

/// The text before every briefing for an agent CLI, which would treat a leading `/word` as one of
/// its own commands.
const PROMPT_PREFIX: &str = "This briefing is from agentflow, the program that started you.\n\n";

/// Everything that an adapter needs to start and supervise one agent.
#[derive(Clone, Default)]
pub struct Launch {
    /// The runtime's name.
    pub name: String,
    /// The runtime's `run`. For `claude` and `codex` it replaces only the program's name.
    pub program: Vec<String>,
    /// The runtime's `args`.
    pub args: Vec<String>,
    /// The worktree in which the agent works.
    pub dir: PathBuf,
    /// The user's own checkout.
    pub main_checkout: PathBuf,
    pub briefing: String,
    pub may_edit: bool,
    /// Whether the agent is a reviewer, which must end with a verdict.
    pub needs_verdict: bool,
    pub commands: Commands,
    /// The commands of the project's checks and formatters, which the agent may always run, with
    /// any further arguments.
    pub checks: Vec<Vec<String>>,
    /// The longest timeout of those checks. The agent must be able to wait that long for a command.
    pub check_time_limit: Duration,
    /// Other command lines that the agent may run. A final `*` matches any further arguments.
    pub allow: Vec<String>,
    pub model: Option<String>,
    /// How long the agent may run.
    pub time_limit: Duration,
    /// How much the agent may spend.
    pub budget_usd: Option<f64>,
    pub user_settings: UserSettings,
}

/// The rules for an agent's shell commands.
#[derive(Clone, Default)]
pub struct Commands {
    /// Whether the agent gets a full shell. If not, it gets `checks` and `allow`.
    pub may_run_anything: bool,
    /// The sandbox's policy, or `None` if the commands keep the user's files and variables.
    pub policy: Option<Policy>,
    /// The variables that the commands get, and the agent CLI itself does not.
    pub variables: BTreeMap<String, String>,
    /// A shell script that sets `variables`, if the project has configured any.
    pub startup_file: Option<PathBuf>,
    /// The path of agentflow's own program.
    pub agentflow: PathBuf,
}

/// Those of the user's own settings for the agent CLIs that agentflow's settings depend on.
#[derive(Clone, Default)]
pub struct UserSettings {
    /// The folder in which Claude Code or Codex keeps its settings and its login.
    pub state_folder: PathBuf,
    /// The project's settings for Claude Code, the weaker first.
    pub claude_layers: Vec<serde_json::Value>,
    pub claude_shell: String,
    pub codex_user_config: toml::Table,
    pub codex_project_config: toml::Table,
    /// The value of `OPENCODE_CONFIG_CONTENT`.
    pub opencode_config: String,
    /// Whether the user has told Gemini CLI to trust the project's main checkout.
    pub gemini_trusts_project: bool,
}

/// The command that starts an agent.
pub struct Invocation {
    pub argv: Vec<String>,
    /// Variables to add to the agent's environment.
    pub env: Vec<(String, String)>,
    /// The agent's initial input.
    pub stdin: String,
    pub confinement: Confinement,
}

/// Removes `-x VALUE`, `--long VALUE` or `--long=VALUE` from `args`, and returns the value.
pub(super) fn take_option(args: &mut Vec<String>, short: &str, long: &str) -> Option<String> {
    let joined = format!("{long}=");
    let at = args
        .iter()
        .position(|arg| arg == short || arg == long || arg.starts_with(&joined))?;
    match args.remove(at).strip_prefix(&joined) {
        Some(value) => Some(value.to_owned()),
        None => (at < args.len()).then(|| args.remove(at)),
    }
}

impl Launch {
    /// Returns the start of the command line: the runtime's `run`, or else its name.
    pub(super) fn program_or_name(&self) -> Vec<String> {
        if self.program.is_empty() {
            vec![self.name.clone()]
        } else {
            self.program.clone()
        }
    }

    /// Returns whether the agent's cost limit is `budget_usd`, and not one that `args` set.
    pub fn is_limited_by_its_share(&self) -> bool {
        let sets_limit = |arg: &String| arg.starts_with("--max-budget-usd");
        self.budget_usd.is_some() && !self.args.iter().any(sets_limit)
    }

    /// Returns the briefing as the prompt for an agent CLI.
    pub(super) fn prompt(&self) -> String {
        format!("{PROMPT_PREFIX}{}", self.briefing)
    }

    /// Returns each check in the two forms in which a model may type it: fully quoted, and with
    /// only the quotes that a shell needs.
    pub(super) fn check_lines(&self) -> Vec<String> {
        let is_safe = |c: char| c.is_alphanumeric() || "-_=./:,+@%".contains(c);
        let mut lines = Vec::new();
        for check in &self.checks {
            let Ok(quoted) = shlex::try_join(check.iter().map(String::as_str)) else {
                continue;
            };
            let words = check.iter().map(|word| {
                if !word.is_empty() && word.chars().all(is_safe) {
                    word.into()
                } else {
                    shlex::try_quote(word).unwrap_or_default()
                }
            });
            lines.extend([quoted, words.collect::<Vec<_>>().join(" ")]);
        }
        lines.dedup();
        lines
    }
}
