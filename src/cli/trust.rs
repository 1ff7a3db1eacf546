//! The `agentflow trust` command. It shows the user every command that `agentflow.toml` would let
//! agentflow run, the file's other settings, the project's behavior trees, and what has changed
//! since the trusted version. It stores the version that the user accepts. Only that stored version
//! is ever run.

use std::collections::BTreeMap;
use std::process::ExitCode;

use serde_json::Value;

use super::ProjectFlag;
use super::terminal::{self, Text, bold, dim, green, plain, red, yellow};
use crate::config::ProjectConfig;
use crate::error::Result;
use crate::ops::Context;
use crate::ops::base::project;
use crate::ops::base::trust::{self, Proposal};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Review agentflow.toml and the project's behavior trees, and allow their commands to run
    Trust {
        /// Do not ask for confirmation
        #[arg(long, short)]
        yes: bool,
        /// Print the trusted configuration as JSON
        #[arg(long, requires = "yes")]
        json: bool,
        #[command(flatten)]
        project: ProjectFlag,
    },
}

pub fn run(cx: &Context, Command::Trust { yes, json, project }: Command) -> Result<ExitCode> {
    cx.settings.require_person("agentflow trust")?;
    let namespace = project.resolve(cx)?;
    let proposal = trust::propose(cx, &namespace)?;
    // A project without a usable repository has no changes to git's settings.
    let repo = project::repo(cx, &namespace).ok();
    let changes: Vec<_> = repo
        .iter()
        .flat_map(|repo| repo.unapproved_changes())
        .collect();
    let accept = || -> Result<()> {
        trust::accept(cx, &namespace.id, &proposal)?;
        let approve = |change| repo.iter().try_for_each(|repo| repo.approve_change(change));
        changes.iter().try_for_each(approve)
    };
    if json {
        accept()?;
        let Proposal { record, config, .. } = &proposal;
        let trees: Vec<_> = record.trees.keys().collect();
        terminal::print_json(
            &serde_json::json!({"config": config, "trees": trees, "workflows": record.workflows}),
        )?;
        return Ok(ExitCode::SUCCESS);
    }
    if proposal.current.is_some() || proposal.record != Default::default() {
        terminal::print_lines(describe(&proposal))?;
    }
    terminal::print_lines(changes.iter().map(|change| yellow(&change.description)))?;
    if changes.is_empty() && proposal.record == proposal.current.clone().unwrap_or_default() {
        let is_empty = proposal.current.is_none();
        terminal::print(if is_empty {
            "There is nothing to trust: this project has no agentflow.toml and no behavior trees."
        } else {
            "This version is already trusted."
        })?;
    } else if yes || terminal::confirm("Let agentflow run these commands as you?")? {
        accept()?;
        terminal::print(
            green("Trusted.")
                + " Later edits take effect only after you run `agentflow trust` again.",
        )?;
    } else {
        terminal::print("Nothing changed.")?;
        return Ok(ExitCode::FAILURE);
    }
    Ok(ExitCode::SUCCESS)
}

/// Formats everything that the user is about to trust. Nothing is truncated, because the user must
/// see all of what they allow.
fn describe(
    Proposal {
        record,
        config,
        current,
    }: &Proposal,
) -> Vec<Text> {
    let proposed = settings(config, &record.workflows);
    let mut lines: Vec<Text> = proposed
        .iter()
        .map(|(label, value)| bold(format!("{label}: ")) + plain(value))
        .collect();
    let operations = config.operations.iter();
    let unconfined = operations.filter(|(_, operation)| operation.sandbox == Some(false));
    let unconfined: Vec<&str> = unconfined.map(|(name, _)| name.as_str()).collect();
    if !unconfined.is_empty() {
        lines.push(yellow(format!(
            "Not confined by the sandbox: {}. Code that agents write runs there with all of your \
             rights.",
            unconfined.join(", ")
        )));
    }
    for (name, text) in &record.trees {
        let is_unchanged = current
            .as_ref()
            .is_some_and(|current| current.trees.get(name) == Some(text));
        let note = if is_unchanged {
            dim("unchanged")
        } else {
            yellow("new or changed: read it first")
        };
        lines.push(bold("tree: ") + plain(format!(".agentflow/trees/{name}.json, ")) + note);
    }
    let Some(current) = current.as_ref().filter(|current| *current != record) else {
        return lines;
    };

    let trusted_config = ProjectConfig::parse(&current.config).unwrap_or_default();
    let mut changes = changed_settings(&settings(&trusted_config, &current.workflows), &proposed);
    for (name, trusted) in &current.trees {
        let diff = terminal::diff_lines(trusted, record.trees.get(name).map_or("", String::as_str));
        if !diff.is_empty() {
            changes.push(bold(format!(".agentflow/trees/{name}.json")));
            changes.extend(diff);
        }
    }
    let new_trees = record.trees.keys();
    let new_trees = new_trees.filter(|name| !current.trees.contains_key(*name));
    changes.extend(new_trees.map(|name| green(format!("+ tree: .agentflow/trees/{name}.json"))));
    if changes.is_empty() {
        changes.push(plain("Only comments or layout have changed."));
    }
    lines.extend([Text::default(), bold("Changes since the trusted version:")]);
    lines.extend(changes);
    lines
}

/// A setting as it is shown to the user: a label and a value.
type Setting = (String, String);

/// Lists the settings that differ, with each trusted value directly above its proposed one.
fn changed_settings(trusted: &[Setting], proposed: &[Setting]) -> Vec<Text> {
    let value_in = |settings: &[Setting], label: &str| {
        let found = settings.iter().find(|(other, _)| other == label);
        found.map(|(_, value)| value.clone())
    };
    let added = proposed
        .iter()
        .filter(|(label, _)| value_in(trusted, label).is_none());
    let mut lines = Vec::new();
    for (label, _) in trusted.iter().chain(added) {
        let old = value_in(trusted, label);
        let new = value_in(proposed, label);
        if old != new {
            lines.extend(old.map(|value| red(format!("- {label}: {value}"))));
            lines.extend(new.map(|value| green(format!("+ {label}: {value}"))));
        }
    }
    lines
}

/// Returns every setting that has a value. The list is derived from the configuration's own fields,
/// so that a new key cannot be left out. `revisions` are those of the required workflows.
fn settings(config: &ProjectConfig, revisions: &BTreeMap<String, i64>) -> Vec<Setting> {
    let tables = serde_json::to_value(config).unwrap_or_default();
    let mut settings = Vec::new();
    for (table, keys) in tables.as_object().into_iter().flatten() {
        for (key, value) in keys.as_object().into_iter().flatten() {
            let label = match table.as_str() {
                "operations" => format!("operation {key}"),
                "runtimes" => format!("runtime {key}"),
                _ => format!("{table}.{key}"),
            };
            settings.extend(show(value).map(|value| (label, value)));
        }
    }
    for (name, revision) in revisions {
        settings.push((format!("workflow {name}"), format!("revision {revision}")));
    }
    settings
}

/// Formats a value as in TOML, with its control characters escaped. Returns `None` if it is unset
/// or an empty list or table.
fn show(value: &Value) -> Option<String> {
    let join = |parts: Vec<String>| (!parts.is_empty()).then(|| parts.join(", "));
    match value {
        Value::Null => None,
        Value::String(text) => Some(format!("{text:?}")),
        Value::Array(items) => {
            join(items.iter().filter_map(show).collect()).map(|items| format!("[{items}]"))
        }
        Value::Object(table) => {
            let pair = |(key, value): (&String, _)| {
                Some(format!("{} = {}", key.escape_debug(), show(value)?))
            };
            join(table.iter().filter_map(pair).collect())
        }
        other => Some(other.to_string()),
    }
}
