//! How the common ecosystems name their test files, and how they define and skip tests.

use crate::model::flag::dependency_folder;
use crate::pattern::Pattern;

/// The patterns for one language. All but `files` are applied to single lines.
pub(super) struct Language {
    files: Pattern,
    /// Matches the start of a test, and captures its name if that is on the same line.
    pub test: Pattern,
    /// Captures the name of a test whose start had none, from the same line or a later one.
    pub name: Pattern,
    /// Matches a mark that always skips a test.
    pub skip: Pattern,
    /// Matches a mark that may depend on a condition, such as the platform.
    pub conditional_skip: Pattern,
}

const fn language(
    files: &'static str,
    [test, name, skip, conditional]: [&'static str; 4],
) -> Language {
    Language {
        files: Pattern::new(files),
        test: Pattern::new(test),
        name: Pattern::new(name),
        skip: Pattern::new(skip),
        conditional_skip: Pattern::new(conditional),
    }
}

/// A pattern that matches nothing.
const NONE: &str = r"\z.";
/// Captures the content of a quoted string.
macro_rules! string {
    () => {
        r#"(?:"((?:\\.|[^"\\])*)"|'((?:\\.|[^'\\])*)'|`([^`]*)`)"#
    };
}

#[rustfmt::skip]
static LANGUAGES: [Language; 8] = [
    language(r"\.py$", [
        r"^\s*(?:async )?def (test\w*)",
        NONE,
        r"^\s*(?:@|pytestmark\b.*)(?:\w+\.)*skip\b|^\s*__test__ *= *False",
        r"(?x)^\s*(?:(?:@|pytestmark\b.*)(?:\w+\.)*(?:skip\w+|xfail|expectedFailure)
            |pytest\.(?:skip|xfail)|self\.skipTest|raise\ [\w.]*SkipTest)\b",
    ]),
    language(r"\.[cm]?[jt]sx?$", [
        concat!(
            r"(?:^|[;{])\s*(?:(?:await )?(?:[xf]?it|x?test|(?:t|Deno|QUnit)\.test)",
            r"(?:\.(?:only|skip|concurrent|serial|fails|failing|fixme)|\.\w+(?:If|ach|or)\(.*\))*",
            r"|\]\))\(\s*(?:", string!(), "|$)",
        ),
        concat!(r"^\s*", string!()),
        r#"(?x)^\s*(?:(?:it|test|describe|suite|context)(?:\.\w+)*\.(?:skip|only|fixme)(?:\.each)?
            \(\s*(?:["'`\[]|$)|(?:x(?:it|test|describe|context)|f(?:it|describe))\(\s*["'`]
            |(?:it|test|describe)\(.*\b(?:skip|todo):\ *(?:true|["']))"#,
        r"(?x)^\s*(?:if\ .*)?(?:(?:it|test|describe)\.(?:skipIf|runIf|fails|failing|skip\()
            |(?:return\ )?(?:this|t|ctx|context)\.skip\()",
    ]),
    language(r"\.rs$", [
        r"^\s*#\[(?:\w+::)*(?:test|rstest|test_case|quickcheck|wasm_bindgen_test)\b",
        r"\bfn (\w+)",
        r"^\s*(?:#\[test\]\s*)?#\[(?:ignore\s*\]|cfg\((?:any\(\)|false)\))",
        r"^\s*#\[(?:ignore\s*=|cfg_attr\(.*\bignore\b)",
    ]),
    language(r"_test\.go$", [
        r"^func (?:\(.*?\) )?((?:Test|Fuzz)(?:[^a-z(]\w*)?)\((?:\)|\w+ \*testing\.[TF])",
        NONE,
        r"^(?:\t|    |func Test.*\{ *)\w+\.Skip(?:f|Now)?\(|^//go:build ignore",
        r"^[^/]*\b(?:t|tb|T\(\))\.Skip(?:f|Now)?\(",
    ]),
    language(r"\.(?:java|kt|cs)$", [
        r"^\s*(?:@(?:[\w.]+\.)?(?:Parameterized|Repeated)?Test|\[(?:Fact|Theory|Test|TestMethod))\b",
        r"\b(?:void|fun|Task) +(?:(\w+)|`([^`]+)`)",
        r"^\s*(?:@Test\s+)?[@\[](?:[\w.]+\.)?(?:Disabled|Ignore)\b|^\s*\[(?:Fact|Theory)\(Skip|@Test\(.*enabled *= *false",
        r"^\s*(?:@(?:Dis|En)abled[A-Z]|(?:Assume\.|Assumptions\.)?assume[A-Z]\w*\()",
    ]),
    language(r"\.(?:c|cc|cpp|cxx)$", [
        concat!(
            r"^\s*(?:(?:RUN_TEST|START_TEST|cmocka_unit_test)\((\w+)|TEST(?:_[FP])?\(\w+, *(\w+)",
            r"|TEST_CASE\(", string!(), ")",
        ),
        NONE,
        r"^\s*TEST(?:_[FP])?\(.*\bDISABLED_",
        r"^\s*(?:TEST_IGNORE\w*|GTEST_SKIP)\(",
    ]),
    language(r"\.(?:rb|exs|bats)$", [
        concat!(r"^\s*(?:def (test_\w+)|(?:x?it|specify|scenario|@?test)[ (]", string!(), ")"),
        NONE,
        r"^\s*(?:x(?:it|describe|context) |@(?:module)?tag :skip)",
        r#"^\s*(?:skip|pending)(?:$|[ (]["'])"#,
    ]),
    language(r"\.(?:php|swift)$", [
        r"^\s*(?:public )?(?:function|func) (test\w*)",
        NONE,
        NONE,
        r"^\s*(?:\$this->markTest(?:Skipped|Incomplete)|(?:throw|try) XCTSkip)",
    ]),
];

/// Matches the files that are tests by their name.
static TEST_NAME: Pattern = Pattern::new(
    r"(?x)(?:^|/)(?:
          (?:tests?|test[_-][^/]+|[^/]+[_.-](?:tests?|spec))
              \.(?:py|[cm]?[jt]sx?|rs|go|c|cc|cpp|cxx|rb|exs|sh|lua|dart)
        | [^/]+(?:Tests?|IT|Spec)\.(?:java|kt|cs|php|swift|scala|groovy)
        | [^/]+\.bats)$",
);
static TEST_FOLDER: Pattern =
    Pattern::new(r"(?:^|/)(?:[Tt]ests?|__tests__|spec|e2e|\w+Test|[\w.]+\.Tests)/");
static SOURCE_FILE: Pattern =
    Pattern::new(r"\.(?:[cm]?[jt]sx?|rs|java|kt|cs|c|cc|cpp|cxx|rb|php|swift|sh|lua)$");
static HELPER: Pattern = Pattern::new(
    r"(?i)helper|util|support|common|setup|config|mock|/(?:mod|main|index)\.|\.(?:d\.ts|java|kt|cs)$",
);
static SAMPLE_FOLDER: Pattern =
    Pattern::new(r"(?:^|/)(?:_*fixtures?_*|test[_-]?data|_*snapshots_*|vendor|third[_-]party)/");

/// Returns the language in which the file at `path` may define tests.
pub(super) fn language_of(path: &str) -> Option<&'static Language> {
    let language = LANGUAGES
        .iter()
        .find(|language| language.files.matches(path))?;
    // Rust keeps unit tests in the source files.
    let may_have_tests = path.ends_with(".rs") || belongs_to_tests(path);
    (may_have_tests && !is_sample(path)).then_some(language)
}

/// Returns whether a test runner would find the file at `path`.
pub(super) fn is_test_file(path: &str) -> bool {
    let is_by_folder = TEST_FOLDER.matches(path) && SOURCE_FILE.matches(path);
    (TEST_NAME.matches(path) || is_by_folder) && !is_sample(path)
}

/// Returns whether a test file in which no test is recognized is itself a test, and no helper.
pub(super) fn is_test_program(path: &str) -> bool {
    is_test_file(path) && (TEST_NAME.matches(path) || !HELPER.matches(path))
}

/// Returns whether the file is a test, or a helper or data for tests.
pub(super) fn belongs_to_tests(path: &str) -> bool {
    TEST_NAME.matches(path) || TEST_FOLDER.matches(path) || SAMPLE_FOLDER.matches(path)
}

/// Returns whether the file is test data or another project's code, which says nothing about this
/// project's checks.
pub(super) fn is_sample(path: &str) -> bool {
    SAMPLE_FOLDER.matches(path) || dependency_folder(path).is_some()
}
