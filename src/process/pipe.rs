//! Reads one output stream of a child process on a background thread.
//!
//! End of file cannot signal that the child is done, because a grandchild may keep the pipe open
//! forever. Instead, agentflow keeps a write end of the pipe, and writes a marker to it after the
//! child has exited. Everything that the child wrote arrives before that marker.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

/// The bytes that mark the end of the child's output.
const MARKER: &[u8] = b"\xff\0agentflow: end of output\0\xfe";
/// The maximum number of bytes of one stream that are written to the log file.
const MAX_LOGGED_BYTES: usize = 256 << 20;
/// The maximum length of a line that is treated as a whole.
pub const MAX_LINE_BYTES: usize = 16 << 20;
/// The number of bytes that a [`TailBuffer`] keeps.
const TAIL_BYTES: usize = 1 << 20;

/// agentflow's own write end of a child's output pipe.
pub(super) struct Pipe {
    writer: PipeWriter,
    /// Tells the reading thread to start looking for the marker.
    closing: Arc<AtomicBool>,
}

impl Pipe {
    /// Creates a pipe, and returns it together with the write end for the child.
    ///
    /// A thread appends the child's output to `log` and passes it to `deliver`. That callback is
    /// dropped after [`Self::close`], once all output has been delivered.
    pub fn open(
        log: Option<File>,
        mut deliver: impl FnMut(&[u8]) + Send + 'static,
    ) -> io::Result<(Self, PipeWriter)> {
        let (mut reader, writer) = io::pipe()?;
        let for_child = writer.try_clone()?;
        let closing = Arc::new(AtomicBool::new(false));
        let closing_for_thread = Arc::clone(&closing);
        thread::Builder::new().spawn(move || {
            let mut log = Log {
                file: log,
                ..Log::default()
            };
            read_to_marker(&mut reader, &closing_for_thread, |bytes| {
                log.add(bytes);
                deliver(bytes);
            });
            log.write(log.pending.len());
            drop((log, deliver));
            // Keep reading and discarding, so that a background process does not get a broken pipe.
            io::copy(&mut reader, &mut io::sink()).ok();
        })?;
        Ok((Self { writer, closing }, for_child))
    }

    /// Writes the end marker. Call this after the child has exited.
    pub fn close(mut self) {
        self.closing.store(true, Ordering::SeqCst);
        self.writer.write_all(MARKER).ok();
    }
}

/// Passes everything before the marker to `deliver`. Once `closing` is set, the output is buffered,
/// because the marker may be split across two reads.
fn read_to_marker(reader: &mut PipeReader, closing: &AtomicBool, mut deliver: impl FnMut(&[u8])) {
    let mut chunk = [0; 16 << 10];
    let mut buffered = Vec::new();
    loop {
        let count = match reader.read(&mut chunk) {
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => continue,
            Ok(0) | Err(_) => break,
            Ok(count) => count,
        };
        if !closing.load(Ordering::SeqCst) {
            deliver(&chunk[..count]);
            continue;
        }
        buffered.extend_from_slice(&chunk[..count]);
        if let Some(end) = buffered
            .windows(MARKER.len())
            .rposition(|window| window == MARKER)
        {
            buffered.truncate(end);
            break;
        }
    }
    if !buffered.is_empty() {
        deliver(&buffered);
    }
}

/// An optional log file with a size limit.
#[derive(Default)]
struct Log {
    file: Option<File>,
    bytes: usize,
    /// The output that has not been written yet.
    pending: Vec<u8>,
}

impl Log {
    /// Appends to the log. A line of JSON is written only when it is complete, because stdout and
    /// stderr share the file, and the line could not be parsed with other output in its middle.
    fn add(&mut self, bytes: &[u8]) {
        let line_start = memchr::memrchr(b'\n', bytes).map_or(0, |at| self.pending.len() + at + 1);
        self.pending.extend(bytes);
        let line = &self.pending[line_start..];
        let must_wait = line.starts_with(b"{") && line.len() < MAX_LINE_BYTES;
        self.write(if must_wait {
            line_start
        } else {
            self.pending.len()
        });
    }

    /// Writes the first `count` pending bytes. Errors are ignored, because a log that cannot be
    /// written must not stop the command.
    fn write(&mut self, count: usize) {
        let bytes = self.pending.drain(..count);
        let Some(file) = &mut self.file else { return };
        self.bytes += count;
        if self.bytes > MAX_LOGGED_BYTES {
            file.write_all(b"\n[agentflow: further output is not logged]\n")
                .ok();
            self.file = None;
        } else {
            file.write_all(bytes.as_slice()).ok();
        }
    }
}

/// A buffer that keeps only the last mebibyte of a stream.
#[derive(Default)]
pub(super) struct TailBuffer(VecDeque<u8>);

impl TailBuffer {
    pub fn add(&mut self, bytes: &[u8]) {
        self.0.extend(bytes);
        self.0.drain(..self.0.len().saturating_sub(TAIL_BYTES));
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.0.into()
    }
}
