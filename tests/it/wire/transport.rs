//! JSON-RPC over stdio: the handshake, framing, batches and malformed messages.

use super::{handshake, meta_of};
use crate::support::*;

#[test]
fn a_known_revision_is_echoed_and_any_other_gets_the_newest_with_a_handshake() {
    let f = Fixture::new();
    for revision in ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"] {
        assert_eq!(
            handshake(&mut f.client(), revision, "test")["protocolVersion"],
            revision
        );
    }
    let hello = handshake(&mut f.client(), "1999-01-01", "test");
    assert_eq!(hello["protocolVersion"], "2025-11-25");
    assert_eq!(
        hello["serverInfo"],
        json!({"name": "agentflow", "version": env!("CARGO_PKG_VERSION")})
    );
    assert_eq!(hello["capabilities"], json!({"tools": {}}));
}

#[test]
fn a_bare_initialize_and_a_ping_are_answered() {
    let f = Fixture::new();
    let mut server = f.client();
    assert_eq!(server.request("ping", Value::Null)["result"], json!({}));
    assert_eq!(
        server.request("initialize", json!({}))["result"]["serverInfo"]["name"],
        "agentflow"
    );
}

#[test]
fn the_revision_without_a_handshake_is_served() {
    let f = Fixture::new();
    let mut server = f.client();
    let meta = meta_of("test");
    let found = server.request("server/discover", json!({"_meta": meta}))["result"].take();
    assert!(
        found["supportedVersions"]
            .as_array()
            .unwrap()
            .contains(&json!("2026-07-28"))
    );
    assert!(
        found["instructions"]
            .as_str()
            .unwrap()
            .contains("task_claim")
    );
    let called = server.request("tools/call", json!({"_meta": meta, "name": "flow_ping"}));
    assert_eq!(called["result"]["resultType"], "complete");
    let by_name = payload(&server.request("flow_ping", json!({"_meta": meta}))).unwrap();
    assert_eq!(
        (&by_name["ok"], by_name.get("warnings")),
        (&json!(true), None)
    );
}

#[test]
fn piped_calls_take_effect_in_order_and_all_are_answered_at_the_end_of_input() {
    let f = Fixture::new();
    let mut server = f.client();
    server.send_call("namespace_create", json!({"id": "p", "name": "P"}));
    server.send_call(
        "task_create",
        json!({"namespace_id": "p", "task_id": "t0", "title": "T"}),
    );
    for n in 1..200 {
        let id = format!("t{n}");
        let previous = format!("t{}", n - 1);
        server.send_call(
            "task_create",
            json!({"namespace_id": "p", "task_id": id, "title": "T", "depends_on": [previous]}),
        );
    }
    server.write(br#"{"id": 202, "method": "flow_ping"}"#);
    assert!(server.close().success());
    for id in 1..=202 {
        let response = server.receive();
        assert_eq!(response["id"], id);
        payload(&response).unwrap();
    }
}

#[test]
fn empty_input_is_a_clean_exit_with_no_output() {
    let run = Fixture::new().cli(&["stdio"]);
    assert_eq!((run.code, &*run.stdout, &*run.stderr), (0, "", ""));
}

#[test]
fn a_refusal_is_a_result_for_tools_call_and_an_rpc_error_for_a_tool_as_method() {
    let f = Fixture::new();
    let mut server = f.client();
    let called = server.request(
        "tools/call",
        json!({"name": "namespace_get", "arguments": {"namespace_id": "x"}}),
    );
    assert_eq!(called["result"]["isError"], true);
    let by_name = server.request("namespace_get", json!({"namespace_id": "x"}));
    assert!(by_name["error"]["code"].is_i64());
    let called = payload(&called).unwrap_err();
    let by_name = payload(&by_name).unwrap_err();
    assert_eq!(
        (&*called.code, &called.message, &called.hint),
        ("not_found", &by_name.message, &by_name.hint)
    );
}

#[test]
fn an_unknown_tool_or_method_is_refused_with_near_matches() {
    let f = Fixture::new();
    for name in ["task_gte", "getTask", "mcp__agentflow__task_get"] {
        f.refused("not_found", name, json!({}))
            .mentions(&["task_get"]);
    }
    let mut server = f.client();
    assert_eq!(
        server.request("task_gte", json!({}))["error"]["code"],
        -32601
    );
    assert_eq!(
        server.request("tools/call", json!({}))["error"]["code"],
        -32602
    );
}

#[test]
fn a_call_without_an_id_and_a_stray_response_are_ignored() {
    let f = Fixture::new();
    let mut server = f.client();
    server.send(&json!({"method": "namespace_create", "params": {"id": "p", "name": "P"}}));
    server.send(
        &json!({"id": null, "method": "namespace_create", "params": {"id": "q", "name": "Q"}}),
    );
    server.send(&json!({"jsonrpc": "2.0", "id": 9, "result": {}}));
    assert_eq!(
        server.call("namespace_list", Value::Null)["namespaces"],
        json!([])
    );
    assert_eq!(server.unclaimed, [] as [Value; 0]);
}

#[test]
fn any_number_or_string_serves_as_an_id() {
    let f = Fixture::new();
    let mut server = f.client();
    for id in [
        json!(0),
        json!(-3),
        json!(1.5),
        json!(u64::MAX),
        json!(""),
        json!("第一"),
    ] {
        server.send(&json!({"id": id, "method": "ping"}));
        assert_eq!(
            server.receive(),
            json!({"jsonrpc": "2.0", "id": id, "result": {}})
        );
    }
}

#[test]
fn a_malformed_line_gets_an_error_and_the_next_is_served() {
    let f = Fixture::new();
    let mut server = f.client();
    let lines: [(&[u8], i32); 8] = [
        (b"{\"id\": 1, \"method\": ", -32700),
        (b"\xc3\x28", -32700),
        (b"cannot parse this", -32700),
        (b"17", -32600),
        (b"[]", -32600),
        (b"{\"id\": 1}", -32600),
        (b"{\"id\": [1], \"method\": \"ping\"}", -32600),
        (b"[{\"id\": 1, \"method\": \"ping\"}]", -32600),
    ];
    for (line, code) in lines {
        server.write(&[line, b"\n"].concat());
        let response = server.receive();
        assert_eq!(response["error"]["code"], code, "{}", line.escape_ascii());
        assert_ne!(response.get("id"), Some(&json!(null)));
    }
    server.write(b"\r\n  \n\xef\xbb\xbf{\"id\": 2, \"method\": \"ping\"}\r\n");
    assert_eq!(server.receive()["result"], json!({}));
}

#[test]
fn a_batch_is_served_in_the_revision_that_has_batches() {
    let f = Fixture::new();
    let mut server = f.client();
    handshake(&mut server, "2025-03-26", "test");
    server
        .send(&json!([{"id": "a", "method": "ping"}, {"method": "notifications/initialized"}, 5]));
    let responses = server.receive();
    assert_eq!(responses.as_array().unwrap().len(), 2);
    assert_eq!(
        (&responses[0]["id"], &responses[1]["error"]["code"]),
        (&json!("a"), &json!(-32600))
    );
}

#[test]
fn a_content_length_frame_gets_a_framed_reply_and_lines_still_work() {
    let f = Fixture::new();
    let mut server = f.client();
    let body = "{\"id\": \"框\",\n \"method\": \"ping\"}";
    server.write(
        format!(
            "content-length: {}\r\nContent-Type: application/json\r\n\r\n{body}",
            body.len()
        )
        .as_bytes(),
    );
    let header = server.receive_line();
    let blank = server.receive_line();
    let reply = server.receive_line();
    assert_eq!(
        (header, blank),
        (
            format!("Content-Length: {}", reply.len() + 1),
            String::new()
        )
    );
    assert_eq!(serde_json::from_str::<Value>(&reply).unwrap()["id"], "框");
    assert_eq!(server.request("ping", json!({}))["result"], json!({}));
}

#[test]
fn a_frame_with_an_unusable_length_swallows_no_request() {
    let f = Fixture::new();
    let mut server = f.client();
    for length in ["many", "-1", "99999999999"] {
        server.write(format!("Content-Length: {length}\r\n\r\n").as_bytes());
        let [_header, _blank, reply] = [(); 3].map(|()| server.receive_line());
        assert!(reply.contains("-32600"), "{reply}");
        assert_eq!(server.request("ping", json!({}))["result"], json!({}));
    }
}
