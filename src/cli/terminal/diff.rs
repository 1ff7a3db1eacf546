//! The colours of a unified diff.

use super::text::{Text, bold, cyan, green, plain, red};

#[derive(Default)]
pub struct DiffColours {
    /// `--- a` is a file's name before the first hunk, and a removed line inside one.
    in_hunk: bool,
}

impl DiffColours {
    pub fn paint(&mut self, line: &str) -> Text {
        self.in_hunk = line.starts_with("@@") || (self.in_hunk && !line.starts_with("diff "));
        match line.as_bytes().first() {
            _ if !self.in_hunk => bold(line),
            Some(b'@') => cyan(line),
            Some(b'+') => green(line),
            Some(b'-') => red(line),
            _ => plain(line),
        }
    }
}
