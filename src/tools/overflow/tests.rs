//! Tests that pages stay within their budget and can be joined into the original reply.

use fastrand::Rng;
use serde_json::{Value, json};

use super::*;

/// Returns every page of `reply`, and asserts that each one fits in `budget` bytes.
fn pages(reply: &Value, budget: usize) -> Vec<Value> {
    let text = reply.to_string();
    let mut cursor = Some(Cursor::start_of(&text, String::new()));
    let mut pages = Vec::new();
    while let Some(current) = cursor {
        let json = page(&text, &current, budget);
        assert!(
            json.len() <= budget,
            "{} bytes in a budget of {budget}: {json}",
            json.len()
        );
        let page: Value = serde_json::from_str(&json).unwrap();
        cursor = page["next_cursor"].as_str().and_then(Cursor::parse);
        assert_ne!(cursor.as_ref(), Some(&current), "a page must advance");
        pages.push(page);
    }
    pages
}

fn joined_list(pages: &[Value], key: &str) -> Vec<Value> {
    pages
        .iter()
        .flat_map(|page| page[key].as_array().unwrap().clone())
        .collect()
}

#[test]
fn a_long_string_joins_exactly_and_short_values_are_on_every_page() {
    let content = "Line \"one\"\n\t数据 \u{1} 🙂\\".repeat(900);
    let pages = pages(
        &json!({"id": 7, "content": content, "title": "Notes", "tags": ["a"]}),
        1000,
    );
    assert_eq!(
        pages
            .iter()
            .map(|page| page["content"].as_str().unwrap())
            .collect::<String>(),
        content
    );
    assert!(
        pages
            .iter()
            .all(|page| page["id"] == 7 && page["title"] == "Notes")
    );
    assert_eq!(pages[0]["tags"], json!(["a"]));
    assert_eq!(joined_list(&pages, "tags"), [json!("a")]);
}

#[test]
fn each_of_several_lists_joins_exactly() {
    let list = |count| {
        (0..count)
            .map(|n| json!({"id": format!("t{n}"), "needs": [n, n + 1]}))
            .collect::<Vec<_>>()
    };
    let pages = pages(
        &json!({"tasks": list(300), "nodes": list(200), "edges": list(3)}),
        2000,
    );
    for (key, count) in [("tasks", 300), ("nodes", 200), ("edges", 3)] {
        assert_eq!(joined_list(&pages, key), list(count));
    }
}

#[test]
fn an_oversized_item_is_listed_once_and_the_tools_own_cursor_comes_last() {
    let long = "x".repeat(9000);
    let tasks =
        json!([{"id": "a", "text": ""}, {"id": "b", "text": long}, {"id": "c", "text": ""}]);
    let pages = pages(&json!({"tasks": tasks, "next_cursor": "own"}), 2000);
    let listed = joined_list(&pages, "tasks");
    assert_eq!(
        listed
            .iter()
            .map(|task| task["id"].as_str().unwrap())
            .collect::<String>(),
        "abc"
    );
    let rest = pages
        .iter()
        .filter_map(|page| page["continued"]["item"]["text"].as_str());
    assert_eq!(
        listed[1]["text"]
            .as_str()
            .into_iter()
            .chain(rest)
            .collect::<String>(),
        long
    );
    assert_eq!(pages[1]["continued"]["path"], "tasks[1]");
    assert_eq!(pages.last().unwrap()["next_cursor"], "own");
}

/// Generates a random JSON value. Long strings consist of `§` and every other leaf is a unique
/// number, so that a test can check that nothing was lost.
fn random_value(rng: &mut Rng, depth: u32, serial: &mut u64) -> Value {
    let width = if rng.u8(..8) == 0 {
        rng.usize(..60 / (depth as usize + 1))
    } else {
        rng.usize(..5)
    };
    match rng.u8(if depth < 4 { 0..6 } else { 0..3 }) {
        0 => json!("§".repeat(rng.usize(101..1500))),
        1 | 2 => {
            *serial += 1;
            json!(*serial)
        }
        3 => (0..width)
            .map(|_| random_value(rng, depth + 1, serial))
            .collect(),
        _ => (0..width)
            .map(|n| (format!("k{n}"), random_value(rng, depth + 1, serial)))
            .collect(),
    }
}

fn numbers(value: &Value) -> Vec<u64> {
    match value {
        Value::Array(items) => items.iter().flat_map(numbers).collect(),
        Value::Object(fields) => fields.values().flat_map(numbers).collect(),
        _ => value.as_u64().into_iter().collect(),
    }
}

#[test]
fn any_reply_arrives_whole_in_pages_within_the_budget() {
    for seed in 0..20 {
        let mut rng = Rng::with_seed(seed);
        let mut serial = 0;
        let reply: Value = (0..3)
            .map(|n| (format!("k{n}"), random_value(&mut rng, 0, &mut serial)))
            .collect();
        let pages = Value::from(pages(&reply, rng.usize(512..5000)));
        let marks = |value: &Value| value.to_string().matches('§').count();
        assert_eq!(marks(&pages), marks(&reply), "seed {seed}");
        let seen: std::collections::BTreeSet<u64> = numbers(&pages).into_iter().collect();
        assert_eq!(seen, (1..=serial).collect(), "seed {seed}");
    }
}

#[test]
fn a_long_error_keeps_its_start_and_its_end() {
    let short = shorten(
        Error::invalid(format!("start {} end", "\"".repeat(100_000)), "Do this."),
        1000,
    );
    assert!(json!({"error": short}).to_string().len() <= 1000);
    assert!(short.message.starts_with("start") && short.message.ends_with("end"));
    assert_eq!(short.hint, "Do this.".into());
}
