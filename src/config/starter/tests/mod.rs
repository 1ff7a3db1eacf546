//! Tests for build tool detection and for the generated `agentflow.toml`.

mod ci;
mod refresh;

use super::*;
use crate::config::ProjectConfig;

/// Writes `files` to a temporary folder, and passes them to `inspect` as a project.
fn with_project<T>(files: &[(&str, &str)], inspect: impl FnOnce(&ProjectFiles) -> T) -> T {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    inspect(&ProjectFiles {
        root: folder.path().to_owned(),
        files: files.iter().map(|(name, _)| name.to_string()).collect(),
    })
}

/// Generates the text of `agentflow.toml` for a project.
fn generate(files: &[(&str, &str)], existing: Option<&str>, runtime: Option<&str>) -> String {
    with_project(files, |sources| {
        let starter = StarterConfig::detect(sources);
        starter.to_toml(existing, runtime).unwrap()
    })
}

/// Generates a new `agentflow.toml` for a project, and parses it.
fn config(files: &[(&str, &str)], runtime: Option<&str>) -> ProjectConfig {
    ProjectConfig::parse(&generate(files, None, runtime)).unwrap()
}

/// Returns the generated formatters' commands.
fn formatters(files: &[(&str, &str)]) -> Vec<String> {
    let config = config(files, None);
    let names = config.review.format.iter();
    names
        .map(|it| config.operations[it].run.join(" "))
        .collect()
}

/// Returns the last generated command, which is the one that runs the tests.
fn test_command(files: &[(&str, &str)]) -> String {
    commands(files).pop().unwrap()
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
            "cargo fetch < **/Cargo.toml Cargo.lock",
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
        "npm install < package.json package-lock.json"
    );
    assert_eq!(
        install(&[("pnpm-lock.yaml", "")]),
        "pnpm install --no-frozen-lockfile < package.json pnpm-lock.yaml"
    );
    assert_eq!(
        install(&[("yarn.lock", "")]),
        "yarn install < package.json yarn.lock"
    );
    assert_eq!(
        install(&[("yarn.lock", ""), (".yarnrc.yml", "")]),
        "yarn install --no-immutable < package.json yarn.lock .yarnrc.yml"
    );
    assert_eq!(
        commands(&[manifest, ("bun.lock", ""), ("package-lock.json", "")]),
        [
            "bun install < package.json bun.lock",
            "bun run build",
            "bun run test"
        ]
    );
    let without_script = [("package.json", "{}"), ("bun.lockb", ""), ("a.test.ts", "")];
    assert_eq!(test_command(&without_script), "bun test");
    assert_eq!(
        config(&[manifest], Some("claude")).runtimes["claude"].allow,
        ["npm install *", "npm uninstall *"]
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
        ["npm install < **/package.json package-lock.json .npmrc patches"]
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
    assert_eq!(
        checks(r#""test": "jest --watchAll""#),
        ["npm test -- --watchAll=false"]
    );
    assert_eq!(checks(r#""test": "running tests""#), ["npm test"]);
    for script in ["vitest watch", "mocha --watch", "echo 'to come' && exit 0"] {
        assert_eq!(checks(&format!(r#""test": "{script}""#)), [""; 0]);
    }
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
        ["npm install", "npm --workspaces --if-present run test"]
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
    let tests = ("tests/test_a.py", "");
    let with_uv = [
        "uv sync --extra test < pyproject.toml uv.lock",
        "uv run python -m pytest",
    ];
    assert_eq!(commands(&[project, tests, ("uv.lock", "")]), with_uv);
    let with_pip = [
        "python3 -m venv .venv < pyproject.toml",
        ".venv/bin/python -m pip install -e .[test] pytest < pyproject.toml",
        ".venv/bin/python -m pytest",
    ];
    assert_eq!(commands(&[project, tests]), with_pip);
    assert_eq!(config(&[project], None).worktree.path, [".venv/bin"]);
    assert!(test_command(&[project]).contains("0 if status == 5"));
    let test = |text| commands(&[("requirements.txt", ""), ("tests/test_a.py", text)]).remove(2);
    assert_eq!(
        test("class A(TestCase): ..."),
        ".venv/bin/python -m unittest discover -s tests"
    );
    assert_eq!(test("def test_a(): ..."), ".venv/bin/python -m pytest");
}

#[cfg(unix)]
#[test]
fn poetry_django_and_test_packages_get_their_own_commands() {
    let project = (
        "pyproject.toml",
        "[tool.poetry.group.test]\noptional = true",
    );
    let tests = ("tests/test_a.py", "");
    let with_lock = |lock| commands(&[project, tests, ("poetry.lock", lock)]);
    assert_eq!(
        with_lock("# This file is automatically @generated by Poetry 2.1.1"),
        [
            "python3 -m venv .venv < pyproject.toml poetry.lock",
            "poetry lock < pyproject.toml poetry.lock",
            "poetry install --with test < pyproject.toml poetry.lock",
            "poetry run python -m pytest"
        ]
    );
    let with_poetry_1 = with_lock("# This file is automatically @generated by Poetry 1.8.3");
    assert!(!with_poetry_1.concat().contains("poetry lock"));

    let requirements = ("requirements.txt", "");
    let case = ("shop/tests/test_a.py", "class A(TestCase): ...");
    assert_eq!(
        test_command(&[requirements, case, ("manage.py", "")]),
        ".venv/bin/python manage.py test"
    );
    let packages = [("shop/__init__.py", ""), ("shop/tests/__init__.py", "")];
    assert_eq!(
        test_command(&[requirements, case, packages[0], packages[1]]),
        ".venv/bin/python -m unittest discover -s shop/tests -t ."
    );
}

#[test]
fn every_package_of_a_workspace_is_tested_and_no_placeholder_is_run() {
    let root = ("package.json", r#"{"workspaces": ["packages/*"]}"#);
    let tested = (
        "packages/a/package.json",
        r#"{"name": "a", "scripts": {"test": "jest"}}"#,
    );
    let stub = r#"{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}"#;
    let member_stub = ("packages/b/package.json", stub);
    let fixture_stub = ("packages/a/fixtures/package.json", stub);
    for (marker, all, named) in [
        (
            "package-lock.json",
            "npm --workspaces --if-present run test",
            "npm --workspace=./packages/a run test",
        ),
        (
            "pnpm-lock.yaml",
            "pnpm --recursive run test",
            "pnpm --filter=./packages/a run test",
        ),
        (
            "yarn.lock",
            "yarn workspaces foreach -A run test",
            "yarn workspaces foreach -A --include=a run test",
        ),
    ] {
        let command = |stub| test_command(&[root, tested, stub, (marker, ""), (".yarnrc.yml", "")]);
        assert_eq!(command(fixture_stub), all);
        assert_eq!(command(member_stub), named);
    }

    let modules = "use (\n\t.\n\t./api // the server\n)\nuse ./cli\nreplace x => ./y\n";
    let go = |version| test_command(&[("go.work", &format!("go {version}\n{modules}"))]);
    assert_eq!(go("1.22.1"), "go test ./... ./api/... ./cli/...");
    assert_eq!(go("1.25.0"), "go test work");
}

#[test]
fn ctest_is_preferred_to_a_makefile() {
    let makefile = ("Makefile", "test:\n\t./demo\n");
    assert_eq!(
        test_command(&[makefile, ("CMakeLists.txt", "ENABLE_TESTING ()")]),
        "ctest --test-dir build --output-on-failure"
    );
    assert_eq!(
        test_command(&[makefile, ("CMakeLists.txt", "project(a)")]),
        "make test"
    );
}

#[test]
fn a_formatter_is_one_that_the_project_uses() {
    let scripts = [(
        "package.json",
        r#"{"scripts": {"lint": "biome lint --write", "format": "prettier --check ."}}"#,
    )];
    assert_eq!(formatters(&scripts), ["npm run lint"]);
    assert_eq!(config(&scripts, None).review.checks, [""; 0]);

    assert_eq!(formatters(&[("go.mod", "")]), ["gofmt -w ."]);
    let cargo = ("Cargo.toml", "");
    assert_eq!(formatters(&[cargo]), [""; 0]);
    assert_eq!(
        formatters(&[cargo, (".travis.yml", "script: cargo fmt --check")]),
        ["cargo fmt --all"]
    );
    let ruff = |lock| formatters(&[("pyproject.toml", "[tool.ruff.format]"), ("uv.lock", lock)]);
    assert_eq!(ruff("name = \"ruff\""), ["uv run python -m ruff format"]);
    assert_eq!(ruff("name = \"pytest-ruff\""), [""; 0]);
}

#[test]
fn only_a_check_that_ran_tests_counts_as_tests() {
    use TestEvidence::{NotTests, Ran, RanNone};
    let files = [
        (
            "package.json",
            r#"{"scripts": {"test": "npm run lint", "lint": "eslint .", "unit": "jest"}}"#,
        ),
        ("Makefile", "test:\n\t./run\ncheck:\n\t@echo 1 passed\n"),
        ("test/a.c", ""),
    ];
    let no_go_tests = "?   \tshop\t[no test files]\n";
    let some_go_tests = &format!("{no_go_tests}ok  \tshop/api\t0.01s\n");
    let some_rust_tests = "running 0 tests\nrunning 2 tests\ntest result: ok. 2 passed";
    for (name, line, output, failed, expected) in [
        ("a", "cargo test", some_rust_tests, false, Ran),
        (
            "a",
            "cargo test",
            "running 0 tests\n0 passed",
            false,
            RanNone,
        ),
        ("a", "go test ./...", some_go_tests, false, Ran),
        ("a", "go test ./...", no_go_tests, false, RanNone),
        ("a", "pytest", "== no tests ran in 0.1s ==", true, RanNone),
        ("a", "pytest", "== 4 skipped in 0.1s ==", false, RanNone),
        ("a", "pytest", "collected 0 items / 1 error", true, Ran),
        ("a", "node --test", "# tests 2\n# pass 2\n", false, Ran),
        ("test", "node --test", "ℹ tests 0\nℹ pass 0", false, RanNone),
        ("a", "./ci.sh", "Ran 3 tests in 1s", false, Ran),
        ("a", "./ci.sh", "", false, NotTests),
        ("a", "npm run unit", "", false, Ran),
        ("a", "npm run lint", "", false, NotTests),
        ("a", "cargo clippy --tests", "", false, NotTests),
        ("a", "make -C build test", "", false, Ran),
        ("a", "cmake --build build --target test", "", false, Ran),
        ("a", "cmake --build build", "", false, NotTests),
        ("a", "./ci.sh", "0 tests failed out of 22", false, Ran),
        ("test", "npm test", "", false, RanNone),
        ("test", "make test", "", false, RanNone),
        ("test", "make check", "1 passed", false, RanNone),
        ("test", "sh -c 'echo soon; true'", "", false, RanNone),
    ] {
        let run = shlex::split(line).unwrap();
        let judge = |sources: &ProjectFiles| TestEvidence::of(sources, name, &run, output, failed);
        assert_eq!(with_project(&files, judge), expected, "{line}: {output}");
    }
}

#[test]
fn dependencies_outside_the_repository_are_found() {
    let files = [
        (
            "package.json",
            r#"{"dependencies": {"a": "file:../a", "b": "file:b"}}"#,
        ),
        ("Cargo.toml", "[dependencies]\nc = { path = \"../c\" }"),
        ("go.mod", "replace d => ../d\n"),
    ];
    let found = with_project(&files, ProjectFiles::outside_dependencies);
    assert_eq!(Vec::from_iter(found), ["../a", "../c", "../d"]);
}

#[test]
fn agents_are_enabled_only_with_a_runtime() {
    let with = config(&[], Some("codex"));
    let without = config(&[], None);
    assert!(with.execution.enabled && with.runtimes["codex"].enabled && with.runtimes.len() == 1);
    assert!(!without.execution.enabled && without.runtimes.is_empty());
}

#[test]
fn only_the_packages_of_a_pnpm_workspace_are_its_members() {
    for workspace in [
        "packages: ['libs/*']",
        "packages:\r- libs/*\ronlyBuiltDependencies:\r- esbuild\r",
    ] {
        let files = [
            ("package.json", "{}"),
            ("pnpm-lock.yaml", ""),
            ("pnpm-workspace.yaml", workspace),
            ("libs/a/package.json", r#"{"scripts": {"test": "jest"}}"#),
            ("esbuild/package.json", r#"{"scripts": {"test": "exit 1"}}"#),
        ];
        assert_eq!(test_command(&files), "pnpm --recursive run test");
    }
}

#[test]
fn a_manifest_that_cannot_be_read_is_named() {
    let files = [
        ("package.json", "{\n\"scripts\": {},\n}"),
        ("pnpm-workspace.yaml", "packages: [a"),
        ("pyproject.toml", "[project]\nname = a\n"),
        ("Makefile", "test:\n"),
    ];
    assert_eq!(
        with_project(&files, ProjectFiles::unreadable_manifests),
        [
            "package.json is not valid JSON: see line 3.",
            "pnpm-workspace.yaml is not valid YAML.",
            "pyproject.toml is not valid TOML: see line 2."
        ]
    );
}
