//! Tests of `install`, `uninstall`, `hook` and `doctor`, and checks that the skills and docs match
//! the binary.

mod doctor;
mod hook;
mod install;
mod mentions;
mod pack;
mod settings_files;
mod users_files;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::support::*;

const BINARY: &str = env!("CARGO_BIN_EXE_agentflow");
const STATE: &str = ".claude.json";
const SETTINGS: &str = ".claude/settings.json";
const CODEX: &str = ".codex/config.toml";
const PATCHES: &str = ".dsh/profiles/web/cordis.patch.yml";

/// Creates a repository, and a home directory with the folders of all three hosts.
fn with_hosts() -> Fixture {
    let f = Fixture::new();
    f.make_repo();
    for folder in [".claude", ".codex", ".dsh"] {
        fs::create_dir(f.home.join(folder)).unwrap();
    }
    f
}

/// Returns every file and folder below `root`, with each file's bytes.
fn contents(root: &Path) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
    let mut found = BTreeMap::new();
    for path in fs::read_dir(root)
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        if path.is_dir() {
            found.extend(contents(&path));
        }
        found.insert(path.clone(), fs::read(path).ok());
    }
    found
}

fn text(f: &Fixture, file: impl AsRef<Path>) -> String {
    fs::read_to_string(f.home.join(file)).unwrap()
}

fn read_json(f: &Fixture, file: impl AsRef<Path>) -> Value {
    serde_json::from_str(text(f, file).trim_start_matches('\u{FEFF}')).unwrap()
}

fn read_toml(f: &Fixture, file: impl AsRef<Path>) -> Value {
    toml::from_str(&text(f, file)).unwrap()
}

/// Rewrites a JSON file as the host or the user would.
fn edit_json(f: &Fixture, file: &str, change: impl FnOnce(&mut Value)) {
    let mut value = read_json(f, file);
    change(&mut value);
    f.write(&f.home, &[(file, &format!("{value:#}\n"))]);
}

fn contains(list: &Value, item: impl serde::Serialize) -> bool {
    list.as_array()
        .unwrap_or_else(|| panic!("not a list: {list}"))
        .contains(&json!(item))
}

/// Asserts that the command fails, prints all of `phrases`, and leaves the home directory
/// unchanged.
#[track_caller]
fn refused(f: &Fixture, args: &[&str], phrases: &[&str]) {
    let before = contents(&f.home);
    let run = f.cli(args);
    assert_eq!(run.code, 1, "{run:?}");
    assert!(
        phrases.iter().all(|phrase| run.stderr.contains(phrase)),
        "{phrases:?} in {run:?}"
    );
    assert!(
        contents(&f.home) == before,
        "the refused command changed a file"
    );
}
