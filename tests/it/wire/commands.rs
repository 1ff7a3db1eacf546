//! The commands for programs (`file`, `call` and `version`), and usage errors.

use std::fs::{self, File};

use crate::support::*;

fn replay(f: &Fixture, content: impl AsRef<[u8]>) -> Run {
    let path = f.dir.join("requests.json");
    fs::write(&path, content).unwrap();
    f.cli(&["file", path.to_str().unwrap()])
}

fn responses(stdout: &str) -> Vec<Value> {
    stdout
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

#[test]
fn the_sample_requests_run() {
    let output = Fixture::new().cli_ok(&[
        "file",
        concat!(env!("CARGO_MANIFEST_DIR"), "/smoke/request.json"),
    ]);
    let replies: Vec<Value> = responses(&output)
        .iter()
        .map(|response| payload(response).unwrap())
        .collect();
    assert!(
        replies.iter().all(|reply| reply.get("warnings").is_none()),
        "{output}"
    );
    assert_eq!(column(&replies.last().unwrap()["tasks"], "id"), ["index"]);
}

#[test]
fn a_file_reads_the_same_in_every_layout_and_encoding() {
    let create = json!({"method": "namespace_create", "params": {"id": "p", "name": "项目"}});
    let get = json!({"id": "g", "method": "tools/call", "params": {"name": "namespace_get", "arguments": {"namespace_id": "p"}}});
    let windows = format!("\u{feff}\r\n{create}\r\n\r\n{get}\r\n");
    for content in [
        format!("{create}\n{get}").into_bytes(),
        format!("{create:#}\n{get:#}\n").into_bytes(),
        format!(
            "{:#}",
            json!([create, {"method": "notifications/initialized"}, get])
        )
        .into_bytes(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.into_bytes(),
    ] {
        let [created, got] = &responses(&replay(&Fixture::new(), content).ok())[..] else {
            panic!("not two replies")
        };
        assert_eq!((&created["id"], &got["id"]), (&Value::Null, &json!("g")));
        assert_eq!(payload(got).unwrap()["name"], "项目");
    }
}

#[test]
fn a_refusal_or_a_broken_line_gets_its_reply_and_the_rest_of_the_file_runs() {
    let lines = "{\"method\": \"nothing\"}\n{\"method\": \n{\"method\": \"flow_ping\"}\n{\"method\": \"flow_ping\"}\n";
    let all = responses(&replay(&Fixture::new(), lines).ok());
    assert_eq!(payload(&all[0]).unwrap_err().code, "not_found");
    payload(&all[1]).unwrap_err().mentions(&["line 2"]);
    assert_eq!(
        all[2..]
            .iter()
            .map(|response| payload(response).unwrap()["ok"].take())
            .collect::<Value>(),
        json!([true, true])
    );
}

#[test]
fn a_file_that_is_missing_empty_or_no_json_exits_1_with_the_cause() {
    let f = Fixture::new();
    let broken_array =
        "[\n{\"method\": \"namespace_create\", \"params\": {\"id\": \"p\", \"name\": \"P\"}},\n]";
    for (run, cause) in [
        (f.cli(&["file", "absent.json"]), "absent.json"),
        (replay(&f, " \n"), "no request"),
        (replay(&f, broken_array), "line 3"),
    ] {
        assert!(run.code == 1 && run.stderr.contains(cause), "{run:?}");
    }
    assert_eq!(f.call("namespace_list", json!({}))["namespaces"], json!([]));
}

#[test]
fn a_dash_reads_stdin() {
    let f = Fixture::new();
    f.write(
        &f.dir,
        &[
            ("request", "{\"method\": \"flow_ping\"}"),
            ("arguments", "{\"id\": \"p\", \"name\": \"P\"}"),
        ],
    );
    let run = |args, input| {
        Run::of(
            f.command(args)
                .stdin(File::open(f.dir.join(input)).unwrap()),
        )
        .ok()
    };
    assert_eq!(
        payload(&responses(&run(&["file", "-"], "request"))[0]).unwrap()["ok"],
        true
    );
    assert_eq!(
        responses(&run(&["call", "namespace_create", "-"], "arguments"))[0]["name"],
        "P"
    );
}

#[test]
fn call_prints_the_payload_and_exits_1_on_a_refusal() {
    let f = Fixture::with_project(&[task("a", &[])]);
    assert_eq!(responses(&f.cli_ok(&["call", "task_list"]))[0]["total"], 1);
    for (arguments, code) in [
        (r#"{"task_id": "b"}"#, "not_found"),
        ("{task_id: a}", "invalid_argument"),
    ] {
        let run = f.cli(&["call", "task_get", arguments]);
        assert_eq!(
            (run.code, &responses(&run.stdout)[0]["error"]["code"]),
            (1, &json!(code))
        );
        assert!(run.stderr.contains("hint"), "{run:?}");
    }
}

#[test]
fn every_way_to_ask_gives_the_same_version_and_opens_no_database() {
    let f = Fixture::new();
    let build = responses(&f.cli_ok(&["version-json"])).remove(0);
    let [version, commit, date] =
        ["version", "commit", "date"].map(|key| build[key].as_str().unwrap());
    for asked in ["version", "--version", "-V"] {
        assert_eq!(
            f.cli_ok(&[asked]),
            format!("agentflow {version} (commit {commit}, built {date})\n")
        );
    }
    assert!(f.cli_ok(&["help"]).contains("stdio") && !f.db.exists());
    assert_eq!(
        f.call("flow_ping", json!({})),
        json!({"ok": true, "version": version, "commit": commit, "date": date})
    );
}

#[test]
fn unknown_input_is_a_usage_error_and_starts_no_server() {
    let f = Fixture::new();
    for args in [
        &["--verbose"][..],
        &["studio"],
        &["stdio", "--role", "boss"],
        &["stdio", "--max-reply", "9"],
        &["file"],
    ] {
        let run = f.cli(args);
        assert!(
            run.code == 2 && run.stdout.is_empty() && !run.stderr.is_empty(),
            "{args:?}: {run:?}"
        );
    }
}
