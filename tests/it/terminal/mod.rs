//! `status`, `show`, `log` and `completions`.

mod live;
mod safety;
mod views;

use std::io::{BufRead, BufReader, Lines};
use std::process::{Child, ChildStdout, Stdio};

use crate::support::*;

/// A command that is still printing. It is killed when dropped.
struct Running {
    child: Child,
    lines: Option<Lines<BufReader<ChildStdout>>>,
}

impl Running {
    fn start(f: &Fixture, args: &[&str]) -> Self {
        let mut child = f.command(args).stdout(Stdio::piped()).spawn().unwrap();
        Self {
            lines: child
                .stdout
                .take()
                .map(|stdout| BufReader::new(stdout).lines()),
            child,
        }
    }

    fn next_json(&mut self) -> Value {
        serde_json::from_str(
            &self
                .lines
                .as_mut()
                .unwrap()
                .next()
                .expect("one more line")
                .unwrap(),
        )
        .unwrap()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
