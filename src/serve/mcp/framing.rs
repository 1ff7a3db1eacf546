//! Splits a byte stream into messages, one a line or each behind a `Content-Length` header, in bounded memory.

use std::io::{self, BufRead, Read, Write};

use serde::Serialize;

use crate::tools::MAX_MESSAGE_BYTES;

/// How much of each end of an oversized message is kept, to look for its id.
const END_BYTES: usize = 512;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// A message is answered in the framing it came in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Framing {
    Line,
    Header,
}

#[derive(Debug, PartialEq)]
pub enum Frame {
    Whole(Vec<u8>),
    Oversized {
        head: Vec<u8>,
        tail: Vec<u8>,
    },
    /// Headers that give no usable length.
    Unmeasured,
}

pub struct Reader<R> {
    input: R,
    /// The length of a refused frame whose body is still to come.
    refused: Option<u64>,
}

impl<R: BufRead> Reader<R> {
    pub fn new(input: R) -> Self {
        Self {
            input,
            refused: None,
        }
    }

    /// `None` at the end of the input.
    pub fn next(&mut self) -> io::Result<Option<(Frame, Framing)>> {
        loop {
            // A refused body is dropped as an oversized line. If the header lied, an ordinary line follows and counts.
            let refused = self.refused.take();
            match self.line(refused.unwrap_or(u64::MAX))? {
                None => return Ok(None),
                Some(Frame::Oversized { .. }) if refused.is_some() => {}
                Some(Frame::Whole(line)) if line.trim_ascii().is_empty() => {}
                Some(Frame::Whole(line))
                    if header(&line, "content-length")
                        .or(header(&line, "content-type"))
                        .is_some() =>
                {
                    return Ok(Some((self.framed(line)?, Framing::Header)));
                }
                Some(frame) => return Ok(Some((frame, Framing::Line))),
            }
        }
    }

    /// The next line without its end, reading no more than `most` bytes.
    fn line(&mut self, most: u64) -> io::Result<Option<Frame>> {
        let mut input = (&mut self.input).take(most);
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

    fn framed(&mut self, first: Vec<u8>) -> io::Result<Frame> {
        let (mut line, mut length) = (first, None);
        while !line.trim_ascii().is_empty() {
            length = header(&line, "content-length")
                .and_then(|value| value.parse::<u64>().ok())
                .or(length);
            // JSON where a header should be: the blank line was left out.
            if matches!(self.input.fill_buf()?.first(), Some(b'{' | b'[')) {
                break;
            }
            let Some(Frame::Whole(next)) = self.line(u64::MAX)? else {
                break;
            };
            line = next;
        }
        match length {
            None => Ok(Frame::Unmeasured),
            Some(length) if length > MAX_MESSAGE_BYTES as u64 => {
                self.refused = Some(length);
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

fn header<'a>(line: &'a [u8], name: &str) -> Option<&'a str> {
    let (key, rest) = line.trim_ascii_start().split_at_checked(name.len())?;
    let value = rest
        .strip_prefix(b":")
        .filter(|_| key.eq_ignore_ascii_case(name.as_bytes()))?;
    Some(str::from_utf8(value).unwrap_or_default().trim())
}

/// Writes one message and flushes it. A line is streamed, so a large reply is never held twice.
pub fn write(
    output: &mut impl Write,
    message: &impl Serialize,
    framing: Framing,
) -> io::Result<()> {
    match framing {
        Framing::Line => serde_json::to_writer(&mut *output, message)?,
        Framing::Header => {
            let body = serde_json::to_string(message)?;
            // The line end counts as part of the body, so that a later reply on a line starts on one.
            write!(output, "Content-Length: {}\r\n\r\n{body}", body.len() + 1)?;
        }
    }
    output.write_all(b"\n")?;
    output.flush()
}
