//! npm, pnpm and yarn.

use serde_json::Value;

use super::sources::Sources;
use super::stack::{Stack, Step};

const MANIFEST: &str = "package.json";
/// In the order in which they run, since the later ones may need what `build` makes.
const CHECKS: [&str; 5] = ["build", "typecheck", "type-check", "lint", "test"];
const INSTALL_SCRIPTS: [&str; 5] = [
    "preinstall",
    "install",
    "postinstall",
    "prepare",
    "prepublish",
];
/// What an install script may run without reading the project's sources.
const HOOK_INSTALLERS: [&str; 5] = [
    "husky",
    "lefthook",
    "simple-git-hooks",
    "only-allow",
    "true",
];
/// npm runs `prepublish` at an install too, and a script that starts like this then does nothing.
const PUBLISH_GUARDS: [&str; 2] = ["not-in-publish ||", "in-publish &&"];
/// Besides manifests and lock files, these change what is installed.
const INSTALL_SETTINGS: [&str; 5] = [
    ".npmrc",
    ".yarnrc",
    ".yarnrc.yml",
    ".pnpmfile.cjs",
    "pnpm-workspace.yaml",
];
/// Test commands that wait for changes unless they get a flag.
const WATCHERS: [(&str, &str); 3] = [
    ("react-scripts test", "--watchAll=false"),
    ("craco test", "--watchAll=false"),
    ("ng test", "--watch=false"),
];
const LOCK_FILES: [(&str, &str); 4] = [
    ("pnpm", "pnpm-lock.yaml"),
    ("yarn", "yarn.lock"),
    ("npm", "package-lock.json"),
    ("npm", "npm-shrinkwrap.json"),
];

pub fn detect(sources: &Sources) -> Option<Stack> {
    let manifest = sources.has(MANIFEST).then(|| read(sources, MANIFEST))?;
    let declared = manifest["packageManager"].as_str().unwrap_or_default();
    let tool = LOCK_FILES
        .iter()
        .find(|(tool, _)| declared.starts_with(tool));
    let tool = tool
        .or(LOCK_FILES.iter().find(|(_, lock)| sources.has(lock)))
        .map_or("npm", |(tool, _)| tool);
    let lock = LOCK_FILES
        .iter()
        .find(|(owner, lock)| *owner == tool && sources.has(lock))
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
    let members: Vec<Value> = members.map(|path| read(sources, path)).collect();
    let builds_sources =
        sources.has("binding.gyp") || members.iter().chain([&manifest]).any(builds_on_install);
    let inputs = if builds_sources {
        Vec::new()
    } else {
        inputs(sources, lock, has_members)
    };

    // The others may need what `build` makes, so that always comes first.
    let checks = CHECKS
        .iter()
        .filter(|name| **name == "build" || !is_part_of_test(tool, name, &manifest));
    let checks = checks.filter_map(|name| {
        check(tool, name, &manifest).or_else(|| in_members(tool, name, &members))
    });
    Some(Stack {
        tool,
        setup: vec![Step::new("install", install).with_inputs(inputs)],
        checks: checks.collect(),
        cache: &[],
    })
}

fn inputs(sources: &Sources, lock: Option<&str>, has_members: bool) -> Vec<String> {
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

fn read(sources: &Sources, path: &str) -> Value {
    serde_json::from_str(&sources.read(path)).unwrap_or_default()
}

fn builds_on_install(manifest: &Value) -> bool {
    let scripts = INSTALL_SCRIPTS
        .iter()
        .filter_map(|name| manifest["scripts"][name].as_str());
    let scripts =
        scripts.filter(|script| !PUBLISH_GUARDS.iter().any(|guard| script.starts_with(guard)));
    let mut commands = scripts
        .flat_map(|script| script.split(['&', '|', ';']))
        .filter(|it| !it.trim().is_empty());
    commands.any(|command| {
        !command
            .split_whitespace()
            .any(|word| HOOK_INSTALLERS.contains(&word))
    })
}

/// `None` for the stub that `npm init` writes, and for a script that never ends.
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

/// Whether `test` runs that script itself, and fails with it.
fn is_part_of_test(tool: &str, name: &str, manifest: &Value) -> bool {
    let Some(test) = script(manifest, "test") else {
        return false;
    };
    // yarn 2 and some versions of pnpm skip `pretest`.
    let scripts = [
        Some(test),
        script(manifest, "pretest").filter(|_| tool == "npm"),
    ];
    let mut commands = scripts
        .into_iter()
        .flatten()
        .filter(|it| !it.contains(['|', ';']))
        .flat_map(|it| it.split("&&"));
    let runs_it = |command: &str| match command.split_whitespace().collect::<Vec<_>>()[..] {
        ["npm" | "pnpm" | "yarn", "run", script] | ["pnpm" | "yarn", script] => script == name,
        _ => false,
    };
    name != "test" && commands.any(runs_it)
}

fn check(tool: &str, name: &'static str, manifest: &Value) -> Option<Step> {
    let mut run = if name == "test" {
        vec![tool, name]
    } else {
        vec![tool, "run", name]
    };
    let script = script(manifest, name)?;
    let starts = |watcher: &str| {
        script
            .split("&&")
            .last()
            .is_some_and(|it| format!(" {it}").contains(&format!(" {watcher}")))
    };
    if let Some((_, flag)) = WATCHERS
        .iter()
        .find(|(watcher, flag)| starts(watcher) && !script.contains(flag))
    {
        run.extend((tool == "npm").then_some("--"));
        run.push(flag);
    }
    Some(Step::new(name, run))
}

/// For a workspace whose root has no such script. yarn has no way to skip the members that lack it.
fn in_members(tool: &str, name: &'static str, members: &[Value]) -> Option<Step> {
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
