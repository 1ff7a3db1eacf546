//! What one agent is started with.

use std::path::PathBuf;

/// Comes before every briefing for an agent CLI, which would take a leading `/word` for a command of its own.
const OPENING: &str = "Your briefing follows.\n\n";

#[derive(Clone, Default)]
pub struct Launch {
    /// The runtime's name.
    pub name: String,
    /// The runtime's `run`. For `claude` and `codex` it replaces only the program's name.
    pub program: Vec<String>,
    /// The runtime's `args`.
    pub args: Vec<String>,
    pub dir: PathBuf,
    pub briefing: String,
    pub may_edit: bool,
    pub owes_verdict: bool,
    /// The project's checks, which the agent may run.
    pub checks: Vec<Vec<String>>,
    /// Further command lines that it may run. A last word `*` stands for any further words.
    pub allow: Vec<String>,
    pub model: Option<String>,
    pub budget_usd: Option<f64>,
    pub user_settings: UserSettings,
}

/// The user's own settings for the agent CLIs, where ours must fit in with them.
#[derive(Clone, Default)]
pub struct UserSettings {
    pub codex_user_config: toml::Table,
    pub codex_project_config: toml::Table,
    /// `OPENCODE_CONFIG_CONTENT`.
    pub opencode_config: String,
}

pub struct Invocation {
    pub argv: Vec<String>,
    pub env: Vec<(String, String)>,
    pub stdin: String,
}

impl Launch {
    pub(super) fn program_or_name(&self) -> Vec<String> {
        if self.program.is_empty() {
            vec![self.name.clone()]
        } else {
            self.program.clone()
        }
    }

    /// Whether a cost limit that it reaches is `budget_usd`, and not one that `args` give.
    pub fn is_limited_by_its_share(&self) -> bool {
        self.budget_usd.is_some()
            && !self
                .args
                .iter()
                .any(|arg| arg.starts_with("--max-budget-usd"))
    }

    pub(super) fn prompt(&self) -> String {
        format!("{OPENING}{}", self.briefing)
    }

    /// Each check as it would be typed: fully quoted, and with only the quotes that a shell needs.
    pub(super) fn check_lines(&self) -> Vec<String> {
        let needs_none = |word: &str| {
            !word.is_empty()
                && word
                    .chars()
                    .all(|c| c.is_alphanumeric() || "-_=./:,+@%".contains(c))
        };
        let mut lines = Vec::new();
        for check in &self.checks {
            let Ok(quoted) = shlex::try_join(check.iter().map(String::as_str)) else {
                continue;
            };
            let words = check.iter().map(|word| match needs_none(word) {
                true => word.into(),
                false => shlex::try_quote(word).unwrap_or_default(),
            });
            lines.extend([quoted, words.collect::<Vec<_>>().join(" ")]);
        }
        lines.dedup();
        lines
    }
}
