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

use crate::secrets::{Secrets, StreamRedactor};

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
        mut log: Option<Log>,
        mut deliver: impl FnMut(&[u8]) + Send + 'static,
    ) -> io::Result<(Self, PipeWriter)> {
        let (mut reader, writer) = io::pipe()?;
        let for_child = writer.try_clone()?;
        let closing = Arc::new(AtomicBool::new(false));
        let closing_for_thread = Arc::clone(&closing);
        thread::Builder::new().spawn(move || {
            read_to_marker(&mut reader, &closing_for_thread, |bytes| {
                log.iter_mut().for_each(|log| log.add(bytes));
                deliver(bytes);
            });
            log.into_iter().for_each(Log::finish);
            drop(deliver);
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

/// Writes one stream to a log file, redacted and up to a size limit.
///
/// Only whole lines are written, so stdout and stderr can share the file.
pub(super) struct Log {
    file: File,
    redactor: StreamRedactor,
    /// The number of bytes that the stream has had so far.
    bytes: usize,
}

impl Log {
    pub fn new(file: File, secrets: &Secrets) -> Self {
        Self {
            file,
            redactor: StreamRedactor::new(secrets.clone()),
            bytes: 0,
        }
    }

    /// Appends to the log. Errors are ignored, because a log that cannot be written must not stop
    /// the command.
    fn add(&mut self, bytes: &[u8]) {
        if self.bytes > MAX_LOGGED_BYTES {
            return;
        }
        self.bytes += bytes.len();
        let mut text = self.redactor.add(bytes);
        if self.bytes > MAX_LOGGED_BYTES {
            text.extend(b"\n[agentflow: further output is not logged]\n");
        }
        self.file.write_all(&text).ok();
    }

    fn finish(mut self) {
        if self.bytes <= MAX_LOGGED_BYTES {
            self.file.write_all(&self.redactor.finish()).ok();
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
        let mut bytes = Vec::from(self.0);
        // The first word may be the end of a secret, which would no longer be recognized.
        if bytes.len() == TAIL_BYTES
            && let Some(end) = bytes.iter().take(4096).position(u8::is_ascii_whitespace)
        {
            bytes.drain(..end);
        }
        bytes
    }
}
