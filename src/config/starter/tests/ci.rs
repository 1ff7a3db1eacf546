//! Tests for `not_checked`, the list of CI commands that no check runs.

use super::*;

const NODE: (&str, &str) = (
    "package.json",
    r#"{"scripts": {"test": "jest", "lint": "eslint .", "verify": "yarn lint && yarn test"}}"#,
);

fn not_checked(files: &[(&str, &str)]) -> Vec<String> {
    config(files, None).review.not_checked
}

/// Returns what is not checked if a Travis file runs `script` in a project with these `files`.
fn not_checked_of(files: &[(&str, &str)], script: &str) -> Vec<String> {
    let definition = format!("script: {script:?}");
    not_checked(&[files, &[(".travis.yml", &definition)]].concat())
}

#[test]
fn a_github_workflow_gives_its_commands_and_actions_without_plumbing() {
    let workflow = "
on: [pull_request]
jobs:
  root:
    steps:
      - uses: actions/checkout@v4
      - uses: pnpm/action-setup@v4
        with: {run: unused}
      - uses: crate-ci/typos@v1
      - run: |
          sudo apt-get install -y jq  # for the scripts
          npm ci
          if [ -n \"$CI\" ]; then npx tsc --noEmit; fi
          npm run test 2>&1 | tee log
      - run: npx tsc --noEmit
  web:
    defaults: {run: {working-directory: ./web}}
    steps:
      - run: npm test
  shared:
    uses: acme/ci/.github/workflows/run.yml@main
    with: {commands: deps}
";
    let release = "on: {push: {tags: ['v*']}}\njobs: {a: {steps: [{run: ./ship}]}}";
    let files = [
        NODE,
        (".github/workflows/ci.yml", workflow),
        (".github/workflows/release.yaml", release),
    ];
    assert_eq!(
        not_checked(&files),
        [
            "crate-ci/typos",
            "npx tsc --noEmit",
            "cd web && npm test",
            "acme/ci/.github/workflows/run.yml deps"
        ]
    );
}

#[test]
fn a_command_is_checked_only_if_a_check_does_all_of_it() {
    let python = [("uv.lock", ""), ("tests/test_a.py", "")];
    let cargo = [("Cargo.toml", "")];
    let make = [("Makefile", "test: lint\n\t@./run\nlint:\n\t./lint\n")];
    for (files, script, is_checked) in [
        (&[NODE][..], "yarn && yarn test", true),
        (&[NODE], "npx jest --coverage", true),
        (&[NODE], "npm run verify", true),
        (&[NODE], "npm run e2e", false),
        (&[NODE], "git diff --exit-code", false),
        (&python, "python3 -m pytest -q --cov=src tests", true),
        (&python, "uv run --group test coverage run -m pytest", true),
        (&python, "pytest --slow", false),
        (&cargo, "RUST_LOG=1 cargo test --all --locked", true),
        (&cargo, "cargo test --all-features", false),
        (&cargo, "test -z \"$(./lint)\"", false),
        (&make, "make lint && ./run", true),
        (&cargo, "files=$(./lint -l .)", false),
        (&cargo, "V=$(cat version); [[ \"$(uname)\" = Linux ]]", true),
        (&make, "make -C . lint", true),
        (&make, "make -C docs test", false),
        (
            &make,
            "if [[ $A = 0 && \"$(cut -f2 v)\" = 1 ]]; then ./run; fi",
            true,
        ),
        (&make, "make", false),
        (&make, "mvn install", false),
    ] {
        let listed = not_checked_of(files, script);
        let expected = if is_checked { &[][..] } else { &[script] };
        assert_eq!(listed, expected, "{script}");
    }
}

#[test]
fn other_services_and_tools_are_read_too() {
    let hooks = "repos:\n- hooks:\n  - id: ruff\n  - {id: slow, stages: [manual]}\n  - id: typos";
    let tox = "[testenv]\ndeps =\n  black\ncommands = mypy\n  flake8 \\\n    src\n[other]\n  x\n";
    let tox_toml = "[tool.tox]\nenv_list = ['a']\n\
                    env.a.commands = [['pyright']]\nenv.b.commands = [['unused']]";
    let files = [
        (
            ".circleci/config.yml",
            "jobs: {a: {steps: [run: {command: ./b}]}}",
        ),
        (
            ".gitlab-ci.yml",
            ".x: &x [./a]\njob:\n  script: [*x, pre-commit run -a]",
        ),
        (".pre-commit-config.yaml", hooks),
        ("Jenkinsfile", "pipeline {}"),
        ("pyproject.toml", tox_toml),
        ("tox.ini", tox),
    ];
    assert_eq!(
        not_checked(&files),
        [
            "./b",
            "./a",
            "pre-commit run --all-files (ruff, typos)",
            "the commands in Jenkinsfile",
            "pyright",
            "mypy",
            "flake8 src"
        ]
    );
}

#[test]
fn a_job_that_is_named_like_a_setting_is_read() {
    let workflow = "on: push\njobs: {docker: {steps: [run: ./a]}, deploy: {steps: [run: ./ship]}}";
    let files = [
        (".github/workflows/ci.yml", workflow),
        (".gitlab-ci.yml", "services: {script: [./b]}"),
    ];
    assert_eq!(not_checked(&files), ["./a", "./b"]);
}

#[test]
fn a_definition_that_cannot_be_read_is_listed_as_a_whole() {
    let doubling = |n| format!("a{}: &a{0} [*a{n}, *a{n}]\n", n + 1);
    let huge = "a0: &a0 x\n".to_owned() + &(0..60).map(doubling).collect::<String>();
    for text in ["script: [a", "a\0", &huge, &"- ".repeat(100_000)] {
        assert_eq!(
            not_checked(&[(".travis.yml", text)]),
            ["the commands in .travis.yml"]
        );
    }
}
