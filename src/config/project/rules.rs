//! Validates a parsed `agentflow.toml` against the rules that its types cannot express, such as
//! number ranges, safe paths and references to operations.

use std::ops::RangeInclusive;

use toml::de::{DeTable, DeValue};

use super::{Operation, ProjectConfig, RoleConfig, RuntimeConfig, WorktreeConfig};
use crate::model::runtime::{KNOWN_RUNTIMES, KnownRuntime};
use crate::sandbox::SandboxConfig;

/// The names of agentflow's own workflow operations, which a project cannot redefine.
const BUILT_IN_OPERATIONS: [&str; 3] = ["identity", "task_pass", "dag_merge"];
const MAX_NAME_CHARS: usize = 128;
const MAX_RETRIES: u64 = 100;
const MAX_BATCH: u64 = 1000;
const MAX_SECONDS: u64 = 365 * 24 * 60 * 60;

/// A validation error and its location in the file.
pub struct BrokenRule {
    /// The path to the invalid value, as table keys and list indexes.
    keys: Vec<String>,
    pub message: String,
}

impl BrokenRule {
    /// Returns the byte offset in `text` of the invalid value. If its key is missing from the file,
    /// returns the offset of the closest enclosing table.
    pub fn offset_in(&self, text: &str) -> usize {
        let Ok(table) = DeTable::parse(text) else {
            return 0;
        };
        let root = DeValue::Table(table.into_inner());
        let mut value = &root;
        let mut offset = 0;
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

/// Returns a validation error for the value at the path `keys`.
fn broken_rule(keys: &[&str], message: String) -> Result<(), BrokenRule> {
    Err(BrokenRule {
        keys: keys.iter().map(ToString::to_string).collect(),
        message,
    })
}

/// Validates the whole configuration, and returns the first error.
pub fn check(config: &ProjectConfig) -> Result<(), BrokenRule> {
    config
        .operations
        .iter()
        .try_for_each(|(name, operation)| check_operation(name, operation))?;
    config
        .runtimes
        .iter()
        .try_for_each(|(name, runtime)| check_runtime(name, runtime))?;
    check_role(config, "planner", &config.roles.planner)?;
    check_role(config, "worker", &config.roles.worker)?;
    check_role(config, "reviewer", &config.roles.reviewer)?;
    check_operation_references(config, "worktree", "setup", &config.worktree.setup)?;
    check_operation_references(config, "review", "checks", &config.review.checks)?;
    check_operation_references(config, "review", "format", &config.review.format)?;
    check_operation_references(config, "team", "notify", config.team.notify.as_slice())?;
    check_paths(&["worktree", "copy"], &config.worktree.copy)?;
    check_paths(&["worktree", "cache"], &config.worktree.cache)?;
    check_environment(&config.worktree)?;
    check_sandbox(&config.sandbox)?;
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
            return broken_rule(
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
        return broken_rule(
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

/// Checks `[worktree] path` and `env`.
fn check_environment(worktree: &WorktreeConfig) -> Result<(), BrokenRule> {
    for (index, folder) in worktree.path.iter().enumerate() {
        let is_relative = !std::path::Path::new(folder).has_root();
        let reason = if folder.trim().is_empty() || folder.contains('\0') {
            "the path does not name a folder"
        } else if folder.contains('$') {
            "variables are not expanded, and the inherited PATH follows these folders anyway"
        } else if std::env::join_paths([folder]).is_err() {
            "give each folder as an entry of its own"
        } else if is_relative && folder.split(['/', '\\']).any(|part| part == "..") {
            "a relative path must stay inside the worktree, so give an absolute path"
        } else {
            continue;
        };
        let message = format!("`path` cannot contain {folder:?}: {reason}");
        return broken_rule(&["worktree", "path", &index.to_string()], message);
    }
    for (name, value) in &worktree.env {
        let reason = if name.is_empty() || name.contains(['=', '\0', ' ']) {
            "that is not a valid name for a variable"
        } else if value.contains('\0') {
            "its value contains a zero byte"
        } else if name.eq_ignore_ascii_case("PATH") {
            "list the folders in `path` instead"
        } else if name.starts_with("AGENTFLOW_") {
            "agentflow sets the AGENTFLOW_ variables itself"
        } else {
            continue;
        };
        let message = format!("`env` cannot set {name:?}: {reason}");
        return broken_rule(&["worktree", "env", name], message);
    }
    Ok(())
}

fn check_sandbox(sandbox: &SandboxConfig) -> Result<(), BrokenRule> {
    let lists = [
        ("write", &sandbox.write),
        ("hide", &sandbox.hide),
        ("env", &sandbox.env),
    ];
    for (key, entries) in lists {
        for (index, entry) in entries.iter().enumerate() {
            let reason = if entry.trim().is_empty() || entry.contains('\0') {
                "it names nothing"
            } else if entry.contains(['*', '$']) {
                "patterns and variables are not expanded"
            } else if key == "env" && entry.contains(['=', ' ']) {
                "give only the variable's name"
            } else if entry
                .strip_prefix('~')
                .is_some_and(|rest| !rest.is_empty() && !rest.starts_with('/'))
            {
                "write your home folder as `~/`"
            } else {
                continue;
            };
            let message = format!("`{key}` cannot contain {entry:?}: {reason}");
            return broken_rule(&["sandbox", key, &index.to_string()], message);
        }
    }
    Ok(())
}

fn check_runtime(name: &str, runtime: &RuntimeConfig) -> Result<(), BrokenRule> {
    check_name("runtimes", name)?;
    // A built-in command can be used with `protocol` only if that runtime supports the protocol.
    let supports_protocol =
        |known: &&KnownRuntime| runtime.protocol.is_none() || known.acp_argument.is_some();
    let known = KnownRuntime::named(name).filter(supports_protocol);
    if !runtime.run.is_empty() {
        check_command(&["runtimes", name, "run"], &runtime.run)?;
    } else if runtime.enabled && known.is_none() {
        let names = KNOWN_RUNTIMES.iter().filter(supports_protocol);
        let names = names.map(|known| known.name).collect::<Vec<_>>().join(", ");
        let message = format!(
            "runtime `{name}` needs `run`; only these runtimes have a built-in command: {names}"
        );
        return broken_rule(&["runtimes", name, "run"], message);
    }
    for (index, line) in runtime.allow.iter().enumerate() {
        let arguments = shlex::split(line).unwrap_or_default();
        let names_a_program = arguments.first().is_some_and(|program| program != "*");
        if line.contains('\0') || !names_a_program {
            let message = format!(
                "`allow` cannot contain {line:?}; give a command line, such as \"cargo fmt\""
            );
            return broken_rule(&["runtimes", name, "allow", &index.to_string()], message);
        }
    }
    check_arguments(&["runtimes", name, "args"], &runtime.args)
}

fn check_role(config: &ProjectConfig, name: &str, role: &RoleConfig) -> Result<(), BrokenRule> {
    if let Some(runtime) = &role.runtime
        && !config.runtimes.contains_key(runtime)
    {
        let message = format!("`runtime` names {runtime:?}, which has no [runtimes.NAME] table");
        return broken_rule(&["roles", name, "runtime"], message);
    }
    if name != "worker" && role.escalation_model.is_some() {
        let message = "only [roles.worker] has an `escalation_model`".to_owned();
        return broken_rule(&["roles", name, "escalation_model"], message);
    }
    let is_invalid = |model: &String| {
        model.trim().is_empty() || model.starts_with('-') || model.contains(char::is_control)
    };
    for (key, model) in [
        ("model", &role.model),
        ("escalation_model", &role.escalation_model),
    ] {
        if model.as_ref().is_some_and(is_invalid) {
            let message = format!("`{key}` is not a model's name; correct it or remove the key");
            return broken_rule(&["roles", name, key], message);
        }
    }
    Ok(())
}

/// Checks the length and the characters of an operation's or a runtime's name.
fn check_name(table: &str, name: &str) -> Result<(), BrokenRule> {
    let has_valid_chars = name
        .chars()
        .all(|c| c.is_alphanumeric() || "-_.:".contains(c));
    if has_valid_chars && (1..=MAX_NAME_CHARS).contains(&name.chars().count()) {
        return Ok(());
    }
    let message = format!(
        "the name {name:?} must be 1 to {MAX_NAME_CHARS} letters, digits, `-`, `_`, `.` or `:`"
    );
    broken_rule(&[table, name], message)
}

fn check_command(keys: &[&str], argv: &[String]) -> Result<(), BrokenRule> {
    if argv.first().is_none_or(|program| program.trim().is_empty()) {
        return broken_rule(
            keys,
            r#"`run` must start with a program, as in ["npm", "test"]"#.into(),
        );
    }
    check_arguments(keys, argv)
}

/// Rejects arguments that contain a zero byte, which the operating system cannot pass to a program.
fn check_arguments(keys: &[&str], arguments: &[String]) -> Result<(), BrokenRule> {
    match arguments.iter().find(|argument| argument.contains('\0')) {
        Some(argument) => broken_rule(
            keys,
            format!("{argument:?} contains a zero byte, which cannot be passed to a program"),
        ),
        None => Ok(()),
    }
}

fn check_seconds(keys: &[&str], seconds: u64, minimum: u64) -> Result<(), BrokenRule> {
    check_number(keys, seconds, minimum..=MAX_SECONDS)
}

fn check_number(
    keys: &[&str],
    number: u64,
    allowed: RangeInclusive<u64>,
) -> Result<(), BrokenRule> {
    if allowed.contains(&number) {
        return Ok(());
    }
    broken_rule(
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
        if let Some(reason) = path_problem(path) {
            let message = format!(
                "`{}` cannot contain {path:?}: {reason}",
                keys[keys.len() - 1]
            );
            return broken_rule(&[keys, &[&index.to_string()]].concat(), message);
        }
    }
    Ok(())
}

/// Checks that each of `names` is a registered operation that is not `external`.
fn check_operation_references(
    config: &ProjectConfig,
    table: &str,
    key: &str,
    names: &[String],
) -> Result<(), BrokenRule> {
    for (index, name) in names.iter().enumerate() {
        let reason = match config.operations.get(name) {
            Some(operation) if !operation.external => continue,
            Some(_) => "but that operation is external, so it can run only in a workflow, after \
                        an approval"
                .to_owned(),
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
        return broken_rule(
            &[table, key, &index.to_string()],
            format!("`{key}` names {name:?}, {reason}"),
        );
    }
    Ok(())
}

/// Returns why `path` is not a valid path inside the repository, or `None` if it is valid.
///
/// Both the Unix and the Windows rules apply on every system, so that the file means the same
/// wherever it is checked out.
fn path_problem(path: &str) -> Option<&'static str> {
    let parts: Vec<&str> = path
        .split(['/', '\\'])
        .filter(|part| !matches!(*part, "" | "."))
        .collect();
    let has_drive = matches!(path.as_bytes(), [letter, b':', ..] if letter.is_ascii_alphabetic());
    if path.starts_with(['/', '\\']) || path.starts_with("~/") || has_drive || parts.contains(&"..")
    {
        Some("a path must be relative to the repository's root and stay inside it")
    } else if parts.is_empty() || path.contains('\0') {
        Some("the path does not name a file")
    } else if parts.iter().any(|part| part.eq_ignore_ascii_case(".git")) {
        Some("paths inside .git are not allowed")
    } else {
        None
    }
}
