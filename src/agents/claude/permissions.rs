//! Claude Code's permission rules for one agent.

use std::path::Path;

use serde_json::json;

use crate::agents::launch::Launch;
use crate::model::WORKTREES_DIR;

/// What the names of worktrees are made of. Rules ignore letter case.
const NAME_CHARACTERS: &str = "abcdefghijklmnopqrstuvwxyz0123456789._-";

pub fn flags(launch: &Launch) -> Vec<String> {
    let checks = launch
        .check_lines()
        .into_iter()
        .map(|line| command_rule(&line, false));
    let allowed = launch
        .allow
        .iter()
        .map(|line| match line.strip_suffix(" *") {
            Some(start) => command_rule(start, true),
            None => command_rule(line, false),
        });
    let allow: Vec<String> = checks.chain(allowed).collect();
    // For a reviewer too: with no tool to edit, `echo x > FILE` still goes by the rules for edits.
    let of_project = launch.dir.parent().filter(|folder| {
        folder
            .parent()
            .is_some_and(|all| all.ends_with(WORKTREES_DIR))
    });
    let deny: Vec<String> = [&*launch.dir]
        .into_iter()
        .chain(of_project)
        .flat_map(folders_beside)
        .collect();
    let mut flags = vec![
        "--settings".to_owned(),
        json!({"permissions": {"allow": allow, "deny": deny}}).to_string(),
    ];
    // This flag cannot carry an escaped rule, but it still holds when `args` bring `--settings` of their own.
    for rule in allow.into_iter().filter(|rule| !rule.contains('\\')) {
        flags.extend(["--allowedTools".to_owned(), rule]);
    }
    flags
}

fn command_rule(line: &str, with_more_words: bool) -> String {
    // `\*` is read as a star only in a rule that also has a wildcard.
    let ending = if with_more_words || line.contains('*') {
        " *"
    } else {
        ""
    };
    format!("Bash({}{ending})", escaped(line, r"\()*"))
}

/// Denies edits in every folder beside `own`, also those that do not exist yet, since `install` has opened them all
/// to the user's Claude Code. Rules know no "except", so they name each way in which a name can differ from this one.
fn folders_beside(own: &Path) -> Vec<String> {
    let (Some(parent), Some(name)) = (own.parent().and_then(Path::to_str), own.file_name()) else {
        return Vec::new();
    };
    let name = name.to_string_lossy().to_lowercase();
    if cfg!(windows)
        || !name
            .chars()
            .all(|character| NAME_CHARACTERS.contains(character))
    {
        return Vec::new();
    }
    let mut patterns = vec![format!("{name}[{NAME_CHARACTERS}]*")];
    for (at, character) in name.char_indices() {
        patterns.push(format!(
            "{}[{}]*",
            &name[..at],
            NAME_CHARACTERS.replace(character, "")
        ));
        patterns.extend((at > 0).then(|| name[..at].to_owned()));
    }
    let parent = escaped(parent, r"\()*?[]");
    patterns
        .iter()
        .map(|pattern| format!("Edit(/{parent}/{pattern}/**)"))
        .collect()
}

fn escaped(text: &str, special: &str) -> String {
    text.chars()
        .flat_map(|character| {
            special
                .contains(character)
                .then_some('\\')
                .into_iter()
                .chain([character])
        })
        .collect()
}
