//! The environment variables from which the sandbox learns where the user's files are.

use std::collections::BTreeMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

/// The XDG base folders: each variable, and its default in the home folder.
const BASE_FOLDERS: [(&str, &str); 4] = [
    ("XDG_CACHE_HOME", ".cache"),
    ("XDG_CONFIG_HOME", ".config"),
    ("XDG_DATA_HOME", ".local/share"),
    ("XDG_STATE_HOME", ".local/state"),
];

/// A set of environment variables.
#[derive(Clone, Default)]
pub struct Environment(BTreeMap<OsString, OsString>);

impl Environment {
    /// Returns the variables of this process.
    pub fn inherited() -> Self {
        let home = env::home_dir().map(|home| ("HOME".into(), home.into()));
        Self(env::vars_os().chain(home).collect())
    }

    /// Returns a copy in which these variables are set.
    pub fn with(&self, variables: &[(String, String)]) -> Self {
        let added = variables
            .iter()
            .map(|(name, value)| (name.into(), value.into()));
        Self(self.0.clone().into_iter().chain(added).collect())
    }

    /// Returns the value of a variable, unless it is unset or empty.
    pub fn get(&self, name: &str) -> Option<&OsStr> {
        let value = self.0.get(OsStr::new(name))?;
        (!value.is_empty()).then_some(value)
    }

    /// Replaces a leading `~` with the home folder.
    pub fn expand_home(&self, path: &Path) -> PathBuf {
        match path.strip_prefix("~").ok().zip(self.get("HOME")) {
            Some((rest, home)) => Path::new(home).join(rest),
            None => path.to_owned(),
        }
    }

    /// Returns the absolute paths that `template` stands for.
    ///
    /// A template starts with `/`, with `~/` or with `$VARIABLE`. A variable may list several
    /// folders, as `PATH` does. If it is unset, an XDG variable has its default, and any other gives
    /// no path.
    pub fn paths(&self, template: &str) -> Vec<PathBuf> {
        let mut paths = match template.strip_prefix('$') {
            None => vec![self.expand_home(Path::new(template))],
            Some(template) => {
                let (name, rest) = template.split_once('/').unwrap_or((template, ""));
                let folders = self.get(name).into_iter().flat_map(env::split_paths);
                let mut folders: Vec<_> = folders.map(|path| self.expand_home(&path)).collect();
                folders.retain(|folder| folder.is_absolute());
                if folders.is_empty() {
                    let default = BASE_FOLDERS.iter().find(|(known, _)| *known == name);
                    folders
                        .extend(default.map(|(_, it)| self.expand_home(&Path::new("~").join(it))));
                }
                folders.iter().map(|folder| join(folder, rest)).collect()
            }
        };
        paths.retain(|path| path.is_absolute());
        paths
    }

    /// Returns a copy without the XDG variables, in which their folders have the default places.
    pub fn with_default_folders(&self) -> Self {
        let mut copy = self.clone();
        for (name, _) in BASE_FOLDERS {
            copy.0.remove(OsStr::new(name));
        }
        copy
    }
}

/// Appends `rest` to `path`. Unlike `Path::join`, it adds no slash if `rest` is empty, because
/// `path` may be a file.
pub fn join(path: &Path, rest: &str) -> PathBuf {
    path.join(rest).components().collect()
}
