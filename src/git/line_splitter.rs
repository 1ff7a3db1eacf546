//! Splits git's output into lines as it arrives, in bounded memory.

/// The length at which [`LineSplitter`] passes on a part of a line.
const MAX_PART_BYTES: usize = 1 << 20;
/// How much of one part of a line is repeated in the next, so that a search finds what was cut.
const OVERLAP_BYTES: usize = 4096;

/// Splits a stream of bytes into lines. A very long line is passed on in overlapping parts.
#[derive(Default)]
pub(super) struct LineSplitter {
    unfinished: Vec<u8>,
    is_continuation: bool,
}

impl LineSplitter {
    /// Calls `visit` with each line that `bytes` completes, without its line break. The second
    /// argument says whether the text is a further part of the previous line.
    pub fn add(&mut self, mut bytes: &[u8], mut visit: impl FnMut(&[u8], bool)) {
        while let Some(end) = memchr::memchr(b'\n', bytes) {
            self.unfinished.extend_from_slice(&bytes[..end]);
            visit(&self.unfinished, std::mem::take(&mut self.is_continuation));
            self.unfinished.clear();
            bytes = &bytes[end + 1..];
        }
        self.unfinished.extend_from_slice(bytes);
        if self.unfinished.len() >= MAX_PART_BYTES {
            visit(&self.unfinished, self.is_continuation);
            self.is_continuation = true;
            self.unfinished
                .drain(..self.unfinished.len() - OVERLAP_BYTES);
        }
    }
}
