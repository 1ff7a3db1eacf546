//! Reads the user's own settings for the agent CLIs that agentflow starts. A setting that cannot be
//! read is treated as empty; the agent CLI reports that problem itself.

use std::collections::BTreeMap;
use std::path::Path;

use super::host::folder_from_env;

/// Returns Codex's two `config.toml` files: the user's, and the one in the checkout at `dir`.
pub fn read_codex_configs(dir: &Path) -> (toml::Table, toml::Table) {
    let read = |folder: &Path| {
        std::fs::read_to_string(folder.join("config.toml"))
            .ok()?
            .parse()
            .ok()
    };
    let codex_home =
        folder_from_env("CODEX_HOME").or_else(|| Some(std::env::home_dir()?.join(".codex")));
    let user_config = codex_home.and_then(|folder| read(&folder));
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
