//! Finds changes to the files that instruct or configure agents.

use std::collections::BTreeSet;

use super::{check_config, test_syntax};
use crate::error::Result;
use crate::git::{Diff, DiffEntry, Repo};
use crate::model::flag::{Flag, FlagKind};
use crate::pattern::Pattern;

/// Matches the files that agent CLIs load from a checkout. In the root, letter case is ignored,
/// because macOS and Windows ignore it too.
static LOADED_FILE: Pattern = Pattern::new(
    r"(?x)^(?i:claude|agents|gemini|qwen)\.(?i:md)$
        | (?:^|/)(?:(?:CLAUDE|AGENTS|GEMINI|QWEN|KIMI)(?:\.local|\.override)?\.md
            |\.(?:cursor|windsurf|cline)rules|\.mcp\.json|opencode\.jsonc?)$
        | (?:^|/)\.(?:claude|codex|gemini|qwen|kimi|opencode|cursor|agents)(?:/|$)
        | ^\.github/(?:copilot-instructions\.md$|(?:instructions|agents|skills|hooks|copilot)/)",
);

/// The instruction files whose references to other files are followed.
const MAIN_FILES: [&str; 5] = [
    "CLAUDE.md",
    ".claude/CLAUDE.md",
    "AGENTS.md",
    "GEMINI.md",
    "QWEN.md",
];
/// The number of files that are read to follow references.
const MAX_FOLLOWED: usize = 50;

pub(super) fn flags(diff: &Diff, entries: &[DiffEntry]) -> Vec<Flag> {
    let paths = entries.iter().flat_map(|entry| entry.file.names());
    let loaded = loaded_among(diff.repo, &diff.from, paths.cloned().collect());
    let flag = |DiffEntry { file, .. }: &DiffEntry| {
        let path = file.names().find(|path| loaded.contains(*path))?;
        let detail = format!(
            "Agents follow this file, and it was {}.",
            check_config::verb(file)
        );
        Some(Flag::new(FlagKind::AgentInstructions, path, None, detail))
    };
    let entries = entries
        .iter()
        .filter(|entry| !test_syntax::is_sample(&entry.file.path));
    entries.filter_map(flag).collect()
}

/// Returns whether agent CLIs load the file or folder at `path` from their checkout.
pub fn is_loaded_by_agents(path: &str) -> bool {
    LOADED_FILE.matches(path)
}

/// Returns the files for agents that differ between the commits `base` and `commit`.
pub fn changed_instructions(repo: &Repo, base: &str, commit: &str) -> Result<Vec<String>> {
    let paths = repo.differing_paths(base, commit)?;
    Ok(loaded_among(repo, base, paths).into_iter().collect())
}

/// Returns those of `paths` that an agent would load in a checkout of `base`.
fn loaded_among(repo: &Repo, base: &str, paths: Vec<String>) -> BTreeSet<String> {
    let may_be_referenced = paths.iter().any(|path| path.ends_with(".md"));
    let referenced = if may_be_referenced {
        referenced_files(repo, base)
    } else {
        Vec::new()
    };
    let is_loaded = |path: &String| is_loaded_by_agents(path) || referenced.contains(path);
    paths.into_iter().filter(is_loaded).collect()
}

/// Returns the main instruction files, and the Markdown files that they import with `@path` or are
/// symbolic links to.
fn referenced_files(repo: &Repo, base: &str) -> Vec<String> {
    static REFERENCE: Pattern = Pattern::new(r"(?:^|\s)@(\S+\.md)\b|\A(\S+\.md)\z");
    let mut files = Vec::from(MAIN_FILES.map(str::to_owned));
    for index in 0..MAX_FOLLOWED {
        let Some(file) = files.get(index).cloned() else {
            break;
        };
        for reference in REFERENCE.extract(&repo.read_file(base, &file).unwrap_or_default()) {
            let path = relative_to(&file, reference);
            if !files.contains(&path) {
                files.push(path);
            }
        }
    }
    files
}

/// Resolves a path that is written in `file`.
fn relative_to(file: &str, path: &str) -> String {
    let mut parts = Vec::from_iter(file.split('/'));
    parts.pop();
    for part in path.split('/') {
        match part {
            "." => {}
            ".." => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    parts.join("/")
}
