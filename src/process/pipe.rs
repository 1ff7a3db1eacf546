//! Reads one output stream of a child.
//!
//! End of file cannot tell us that the child is done, since a grandchild may hold the pipe open for ever. So we
//! keep a writing end ourselves and, once the child has exited, send a marker down it: all the child wrote comes first.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

const MARKER: &[u8] = b"\xff\0agentflow: end of output\0\xfe";
const MAX_LOGGED_BYTES: usize = 256 << 20;
const KEPT_BYTES: usize = 1 << 20;

pub(super) struct Pipe {
    writer: PipeWriter,
    closing: Arc<AtomicBool>,
}

impl Pipe {
    /// Hands what is written to the returned end to `deliver`, which is dropped after [`Self::close`].
    pub fn open(
        log: Option<File>,
        mut deliver: impl FnMut(&[u8]) + Send + 'static,
    ) -> io::Result<(Self, PipeWriter)> {
        let (mut reader, writer) = io::pipe()?;
        let for_child = writer.try_clone()?;
        let closing = Arc::new(AtomicBool::new(false));
        let marker_due = Arc::clone(&closing);
        thread::Builder::new().spawn(move || {
            let mut log = Log {
                file: log,
                bytes: 0,
            };
            read_to_marker(&mut reader, &marker_due, move |bytes| {
                log.add(bytes);
                deliver(bytes);
            });
            // Spares a process left in the background a broken pipe.
            io::copy(&mut reader, &mut io::sink()).ok();
        })?;
        Ok((Self { writer, closing }, for_child))
    }

    pub fn close(mut self) {
        self.closing.store(true, Ordering::SeqCst);
        self.writer.write_all(MARKER).ok();
    }
}

fn read_to_marker(
    reader: &mut PipeReader,
    marker_due: &AtomicBool,
    mut deliver: impl FnMut(&[u8]),
) {
    let mut chunk = [0; 16 << 10];
    let mut last = Vec::new();
    loop {
        let count = match reader.read(&mut chunk) {
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => continue,
            Ok(0) | Err(_) => break,
            Ok(count) => count,
        };
        if !marker_due.load(Ordering::SeqCst) {
            deliver(&chunk[..count]);
            continue;
        }
        last.extend_from_slice(&chunk[..count]);
        if let Some(end) = last
            .windows(MARKER.len())
            .rposition(|window| window == MARKER)
        {
            last.truncate(end);
            break;
        }
    }
    if !last.is_empty() {
        deliver(&last);
    }
}

struct Log {
    file: Option<File>,
    bytes: usize,
}

impl Log {
    /// A log that cannot be written must not stop the command.
    fn add(&mut self, bytes: &[u8]) {
        let Some(file) = &mut self.file else { return };
        self.bytes += bytes.len();
        if self.bytes > MAX_LOGGED_BYTES {
            file.write_all(b"\n[agentflow: further output is not logged]\n")
                .ok();
            self.file = None;
        } else {
            file.write_all(bytes).ok();
        }
    }
}

/// The last mebibyte of a stream.
#[derive(Default)]
pub(super) struct Kept(VecDeque<u8>);

impl Kept {
    pub fn add(&mut self, bytes: &[u8]) {
        self.0.extend(bytes);
        self.0.drain(..self.0.len().saturating_sub(KEPT_BYTES));
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.0.into()
    }
}
