//! Tests for parsing plans, for extracting them from a planner's reply, and for writing tasks back
//! as Markdown.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::model::slug;

const PLAN: &str = "# Rate limiting

Keep it in memory.

## Task store: Count requests
Files: src/limit.rs, tests/limit.rs
After: none

Use a ring.

Done when:
- a count resets

## Task 2: Answer 429
After: store
Worker: backend
";

/// Parses a task whose heading is followed by `body`, in a plan that also has the tasks `a`, `b`
/// and `1`.
#[track_caller]
fn task(body: &str) -> PlannedTask {
    let plan = Plan::parse(&format!(
        "# P\n## Task a: A\n## Task b: B\n## Task 1: One\n## Task t: T\n{body}"
    ));
    plan.unwrap().tasks.remove(3)
}

/// Returns the code, the message and the hint of the error for an invalid plan.
#[track_caller]
fn refusal(text: &str) -> String {
    let error = Plan::parse(text).unwrap_err();
    format!(
        "{}: {} {}",
        error.code,
        error.message,
        error.hint_for(crate::error::Audience::Person)
    )
}

#[test]
fn a_plan_gives_its_goal_and_tasks() {
    let plan = Plan::parse(PLAN).unwrap();
    assert_eq!(
        [&plan.title, &plan.goal],
        ["Rate limiting", "# Rate limiting\n\nKeep it in memory."]
    );
    let store = PlannedTask {
        line: 5,
        id: "store".into(),
        title: "Count requests".into(),
        description: "Use a ring.".into(),
        files: vec!["src/limit.rs".into(), "tests/limit.rs".into()],
        criteria: vec!["a count resets".into()],
        ..PlannedTask::default()
    };
    let after = vec!["store".into()];
    let worker = Some("backend".into());
    let answer = PlannedTask {
        line: 14,
        id: "2".into(),
        title: "Answer 429".into(),
        after,
        worker,
        ..Default::default()
    };
    assert_eq!((plan.tasks, plan.warnings), (vec![store, answer], vec![]));
}

#[test]
fn line_ends_and_a_byte_order_mark_change_nothing() {
    for saved in [
        PLAN.replace('\n', "\r\n"),
        PLAN.replace('\n', "\r"),
        format!("\u{FEFF}{PLAN}"),
    ] {
        assert_eq!(Plan::parse(&saved).unwrap(), Plan::parse(PLAN).unwrap());
    }
}

#[test]
fn a_heading_may_be_written_in_many_ways() {
    for heading in [
        "# Task x: Do it",
        "###### TASK `x`: Do it ##",
        "## **Task x: Do it**",
        "## **Task x:** Do it",
        "## **task x**: **Do it**",
        "##\u{A0}Task\u{A0}x ：Do it",
        "Task x: Do it\n=====",
        "<details>\n## Task x: Do it",
        "- an item\n  ## Task x: Do it",
    ] {
        let plan = Plan::parse(heading).unwrap();
        assert_eq!(
            [
                &plan.tasks[0].id,
                &plan.tasks[0].title,
                &plan.tasks[0].description
            ],
            ["x", "Do it", ""],
            "{heading}"
        );
    }
}

#[test]
fn what_only_looks_like_a_task_is_text_and_gives_a_warning() {
    for body in [
        "```\n## Task x: Do it\n```",
        "~~~md\n## Task x: Do it",
        "\n    ## Task x: Do it",
        "<!--\n## Task x: Do it\n-->",
        "\n## Task x - Do it",
        "\n##Task x: Do it",
        "\n**Task x: Do it**",
    ] {
        let plan = Plan::parse(&format!("## Task a: A\n{body}")).unwrap();
        assert!(
            plan.tasks.len() == 1 && plan.tasks[0].description.contains("Do it"),
            "{body}"
        );
        assert!(
            plan.warnings.len() == 1 && plan.warnings[0].contains("line 3"),
            "{body}: {:?}",
            plan.warnings
        );
    }
    assert_eq!(
        Plan::parse("# P\n## Tasks\n## Task list\n### Task a: A")
            .unwrap()
            .warnings,
        [""; 0]
    );
}

#[test]
fn dependencies_may_be_written_in_many_ways() {
    for body in [
        "After: a, 1",
        "**After:** `a`, `1`",
        "**DEPENDS ON**: Task a and Task 1.",
        "- __After:__ a (its types, mostly), #1",
        "* depends on: a 1 a",
        "After:\n- a\n- `1`\n\n- b",
        "After:\n\n1. a\n2. 1",
        "- After:\n  - a\n  - 1\n- b",
        "After: a,\n1\n- b",
        "After: a\nAfter: 1\n```\nAfter: b\n```",
    ] {
        assert_eq!(task(body).after, ["a", "1"], "{body}");
    }
    for body in [
        "After: None",
        "After: `none`",
        "After: none (it is first)",
        "After:\n- NONE",
    ] {
        assert_eq!(task(body).after, [""; 0], "{body}");
    }
}

/// Parses a plan with the tasks 1 to 4, the last of which has `body`.
fn numbered(body: &str) -> Result<Plan> {
    Plan::parse(&format!(
        "# P\n### Task 1: A\n### Task 2: B\n### Task 3: C\n### Task 4: D\n{body}"
    ))
}

#[test]
fn dependencies_take_other_labels_ranges_and_trailing_words() {
    for (body, expected) in [
        ("**Dependencies:** Task 2", "2"),
        ("- **Blocked By:** TASK-2", "2"),
        ("#### Dependencies\n- Task 1: A\n- Task 3 (C)", "13"),
        ("Dependencies: Tasks 1-3", "123"),
        ("After: Tasks 1–2 complete, 3", "123"),
        ("After: Task 1 through Task 3 are merged", "123"),
        ("After: 2 to 3", "23"),
        ("Blocked by: 1 through 3 must be done", "123"),
        ("After: `1` - `3`", "123"),
        ("After: All previous tasks (1-3)", "123"),
        ("After: all of the tasks 1-2", "12"),
        ("After: Task 1 being merged and tested.", "1"),
        ("After: Task 1 merged, Task 3 green", "13"),
        ("After: 1 - 3 needs nothing from it", "1"),
        ("After: completion of [Task 2](#task-2)", "2"),
        ("After: Task 1 + Task 2's schema", "12"),
        ("Dependencies: None. It can start at once", ""),
        ("Blocked by: nothing", ""),
    ] {
        let plan = numbered(body).unwrap();
        assert_eq!(plan.tasks[3].after.concat(), expected, "{body}");
        assert_eq!(plan.tasks[1].after, [""; 0], "{body}");
        assert_eq!(plan.warnings, [""; 0], "{body}");
    }
}

#[test]
fn a_reference_to_no_task_is_refused() {
    for body in [
        "After: Tasks 1-9",
        "After: 3-1",
        "After: 1 to 9",
        "After: 1 9",
        "After: 1, two",
        "After: Task 1 merged, Task 9 merged",
        "Dependencies: Task 9",
        "Blocked by: the legal review",
    ] {
        let message = numbered(body).unwrap_err().message;
        assert!(message.starts_with("Line 6"), "{body}: {message}");
    }
    let shuffled = "# Task 1: A\n# Task 3: C\n# Task 2: B\n# Task 4: D\nAfter: 1-3";
    assert!(refusal(shuffled).contains("Line 5"));
}

#[test]
fn words_that_look_like_a_dependency_give_a_warning() {
    for body in [
        "**Requires:** Task 2",
        "Prerequisites:\n- 1, 2",
        "Size: S | Depends on: 2",
        "This depends on Task 2 being done.",
        "After: Task 1 but not before Task 3",
        "After: none, except that Task 3 helps",
        "Dependencies: serde, tokio",
        "### Dependencies\n- Task 2 needs Task 1",
    ] {
        let warnings = numbered(body).unwrap().warnings;
        assert!(
            warnings.len() == 1 && warnings[0].contains("do not make the task wait"),
            "{body}: {warnings:?}"
        );
    }
    assert_eq!(
        task("Dependencies:\n- serde").description,
        "Dependencies:\n- serde"
    );
    let plain = "Requires: a database\nIt depends on the locale.\n```\nNeeds: Task 1\n```";
    assert_eq!(numbered(plain).unwrap().warnings, [""; 0]);
}

#[test]
fn a_higher_heading_ends_a_task_and_what_follows_joins_the_goal() {
    let plan = Plan::parse(
        "# P\n## Phase 1\n### Task 1: A\n#### Steps\n```sh\n# comment\n```\nCommit.\n---\n\
         ## Phase 2\nLater.\n### Task 2: B\nDo it.\n\n## Acceptance criteria\n- all is well",
    )
    .unwrap();
    assert_eq!(
        plan.goal,
        "# P\n## Phase 1\n\n## Phase 2\nLater.\n\n## Acceptance criteria\n- all is well"
    );
    assert_eq!(
        [&plan.tasks[0].description, &plan.tasks[1].description],
        ["#### Steps\n```sh\n# comment\n```\nCommit.", "Do it."]
    );
    assert!(plan.tasks[1].criteria.is_empty() && plan.warnings.is_empty());
    for (body, warning) in [
        ("### Risks", "part of the task above it"),
        ("## Risks\nAfter: 1", "part of the goal"),
    ] {
        assert!(numbered(body).unwrap().warnings[0].contains(warning));
    }
}

#[test]
fn only_a_task_whose_boxes_are_all_ticked_gives_a_warning() {
    let warnings = |body| numbered(body).unwrap().warnings.concat();
    assert!(warnings("- [x] one\nDone when:\n1. [X] two").contains("see line 5"));
    assert_eq!(warnings("- [x] one\n- [ ] two"), "");
    assert_eq!(warnings("```\n- [x] an example\n```"), "");
}

#[test]
fn tasks_run_in_the_order_written_unless_one_says_otherwise() {
    let after = |text| {
        Plan::parse(text)
            .unwrap()
            .tasks
            .into_iter()
            .map(|task| task.after.concat())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        after("# Task a: A\n# Task b: B\n# Task c: C"),
        ["", "a", "b"]
    );
    assert_eq!(
        after("# Task a: A\n# Task b: B\n# Task c: C\nAfter: none"),
        ["", "", ""]
    );
}

#[test]
fn paths_are_taken_from_among_other_words() {
    for body in [
        "Files: src/a.rs, Makefile",
        "Files: src/a.rs:10 (new); Makefile",
        "Files: `src/a.rs` and `Makefile`, which builds it",
        "**Files:**\n- Modify: `src/a.rs:12-40` (add `limit()`)\n- Create: `Makefile`\n\n- `other.rs`",
        "### Files\n\n- Add `Limiter` to `src/a.rs`, calling `tick`\n- Makefile - a new target",
    ] {
        assert_eq!(task(body).files, ["src/a.rs", "Makefile"], "{body}");
    }
    assert_eq!(
        task("Files: docs/my page.md, app/(auth)/a.ts b.ts").files,
        ["docs/my page.md", "app/(auth)/a.ts", "b.ts"]
    );
}

#[test]
fn criteria_end_where_their_list_ends() {
    for body in [
        "Done when:\n- one, and\n  more\n\n\n- two\n\nFiles: a.rs\n- a note",
        "Done when:\n\n1. one,\n\n   and more\n\n2. two\n\n- a note",
        "Done when:\n- [ ] one, and more\n\n- [ ] two\n\n- a note",
        "- a note\n\n**Acceptance Criteria**\n\n- [ ] one, and more\n- [x] two",
        "- Done when:\n  1. one, and\nmore\n  2. two\n- a note\n- Worker: w",
        "Done when: one, and more\nDone when: two\n\n- a note\n\n---\n",
    ] {
        let task = task(body);
        assert_eq!(task.criteria, ["one, and more", "two"], "{body}");
        assert_eq!(task.description, "- a note", "{body}");
    }
    let plan = Plan::parse("# Task a: A\nFiles:\nDone when:\n- After: a restart, counts are kept")
        .unwrap();
    assert_eq!(
        plan.tasks[0].criteria,
        ["After: a restart, counts are kept"]
    );
    assert!(
        plan.warnings[0].contains("line 2") && plan.warnings[1].contains("line 4"),
        "{:?}",
        plan.warnings
    );
}

#[test]
fn an_error_names_its_line() {
    for (from, to, parts) in [
        ("Task 2:", "Task store:", ["Line 14", "line 5"]),
        (
            "After: store",
            "After: stor",
            ["Line 15", "Did you mean \"store\"?"],
        ),
        (
            "After: none",
            "After: 2",
            ["dependency_cycle: Line 7", "store -> 2 -> store"],
        ),
        (
            "After: store",
            "After: 2",
            ["dependency_cycle: Line 15", "2 -> 2"],
        ),
        (" Answer 429", "", ["Line 14", "no title"]),
        ("After: store", "Worker: web", ["Line 16", "\"web\""]),
        ("## Task", "## Step", ["no task", "--goal-file"]),
    ] {
        let message = refusal(&PLAN.replace(from, to));
        assert!(parts.iter().all(|part| message.contains(part)), "{message}");
    }
}

#[test]
fn errors_name_the_exceeded_limit() {
    let tasks = |count: usize| {
        (0..count)
            .map(|n| format!("# Task {n}: T\n"))
            .collect::<String>()
    };
    assert_eq!(
        Plan::parse(&tasks(MAX_TASKS)).unwrap().tasks.len(),
        MAX_TASKS
    );
    assert!(
        refusal(&tasks(MAX_TASKS + 1))
            .contains("limit_exceeded: The plan has 10001 tasks, and the limit is 10,000")
    );
    assert!(refusal(&"x".repeat(MAX_BYTES + 1)).contains("4 MiB"));
}

#[test]
fn the_id_comes_from_the_first_heading() {
    let id = |text: &str| {
        slug(
            &Plan::parse(&format!("{text}\n## Task a: Add it"))
                .unwrap()
                .title,
        )
    };
    assert_eq!(
        id("---\nkind: plan\n---\nIntro\n\n**Rate** limiting: v2!\n===").unwrap(),
        "rate-limiting-v2"
    );
    assert_eq!(id("# 限流 API").unwrap(), "限流-api");
    assert_eq!(id("").unwrap(), "task-a-add-it");
    assert_eq!(id(&format!("# {}", "word ".repeat(99))).unwrap().len(), 39);
    assert_eq!(id("# ???"), None);
}

#[test]
fn the_plan_is_found_in_a_reply() {
    let with_code = "# P\n```sh\nmake\n```\n## Task a: A\n```\n# a comment\n```\n## Task b: B\n```rust\nfn b() {}\n```\n";
    for plan in [PLAN, with_code] {
        for (before, after) in [
            ("", ""),
            ("Here is the plan.\n\n", ""),
            (
                "I ran:\n```\nls\n```\nSo:\n```markdown\n",
                "```\nShall I go on?",
            ),
            ("```\n", "```"),
            ("````md\n", "````\nThen run:\n```\nmake\n```"),
            ("~~~\n", ""),
        ] {
            assert_eq!(
                extract_plan(&format!("{before}{plan}{after}")),
                plan,
                "{before}"
            );
        }
    }
}

/// Generates lines that are, or closely resemble, headings, labels, fences and comments.
fn tricky_line() -> impl Strategy<Value = String> {
    let lead = "( |    |\t|- |1\\. |> |## |\\\\|\\*\\*){0,2}";
    let body = "(Task [ab`]{1,2}[:：]|After:|Dependencies:|# |===|Files:|Done when:|Worker:|```|~~~|---|<!--|-->|)";
    proptest::string::string_regex(&format!("{lead}{body}[ ab数`*,(]{{0,4}}")).unwrap()
}

/// Generates a task, and the positions of the earlier tasks that it depends on.
fn any_task() -> impl Strategy<Value = (PlannedTask, Vec<prop::sample::Index>)> {
    let words = "[a-m数]{2,5}( [a-m,]{1,5}){0,2}";
    let fields = (
        words,
        vec(tricky_line(), 0..6),
        vec("[a-z]{1,4}/[a-z ]{1,4}\\.rs", 0..2),
        vec(words, 0..3),
    );
    let task = (fields, proptest::option::of("[a-m]{1,4}")).prop_map(
        |((title, lines, files, criteria), worker)| {
            // The text before and after the lines prevents them from being trimmed.
            let description = format!("Start.\n{}\n\nEnd.", lines.join("\n"));
            PlannedTask {
                title,
                description,
                files,
                worker,
                criteria,
                ..PlannedTask::default()
            }
        },
    );
    (task, vec(any::<prop::sample::Index>(), 0..2))
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(13),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn a_written_task_reads_back_the_same((task, after) in any_task()) {
        let after = after
            .iter()
            .map(|index| format!("task {}", index.index(9)))
            .collect();
        let task = PlannedTask {
            line: 1,
            id: "the: id".into(),
            after,
            ..task
        };
        prop_assert_eq!(PlannedTask::parse(&task.to_markdown()).unwrap(), task);
    }

    #[test]
    fn a_written_description_never_joins_the_goal((task, _) in any_task()) {
        let task = PlannedTask { line: 3, id: "t".into(), ..task };
        let plan = Plan::parse(&write_plan("# Goal", [&task])).unwrap();
        prop_assert_eq!((&*plan.goal, plan.tasks), ("# Goal", vec![task]));
    }

    #[test]
    fn a_written_plan_keeps_its_graph(generated in vec(any_task(), 1..6), line_end in "\n|\r\n|\r") {
        let mut text = "# Goal\n".to_owned();
        let mut tasks = Vec::new();
        for (index, (task, after)) in generated.into_iter().enumerate() {
            let after = after
                .iter()
                .filter(|_| index > 0)
                .map(|earlier| earlier.index(index).to_string())
                .collect();
            let line = text.lines().count() + 1;
            tasks.push(PlannedTask {
                line,
                id: index.to_string(),
                after,
                description: String::new(),
                ..task
            });
            text += &tasks[index].to_markdown();
        }
        prop_assert_eq!(
            Plan::parse(&text.replace('\n', &line_end)).unwrap().tasks,
            tasks
        );
    }

    #[test]
    fn a_task_heading_is_never_dropped_without_a_warning(lines in vec(tricky_line(), 0..12)) {
        let text = format!(
            "## Task first: First\n{}\n## Task last: Last",
            lines.join("\n")
        );
        extract_plan(&text);
        match Plan::parse(&text) {
            Ok(plan) => {
                prop_assert!(plan.tasks.last().unwrap().id == "last" || !plan.warnings.is_empty())
            }
            Err(error) => prop_assert!(error.message.starts_with("Line "), "{}", error.message),
        }
    }
}
