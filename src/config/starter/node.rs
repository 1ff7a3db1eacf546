//! Detects JavaScript projects, and chooses their commands for npm, pnpm, Yarn or Bun.

use glob::{MatchOptions, Pattern};
use serde_json::Value;

use super::detector::{Stack, Step, allow};
use super::files::ProjectFiles;
use super::invocation::{Invocation, is_in};
use super::yaml::{parse_yaml, strings};

const MANIFEST: &str = "package.json";
/// The `package.json` scripts that become checks, in the order in which they run. `build` is first
/// because the others may need its output.
const CHECKS: [&str; 6] = ["build", "typecheck", "type-check", "types", "lint", "test"];
/// The scripts that become formatters if they rewrite files, in the order in which they run.
const FORMATTERS: [&str; 3] = ["lint", "format", "fmt"];
/// The scripts that a package manager runs during an install.
const INSTALL_SCRIPTS: [&str; 5] = [
    "preinstall",
    "install",
    "postinstall",
    "prepare",
    "prepublish",
];
/// The commands that an install script can run without reading the project's source files, such as
/// git hook installers.
const HARMLESS_INSTALL_COMMANDS: [&str; 5] = [
    "husky",
    "lefthook",
    "simple-git-hooks",
    "only-allow",
    "true",
];
/// The prefixes that make a script do nothing unless the package is being published. Projects use
/// them because npm also runs `prepublish` during an install.
const PUBLISH_GUARDS: [&str; 2] = ["not-in-publish ||", "in-publish &&"];
/// The files, other than manifests and lock files, that affect what is installed.
const INSTALL_SETTINGS: [&str; 5] = [
    ".npmrc",
    ".yarnrc",
    ".yarnrc.yml",
    ".pnpmfile.cjs",
    "pnpm-workspace.yaml",
];
/// The test commands that watch for changes forever, each with the flag that makes it run once.
const WATCHERS: [(&str, &str); 5] = [
    ("react-scripts test", "--watchAll=false"),
    ("craco test", "--watchAll=false"),
    ("ng test", "--watch=false"),
    ("jest --watchAll", "--watchAll=false"),
    ("jest --watch", "--watch=false"),
];
/// Each package manager with its lock file, in order of preference.
const LOCK_FILES: [(&str, &str); 6] = [
    ("bun", "bun.lock"),
    ("bun", "bun.lockb"),
    ("pnpm", "pnpm-lock.yaml"),
    ("yarn", "yarn.lock"),
    ("npm", "package-lock.json"),
    ("npm", "npm-shrinkwrap.json"),
];

/// What is known about a JavaScript project.
struct Project {
    /// The package manager.
    tool: &'static str,
    /// Whether the package manager is Yarn 2 or later, whose commands differ from Yarn 1's.
    is_modern_yarn: bool,
    manifest: Value,
    /// The folder and the manifest of each package in the workspace.
    members: Vec<(String, Value)>,
}

/// Returns the commands for a project that has a `package.json`. The package manager comes from the
/// `packageManager` field, or else from the lock file, and defaults to npm.
pub fn detect(sources: &ProjectFiles) -> Option<Stack> {
    let manifest = sources
        .has(MANIFEST)
        .then(|| read_manifest(sources, MANIFEST))?;
    let declared = manifest["packageManager"].as_str().unwrap_or_default();
    let from_manifest = LOCK_FILES
        .iter()
        .find(|(tool, _)| declared.starts_with(tool));
    let from_lock_file = LOCK_FILES.iter().find(|(_, lock)| sources.has(lock));
    let tool = from_manifest
        .or(from_lock_file)
        .map_or("npm", |(tool, _)| tool);
    let lock = LOCK_FILES
        .iter()
        .find(|(lock_tool, lock)| *lock_tool == tool && sources.has(lock))
        .map(|(_, lock)| *lock);
    let is_classic_yarn =
        !sources.has(".yarnrc.yml") && (declared.is_empty() || declared.starts_with("yarn@1."));
    let project = Project {
        tool,
        is_modern_yarn: tool == "yarn" && !is_classic_yarn,
        members: members(sources, &manifest),
        manifest,
    };

    let mut manifests = project.members.iter().map(|(_, manifest)| manifest);
    let builds_sources = sources.has("binding.gyp")
        || builds_on_install(&project.manifest)
        || manifests.any(builds_on_install);
    // An install that builds the project's sources depends on all of them. It gets no `inputs`, so
    // that it is never skipped because a few files are unchanged.
    let inputs = if builds_sources {
        Vec::new()
    } else {
        install_inputs(sources, lock, !project.members.is_empty())
    };
    let subcommands: &[&str] = match tool {
        "npm" => &["install", "uninstall"],
        _ => &["install", "add", "remove"],
    };
    Some(Stack {
        tool,
        setup: vec![project.install(lock.is_some()).with_inputs(inputs)],
        format: project.formatters(),
        checks: project.checks(sources),
        allow: allow(tool, subcommands),
        ..Stack::default()
    })
}

impl Project {
    /// Returns an install that updates the lock file, so that a task can add a dependency. pnpm and
    /// Yarn need a flag for that, because they freeze the lock file when `CI` is set.
    fn install(&self, has_lock_file: bool) -> Step {
        let flag = match self.tool {
            "npm" if !has_lock_file => Some("--no-package-lock"),
            "pnpm" => Some("--no-frozen-lockfile"),
            _ => self.is_modern_yarn.then_some("--no-immutable"),
        };
        Step::new("install", [self.tool, "install"].into_iter().chain(flag))
    }

    fn formatters(&self) -> Vec<Step> {
        FORMATTERS
            .into_iter()
            .filter(|name| script(&self.manifest, name).is_some_and(rewrites_files))
            .map(|name| Step::new(name, [self.tool, "run", name]))
            .collect()
    }

    fn checks(&self, sources: &ProjectFiles) -> Vec<Step> {
        // Skip the scripts that `test` already runs. `build` is always kept, because the other
        // checks may need its output.
        let mut checks: Vec<Step> = CHECKS
            .into_iter()
            .filter(|name| *name == "build" || !is_part_of_test(self.tool, name, &self.manifest))
            .filter_map(|name| self.root_check(name).or_else(|| self.workspace_check(name)))
            .collect();
        let uses_builtin_runner = self.tool == "bun"
            && checks.iter().all(|check| check.name != "test")
            && sources.files.iter().any(|path| path.contains(".test."));
        checks.extend(uses_builtin_runner.then(|| Step::new("test", ["bun", "test"])));
        checks
    }

    /// Returns the check that runs the root package's script `name`. If the script ends with one of
    /// the `WATCHERS`, the flag that makes it run once is added.
    fn root_check(&self, name: &'static str) -> Option<Step> {
        // `bun test` would start Bun's own test runner instead of the script.
        let mut run = match name {
            "test" if self.tool != "bun" => vec![self.tool, name],
            _ => vec![self.tool, "run", name],
        };
        let text = self.manifest["scripts"][name].as_str()?;
        let last_command = format!(" {}", text.rsplit("&&").next()?);
        let watcher = WATCHERS.iter().find(|(watcher, flag)| {
            last_command.contains(&format!(" {watcher}")) && !text.contains(flag)
        });
        match watcher {
            Some((_, flag)) => {
                run.extend((self.tool == "npm").then_some("--"));
                run.push(flag);
            }
            None => drop(check_script(&self.manifest, name)?),
        }
        Some(Step::new(name, run))
    }

    /// Returns the check that runs the script `name` in the packages of a workspace.
    ///
    /// It runs the script wherever it exists, so that packages which are added later are included.
    /// The packages are named only if some have a script that cannot serve as a check.
    fn workspace_check(&self, name: &'static str) -> Option<Step> {
        let (usable, unusable): (Vec<_>, Vec<_>) = self
            .members
            .iter()
            .filter(|(_, manifest)| manifest["scripts"][name].is_string())
            .partition(|(_, manifest)| check_script(manifest, name).is_some());
        usable.first()?;
        // Yarn 1 cannot skip the packages that lack the script, but npm can run its workspaces.
        let (program, all, selector): (&[&str], &[&str], &str) = match self.tool {
            "pnpm" => (&["pnpm"], &["--recursive"], "--filter"),
            "bun" => (&["bun"], &["--filter=*"], "--filter"),
            _ if self.is_modern_yarn => {
                (&["yarn", "workspaces", "foreach", "-A"], &[], "--include")
            }
            _ => (&["npm"], &["--workspaces", "--if-present"], "--workspace"),
        };
        // Yarn counts the root as one of the packages.
        let includes_root = self.is_modern_yarn && self.manifest["scripts"][name].is_string();
        let mut run: Vec<String> = program.iter().map(ToString::to_string).collect();
        if unusable.is_empty() && !includes_root {
            run.extend(all.iter().map(ToString::to_string));
        } else {
            run.extend(usable.iter().map(|(folder, manifest)| {
                match manifest["name"].as_str().filter(|_| self.is_modern_yarn) {
                    Some(package) => format!("{selector}={package}"),
                    None => format!("{selector}=./{folder}"),
                }
            }));
        }
        run.extend(["run".to_owned(), name.to_owned()]);
        Some(Step::new(name, run))
    }
}

/// Returns the folder and the manifest of each package in the workspace of the root `manifest`.
fn members(sources: &ProjectFiles, manifest: &Value) -> Vec<(String, Value)> {
    let pnpm_workspace = parse_yaml(&sources.read("pnpm-workspace.yaml")).unwrap_or_default();
    let pnpm_patterns = pnpm_workspace
        .iter()
        .flat_map(|document| strings(&document["packages"]));
    let workspaces = &manifest["workspaces"];
    let patterns = workspaces.as_array().or(workspaces["packages"].as_array());
    let patterns = patterns.into_iter().flatten().filter_map(Value::as_str);
    let patterns: Vec<Pattern> = patterns
        .chain(pnpm_patterns)
        .flat_map(|pattern| Pattern::new(pattern.trim_start_matches("./").trim_end_matches('/')))
        .collect();
    let options = MatchOptions {
        require_literal_separator: true,
        ..MatchOptions::new()
    };
    let member = |path: &String| {
        let folder = path.strip_suffix("/package.json")?;
        patterns
            .iter()
            .any(|pattern| pattern.matches_with(folder, options))
            .then(|| (folder.to_owned(), read_manifest(sources, path)))
    };
    sources.files.iter().filter_map(member).collect()
}

/// Returns the files that the install reads, so that it runs again only when one of them changes.
fn install_inputs(sources: &ProjectFiles, lock: Option<&str>, has_members: bool) -> Vec<String> {
    let mut inputs = vec![
        if has_members {
            "**/package.json"
        } else {
            MANIFEST
        }
        .to_owned(),
    ];
    inputs.extend(lock.map(str::to_owned));
    inputs.extend(sources.all_of(&INSTALL_SETTINGS));
    inputs.extend(sources.has_folder("patches").then(|| "patches".to_owned()));
    inputs
}

/// Parses a `package.json`. An unreadable or invalid file gives `Value::Null`.
fn read_manifest(sources: &ProjectFiles, path: &str) -> Value {
    serde_json::from_str(&sources.read(path)).unwrap_or_default()
}

/// Returns whether an install script may build the project's sources. Any command that is not in
/// `HARMLESS_INSTALL_COMMANDS` is assumed to do so.
fn builds_on_install(manifest: &Value) -> bool {
    let scripts = INSTALL_SCRIPTS
        .iter()
        .filter_map(|name| manifest["scripts"][name].as_str());
    let scripts =
        scripts.filter(|script| !PUBLISH_GUARDS.iter().any(|guard| script.starts_with(guard)));
    let mut commands = scripts
        .flat_map(|script| script.split(['&', '|', ';']))
        .filter(|command| !command.trim().is_empty());
    commands.any(|command| {
        !command
            .split_whitespace()
            .any(|word| HARMLESS_INSTALL_COMMANDS.contains(&word))
    })
}

/// Returns the script `name` if it does some work and then ends. The placeholder that `npm init`
/// writes does no work, and a script that watches for changes never ends.
fn script<'a>(manifest: &'a Value, name: &str) -> Option<&'a str> {
    let text = manifest["scripts"][name].as_str()?;
    let commands = Invocation::of_script(text, "");
    let watches = |command: &Invocation| {
        command.program == "nodemon"
            || command.subcommand() == "watch"
            || has_option(command, "--watch --watchAll")
    };
    let is_usable = !commands.iter().all(Invocation::does_nothing) && !commands.iter().any(watches);
    is_usable.then_some(text)
}

/// Returns the script `name` if it can serve as a check, which a formatter cannot.
fn check_script<'a>(manifest: &'a Value, name: &str) -> Option<&'a str> {
    script(manifest, name).filter(|text| !(FORMATTERS.contains(&name) && rewrites_files(text)))
}

fn rewrites_files(script: &str) -> bool {
    Invocation::of_script(script, "").iter().any(|command| {
        has_option(command, "--write --fix --apply --apply-unsafe")
            || (command.program == "prettier" && has_option(command, "-w"))
    })
}

/// Returns whether the command has one of `options`, which are separated by spaces.
fn has_option(command: &Invocation, options: &str) -> bool {
    command.options.iter().any(|option| is_in(options, option))
}

/// Returns whether the `test` script already runs the script `name`, and fails if that fails.
fn is_part_of_test(tool: &str, name: &str, manifest: &Value) -> bool {
    let Some(test) = script(manifest, "test") else {
        return false;
    };
    // `pretest` counts only for npm, because yarn 2 and some versions of pnpm skip it.
    let scripts = [
        Some(test),
        script(manifest, "pretest").filter(|_| tool == "npm"),
    ];
    let mut commands = scripts
        .into_iter()
        .flatten()
        .filter(|script| !script.contains(['|', ';']))
        .flat_map(|script| script.split("&&"));
    let runs_script = |command: &str| match command.split_whitespace().collect::<Vec<_>>()[..] {
        [_, "run", script] | ["pnpm" | "yarn", script] => script == name,
        _ => false,
    };
    name != "test" && commands.any(runs_script)
}
