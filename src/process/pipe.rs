//! Collects one output stream of a child.
//!
//! End of file cannot tell us that the child is done, since a grandchild may hold the pipe open for ever. So we
//! keep a writing end ourselves and, once the child has exited, send a marker down it: all the child wrote comes first.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::thread;

const MARKER: &[u8] = b"\xff\0agentflow: end of output\0\xfe";
const MAX_LOGGED_BYTES: usize = 256 << 20;

pub(super) struct Capture {
    writer: PipeWriter,
    closing: Arc<AtomicBool>,
    collected: Receiver<Vec<u8>>,
}

impl Capture {
    /// Keeps the last `cap` bytes written to the returned end.
    pub fn open(cap: usize, log: Option<File>) -> io::Result<(Self, PipeWriter)> {
        let (mut reader, writer) = io::pipe()?;
        let for_child = writer.try_clone()?;
        let closing = Arc::new(AtomicBool::new(false));
        let (sender, collected) = mpsc::channel();
        let marker_due = Arc::clone(&closing);
        thread::Builder::new().spawn(move || {
            let mut sink = Sink { kept: VecDeque::new(), cap, log, logged: 0 };
            read_to_marker(&mut reader, &marker_due, &mut sink);
            sender.send(Vec::from(sink.kept)).ok();
            // Spares a process left in the background a broken pipe.
            io::copy(&mut reader, &mut io::sink()).ok();
        })?;
        Ok((Self { writer, closing, collected }, for_child))
    }

    pub fn close(mut self) -> Vec<u8> {
        self.closing.store(true, Ordering::SeqCst);
        self.writer.write_all(MARKER).ok();
        drop(self.writer);
        self.collected.recv().unwrap_or_default()
    }
}

fn read_to_marker(reader: &mut PipeReader, marker_due: &AtomicBool, sink: &mut Sink) {
    let mut chunk = [0; 16 << 10];
    let mut last = Vec::new();
    loop {
        let count = match reader.read(&mut chunk) {
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => continue,
            Ok(0) | Err(_) => break,
            Ok(count) => count,
        };
        if !marker_due.load(Ordering::SeqCst) {
            sink.add(&chunk[..count]);
            continue;
        }
        last.extend_from_slice(&chunk[..count]);
        if let Some(end) = last.windows(MARKER.len()).rposition(|window| window == MARKER) {
            last.truncate(end);
            break;
        }
    }
    sink.add(&last);
}

struct Sink {
    kept: VecDeque<u8>,
    cap: usize,
    log: Option<File>,
    logged: usize,
}

impl Sink {
    fn add(&mut self, bytes: &[u8]) {
        if let Some(log) = &mut self.log {
            self.logged += bytes.len();
            // A log that cannot be written must not stop the command.
            if self.logged > MAX_LOGGED_BYTES {
                log.write_all(b"\n[agentflow: further output is not logged]\n").ok();
                self.log = None;
            } else {
                log.write_all(bytes).ok();
            }
        }
        self.kept.extend(bytes);
        self.kept.drain(..self.kept.len().saturating_sub(self.cap));
    }
}
