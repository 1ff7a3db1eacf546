//! Edits the text of an `agentflow.toml`. A new file is an edit of an empty one.
//!
//! The user's comments, layout and settings are kept. The rules add what is missing, and never
//! remove or replace a check.

use toml_edit::{Array, DocumentMut, Item, RawString, Table, TableLike, Value, value};

use super::ci::Ci;
use super::detector::{Stack, Step};
use super::files::ProjectFiles;
use super::invocation::Invocation;
use super::scripts::Scripts;
use crate::config::{Operation, ProjectConfig};
use crate::error::{Error, Result};

/// The timeout of every generated operation. It is long so that a first install or build on a busy
/// machine is not mistaken for a failure.
pub const TIMEOUT_SECONDS: i64 = 3600;

const HEADER: &str = "# The commands that agentflow may run in this project.\n\
                      # After you edit this file, run `agentflow trust` to apply the changes.\n\n";
const TEST_EXAMPLE: &str = "# No tests were found.\n\
                            # Add your test command like this, and list its name in `checks`:\n\
                            # [operations.test]\n# run = [\"./run-tests\"]\n\n";

/// The purpose for which the file lists an operation.
#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Setup,
    Format,
    Check,
}

/// An `agentflow.toml` that is being edited.
pub struct Document<'a> {
    toml: DocumentMut,
    sources: &'a ProjectFiles,
    scripts: Scripts,
}

impl<'a> Document<'a> {
    /// Parses the text of a valid file, for the project that has the files `sources`.
    pub fn parse(text: &str, sources: &'a ProjectFiles) -> Result<Self> {
        ProjectConfig::parse(text)?;
        let toml = text
            .parse()
            .map_err(|cause| Error::internal(format!("Could not edit agentflow.toml: {cause}")))?;
        Ok(Self {
            toml,
            sources,
            scripts: Scripts::of(sources),
        })
    }

    /// Returns the valid file `text` after `change`. If it begins with the comments of a new file,
    /// those stay first and are brought up to date.
    pub fn edit(
        text: &str,
        sources: &'a ProjectFiles,
        change: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<String> {
        let body = text.strip_prefix(HEADER);
        let body = body.map(|rest| rest.strip_prefix(TEST_EXAMPLE).unwrap_or(rest));
        let mut document = Self::parse(body.unwrap_or(text), sources)?;
        change(&mut document)?;
        Ok(match body {
            Some(_) => document.to_new_text(),
            None => document.to_text_like(text),
        })
    }

    /// Returns the configuration that the document describes now. An error includes the text, to
    /// which its line number refers.
    pub fn config(&self) -> Result<ProjectConfig> {
        let text = self.toml.to_string();
        ProjectConfig::parse(&text).map_err(|error| {
            error
                .with_output(text.as_str())
                .with_hint("Correct that setting.")
        })
    }

    /// Adds the operations and the worktree settings of the detected build tools.
    pub fn add_stacks(&mut self, stacks: &[Stack]) -> Result<()> {
        let original = self.config()?;
        // Tables are written in the order in which they are created.
        self.table(&["operations"]);
        self.table(&["worktree"]);
        for purpose in [Purpose::Setup, Purpose::Format, Purpose::Check] {
            for stack in stacks {
                let steps = match purpose {
                    Purpose::Setup => &stack.setup,
                    Purpose::Format => &stack.format,
                    Purpose::Check => &stack.checks,
                };
                for step in steps {
                    let name = match stacks.len() {
                        1 => step.name.to_owned(),
                        _ => format!("{}-{}", stack.tool.to_lowercase(), step.name),
                    };
                    self.add_step(&original, purpose, &name, step);
                }
            }
        }
        for stack in stacks {
            self.extend_list(&["worktree"], "cache", stack.cache);
            self.extend_list(&["worktree"], "path", stack.path);
        }
        Ok(())
    }

    /// Adds `step` as an operation, unless the `original` file already has one that does the same.
    fn add_step(&mut self, original: &ProjectConfig, purpose: Purpose, name: &str, step: &Step) {
        let wanted = Invocation::of_arguments(&step.run);
        let equivalent = original.operations.iter().find(|(_, operation)| {
            let commands = self
                .scripts
                .expand(Invocation::of_arguments(&operation.run));
            operation.run == step.run || self.scripts.covers(&commands, &wanted)
        });
        let frozen_install = original.worktree.setup.iter().find(|setup| {
            let commands = Invocation::of_arguments(&original.operations[*setup].run);
            matches!(&commands[..], [only] if only.is_frozen_install())
        });
        let is_node_install = wanted.iter().any(Invocation::is_node_install);
        let name = match (frozen_install, equivalent) {
            // A frozen install refuses every task that adds a dependency.
            (Some(frozen), _) if is_node_install => {
                let run = Array::from_iter(&step.run);
                return self.set(&["operations", frozen], "run", run.into());
            }
            // A check that rewrites files is also needed as a formatter.
            (_, Some((name, operation)))
                if purpose == Purpose::Format
                    && operation.run == step.run
                    && original.review.checks.contains(name) =>
            {
                name.clone()
            }
            (_, Some(_)) => return,
            _ => self.add_operation(name, step),
        };
        match purpose {
            Purpose::Setup => self.extend_list(&["worktree"], "setup", &[name]),
            Purpose::Format => self.extend_list(&["review"], "format", &[name]),
            Purpose::Check => self.extend_list(&["review"], "checks", &[name]),
        }
    }

    /// Adds an `[operations.NAME]` table, and returns its name. A number is appended to `name` if
    /// it is taken.
    fn add_operation(&mut self, name: &str, step: &Step) -> String {
        let operations = self.table(&["operations"]);
        let name = std::iter::once(name.to_owned())
            .chain((2..).map(|number| format!("{name}-{number}")))
            .find(|name| !operations.contains_key(name))
            .unwrap_or_default();
        let table = self.table(&["operations", &name]);
        table.insert("run", value(Array::from_iter(&step.run)));
        if !step.inputs.is_empty() {
            table.insert("inputs", value(Array::from_iter(&step.inputs)));
        }
        table.insert("timeout_seconds", value(TIMEOUT_SECONDS));
        name
    }

    /// Gives the operation `name` the command and the inputs of `operation`.
    pub fn set_operation(&mut self, name: &str, operation: &Operation) {
        let table = ["operations", name];
        self.set(&table, "run", Array::from_iter(&operation.run).into());
        match operation.inputs.is_empty() {
            true => self.remove(&table, "inputs"),
            false => self.set(&table, "inputs", Array::from_iter(&operation.inputs).into()),
        }
        let seconds = i64::try_from(operation.timeout_seconds).unwrap_or(TIMEOUT_SECONDS);
        self.set(&table, "timeout_seconds", seconds.into());
    }

    /// Adds the settings that `init` recommends although they are not the defaults.
    pub fn add_recommended_settings(&mut self) {
        let commented =
            |value: Value, comment: &str| value.decorated(" ", format!("  # {comment}"));
        let reuse = commented(
            true.into(),
            "reuse finished tasks' worktrees, with their installs and builds",
        );
        self.set(&["worktree"], "reuse", reuse);
        self.table(&["review"])
            .entry("checks")
            .or_insert(value(Array::new()));
        let strategy = commented("squash".into(), "merge each task as a single commit");
        self.set(&["review"], "strategy", strategy);
        self.set(&["execution"], "enabled", false.into());
    }

    pub fn enable_runtime(&mut self, name: &str) {
        self.set(&["execution"], "enabled", true.into());
        self.set(&["runtimes", name], "enabled", true.into());
    }

    /// Lets the enabled agents add dependencies where they may run only listed commands.
    pub fn allow_package_managers(&mut self, stacks: &[Stack]) -> Result<()> {
        let runtimes = self.config()?.runtimes;
        for (name, _) in runtimes.iter().filter(|(_, runtime)| runtime.enabled) {
            for stack in stacks {
                self.extend_list(&["runtimes", name], "allow", &stack.allow);
            }
        }
        Ok(())
    }

    /// Makes `not_checked` list the CI's commands that no check runs. Entries that do not come from
    /// the CI definitions are the user's, and are kept.
    pub fn update_not_checked(&mut self) -> Result<()> {
        let config = self.config()?;
        let ci = Ci::read(self.sources);
        let wanted = ci.not_checked(&self.scripts, &config);
        let is_outdated = |entry: &String| ci.could_list(entry) && !wanted.contains(entry);
        let listed = &config.review.not_checked;
        let missing: Vec<&String> = wanted
            .iter()
            .filter(|entry| !listed.contains(entry))
            .collect();
        if missing.is_empty() && !listed.iter().any(is_outdated) {
            return Ok(());
        }
        let list = self.list(&["review"], "not_checked");
        for (index, entry) in listed.iter().enumerate().rev() {
            if is_outdated(entry) {
                remove_keeping_comments(list, index);
            }
        }
        for entry in missing {
            push_on_own_line(list, entry);
        }
        Ok(())
    }

    pub fn add_not_checked(&mut self, entry: &str) {
        push_on_own_line(self.list(&["review"], "not_checked"), entry);
    }

    /// Returns the text of a new file, with its introductory comments.
    pub fn to_new_text(&self) -> String {
        let has_checks = self.config().is_ok_and(|it| !it.review.checks.is_empty());
        let example = if has_checks { "" } else { TEST_EXAMPLE };
        format!("{HEADER}{example}{}", self.toml.to_string().trim_start())
    }

    /// Returns the text with the same line endings as `original`.
    pub fn to_text_like(&self, original: &str) -> String {
        let text = self.toml.to_string();
        if text.lines().eq(original.lines()) {
            original.to_owned()
        } else if original.contains("\r\n") {
            text.lines().flat_map(|line| [line, "\r\n"]).collect()
        } else {
            text
        }
    }

    /// Returns the table at the key path `keys`, and creates it if it is missing.
    fn table(&mut self, keys: &[&str]) -> &mut dyn TableLike {
        let root: &mut dyn TableLike = self.toml.as_table_mut();
        keys.iter().fold(root, |parent, key| {
            if !parent.contains_key(key) {
                // An implicit table gets a header only if it has values of its own.
                let mut table = Table::new();
                table.set_implicit(true);
                parent.insert(key, Item::Table(table));
            }
            let item = parent.get_mut(key).expect("the key exists");
            // serde also accepts a list in place of a table.
            if !item.is_table_like() {
                *item = value(toml_edit::InlineTable::new());
            }
            item.as_table_like_mut().expect("the item is a table")
        })
    }

    /// Returns the list `key` in `table`, and creates it if it is missing.
    fn list(&mut self, table: &[&str], key: &str) -> &mut Array {
        self.table(table)
            .entry(key)
            .or_insert(value(Array::new()))
            .as_array_mut()
            .expect("a valid file has a list here")
    }

    /// Sets a value. If the key exists, the comment after it is kept.
    pub fn set(&mut self, table: &[&str], key: &str, mut new: Value) {
        let table = self.table(table);
        match table.get_mut(key).and_then(Item::as_value_mut) {
            Some(old) => {
                *new.decor_mut() = old.decor().clone();
                *old = new;
            }
            None => drop(table.insert(key, value(new))),
        }
    }

    /// Sets a value from another file. Each entry of `not_checked` gets its own line.
    pub fn set_parsed(&mut self, table: &[&str], key: &str, new: &toml::Value) -> Result<()> {
        let mut new: Value = new
            .to_string()
            .parse()
            .map_err(|cause| Error::internal(format!("Could not copy `{key}`: {cause}")))?;
        if let Some(list) = new
            .as_array_mut()
            .filter(|it| key == "not_checked" && !it.is_empty())
        {
            for entry in list.iter_mut() {
                entry.decor_mut().set_prefix("\n    ");
            }
            list.set_trailing_comma(true);
            list.set_trailing("\n");
        }
        new.decor_mut().clear();
        self.set(table, key, new);
        Ok(())
    }

    pub fn remove(&mut self, table: &[&str], key: &str) {
        self.table(table).remove(key);
    }

    pub fn remove_from_list(&mut self, table: &[&str], key: &str, entry: &str) {
        let list = self.list(table, key);
        let index = list.iter().position(|it| it.as_str() == Some(entry));
        if let Some(index) = index {
            remove_keeping_comments(list, index);
        }
        if !list.to_string().contains('\n') {
            list.fmt();
        }
    }

    /// Appends those of `entries` that the list lacks, in the list's own layout.
    pub fn extend_list(&mut self, table: &[&str], key: &str, entries: &[impl AsRef<str>]) {
        for entry in entries.iter().map(AsRef::as_ref) {
            let list = self.list(table, key);
            if list.iter().any(|listed| listed.as_str() == Some(entry)) {
                continue;
            }
            if list.to_string().contains('\n') {
                push_on_own_line(list, entry);
            } else {
                list.push(entry);
            }
        }
    }
}

/// Returns the whitespace and comments that the parser stored around a value.
fn raw_text(raw: Option<&RawString>) -> String {
    raw.and_then(RawString::as_str)
        .unwrap_or_default()
        .to_owned()
}

/// Appends `entry` on a new line. A comment after the previous entry stays on that entry's line.
fn push_on_own_line(list: &mut Array, entry: &str) {
    let mut comments = String::new();
    if let Some(last) = list.iter_mut().last() {
        comments = raw_text(last.decor().suffix());
        last.decor_mut().set_suffix("");
    }
    comments += &raw_text(Some(list.trailing()));
    let prefix = format!("{}\n    ", comments.trim_end());
    list.push_formatted(Value::from(entry).decorated(prefix, ""));
    list.set_trailing_comma(true);
    list.set_trailing("\n");
}

/// Removes an entry, and moves the comments around it to whatever follows it.
fn remove_keeping_comments(list: &mut Array, index: usize) {
    let removed = list.remove(index);
    let comments = raw_text(removed.decor().prefix()) + &raw_text(removed.decor().suffix());
    if !comments.contains('#') {
        return;
    }
    let before = |following: String| format!("{}\n{following}", comments.trim_end());
    match list.get_mut(index) {
        Some(next) => {
            let prefix = before(raw_text(next.decor().prefix()));
            next.decor_mut().set_prefix(prefix);
        }
        None => list.set_trailing(before(raw_text(Some(list.trailing())))),
    }
}
