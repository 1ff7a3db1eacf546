//! Finds changes to git's hooks and configuration files, and says how to undo them.
//!
//! In this module, a *setting* is either one hook or one key in one configuration file.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::disk;
use super::layout::is_git_dir;
use crate::error::{Result, shell_quote};
use crate::pattern::Pattern;

/// Matches the keys whose value is a program that git starts, or a place from which it takes one.
static PROGRAM_KEY: Pattern = Pattern::new(
    r"(?x)^(?:
      core\.(?:hookspath|fsmonitor|sshcommand|editor|pager|askpass|gitproxy|alternaterefscommand)
    | (?:hook|pager|include|includeif|lfs\.customtransfer|lfs\.extension)\..*
    | (?:difftool|mergetool|browser|man)\..*\.path
    | remote\..*\.(?:uploadpack|receivepack|vcs)
    | .*\.(?:clean|smudge|process|driver|textconv|external|program|helper|\w*cmd|\w*command|\w*hook)
    | sequence\.editor | interactive\.difffilter | init\.templatedir | imap\.tunnel
    | sendemail\.(?:.*\.)?smtpserver | instaweb\.httpd | protocol\.(?:ext\.)?allow
    )$",
);
/// Matches the hooks that Git LFS installs by itself whenever it runs.
static LFS_HOOK: Pattern = Pattern::new(
    r#"^#!/bin/sh\ncommand -v git-lfs >/dev/null 2>&1 \|\| \{ (?:echo|printf) >&2(?: "(?:[^"$`\\]|\\n)*")+; exit 2; \}\ngit lfs [a-z-]+ "\$@"\n?$"#,
);
/// Matches the filter commands that `git lfs install` configures.
static LFS_COMMAND: Pattern =
    Pattern::new(r"^git-lfs (?:clean|smudge|filter-process)(?: --skip)?(?: -- %f)?$");

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Setting {
    Hook(PathBuf),
    Key { file: PathBuf, key: String },
}

#[derive(Clone, Debug, PartialEq)]
enum Value {
    Absent,
    Script {
        content: Vec<u8>,
        is_executable: bool,
    },
    Link(PathBuf),
    /// All values of a key, in order.
    Texts(Vec<String>),
}

impl Setting {
    /// Returns the fingerprint of this setting with the value that it has now.
    pub fn current_fingerprint(&self) -> String {
        let value = match self {
            Self::Hook(path) => read_hook(path),
            Self::Key { file, key } => read_config(file).remove(key).map(Value::Texts),
        };
        fingerprint(self, &value.unwrap_or(Value::Absent))
    }
}

/// The settings of a repository at one moment.
pub(super) struct Snapshot {
    hook_folders: Vec<PathBuf>,
    config_files: Vec<PathBuf>,
    values: BTreeMap<Setting, Value>,
}

impl Snapshot {
    /// Reads the settings in `common_dir` and in its submodules, and those in `other_configs`.
    pub fn take(common_dir: &Path, other_configs: Vec<PathBuf>) -> Self {
        let mut git_dirs = vec![common_dir.to_owned()];
        add_submodules(&common_dir.join("modules"), &mut git_dirs);
        let mut config_files = other_configs;
        config_files.push(common_dir.join("config.worktree"));
        config_files.extend(git_dirs.iter().map(|git_dir| git_dir.join("config")));
        let hook_folders = git_dirs.iter().map(|git_dir| git_dir.join("hooks"));
        Self::read(hook_folders.collect(), config_files)
    }

    fn read(hook_folders: Vec<PathBuf>, config_files: Vec<PathBuf>) -> Self {
        let mut values = BTreeMap::new();
        for path in hook_folders.iter().flat_map(|folder| hooks_in(folder)) {
            values.extend(read_hook(&path).map(|value| (Setting::Hook(path), value)));
        }
        for file in &config_files {
            for (key, texts) in read_config(file) {
                let file = file.clone();
                values.insert(Setting::Key { file, key }, Value::Texts(texts));
            }
        }
        Self {
            hook_folders,
            config_files,
            values,
        }
    }

    /// Returns what has changed since this snapshot, except for what Git LFS installs.
    pub fn changes(&self) -> Vec<Change> {
        let now = Self::read(self.hook_folders.clone(), self.config_files.clone()).values;
        let settings: BTreeSet<&Setting> = self.values.keys().chain(now.keys()).collect();
        let change = |setting: &Setting| Change {
            setting: setting.clone(),
            before: self.values.get(setting).cloned().unwrap_or(Value::Absent),
            after: now.get(setting).cloned().unwrap_or(Value::Absent),
        };
        let is_relevant = |change: &Change| change.before != change.after && !change.is_by_lfs();
        settings
            .into_iter()
            .map(change)
            .filter(is_relevant)
            .collect()
    }
}

/// A setting whose value has changed.
pub(super) struct Change {
    pub setting: Setting,
    before: Value,
    after: Value,
}

impl Change {
    /// Returns a name that identifies the setting together with its new value.
    pub fn fingerprint(&self) -> String {
        fingerprint(&self.setting, &self.after)
    }

    /// Returns the configuration key, or `None` for a hook.
    pub fn key(&self) -> Option<&str> {
        match &self.setting {
            Setting::Hook(_) => None,
            Setting::Key { key, .. } => Some(key),
        }
    }

    /// Returns whether this changes which programs git starts.
    pub fn concerns_a_program(&self) -> bool {
        let Some(key) = self.key() else {
            return true;
        };
        // In these sections, a value that starts with `!` is a shell command.
        let may_be_shell = key.starts_with("alias.") || key.starts_with("submodule.");
        PROGRAM_KEY.matches(key)
            || (may_be_shell && self.new_texts().iter().any(|text| text.starts_with('!')))
    }

    /// If this sets `core.hooksPath` to a folder inside `checkout`, as husky does, returns that
    /// folder's relative path.
    pub fn hooks_path_inside(&self, checkout: &Path) -> Option<&Path> {
        let text = self.new_texts().last();
        let text = text.filter(|_| self.key() == Some("core.hookspath"))?;
        let path = Path::new(text);
        let path = path.strip_prefix(checkout).unwrap_or(path);
        let stays_inside = |part: Component| match part {
            Component::Normal(name) => !name.eq_ignore_ascii_case(".git"),
            other => other == Component::CurDir,
        };
        let is_expanded = text.is_empty() || text.starts_with(['~', '%', ':']);
        (!is_expanded && path.components().all(stays_inside)).then_some(path)
    }

    fn is_by_lfs(&self) -> bool {
        match (&self.after, self.key()) {
            (Value::Script { content, .. }, _) => {
                let replaces_another = match &self.before {
                    Value::Script { content, .. } => !LFS_HOOK.is_match(content),
                    other => *other != Value::Absent,
                };
                LFS_HOOK.is_match(content) && !replaces_another
            }
            (Value::Texts(texts), Some(key)) if key.starts_with("filter.lfs.") => {
                key == "filter.lfs.required" || texts.iter().all(|text| LFS_COMMAND.matches(text))
            }
            (_, key) => key == Some("lfs.repositoryformatversion"),
        }
    }

    fn new_texts(&self) -> &[String] {
        match &self.after {
            Value::Texts(texts) => texts,
            _ => &[],
        }
    }

    /// Describes the change, in words such as "the hook … was added".
    pub fn describe(&self) -> String {
        let verb = match (&self.before, &self.after) {
            (_, Value::Texts(texts)) => format!("set to {:?}", texts.join(", ")),
            (_, Value::Absent) => "removed".to_owned(),
            (Value::Absent, _) => "added".to_owned(),
            _ => "changed".to_owned(),
        };
        match &self.setting {
            Setting::Hook(path) => format!("the hook {} was {verb}", path.display()),
            Setting::Key { file, key } => {
                // Git does not keep the letter case of a key, and this one is hard to read without.
                let key = key.replace("core.hookspath", "core.hooksPath");
                format!("the git setting {key} in {} was {verb}", file.display())
            }
        }
    }

    /// Returns a shell command that undoes the change. The earlier version of a hook is saved in
    /// `backups` for it.
    pub fn undo_command(&self, backups: &Path) -> Result<String> {
        let quote = |path: &Path| shell_quote(&path.to_string_lossy()).into_owned();
        let mut commands = Vec::new();
        match &self.setting {
            Setting::Key { file, key } => {
                let git = format!("git config --file {}", quote(file));
                let key = shell_quote(key);
                if self.after != Value::Absent {
                    commands.push(format!("{git} --unset-all {key}"));
                }
                if let Value::Texts(texts) = &self.before {
                    let add = |text: &String| format!("{git} --add {key} {}", shell_quote(text));
                    commands.extend(texts.iter().map(add));
                }
            }
            Setting::Hook(path) => {
                let hook = quote(path);
                if self.after != Value::Absent {
                    commands.push(format!("rm {hook}"));
                }
                match &self.before {
                    Value::Link(target) => commands.push(format!("ln -s {} {hook}", quote(target))),
                    Value::Script {
                        content,
                        is_executable,
                    } => {
                        let backup = backups.join(fingerprint(&self.setting, &self.before));
                        disk::write(&backup, content)?;
                        commands.push(format!("cp {} {hook}", quote(&backup)));
                        commands.extend(is_executable.then(|| format!("chmod +x {hook}")));
                    }
                    Value::Absent | Value::Texts(_) => {}
                }
            }
        }
        Ok(commands.join(" && "))
    }
}

/// Returns the hooks in `folder`, without the samples that git installs.
pub(super) fn hooks_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    disk::children(folder).filter(|path| path.extension().is_none_or(|end| end != "sample"))
}

/// Adds the git folders of the submodules below `modules`, at any depth.
fn add_submodules(modules: &Path, git_dirs: &mut Vec<PathBuf>) {
    for folder in disk::children(modules).filter(|path| !path.is_symlink()) {
        if is_git_dir(&folder) {
            add_submodules(&folder.join("modules"), git_dirs);
            git_dirs.push(folder);
        } else {
            add_submodules(&folder, git_dirs);
        }
    }
}

fn read_hook(path: &Path) -> Option<Value> {
    if let Ok(target) = fs::read_link(path) {
        return Some(Value::Link(target));
    }
    let file = path.metadata().ok().filter(fs::Metadata::is_file)?;
    Some(Value::Script {
        content: fs::read(path).ok()?,
        is_executable: disk::is_executable(&file),
    })
}

/// Returns the values of each key in one configuration file, without those that it includes.
fn read_config(file: &Path) -> BTreeMap<String, Vec<String>> {
    let mut values: BTreeMap<String, Vec<String>> = BTreeMap::new();
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let add = |entry: &git2::ConfigEntry| {
        if entry.include_depth() == 0 {
            // A key without a value means "true".
            let value = entry.has_value().then(|| text(entry.value_bytes()));
            let texts = values.entry(text(entry.name_bytes())).or_default();
            texts.push(value.unwrap_or_else(|| "true".into()));
        }
    };
    git2::Config::open(file)
        .and_then(|config| config.entries(None)?.for_each(add))
        .ok();
    values
}

fn fingerprint(setting: &Setting, value: &Value) -> String {
    hex::encode(&Sha256::digest(format!("{setting:?} {value:?}"))[..12])
}
