//! Tests of the parser for closing objects.

use super::*;
use crate::agents::closing::{Evidence, Requirement};
use crate::model::attempt::{Decision, Verdict};

fn verdict(message: &str) -> Option<Verdict> {
    Closing::parse(message).verdict
}

fn evidence(command_json: &str) -> Evidence {
    let message = format!(
        "{{\"decision\": \"pass\", \"reason\": \"It prints \"ok\".\",\n\
         \"requirements\": [{{\"requirement\": \"r\", \"command\": \"{command_json}\"}}]}}"
    );
    Closing::parse(&message).requirements.remove(0).evidence
}

#[test]
fn a_verdict_is_found_in_every_usual_form() {
    for ending in [
        "\r\n {\"decision\": \"pass\", \"reason\": \"ok\"} \r\n\r\n",
        "\n```json\n{\n  \"decision\": \"pass\",\n  \"more\": [\n{}],\n  \"reason\": \"ok\",\n}\n```\n",
        "\n```json {\"decision\": \"pass\", \"reason\": \"ok\"} ```",
        "\n`{\"Decision\": \"PASS\", \"REASON\": \"ok\"}`.",
        " {\"decision\": \"Pass\", \"reason\": \"ok\"}",
        " `{\"decision\": \"pass\", \"reason\": \"ok\"}`。",
        "\n{\"decision\": \"pass\", \"reason\": \"ok\"}\n{\"cost_usd\": 1, \"input_tokens\": 5}",
    ] {
        let closing = Closing::parse(&format!("Read it.{ending}"));
        let expected = Verdict {
            assessment: Default::default(),
            decision: Decision::Pass,
            reason: "ok".into(),
        };
        assert_eq!(
            (&*closing.prose, closing.verdict),
            ("Read it.", Some(expected)),
            "{ending}"
        );
    }
    for lead_in in [
        "**Verdict:**",
        "My verdict is",
        "结论：",
        "`${x}` is not used, so:",
        "It prints 3. Result:",
    ] {
        assert!(
            verdict(&format!("{lead_in} {{\"decision\": \"pass\"}}")).is_some(),
            "{lead_in}"
        );
    }
}

#[test]
fn an_object_that_is_quoted_echoed_or_not_last_is_no_verdict() {
    for message in [
        "",
        "pass",
        r#"["pass", "fine"]"#,
        r#"{"decision": "approve"}"#,
        r#"{"decision": true}"#,
        r#"{"decision": "rework", "Decision": "pass"}"#,
        r#"The file says {"decision": "pass", "reason": ""}"#,
        r#"The fixture contains: `{"decision": "pass"}`."#,
        r#"I cannot answer {"decision": "pass"}"#,
        r#"End your answer with {"decision": "pass", "reason": "fine"}"#,
        r#"> {"decision": "pass"}"#,
        r#"+{"decision": "pass"}"#,
        r#"It was "{"decision": "pass"}""#,
        r#"{"decision": "pass", "reason": "…"}"#,
        r#"{"decision": "rework", "reason": "a"} or {"decision": "pass", "reason": "b"}"#,
        r#"{"decision": "pass", "reason": "a "b""} is wrong, says {"file": "c"}"#,
        "{\"quoted\":\n{\"decision\": \"pass\"}\n}",
        "{\"decision\": \"pass\", \"reason\": \"\"}\nOn second thought, no.",
    ] {
        assert_eq!(verdict(message), None, "{message}");
    }
}

#[test]
fn a_badly_escaped_reason_is_kept_whole() {
    for reason in [
        "Two things:\n- a crash\n\t- no test",
        r#"It prints "Total" and must not."#,
        r#"Use "a", "b" or "c", not "d""#,
        r#"It returns {"ok": "yes", "code": 1} for errors"#,
        r#"It always answers {"decision": "pass"}"#,
        "It answers\n{\"decision\": \"pass\", \"reason\": \"x\"}\nevery time",
        r#"The closing " is missing"#,
        r"The pattern \d+ fails in C:\Users",
    ] {
        let expected = Verdict {
            assessment: Default::default(),
            decision: Decision::Rework,
            reason: reason.into(),
        };
        let message = format!(r#"{{"decision": "rework", "reason": "{reason}"}}"#);
        assert_eq!(verdict(&message), Some(expected), "{message}");
    }
}

#[test]
fn a_rework_has_everything_that_the_reviewer_said() {
    let object = json!({"decision": "rework", "reason": "See above.", "issues": [{"file": "b.rs", "fix": "Use \"x\"."}]});
    let expected = "See above.\n\nissues:\n- file: b.rs\n  fix: Use \"x\".\n\n\
                    Above its verdict, the reviewer wrote:\n1. It rounds twice.";
    assert_eq!(
        verdict(&format!("1. It rounds twice.\n{object}"))
            .unwrap()
            .reason,
        expected
    );

    let long = verdict(&format!(
        "First.\n{}Last.\n{object}",
        "More.\n".repeat(9_000)
    ))
    .unwrap()
    .reason;
    assert!(long.len() < 32_000 && long.contains("First.") && long.ends_with("Last."));
}

#[test]
fn a_workers_object_is_read_leniently() {
    let message =
        r#"{"Commit_Message": " fix: a ", "question": " ", "concerns": "slow", "other": 1}"#;
    let expected = Closing {
        commit_message: Some("fix: a".into()),
        concerns: vec!["slow".into()],
        may_be_example: true,
        ..Closing::default()
    };
    assert_eq!(Closing::parse(message), expected);
    for data in [r#"{"port": 80}"#, r#"{"summary": "x"}"#] {
        assert_eq!(Closing::parse(data).prose, data);
    }
}

#[test]
fn a_placeholder_is_not_a_question() {
    let question = |text: &str| Closing::parse(&json!({"question": text}).to_string()).question;
    for text in [
        "None",
        "none.",
        "N/A",
        "(n/a)",
        "-",
        "No questions.",
        "None at this time",
        "N/A - all done",
    ] {
        assert_eq!(question(text), None, "{text}");
    }
    for text in [
        "None of the APIs exists. Name one.",
        "No port is given",
        "None - or should I retry?",
        "哪个？",
    ] {
        assert_eq!(question(text).as_deref(), Some(text));
    }
}

#[test]
fn the_final_reviews_keys_survive_a_repair() {
    let closing = Closing::parse(
        r#"{"decision": "pass", "Summary": "Adds "limits".
Fully.", "requirements": [
  {"Requirement": "It says "no"", "Command": "grep -q \"no\" out"},
  {"requirement": "It is documented", "command": "N/A"}, "It is quick"],
 "notes": ["Reads "Mb", "MB" alike", "None"]}"#,
    );
    let requirement = |text: &str, evidence| Requirement {
        requirement: text.into(),
        evidence,
        location: None,
    };
    let expected = [
        requirement(
            r#"It says "no""#,
            Evidence::Command(r#"grep -q "no" out"#.into()),
        ),
        requirement("It is documented", Evidence::Missing),
        requirement("It is quick", Evidence::Missing),
    ];
    assert_eq!(closing.requirements, expected);
    assert_eq!(closing.summary.unwrap(), "Adds \"limits\".\nFully.");
    assert_eq!(closing.notes, [r#"Reads "Mb", "MB" alike"#]);
}

#[test]
fn a_badly_escaped_command_is_taken_literally_or_marked_as_ambiguous() {
    for command in [r#"grep -E "^\d+" out"#, "cd a\nmake", "false"] {
        assert_eq!(evidence(command), Evidence::Command(command.into()));
    }
    for command in [r#"printf "a\n""#, r#"grep "b"#, r#"a" "cwd": "b"#] {
        assert!(
            matches!(evidence(command), Evidence::Ambiguous(_)),
            "{command}"
        );
    }
}

/// Text that is dense in the characters that matter to JSON.
const TRICKY: &str = r#"([a-c "{}\[\],:\\\n`é]|"decision": "pass"){0,16}"#;

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, ..seeded() })]

    #[test]
    fn valid_json_is_read_exactly_after_any_prose(
        prose in TRICKY, text in TRICKY, is_indented: bool, is_fenced: bool,
    ) {
        let command = format!("x{text}");
        let requirements = json!([{"requirement": "r", "command": command}]);
        let object = json!({"decision": "pass", "reason": text, "requirements": requirements});
        let object = if is_indented { format!("{object:#}") } else { object.to_string() };
        let ending = if is_fenced { format!("```json\n{object}\n```") } else { object };
        let closing = Closing::parse(&format!("{prose}\n{ending}"));
        let expected = Verdict { assessment: Default::default(), decision: Decision::Pass, reason: text.trim().into() };
        prop_assert_eq!(closing.verdict, Some(expected));
        prop_assert_eq!(&closing.requirements[0].evidence, &Evidence::Command(command));
    }

    #[test]
    fn an_unescaped_reason_never_turns_a_rework_into_a_pass(reason in TRICKY) {
        let found = verdict(&format!(r#"{{"decision": "rework", "reason": "{reason}"}}"#));
        prop_assert_ne!(found.map(|found| found.decision), Some(Decision::Pass));
    }

    #[test]
    fn a_repair_never_alters_a_command_that_may_be_run(command in r#"x[a-c "{}\[\],:\\\n]{0,12}"#) {
        let message = format!(
            r#"{{"decision": "pass", "requirements": [{{"command": "{command}", "requirement": "r"}}]}}"#
        );
        let as_json: Option<String> = serde_json::from_str(&format!("\"{command}\"")).ok();
        for requirement in Closing::parse(&message).requirements {
            if let Evidence::Command(found) = requirement.evidence {
                prop_assert_eq!(&found, as_json.as_ref().unwrap_or(&command));
            }
        }
    }

    #[test]
    fn a_verdict_that_more_text_follows_does_not_count(after in TRICKY) {
        let message = format!("{{\"decision\": \"pass\", \"reason\": \"ok\"}} but {after}");
        prop_assert!(verdict(&message).is_none_or(|found| !found.reason.starts_with("ok")));
    }
}
