//! Which tool calls an ACP agent is permitted: reading, a worker's edits in its worktree, and the named commands.

use std::path::{Component, Path, PathBuf};

use serde_json::Value;

use crate::agents::launch::Launch;
use crate::agents::log::tool_call;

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
const FOLDER_KEYS: [&str; 4] = ["cwd", "workdir", "directory", "dir_path"];
/// With any of these a line may be more than one command, or mean other words than it shows.
const SHELL_SYNTAX: &str = ";&|<>()`$\n\r";

/// All that the updates and the request with one `toolCallId` have said. Agents spread it over them.
#[derive(Default)]
pub struct ToolCall {
    kind: String,
    /// Oldest first.
    titles: Vec<String>,
    input: Value,
    paths: Vec<String>,
}

impl ToolCall {
    pub fn merge(&mut self, update: &Value) {
        let list = |key: &str| update[key].as_array().into_iter().flatten();
        if let Some(kind) = update["kind"]
            .as_str()
            .filter(|kind| *kind != "other" || self.kind.is_empty())
        {
            kind.clone_into(&mut self.kind);
        }
        self.titles
            .extend(update["title"].as_str().map(str::to_owned));
        // Kimi sends the arguments as the text of the call.
        let as_text = list("content")
            .filter_map(|it| serde_json::from_str::<Value>(it["content"]["text"].as_str()?).ok());
        let inputs = as_text
            .filter(|_| self.input.is_null())
            .chain([update["rawInput"].clone()]);
        for fields in inputs
            .filter_map(|input| input.as_object().cloned())
            .collect::<Vec<_>>()
        {
            fields
                .into_iter()
                .for_each(|(key, value)| self.input[key] = value);
        }
        let places = list("locations").chain(list("content"));
        self.paths
            .extend(places.filter_map(|place| place["path"].as_str().map(str::to_owned)));
    }

    pub fn describe(&self) -> String {
        tool_call(self.titles.last().unwrap_or(&self.kind), &self.input)
    }

    pub fn is_permitted(&self, launch: &Launch) -> bool {
        let inputs = |keys: &'static [&str]| keys.iter().filter_map(|key| self.input[key].as_str());
        let is_inside = |path: &str| is_inside(&launch.dir, Path::new(path));
        match self.kind.as_str() {
            "read" | "search" | "think" => true,
            "edit" | "delete" | "move" => {
                let paths: Vec<&str> = self
                    .paths
                    .iter()
                    .map(String::as_str)
                    .chain(inputs(&PATH_KEYS))
                    .collect();
                launch.may_edit && !paths.is_empty() && paths.into_iter().all(is_inside)
            }
            "execute" => {
                inputs(&FOLDER_KEYS).all(is_inside)
                    && self.command().is_some_and(|it| may_run(launch, &it))
            }
            _ => false,
        }
    }

    fn command(&self) -> Option<String> {
        match &self.input["command"] {
            Value::String(line) => Some(line.clone()),
            Value::Array(words) => {
                shlex::try_join(words.iter().map(|word| word.as_str().unwrap_or("\0"))).ok()
            }
            _ => self.titles.last().cloned(),
        }
    }
}

/// Models often wrap a command as `cd FOLDER && COMMAND 2>&1`, which does no more than it does.
fn may_run(launch: &Launch, line: &str) -> bool {
    let enters_worktree = |first: &str| match shlex::split(first)
        .filter(|_| !has_shell_syntax(first))
        .as_deref()
    {
        Some([cd, folder]) if cd == "cd" && Path::new(folder).is_absolute() => {
            is_inside(&launch.dir, Path::new(folder))
        }
        _ => false,
    };
    let line = line.trim();
    let bare = line
        .split_once(" && ")
        .filter(|(first, _)| enters_worktree(first))
        .map_or(line, |(_, rest)| rest);
    is_named(launch, line) || is_named(launch, bare.strip_suffix(" 2>&1").unwrap_or(bare))
}

fn is_named(launch: &Launch, line: &str) -> bool {
    if launch
        .check_lines()
        .iter()
        .chain(&launch.allow)
        .any(|known| known == line)
    {
        return true;
    }
    let Some(words) = shlex::split(line).filter(|_| !has_shell_syntax(line)) else {
        return false;
    };
    let fits = |allowed: Vec<String>| match allowed.split_last() {
        Some((last, start)) if last == "*" => words.starts_with(start),
        _ => words == allowed,
    };
    launch.checks.contains(&words)
        || launch
            .allow
            .iter()
            .filter_map(|allowed| shlex::split(allowed))
            .any(fits)
}

/// Between single quotes nothing is syntax, and between double quotes only what substitutes.
fn has_shell_syntax(line: &str) -> bool {
    let mut quote = None;
    line.chars().any(|character| {
        match (quote, character) {
            (None, '\'' | '"') => quote = Some(character),
            (Some(open), _) if open == character => quote = None,
            (Some('\''), _) => {}
            (Some(_), _) => return "`$\\".contains(character),
            (None, _) => return character == '\\' || SHELL_SYNTAX.contains(character),
        }
        false
    })
}

/// Whether `path` leads into `dir`, through whatever links exist, and not to git's own files.
fn is_inside(dir: &Path, path: &Path) -> bool {
    let (Some(dir), Some(path)) = (resolve(dir), resolve(&dir.join(path))) else {
        return false;
    };
    path.strip_prefix(dir)
        .is_ok_and(|inner| !inner.iter().any(|part| part.eq_ignore_ascii_case(".git")))
}

fn resolve(path: &Path) -> Option<PathBuf> {
    let existing = path
        .ancestors()
        .find(|start| start.symlink_metadata().is_ok())?;
    let rest = path.strip_prefix(existing).ok()?;
    let is_plain = rest
        .components()
        .all(|part| matches!(part, Component::Normal(_)));
    Some(
        dunce::canonicalize(existing)
            .ok()
            .filter(|_| is_plain)?
            .join(rest),
    )
}
