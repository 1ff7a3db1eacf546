//! The build tools that need little more than their manifest to be found.

use super::sources::Sources;
use super::stack::{Stack, Step};

pub fn cargo(sources: &Sources) -> Option<Stack> {
    let fetch = Step::new("fetch", ["cargo", "fetch"])
        .with_inputs(sources.all_of(&["Cargo.toml", "Cargo.lock"]));
    let test = Step::new("test", ["cargo", "test", "--workspace"]);
    sources.has("Cargo.toml").then(|| Stack {
        tool: "Cargo",
        setup: vec![fetch],
        checks: vec![test],
        cache: &["target"],
    })
}

pub fn go(sources: &Sources) -> Option<Stack> {
    let download = Step::new("download", ["go", "mod", "download"])
        .with_inputs(sources.all_of(&["go.mod", "go.sum"]));
    let test = Step::new("test", ["go", "test", "./..."]);
    sources.has("go.mod").then(|| Stack {
        tool: "Go",
        setup: vec![download],
        checks: vec![test],
        cache: &[],
    })
}

pub fn gradle(sources: &Sources) -> Option<Stack> {
    sources.first_of(&[
        "build.gradle",
        "build.gradle.kts",
        "settings.gradle",
        "settings.gradle.kts",
    ])?;
    // A daemon would be shared by all worktrees, and ended with the first one's checks.
    let test = Step::new(
        "test",
        [
            wrapper_or(sources, "./gradlew", "gradle"),
            "test",
            "--no-daemon",
        ],
    );
    Some(Stack {
        tool: "Gradle",
        checks: vec![test],
        cache: &["build", ".gradle"],
        ..Stack::default()
    })
}

/// Maven leaves the output of a deleted source in `target`, so that is no cache.
pub fn maven(sources: &Sources) -> Option<Stack> {
    let test = Step::new(
        "test",
        [wrapper_or(sources, "./mvnw", "mvn"), "--batch-mode", "test"],
    );
    sources.has("pom.xml").then(|| Stack {
        tool: "Maven",
        checks: vec![test],
        ..Stack::default()
    })
}

fn wrapper_or(sources: &Sources, wrapper: &'static str, program: &'static str) -> &'static str {
    if sources.has(wrapper.trim_start_matches("./")) {
        wrapper
    } else {
        program
    }
}

/// With no target for tests there is no check: the default target may do anything, such as deploy.
pub fn make(sources: &Sources) -> Option<Stack> {
    let makefile = sources.read(sources.first_of(&["GNUmakefile", "makefile", "Makefile"])?);
    let rules = makefile
        .lines()
        .filter(|line| !line.starts_with(['\t', '#']))
        .filter_map(|line| line.split_once(':'));
    let rules = rules.filter(|(names, rest)| {
        !names.contains('=') && !rest.trim_start_matches(':').starts_with('=')
    });
    let targets: Vec<&str> = rules
        .flat_map(|(names, _)| names.split_whitespace())
        .collect();
    let target = ["test", "check", "tests"]
        .into_iter()
        .find(|target| targets.contains(target))?;
    Some(Stack {
        tool: "Make",
        checks: vec![Step::new("test", ["make", target])],
        ..Stack::default()
    })
}
