//! Project docs, and the rules that all memory tools share.

use super::{assert_contains, namespace};
use crate::support::*;

#[test]
fn an_update_keeps_what_it_leaves_out_and_clears_what_it_empties() {
    let f = namespace();
    let fields = json!({"section": "ops", "path": "../x.md", "title": " Runbook ", "content": "\n步骤\n", "tags": ["a"]});
    let first = f.call("doc_write", fields.clone());
    assert_contains(&first, fields);

    let second = f.call(
        "doc_write",
        json!({"id": first["id"].to_string(), "section": "", "tags": [], "title": null}),
    );
    let kept =
        json!({"id": first["id"], "path": "../x.md", "title": " Runbook ", "content": "\n步骤\n"});
    assert_contains(&second, kept);
    assert_contains(
        &second,
        json!({"section": "", "tags": [], "version": 2, "created_at": first["created_at"]}),
    );
    assert_ne!(second["updated_at"], first["updated_at"]);
    f.restart();
    assert_eq!(f.call("doc_get", json!({"id": first["id"]})), second);
}

#[test]
fn ids_increase_across_namespaces_and_are_never_reused() {
    let f = namespace();
    f.call("namespace_create", json!({"id": "q", "name": "Q"}));
    assert_eq!(f.call("doc_write", json!({"id": 0}))["id"], 1);
    assert_eq!(f.call("doc_write", json!({"namespace_id": "q"}))["id"], 2);
    assert_eq!(
        f.call("doc_delete", json!({"namespace_id": "q", "id": 2})),
        json!({"deleted": 2})
    );
    assert_eq!(f.call("doc_write", json!({}))["id"], 3);
    for tool in ["doc_get", "doc_write", "doc_delete"] {
        f.refused("not_found", tool, json!({"namespace_id": "q", "id": 1}))
            .mentions(&["doc_list"]);
    }
    f.refused("invalid_argument", "doc_write", json!({"id": "first"}));
}

#[test]
fn a_write_to_an_outdated_version_is_refused() {
    let f = namespace();
    f.call(
        "doc_write",
        json!({"content": "one", "expected_version": 5}),
    );
    f.call(
        "doc_write",
        json!({"id": 1, "content": "two", "expected_version": 1}),
    );
    f.refused(
        "version_conflict",
        "doc_write",
        json!({"id": 1, "content": "lost", "expected_version": 1}),
    )
    .mentions(&["doc_get", "version 2"]);
    assert_eq!(
        f.call("doc_write", json!({"id": 1, "expected_version": 0}))["version"],
        3
    );
}

#[test]
fn of_several_processes_that_edit_one_version_only_one_wins() {
    let f = namespace();
    f.call("doc_write", json!({"content": "start"}));
    let mut clients: Vec<Client> = (0..6).map(|_| f.client()).collect();
    let edit = json!({"namespace_id": "p", "id": 1, "content": "mine", "expected_version": 1});
    let calls: Vec<u64> = clients
        .iter_mut()
        .map(|client| client.send_call("doc_write", edit.clone()))
        .collect();
    let refusals = clients
        .iter_mut()
        .zip(calls)
        .filter_map(|(client, call)| client.reply(call).err());
    assert_eq!(
        refusals.map(|refusal| refusal.code).collect::<Vec<_>>(),
        ["version_conflict"; 5]
    );
}

#[test]
fn a_page_of_docs_continues_after_the_last_one_shown() {
    let f = namespace();
    for title in ["one", "two", "three"] {
        f.call("doc_write", json!({"title": title, "content": "text"}));
    }
    let first = f.call("doc_list", json!({"limit": 2, "brief": true}));
    assert_eq!(
        first["docs"],
        json!([{"id": 1, "title": "one"}, {"id": 2, "title": "two"}])
    );
    assert_eq!(first["total"], 3);
    f.call("doc_delete", json!({"id": 1}));
    let rest = f.call("doc_list", json!({"cursor": first["next_cursor"]}));
    assert_contains(
        &rest,
        json!({"docs": [{"id": 3, "content": "text"}], "next_cursor": null}),
    );
}

#[test]
fn every_memory_tool_refuses_an_unknown_namespace() {
    let f = namespace();
    let arguments = json!({"namespace_id": "pp", "id": 1, "query": "x", "worker_id": "dev", "date": "2026-01-01",
        "content": "x", "goal_id": "G-1", "title": "x"});
    let tools = "doc_write doc_get doc_list doc_search doc_delete worker_handbook_write worker_handbook_get \
        worker_handbook_list find_knowledge find_pitfalls worker_diary_write worker_diary_get worker_diary_list \
        leader_diary_write leader_diary_get leader_diary_list goal_create goal_get goal_update goal_list goal_promote";
    for tool in tools.split(' ') {
        f.refused("not_found", tool, arguments.clone())
            .mentions(&["namespace"]);
    }
}

#[test]
fn deleting_a_namespace_deletes_all_its_memory() {
    let f = namespace();
    f.call("doc_write", json!({"content": "forgettable"}));
    f.call(
        "worker_handbook_write",
        json!({"worker_id": "dev", "content": "forgettable"}),
    );
    f.call(
        "worker_diary_write",
        json!({"worker_id": "dev", "date": "2026-01-01", "content": "forgettable"}),
    );
    f.call(
        "leader_diary_write",
        json!({"date": "2026-01-01", "content": "forgettable"}),
    );
    f.call("goal_create", json!({"title": "forgettable"}));
    let traces = || {
        f.snapshot()
            .iter()
            .filter(|row| row.contains("forgettable"))
            .count()
    };
    assert!(traces() >= 5);
    f.call("namespace_delete", json!({"confirm": true}));
    assert_eq!(traces(), 0);
}
