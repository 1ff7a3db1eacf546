//! Detects the build tools whose commands follow from little more than the presence of a manifest
//! file: Cargo, Go, Gradle, Maven and Make. Each function returns `None` if the project does not
//! use its tool.

use super::detector::{ProjectFiles, Stack, Step};

pub fn cargo(sources: &ProjectFiles) -> Option<Stack> {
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

pub fn go(sources: &ProjectFiles) -> Option<Stack> {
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

pub fn gradle(sources: &ProjectFiles) -> Option<Stack> {
    sources.first_of(&[
        "build.gradle",
        "build.gradle.kts",
        "settings.gradle",
        "settings.gradle.kts",
    ])?;
    // Without `--no-daemon`, all worktrees would share one Gradle daemon, which would be killed
    // when the checks of the first worktree end.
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

/// Maven's `target` folder is not listed as a cache, because Maven leaves the compiled output of
/// deleted source files in it.
pub fn maven(sources: &ProjectFiles) -> Option<Stack> {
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

/// Returns the project's wrapper script, such as `./gradlew`, if it has one, and `program`
/// otherwise.
fn wrapper_or(
    sources: &ProjectFiles,
    wrapper: &'static str,
    program: &'static str,
) -> &'static str {
    if sources.has(wrapper.trim_start_matches("./")) {
        wrapper
    } else {
        program
    }
}

/// Detects a Makefile with a `test`, `check` or `tests` target. The default target is never used as
/// a check, because it could do anything, such as deploy.
pub fn make(sources: &ProjectFiles) -> Option<Stack> {
    let makefile = sources.read(sources.first_of(&["GNUmakefile", "makefile", "Makefile"])?);
    let rules = makefile
        .lines()
        .filter(|line| !line.starts_with(['\t', '#']))
        .filter_map(|line| line.split_once(':'));
    // Skip variable assignments, such as `a = b:c` and `a := b`.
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
