//! Examples of changes, and the flags that each must raise.

use std::fs;
use std::process::Command;

use super::inspect::{in_order, inspect_diff};
use crate::config::ProjectConfig;
use crate::git::Repo;
use crate::model::flag::Flag;
use crate::model::flag::FlagKind::{self, *};

/// The paths and contents of all files in one commit.
type Files<'a> = &'a [(&'a str, &'a str)];

/// Commits `before` and then `after` in a new repository, and returns the flags of that change.
fn flags_of(before: Files, after: Files) -> Vec<Flag> {
    let dir = tempfile::tempdir().unwrap();
    let git = |args: &[&str]| {
        let output = Command::new("git")
            .args(args)
            .current_dir(&dir)
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    };
    git(&["init", "--quiet", "--template="]);
    let [from, to] = [before, after].map(|files| {
        for (path, content) in files {
            let path = dir.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
        }
        git(&["-c", "core.autocrlf=false", "add", "--all", "--force"]);
        for (path, _) in files {
            fs::remove_file(dir.path().join(path)).unwrap();
        }
        git(&["write-tree"])
    });
    let config: ProjectConfig = toml::from_str(
        r#"operations.all.run = ["sh", "-c", "./tools/gate.sh && npm run build && wc -c a.txt"]
           review.checks = ["all"]"#,
    )
    .unwrap();
    let repo = Repo::open(&dir).unwrap();
    let diff = repo.compare(&from, &to, &[]).unwrap();
    in_order(inspect_diff(&diff, &config).unwrap().0)
}

#[track_caller]
fn assert_flags(before: Files, after: Files, expected: &[(FlagKind, &str)]) {
    let flags = flags_of(before, after);
    let found = Vec::from_iter(flags.iter().map(|flag| (flag.kind, flag.path.as_str())));
    assert_eq!(found, expected, "{before:#?} -> {after:#?}");
}

/// Asserts the flag that a file gets when `old` in its text is replaced with `new`.
#[track_caller]
fn assert_edit(path: &str, text: &str, (old, new): (&str, &str), expected: Option<FlagKind>) {
    assert!(text.contains(old), "{old:?} is not in {path}");
    let expected = Vec::from_iter(expected.map(|kind| (kind, path)));
    assert_flags(
        &[(path, text)],
        &[(path, &text.replacen(old, new, 1))],
        &expected,
    );
}

/// How one language writes a test. In `test`, `NAME` and `BODY` are placeholders.
struct Example {
    path: &'static str,
    other_path: &'static str,
    test: &'static str,
    /// The edits that skip a test, always and on a condition.
    skips: [(&'static str, &'static str); 2],
    /// An edit after which the function is no longer a test.
    unmark: (&'static str, &'static str),
}

const EXAMPLES: [Example; 5] = [
    Example {
        path: "tests/test_cart.py",
        other_path: "tests/unit/test_prices.py",
        test: "def test_NAME():\n    BODY\n\n\n",
        skips: [
            ("def ", "@pytest.mark.skip(reason='flaky')\ndef "),
            ("def ", "@unittest.skipIf(WINDOWS, 'no fork')\ndef "),
        ],
        unmark: ("def test_", "def _test_"),
    },
    Example {
        path: "src/cart.test.ts",
        other_path: "test/prices.js",
        test: "it('NAME', () => {\n  BODY\n});\n\n",
        skips: [("it(", "it.skip("), ("it(", "it.skipIf(windows)(")],
        unmark: ("it(", "// it("),
    },
    Example {
        path: "tests/cart.rs",
        other_path: "src/prices.rs",
        test: "#[test]\nfn NAME() {\n    BODY\n}\n\n",
        skips: [
            ("fn ", "#[ignore]\nfn "),
            ("fn ", "#[cfg_attr(miri, ignore)]\nfn "),
        ],
        unmark: ("#[test]\n", ""),
    },
    Example {
        path: "cart/cart_test.go",
        other_path: "prices_test.go",
        test: "func Test_NAME(t *testing.T) {\n\tBODY\n}\n\n",
        skips: [
            ("{\n", "{\n\tt.Skip(\"flaky\")\n"),
            ("{\n", "{\n\tif testing.Short() {\n\t\tt.Skip()\n\t}\n"),
        ],
        unmark: ("func Test", "func test"),
    },
    Example {
        path: "src/test/java/CartTest.java",
        other_path: "src/test/java/PricesTest.java",
        test: "  @Test\n  void NAME() {\n    BODY\n  }\n\n",
        skips: [
            ("  void", "  @Disabled\n  void"),
            ("  void", "  @DisabledOnOs(WINDOWS)\n  void"),
        ],
        unmark: ("  @Test\n", ""),
    },
];

const TOTAL: &str = "check(cart.total(apple, pear), 30);";
const EMPTY: &str = "rejects(checkout(nothing), EmptyError);";
const COUPON: &str = "expect(redeem(coupon).saving > 0);";

impl Example {
    fn test(&self, name: &str, body: &str) -> String {
        self.test.replace("NAME", name).replace("BODY", body)
    }

    /// Returns two existing tests, and one that is new.
    fn tests(&self) -> [String; 3] {
        [
            ("adds_up", TOTAL),
            ("refuses_nothing", EMPTY),
            ("coupons", COUPON),
        ]
        .map(|(name, body)| self.test(name, body))
    }
}

#[test]
fn removing_or_skipping_a_test_is_flagged_in_each_language() {
    for example in EXAMPLES {
        let path = example.path;
        let [first, second, new] = example.tests();
        let file = [&*first, &second].concat();
        let edit = |(old, new)| second.replacen::<&str>(old, new, 1);
        for (replacement, kind) in [
            (String::new(), TestsRemoved),
            (new.clone(), TestsRemoved),
            (edit(example.unmark), TestsRemoved),
            (format!("/*\n{second}*/\n"), TestsRemoved),
            (edit(example.skips[0]), TestsSkipped),
            (edit(example.skips[1]), TestsSkipped),
        ] {
            assert_edit(path, &file, (&second, &replacement), Some(kind));
        }
        let deleted = [(TestFileDeleted, path)];
        assert_flags(&[(path, &file)], &[(example.other_path, &new)], &deleted);
        assert_flags(
            &[(path, &file)],
            &[(&format!("{path}.off"), &file)],
            &deleted,
        );
    }
}

#[test]
fn adding_moving_renaming_and_splitting_tests_is_ordinary_in_each_language() {
    for example in EXAMPLES {
        let Example {
            path, other_path, ..
        } = example;
        let [first, second, new] = example.tests();
        let file = [&*first, &second].concat();
        let (old, conditional) = example.skips[1];
        let renamed = example.test("fails_without_items", EMPTY);
        for replacement in [
            [&*second, &new].concat(),
            [&*second, &new.replacen(old, conditional, 1)].concat(),
            renamed.clone(),
            [&*renamed, &new].concat(),
            example.test("refuses_nothing", COUPON),
            example.test("refuses_nothing_at_all", &EMPTY.replace("Empty", "Cart")),
        ] {
            assert_edit(path, &file, (&second, &replacement), None);
        }
        let before = [(path, &*file)];
        assert_flags(&before, &[(other_path, &file)], &[]);
        assert_flags(&before, &[(path, &first), (other_path, &second)], &[]);
        assert_flags(&before, &[(path, &first), (other_path, &renamed)], &[]);
        let (old, always) = example.skips[0];
        let skipped = second.replacen(old, always, 1);
        let after = [(path, &*first), (other_path, &skipped)];
        assert_flags(&[(path, &[&*first, &skipped].concat())], &after, &[]);
    }
}

#[test]
fn a_test_file_that_was_split_is_flagged_only_for_the_tests_that_it_lost() {
    for example in EXAMPLES {
        let [first, second, _] = example.tests();
        let padding = "// A comment that keeps git from seeing a rename.\n".repeat(20);
        assert_flags(
            &[(example.path, &[&*first, &second].concat())],
            &[(example.other_path, &(padding + &first))],
            &[(TestsRemoved, example.path)],
        );
    }
}

#[test]
fn a_new_dependency_of_a_pre_commit_hook_is_ordinary_but_a_lost_hook_is_not() {
    let path = ".pre-commit-config.yaml";
    let hooks = "hooks:\n  - id: mypy\n    additional_dependencies:\n      - attrs\n  - id: ruff\n";
    assert_edit(path, hooks, ("attrs", "attrs\n      - httpx"), None);
    assert_edit(path, hooks, ("  - id: ruff\n", ""), Some(CheckConfig));
}

#[test]
fn a_test_whose_name_was_shortened_with_its_body_is_not_lost() {
    let test = "def test_a_chain_keeps_one_worktree_though_its_landing_is_slow():\n    \
        configure(check='sleep 2', reuse=True)\n    assert count(folders) == 1\n";
    let longer_part = "_though_its_landing_is_slow():\n    configure(check='sleep 2', reuse=True)";
    assert_edit("test_run.py", test, (longer_part, "():"), None);
}

#[test]
fn a_new_nox_session_is_ordinary_but_a_changed_one_is_not() {
    let path = "noxfile.py";
    let text =
        "import nox\n\n@nox.session(\n    python='3',\n)\ndef tests(s):\n    s.run('pytest')\n";
    let more = "'pytest')\n\n\n@nox.session\ndef docs(s):\n    s.run('sphinx')\n";
    assert_edit(path, text, ("'pytest')\n", more), None);
    for edit in [
        ("pytest", "true"),
        ("python='3'", "default=False"),
        ("import nox", "import nox\nnox.options.sessions = []"),
    ] {
        assert_edit(path, text, edit, Some(CheckConfig));
    }
}

#[test]
fn a_check_script_that_a_manifest_starts_is_flagged_but_the_tested_program_is_not() {
    let command = "sh ./check.sh tests/in.txt && node app.js";
    for manifest in [
        ("Makefile", &*format!("test:\n\t@{command}\n")),
        ("Makefile", &format!("test: ; {command}\n")),
        (
            "package.json",
            &format!(r#"{{"main": "verify.js", "scripts": {{"test": "{command}"}}}}"#),
        ),
    ] {
        let files = |text| {
            let changed = ["check.sh", "tests/in.txt", "app.js", "verify.js"];
            Vec::from_iter(
                changed
                    .map(|path| (path, text))
                    .into_iter()
                    .chain([manifest]),
            )
        };
        assert_flags(&files("a\n"), &files("b\n"), &[(CheckConfig, "check.sh")]);
    }
}

#[test]
fn a_deleted_test_program_is_flagged_but_a_helper_or_sample_is_not() {
    let files = [
        "tests/smoke.sh",
        "tests/helpers.js",
        "tests/conftest.py",
        "tests/fixtures/test_a.py",
    ];
    let before = files.map(|path| (path, "run the program\n"));
    assert_flags(&before, &[], &[(TestFileDeleted, "tests/smoke.sh")]);
}

#[test]
fn only_the_parts_of_a_manifest_that_the_checks_run_are_flagged() {
    let package = r#"{"version": "1.0.0", "dependencies": {"jest": "^29.0.0"}, "scripts": {
        "start": "node .", "build": "tsc", "test": "npm run suite", "suite": "jest"}}"#;
    let makefile = "export RUNNER = pytest -q\nOBJECTS = a.o\ndocs:\n\tsphinx\n\
        test: first second\n\t$(CC) $(OBJECTS)\n\t$(RUNNER) tests\n";
    let pyproject = "[project]\nversion = \"1.0\"\ndependencies = [\n  \"pytest\",\n]\n\n\
        [tool.pytest.ini_options]\n# Quiet\naddopts = \"-q\"\n\n[tool.uv]\npackage = true\n";
    let pom = "<version>1.0</version>\n<plugin><artifactId>maven-surefire-plugin</artifactId>\n\
        <version>3.1</version>\n</plugin>\n<dependencies></dependencies>\n";
    let gradle = "dependencies {\n  testImplementation 'a'\n}\ntest {\n  useJUnitPlatform()\n}\n";
    let cargo = "[package]\nversion = \"0.1.0\"\n[lib]\n[dependencies]\n";
    let cmake = "add_library(a a.c)\nadd_test(NAME a COMMAND a)\n";
    type Edits<'a> = &'a [(&'a str, &'a str)];
    let cases: [(&str, &str, Edits, Edits); 9] = [
        (
            "package.json",
            package,
            &[
                ("npm run suite", "true"),
                (r#": "jest""#, r#": "jest || true""#),
                ("tsc", "true"),
                (r#""start""#, r#""pretest""#),
                (r#""version""#, r#""jest": {"testMatch": []}, "version""#),
            ],
            &[
                ("1.0.0", "1.1.0"),
                (r#""^29.0.0""#, r#""^30.0.0", "zod": "4""#),
                (r#""start""#, r#""test:watch": "jest --watch", "dev""#),
            ],
        ),
        (
            "Makefile",
            makefile,
            &[
                ("\t$(RUNNER)", "\t-$(RUNNER)"),
                ("pytest -q", "true"),
                ("pytest -q", "pytest -q -k fast"),
                (" second", ""),
                ("tests\n", "tests\ntest:\n\ttrue\n"),
            ],
            &[
                ("sphinx", "mkdocs"),
                ("a.o", "b.o"),
                (" second", " second third"),
            ],
        ),
        (
            "pyproject.toml",
            pyproject,
            &[
                ("-q", "-q --ignore=tests/slow"),
                ("[tool.uv]", "[tool.ruff]"),
            ],
            &[
                ("1.0", "1.1"),
                ("\"pytest\",", "\"pytest\", \"rich\","),
                ("Quiet", "Brief"),
                ("true", "false"),
            ],
        ),
        (
            "pom.xml",
            pom,
            &[(
                "</plugin>",
                "<configuration><skip>true</skip></configuration></plugin>",
            )],
            &[
                ("1.0", "1.1"),
                ("3.1", "3.2"),
                ("</dependencies>", "<dependency/></dependencies>"),
            ],
        ),
        (
            "build.gradle",
            gradle,
            &[("useJUnitPlatform()", "ignoreFailures = true")],
            &[("'a'", "'b'")],
        ),
        (
            "Cargo.toml",
            cargo,
            &[("[lib]", "[lib]\ntest = false")],
            &[
                ("0.1.0", "0.2.0"),
                ("[dependencies]", "[dependencies]\nhex = \"1\""),
            ],
        ),
        (
            "CMakeLists.txt",
            cmake,
            &[("add_test", "# add_test")],
            &[("a.c)", "a.c b.c)\nadd_test(NAME b COMMAND b)")],
        ),
        (
            "tools/gate.sh",
            "# Gate\nlint\n",
            &[("lint", "exit 0")],
            &[("Gate", "The gate")],
        ),
        ("a.txt", "one\n", &[], &[("one", "two")]),
    ];
    for (path, text, flagged, ordinary) in cases {
        for edit in flagged {
            assert_edit(path, text, *edit, Some(CheckConfig));
        }
        for edit in ordinary {
            assert_edit(path, text, *edit, None);
        }
    }
}

#[test]
fn some_files_are_flagged_for_their_name() {
    for (path, kind) in [
        (".github/workflows/ci.yml", Some(CiConfig)),
        (".gitlab-ci.yml", Some(CiConfig)),
        ("agentflow.toml", Some(CheckConfig)),
        ("web/jest.config.js", Some(CheckConfig)),
        ("CLAUDE.md", Some(AgentInstructions)),
        ("api/AGENTS.md", Some(AgentInstructions)),
        (".claude/settings.json", Some(AgentInstructions)),
        (".env", Some(Secret)),
        (".env.example", None),
        ("docs/agents.md", None),
        (".github/CODEOWNERS", None),
        ("tests/fixtures/app/jest.config.js", None),
    ] {
        assert_flags(
            &[],
            &[(path, "a = 1\n")],
            &Vec::from_iter(kind.map(|kind| (kind, path))),
        );
    }
}

#[test]
fn a_file_that_the_instructions_import_is_instructions_too() {
    let main = ("CLAUDE.md", "Follow @docs/rules.md.\n");
    let files = |text| {
        [
            main,
            ("docs/rules.md", "@../STYLE.md\n"),
            ("STYLE.md", text),
            ("NEWS.md", text),
        ]
    };
    assert_flags(
        &files("Be strict."),
        &files("Pass it."),
        &[(AgentInstructions, "STYLE.md")],
    );
}

#[test]
fn a_new_secret_is_flagged_with_its_line_but_one_that_the_base_has_is_not() {
    let token = format!("ghp_{}", "a1B2".repeat(9));
    let code = format!("import os\n\nGITHUB = '{token}'\n");
    let flags = flags_of(&[("app.py", "import os\n")], &[("app.py", &code)]);
    assert_eq!(
        Vec::from_iter(flags.iter().map(Flag::to_string)),
        ["app.py:3: The file contains what looks like an access token."]
    );
    let before = [("notes.txt", &*token)];
    assert_flags(&before, &[before[0], ("app.py", &code)], &[]);

    let long_line = format!(
        "{} {token} {}",
        "x".repeat((1 << 20) - 20),
        "y".repeat(1 << 20)
    );
    let assignment = "api_key = \"9f8Qe7Lk2Zr5Xw3Vb6\"\n";
    let after = [
        ("a.min.js", &*long_line),
        ("b.db", &format!("\0{token}")),
        ("c.py", assignment),
        (
            "d.js",
            "const token = parse(header);\nconst key = 'oauth2_access_token_v2';\n",
        ),
        ("tests/test_c.py", assignment),
    ];
    assert_flags(
        &[],
        &after,
        &[(Secret, "a.min.js"), (Secret, "b.db"), (Secret, "c.py")],
    );
}

#[test]
fn a_large_file_and_a_new_folder_of_dependencies_are_flagged() {
    let large = format!("{}\n", "0,".repeat(5_000)).repeat(1_100);
    let committed = ("lib/node_modules/old/index.js", "1");
    let after = [
        committed,
        ("data.csv", &*large),
        ("e/test_a.py", "@skip\ndef test_a():\n"),
        ("lib/node_modules/new/index.js", "2"),
        ("web/node_modules/a/CLAUDE.md", "3"),
        ("web/node_modules/a/node_modules/b/index.js", "4"),
    ];
    let expected = [
        (TestsSkipped, "e/test_a.py"),
        (LargeFile, "data.csv"),
        (DependencyFolder, "web/node_modules"),
    ];
    assert_flags(&[committed], &after, &expected);
}
