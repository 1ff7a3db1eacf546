//! What `agentflow.toml` must satisfy beyond its types.

use std::ops::RangeInclusive;

use toml::de::{DeTable, DeValue};

use super::{Operation, ProjectConfig, RuntimeConfig};
use crate::model::runtime::{KNOWN_RUNTIMES, KnownRuntime};

const BUILT_IN_OPERATIONS: [&str; 3] = ["identity", "task_pass", "dag_merge"];
const MAX_NAME_CHARS: usize = 128;
const MAX_RETRIES: u64 = 100;
const MAX_BATCH: u64 = 1000;
const MAX_SECONDS: u64 = 365 * 24 * 60 * 60;

/// A broken rule, and the keys (or list positions) that lead to it.
pub struct BrokenRule {
    keys: Vec<String>,
    pub message: String,
}

impl BrokenRule {
    /// Where in `text` the innermost key that is written there has its value.
    pub fn offset_in(&self, text: &str) -> usize {
        let Ok(table) = DeTable::parse(text) else {
            return 0;
        };
        let root = DeValue::Table(table.into_inner());
        let (mut value, mut offset) = (&root, 0);
        for key in &self.keys {
            let Some(inner) = value
                .get(key.as_str())
                .or_else(|| value.get(key.parse::<usize>().ok()?))
            else {
                break;
            };
            (value, offset) = (inner.get_ref(), inner.span().start);
        }
        offset
    }
}

fn fault(keys: &[&str], message: String) -> Result<(), BrokenRule> {
    Err(BrokenRule {
        keys: keys.iter().map(ToString::to_string).collect(),
        message,
    })
}

pub fn check(config: &ProjectConfig) -> Result<(), BrokenRule> {
    config
        .operations
        .iter()
        .try_for_each(|(name, operation)| check_operation(name, operation))?;
    config
        .runtimes
        .iter()
        .try_for_each(|(name, runtime)| check_runtime(name, runtime))?;
    check_uses(config, "worktree", "setup", &config.worktree.setup)?;
    check_uses(config, "review", "checks", &config.review.checks)?;
    check_uses(config, "team", "notify", config.team.notify.as_slice())?;
    check_paths(&["worktree", "copy"], &config.worktree.copy)?;
    check_paths(&["worktree", "cache"], &config.worktree.cache)?;
    check_number(
        &["review", "retries"],
        config.review.retries,
        0..=MAX_RETRIES,
    )?;
    check_number(
        &["review", "batch"],
        config.review.batch as u64,
        1..=MAX_BATCH,
    )?;
    for (key, workflow) in [
        ("on_submit", &config.workflows.on_submit),
        ("on_merge", &config.workflows.on_merge),
    ] {
        if workflow.as_ref().is_some_and(|id| id.trim().is_empty()) {
            return fault(
                &["workflows", key],
                format!("`{key}` is blank; name a workflow or remove the key"),
            );
        }
    }
    check_seconds(
        &["team", "stale_after_seconds"],
        config.team.stale_after_seconds,
        0,
    )
}

fn check_operation(name: &str, operation: &Operation) -> Result<(), BrokenRule> {
    check_name("operations", name)?;
    if BUILT_IN_OPERATIONS.contains(&name) {
        return fault(
            &["operations", name],
            format!("`{name}` is a built-in operation; choose another name"),
        );
    }
    check_command(&["operations", name, "run"], &operation.run)?;
    check_paths(&["operations", name, "inputs"], &operation.inputs)?;
    check_seconds(
        &["operations", name, "timeout_seconds"],
        operation.timeout_seconds,
        1,
    )
}

fn check_runtime(name: &str, runtime: &RuntimeConfig) -> Result<(), BrokenRule> {
    check_name("runtimes", name)?;
    let known = KnownRuntime::named(name)
        .filter(|known| runtime.protocol.is_none() || known.acp_word.is_some());
    if !runtime.run.is_empty() {
        check_command(&["runtimes", name, "run"], &runtime.run)?;
    } else if runtime.enabled && known.is_none() {
        let names = KNOWN_RUNTIMES
            .iter()
            .filter(|known| runtime.protocol.is_none() || known.acp_word.is_some());
        let names = names.map(|known| known.name).collect::<Vec<_>>().join(", ");
        let message = format!(
            "runtime `{name}` needs `run`; only these know their own command line: {names}"
        );
        return fault(&["runtimes", name, "run"], message);
    }
    for (index, line) in runtime.allow.iter().enumerate() {
        if line.contains('\0')
            || shlex::split(line).is_none_or(|words| words.first().is_none_or(|word| word == "*"))
        {
            let message =
                format!("`allow` cannot take {line:?}; give a command line, such as \"cargo fmt\"");
            return fault(&["runtimes", name, "allow", &index.to_string()], message);
        }
    }
    check_words(&["runtimes", name, "args"], &runtime.args)
}

fn check_name(table: &str, name: &str) -> Result<(), BrokenRule> {
    let plain = name
        .chars()
        .all(|c| c.is_alphanumeric() || "-_.:".contains(c));
    if plain && (1..=MAX_NAME_CHARS).contains(&name.chars().count()) {
        return Ok(());
    }
    let message = format!(
        "the name {name:?} must be 1 to {MAX_NAME_CHARS} letters, digits, `-`, `_`, `.` or `:`"
    );
    fault(&[table, name], message)
}

fn check_command(keys: &[&str], argv: &[String]) -> Result<(), BrokenRule> {
    if argv.first().is_none_or(|program| program.trim().is_empty()) {
        return fault(
            keys,
            r#"`run` must start with a program, as in ["npm", "test"]"#.into(),
        );
    }
    check_words(keys, argv)
}

fn check_words(keys: &[&str], words: &[String]) -> Result<(), BrokenRule> {
    match words.iter().find(|word| word.contains('\0')) {
        Some(word) => fault(
            keys,
            format!("{word:?} holds a zero byte, which no program can be given"),
        ),
        None => Ok(()),
    }
}

fn check_seconds(keys: &[&str], seconds: u64, least: u64) -> Result<(), BrokenRule> {
    check_number(keys, seconds, least..=MAX_SECONDS)
}

fn check_number(
    keys: &[&str],
    number: u64,
    allowed: RangeInclusive<u64>,
) -> Result<(), BrokenRule> {
    if allowed.contains(&number) {
        return Ok(());
    }
    fault(
        keys,
        format!(
            "`{}` must be from {} to {}, not {number}",
            keys.join("."),
            allowed.start(),
            allowed.end()
        ),
    )
}

fn check_paths(keys: &[&str], paths: &[String]) -> Result<(), BrokenRule> {
    for (index, path) in paths.iter().enumerate() {
        if let Some(why) = path_fault(path) {
            let message = format!("`{}` cannot take {path:?}: {why}", keys[keys.len() - 1]);
            return fault(&[keys, &[&index.to_string()]].concat(), message);
        }
    }
    Ok(())
}

fn check_uses(
    config: &ProjectConfig,
    table: &str,
    key: &str,
    names: &[String],
) -> Result<(), BrokenRule> {
    for (index, name) in names.iter().enumerate() {
        let why = match config.operations.get(name) {
            Some(operation) if !operation.external => continue,
            Some(_) => {
                "which is external and so runs only in a workflow, after an approval".to_owned()
            }
            None if config.operations.is_empty() => {
                "but there is no [operations.NAME] table".to_owned()
            }
            None => {
                let known: Vec<&str> = config
                    .operations
                    .keys()
                    .map(String::as_str)
                    .take(20)
                    .collect();
                format!("which is not among the operations ({})", known.join(", "))
            }
        };
        return fault(
            &[table, key, &index.to_string()],
            format!("`{key}` names {name:?}, {why}"),
        );
    }
    Ok(())
}

/// Judged by the rules of every system, so that a file means the same wherever it is checked out.
fn path_fault(path: &str) -> Option<&'static str> {
    let parts: Vec<&str> = path
        .split(['/', '\\'])
        .filter(|part| !matches!(*part, "" | "."))
        .collect();
    let has_drive = matches!(path.as_bytes(), [letter, b':', ..] if letter.is_ascii_alphabetic());
    if path.starts_with(['/', '\\']) || path.starts_with("~/") || has_drive || parts.contains(&"..")
    {
        Some("paths start at the repository's root and stay inside it")
    } else if parts.is_empty() || path.contains('\0') {
        Some("it names no file")
    } else if parts.iter().any(|part| part.eq_ignore_ascii_case(".git")) {
        Some("git's own files are left to git")
    } else {
        None
    }
}
