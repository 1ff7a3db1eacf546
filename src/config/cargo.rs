//! Finds out whether the user has told Cargo to build outside a worktree.
//!
//! Cargo decides by file times whether its output is up to date. In a folder that worktrees share,
//! it therefore takes one worktree's output for another's, and a check can pass on code that does
//! not compile.

use std::collections::BTreeMap;
use std::env;
use std::path::{Component, Path, PathBuf};

use super::host::folder_from_env;

/// Each of Cargo's two output folders: its key under `[build]`, and the variables that override
/// that key, in order of precedence.
const OUTPUT_FOLDERS: [(&str, &[&str]); 2] = [
    (
        "target-dir",
        &["CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR"],
    ),
    ("build-dir", &["CARGO_BUILD_BUILD_DIR"]),
];

/// The parts of the environment from which Cargo takes its output folders.
#[derive(Default)]
pub struct CargoSettings {
    variables: BTreeMap<&'static str, String>,
    /// The folder with the user's own `config.toml`.
    home: Option<PathBuf>,
}

impl CargoSettings {
    /// Reads this process's environment, with the variables in `overrides` applied.
    pub fn from_environment(overrides: &BTreeMap<String, String>) -> Self {
        let variable = |name: &'static str| {
            let inherited = || Some(env::var_os(name)?.to_string_lossy().into_owned());
            Some((name, overrides.get(name).cloned().or_else(inherited)?))
        };
        let home = overrides.get("CARGO_HOME").map(PathBuf::from);
        Self {
            variables: Self::variable_names().filter_map(variable).collect(),
            home: home
                .or_else(|| folder_from_env("CARGO_HOME"))
                .or_else(|| Some(env::home_dir()?.join(".cargo"))),
        }
    }

    /// Returns the names of the variables that choose Cargo's output folders. They take precedence
    /// over every config file.
    pub fn variable_names() -> impl Iterator<Item = &'static str> {
        OUTPUT_FOLDERS
            .into_iter()
            .flat_map(|(_, names)| names.iter().copied())
    }

    /// Returns whether Cargo, started in `dir`, may write its output outside `worktree`.
    pub fn builds_outside(&self, worktree: &Path, dir: &Path) -> bool {
        let config_folders = dir.ancestors().map(|folder| folder.join(".cargo"));
        let configs: Vec<(PathBuf, toml::Table)> = config_folders
            .chain(self.home.clone())
            .filter_map(|folder| Some((folder.parent()?.to_owned(), read_config(&folder)?)))
            .collect();
        // An included file could set anything.
        let has_includes = configs.iter().any(|(_, it)| it.contains_key("include"));
        let is_outside = |(key, names): (&str, &[&str])| {
            let from_variable = names
                .iter()
                .find_map(|name| Some((dir, self.variables.get(name)?.as_str())));
            let from_file = || {
                configs.iter().find_map(|(base, config)| {
                    Some((base.as_path(), config.get("build")?.get(key)?.as_str()?))
                })
            };
            from_variable
                .or_else(from_file)
                .is_some_and(|(base, folder)| !is_inside(worktree, base, folder))
        };
        has_includes || OUTPUT_FOLDERS.into_iter().any(is_outside)
    }
}

/// Reads the config file in a `.cargo` folder. Cargo prefers the name without an extension.
fn read_config(folder: &Path) -> Option<toml::Table> {
    ["config", "config.toml"]
        .into_iter()
        .find_map(|name| std::fs::read_to_string(folder.join(name)).ok())?
        .parse()
        .ok()
}

/// Returns whether the setting `folder`, which is relative to `base`, is certainly in `worktree`.
fn is_inside(worktree: &Path, base: &Path, folder: &str) -> bool {
    let path = match folder.strip_prefix("{workspace-root}/") {
        Some(rest) => worktree.join(rest),
        None if folder.starts_with('{') => return false,
        None => base.join(folder),
    };
    let mut resolved = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(resolved.pop()),
            other => resolved.push(other),
        }
    }
    resolved.starts_with(worktree)
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_folder_outside_the_worktree_is_found_wherever_it_is_set() {
        let builds_outside = |variables: &[(&'static str, &str)], files: &[(&str, &str)]| {
            let root = tempfile::tempdir().unwrap();
            for (path, text) in files {
                let path = root.path().join(path);
                std::fs::create_dir_all(path.parent().unwrap()).unwrap();
                std::fs::write(path, text).unwrap();
            }
            let settings = CargoSettings {
                variables: variables.iter().map(|(k, v)| (*k, v.to_string())).collect(),
                home: Some(root.path().join("home")),
            };
            let worktree = root.path().join("all/one");
            settings.builds_outside(&worktree, &worktree)
        };
        let shared = "[build]\ntarget-dir = '/shared'";
        for name in CargoSettings::variable_names() {
            assert!(builds_outside(&[(name, "/shared")], &[]), "{name}");
            assert!(builds_outside(&[(name, "../shared")], &[]), "{name}");
            assert!(!builds_outside(&[(name, "out")], &[]), "{name}");
        }
        for file in [
            ("home/config.toml", shared),
            ("home/config", "build.build-dir = '{cargo-cache-home}/b'"),
            ("home/config.toml", "include = ['more.toml']"),
            ("all/.cargo/config.toml", "build.target-dir = 'out'"),
            ("all/one/.cargo/config.toml", "build.target-dir = '../out'"),
        ] {
            assert!(builds_outside(&[], &[file]), "{file:?}");
        }
        let own = ("all/one/.cargo/config.toml", "build.target-dir = 'out'");
        assert!(!builds_outside(&[], &[("home/config.toml", shared), own]));
        let template = "build.build-dir = '{workspace-root}/out'";
        assert!(!builds_outside(&[], &[("home/config.toml", template)]));
        assert!(!builds_outside(&[], &[]));
    }
}
