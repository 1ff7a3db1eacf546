//! Reads the user's own settings for the agent CLIs that agentflow starts. A setting that cannot be
//! read is treated as empty; the agent CLI reports that problem itself.

use std::path::Path;

/// Returns Codex's two `config.toml` files: the user's, and the one in the checkout at `dir`.
pub fn read_codex_configs(dir: &Path) -> (toml::Table, toml::Table) {
    let read = |folder: &Path| {
        std::fs::read_to_string(folder.join("config.toml"))
            .ok()?
            .parse()
            .ok()
    };
    let codex_home = super::host::folder_from_env("CODEX_HOME")
        .or_else(|| Some(std::env::home_dir()?.join(".codex")));
    let user_config = codex_home.and_then(|folder| read(&folder));
    let project_config = read(&dir.join(".codex"));
    (
        user_config.unwrap_or_default(),
        project_config.unwrap_or_default(),
    )
}

/// Returns the inline OpenCode configuration from the environment, or an empty string.
pub fn read_opencode_config() -> String {
    std::env::var("OPENCODE_CONFIG_CONTENT").unwrap_or_default()
}
