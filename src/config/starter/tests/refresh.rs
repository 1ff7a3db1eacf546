//! Tests for the changes that `init --refresh` proposes to an existing file.

use super::*;

const PROJECT: [(&str, &str); 3] = [
    (
        "package.json",
        r#"{"scripts": {"test": "jest", "types": "tsc", "lint": "eslint --fix ."}}"#,
    ),
    ("package-lock.json", ""),
    (".travis.yml", "script: [npm run types, ./e2e]"),
];

#[test]
fn only_what_is_missing_or_outdated_changes() {
    let existing = r#"# Ours.
[operations.deps]
run = ["npm", "ci"]  # fast

[operations.unit]
run = ["npx", "jest"]
timeout_seconds = 9

[worktree]
setup = ["deps"]

[review]
checks = [
    "unit" # slow
]
not_checked = [
    "the Windows job", # no machine
    "npm run types",
]
"#;
    let expected = r#"# Ours.
[operations.deps]
run = ["npm", "install"]  # fast

[operations.unit]
run = ["npx", "jest"]
timeout_seconds = 9

[operations.lint]
run = ["npm", "run", "lint"]
timeout_seconds = 3600

[operations.types]
run = ["npm", "run", "types"]
timeout_seconds = 3600

[worktree]
setup = ["deps"]

[review]
checks = [
    "unit", # slow
    "types",
]
not_checked = [
    "the Windows job", # no machine
    "./e2e",
]
format = ["lint"]
"#;
    assert_eq!(generate(&PROJECT, Some(existing), None), expected);
    let with_crlf = |text: &str| text.replace('\n', "\r\n");
    assert_eq!(
        generate(&PROJECT, Some(&with_crlf(existing)), None),
        with_crlf(expected)
    );
}

#[test]
fn a_check_of_the_users_is_kept_in_any_layout_and_a_second_refresh_changes_nothing() {
    for existing in [
        "operations.test.run = ['./mine']\nreview.checks = ['test']",
        "operations = { test = { run = ['./mine'] } }\nreview = { checks = ['test'] }",
        "[review]\nchecks = ['test']\n[operations]\ntest = { run = ['./mine'] }",
    ] {
        let refreshed = generate(&PROJECT, Some(existing), Some("codex"));
        let config = ProjectConfig::parse(&refreshed).unwrap();
        assert_eq!(config.operations["test"].run, ["./mine"]);
        assert_eq!(config.review.checks, ["test", "types", "test-2"]);
        assert_eq!(generate(&PROJECT, Some(&refreshed), None), refreshed);
    }
}
