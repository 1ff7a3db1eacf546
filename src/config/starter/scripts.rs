//! Looks up what a command such as `npm test` or `make check` runs, in the root `package.json` and
//! in the Makefile.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::files::ProjectFiles;
use super::invocation::Invocation;

/// The project's named scripts.
pub struct Scripts {
    /// The shell text of each script, keyed by the command that runs it, such as `npm run test`.
    by_command: BTreeMap<String, String>,
}

impl Scripts {
    pub fn of(sources: &ProjectFiles) -> Self {
        let mut by_command = make_targets(sources);
        let manifest: Value =
            serde_json::from_str(&sources.read("package.json")).unwrap_or_default();
        let scripts = &manifest["scripts"];
        for name in scripts.as_object().into_iter().flat_map(|all| all.keys()) {
            let parts = ["pre", "", "post"]
                .map(|prefix| scripts[format!("{prefix}{name}")].as_str().unwrap_or(""));
            by_command.insert(format!("npm run {name}"), parts.join("\n"));
        }
        Self { by_command }
    }

    pub fn has_make_target(&self, target: &str) -> bool {
        self.by_command.contains_key(&format!("make {target}"))
    }

    /// Returns the key of the script that `command` runs, if it runs one. An option could select
    /// another package or Makefile, so a command with options is not looked up.
    fn key_of(&self, command: &Invocation) -> Option<&String> {
        let key = format!("{} {}", command.program, command.operands.join(" "));
        self.by_command
            .get_key_value(&key)
            .map(|(key, _)| key)
            .filter(|_| command.dir.is_empty() && command.options.is_empty())
    }

    /// Returns `commands`, followed by all the commands that their scripts run.
    pub fn expand(&self, mut commands: Vec<Invocation>) -> Vec<Invocation> {
        let mut expanded = BTreeSet::new();
        let mut index = 0;
        while let Some(command) = commands.get(index) {
            if let Some(key) = self.key_of(command).filter(|key| expanded.insert(*key)) {
                commands.extend(Invocation::of_script(&self.by_command[key], ""));
            }
            index += 1;
        }
        commands
    }

    /// Returns the commands that do the actual work of `commands`, without those that only start a
    /// script.
    pub fn resolve(&self, commands: Vec<Invocation>) -> Vec<Invocation> {
        let mut resolved = self.expand(commands);
        resolved.retain(|command| self.key_of(command).is_none());
        resolved
    }

    /// Returns whether the `expanded` commands do all the work of `wanted`.
    pub fn covers(&self, expanded: &[Invocation], wanted: &[Invocation]) -> bool {
        let is_included = |command: &Invocation| expanded.iter().any(|own| own.includes(command));
        wanted.iter().all(|command| {
            let parts = self.resolve(vec![command.clone()]);
            is_included(command) || (!parts.is_empty() && parts.iter().all(is_included))
        })
    }
}

/// Returns what `make TARGET` runs for each target of the Makefile: `make` for each prerequisite,
/// and then the recipe.
fn make_targets(sources: &ProjectFiles) -> BTreeMap<String, String> {
    let makefile = sources.first_of(&["GNUmakefile", "makefile", "Makefile"]);
    let makefile = makefile.map(|path| sources.read(path)).unwrap_or_default();
    let mut prerequisites: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    let mut recipes: BTreeMap<&str, String> = BTreeMap::new();
    let mut current_targets = Vec::new();
    for line in makefile.lines().filter(|line| !line.starts_with('#')) {
        let recipe = match (line.strip_prefix('\t'), line.split_once(':')) {
            (Some(recipe), _) => recipe,
            // Skip variable assignments, such as `a = b:c` and `a := b`.
            (None, Some((names, rest)))
                if !names.contains('=') && !rest.trim_start_matches(':').starts_with('=') =>
            {
                let rest = rest.split('#').next().unwrap_or_default();
                let (needed, recipe) = rest.split_once(';').unwrap_or((rest, ""));
                current_targets = names.split_whitespace().collect();
                for target in &current_targets {
                    let needed = needed.trim_start_matches(':').split_whitespace();
                    prerequisites.entry(target).or_default().extend(needed);
                }
                recipe
            }
            _ => continue,
        };
        for target in &current_targets {
            let command = recipe.trim_start().trim_start_matches(['@', '-', '+']);
            recipes.entry(target).or_default().extend([command, "\n"]);
        }
    }

    let phony = prerequisites.get(".PHONY").cloned().unwrap_or_default();
    let script_of = |target: &str, needed: &[&str]| {
        // make skips a target that exists as a file or a folder, unless it is declared as phony.
        let is_up_to_date = needed.is_empty()
            && !phony.contains(&target)
            && (sources.has(target) || sources.has_folder(target));
        if is_up_to_date {
            return String::new();
        }
        let needed = needed.iter().map(|name| format!("make {name}\n"));
        needed.chain([recipes[target].clone()]).collect()
    };
    prerequisites
        .iter()
        .map(|(target, needed)| (format!("make {target}"), script_of(target, needed)))
        .collect()
}
