//! Detects the build tools whose commands follow from little more than the presence of a manifest
//! file: Cargo, Go, Gradle, Maven, CMake and Make. Each function returns `None` if the project does
//! not use its tool.

use super::ci::ci_files;
use super::detector::{Stack, Step, allow};
use super::files::ProjectFiles;
use super::scripts::Scripts;

/// `cargo fmt` becomes the formatter only if the project shows that it uses rustfmt. Otherwise a
/// one-line fix could reformat a whole file.
pub fn cargo(sources: &ProjectFiles) -> Option<Stack> {
    sources.first_of(&["Cargo.toml"])?;
    let mut inputs = vec!["**/Cargo.toml".to_owned()];
    inputs.extend(sources.all_of(&["Cargo.lock"]));
    let uses_rustfmt = sources
        .first_of(&["rustfmt.toml", ".rustfmt.toml"])
        .is_some()
        || ci_files(sources)
            .iter()
            .any(|path| sources.read(path).contains("fmt"));
    let format = uses_rustfmt.then(|| Step::new("format", ["cargo", "fmt", "--all"]));
    Some(Stack {
        tool: "Cargo",
        setup: vec![Step::new("fetch", ["cargo", "fetch"]).with_inputs(inputs)],
        format: format.into_iter().collect(),
        checks: vec![Step::new("test", ["cargo", "test", "--workspace"])],
        cache: &["target"],
        allow: allow("cargo", &["add", "remove"]),
        ..Stack::default()
    })
}

pub fn go(sources: &ProjectFiles) -> Option<Stack> {
    let (packages, inputs) = match sources.first_of(&["go.work", "go.mod"])? {
        "go.work" => (
            go_workspace_packages(&sources.read("go.work")),
            ["go.work", "**/go.mod", "**/go.sum"]
                .map(String::from)
                .into(),
        ),
        _ => (
            vec!["./...".to_owned()],
            sources.all_of(&["go.mod", "go.sum"]),
        ),
    };
    let test = ["go", "test"].map(String::from).into_iter().chain(packages);
    Some(Stack {
        tool: "Go",
        setup: vec![Step::new("download", ["go", "mod", "download"]).with_inputs(inputs)],
        format: vec![Step::new("format", ["gofmt", "-w", "."])],
        checks: vec![Step::new("test", test)],
        allow: allow("go", &["get", "mod tidy"]),
        ..Stack::default()
    })
}

/// Returns the patterns that match the packages of every module in a `go.work`, which `./...` does
/// not. Go 1.25 added the pattern `work` for this. For older versions, each module is named.
fn go_workspace_packages(workspace: &str) -> Vec<String> {
    let lines = workspace
        .lines()
        .filter_map(|line| line.split("//").next())
        .map(str::trim);
    let minor_version = lines.clone().find_map(|line| {
        let version = line.strip_prefix("go 1.")?;
        version.split('.').next()?.parse::<u32>().ok()
    });
    if minor_version >= Some(25) {
        return vec!["work".to_owned()];
    }
    lines
        .map(|line| line.trim_start_matches("use").trim().trim_matches('"'))
        .filter(|path| path.starts_with('.') && !path.contains("=>"))
        .map(|path| format!("{}/...", path.trim_end_matches('/')))
        .collect()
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

/// Detects a CMake project that registers tests with CTest. The build folder is not listed as a
/// cache, because CMake would keep using the old values of options that a task has changed.
pub fn cmake(sources: &ProjectFiles) -> Option<Stack> {
    let project = sources.read("CMakeLists.txt").to_lowercase();
    let project = project.replace(' ', "");
    if !project.contains("enable_testing(") && !project.contains("include(ctest)") {
        return None;
    }
    let folder = match sources.has_folder("build") {
        true => "cmake-build",
        false => "build",
    };
    Some(Stack {
        tool: "CMake",
        checks: vec![
            Step::new("configure", ["cmake", "-S", ".", "-B", folder]),
            Step::new("build", ["cmake", "--build", folder, "--parallel", "4"]),
            Step::new(
                "test",
                ["ctest", "--test-dir", folder, "--output-on-failure"],
            ),
        ],
        ..Stack::default()
    })
}

/// Detects a Makefile with a `test`, `check` or `tests` target. The default target is never used as
/// a check, because it could do anything, such as deploy.
pub fn make(sources: &ProjectFiles) -> Option<Stack> {
    let scripts = Scripts::of(sources);
    let target = ["test", "check", "tests"]
        .into_iter()
        .find(|target| scripts.has_make_target(target))?;
    Some(Stack {
        tool: "Make",
        checks: vec![Step::new("test", ["make", target])],
        ..Stack::default()
    })
}
