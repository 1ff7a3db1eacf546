//! Redacts a stream of output on its way to a log.

use serde_json::Value;

use super::own::Secrets;
use super::scanner::Scanner;

/// The size at which text that is held back is written, even though it is not complete.
const MAX_HELD_BYTES: usize = 16 << 20;
/// The place of the text in a line with which an ACP agent streams a piece of a message.
const MESSAGE_PIECE: &str = "/params/update/content/text";

/// Redacts one stream that arrives in arbitrary chunks. A line of JSON remains valid JSON.
///
/// A secret may be split between chunks, so an unfinished line is held back. It may also be split
/// between the pieces of a streamed message, so consecutive pieces are joined into one line.
pub struct StreamRedactor {
    secrets: Secrets,
    scanner: Scanner,
    unfinished_line: Vec<u8>,
    /// The line of the message that is being streamed, without its text, and the text so far.
    message: Option<(Value, String)>,
}

impl StreamRedactor {
    pub fn new(secrets: Secrets) -> Self {
        Self {
            secrets,
            scanner: Scanner::default(),
            unfinished_line: Vec::new(),
            message: None,
        }
    }

    /// Takes the next chunk, and returns what can be written now.
    pub fn add(&mut self, chunk: &[u8]) -> Vec<u8> {
        let mut output = Vec::new();
        for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
            self.unfinished_line.extend_from_slice(piece);
            if piece.ends_with(b"\n") || self.unfinished_line.len() >= MAX_HELD_BYTES {
                self.write_line(&mut output);
            }
        }
        output
    }

    /// Returns what was held back. Call this at the end of the stream.
    pub fn finish(&mut self) -> Vec<u8> {
        let mut output = Vec::new();
        self.write_line(&mut output);
        self.write_message(&mut output);
        output
    }

    fn write_line(&mut self, output: &mut Vec<u8>) {
        let line = std::mem::take(&mut self.unfinished_line);
        // JSON is decoded first, because its escapes could hide a secret.
        let json = line
            .starts_with(b"{")
            .then(|| serde_json::from_slice::<Value>(&line).ok());
        let Some(mut json) = json.flatten() else {
            self.write_message(output);
            let found = self.scanner.scan_output(&self.secrets, &line);
            return self.secrets.write_redacted(&line, found, output);
        };
        if let Some(Value::String(piece)) = json.pointer_mut(MESSAGE_PIECE) {
            let piece = std::mem::take(piece);
            let is_continued = |(earlier, text): &(Value, String)| {
                *earlier == json && text.len() < MAX_HELD_BYTES / 8
            };
            if !self.message.as_ref().is_some_and(is_continued) {
                self.write_message(output);
            }
            let (_, text) = self.message.get_or_insert((json, String::new()));
            return text.push_str(&piece);
        }
        self.write_message(output);
        if self.secrets.redact_json(&mut json) {
            output.extend(format!("{json}\n").bytes());
        } else {
            output.extend(line);
        }
    }

    fn write_message(&mut self, output: &mut Vec<u8>) {
        if let Some((mut json, text)) = self.message.take() {
            if let Some(place) = json.pointer_mut(MESSAGE_PIECE) {
                *place = text.into();
            }
            self.secrets.redact_json(&mut json);
            output.extend(format!("{json}\n").bytes());
        }
    }
}
