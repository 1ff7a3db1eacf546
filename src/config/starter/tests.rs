//! Tests for build tool detection and for the generated `agentflow.toml`.

use super::*;
use crate::config::ProjectConfig;

/// Writes `files` to a temporary folder, generates an `agentflow.toml` for it, and parses that.
fn config(files: &[(&str, &str)], runtime: Option<&str>) -> ProjectConfig {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    let sources = ProjectFiles {
        root: folder.path(),
        files: files.iter().map(|(name, _)| name.to_string()).collect(),
    };
    ProjectConfig::parse(&StarterConfig::detect(&sources).to_toml(runtime)).unwrap()
}

/// Returns the generated setup commands followed by the check commands, each as `command < inputs`.
fn commands(files: &[(&str, &str)]) -> Vec<String> {
    let config = config(files, None);
    let operations = config
        .worktree
        .setup
        .iter()
        .chain(&config.review.checks)
        .map(|name| &config.operations[name]);
    let line = |operation: &crate::config::Operation| {
        format!(
            "{} < {}",
            operation.run.join(" "),
            operation.inputs.join(" ")
        )
    };
    operations
        .map(|operation| line(operation).trim_end_matches([' ', '<']).to_owned())
        .collect()
}

#[test]
fn each_manifest_gives_its_tools_commands() {
    let cargo = [
        ("Cargo.toml", ""),
        ("Cargo.lock", ""),
        ("Makefile", "test:\n"),
    ];
    assert_eq!(
        commands(&cargo),
        [
            "cargo fetch < Cargo.toml Cargo.lock",
            "cargo test --workspace"
        ]
    );
    assert_eq!(config(&cargo, None).worktree.cache, ["target"]);
    assert_eq!(
        commands(&[("go.mod", "")]),
        ["go mod download < go.mod", "go test ./..."]
    );
    assert_eq!(
        commands(&[("build.gradle.kts", ""), ("gradlew", "")]),
        ["./gradlew test --no-daemon"]
    );
    assert_eq!(commands(&[("pom.xml", "")]), ["mvn --batch-mode test"]);
    assert_eq!(
        commands(&[("Makefile", "test := 1\nall check: a\n\ttest: x\n")]),
        ["make check"]
    );
    assert_eq!(commands(&[("Makefile", "deploy:\n")]), [""; 0]);
    assert_eq!(
        config(&[("go.mod", ""), ("pom.xml", "")], None)
            .review
            .checks,
        ["go-test", "maven-test"]
    );
}

#[test]
fn the_lock_file_names_the_package_manager() {
    let manifest = (
        "package.json",
        r#"{"scripts": {"test": "jest", "build": "tsc", "prepare": "husky || true"}}"#,
    );
    let install = |others: &[(&str, &str)]| commands(&[&[manifest], others].concat()).remove(0);
    assert_eq!(
        commands(&[manifest]),
        [
            "npm install --no-package-lock < package.json",
            "npm run build",
            "npm test"
        ]
    );
    assert_eq!(
        install(&[("package-lock.json", "")]),
        "npm ci < package.json package-lock.json"
    );
    assert_eq!(
        install(&[("pnpm-lock.yaml", "")]),
        "pnpm install --frozen-lockfile < package.json pnpm-lock.yaml"
    );
    assert_eq!(
        install(&[("yarn.lock", "")]),
        "yarn install --frozen-lockfile < package.json yarn.lock"
    );
    assert_eq!(
        install(&[("yarn.lock", ""), (".yarnrc.yml", "")]),
        "yarn install --immutable < package.json yarn.lock .yarnrc.yml"
    );
}

#[test]
fn the_inputs_of_an_install_are_all_that_it_reads() {
    let root = (
        "package.json",
        r#"{"workspaces": ["a"], "scripts": {"prepublish": "not-in-publish || tsc"}}"#,
    );
    let workspace = [
        root,
        ("a/package.json", "{}"),
        ("package-lock.json", ""),
        (".npmrc", ""),
        ("patches/x.patch", ""),
    ];
    assert_eq!(
        commands(&workspace),
        ["npm ci < **/package.json package-lock.json .npmrc patches"]
    );
    let lists = commands(&[
        ("requirements/dev.txt", "-r base.txt"),
        ("requirements/base.txt", ""),
        ("notes.txt", ""),
    ]);
    assert!(
        lists[1].ends_with("dev.txt < requirements/base.txt requirements/dev.txt"),
        "{lists:?}"
    );
}

#[test]
fn a_script_is_checked_once_and_never_watched() {
    let checks = |scripts: &str| {
        commands(&[("package.json", &format!(r#"{{"scripts": {{{scripts}}}}}"#))]).split_off(1)
    };
    assert_eq!(
        checks(r#""lint": "eslint", "pretest": "npm run lint", "test": "tape""#),
        ["npm test"]
    );
    assert_eq!(
        checks(r#""lint": "eslint", "test": "tape && yarn lint""#),
        ["npm test"]
    );
    assert_eq!(
        checks(r#""lint": "eslint", "test": "npm run lint; tape""#),
        ["npm run lint", "npm test"]
    );
    assert_eq!(
        checks(r#""test": "ng test""#),
        ["npm test -- --watch=false"]
    );
    assert_eq!(checks(r#""test": "running tests""#), ["npm test"]);
}

#[test]
fn extras_for_tests_are_found_in_setup_py_and_setup_cfg() {
    let in_py = (
        "setup.py",
        "setup(extras_require={\"docs\": [], \"testing\" : [\"mock\"]})",
    );
    assert!(commands(&[in_py])[1].contains("-e .[testing] <"));
    let in_cfg = ("setup.cfg", "[options.extras_require]\ntest =\n    mock\n");
    assert!(commands(&[("setup.py", ""), in_cfg])[1].contains("-e .[test] <"));
}

#[test]
fn an_install_that_builds_sources_has_no_inputs() {
    let root = (
        "package.json",
        r#"{"workspaces": ["a"], "scripts": {"test": "echo no test specified; exit 1"}}"#,
    );
    let member = (
        "a/package.json",
        r#"{"scripts": {"prepare": "husky && tsc", "test": "jest"}}"#,
    );
    let workspace = [root, member, ("package-lock.json", "")];
    assert_eq!(
        commands(&workspace),
        ["npm ci", "npm run test --workspaces --if-present"]
    );
    let compiled = (
        "pyproject.toml",
        "[project]\nname = 'x'\n[build-system]\nrequires = ['maturin']",
    );
    assert_eq!(
        commands(&[compiled, ("uv.lock", "")]),
        ["uv sync --reinstall-package x"]
    );
}

#[cfg(unix)]
#[test]
fn python_gets_an_environment_in_the_worktree() {
    let project = (
        "pyproject.toml",
        "[project]\nname = 'x'\n[project.optional-dependencies]\ntest = [\"pytest\"]",
    );
    let with_uv = [
        "uv sync --extra test < pyproject.toml uv.lock",
        "uv run python -m pytest",
    ];
    assert_eq!(commands(&[project, ("uv.lock", "")]), with_uv);
    let with_pip = [
        "python3 -m venv .venv < pyproject.toml",
        ".venv/bin/python -m pip install -e .[test] pytest < pyproject.toml",
        ".venv/bin/python -m pytest",
    ];
    assert_eq!(commands(&[project]), with_pip);
    let test = |text| commands(&[("requirements.txt", ""), ("tests/test_a.py", text)]).remove(2);
    assert_eq!(
        test("class A(TestCase): ..."),
        ".venv/bin/python -m unittest discover -s tests"
    );
    assert_eq!(test("def test_a(): ..."), ".venv/bin/python -m pytest");
}

#[test]
fn agents_are_enabled_only_with_a_runtime() {
    let with = config(&[], Some("codex"));
    let without = config(&[], None);
    assert!(with.execution.enabled && with.runtimes["codex"].enabled && with.runtimes.len() == 1);
    assert!(!without.execution.enabled && without.runtimes.is_empty());
}
