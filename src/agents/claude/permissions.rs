//! Builds Claude Code's permission rules for one agent.

use std::path::Path;

use serde_json::{Value, json};

use crate::agents::launch::Launch;
use crate::model::WORKTREES_DIR;

/// The characters that can occur in a worktree's name. Rules ignore letter case.
const NAME_CHARACTERS: &str = "abcdefghijklmnopqrstuvwxyz0123456789._-";

/// Returns the rules that allow the checks and the `allow` commands, and that deny edits in other
/// worktrees. An agent with a full shell gets no command from a rule, but only from `tool_hook`.
pub fn rules(launch: &Launch) -> Value {
    let checks = launch.check_lines();
    let check_rules = checks.iter().map(|line| command_rule(line, true));
    let other_rules = launch
        .allow
        .iter()
        .map(|line| match line.strip_suffix(" *") {
            Some(start) => command_rule(start, true),
            None => command_rule(line, false),
        });
    let allow = check_rules.chain(other_rules);
    let allow: Vec<String> = allow
        .filter(|_| !launch.commands.may_run_anything)
        .collect();

    // A reviewer needs these rules too. It has no tool for editing, but the rules for edits also
    // apply to `echo x > FILE`.
    let mut deny = deny_sibling_folders(&launch.dir);
    if let Some(project_folder) = launch.dir.parent()
        && let Some(all_projects) = project_folder.parent()
        && all_projects.ends_with(WORKTREES_DIR)
    {
        deny.extend(deny_sibling_folders(project_folder));
    }

    json!({"allow": allow, "deny": deny})
}

/// Returns the rule that allows the command `line`.
fn command_rule(line: &str, allows_more_arguments: bool) -> String {
    // Claude Code reads `\*` as a literal star only in a rule that also has a wildcard.
    let has_wildcard = allows_more_arguments || line.contains('*');
    let wildcard = if has_wildcard { " *" } else { "" };
    format!("Bash({}{wildcard})", escape(line, r"\()*"))
}

/// Returns rules that deny edits in every sibling of `folder`, including those that do not exist
/// yet. They are needed because `agentflow install` allows the user's Claude Code to edit all
/// worktrees.
///
/// A rule cannot have an exception, so the rules list every way in which another name can differ:
/// it is longer, it has another character somewhere, or it is shorter.
fn deny_sibling_folders(folder: &Path) -> Vec<String> {
    let Some((parent, name)) = folder
        .parent()
        .and_then(Path::to_str)
        .zip(folder.file_name())
    else {
        return Vec::new();
    };
    let name = name.to_string_lossy().to_lowercase();
    if cfg!(windows) || !name.chars().all(|c| NAME_CHARACTERS.contains(c)) {
        return Vec::new();
    }
    let mut patterns = vec![format!("{name}[{NAME_CHARACTERS}]*")];
    for (at, character) in name.char_indices() {
        let start = &name[..at];
        let other_characters = NAME_CHARACTERS.replace(character, "");
        patterns.push(format!("{start}[{other_characters}]*"));
        patterns.extend((at > 0).then(|| start.to_owned()));
    }
    let parent = escape(parent, r"\()*?[]");
    let rule = |pattern| format!("Edit(/{parent}/{pattern}/**)");
    patterns.iter().map(rule).collect()
}

/// Puts a backslash before each of the `special` characters in `text`.
fn escape(text: &str, special: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        if special.contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}
