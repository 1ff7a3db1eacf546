//! Tests for parsing and validating `agentflow.toml`.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// A valid file that uses every table. The tests' line numbers refer to this text.
const FULL: &str = r#"[operations.deps]
run = ["cargo", "fetch"]
[operations.unit]
run = ["cargo", "test"]
timeout_seconds = 90
[operations.publish]
run = ["./publish"]
external = true
[worktree]
copy = [".env", "config/local.json"]
setup = ["deps"]
[review]
checks = ["unit"]
[workflows]
on_merge = "release"
[team]
stale_after_seconds = 60
[execution]
enabled = true
[runtimes.codex]
enabled = true
args = ["-m", "small"]
"#;

#[test]
fn an_empty_file_is_the_same_as_none() {
    let config = ProjectConfig::parse("# nothing yet\n").unwrap();
    assert_eq!(config, ProjectConfig::default());
    assert!(config.workflows.enabled && !config.execution.enabled);
    assert_eq!(config.team.stale_after_seconds, 1800);
}

#[test]
fn every_table_is_read_and_missing_keys_get_their_defaults() {
    let config = ProjectConfig::parse(FULL).unwrap();
    let operations: Vec<_> = config
        .operations
        .values()
        .map(|op| (op.timeout_seconds, op.external))
        .collect();
    assert_eq!(operations, [(300, false), (300, true), (90, false)]);
    assert_eq!(config.worktree.copy, [".env", "config/local.json"]);
    assert_eq!(config.review.checks, ["unit"]);
    assert!(config.workflows.enabled && config.execution.enabled);
    assert_eq!(config.workflows.on_merge.as_deref(), Some("release"));
    assert_eq!(config.runtimes["codex"].args, ["-m", "small"]);
    assert_eq!(
        ProjectConfig::parse(&FULL.replace('\n', "\r\n\r\n")).unwrap(),
        config
    );
}

#[test]
fn the_keys_for_landings_and_warm_worktrees_have_defaults_and_limits() {
    let review = ProjectConfig::parse("[review]").unwrap().review;
    assert_eq!(
        (review.retries, review.batch, review.strategy),
        (1, 32, crate::model::Strategy::Merge)
    );
    for (text, cause) in [
        ("review.batch = 0", "from 1 to"),
        ("review.batch = -1", "a whole number"),
        ("review.retries = 101", "from 0 to 100"),
        (
            "review.strategy = 'rebase'",
            "unknown value `rebase`, expected `merge` or `squash`",
        ),
        ("worktree.cache = ['../build']", "`cache` cannot contain"),
        ("worktree.cache = ['.']", "does not name a file"),
        ("worktree.path = ['../bin']", "stay inside the worktree"),
        ("worktree.path = ['$HOME/bin']", "not expanded"),
        ("worktree.path = ['']", "does not name a folder"),
        ("worktree.env.PATH = 'bin'", "in `path` instead"),
        ("worktree.env.'A=B' = ''", "not a valid name"),
        (
            "worktree.env.AGENTFLOW_AGENT_ID = ''",
            "sets the AGENTFLOW_",
        ),
        ("worktree.env.CI = 1", "expected a string"),
        ("review.format = ['fmt']", "`format` names \"fmt\""),
        (
            "operations.a = { run = ['a'], inputs = ['/lock'] }",
            "`inputs` cannot contain",
        ),
    ] {
        let error = ProjectConfig::parse(text).expect_err(text);
        assert!(error.message.contains(cause), "{error}");
    }
}

#[test]
fn the_example_in_the_manual_is_valid() {
    let (_, example) = include_str!("../../../docs/configuration.md")
        .split_once("```toml")
        .unwrap();
    assert_eq!(
        ProjectConfig::parse(example.split("```").next().unwrap())
            .unwrap()
            .review
            .checks,
        ["unit"]
    );
}

#[test]
fn each_error_names_its_cause_and_line() {
    for (from, to, line, cause) in [
        ("checks =", "cheks =", 13, "unknown key `cheks`"),
        ("[team]", "[teams]", 16, "unknown key `teams`"),
        (
            r#"["unit"]"#,
            "[\n\"unit\",\n\"lint\"]",
            15,
            r#""lint", which is not among the operations (deps, "#,
        ),
        (r#"["deps"]"#, r#"["publish"]"#, 11, "external"),
        (r#"["./publish"]"#, "[]", 7, "must start with a program"),
        (r#"["./publish"]"#, r#"["a\u0000"]"#, 7, "zero byte"),
        (
            r#"["./publish"]"#,
            r#""make 'a b'""#,
            7,
            r#"write a list: ["make", "a b"]"#,
        ),
        (
            r#"["./publish"]"#,
            r#""a && b""#,
            7,
            r#"["sh", "-c", "a && b"]"#,
        ),
        (r#"run = ["./publish"]"#, "", 6, "missing key `run`"),
        (
            "operations.publish",
            r#"operations."a;b""#,
            6,
            r#""a;b" must be"#,
        ),
        ("operations.publish", "operations.task_pass", 6, "built-in"),
        ("= 90", r#"= "90""#, 5, "expected a whole number"),
        ("= 90", "=\u{A0}90", 5, "non-breaking"),
        (r#""release""#, "“release”", 15, "curly quotes"),
        ("[operations.deps]", "```toml", 1, "code fence"),
        ("= 90", "= 0", 5, "from 1 to"),
        ("= 60", "= 9223372036854775807", 17, "from 0 to"),
        (".env", "a/../../b", 10, "stay inside"),
        (".env", "/etc/hosts", 10, "stay inside"),
        (".env", "C:\\\\keys", 10, "stay inside"),
        (".env", "./", 10, "does not name a file"),
        (".env", ".GIT/config", 10, "inside .git"),
        ("release", " ", 15, "blank"),
        ("runtimes.codex", "runtimes.mine", 20, "needs `run`"),
        ("[execution]", "[execution", 18, "expected `]`"),
    ] {
        let error = ProjectConfig::parse(&FULL.replace(from, to)).expect_err(to);
        assert_eq!(error.code, Code::ConfigInvalid);
        assert!(
            error.message.contains(&format!("line {line}: ")) && error.message.contains(cause),
            "{to}: {error}"
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn a_damaged_file_is_refused_with_a_real_line_or_survives_a_round_trip(
        at in 0..FULL.len(),
        removed in 0..12usize,
        inserted in r#"[\]\["'=.,#a-z0-9数 \n-]{0,4}"#,
    ) {
        let text = format!("{}{inserted}{}", &FULL[..at], &FULL[FULL.len().min(at + removed)..]);
        match ProjectConfig::parse(&text) {
            Ok(config) => {
                let written = toml::to_string(&config).unwrap();
                prop_assert_eq!(ProjectConfig::parse(&written).unwrap(), config);
            }
            Err(error) => {
                prop_assert_eq!(error.code, Code::ConfigInvalid);
                let mut lines = 1..=text.split('\n').count();
                let names_a_line = lines.any(|line| {
                    error.message.starts_with(&format!("agentflow.toml, line {line}: "))
                });
                prop_assert!(names_a_line, "{}", error);
            }
        }
    }

    #[test]
    fn an_accepted_copy_path_stays_in_the_repository(path in r"(\.\.|\.|/|a|\.git){0,6}") {
        if ProjectConfig::parse(&format!("worktree.copy = [{path:?}]")).is_ok() {
            use std::path::Component::{CurDir, Normal};
            let mut parts = Path::new(&path).components();
            let inside = parts.all(|part| matches!(part, CurDir | Normal(_)));
            prop_assert!(inside && Path::new(&path).iter().all(|part| part != ".git"));
        }
    }
}
