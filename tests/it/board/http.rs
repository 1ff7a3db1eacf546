//! A running `agentflow serve`, and an HTTP client that lets a test choose every header.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use crate::support::*;

pub struct Server {
    pub child: Child,
    pub port: u16,
    /// Everything that the server printed at startup.
    pub greeting: String,
    /// The board's token, or an empty string if the server printed none.
    pub board_token: String,
    pub mcp_token: String,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub head: String,
    pub body: String,
}

impl Reply {
    #[track_caller]
    pub fn json(&self) -> Value {
        // An MCP reply comes as a server-sent event.
        let event = self
            .body
            .lines()
            .find_map(|line| line.strip_prefix("data:").filter(|data| data.contains('{')));
        serde_json::from_str(event.unwrap_or(&self.body))
            .unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.head
            .lines()
            .find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }
}

impl Server {
    pub fn start(f: &Fixture) -> Self {
        Self::of(f.command(&["serve", "--port", "0"]))
    }

    pub fn of(mut command: Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap())
            .lines()
            .map(Result::unwrap);
        let greeting: String = lines
            .take_while(|line| !line.contains("Ctrl-C"))
            .map(|line| line + "\n")
            .collect();
        let after = |marker: &str| -> String {
            let rest = greeting.split_once(marker).map_or("", |(_, rest)| rest);
            rest.chars()
                .take_while(char::is_ascii_alphanumeric)
                .collect()
        };
        let port = after("127.0.0.1:")
            .parse()
            .unwrap_or_else(|_| panic!("no address in {greeting:?}"));
        Self {
            child,
            port,
            board_token: after("token="),
            mcp_token: after("Bearer "),
            greeting,
        }
    }

    /// Sends a GET, or a POST if there is a body. `Host` is this server's address unless `headers`
    /// sets it.
    pub fn send(&self, path: &str, headers: &[(&str, &str)], body: Option<&Value>) -> Reply {
        let (method, body) = body.map_or(("GET", String::new()), |body| ("POST", body.to_string()));
        let mut request = format!(
            "{method} {path} HTTP/1.0\r\nContent-Length: {}\r\n",
            body.len()
        );
        request +=
            "Content-Type: application/json\r\nAccept: application/json, text/event-stream\r\n";
        if !headers.iter().any(|(name, _)| *name == "Host") {
            request += &format!("Host: 127.0.0.1:{}\r\n", self.port);
        }
        request.extend(
            headers
                .iter()
                .map(|(name, value)| format!("{name}: {value}\r\n")),
        );
        let mut stream = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        stream.set_read_timeout(Some(WAIT_TIMEOUT)).unwrap();
        stream
            .write_all(format!("{request}\r\n{body}").as_bytes())
            .unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        let (head, body) = response.split_once("\r\n\r\n").unwrap();
        Reply {
            status: head.split(' ').nth(1).unwrap().parse().unwrap(),
            head: head.into(),
            body: body.into(),
        }
    }

    pub fn with_token(&self, token: &str, path: &str, body: Option<&Value>) -> Reply {
        self.send(path, &[("Authorization", &format!("Bearer {token}"))], body)
    }

    /// Reads `/api/NAME` for the project `p`; `query` may add `&key=value`.
    #[track_caller]
    pub fn read(&self, name: &str, query: &str) -> Value {
        let reply = self.with_token(
            &self.board_token,
            &format!("/api/{name}?project=p{query}"),
            None,
        );
        assert_eq!(reply.status, 200, "{reply:?}");
        reply.json()
    }

    /// Posts to `/api/NAME` for the project `p`.
    pub fn act(&self, name: &str, mut body: Value) -> Reply {
        body["project"] = json!("p");
        self.with_token(&self.board_token, &format!("/api/{name}"), Some(&body))
    }

    /// Asserts that the action is refused with `code`, and leaves the database and the refs as they
    /// were.
    #[track_caller]
    pub fn refused(&self, f: &Fixture, code: &str, name: &str, body: Value) {
        let before = f.snapshot();
        let reply = self.act(name, body);
        assert_eq!(reply.json()["error"]["code"], code, "{reply:?}");
        assert_eq!(f.snapshot(), before);
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub fn tool_call(name: &str, arguments: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}})
}

/// Starts a workflow run on task `a` that goes through the steps in `middle` and then lands the
/// task. Returns the workflow run's id.
pub fn start_run(f: &Fixture, middle: &[Value]) -> String {
    let mut nodes = vec![json!({"node_id": "task", "type": "task", "await": "submitted"})];
    nodes.extend_from_slice(middle);
    nodes.push(
        json!({"node_id": "land", "type": "deterministic_command", "operation_id": "task_pass"}),
    );
    let edges: Vec<_> = nodes
        .windows(2)
        .map(|pair| json!({"from": pair[0]["node_id"], "to": pair[1]["node_id"]}))
        .collect();
    f.call(
        "workflow_save",
        json!({"workflow": {"workflow_id": "ship", "nodes": nodes, "edges": edges}}),
    );
    f.call(
        "workflow_start",
        json!({"workflow_id": "ship", "task_id": "a"}),
    )["run_id"]
        .as_str()
        .unwrap()
        .into()
}

pub fn approval() -> Value {
    json!({"node_id": "ok", "type": "approval", "required_role": "owner", "expires_after_seconds": 3600})
}

/// Returns the body that the board would post now to approve the workflow run's pending decision.
pub fn approving(server: &Server, run: &str) -> Value {
    let fingerprint = &server.read("run", &format!("&run={run}"))["questions"][0]["fingerprint"];
    json!({"project": "p", "run": run, "node": "ok", "approve": true, "role": "owner", "fingerprint": fingerprint})
}
