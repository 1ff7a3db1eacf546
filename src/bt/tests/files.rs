//! Tests for parsing and validating tree files.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::super::parse::{MAX_DEPTH, MAX_NODES};
use super::*;

/// Returns the problems of the tree with this root, each as `path: message`.
fn problems(root: Value) -> Vec<String> {
    let problems = parse(&format!(r#"{{"tree": {root}}}"#))
        .err()
        .unwrap_or_default();
    problems
        .iter()
        .map(|problem| format!("{}: {}", problem.path, problem.message))
        .collect()
}

#[test]
fn every_problem_is_reported_at_its_node() {
    let invalid = [
        json!(7),
        json!({"type": "sequence"}),
        json!({"type": "Wait", "properties": []}),
        json!({"type": "Fallback", "children": {}}),
        group("Log", [flag("a"), flag("b")]),
        flag("raise"),
        group("Action", []),
        retry("NaN", flag("a")),
        subtree(" "),
        node("Wait", [action("rise")], json!({})),
    ];
    assert_eq!(
        problems(group("Sequence", invalid)),
        [
            r#"$.tree.children[0]: A node must be an object such as {"type": "Sequence"}."#,
            r#"$.tree.children[1]: The type cannot be "sequence". Did you mean "Sequence"?"#,
            "$.tree.children[2]: `properties` must be an object.",
            "$.tree.children[3]: `children` must be a list of nodes.",
            "$.tree.children[4]: Log takes exactly 1 child, not 2.",
            r#"$.tree.children[5]: The properties.fn of a Condition cannot be "raise". Use one of: a, b."#,
            "$.tree.children[6]: The properties.fn of an Action is missing. Use one of: raise, spoil.",
            r#"$.tree.children[7]: `max_retry` must be a number, not "NaN"."#,
            "$.tree.children[8]: A SubTree needs properties.tree, the name of the tree to tick.",
            r#"$.tree.children[9].children[0]: The properties.fn of an Action cannot be "rise". Did you mean "raise"?"#,
        ]
    );
}

#[test]
fn invalid_json_is_reported_only_if_the_file_is_not_a_json_object() {
    let endless = "[".repeat(1 << 20);
    for (text, code, path) in [
        ("", "invalid_json", "$"),
        ("[]", "invalid_json", "$"),
        (r#"{"tree": {"type": "Wait"}} x"#, "invalid_json", "$"),
        (&endless, "invalid_json", "$"),
        (r#"{"type": "Wait"}"#, "validation_error", "$.tree"),
        (
            r#"{"tree": {"type": "Wait"}, "blackboard": 1}"#,
            "validation_error",
            "$.blackboard",
        ),
    ] {
        let problem = &parse(text).unwrap_err()[0];
        assert_eq!((problem.code, problem.path.as_str()), (code, path));
    }
}

#[test]
fn a_syntax_error_shows_its_line() {
    for (text, cause) in [
        ("{\n// why\n}", r#"line 2 column 1, which reads "// why""#),
        (r#"{"a": 1,}"#, "trailing comma"),
    ] {
        let problem = &parse(text).unwrap_err()[0];
        assert!(problem.message.contains(cause), "{problem:?}");
    }
}

#[test]
fn size_limits_are_exact() {
    assert!(problems(nested(MAX_DEPTH, wait(1))).is_empty());
    assert!(problems(group("Sequence", vec![wait(1); MAX_NODES - 1])).is_empty());
    for (root, cause) in [
        (nested(MAX_DEPTH + 1, wait(1)), "64 levels"),
        (group("Sequence", vec![wait(1); MAX_NODES]), "10000 nodes"),
    ] {
        assert!(matches!(problems(root).as_slice(), [only] if only.contains(cause)));
    }
    let very_deep = format!(
        r#"{{"tree": {}{}}}"#,
        r#"{"children": ["#.repeat(50_000),
        "]}".repeat(50_000)
    );
    assert!(
        parse(&very_deep).unwrap_err()[0]
            .message
            .contains("64 levels")
    );
    assert_eq!(
        problems(group("Sequence", vec![json!(0); 5_000])).len(),
        100
    );
}

#[test]
fn brackets_in_strings_are_not_nesting() {
    let message = format!("\\\"{}", "[".repeat(400));
    assert!(problems(node("Log", [wait(1)], json!({"message": message}))).is_empty());
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn a_corrupted_file_is_either_rejected_with_a_problem_or_can_be_ticked(
        at: prop::sample::Index,
        removed in 0..9usize,
        inserted in r#"[\]\[{}":,0-9a-z\\-]{0,3}"#,
    ) {
        let root = group(
            "Fallback",
            [
                retry(2, action("spoil")),
                group("Inverter", [wait(2)]),
                subtree("main"),
            ],
        );
        let whole = json!({"blackboard": {"a": 1}, "tree": root}).to_string();
        let at = at.index(whole.len());
        let text = format!(
            "{}{inserted}{}",
            &whole[..at],
            &whole[whole.len().min(at + removed)..]
        );
        match parse(&text) {
            Ok(tree) => {
                prop_assert_eq!(tree.source, serde_json::from_str::<Value>(&text).unwrap());
                let mut trees = TestTrees::default().with_file("main", &text);
                let status = trees.tick(json!({})).status;
                prop_assert_eq!(status == Status::Running, !trees.state.0.is_empty());
            }
            Err(problems) => prop_assert!(!problems.is_empty()),
        }
    }
}
