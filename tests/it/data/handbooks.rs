//! Workers' handbooks: writing, searching, and quoting them in briefings.

use super::{assert_contains, namespace};
use crate::support::*;

#[test]
fn items_are_appended_and_the_rest_is_replaced_only_when_given() {
    let f = namespace();
    let item =
        json!({"topic": "Locks", "content": "Take them in order", "tags": ["db"], "source": "a"});
    let first =
        json!({"worker_id": "dev", "scope": "storage", "tech_stack": ["sql"], "knowledge": [item]});
    let first = f.call("worker_handbook_write", first);
    let more = json!({"worker_id": "dev", "scope": "", "knowledge": [item], "title": "Short", "content": "form",
        "pitfalls": [{"problem": "Deadlock"}]});
    let second = f.call("worker_handbook_write", more);
    assert_contains(
        &second,
        json!({"scope": "storage", "tech_stack": ["sql"], "created_at": first["created_at"],
            "knowledge": [item, item, {"topic": "Short", "content": "form", "tags": [], "source": ""}],
            "pitfalls": [{"scenario": "", "problem": "Deadlock", "solution": ""}]}),
    );
    assert_eq!(
        f.call("worker_handbook_get", json!({"worker_id": "dev"})),
        second
    );
    let third = f.call(
        "worker_handbook_write",
        json!({"worker_id": "dev", "scope": "web", "tech_stack": []}),
    );
    assert_contains(&third, json!({"scope": "web", "tech_stack": []}));
}

#[test]
fn a_handbook_needs_a_registered_worker_and_a_first_write() {
    let f = namespace();
    f.refused(
        "not_found",
        "worker_handbook_write",
        json!({"worker_id": "deb"}),
    )
    .mentions(&["\"dev\""]);
    f.refused(
        "not_found",
        "worker_handbook_get",
        json!({"worker_id": "dev"}),
    )
    .mentions(&["worker_handbook_write"]);
    for worker in ["dev2", "dev"] {
        f.call("worker_handbook_write", json!({"worker_id": worker}));
    }
    assert_eq!(
        column(
            &f.call("worker_handbook_list", json!({}))["handbooks"],
            "worker_id"
        ),
        ["dev", "dev2"]
    );
}

#[test]
fn hits_are_ranked_then_by_worker_then_as_written() {
    let f = namespace();
    let mention = |topic: &str| json!({"topic": topic, "content": "mind the 缓存"});
    let knowledge = json!([mention("d"), {"topic": "缓存 keys"}, {"topic": "e", "source": "缓存"}]);
    f.call(
        "worker_handbook_write",
        json!({"worker_id": "dev2", "scope": "缓存", "knowledge": knowledge}),
    );
    f.call(
        "worker_handbook_write",
        json!({"worker_id": "dev", "knowledge": [mention("c"), mention("b")]}),
    );
    let hits = &f.call("find_knowledge", json!({"query": "缓"}))["results"];
    assert_eq!(column(hits, "topic"), ["缓存 keys", "c", "b", "d"]);
    assert_eq!(column(hits, "worker_id"), ["dev2", "dev", "dev", "dev2"]);
}

#[test]
fn a_briefing_quotes_other_workers_only_on_the_tasks_subject() {
    let f = Fixture::with_project(&[
        json!({"task_id": "a", "title": "修复库存同步", "assigned_worker": "dev"}),
    ]);
    let pitfalls = json!([{"scenario": "库存为负", "solution": "Lock the row"}, {"scenario": "Fonts flicker"}]);
    f.call(
        "worker_handbook_write",
        json!({"worker_id": "dev2", "pitfalls": pitfalls}),
    );
    let briefing = f.call("task_claim", json!({}))["briefing"].to_string();
    assert!(
        briefing.contains("Lock the row") && !briefing.contains("Fonts"),
        "{briefing}"
    );
}

#[test]
fn a_pitfall_is_found_by_words_from_any_of_its_fields() {
    let f = namespace();
    let pitfall = json!({"scenario": "Release", "problem": "Stale assets", "solution": "Purge", "tags": ["CDN"]});
    f.call(
        "worker_handbook_write",
        json!({"worker_id": "dev", "pitfalls": [pitfall, {"scenario": "Release"}]}),
    );
    let hits = f.call("find_pitfalls", json!({"query": "cdn purge stale release"}));
    assert_contains(&hits, json!({"results": [pitfall], "total": 1}));
    let brief = f.call("find_pitfalls", json!({"query": "cdn", "brief": true}));
    assert_eq!(
        brief["results"],
        json!([{"worker_id": "dev", "scenario": "Release"}])
    );
    assert_eq!(
        f.call("find_knowledge", json!({"query": "release"}))["results"],
        json!([])
    );
}
