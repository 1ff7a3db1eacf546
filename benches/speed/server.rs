//! A client that times a call, from writing the request to reading the last byte of the reply.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Stdio};

use crate::milliseconds;
use crate::support::{Fixture, Value, json, payload};

pub struct Server {
    child: Child,
    input: Option<ChildStdin>,
    output: BufReader<ChildStdout>,
}

impl Server {
    pub fn start(world: &Fixture) -> Self {
        let mut child = world
            .command(&["stdio"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let output = BufReader::with_capacity(1 << 16, child.stdout.take().unwrap());
        Self {
            input: child.stdin.take(),
            child,
            output,
        }
    }

    /// Returns the reply and the milliseconds that it took. A refusal ends the benchmark.
    pub fn call(&mut self, tool: &str, mut arguments: Value) -> (Value, f64) {
        arguments["namespace_id"] = json!("p");
        let (response, took) =
            self.request("tools/call", json!({"name": tool, "arguments": arguments}));
        (
            payload(&response).unwrap_or_else(|refusal| panic!("{tool}: {refusal:?}")),
            took,
        )
    }

    pub fn request(&mut self, method: &str, params: Value) -> (Value, f64) {
        let request = format!(
            "{}\n",
            json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
        );
        let mut line = Vec::new();
        let took = milliseconds(|| {
            self.input
                .as_mut()
                .unwrap()
                .write_all(request.as_bytes())
                .unwrap();
            self.output.read_until(b'\n', &mut line).unwrap();
        });
        (serde_json::from_slice(&line).unwrap(), took)
    }

    pub fn time(&mut self, tool: &str, arguments: Value) -> f64 {
        self.call(tool, arguments).1
    }

    /// Returns one of the server's memory figures in MiB, such as the peak `VmHWM:`. Returns zero
    /// on systems without `/proc`.
    pub fn mib(&self, label: &str) -> f64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id()))
            .unwrap_or_default();
        let kib = status.lines().find_map(|line| {
            line.strip_prefix(label)?
                .split_whitespace()
                .next()?
                .parse()
                .ok()
        });
        kib.unwrap_or(0.0) / 1024.0
    }

    /// Returns the CPU time of the server's current threads. Returns zero on systems without
    /// `/proc`.
    pub fn cpu_milliseconds(&self) -> f64 {
        let threads = std::fs::read_dir(format!("/proc/{}/task", self.child.id()))
            .into_iter()
            .flatten()
            .flatten();
        let nanoseconds = threads.filter_map(|thread| {
            std::fs::read_to_string(thread.path().join("schedstat"))
                .ok()?
                .split(' ')
                .next()?
                .parse::<f64>()
                .ok()
        });
        nanoseconds.sum::<f64>() / 1e6
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.input = None;
        let _ = self.child.wait();
    }
}
