//! Decides whether a check has run any tests. Many test commands exit with 0 when they find none,
//! and a script called `test` may only print a message or run a linter.

use regex_lite::Regex;

use super::files::ProjectFiles;
use super::invocation::{Invocation, is_in};
use super::scripts::Scripts;

/// What common test runners print when at least one test has run.
const RAN_TESTS: &str = r"(?mx)
      \b[1-9]\d*\ (passed|passing|pass|failed|failing)\b  # Cargo, pytest, Jest, Vitest, Mocha, Bun
    | ^Ran\ [1-9]                                         # unittest
    | ^ok\s+\S+\s+(\(cached\)|[\d.]+s)(\s+coverage.*)?$   # Go
    | ^\S{1,3}\ pass\ +[1-9]                              # node --test
    | Tests\ run:\ [1-9]                                  # Maven
    | tests\ failed\ out\ of\ [1-9]                       # CTest
    | :test(\ UP-TO-DATE|\ FROM-CACHE)?$                  # Gradle
";
/// What they print when they find no tests, or skip all of them.
const FOUND_NO_TESTS: &str = r"(?mix)
      \bno\ test(s|\ files)\b
    | \b(running|ran|collected)\ 0\ (tests|items)
    | \b0\ passing
    | ^\S{1,3}\ tests\ 0$
    | ^=*\ ?\d+\ skipped\ in\b
    | :test\ NO-SOURCE
    | nothing\ to\ be\ done\ for\ .(test|check)
";
/// What they print when they find no tests because the code does not build or load.
const REPORTS_ERROR: &str = r"\b(\d+ errors?|ERROR|FAIL|\w+Error)\b|error\[";
/// The programs and subcommands that build, lint or format.
const OTHER_TOOLS: &str = "build lint fmt clippy vet tsc eslint prettier biome oxlint standard xo \
    webpack rollup ruff flake8 pylint mypy pyright black";
/// The test runners whose names do not contain "test" or "spec".
const TEST_RUNNERS: &str = "jest mocha ava tap tape tox nox phpunit";

/// What a check shows about the project's tests.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TestEvidence {
    /// The check has run tests, or has failed while trying to.
    Ran,
    /// The check is meant to run tests, but it ran none.
    RanNone,
    /// The check does something else, such as building or linting.
    NotTests,
}

impl TestEvidence {
    /// Judges the check `name`, which ran the command `run` and printed `output`. The output
    /// decides if it counts tests. Otherwise the names do.
    pub fn of(
        sources: &ProjectFiles,
        name: &str,
        run: &[String],
        output: &str,
        failed: bool,
    ) -> Self {
        let printed = |pattern| {
            Regex::new(pattern)
                .expect("the pattern is valid")
                .is_match(output)
        };
        let scripts = Scripts::of(sources);
        let commands = Invocation::of_arguments(run);
        let names_tests = |word: &str| {
            word.contains("test") || word.ends_with("spec") || is_in(TEST_RUNNERS, word)
        };
        let runs_tests = |command: &Invocation| {
            names_tests(&command.program)
                || (could_be_tests(command) && names_tests(command.subcommand()))
                || has_test_target(command)
                || (command.program == "npm" && command.operands.iter().any(|it| names_tests(it)))
        };
        let is_meant_as_tests =
            names_tests(name) || scripts.expand(commands.clone()).iter().any(runs_tests);
        let may_run_tests = scripts.resolve(commands).iter().any(could_be_tests);
        if may_run_tests && printed(RAN_TESTS) {
            Self::Ran
        } else if !is_meant_as_tests {
            Self::NotTests
        } else if may_run_tests && (!printed(FOUND_NO_TESTS) || (failed && printed(REPORTS_ERROR)))
        {
            Self::Ran
        } else {
            Self::RanNone
        }
    }
}

/// Returns false if the command is known to do something other than run tests.
fn could_be_tests(command: &Invocation) -> bool {
    !command.does_nothing()
        && !is_in(OTHER_TOOLS, &command.program)
        && (has_test_target(command) || !is_in(OTHER_TOOLS, command.subcommand()))
}

/// Returns whether `test` is among a build tool's targets, as in `make build test`.
fn has_test_target(command: &Invocation) -> bool {
    is_in("make just cmake gradle mvn", &command.program)
        && command.operands.iter().any(|target| target == "test")
}
