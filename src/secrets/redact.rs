//! Replaces secrets with `[redacted]`. No line break is ever removed, so a diff stays well formed.

use serde_json::Value;

use super::REDACTED;
use super::own::Secrets;
use super::scanner::{Found, Scanner, SecretKind};

impl Secrets {
    /// Redacts a program's output. Do this before truncating it, because a secret that was cut in
    /// half is not recognized.
    pub fn redact(&self, text: &str) -> String {
        let mut scanner = Scanner::default();
        self.redact_lines(text, |line| scanner.scan_output(self, line))
    }

    /// Redacts only the user's own secrets. This is for text that must stay usable, such as a plan,
    /// in which an example of a token or a URL is part of the instructions.
    pub fn redact_own(&self, text: &str) -> String {
        let mut scanner = Scanner::default();
        self.redact_lines(text, |line| {
            let mut found = scanner.scan_output(self, line);
            found.retain(|found| matches!(found.kind, SecretKind::Own(_)));
            found
        })
    }

    /// Redacts a unified diff, and keeps the `+` or `-` that starts each line.
    pub fn redact_diff(&self, text: &str) -> String {
        let mut scanner = Scanner::default();
        self.redact_lines(text, |line| {
            let sign = usize::from(matches!(line.first(), Some(b'+' | b'-')));
            let mut found = scanner.scan_file(self, &line[sign..]);
            for Found { range, .. } in &mut found {
                *range = range.start + sign..range.end + sign;
            }
            found
        })
    }

    fn redact_lines<'a>(
        &self,
        text: &str,
        mut scan: impl FnMut(&[u8]) -> Vec<Found<'a>>,
    ) -> String {
        let mut redacted = Vec::with_capacity(text.len());
        for line in text.split_inclusive('\n').map(str::as_bytes) {
            self.write_redacted(line, scan(line), &mut redacted);
        }
        String::from_utf8_lossy(&redacted).into_owned()
    }

    pub(super) fn write_redacted(&self, line: &[u8], mut found: Vec<Found>, output: &mut Vec<u8>) {
        found.retain(|found| match found.kind {
            SecretKind::Own(secret) => !self.is_in_repository(secret),
            _ => true,
        });
        found.sort_by_key(|found| found.range.start);
        let mut written = 0;
        for Found { range, .. } in found {
            if range.start >= written {
                output.extend_from_slice(&line[written..range.start]);
                output.extend_from_slice(REDACTED.as_bytes());
            }
            written = written.max(range.end);
        }
        output.extend_from_slice(&line[written..]);
    }

    /// Redacts every string in a JSON value. Returns whether anything changed.
    pub(super) fn redact_json(&self, value: &mut Value) -> bool {
        let redact_each = |changed, item| self.redact_json(item) | changed;
        match value {
            Value::String(text) => {
                let redacted = self.redact(text);
                std::mem::replace(text, redacted) != *text
            }
            Value::Array(items) => items.iter_mut().fold(false, redact_each),
            Value::Object(fields) => fields.values_mut().fold(false, redact_each),
            _ => false,
        }
    }
}
