//! Finds the Python environments that a command started by agentflow would inherit. The workspace
//! code searches them for editable installs, which would make a check import the main checkout's
//! code instead of the worktree's.

use std::env;
use std::path::{Path, PathBuf};

/// The locations from which Python may import packages, according to this process's environment.
#[derive(Clone, Debug, Default)]
pub struct InheritedPython {
    /// The installation prefixes that may contain `lib/python*/site-packages`.
    pub prefixes: Vec<PathBuf>,
    /// The entries of `PYTHONPATH`.
    pub python_path: Vec<PathBuf>,
}

impl InheritedPython {
    /// Collects the active virtual and conda environments, the first Python on `PATH`, and the
    /// user's `~/.local`.
    pub fn from_environment() -> Self {
        let paths_in = |name| {
            env::var_os(name)
                .iter()
                .flat_map(env::split_paths)
                .collect::<Vec<_>>()
        };
        let has_python = |folder: &&PathBuf| {
            ["python3", "python", "python.exe"]
                .iter()
                .any(|name| folder.join(name).is_file())
        };
        let search_path = super::host::search_path();
        let python_dir = search_path.iter().find(has_python);
        let mut prefixes = [paths_in("VIRTUAL_ENV"), paths_in("CONDA_PREFIX")].concat();
        prefixes.extend(
            python_dir
                .and_then(|folder| folder.parent())
                .map(Path::to_owned),
        );
        // A pyenv shim can run any installed Python version, so include all of them.
        if let Some(shims) = python_dir.filter(|folder| folder.ends_with("shims")) {
            let versions = std::fs::read_dir(shims.with_file_name("versions"))
                .into_iter()
                .flatten()
                .flatten();
            prefixes.extend(versions.map(|version| version.path()));
        }
        prefixes.extend(dirs::home_dir().map(|home| home.join(".local")));
        Self {
            prefixes,
            python_path: paths_in("PYTHONPATH"),
        }
    }
}
