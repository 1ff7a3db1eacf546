//! What `run`, `plan` and `amend` ask on a terminal.

use super::agents::*;
use super::*;

const GOAL: &str = "limit each key to ten requests a second";
const PLAN_PROMPT: &str = "[s]top?";

#[test]
fn keys_typed_before_the_plan_appeared_do_not_accept_it() {
    let f = Agents {
        planner: r#"until [ -e "$NOTES/typed" ]; do sleep 0.05; done; cat "$NOTES/plan""#,
        ..Default::default()
    }
    .hire();
    let words = "Keep **every** count in memory, and forget it when its window has passed, so that \
                 an idle key costs nothing.";
    let plan = PLAN.replace("Keep it in memory.", words);
    f.write(&f.dir, &[("notes/plan", &plan)]);
    let mut terminal = Terminal::start(f.command(&["run", GOAL]));
    terminal.answer("Base: main", "g");
    terminal.read_until("g\r\n");
    f.write(&f.dir, &[("notes/typed", "")]);
    terminal.read_until("Rate limiting");
    insta::assert_snapshot!(terminal.answer(PLAN_PROMPT, "s"));
    assert_eq!(saved_plan(&terminal.read_until("`.")), plan);
    assert_eq!((terminal.exit_code(), dag_ids(&f)), (1, vec![]));
}

#[test]
fn an_edited_plan_is_accepted_only_when_it_is_valid() {
    let f = Agents::default().hire();
    // The first edit breaks the plan, and the second one fixes it.
    let edit = r#"sed 's/After: shop/After: docs/; s/After: store/After: shop/' "$1" > "$1.new" && mv "$1.new" "$1""#;
    f.write(&f.dir, &[("editor", edit)]);
    let mut plan = f.command(&["plan", GOAL]);
    plan.env("EDITOR", format!("sh {}", f.dir.join("editor").display()));
    let mut terminal = Terminal::start(plan);
    for choice in ["e", "g", "e", "g"] {
        terminal.answer(PLAN_PROMPT, choice);
    }
    assert_eq!(terminal.exit_code(), 0);
    assert_eq!(
        task_of(&f, "rate-limiting-2")["depends_on"],
        json!(["rate-limiting-docs"])
    );
}

#[test]
fn an_answer_and_a_sentence_go_to_the_planner_and_join_the_users_words() {
    let f = Agents {
        planner: r#"[ $ATTEMPT = 1 ] && echo '{"question": "Per what?"}' || cat "$NOTES/plan""#,
        ..Default::default()
    }
    .hire();
    let mut terminal = Terminal::start(f.command(&["run", GOAL, "--attempts", "1"]));
    terminal.answer("Per what?", "Per API key");
    terminal.answer(PLAN_PROMPT, "og");
    terminal.answer(PLAN_PROMPT, "go with 503 instead");
    terminal.answer(PLAN_PROMPT, "g");
    assert_eq!((terminal.exit_code(), starts(&f)), (0, [3, 3, 1]));
    assert!(note(&f, "planner-3").contains("## Task 2: Answer 429"));
    for briefing in ["planner-3", "worker-1", "final-1"].map(|name| note(&f, name)) {
        assert!(
            briefing.contains("Asked: Per what?\nAnswered: Per API key")
                && briefing.contains("go with 503 instead"),
            "{briefing}"
        );
    }
}

#[test]
fn rejecting_a_revised_plan_withdraws_the_amendment() {
    let f = Agents::default().hire();
    f.cli_ok(&["plan", GOAL]);
    f.write(&f.dir, &[("notes/plan", &PLAN.replace("docs:", "guide:"))]);
    let mut terminal = Terminal::start(f.command(&["amend", "write a guide instead"]));
    let shown = terminal.answer(PLAN_PROMPT, "s");
    for change in ["Answer 429 (unchanged)", "(new)", "(will be cancelled)"] {
        assert!(shown.contains(change), "{shown}");
    }
    assert_eq!(terminal.exit_code(), 1);
    f.cli_ok(&["run"]);
    assert_eq!(starts(&f), [2, 3, 1]);
    assert!(!note(&f, "final-1").contains("a guide"));
}

#[test]
fn a_narrow_terminal_shows_the_part_of_each_id_that_tells_the_tasks_apart() {
    let f = Agents::default().hire();
    let dag = "limit-the-requests-of-each-key";
    let plan = f.command(&["plan", "--plan", "../notes/plan", "--dag", dag]);
    let shown = Terminal::start_with_size(plan, 60, 24).read_until("Run it with");
    for text in ["  store  ", "  docs  ", "after store"] {
        assert!(shown.contains(text), "{shown}");
    }
}

/// Creates a project in which the first worker of the task `store` asks a question.
fn project_with_question() -> Fixture {
    let worker = format!(
        r#"if [ $TASK = rate-limiting-store ] && mkdir "$NOTES/asked"
then echo '{{"question": "Which window?"}}'; else {WRITE}; fi"#
    );
    Agents {
        worker: &worker,
        ..Default::default()
    }
    .hire()
}

#[test]
fn a_workers_question_is_asked_while_other_tasks_go_on() {
    let f = project_with_question();
    let mut terminal = Terminal::start(f.command(&["run", GOAL, "--yes", "--jobs", "1"]));
    terminal.read_until("Type your answer");
    wait_until("the other task lands", || {
        task_of(&f, "rate-limiting-docs")["state"] == "done"
    });
    terminal.type_line("One minute");
    assert!(!terminal.read_until("One minute").contains("landed"));
    terminal.read_until("landed        rate-limiting-docs");
    assert_eq!(terminal.exit_code(), 0);
    assert!(note(&f, "worker-3").contains("One minute"));
}

#[test]
fn a_question_can_be_left_for_later_or_answered_elsewhere() {
    let f = project_with_question();
    let mut terminal = Terminal::start(f.command(&["run", GOAL, "--yes"]));
    terminal.answer("Type your answer", "");
    assert_eq!(terminal.exit_code(), 3);

    let mut terminal = Terminal::start(f.command(&["run"]));
    terminal.read_until("Which window?");
    f.cli_ok(&["task", "answer", "store", "One minute"]);
    assert_eq!(terminal.exit_code(), 0);
}
