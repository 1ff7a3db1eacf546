//! Detects Node.js projects, and chooses their install and check commands for npm, pnpm or yarn.

use serde_json::Value;

use super::detector::{ProjectFiles, Stack, Step};

const MANIFEST: &str = "package.json";
/// The `package.json` scripts that become checks, in the order in which they run. `build` is first
/// because the others may need its output.
const CHECKS: [&str; 5] = ["build", "typecheck", "type-check", "lint", "test"];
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
const WATCHERS: [(&str, &str); 3] = [
    ("react-scripts test", "--watchAll=false"),
    ("craco test", "--watchAll=false"),
    ("ng test", "--watch=false"),
];
/// Each package manager with its lock file, in order of preference.
const LOCK_FILES: [(&str, &str); 4] = [
    ("pnpm", "pnpm-lock.yaml"),
    ("yarn", "yarn.lock"),
    ("npm", "package-lock.json"),
    ("npm", "npm-shrinkwrap.json"),
];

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
    let install: &[&str] = match (tool, lock) {
        ("npm", Some(_)) => &["npm", "ci"],
        ("npm", None) => &["npm", "install", "--no-package-lock"],
        (_, None) => &[tool, "install"],
        ("yarn", Some(_)) if !is_classic_yarn => &["yarn", "install", "--immutable"],
        (_, Some(_)) => &[tool, "install", "--frozen-lockfile"],
    };

    let has_members = !manifest["workspaces"].is_null() || sources.has("pnpm-workspace.yaml");
    let members = sources
        .files
        .iter()
        .filter(|path| has_members && path.ends_with("/package.json"));
    let members: Vec<Value> = members.map(|path| read_manifest(sources, path)).collect();
    let builds_sources =
        sources.has("binding.gyp") || members.iter().chain([&manifest]).any(builds_on_install);
    // An install that builds the project's sources depends on all of them. It gets no `inputs`, so
    // that it is never skipped because a few files are unchanged.
    let inputs = if builds_sources {
        Vec::new()
    } else {
        install_inputs(sources, lock, has_members)
    };

    // Skip the scripts that `test` already runs. `build` is always kept, because the other checks
    // may need its output.
    let checks = CHECKS
        .iter()
        .filter(|name| **name == "build" || !is_part_of_test(tool, name, &manifest));
    let checks = checks.filter_map(|name| {
        root_check(tool, name, &manifest).or_else(|| workspace_check(tool, name, &members))
    });
    Some(Stack {
        tool,
        setup: vec![Step::new("install", install).with_inputs(inputs)],
        checks: checks.collect(),
        cache: &[],
    })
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
    inputs.extend(
        sources
            .files
            .iter()
            .any(|path| path.starts_with("patches/"))
            .then(|| "patches".to_owned()),
    );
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

/// Returns the script `name` if it can serve as a check. The placeholder that `npm init` writes
/// cannot, and neither can a script that watches for changes forever.
fn script<'a>(manifest: &'a Value, name: &str) -> Option<&'a str> {
    let watches = |script: &str| {
        script
            .split_whitespace()
            .any(|word| ["--watch", "--watchAll"].contains(&word))
    };
    manifest["scripts"][name]
        .as_str()
        .filter(|script| !script.contains("no test specified") && !watches(script))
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
        ["npm" | "pnpm" | "yarn", "run", script] | ["pnpm" | "yarn", script] => script == name,
        _ => false,
    };
    name != "test" && commands.any(runs_script)
}

/// Returns the check that runs the root package's script `name`. If the script ends with one of the
/// `WATCHERS`, the flag that makes it run once is added.
fn root_check(tool: &str, name: &'static str, manifest: &Value) -> Option<Step> {
    let mut run = if name == "test" {
        vec![tool, name]
    } else {
        vec![tool, "run", name]
    };
    let script = script(manifest, name)?;
    let ends_with_watcher = |watcher: &str| {
        script
            .split("&&")
            .last()
            .is_some_and(|command| format!(" {command}").contains(&format!(" {watcher}")))
    };
    if let Some((_, flag)) = WATCHERS
        .iter()
        .find(|(watcher, flag)| ends_with_watcher(watcher) && !script.contains(flag))
    {
        run.extend((tool == "npm").then_some("--"));
        run.push(flag);
    }
    Some(Step::new(name, run))
}

/// Returns the check that runs the script `name` in the packages of a workspace whose root has no
/// such script. There is none for yarn, which cannot skip the packages that lack the script.
fn workspace_check(tool: &str, name: &'static str, members: &[Value]) -> Option<Step> {
    members.iter().find_map(|member| script(member, name))?;
    match tool {
        "npm" => Some(Step::new(
            name,
            ["npm", "run", name, "--workspaces", "--if-present"],
        )),
        "pnpm" => Some(Step::new(name, ["pnpm", "--recursive", "run", name])),
        _ => None,
    }
}
