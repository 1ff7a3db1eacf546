//! Access control of the HTTP server: tokens, and the `Host` and `Origin` headers.

use super::http::*;
use crate::support::*;

const SECRET: &str = "Plans for the secret feature";

/// One request for every route. Each succeeds if it is authorized.
struct Routes {
    f: Fixture,
    server: Server,
    board: Vec<(String, Option<Value>)>,
    mcp: Vec<(String, Option<Value>)>,
}

impl Routes {
    fn new() -> Self {
        let f = Fixture::with_project(&[task("a", &[]), task("b", &[])]);
        f.call("task_update", json!({"task_id": "a", "title": SECRET}));
        f.call("doc_write", json!({"title": SECRET}));
        f.ready_for_review("a", &[("a.txt", SECRET)]);
        let run = start_run(&f, &[approval()]);
        let server = Server::start(&f);
        let query = format!("project=p&task=a&dag=d&run={run}&shelf=docs&key=1&most=9");
        let reads = "changes projects status feed columns graph task diff runs run shelf article"
            .split(' ');
        let pages = reads
            .map(|name| format!("/api/{name}?{query}"))
            .chain(["/".into(), "/assets/js/main.js".into()]);
        let mut board: Vec<_> = pages.map(|path| (path, None)).collect();
        board.extend([
            (
                "/api/transition".into(),
                Some(json!({"project": "p", "task": "b", "transition": "cancel"})),
            ),
            ("/api/decision".into(), Some(approving(&server, &run))),
            (
                "/api/merge".into(),
                Some(json!({"project": "p", "dag": "d", "strategy": "merge"})),
            ),
        ]);
        let calls = [
            tool_call("task_get", json!({"task_id": "a"})),
            tool_call("doc_write", json!({"title": "New"})),
        ];
        Self {
            f,
            server,
            board,
            mcp: calls.map(|call| ("/mcp".into(), Some(call))).into(),
        }
    }

    #[track_caller]
    fn assert_refused(
        &self,
        status: u16,
        requests: &[(String, Option<Value>)],
        headers: &[(&str, &str)],
    ) {
        let before = self.f.snapshot();
        for (path, body) in requests {
            let reply = self.server.send(path, headers, body.as_ref());
            assert_eq!(reply.status, status, "{path} with {headers:?}: {reply:?}");
            assert!(
                !reply.body.contains(SECRET) && reply.header("set-cookie").is_none(),
                "{reply:?}"
            );
        }
        assert_eq!(self.f.snapshot(), before, "with {headers:?}");
    }

    /// Asserts that every request succeeds when authorized, which shows that the requests
    /// themselves are valid.
    fn assert_all_succeed_when_authorized(&self) {
        for (requests, token) in [
            (&self.board, &self.server.board_token),
            (&self.mcp, &self.server.mcp_token),
        ] {
            for (path, body) in requests {
                let reply = self.server.with_token(token, path, body.as_ref());
                assert_eq!(reply.status, 200, "{path}: {reply:?}");
                if path == "/api/decision" {
                    wait_until("the approved task lands", || self.f.state("a") == "done");
                }
            }
        }
        assert_eq!(self.f.state("b"), "cancelled");
        assert_eq!(self.f.call("doc_list", json!({}))["total"], 2);
        assert!(self.f.files("main").contains(&"a.txt".into()));
    }
}

fn bearer(token: &str) -> String {
    format!("Bearer {token}")
}

#[test]
fn a_request_without_its_token_reads_and_changes_nothing() {
    let routes = Routes::new();
    let Server {
        board_token,
        mcp_token,
        ..
    } = &routes.server;
    for (requests, own, other) in [
        (&routes.board, board_token, mcp_token),
        (&routes.mcp, mcp_token, board_token),
    ] {
        routes.assert_refused(401, requests, &[]);
        for wrong in ["", &own[..own.len() - 1], &format!("{own}0"), other] {
            routes.assert_refused(401, requests, &[("Authorization", &bearer(wrong))]);
        }
    }
    let others = [
        "/?token=",
        "/api/log?project=p&attempt=1",
        "/api/unknown",
        "/health/../api/projects",
    ];
    routes.assert_refused(401, &others.map(|path| (path.into(), None)), &[]);
    routes.assert_all_succeed_when_authorized();
}

#[test]
fn a_foreign_host_or_origin_reads_and_changes_nothing_even_with_the_token() {
    let routes = Routes::new();
    let Server {
        board_token,
        mcp_token,
        port,
        ..
    } = &routes.server;
    let foreign = [
        ("Host", format!("example.com:{port}")),
        ("Host", format!("127.0.0.1.example.com:{port}")),
        ("Host", format!("example.com@localhost:{port}")),
        ("Host", String::new()),
        ("Origin", format!("http://example.com:{port}")),
        ("Origin", format!("http://localhost.example.com:{port}")),
        ("Origin", format!("http://127.0.0.1:{}", port - 1)),
        ("Origin", format!("https://127.0.0.1:{port}")),
        ("Origin", "null".into()),
    ];
    for (name, value) in &foreign {
        for (requests, token) in [(&routes.board, board_token), (&routes.mcp, mcp_token)] {
            routes.assert_refused(
                403,
                requests,
                &[("Authorization", &bearer(token)), (name, value)],
            );
        }
        assert_eq!(
            routes.server.send("/health", &[(name, value)], None).status,
            403
        );
    }
    routes.assert_all_succeed_when_authorized();
}

#[test]
fn the_cookie_from_the_printed_address_opens_only_static_files() {
    let routes = Routes::new();
    let page = routes
        .server
        .send(&format!("/?token={}", routes.server.board_token), &[], None);
    assert!(
        page.header("content-security-policy")
            .unwrap()
            .starts_with("default-src 'none'; script-src 'self';")
    );
    let cookie = page
        .header("set-cookie")
        .unwrap()
        .split(';')
        .next()
        .unwrap();
    assert!(!cookie.contains(&routes.server.board_token));

    assert_eq!(
        routes
            .server
            .send("/", &[("Cookie", &format!("other=1; {cookie}"))], None)
            .body,
        page.body
    );
    let api: Vec<_> = routes
        .board
        .iter()
        .filter(|(path, _)| path.starts_with("/api"))
        .cloned()
        .collect();
    routes.assert_refused(401, &api, &[("Cookie", cookie)]);
    routes.assert_refused(401, &routes.mcp, &[("Cookie", cookie)]);
}

#[test]
fn localhost_and_a_tunnels_port_are_not_foreign() {
    let f = Fixture::new();
    let server = Server::start(&f);
    for host in [
        format!("localhost:{}", server.port),
        "127.0.0.1:8000".into(),
    ] {
        let headers = [("Host", &*host), ("Origin", &format!("http://{host}"))];
        assert_eq!(
            server
                .send(
                    &format!("/api/projects?token={}", server.board_token),
                    &headers,
                    None
                )
                .status,
            200
        );
    }
}

#[test]
fn in_an_agents_shell_no_board_token_is_printed() {
    let f = Fixture::new();
    for variable in ["AGENTFLOW_AGENT_ID", "CODEX_THREAD_ID", "CLAUDECODE"] {
        let mut command = f.command(&["serve", "--port", "0"]);
        command.env(variable, "1");
        let server = Server::of(command);
        assert!(
            server.greeting.contains(variable) && server.greeting.contains("Ask the user"),
            "{}",
            server.greeting
        );
        for word in server.greeting.split(|c: char| !c.is_ascii_alphanumeric()) {
            assert_eq!(
                server.with_token(word, "/api/projects", None).status,
                401,
                "{word}"
            );
        }
        assert_eq!(
            server
                .with_token(
                    &server.mcp_token,
                    "/mcp",
                    Some(&tool_call("flow_ping", json!({})))
                )
                .status,
            200
        );
    }
}

#[test]
fn a_restart_keeps_the_mcp_token_and_changes_the_boards() {
    let f = Fixture::new();
    let first = Server::start(&f);
    let second = Server::start(&f);
    assert_eq!(first.mcp_token, second.mcp_token);
    assert_eq!(
        second
            .with_token(&first.board_token, "/api/projects", None)
            .status,
        401
    );

    let file = f.dir.join("agentflow.db.mcp-token");
    #[cfg(unix)]
    assert_eq!(
        std::os::unix::fs::MetadataExt::mode(&file.metadata().unwrap()) & 0o077,
        0
    );
    std::fs::write(&file, format!("\u{feff}{}\r\n", first.mcp_token)).unwrap();
    assert_eq!(Server::start(&f).mcp_token, first.mcp_token);

    std::fs::write(&file, "\n").unwrap();
    let run = f.cli(&["serve", "--port", "0"]);
    assert!(
        run.code == 1
            && run
                .stderr
                .contains("agentflow.db.mcp-token does not contain a valid token"),
        "{run:?}"
    );
    std::fs::remove_file(&file).unwrap();
    assert_ne!(Server::start(&f).mcp_token, first.mcp_token);
}
