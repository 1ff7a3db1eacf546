//! The Python environments that a command started by agentflow would inherit.

use std::env;
use std::path::{Path, PathBuf};

#[derive(Clone, Debug, Default)]
pub struct InheritedPython {
    /// Folders that may have `lib/python*/site-packages`.
    pub prefixes: Vec<PathBuf>,
    /// `PYTHONPATH`.
    pub path: Vec<PathBuf>,
}

impl InheritedPython {
    pub fn from_environment() -> Self {
        let list = |name| {
            env::var_os(name)
                .iter()
                .flat_map(env::split_paths)
                .collect::<Vec<_>>()
        };
        let has_python = |folder: &&PathBuf| {
            ["python3", "python", "python.exe"]
                .iter()
                .any(|it| folder.join(it).is_file())
        };
        let programs = list("PATH");
        let first = programs.iter().find(has_python);
        let mut prefixes = [list("VIRTUAL_ENV"), list("CONDA_PREFIX")].concat();
        prefixes.extend(first.and_then(|folder| folder.parent()).map(Path::to_owned));
        // pyenv's shims stand for whichever of its versions applies.
        if let Some(shims) = first.filter(|folder| folder.ends_with("shims")) {
            let versions = std::fs::read_dir(shims.with_file_name("versions"))
                .into_iter()
                .flatten()
                .flatten();
            prefixes.extend(versions.map(|version| version.path()));
        }
        prefixes.extend(dirs::home_dir().map(|home| home.join(".local")));
        Self {
            prefixes,
            path: list("PYTHONPATH"),
        }
    }
}
