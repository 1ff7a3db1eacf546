//! Makes Python import a worktree's code instead of the code in the user's checkout.
//!
//! An editable install (`pip install -e`) points at the directory in which it was made, wherever
//! Python runs. Checks in a worktree would then test the wrong code. Python searches `PYTHONPATH`
//! first, so this module puts the worktree's matching directories there.
//!
//! Some installs use an import hook that `PYTHONPATH` cannot override. This module detects them, so
//! that the check can be refused.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use regex_lite::Regex;

use crate::config::InheritedPython;
use crate::git;

/// The locations of packages inside a Python environment, on Unix and on Windows.
const SITE_PACKAGES: [&str; 2] = ["lib/python*/site-packages", "Lib/site-packages"];

/// What is needed to make Python import a worktree's code.
pub struct Imports {
    /// The value for `PYTHONPATH`, or `None` if the inherited value is already right.
    path: Option<String>,
    /// A `site-packages` directory with an editable install of another checkout that `PYTHONPATH`
    /// cannot override.
    pub conflicting_install: Option<PathBuf>,
}

impl Imports {
    /// Returns the name and the value of the environment variable to set, if any.
    pub fn variable(&self) -> Option<(String, String)> {
        self.path
            .clone()
            .map(|path| ("PYTHONPATH".to_owned(), path))
    }
}

/// Explains that an install cannot be overridden, and how to give each worktree its own
/// environment.
pub fn conflict_message(site_packages: &Path) -> String {
    format!(
        "{} has an editable install of another checkout, so the check would not test this one. \
         Give each worktree its own environment in agentflow.toml: a setup with run = [\"sh\", \
         \"-c\", \"python3 -m venv .venv && .venv/bin/pip install -e .\"], and checks that start \
         with .venv/bin/python.",
        site_packages.display()
    )
}

/// Works out the imports for a command that runs `program` in `worktree`. `main` is the path of the
/// user's checkout.
///
/// It inspects the inherited Python environments, the virtual environments at the top level of the
/// worktree, and the one that contains `program`.
pub fn imports(
    inherited: &InheritedPython,
    main: &Path,
    worktree: &Path,
    program: &str,
) -> Imports {
    let checkouts = Checkouts {
        main: git::resolve(main),
        worktree: git::resolve(worktree),
    };
    let program_environment = checkouts
        .worktree
        .join(program)
        .ancestors()
        .nth(2)
        .map(Path::to_owned);
    let top_level = fs::read_dir(&checkouts.worktree)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let virtual_environments = top_level
        .chain(program_environment)
        .filter(|folder| folder.join("pyvenv.cfg").is_file());
    let prefixes: BTreeSet<PathBuf> = virtual_environments
        .chain(inherited.prefixes.iter().cloned())
        .collect();

    let mut roots = BTreeSet::new();
    let mut conflicting_install = None;
    let mut has_own_install = false;
    for prefix in &prefixes {
        for site in site_packages(prefix) {
            let found = checkouts.editables(&site, &git::resolve(prefix));
            has_own_install |= found.is_of_worktree;
            if found.cannot_override || (found.is_of_other_checkout && found.roots.is_empty()) {
                conflicting_install = Some(site);
            }
            roots.extend(found.roots);
        }
    }
    let moved = inherited.python_path.iter().map(|entry| {
        checkouts
            .in_worktree(entry)
            .unwrap_or_else(|| entry.clone())
    });
    let path: Vec<PathBuf> = moved.chain(roots).collect();
    let path = std::env::join_paths(&path)
        .ok()
        .filter(|_| path != inherited.python_path);
    Imports {
        path: path.map(|joined| joined.to_string_lossy().into_owned()),
        conflicting_install: conflicting_install.filter(|_| !has_own_install),
    }
}

fn site_packages(prefix: &Path) -> impl Iterator<Item = PathBuf> {
    let prefix = glob::Pattern::escape(&prefix.to_string_lossy());
    SITE_PACKAGES
        .into_iter()
        .flat_map(move |rest| glob::glob(&format!("{prefix}/{rest}")))
        .flatten()
        .flatten()
}

/// The resolved paths of the user's checkout and of the worktree.
struct Checkouts {
    main: PathBuf,
    worktree: PathBuf,
}

/// A summary of the editable installs in one `site-packages` directory.
#[derive(Default)]
struct Editables {
    /// The worktree's directories that Python must search first.
    roots: Vec<PathBuf>,
    /// Whether an install points at this worktree.
    is_of_worktree: bool,
    /// Whether an install points at the user's checkout or at another worktree.
    is_of_other_checkout: bool,
    /// Whether an install uses an import hook that `PYTHONPATH` cannot override.
    cannot_override: bool,
}

impl Checkouts {
    /// Maps a path in the user's checkout, or in a sibling worktree, to the same path in this
    /// worktree. Returns `None` for any other path.
    fn in_worktree(&self, path: &Path) -> Option<PathBuf> {
        let path = Some(git::resolve(path))
            .filter(|found| path.is_absolute() && !found.starts_with(&self.worktree))?;
        let is_sibling = |folder: &&Path| {
            folder.parent() == self.worktree.parent() && folder.join(".git").is_file()
        };
        let rest = path
            .strip_prefix(path.ancestors().find(is_sibling).unwrap_or(&self.main))
            .ok()?;
        Some(self.worktree.join(rest).components().collect())
    }

    /// Reads the editable installs in `site`, which belongs to the environment at `prefix`.
    fn editables(&self, site: &Path, prefix: &Path) -> Editables {
        // The environment itself is often inside the user's checkout. Do not map its own paths.
        let counterpart = |path: &Path| {
            self.in_worktree(path)
                .filter(|_| !git::resolve(path).starts_with(prefix))
        };
        let mut found = Editables::default();
        for entry in fs::read_dir(site).into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let file = entry.path();
            let read = |file: &Path| fs::read_to_string(file).unwrap_or_default();
            if name.ends_with(".pth") {
                found.roots.extend(
                    read(&file)
                        .lines()
                        .filter_map(|line| counterpart(Path::new(line.trim()))),
                );
            } else if name.ends_with(".py") && name.contains("editable") {
                let hook = read(&file);
                for (module, source) in modules_named(&hook) {
                    let Some(source) = counterpart(&source) else {
                        continue;
                    };
                    match root_of(&module, &source).filter(|_| !hook.contains("meta_path.insert")) {
                        Some(root) => found.roots.push(root),
                        None => found.cannot_override = true,
                    }
                }
            } else if name.ends_with(".dist-info")
                && let Some(project) = editable_project(&read(&file.join("direct_url.json")))
            {
                found.is_of_worktree |= git::resolve(&project).starts_with(&self.worktree);
                found.is_of_other_checkout |= counterpart(&project).is_some();
            }
        }
        found
    }
}

/// Extracts the pairs of module and path, such as `'shop': '/code/shop'`, from an import hook.
fn modules_named(hook: &str) -> Vec<(String, PathBuf)> {
    let Ok(pair) = Regex::new(r"'([\w.]+)'[:,] '([^']+)'") else {
        return Vec::new();
    };
    pair.captures_iter(hook)
        .map(|found| (found[1].to_owned(), found[2].replace(r"\\", r"\").into()))
        .collect()
}

/// Returns the directory from which a normal import of `module` finds `source`. Returns `None` if
/// the path does not end in the module's name, because no such directory exists then.
fn root_of(module: &str, source: &Path) -> Option<PathBuf> {
    let source = if source.ends_with("__init__.py") {
        source.parent()?.to_owned()
    } else {
        source.with_extension("")
    };
    let names: PathBuf = module.split('.').collect();
    source
        .ancestors()
        .nth(names.iter().count())
        .filter(|_| source.ends_with(&names))
        .map(Path::to_owned)
}

/// Returns the project directory from the text of a `direct_url.json`, if the install is editable.
fn editable_project(direct_url: &str) -> Option<PathBuf> {
    let record: serde_json::Value = serde_json::from_str(direct_url).ok()?;
    let path = record["url"]
        .as_str()?
        .strip_prefix("file://")
        .filter(|_| record["dir_info"]["editable"] == true)?;
    Some(
        percent_encoding::percent_decode_str(path)
            .decode_utf8_lossy()
            .into_owned()
            .into(),
    )
}
