//! Decides which tool calls an ACP agent may make: reading, a worker's edits in its own worktree,
//! and either any command or the allowed ones.

use std::path::{Component, Path, PathBuf};

use serde_json::Value;

use crate::agents::event::{describe_tool_call, items, json_object, text};
use crate::agents::launch::Launch;
use crate::sandbox::Permission;

/// The names that agents use for an argument that is a file.
const PATH_KEYS: [&str; 9] = [
    "path",
    "file_path",
    "filePath",
    "filepath",
    "fileName",
    "source",
    "destination",
    "old_path",
    "new_path",
];
/// The names that agents use for a command's working directory.
const FOLDER_KEYS: [&str; 4] = ["cwd", "workdir", "directory", "dir_path"];
/// The characters with which a line can run several commands, or expand to other arguments.
const SHELL_SYNTAX: &str = ";&|<>()`$\\\n\r";

/// What is known about one tool call. Agents spread this over several updates and the permission
/// request.
#[derive(Default)]
pub struct ToolCall {
    kind: String,
    title: Option<String>,
    input: Value,
    paths: Vec<String>,
}

impl ToolCall {
    /// Adds the information in `update`.
    pub fn merge(&mut self, update: &Value) {
        if let Some(kind) = update["kind"].as_str()
            && (kind != "other" || self.kind.is_empty())
        {
            kind.clone_into(&mut self.kind);
        }
        if let Some(title) = update["title"].as_str() {
            self.title = Some(title.to_owned());
        }
        let mut inputs = Vec::new();
        if self.input.is_null() {
            // Kimi sends the arguments as the text of the call.
            let texts = items(&update["content"]).map(|item| text(&item["content"]["text"]));
            inputs.extend(texts.filter_map(json_object));
        }
        inputs.push(update["rawInput"].clone());
        for (key, value) in inputs.iter().filter_map(Value::as_object).flatten() {
            self.input[key] = value.clone();
        }
        let places = items(&update["locations"]).chain(items(&update["content"]));
        let paths = places.filter_map(|place| place["path"].as_str());
        self.paths.extend(paths.map(str::to_owned));
    }

    pub fn describe(&self) -> String {
        describe_tool_call(self.title.as_ref().unwrap_or(&self.kind), &self.input)
    }

    pub fn is_permitted(&self, launch: &Launch) -> bool {
        let inputs = |keys: &'static [&str]| keys.iter().filter_map(|key| self.input[key].as_str());
        let is_in_worktree = |path: &str| is_inside(&launch.dir, Path::new(path));
        let files = launch
            .commands
            .policy
            .as_ref()
            .and_then(|it| it.files.as_ref());
        let may_write = |path: &str| {
            is_in_worktree(path)
                || files.is_some_and(|it| {
                    it.permits_unconfined(&launch.dir.join(path), Permission::Write)
                })
        };
        match self.kind.as_str() {
            "read" | "search" | "think" => true,
            "execute" | "fetch" if launch.commands.may_run_anything => true,
            "edit" | "delete" | "move" => {
                let locations = self.paths.iter().map(String::as_str);
                let paths: Vec<&str> = locations.chain(inputs(&PATH_KEYS)).collect();
                launch.may_edit && !paths.is_empty() && paths.into_iter().all(may_write)
            }
            "execute" => {
                inputs(&FOLDER_KEYS).all(is_in_worktree)
                    && self
                        .command_line()
                        .is_some_and(|line| may_run(launch, &line))
            }
            _ => false,
        }
    }

    fn command_line(&self) -> Option<String> {
        match &self.input["command"] {
            Value::String(line) => Some(line.clone()),
            Value::Array(words) => {
                let words: Option<Vec<&str>> = words.iter().map(Value::as_str).collect();
                shlex::try_join(words?).ok()
            }
            _ => self.title.clone(),
        }
    }
}

/// Returns whether `line` is an allowed command, perhaps in the harmless form
/// `cd WORKTREE && COMMAND 2>&1` that models often use.
fn may_run(launch: &Launch, line: &str) -> bool {
    let enters_worktree = |command: &str| match plain_arguments(command).as_deref() {
        Some([cd, folder]) if cd == "cd" && Path::new(folder).is_absolute() => {
            is_inside(&launch.dir, Path::new(folder))
        }
        _ => false,
    };
    let line = line.trim();
    let command = match line.split_once(" && ") {
        Some((first, rest)) if enters_worktree(first) => rest,
        _ => line,
    };
    let command = command.strip_suffix(" 2>&1").unwrap_or(command);
    is_allowed(launch, line) || is_allowed(launch, command)
}

/// Returns whether `line` starts with one of the checks, or matches an entry of `allow`.
fn is_allowed(launch: &Launch, line: &str) -> bool {
    let checks = launch.check_lines();
    if checks
        .iter()
        .chain(&launch.allow)
        .any(|known| known == line)
    {
        return true;
    }
    let Some(arguments) = plain_arguments(line) else {
        return false;
    };
    let matches = |allowed: Vec<String>| match allowed.split_last() {
        Some((last, start)) if last == "*" => arguments.starts_with(start),
        _ => arguments == allowed,
    };
    let mut allowed = launch.allow.iter().filter_map(|entry| shlex::split(entry));
    launch
        .checks
        .iter()
        .any(|check| arguments.starts_with(check))
        || allowed.any(matches)
}

/// Splits `line` into arguments. Returns `None` if it has any shell syntax other than quotes.
fn plain_arguments(line: &str) -> Option<Vec<String>> {
    let mut quote = None;
    for character in line.chars() {
        match (quote, character) {
            (None, '\'' | '"') => quote = Some(character),
            (Some(open), _) if open == character => quote = None,
            (Some('"'), '`' | '$' | '\\') => return None,
            (None, _) if SHELL_SYNTAX.contains(character) => return None,
            _ => {}
        }
    }
    shlex::split(line)
}

/// Returns whether `path` is inside `dir` after following symbolic links, and outside `.git`.
fn is_inside(dir: &Path, path: &Path) -> bool {
    let Some((dir, path)) = resolve(dir).zip(resolve(&dir.join(path))) else {
        return false;
    };
    path.strip_prefix(dir)
        .is_ok_and(|inner| !inner.iter().any(|part| part.eq_ignore_ascii_case(".git")))
}

/// Canonicalizes a path that may not exist yet. Returns `None` if the missing part contains `..`.
fn resolve(path: &Path) -> Option<PathBuf> {
    let existing = path
        .ancestors()
        .find(|start| start.symlink_metadata().is_ok())?;
    let missing = path.strip_prefix(existing).ok()?;
    let is_plain = missing
        .components()
        .all(|part| matches!(part, Component::Normal(_)));
    let existing = dunce::canonicalize(existing).ok()?;
    is_plain.then(|| existing.join(missing))
}
