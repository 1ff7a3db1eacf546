//! Splits a byte stream into messages, using a bounded amount of memory. A message is either one
//! line, or a body that follows a `Content-Length` header.

use std::io::{self, BufRead, Read, Write};

use serde::Serialize;

use crate::tools::MAX_MESSAGE_BYTES;

/// How many bytes are kept from each end of an oversized message, so that its id can be found.
const END_BYTES: usize = 512;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// How a message is delimited. A response uses the same framing as its request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Framing {
    /// The message is one line.
    Line,
    /// The message follows a `Content-Length` header.
    Header,
}

/// One message as it was read from the stream, not yet parsed.
#[derive(Debug, PartialEq)]
pub enum Frame {
    Whole(Vec<u8>),
    /// A message over the size limit. At most its first and last bytes are kept.
    Oversized {
        head: Vec<u8>,
        tail: Vec<u8>,
    },
    /// Headers without a valid `Content-Length`.
    MissingLength,
}

/// Reads frames from a byte stream.
pub struct Reader<R> {
    input: R,
    /// The declared length of an oversized body that has not been skipped yet.
    body_to_skip: Option<u64>,
}

impl<R: BufRead> Reader<R> {
    pub fn new(input: R) -> Self {
        Self {
            input,
            body_to_skip: None,
        }
    }

    /// Returns the next frame, or `None` at the end of the input. Blank lines are skipped.
    pub fn next(&mut self) -> io::Result<Option<(Frame, Framing)>> {
        loop {
            // The body of an oversized frame is read as one oversized line and discarded. If the
            // header overstated the length, an ordinary line is read instead, and is processed.
            let body_to_skip = self.body_to_skip.take();
            match self.read_line(body_to_skip.unwrap_or(u64::MAX))? {
                None => return Ok(None),
                Some(Frame::Oversized { .. }) if body_to_skip.is_some() => {}
                Some(Frame::Whole(line)) if line.trim_ascii().is_empty() => {}
                Some(Frame::Whole(line))
                    if header_value(&line, "content-length")
                        .or(header_value(&line, "content-type"))
                        .is_some() =>
                {
                    return Ok(Some((self.read_with_headers(line)?, Framing::Header)));
                }
                Some(frame) => return Ok(Some((frame, Framing::Line))),
            }
        }
    }

    /// Reads the next line without its line ending, consuming at most `max_bytes` bytes.
    fn read_line(&mut self, max_bytes: u64) -> io::Result<Option<Frame>> {
        let mut input = (&mut self.input).take(max_bytes);
        let mut line = Vec::new();
        if (&mut input)
            .take(MAX_MESSAGE_BYTES as u64 + 2)
            .read_until(b'\n', &mut line)?
            == 0
        {
            return Ok(None);
        }
        let mut ended = line.pop_if(|byte| *byte == b'\n').is_some();
        line.pop_if(|byte| ended && *byte == b'\r');
        if line.len() <= MAX_MESSAGE_BYTES {
            if line.starts_with(BYTE_ORDER_MARK) {
                line.drain(..BYTE_ORDER_MARK.len());
            }
            return Ok(Some(Frame::Whole(line)));
        }
        // The line is too long. Read on to its end, and keep only its first and last bytes.
        let head = line[..END_BYTES].to_vec();
        loop {
            line.drain(..line.len().saturating_sub(END_BYTES));
            if ended {
                return Ok(Some(Frame::Oversized {
                    head,
                    tail: line.to_vec(),
                }));
            }
            ended = (&mut input).take(1 << 16).read_until(b'\n', &mut line)? == 0
                || line.ends_with(b"\n");
        }
    }

    /// Reads the remaining headers and the body of a frame whose first header line is `first`.
    fn read_with_headers(&mut self, first: Vec<u8>) -> io::Result<Frame> {
        let mut line = first;
        let mut length = None;
        while !line.trim_ascii().is_empty() {
            length = header_value(&line, "content-length")
                .and_then(|value| value.parse::<u64>().ok())
                .or(length);
            // If JSON follows directly, the client omitted the blank line after the headers.
            if matches!(self.input.fill_buf()?.first(), Some(b'{' | b'[')) {
                break;
            }
            let Some(Frame::Whole(next)) = self.read_line(u64::MAX)? else {
                break;
            };
            line = next;
        }
        match length {
            None => Ok(Frame::MissingLength),
            Some(length) if length > MAX_MESSAGE_BYTES as u64 => {
                self.body_to_skip = Some(length);
                Ok(Frame::Oversized {
                    head: Vec::new(),
                    tail: Vec::new(),
                })
            }
            Some(length) => {
                let mut body = Vec::new();
                (&mut self.input).take(length).read_to_end(&mut body)?;
                Ok(Frame::Whole(body))
            }
        }
    }
}

/// Returns the value of the header `name`, if `line` is that header.
fn header_value<'a>(line: &'a [u8], name: &str) -> Option<&'a str> {
    let (key, rest) = line.trim_ascii_start().split_at_checked(name.len())?;
    let value = rest
        .strip_prefix(b":")
        .filter(|_| key.eq_ignore_ascii_case(name.as_bytes()))?;
    Some(str::from_utf8(value).unwrap_or_default().trim())
}

/// Writes one message and flushes it. With line framing the message is streamed, so a large reply
/// is not copied in memory.
pub fn write(
    output: &mut impl Write,
    message: &impl Serialize,
    framing: Framing,
) -> io::Result<()> {
    match framing {
        Framing::Line => serde_json::to_writer(&mut *output, message)?,
        Framing::Header => {
            let body = serde_json::to_string(message)?;
            // The final newline is counted as part of the body. It ensures that a later line-framed
            // response starts on a new line.
            write!(output, "Content-Length: {}\r\n\r\n{body}", body.len() + 1)?;
        }
    }
    output.write_all(b"\n")?;
    output.flush()
}
