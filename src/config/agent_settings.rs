//! Reads the user's own settings for the agent CLIs that agentflow starts. A setting that cannot be
//! read is treated as empty; the agent CLI reports that problem itself.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::host::folder_from_env;

/// Returns the folder in which Claude Code keeps the user's settings and login.
pub fn claude_folder() -> PathBuf {
    state_folder("CLAUDE_CONFIG_DIR", ".claude")
}

pub fn codex_folder() -> PathBuf {
    state_folder("CODEX_HOME", ".codex")
}

fn state_folder(variable: &str, name: &str) -> PathBuf {
    folder_from_env(variable).unwrap_or_else(|| std::env::home_dir().unwrap_or_default().join(name))
}

/// Returns Claude Code's settings in the checkout at `dir`, the weaker first.
pub fn read_claude_settings(dir: &Path) -> Vec<serde_json::Value> {
    let read =
        |name| serde_json::from_slice(&std::fs::read(dir.join(".claude").join(name)).ok()?).ok();
    let files = ["settings.json", "settings.local.json"].into_iter();
    files
        .filter_map(read)
        .filter(serde_json::Value::is_object)
        .collect()
}

/// Returns the shell for Claude Code's commands: the user's if it is one that Claude Code supports,
/// and otherwise bash.
pub fn claude_shell() -> String {
    let is_supported = |shell: &PathBuf| {
        shell
            .file_stem()
            .is_some_and(|name| name == "bash" || name == "zsh")
            && shell.is_file()
    };
    let variables = ["CLAUDE_CODE_SHELL", "CLAUDE_CODE_GIT_BASH_PATH", "SHELL"];
    let chosen = variables
        .into_iter()
        .filter_map(std::env::var_os)
        .map(PathBuf::from)
        .find(is_supported);
    let shell = chosen.or_else(|| which::which("bash").ok());
    shell.map_or("bash".into(), |path| path.to_string_lossy().into())
}

/// Returns Codex's two `config.toml` files: the user's, and the one in the checkout at `dir`.
pub fn read_codex_configs(dir: &Path) -> (toml::Table, toml::Table) {
    let read = |folder: &Path| {
        std::fs::read_to_string(folder.join("config.toml"))
            .ok()?
            .parse()
            .ok()
    };
    let user_config = read(&codex_folder());
    let project_config = read(&dir.join(".codex"));
    (
        user_config.unwrap_or_default(),
        project_config.unwrap_or_default(),
    )
}

/// Returns whether Gemini CLI's list of trusted folders covers `dir`. As in Gemini CLI, the longest
/// matching entry decides, and `GEMINI_CLI_TRUST_WORKSPACE=false` overrides the list.
pub fn gemini_trusts(dir: &Path) -> bool {
    let read_list = || {
        let home = folder_from_env("GEMINI_CLI_HOME").or_else(std::env::home_dir)?;
        let file = folder_from_env("GEMINI_CLI_TRUSTED_FOLDERS_PATH")
            .unwrap_or_else(|| home.join(".gemini/trustedFolders.json"));
        let text = std::fs::read_to_string(file).ok()?;
        let root = jsonc_parser::cst::CstRootNode::parse(&text, &Default::default()).ok()?;
        serde_json::from_value(root.to_serde_value()?).ok()
    };
    let list: BTreeMap<String, String> = read_list().unwrap_or_default();
    let covers_dir = |(entry, level): &(&String, &String)| {
        let folder = Path::new(entry)
            .ancestors()
            .nth(usize::from(*level == "TRUST_PARENT"));
        let folder = folder.and_then(|folder| dunce::canonicalize(folder).ok());
        folder
            .zip(dunce::canonicalize(dir).ok())
            .is_some_and(|(folder, dir)| dir.starts_with(folder))
    };
    let longest = list
        .iter()
        .filter(covers_dir)
        .max_by_key(|(entry, _)| entry.len());
    let is_overridden =
        std::env::var("GEMINI_CLI_TRUST_WORKSPACE").is_ok_and(|value| value == "false");
    !is_overridden && longest.is_some_and(|(_, level)| level.starts_with("TRUST_"))
}

/// Returns the inline OpenCode configuration from the environment, or an empty string.
pub fn read_opencode_config() -> String {
    std::env::var("OPENCODE_CONFIG_CONTENT").unwrap_or_default()
}
