//! The user's own settings for the agent CLIs that agentflow starts. What cannot be read is left to the CLI to report.

use std::path::Path;

/// The user's `config.toml`, and that of the checkout at `dir`.
pub fn of_codex(dir: &Path) -> (toml::Table, toml::Table) {
    let read = |folder: &Path| {
        std::fs::read_to_string(folder.join("config.toml"))
            .ok()?
            .parse()
            .ok()
    };
    let chosen = super::host::folder("CODEX_HOME");
    let of_user = chosen
        .or_else(|| Some(std::env::home_dir()?.join(".codex")))
        .and_then(|folder| read(&folder));
    (
        of_user.unwrap_or_default(),
        read(&dir.join(".codex")).unwrap_or_default(),
    )
}

pub fn of_opencode() -> String {
    std::env::var("OPENCODE_CONFIG_CONTENT").unwrap_or_default()
}
