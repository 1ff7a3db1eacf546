//! A server process that may be killed in the middle of a call.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};

use crate::support::{Fixture, Refusal, Value, json, payload};

const POLL_INTERVAL: Duration = Duration::from_millis(50);

pub struct Server {
    child: Child,
    lines: Receiver<String>,
}

impl Server {
    pub fn start(fixture: &Fixture) -> Self {
        let mut child = fixture
            .command(&["stdio"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        let (sender, lines) = channel();
        std::thread::spawn(move || {
            output
                .lines()
                .map_while(Result::ok)
                .try_for_each(|line| sender.send(line))
        });
        Self { child, lines }
    }

    /// Calls a tool. Returns `None` if the call is still running after `limit`, or if a check has
    /// frozen the server.
    pub fn call(
        &mut self,
        tool: &str,
        arguments: &Value,
        limit: Duration,
    ) -> Option<Result<Value, Refusal>> {
        let params = json!({"name": tool, "arguments": arguments});
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
        self.child
            .stdin
            .as_mut()
            .unwrap()
            .write_all(format!("{request}\n").as_bytes())
            .unwrap();
        let deadline = Instant::now() + limit;
        loop {
            match self.lines.recv_timeout(
                deadline
                    .saturating_duration_since(Instant::now())
                    .min(POLL_INTERVAL),
            ) {
                Ok(line) => return Some(payload(&serde_json::from_str(&line).unwrap())),
                Err(RecvTimeoutError::Timeout)
                    if Instant::now() >= deadline || self.is_frozen() =>
                {
                    return None;
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    panic!("the server died by itself in {tool} {arguments}")
                }
            }
        }
    }

    pub fn is_frozen(&self) -> bool {
        let options = WaitIdOptions::STOPPED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        waitid(WaitId::Pid(Pid::from_child(&self.child)), options)
            .is_ok_and(|status| status.is_some())
    }

    /// Freezes the server. Returns its child processes, on systems that can list them.
    pub fn freeze(&self) -> Vec<Pid> {
        // A frozen parent does not reap its children, so no other process can reuse these ids.
        kill_process(Pid::from_child(&self.child), Signal::STOP).unwrap();
        let threads = fs::read_dir(format!("/proc/{}/task", self.child.id()))
            .into_iter()
            .flatten()
            .flatten();
        let children: String = threads
            .filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok())
            .collect();
        children
            .split_whitespace()
            .filter_map(|pid| Pid::from_raw(pid.parse().ok()?))
            .collect()
    }
}

/// Kills the server with SIGKILL.
impl Drop for Server {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}
