//! Says how the sandbox may have caused a command's failure, and which key grants more.
//!
//! The system does not report what it denied, so the paths are taken from the command's output.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::environment::Environment;
use super::policy::{FileRules, Permission, Policy};
use crate::model::text::short_list;
use crate::pattern::Pattern;

/// Matches the ways in which programs report that the system denied access to a file.
static DENIAL: Pattern = Pattern::new(
    r"(?i)permission denied|operation not permitted|\bEACCES\b|\bEPERM\b|AccessDenied|not writable",
);
/// Matches an absolute path, in quotes or as a word.
static PATH: Pattern = Pattern::new(
    r#"'(~?/[^']+)'|"(~?/[^"]+)"|`(~?/[^`']+)[`']|‘(~?/.+?)’|(?:^|[\s(=])(~?/[^\s:,;)'"]+)"#,
);
/// The number of lines before a denial in which its path is sought, if it names none itself.
const LINES_BEFORE: usize = 3;

pub fn failure(policy: &Policy, output: &str) -> Option<String> {
    let mut sentences = Vec::new();
    if let Some(files) = &policy.files {
        sentences.extend(denied_files(files, output));
    }
    let mut withheld = policy.variables.withheld();
    withheld.retain(|name| !policy.variables.replaced.contains(name));
    withheld.sort_by_key(|name| !output.contains(name));
    if !withheld.is_empty() {
        sentences.push(format!(
            "The sandbox withheld these variables: {}. If the command needs one, a person can add \
             it to `[sandbox] env` in agentflow.toml.",
            short_list(&withheld)
        ));
    }
    (!sentences.is_empty()).then(|| sentences.join("\n"))
}

fn denied_files(files: &FileRules, output: &str) -> Option<String> {
    let environment = Environment::inherited();
    let paths_in = |line: &&str| -> Vec<PathBuf> {
        let paths = PATH.extract(line).map(Path::new);
        paths.map(|path| environment.expand_home(path)).collect()
    };
    let lines: Vec<&str> = output.lines().collect();
    let mut has_unnamed_denial = false;
    let mut denied = BTreeSet::new();
    for (number, _) in lines
        .iter()
        .enumerate()
        .filter(|(_, it)| DENIAL.matches(it))
    {
        // A line may begin with the path of the program that printed it, so take its last path.
        let nearby = &lines[number.saturating_sub(LINES_BEFORE)..=number];
        match nearby.iter().rev().find_map(|line| paths_in(line).pop()) {
            Some(path) => drop(denied.insert(path)),
            None => has_unnamed_denial = true,
        }
    }
    let describe = |path: &PathBuf| match files.permission(path) {
        Permission::Hidden => Some(format!("reading {}", path.display())),
        Permission::Read => Some(format!("writing {}", path.display())),
        Permission::Write => None,
    };
    let denied: Vec<String> = denied.iter().filter_map(describe).collect();
    let cause = if !denied.is_empty() {
        format!("The sandbox denies {}.", short_list(&denied))
    } else if has_unnamed_denial {
        "The sandbox denies writing outside the worktree and reading credentials.".to_owned()
    } else {
        return None;
    };
    Some(format!(
        "{cause} If the command needs a path, a person can add it to `[sandbox] write` in \
         agentflow.toml."
    ))
}
