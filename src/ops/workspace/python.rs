//! Makes Python import a worktree's code.
//!
//! An editable install names the folder that it was made in, wherever Python is run. `PYTHONPATH` is searched before
//! it, so the same places in the worktree go there. An install that works by an import hook may not give way to that.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use regex_lite::Regex;

use crate::config::InheritedPython;
use crate::git;

/// Where an environment keeps its packages, on Unix and on Windows.
const SITE_PACKAGES: [&str; 2] = ["lib/python*/site-packages", "Lib/site-packages"];

#[derive(Default)]
pub struct Imports {
    /// `PYTHONPATH`, if the inherited one will not do.
    path: Option<String>,
    /// A `site-packages` whose install of the user's checkout cannot be made to give way.
    pub stubborn: Option<PathBuf>,
}

impl Imports {
    pub fn variable(&self) -> Option<(String, String)> {
        self.path
            .clone()
            .map(|path| ("PYTHONPATH".to_owned(), path))
    }
}

pub fn recipe(site_packages: &Path) -> String {
    format!(
        "{} has an editable install of another checkout, so the check would not test this one. Give each worktree an \
         environment of its own in agentflow.toml: a set-up with run = [\"sh\", \"-c\", \"python3 -m venv .venv && \
         .venv/bin/pip install -e .\"], and checks that start with .venv/bin/python.",
        site_packages.display()
    )
}

/// For a command that runs `program` in `worktree`, a checkout of the repository at `main`.
pub fn imports(
    inherited: &InheritedPython,
    main: &Path,
    worktree: &Path,
    program: &str,
) -> Imports {
    let places = Places {
        main: git::resolve(main),
        worktree: git::resolve(worktree),
    };
    if places.main == places.worktree {
        return Imports::default();
    }
    let of_program = places
        .worktree
        .join(program)
        .ancestors()
        .nth(2)
        .map(Path::to_owned);
    let inside = fs::read_dir(&places.worktree)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let nearby = inside
        .chain(of_program)
        .filter(|folder| folder.join("pyvenv.cfg").is_file());
    let prefixes: BTreeSet<PathBuf> = nearby.chain(inherited.prefixes.iter().cloned()).collect();

    let (mut roots, mut stubborn, mut has_own_install) = (BTreeSet::new(), None, false);
    for prefix in &prefixes {
        for site in site_packages(prefix) {
            let found = places.editables(&site, &git::resolve(prefix));
            has_own_install |= found.is_of_worktree;
            if found.is_stubborn || (found.is_of_other_checkout && found.roots.is_empty()) {
                stubborn = Some(site);
            }
            roots.extend(found.roots);
        }
    }
    let moved = inherited
        .path
        .iter()
        .map(|entry| places.in_worktree(entry).unwrap_or_else(|| entry.clone()));
    let path: Vec<PathBuf> = moved.chain(roots).collect();
    let path = std::env::join_paths(&path)
        .ok()
        .filter(|_| path != inherited.path);
    Imports {
        path: path.map(|joined| joined.to_string_lossy().into_owned()),
        stubborn: stubborn.filter(|_| !has_own_install),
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

struct Places {
    main: PathBuf,
    worktree: PathBuf,
}

/// The editable installs in one `site-packages`.
#[derive(Default)]
struct Editables {
    /// Folders of the worktree that must be searched first.
    roots: Vec<PathBuf>,
    is_of_worktree: bool,
    is_of_other_checkout: bool,
    is_stubborn: bool,
}

impl Places {
    /// The worktree's counterpart of a path in the main checkout, or in a worktree beside this one.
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

    fn editables(&self, site: &Path, prefix: &Path) -> Editables {
        // The environment itself often lies in the main checkout.
        let counterpart = |path: &Path| {
            self.in_worktree(path)
                .filter(|_| !git::resolve(path).starts_with(prefix))
        };
        let mut found = Editables::default();
        for entry in fs::read_dir(site).into_iter().flatten().flatten() {
            let (name, file) = (
                entry.file_name().to_string_lossy().into_owned(),
                entry.path(),
            );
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
                        None => found.is_stubborn = true,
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

/// The pairs such as `'shop': '/code/shop'` in an import hook.
fn modules_named(hook: &str) -> Vec<(String, PathBuf)> {
    let Ok(pair) = Regex::new(r"'([\w.]+)'[:,] '([^']+)'") else {
        return Vec::new();
    };
    pair.captures_iter(hook)
        .map(|found| (found[1].to_owned(), found[2].replace(r"\\", r"\").into()))
        .collect()
}

/// The folder from which an ordinary import of `module` finds `source`, unless the two have different names.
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
