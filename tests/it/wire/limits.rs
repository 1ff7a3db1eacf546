//! The limits on the size and nesting of requests.

use crate::support::*;

const MIB: usize = 1 << 20;

fn padded(start: &str, bytes: usize, end: &str) -> String {
    format!(
        "{start}{}{end}",
        " ".repeat(bytes - start.len() - end.len())
    )
}

#[test]
fn a_message_may_have_16_mib_and_a_longer_one_is_refused_under_its_id() {
    let f = Fixture::new();
    let mut server = f.client();
    server.write((padded(r#"{"id":1,"method":"ping""#, 16 * MIB, "}") + "\r\n").as_bytes());
    assert_eq!(server.receive()["result"], json!({}));
    for (start, end) in [
        (r#"{"id":2,"method":"ping""#, "}"),
        (r#"{"method":"ping","params":{"id":7}"#, r#","id":2}"#),
    ] {
        server.write((padded(start, 16 * MIB + 1, end) + "\n").as_bytes());
        assert_eq!(server.reply(2).unwrap_err().code, "limit_exceeded");
    }
    assert_eq!(server.call("flow_ping", json!({}))["ok"], true);
}

#[test]
fn an_oversized_frame_is_skipped_to_its_last_byte() {
    let f = Fixture::new();
    let mut server = f.client();
    server.write(
        format!(
            "Content-Length: {}\r\n\r\n{}",
            16 * MIB + 1,
            padded("{", 16 * MIB + 1, "}")
        )
        .as_bytes(),
    );
    let [_header, _blank, reply] = [(); 3].map(|()| server.receive_line());
    assert!(reply.contains("limit_exceeded"), "{reply}");
    assert_eq!(server.call("flow_ping", json!({}))["ok"], true);
}

#[cfg(target_os = "linux")]
#[test]
fn an_endless_line_is_not_kept_in_memory() {
    let f = Fixture::new();
    let mut server = f.client();
    let chunk = vec![b'x'; MIB];
    (0..200).for_each(|_| server.write(&chunk));
    server.write(b"\n");
    assert_eq!(
        payload(&server.receive()).unwrap_err().code,
        "limit_exceeded"
    );
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.pid())).unwrap();
    let peak = status
        .split_once("VmHWM:")
        .unwrap()
        .1
        .split_whitespace()
        .next()
        .unwrap();
    assert!(
        peak.parse::<usize>().unwrap() < 80 * 1024,
        "the server's peak was {peak} KiB"
    );
}

#[test]
fn json_may_nest_128_deep() {
    let f = Fixture::new();
    let mut server = f.client();
    // The message and its params are two levels.
    let nested = |depth: usize| {
        let open = "[".repeat(depth - 2);
        let close = "]".repeat(depth - 2);
        format!(
            "{{\"id\":1,\"method\":\"flow_ping\",\"params\":{{\"x\":{open}\"[[\\\"[[\"{close}}}}}\n"
        )
    };
    server.write(nested(128).as_bytes());
    assert_eq!(server.reply(1).unwrap()["ok"], true);
    server.write(nested(129).as_bytes());
    assert_eq!(
        server.reply(1).unwrap_err().mentions(&["128"]).code,
        "limit_exceeded"
    );
}

#[test]
fn the_nesting_limit_also_applies_to_json_inside_a_string() {
    let deep = format!("{}{}", "[".repeat(129), "]".repeat(129));
    let arguments = json!({"id": "p", "name": "P", "metadata": deep});
    Fixture::new()
        .refused("limit_exceeded", "namespace_create", arguments)
        .mentions(&["metadata", "128"]);
}

#[test]
fn a_message_may_contain_two_million_values() {
    let f = Fixture::new();
    let mut server = f.client();
    // Besides the list's items there are two more values, the id and the method.
    let message = |items: usize| {
        format!(
            r#"{{"id":1,"method":"flow_ping","params":{{"x":[{}0]}}}}"#,
            "0,".repeat(items - 1)
        )
    };
    server.write((message(1_999_998) + "\n").as_bytes());
    assert_eq!(server.reply(1).unwrap()["ok"], true);
    server.write((message(1_999_999) + "\n").as_bytes());
    assert_eq!(server.reply(1).unwrap_err().code, "limit_exceeded");
}

#[test]
fn free_form_json_may_contain_150_000_values() {
    let f = Fixture::new();
    let mut server = f.client();
    let object = |values: usize| json!({"x": vec![0; values]});
    assert_eq!(server.request("ping", object(150_000))["result"], json!({}));
    for (method, params) in [
        ("ping", object(150_001)),
        ("flow_ping", json!({"_meta": object(150_001)})),
        (
            "workflow_start",
            json!({"namespace_id": "p", "workflow_id": "w", "input": object(150_001)}),
        ),
    ] {
        assert_eq!(
            payload(&server.request(method, params)).unwrap_err().code,
            "limit_exceeded",
            "{method}"
        );
    }
}

#[test]
fn a_text_may_have_4_mib_however_it_is_escaped() {
    let f = Fixture::new();
    let longest = "\n".repeat(1000) + &"x".repeat(4 * MIB - 1000);
    let too_long = json!({"id": "p", "name": "P", "metadata": {"note": longest.clone() + "x"}});
    f.refused("limit_exceeded", "namespace_create", too_long)
        .mentions(&["metadata.note", "4 MiB"]);
    f.call("namespace_create", json!({"id": "p", "name": "P"}));
    assert_eq!(
        f.call(
            "task_create",
            json!({"task_id": "a", "title": "A", "description": longest})
        )["id"],
        "a"
    );
}

#[test]
fn a_batch_may_have_50_000_tasks() {
    let f = Fixture::new();
    f.call("namespace_create", json!({"id": "p", "name": "P"}));
    let tasks: Vec<Value> = (0..50_001)
        .map(|n| json!({"task_id": format!("t{n}"), "title": "T"}))
        .collect();
    f.refused(
        "limit_exceeded",
        "task_create_batch",
        json!({"tasks": tasks}),
    )
    .mentions(&["tasks", "50000"]);
    f.call(
        "task_create_batch",
        json!({"tasks": tasks[1..], "brief": true}),
    );
    assert_eq!(f.call("task_list", json!({"limit": 1}))["total"], 50_000);
}
