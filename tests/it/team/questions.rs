//! A worker's questions, a person's answers, and the journal that records them.

use super::*;

fn log(f: &Fixture) -> Vec<Value> {
    let text = f.cli_ok(&["log", "--json"]);
    let values = serde_json::Deserializer::from_str(&text)
        .into_iter::<Value>()
        .map(Result::unwrap);
    values
        .flat_map(|value| value.as_array().cloned().unwrap_or_else(|| vec![value]))
        .collect()
}

#[test]
fn a_question_keeps_the_work_and_its_answer_reaches_the_next_agent() {
    let f = Fixture::with_project(&[task("a", &[])]);
    let place = worktree(&claim(&f, "w1"));
    f.write(&place, &[("draft.txt", "half")]);
    let ask = |agent: &str, question: &str| json!({"task_id": "a", "agent_id": agent, "question": question});
    f.refused("invalid_argument", "task_ask", ask("w1", " "));
    f.refused("superseded", "task_ask", ask("w2", "Which colour?"));
    f.refused(
        "invalid_transition",
        "task_answer",
        json!({"task_id": "a", "answer": "Blue."}),
    );
    for _repeat in 0..2 {
        f.call("task_ask", ask("w1", "Which colour?"));
    }
    assert_eq!(claim(&f, "w2")["reason"], "needs_person");
    let item = &f.call("project_blockers", json!({}))["needs"][0];
    assert_eq!(
        [&item["kind"], &item["detail"]],
        ["question", "Which colour?"]
    );

    f.call("task_answer", json!({"task_id": "a", "answer": "Blue."}));
    let next = claim(&f, "w2");
    assert!(
        briefing(&next).contains("Which colour?") && briefing(&next).contains("Blue."),
        "{next}"
    );
    assert_eq!(
        std::fs::read_to_string(worktree(&next).join("draft.txt")).unwrap(),
        "half"
    );
    f.refused("superseded", "task_transition", by("w1", "submit", "a"));
}

#[test]
fn the_journal_says_what_happened_and_who_did_it() {
    let f = Fixture::with_project(&[task("a", &[])]);
    claim(&f, "w");
    f.call(
        "task_ask",
        json!({"task_id": "a", "agent_id": "w", "question": "Which colour?"}),
    );
    f.call("task_answer", json!({"task_id": "a", "answer": "Blue."}));
    f.write(worktree(&claim(&f, "w")), &[("a.txt", "blue")]);
    let mut submit = by("w", "submit", "a");
    submit["metadata"] = json!({"actor": "somebody else"});
    f.call("task_transition", submit);
    f.call("task_transition", by("r", "pass", "a"));
    f.cli_ok(&["dag", "merge", "d"]);

    let log = log(&f);
    let who = |action: &str| {
        let entry = log
            .iter()
            .find(|entry| entry["action"] == action)
            .unwrap_or_else(|| panic!("{action}: {log:?}"));
        (
            entry["actor_kind"].as_str().unwrap(),
            entry["actor"].as_str().unwrap(),
        )
    };
    assert_eq!(
        [who("asked"), who("submitted"), who("passed")],
        [("agent", "w"), ("agent", "w"), ("agent", "r")]
    );
    who("answered");
    assert_eq!(who("merged").0, "person");
}
