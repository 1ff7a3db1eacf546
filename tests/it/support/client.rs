//! A synchronous JSON-RPC client for one `agentflow stdio` process.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, Command, ExitStatus, Stdio};
use std::sync::mpsc::{Receiver, channel};

use serde::Deserialize;
use serde_json::{Value, json};

use super::WAIT_TIMEOUT;

#[derive(Debug, Deserialize)]
pub struct Refusal {
    pub code: String,
    pub message: String,
    pub hint: String,
}

impl Refusal {
    /// Asserts that each of `parts` occurs in the message or the hint.
    #[track_caller]
    pub fn mentions(&self, parts: &[&str]) -> &Self {
        for part in parts {
            assert!(
                self.message.contains(part) || self.hint.contains(part),
                "{part:?} is not in {self:?}"
            );
        }
        self
    }
}

/// Extracts the tool's reply, or its refusal, from a JSON-RPC response.
#[track_caller]
pub fn payload(response: &Value) -> Result<Value, Refusal> {
    let refusal = |error: &Value| {
        Refusal::deserialize(error).unwrap_or_else(|_| panic!("not a refusal: {response}"))
    };
    if let Some(error) = response.get("error") {
        return Err(refusal(&error["data"]));
    }
    let text = response["result"]["content"][0]["text"]
        .as_str()
        .unwrap_or_else(|| panic!("no text in {response}"));
    let reply: Value = serde_json::from_str(text).expect("a reply is JSON");
    if response["result"]["isError"] == true {
        Err(refusal(&reply["error"]))
    } else {
        Ok(reply)
    }
}

pub struct Client {
    child: Child,
    input: Option<ChildStdin>,
    lines: Receiver<String>,
    /// Messages that arrived while the client waited for a different one, oldest first.
    pub unclaimed: Vec<Value>,
    last_id: u64,
}

impl Client {
    /// Starts the server. There is no handshake, as agentflow needs none.
    pub fn start(mut command: Command) -> Self {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("the server starts");
        let output = BufReader::new(child.stdout.take().unwrap());
        let (sender, lines) = channel();
        std::thread::spawn(move || {
            output
                .lines()
                .map_while(Result::ok)
                .try_for_each(|line| sender.send(line))
        });
        Self {
            input: child.stdin.take(),
            child,
            lines,
            unclaimed: Vec::new(),
            last_id: 0,
        }
    }

    #[cfg(unix)]
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Writes the bytes exactly as given, without adding a newline.
    pub fn write(&mut self, bytes: &[u8]) {
        self.input
            .as_mut()
            .expect("input is open")
            .write_all(bytes)
            .expect("the server reads");
    }

    pub fn send(&mut self, message: &Value) {
        self.write(format!("{message}\n").as_bytes());
    }

    #[track_caller]
    pub fn receive_line(&mut self) -> String {
        self.lines
            .recv_timeout(WAIT_TIMEOUT)
            .expect("the server answers")
    }

    #[track_caller]
    pub fn receive(&mut self) -> Value {
        serde_json::from_str(&self.receive_line()).expect("the server writes only JSON")
    }

    /// Sends a request without waiting. Pass the returned id to [`Self::response`] or
    /// [`Self::reply`].
    pub fn send_request(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.send(
            &json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}),
        );
        self.last_id
    }

    pub fn send_call(&mut self, tool: &str, arguments: Value) -> u64 {
        self.send_request("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    #[track_caller]
    pub fn response(&mut self, id: u64) -> Value {
        loop {
            if let Some(at) = self
                .unclaimed
                .iter()
                .position(|message| message["id"] == id)
            {
                return self.unclaimed.remove(at);
            }
            let message = self.receive();
            self.unclaimed.push(message);
        }
    }

    #[track_caller]
    pub fn reply(&mut self, id: u64) -> Result<Value, Refusal> {
        payload(&self.response(id))
    }

    #[track_caller]
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.send_request(method, params);
        self.response(id)
    }

    #[track_caller]
    pub fn try_call(&mut self, tool: &str, arguments: Value) -> Result<Value, Refusal> {
        let id = self.send_call(tool, arguments);
        self.reply(id)
    }

    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        match self.try_call(tool, arguments) {
            Ok(reply) => reply,
            Err(refusal) => panic!("{tool} was refused: {refusal:?}"),
        }
    }

    /// Closes the server's input and waits for it to exit. Its output can still be received.
    pub fn close(&mut self) -> ExitStatus {
        self.input = None;
        super::wait_until("the server exits", || {
            self.child.try_wait().unwrap().is_some()
        });
        self.child.wait().unwrap()
    }

    /// Returns every message that has not been read yet. Call [`Self::close`] first.
    pub fn remaining(&mut self) -> Vec<Value> {
        self.unclaimed
            .drain(..)
            .chain(
                self.lines
                    .iter()
                    .map(|line| serde_json::from_str(&line).unwrap()),
            )
            .collect()
    }

    /// Ends the server as a crash would.
    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.kill();
    }
}
