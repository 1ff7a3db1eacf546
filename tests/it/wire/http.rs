//! The state that an HTTP session keeps between requests.

use crate::board::http::{Reply, Server, tool_call};
use crate::support::*;

fn post(server: &Server, session: &str, body: &Value) -> Reply {
    let bearer = format!("Bearer {}", server.mcp_token);
    server.send(
        "/mcp",
        &[("Authorization", &bearer), ("Mcp-Session-Id", session)],
        Some(body),
    )
}

fn open_session(server: &Server, client: &str) -> String {
    let client = json!({"name": client, "version": "1"});
    let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
    let request = json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": hello});
    server
        .with_token(&server.mcp_token, "/mcp", Some(&request))
        .header("mcp-session-id")
        .unwrap()
        .to_owned()
}

#[test]
fn a_host_that_named_itself_in_the_handshake_gets_pages_even_after_a_restart() {
    let f = Fixture::with_project(&[]);
    let id = f.call(
        "doc_write",
        json!({"title": "Long", "content": "x".repeat(40_000)}),
    )["id"]
        .take();
    let first = Server::start(&f);
    let codex = open_session(&first, "codex-mcp-client");
    let other = open_session(&first, "脚本");
    drop(first);

    let server = Server::start(&f);
    let get = |session, cursor: &Value| {
        payload(
            &post(
                &server,
                session,
                &tool_call("doc_get", json!({"id": id, "cursor": cursor})),
            )
            .json(),
        )
        .unwrap()
    };
    let length = |page: &Value| page["content"].as_str().unwrap().len();
    assert_eq!(length(&get(&other, &Value::Null)), 40_000);
    let page = get(&codex, &Value::Null);
    assert!(page.to_string().len() <= 30_000);
    assert_eq!(
        length(&page) + length(&get(&codex, &page["next_cursor"])),
        40_000
    );
}

#[test]
fn a_cancelled_claim_takes_nothing_and_another_clients_request_of_that_id_goes_on() {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.start("a");
    let server = Server::start(&f);
    let leaving = open_session(&server, "test");
    let staying = open_session(&server, "test");
    let claim = tool_call(
        "task_claim",
        json!({"role": "reviewer", "wait_seconds": 50}),
    );
    let cancel = json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": claim["id"]}});
    std::thread::scope(|scope| {
        let claim_in = |session| payload(&post(&server, session, &claim).json()).unwrap();
        let leaving = &leaving;
        let staying = &staying;
        let kept = scope.spawn(move || claim_in(staying));
        let cancelled = scope.spawn(move || claim_in(leaving));
        wait_until("the cancelled claim ends", || {
            assert_eq!(post(&server, leaving, &cancel).status, 202);
            cancelled.is_finished()
        });
        assert_eq!(cancelled.join().unwrap()["task"], Value::Null);
        f.submit("a");
        assert_eq!(kept.join().unwrap()["task"]["id"], "a");
    });
}
