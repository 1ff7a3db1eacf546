//! Splitting large replies into pages that fit a byte budget.

use super::{handshake, meta_of, server};
use crate::support::*;

const BUDGET: usize = 4000;

fn small_server(f: &Fixture) -> Client {
    server(f, &["--max-reply", &BUDGET.to_string()])
}

fn many_tasks(count: usize) -> Vec<Value> {
    (0..count).map(|n| task(&format!("t{n:03}"), &[])).collect()
}

/// Follows `next_cursor` to the end, and asserts that each page fits the budget.
#[track_caller]
fn pages(server: &mut Client, tool: &str, mut arguments: Value) -> Vec<Value> {
    let mut pages = Vec::new();
    loop {
        let response = server.request("tools/call", json!({"name": tool, "arguments": arguments}));
        let bytes = response["result"]["content"][0]["text"]
            .as_str()
            .unwrap()
            .len();
        assert!(bytes <= BUDGET, "a page of {tool} has {bytes} bytes");
        let page = payload(&response).unwrap();
        arguments["cursor"] = page["next_cursor"].clone();
        pages.push(page);
        if arguments["cursor"].is_null() {
            assert!(pages.len() > 1, "{tool} fitted one page");
            return pages;
        }
    }
}

fn joined_list(pages: &[Value], key: &str) -> Value {
    pages
        .iter()
        .flat_map(|page| page[key].as_array().unwrap().clone())
        .collect()
}

fn joined_text(pages: &[Value], key: &str) -> String {
    pages
        .iter()
        .map(|page| page[key].as_str().unwrap())
        .collect()
}

#[test]
fn the_lists_of_any_reply_join_to_the_whole() {
    let f = Fixture::with_project(&many_tasks(60));
    let mut small = small_server(&f);
    for (tool, arguments, keys) in [
        ("task_list", json!({}), &["tasks"][..]),
        (
            "dag_get",
            json!({"dag_id": "d", "with": "graph"}),
            &["tasks", "nodes", "edges", "workers"],
        ),
        ("project_inspect", json!({}), &["blockers"]),
    ] {
        let whole = f.call(tool, arguments.clone());
        let pages = pages(&mut small, tool, arguments);
        for key in keys {
            assert_eq!(joined_list(&pages, key), whole[key], "{tool}: {key}");
        }
    }
}

#[test]
fn long_texts_join_to_the_whole() {
    let f = Fixture::with_project(&many_tasks(150));
    let text = "A \"line\" of 文字.\n".repeat(1000);
    f.call(
        "task_create",
        json!({"task_id": "long", "title": "Long", "description": text}),
    );
    let doc = f.call("doc_write", json!({"content": text}));
    let mut small = small_server(&f);
    for (tool, arguments, key) in [
        ("task_get", json!({"task_id": "long"}), "description"),
        ("doc_get", json!({"id": doc["id"]}), "content"),
        ("dag_flowchart", json!({"dag_id": "d"}), "flowchart"),
    ] {
        let whole = f.call(tool, arguments.clone());
        assert_eq!(
            joined_text(&pages(&mut small, tool, arguments), key),
            whole[key],
            "{tool}"
        );
    }
}

#[test]
fn a_diff_and_a_briefing_join_to_the_whole() {
    let f = Fixture::with_project(&[task("a", &[])]);
    let lines: String = (0..3000).map(|n| format!("line \"{n}\" 行\n")).collect();
    f.ready_for_review("a", &[("big.txt", &lines)]);
    let mut small = small_server(&f);
    let diff = joined_text(
        &pages(&mut small, "task_diff", json!({"task_id": "a"})),
        "diff",
    );
    assert_eq!(
        diff.lines()
            .filter(|line| line.starts_with("+line"))
            .map(|line| format!("{}\n", &line[1..]))
            .collect::<String>(),
        lines
    );
    let briefing = joined_text(
        &pages(&mut small, "task_claim", json!({"role": "reviewer"})),
        "briefing",
    );
    assert!(briefing.contains("+line \"0\" 行\n+line \"1\" 行"));
}

#[test]
fn a_list_continues_past_an_item_larger_than_a_page() {
    let mut tasks = many_tasks(3);
    tasks[1]["description"] = json!("x".repeat(3 * BUDGET));
    let f = Fixture::with_project(&tasks);
    let pages = pages(&mut small_server(&f), "task_list", json!({}));
    assert_eq!(
        column(&joined_list(&pages, "tasks"), "id"),
        ["t000", "t001", "t002"]
    );
    assert!(
        pages
            .iter()
            .any(|page| page["continued"]["item"]["id"] == "t001")
    );
}

#[test]
fn the_rest_of_a_writes_reply_is_read_without_writing_again() {
    let f = Fixture::with_project(&[]);
    let arguments = json!({"dag_id": "d", "tasks": many_tasks(40)});
    let pages = pages(&mut small_server(&f), "task_create_batch", arguments);
    assert_eq!(joined_list(&pages, "tasks").as_array().unwrap().len(), 40);

    let elsewhere =
        json!({"dag_id": "d", "tasks": [task("new", &[])], "cursor": pages[0]["next_cursor"]});
    f.refused("not_found", "task_create_batch", elsewhere)
        .mentions(&["not run again"]);
}

#[test]
fn a_miscopied_cursor_does_not_repeat_a_write() {
    let f = Fixture::with_project(&[]);
    f.refused(
        "invalid_argument",
        "doc_write",
        json!({"title": "Twice", "cursor": "~abc"}),
    )
    .mentions(&["cursor"]);
}

#[test]
fn another_server_continues_a_read_unless_the_reply_has_changed() {
    let f = Fixture::with_project(&[]);
    let id = f.call("doc_write", json!({"content": "x".repeat(BUDGET + 500)}))["id"].take();
    let first = small_server(&f).call("doc_get", json!({"id": id}));
    let onward = json!({"id": id, "cursor": first["next_cursor"]});
    let second = small_server(&f).call("doc_get", onward.clone());
    assert_eq!(
        joined_text(&[first, second], "content"),
        "x".repeat(BUDGET + 500)
    );

    f.call(
        "doc_write",
        json!({"id": id, "content": "y".repeat(BUDGET + 500)}),
    );
    f.refused("version_conflict", "doc_get", onward);
    f.refused(
        "invalid_argument",
        "doc_get",
        json!({"id": id, "cursor": "made-up"}),
    )
    .mentions(&["cursor"]);
}

#[test]
fn only_known_hosts_get_a_budget_by_default() {
    let f = Fixture::with_project(&many_tasks(150));
    let size = |response: Value| {
        response["result"]["content"][0]["text"]
            .as_str()
            .unwrap()
            .len()
    };
    for (client, flags, sizes) in [
        ("claude-code", &[][..], 40_000..=48_000),
        ("codex-mcp-client", &[], 25_000..=30_000),
        ("copilot-cli", &[], 15_000..=19_000),
        ("other", &[], 48_001..=usize::MAX),
        ("claude-code", &["--max-reply", "0"], 48_001..=usize::MAX),
    ] {
        let inline = json!({"name": "task_list", "_meta": meta_of(client)});
        assert!(
            sizes.contains(&size(server(&f, flags).request("tools/call", inline))),
            "{client}"
        );
        let mut greeted = server(&f, flags);
        handshake(&mut greeted, "2025-06-18", client);
        assert!(
            sizes.contains(&size(
                greeted.request("tools/call", json!({"name": "task_list"}))
            )),
            "{client}"
        );
    }
}
