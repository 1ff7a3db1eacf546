//! `agentflow task …` and `agentflow dag …`.

use super::*;

#[test]
fn a_person_steers_a_dag_to_its_merge() {
    let f = Fixture::with_project(&[task("a", &[]), task("b", &[]), task("c", &["b"])]);
    let worktree = f.ready_for_review("a", &[("a.txt", "rough\n")]);
    let mut text = transcript(
        &f,
        &[
            &["task", "rework", "a", "-m", "Polish it."],
            &["task", "pass", "c"],
        ],
    );
    assert_eq!(f.transition("a", "resume")["state"], "executing");
    f.commit(&worktree, &[("a.txt", "polished\n")]);
    text += &transcript(&f, &[&["task", "edit", "a", "--done-when", "it shines"]]);
    f.submit("a");
    f.call(
        "task_ask",
        json!({"task_id": "b", "question": "Which <zone>?"}),
    );
    text += &transcript(
        &f,
        &[
            &["task", "pass", "a"],
            &["dag", "report"],
            &["dag", "merge"],
            &["task", "answer", "b", "UTC"],
            &["task", "add", "One more", "--after", "a,c"],
            &["task", "cancel", "d-one-more"],
            &["task", "cancel", "b"],
            &["task", "edit", "c", "--after", "none", "--worker", "writer"],
            &["task", "retry", "c"],
            &["task", "cancel", "c"],
            &["task", "logs", "a"],
            &["dag", "sync"],
            &["dag", "diff"],
            &["dag", "merge", "--squash"],
            &["dag", "merge", "d"],
            &["dag", "close", "d"],
            &["task", "add", "Too late"],
        ],
    );
    insta::assert_snapshot!(text);
}

#[test]
fn each_command_prints_the_tools_reply_as_json() {
    let f = Fixture::with_project(&[task("a", &[])]);
    let json = |args: &[&str]| {
        serde_json::from_str::<Value>(&f.cli_ok(&[args, &["--json"]].concat())).unwrap()
    };
    assert_eq!(
        json(&["task", "add", "More", "--id", "b"]),
        task_of(&f, "b")
    );
    assert_eq!(
        json(&["task", "edit", "b", "--priority", "-2"])["priority"],
        -2
    );
    assert_eq!(json(&["task", "cancel", "b"])["state"], "cancelled");
    f.ready_for_review("a", &[("a.txt", "a\n")]);
    assert_eq!(json(&["task", "pass", "a"])["landing"]["status"], "landed");
    assert_eq!(json(&["task", "logs", "a"])["attempts"], json!([]));
    assert_eq!(
        json(&["dag", "diff"]),
        f.call("dag_diff", json!({"dag_id": "d"}))
    );
    assert_eq!(
        json(&["dag", "report"]),
        f.call("dag_report", json!({"dag_id": "d", "markdown": true}))
    );
    assert_eq!(
        json(&["dag", "sync"])["commit"],
        json(&["dag", "merge"])["commit"]
    );
    assert_eq!(json(&["dag", "close", "d"])["id"], "d");
}

#[test]
fn a_refusal_for_a_person_names_no_tool_and_does_not_say_ask_the_user() {
    let f = Fixture::with_project(&[
        task("done", &[]),
        task("new", &[]),
        task("late", &["new"]),
        task("seen", &[]),
    ]);
    f.deliver("done");
    f.ready_for_review("seen", &[("README.md", "theirs\n")]);
    f.call("task_claim", json!({"role": "reviewer"}));
    f.call(
        "dag_create",
        json!({"dag_id": "empty", "title": "Empty", "branch": "feat/empty"}),
    );
    let mut refusals = vec![
        "task add More",
        "task add More --dag nope",
        "task add More --dag d --id new",
        "task add More --dag d --after nope",
        "task add More --dag empty --after new",
        "task edit new --after late",
        "task edit new",
        "task answer new Yes",
        "task revert new",
        "dag merge d",
        "dag merge empty",
        "dag diff d --path ../x",
        "dag report --project nope",
    ]
    .into_iter()
    .map(String::from)
    .collect::<Vec<_>>();
    refusals.extend(
        ["pass", "rework", "cancel", "retry", "edit"].map(|verb| format!("task {verb} done")),
    );
    refusals.extend(["task pass new", "task rework new", "task pass nope"].map(String::from));
    let agents_words =
        regex_lite::Regex::new(r"(?i)\b[a-z]+_[a-z_]+\b|the user|the call|\{").unwrap();
    for line in refusals {
        let run = f.cli(&line.split(' ').collect::<Vec<_>>());
        let hint = run.stderr.split_once("hint: ").map(|(_, hint)| hint);
        assert!(
            run.code == 1 && hint.is_some_and(|hint| !agents_words.is_match(hint)),
            "{line}: {run:?}"
        );
    }
}

#[test]
fn the_editor_changes_only_what_was_edited() {
    let f = Fixture::with_project(&[task("a", &[]), task("b", &[])]);
    let description = "Keep this.\nAfter: lunch\n## Task 9: not one\n";
    f.call(
        "task_update",
        json!({"task_id": "b", "description": description, "acceptance_criteria": ["two\nlines"]}),
    );
    let edit = |script: &str| {
        f.write(
            &f.dir,
            &[(
                "editor",
                &format!("sed '{script}' \"$1\" > \"$1.new\" && mv \"$1.new\" \"$1\""),
            )],
        );
        Run::of(
            f.command(&["task", "edit", "b"])
                .env("EDITOR", format!("sh {}/editor", f.dir.display())),
        )
    };
    edit("s/^After: none/After: a/; s/Task b$/Better/").ok();
    let task = task_of(&f, "b");
    assert_eq!(
        [&task["title"], &task["depends_on"][0], &task["description"]],
        ["Better", "a", description]
    );
    assert_eq!(task["acceptance_criteria"][0], "two\nlines");
    edit("s/Keep/Mind/").ok();
    assert_eq!(
        task_of(&f, "b")["description"],
        description.replace("Keep", "Mind").trim_end()
    );

    let refused = edit("s/^After: .a./After: nope/");
    let kept = refused
        .stderr
        .split_once("kept in ")
        .unwrap()
        .1
        .split_once(".\n")
        .unwrap()
        .0;
    assert!(
        refused.code == 1 && std::fs::read_to_string(kept).unwrap().contains("nope"),
        "{refused:?}"
    );
}

#[test]
fn a_revert_that_applies_is_submitted_and_one_that_does_not_is_left_to_a_worker() {
    for strategy in ["merge", "squash"] {
        let f = Fixture::with_project(&[task("a", &[]), task("b", &[]), task("c", &[])]);
        f.configure(&format!("[review]\nstrategy = \"{strategy}\"\n"));
        f.commit(f.start("a"), &[("first.txt", "1\n")]);
        f.deliver("b");
        f.submit("a");
        f.transition("a", "pass");
        f.ready_for_review("c", &[("b.txt", "built on\n")]);
        f.transition("c", "pass");

        f.cli_ok(&["task", "revert", "a"]);
        f.cli_ok(&["task", "revert", "a"]);
        assert!(f.cli(&["task", "revert", "b"]).stderr.contains("b.txt"));
        assert_eq!(task_ids(&f), ["a", "b", "c", "revert-a", "revert-b"]);
        assert_eq!(
            [f.state("revert-a"), f.state("revert-b")],
            ["review_pending", "assigned"]
        );
        f.cli_ok(&["task", "pass", "revert-a"]);
        assert_eq!(f.files("feat/d"), ["README.md", "agentflow.toml", "b.txt"]);
    }
}

#[test]
fn a_revert_that_fails_the_checks_is_left_to_a_worker_with_the_reason() {
    let f = Fixture::with_project(&[task("a", &[]), task("b", &[])]);
    let check = f.script(
        "check",
        "test ! -e b.txt || test -e a.txt || { echo b needs a; exit 1; }",
    );
    f.configure(&format!(
        "[operations.test]\nrun = {check}\n[review]\nchecks = [\"test\"]\n"
    ));
    f.deliver("a");
    f.deliver("b");
    f.cli_ok(&["task", "revert", "a"]);
    assert!(
        f.call("task_claim", json!({}))["briefing"]
            .as_str()
            .unwrap()
            .contains("b needs a")
    );
}
